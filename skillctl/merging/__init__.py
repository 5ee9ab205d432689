"""Comparing and merging versions of a skill."""
