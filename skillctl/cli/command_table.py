"""Every command, by task. A command's module is imported only when it is needed."""

# Each command is `module:function` in `skillctl.cli.commands`.
GROUPS: dict[str, dict[str, str]] = {
    "Get skills": {
        "find": "find:find",
        "install": "install:install",
        "import": "install:import_",
        "migrate": "migrate:migrate",
    },
    "Look at them": {
        "list": "list:list_",
        "show": "show:show",
        "tree": "show:tree",
        "deps": "deps:deps",
        "search": "find:search",
    },
    "Stay up to date": {
        "sync": "sync:sync",
        "status": "status:status",
        "outdated": "update:outdated",
        "diff": "status:diff",
        "update": "update:update",
        "revert": "sync:revert",
    },
    "Coding agents": {
        "link": "link:link",
        "unlink": "link:unlink",
        "agents": "link:agents",
        "disable": "link:disable",
        "enable": "link:enable",
        "doctor": "doctor:doctor",
        "usage": "usage:usage",
    },
    "Organise and share": {
        "copy": "organise:copy",
        "rename": "organise:rename",
        "archive": "organise:archive",
        "unarchive": "organise:unarchive",
        "remove": "organise:remove",
        "export": "export:export",
        "undo": "undo:undo",
        "redo": "undo:redo",
        "history": "undo:history",
    },
    "Write and check": {
        "new": "new:new",
        "test": "test:test",
        "check": "check:check",
        "approve": "check:approve",
        "validate": "validate:validate",
        "audit": "validate:audit",
        "publish": "export:publish",
    },
    "Use in your own agent": {
        "prompt": "prompt:prompt",
        "watch": "watch:watch",
        "run": "run:run",
        "trust": "tools:trust",
        "tools": "tools:tools",
        "call": "tools:call",
        "ask": "ask:ask",
        "serve": "serve:serve",
    },
    "Set up": {
        "cache": "cache:cache",
        "completions": "completions:completions",
    },
}
COMMANDS = {name: home for group in GROUPS.values() for name, home in group.items()}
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
