"""Ranking skills for a task."""
