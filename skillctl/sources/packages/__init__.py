"""Skills that ship in the packages which a project has installed. Nothing is imported or run."""
