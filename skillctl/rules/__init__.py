"""Checks that read a skill and run nothing: validate and audit."""
