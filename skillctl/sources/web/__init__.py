"""Sources on the web: an archive, a SKILL.md, or a site with a well-known index."""
