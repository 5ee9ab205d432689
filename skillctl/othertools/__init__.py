"""What other skill managers leave in a project, read for `migrate`."""
