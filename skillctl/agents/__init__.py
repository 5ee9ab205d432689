"""Keeping the coding agents' own folders in step with the store."""
