"""Skills' needs against their sources, the store and this machine."""
