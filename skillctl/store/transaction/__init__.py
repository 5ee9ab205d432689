"""Changing the store: a plan is staged, journalled, committed, and kept in the history."""
