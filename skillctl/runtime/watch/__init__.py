"""Hot reload: noticing that skills have changed on the disk."""
