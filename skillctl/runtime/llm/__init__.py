"""Talking to a model: backends, the governed reply loop, and roles."""
