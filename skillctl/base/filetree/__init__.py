"""A tree of lazily read files: what every source gives and every change writes."""
