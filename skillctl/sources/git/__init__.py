"""Git repositories as sources. Only `process` runs git."""
