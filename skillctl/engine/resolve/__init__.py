"""From a typed source and selectors to the skills that they mean."""
