"""The `skills` tool, through which a model finds and loads skills."""
