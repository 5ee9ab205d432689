"""The spelling of a source."""
