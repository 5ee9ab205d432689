"""Finding and fixing problems, for `validate`, `audit`, `doctor` and `check`."""
