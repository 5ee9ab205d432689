"""The names of the files and folders in a store."""

DEFAULT_NAME = ".skills"
LOCK = "skillctl.lock"
CONFIG = "skillctl.toml"
ARCHIVED = ".archived"
STATE = ".skillctl"
# Exists only while a change is under way, or after one was cut short.
WORK = f"{STATE}/work"
# Rewritten by each change before it swaps anything.
GENERATION = f"{STATE}/generation"
# Exists while the agents' folders may lag behind the store.
LINKING = f"{STATE}/linking"
DISABLED = f"{STATE}/disabled.json"
# Exists once this person has answered whether to link the detected agents.
ASKED = f"{STATE}/asked-to-link"
# Holds what could not be deleted, or must not be, and is no skill.
KEPT = f"{STATE}/kept"
# In a plan, `.agent/<id>/<name>` stands for a skill in that agent's folder.
AGENT = ".agent"


def is_bookkeeping(key: str) -> bool:
    """Whether a path in a plan is skillctl's own bookkeeping rather than anything of the user's."""
    return key.startswith(f"{STATE}/")
