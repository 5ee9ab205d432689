"""The .skills folder: its layout, its lock, and the one way to change it."""
