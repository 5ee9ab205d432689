"""SKILL.md in its dialects, metadata.json and skill.json, read into one model."""
