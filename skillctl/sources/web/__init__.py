"""Sources on the web: an archive, a SKILL.md, or a site with a well-known index."""

WELL_KNOWN_INDEX = ".well-known/agent-skills/index.json"
# Where `publish` puts NAME.html. Not `skills`, which a library's own repository already has.
SKILL_PAGES = "skill-pages"
