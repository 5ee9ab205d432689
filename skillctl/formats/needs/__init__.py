"""What a skill needs beyond its own folder, read from its files. Nothing is run."""
