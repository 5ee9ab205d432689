"""Running a skill's bundled scripts."""
