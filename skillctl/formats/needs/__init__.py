"""What can be read of a need from one page of a skill. `engine/needs` does the rest."""
