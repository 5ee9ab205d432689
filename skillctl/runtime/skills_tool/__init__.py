"""What a model can do with skills, and the firewall that every answer passes."""
