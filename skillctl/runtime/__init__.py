"""What an agent uses while it runs."""
