"""An installed skill's versions in its source: the locked one, the merge base and the latest."""
