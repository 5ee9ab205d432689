"""Every command, by task. A command's module is imported only when it is needed."""

GROUPS = {
    "Get skills": ["find", "install", "import", "migrate"],
    "Look at them": ["list", "show", "tree", "deps", "search"],
    "Stay up to date": ["sync", "status", "outdated", "diff", "update", "revert"],
    "Coding agents": ["link", "unlink", "agents", "disable", "enable", "doctor", "usage"],
    "Organise and share": [
        "copy",
        "rename",
        "archive",
        "unarchive",
        "remove",
        "export",
        "undo",
        "redo",
        "history",
    ],
    "Write and check": ["new", "test", "check", "approve", "validate", "audit", "publish"],
    "Use in your own agent": ["prompt", "watch", "run", "trust", "tools", "call", "ask", "serve"],
    "Set up": ["cache", "completions"],
}
COMMANDS = [name for group in GROUPS.values() for name in group]
# A command is in the module of its name in `skillctl.cli.commands`, or else in one of these.
SHARED_MODULES = {
    "find": ["search"],
    "install": ["import"],
    "show": ["tree"],
    "sync": ["revert"],
    "status": ["diff"],
    "update": ["outdated"],
    "link": ["unlink", "agents", "disable", "enable"],
    "organise": ["copy", "rename", "archive", "unarchive", "remove"],
    "export": ["publish"],
    "undo": ["redo", "history"],
    "check": ["approve"],
    "validate": ["audit"],
    "tools": ["trust", "call"],
}
ALIASES = {"add": "install", "ls": "list", "rm": "remove", "uninstall": "remove"}
# What other tools call a command. These are only answered with a hint.
GUESSES = {"version": "--version", "info": "show", "upgrade": "update", "delete": "remove"}
# Their stdout is a stream of another kind, so they have no --json.
STREAMING = {"run", "serve"}
# These would take a mistyped --dir for a store in which all is well. The first refuse it, and the
# second, which also look elsewhere, warn.
NEED_A_STORE = {"outdated", "update", "diff", "history"}
READ_A_STORE = {"doctor", "deps", "search", "prompt"}
# With no store in the project, a terminal gets the per-user one for these.
FALL_BACK = {"list", "show", "tree", "deps", "search", "find", "status", "outdated", "diff"}
FALL_BACK |= {"history", "usage", "doctor", "check", "validate", "audit", "prompt", "agents"}
FALL_BACK |= {"export", "tools", "update"}
# Not with these parameters, which make a command write, or ask about the project or given paths.
KEEP_TO_THE_PROJECT = {"fix", "install", "save", "interactive", "agent", "recursive", "targets"}
KEEP_TO_THE_PROJECT |= {"for_model", "prune", "write"}

# The overview describes these, in the order of a first day. It only names the rest.
EVERYDAY = ["find", "show", "install", "link", "list", "tree", "update", "sync", "doctor"]
EVERYDAY += ["remove", "undo", "copy", "rename", "archive", "unarchive", "export", "import"]
