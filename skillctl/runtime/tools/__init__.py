"""Tools for a model: the decorator, the registry, their loading from skills, and the rules."""
