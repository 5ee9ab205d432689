"""The Python environments in which skills' scripts run."""
