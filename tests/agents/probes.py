"""Projects and homes full of probe skills, each set up to ask the agents one kind of question.

A path starts with `project/` or `home/`. Every probe has a token, in its description and mostly in
its name, by which it is known in an agent's list.
"""

import json
import os
import re
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from real_agents import (
    CODEX_SETTINGS,
    COMMANDS,
    GEMINI_SETTINGS,
    OPENCODE_SETTINGS,
    SETTINGS,
)

FORMS = Path(__file__).parents[1] / "data/skill-forms.json"
GIT_HOST = "https://git.test"
FOLDERS = [
    *(f"project/.{each}/skills" for each in ("agents", "claude", "codex", "gemini", "github")),
    "project/.opencode/skills",
    *(f"home/.{each}/skills" for each in ("agents", "claude", "codex", "gemini", "copilot")),
    "home/.config/opencode/skills",
]
OTHER_FOLDERS = [
    "project/.cursor/skills",
    "project/.copilot/skills",
    "project/.opencode/skill",
    "project/skills",
    "home/.github/skills",
    "home/.opencode/skills",
    "home/.config/agents/skills",
    "home/.config/opencode/skill",
    # At the top of the repository, above the project.
    *(f".{each}/skills" for each in ("agents", "claude", "codex", "gemini", "github", "opencode")),
]
# The lines that follow a valid name and description. @ stands for the token.
EXTRA_LINES = {
    "hint-list": "argument-hint: [file]",
    "hint-lists": "argument-hint: [file] [mode]",
    "hint-map": "argument-hint: {a: b}",
    "hint-number": "argument-hint: 3",
    "hint-empty": "argument-hint:",
    "hint-text": 'argument-hint: "[file]"',
    "invocable-text": 'user-invocable: "no"',
    "invocable-quoted": 'user-invocable: "false"',
    "invocable-no": "user-invocable: no",
    "invocable-false": "user-invocable: false",
    "invocable-empty": "user-invocable:",
    "manual": "disable-model-invocation: true",
    "manual-capital": "disable-model-invocation: True",
    "manual-quoted": 'disable-model-invocation: "true"',
    "manual-yes": "disable-model-invocation: yes",
    "manual-one": "disable-model-invocation: 1",
    "manual-false": "disable-model-invocation: false",
    "tools-list": "allowed-tools: [Read, Grep]",
    "tools-text": "allowed-tools: Read Grep",
    "tools-map": "allowed-tools: {a: b}",
    "tools-number": "allowed-tools: 3",
    "tools-empty": "allowed-tools:",
    "compatibility-long": f"compatibility: {'x' * 600}",
    "compatibility-list": "compatibility: [a, b]",
    "metadata-text": "metadata: text",
    "metadata-list": "metadata: [a]",
    "metadata-empty": "metadata:",
    "metadata-nested": "metadata:\n  a:\n    b: [1, 2]",
    "license-list": "license: [a, b]",
    "license-capital": "License: MIT",
    "unknown-key": "colour: red",
    "vendor-key": "version: 1.0",
    "paths": "paths: ['*.rs']",
    "repeated-key": "license: a\nlicense: b",
    "repeated-name": "name: @",
    "other-colon": "note: see: this",
    "hyphen-key-colon": "a-note: see: this",
    "manual-list": "disable-model-invocation: [a]",
    "manual-empty": "disable-model-invocation:",
    "hint-true": "argument-hint: true",
    "paths-text": "paths: '*.rs'",
    "other-quote": 'note: "open',
    "other-at": "note: `code` here",
    "other-star": "globs: *.py",
    "other-tag": "note: !x y",
    "nested-colon": "metadata:\n  note: see: this",
    "anchor": "a: &x b\nc: *x",
}
HEADERS = {
    "description-1024": f"name: @\ndescription: {'@ '.ljust(1000, 'x')}",
    "description-long": f"name: @\ndescription: @ {'x' * 1100}",
    "description-wide": f"name: @\ndescription: @ {'é' * 700}",
    "description-empty": 'name: @\ndescription: ""',
    "description-null": "name: @\ndescription:",
    "description-number": "name: @\ndescription: 42",
    "description-list": "name: @\ndescription: [@, b]",
    "description-map": "name: @\ndescription:\n  en: @",
    "description-placeholder": (
        "name: @\ndescription: Say what this skill does, and when an agent should use it."
    ),
    "description-cut": "name: @\ndescription: @ for #1",
    "description-colon-lines": "name: @\ndescription: @ when: asked\n  and more",
    "description-later-colon": "name: @\ndescription: @ is good.\n  Use when: asked",
    "description-ends-colon": "name: @\ndescription: @ for:",
    "description-two-quotes": 'name: @\ndescription: "@" or "b"',
    "description-escape": 'name: @\ndescription: "@ in C:\\dir"',
    "description-capital": "name: @\nDescription: @",
    "name-capital": "Name: @\ndescription: @",
    "name-capitals": "name: ZQ Capitals @\ndescription: @",
    "name-underscore": "name: a_b.@\ndescription: @",
    "name-hyphen": "name: -@\ndescription: @",
    "name-hyphens": "name: a--@\ndescription: @",
    "name-brackets": "name: a (@)\ndescription: @",
    "name-long": f"name: @{'x' * 64}\ndescription: @",
    "name-null": "name:\ndescription: @",
    "name-list": "name: [@]\ndescription: @",
    "name-true": "name: true\ndescription: @",
    "flow-style": "{name: @, description: @}",
    "empty-header": "",
}
PLAIN = "---\nname: @\ndescription: @\n---\nSteps.\n"
FILES = {
    "dead-link": {"SKILL.md": PLAIN + "[a](gone.md) [b](../b.md)\n"},
    "long-body": {"SKILL.md": PLAIN + "A line.\n" * 3000},
    "conflict": {"SKILL.md": PLAIN + "<<<<<<< a\nb\n=======\nc\n>>>>>>> d\n"},
    "bad-json": {"SKILL.md": PLAIN, "metadata.json": "{", "mcp.json": "{"},
    "dots-close": {"SKILL.md": "---\nname: @\ndescription: @\n...\nSteps.\n"},
    "four-dashes": {"SKILL.md": "----\nname: @\ndescription: @\n----\nSteps.\n"},
    "long-close": {"SKILL.md": "---\nname: @\ndescription: @\n-----\nSteps.\n"},
    "no-description-no-body": {"SKILL.md": "---\nname: @\n---\n"},
    "explicit-only": {
        "SKILL.md": PLAIN,
        "agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n",
    },
}


class Scenario:
    def __init__(self, variables=None):
        # Bytes, or a Path for a link to that path.
        self.files = {f"home/{path}": text.encode() for path, text in SETTINGS.items()}
        self.files["project/.git/HEAD"] = b"ref: refs/heads/main\n"
        # In a value or a file of settings, {root} stands for the scenario's folder.
        self.variables = variables or {}
        # Each probe's folder, by its token.
        self.probes = {}
        # The agent's own commands, which run in the project before it is asked.
        self.commands = []
        # Folders that are made git repositories, each served as GIT_HOST/FOLDER.
        self.repositories = []

    def add(self, parent, label, files=None, *, folder=None, encoding="utf-8"):
        token = f"zq{re.sub('[^a-z0-9]', '', label)}qz"
        assert token not in self.probes, label
        path = self.probes[token] = f"{parent}/{folder or token}"
        for name, text in (files or {"SKILL.md": PLAIN}).items():
            self.files[f"{path}/{name}"] = text.replace("@", token).encode(encoding)
        return token

    def add_named(self, parent, label, name, folder=None):
        text = PLAIN.replace("name: @", f"name: {name}")
        return self.add(parent, label, {"SKILL.md": text}, folder=folder or name)

    def add_plugin(self, folder, *skills, manifest=".claude-plugin/plugin.json", **fields):
        """Add a plugin. A skill is a name in `skills/`, or a path."""
        name = folder.rpartition("/")[2]
        if manifest:
            self.set(f"{folder}/{manifest}", {"name": name, "version": "1.0.0"} | fields)
        for each in skills:
            parent, _, skill = each.rpartition("/")
            label = f"{_label(folder)}-{each}"
            self.add_named(f"{folder}/{parent or 'skills'}", label, skill)

    def add_command(self, path):
        token = f"zq{re.sub('[^a-z0-9]', '', path)}qz"
        self.probes[token] = path
        self.set(path, f"---\ndescription: {token}\n---\nSteps.\n")

    def add_marketplace(self, folder, name, *plugins):
        entries = [{"name": e, "source": f"./{e}"} if isinstance(e, str) else e for e in plugins]
        catalog = {"name": name, "owner": {"name": "t"}, "plugins": entries}
        self.set(f"{folder}/.claude-plugin/marketplace.json", catalog)

    def trust(self, folder="{root}/project"):
        # Copilot reads a project's settings only in a repository that git accepts.
        self.files |= {f"project/.git/{each}/.keep": b"" for each in ("objects", "refs")}
        self.set("home/.claude.json", {"projects": {folder: {"hasTrustDialogAccepted": True}}})
        self.set("home/.copilot/config.json", {"trustedFolders": [folder]})
        table = f'[projects."{folder}"]\ntrust_level = "trusted"\n'
        self.set("home/.codex/config.toml", CODEX_SETTINGS + table)

    def set(self, path, settings):
        text = settings if isinstance(settings, str) else json.dumps(settings)
        self.files[path] = text.encode()

    def build(self, root):
        """Write the files, and give the variables."""
        for path, content in self.files.items():
            place = root / path
            place.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                place.symlink_to(os.path.relpath(root / content, place.parent))
            else:
                place.write_bytes(content.replace(b"{root}", root.as_posix().encode()))
        return {k: v.replace("{root}", str(root)) for k, v in self.variables.items()}


def own_folder(agent):
    return "project/.claude/skills" if agent == "claude-code" else "project/.agents/skills"


def headers(agent):
    """Every rule of `validate`, and every form in which people write a skill."""
    scenario, parent = Scenario(), own_folder(agent)
    for case in json.loads(FORMS.read_text(encoding="utf-8"))["cases"]:
        files = {n: re.sub("(?i)tidy", "@", t.replace("@", "")) for n, t in case["files"].items()}
        scenario.add(parent, f"form-{case['id']}", files, encoding=case["encoding"])
    extended = {k: f"name: @\ndescription: @\n{lines}" for k, lines in EXTRA_LINES.items()}
    for label, lines in (extended | HEADERS).items():
        scenario.add(parent, label, {"SKILL.md": f"---\n{lines}\n---\nSteps.\n"})
    scenario.add_named(parent, "name-accent", "résumé")
    for label, files in FILES.items():
        scenario.add(parent, label, files)
    scenario.add_named(parent, "reserved", "synced")
    return scenario


def _label(folder):
    return folder.replace("project/", "p").replace("home/", "h").removesuffix("/skills")


def folders(agent):
    """Every folder, one name in each two of them, and skills that are nested or linked."""
    scenario, parent = Scenario(), own_folder(agent)
    scenario.files[".git/HEAD"] = scenario.files.pop("project/.git/HEAD")
    # Here, since Gemini CLI takes it and the skill with a null name for one.
    scenario.add(parent, "name-empty", {"SKILL.md": PLAIN.replace("name: @", 'name: ""')})
    for folder in FOLDERS + OTHER_FOLDERS:
        scenario.add(folder, f"in-{_label(folder)}")
    for number, pair in enumerate(combinations(FOLDERS, 2)):
        for folder in pair:
            scenario.add_named(folder, f"{number}-{_label(folder)}", f"pair{number}")
    for folder in ("twin-a", "twin-b"):
        scenario.add_named(parent, folder, "twin", folder)
    outer = scenario.add(parent, "outer")
    for label, below in {
        "inner": f"{outer}/skills",
        "inner-hidden": f"{outer}/.hidden",
        "grouped": "group",
        "deep": "a/b/c",
        "archived": ".archived",
    }.items():
        scenario.add(f"{parent}/{below}", label)
    scenario.add(parent, "dot", folder=".dot")
    linked = scenario.add("project/store", "linked")
    scenario.probes[linked] = f"{parent}/{linked}"
    scenario.files[f"{parent}/{linked}"] = Path("project/store", linked)
    token = scenario.add(parent, "linked-file", {"real.md": PLAIN})
    scenario.files[f"{parent}/{token}/SKILL.md"] = Path(parent, token, "real.md")
    return scenario


def settings(agent):
    """The settings that switch a skill off or add a folder, the user's and the project's."""
    scenario, parent = Scenario(), own_folder(agent)
    on, off, here, local, manual, bare, path, back = (
        scenario.add(parent, label)
        for label in ("on", "off", "here", "local", "manual", "bare", "path", "back")
    )
    scenario.add("home/extra", "extra")
    overrides = {off: "off", manual: "user-invocable-only", bare: "name-only", back: "off"}
    scenario.set("home/.claude/settings.json", {"skillOverrides": overrides})
    scenario.set("project/.claude/settings.json", {"skillOverrides": {here: "off", back: "on"}})
    scenario.set("project/.claude/settings.local.json", {"skillOverrides": {local: "off"}})
    rows = [(f'name = "{off}"', "false"), (f'name = "{on}"', "true")]
    rows.append((f'path = "{{root}}/{parent}/{path}/SKILL.md"', "false"))
    tables = "".join(f"[[skills.config]]\n{key}\nenabled = {value}\n" for key, value in rows)
    scenario.set("home/.codex/config.toml", CODEX_SETTINGS + tables)
    scenario.set("home/.gemini/settings.json", GEMINI_SETTINGS | {"skills": {"disabled": [off]}})
    scenario.set("project/.gemini/settings.json", {"skills": {"disabled": [here]}})
    copilot = {"disabledSkills": [off], "skillDirectories": ["{root}/home/extra"]}
    scenario.set("home/.copilot/settings.json", copilot)
    scenario.set("project/.github/copilot/settings.json", {"disabledSkills": [here]})
    opencode = {
        "permission": {"skill": {"*": "allow", "zqof*": "deny", back: "deny"}},
        "skills": {"paths": ["{root}/home/extra"]},
    }
    scenario.set("home/.config/opencode/opencode.json", OPENCODE_SETTINGS | opencode)
    scenario.set("project/opencode.json", {"permission": {"skill": {here: "deny", back: "allow"}}})
    return scenario


def variables(agent):
    """The variables that move a folder, add one, or switch one off."""
    scenario = Scenario(
        {
            "CLAUDE_CONFIG_DIR": "{root}/moved/.claude",
            "CODEX_HOME": "{root}/moved/.codex",
            "GEMINI_CLI_HOME": "{root}/moved",
            "COPILOT_HOME": "{root}/moved/.copilot",
            "COPILOT_SKILLS_DIRS": "{root}/extra/skills",
            "XDG_CONFIG_HOME": "{root}/moved/.config",
            "OPENCODE_CONFIG_DIR": "{root}/extra",
            "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS": "1",
        }
    )
    for path, text in SETTINGS.items():
        scenario.set(f"moved/{path}", text)
    moved = [each.replace("home/", "moved/") for each in FOLDERS if each.startswith("home/")]
    for folder in (*FOLDERS, *moved, "extra/skills"):
        scenario.add(folder, f"in-{_label(folder)}")
    return scenario


def _everywhere(variables=None):
    scenario = Scenario(variables)
    for folder in FOLDERS:
        scenario.add(folder, f"in-{_label(folder)}")
    return scenario


def no_external(agent):
    return _everywhere({"OPENCODE_DISABLE_EXTERNAL_SKILLS": "1"})


def untrusted(agent):
    scenario = _everywhere()
    security = {"auth": GEMINI_SETTINGS["security"]["auth"]}
    scenario.set("home/.gemini/settings.json", GEMINI_SETTINGS | {"security": security})
    return scenario


def trusted(agent):
    scenario = untrusted(agent)
    scenario.set("home/.gemini/trustedFolders.json", {"{root}/project": "TRUST_FOLDER"})
    return scenario


def switched_off(agent):
    scenario = _everywhere()
    scenario.set("home/.gemini/settings.json", GEMINI_SETTINGS | {"skills": {"enabled": False}})
    return scenario


def crowded(agent):
    """More skills than an agent may have room for, with descriptions of 300 characters."""
    scenario = Scenario()
    text = PLAIN.replace("description: @", f"description: @ {'word ' * 58}end")
    for number in range({"claude-code": 100, "codex": 700}.get(agent, 450)):
        scenario.add(own_folder(agent), f"{number:03}", {"SKILL.md": text})
    return scenario


def small_model(agent):
    scenario = crowded(agent)
    scenario.set("home/.claude/settings.json", {"model": "claude-haiku-4-5"})
    return scenario


def larger_share(agent):
    scenario = crowded(agent)
    scenario.set("home/.claude/settings.json", {"skillListingBudgetFraction": 0.02})
    return scenario


def _built_in_twin(scenario, agent):
    name = {
        "claude-code": "code-review",
        "github-copilot": "github-pr-media",
        "opencode": "customize-opencode",
    }.get(agent, "skill-creator")
    scenario.add_named(own_folder(agent), "built-in", name)


def installed(agent):
    """Plugins that the agent's own commands install, from a folder and from git."""
    scenario = Scenario()
    scenario.trust()
    scenario.add_plugin("near/kit", "alpha", "both", "loose", "skills/group/deep", "stray/lost")
    scenario.add_named("near/kit/skills", "renamed", "header", "folder")
    manual = PLAIN.replace("\n---", "\ndisable-model-invocation: true\n---")
    scenario.add("near/kit/skills", "manual", {"SKILL.md": manual})
    scenario.add_command("near/kit/commands/run-it.md")
    scenario.add_command("near/kit/commands/group/nested.md")
    scenario.set("near/kit/commands/plain.md", "# Plain\n\nIt has no header.\n")
    scenario.add_command("near/paths/commands/usual-command.md")
    scenario.add_command("near/paths/extra/declared.md")
    meta = "export const meta = {\n  name: 'flow',\n  description: 'zqflowqz',\n}\n"
    scenario.set("near/kit/workflows/script.js", meta)
    scenario.add_plugin("near/off", "switched")
    scenario.add_plugin("near/idle", "uninstalled")
    declared = {"skills": ["./more", "./single/two"], "commands": ["./extra/declared.md"]}
    scenario.add_plugin("near/paths", "usual", "more/one", "single/two", **declared)
    scenario.add_plugin("near/root")
    scenario.add_named("near", "root", "rooted", "root")
    scenario.add_plugin("far/lib", "gamma", "both", "simplify", "denied")
    scenario.add_plugin("far/here", "delta")
    scenario.add_plugin("far/gone", "removed")
    scenario.add_plugin("far", "picked", "unpicked", manifest=None)
    part = {"name": "part", "source": "./", "description": "d", "strict": False}
    scenario.add_marketplace("near", "near", "kit", "off", "idle", "paths", "root")
    scenario.add_marketplace(
        "far", "far", "lib", "here", "gone", part | {"skills": ["./skills/picked"]}
    )
    scenario.add_named(own_folder(agent), "loose", "loose")
    _built_in_twin(scenario, agent)
    if agent == "gemini-cli":
        for folder in ("near/kit", "near/off", "far/lib", "far/here", "far/gone"):
            scenario.add_plugin(folder, manifest="gemini-extension.json")
        scenario.commands = [
            "gemini extensions link {root}/near/kit --consent",
            *(
                f"gemini extensions install {{root}}/{each} --consent"
                for each in ("near/off", "far/lib", "far/here", "far/gone")
            ),
            "gemini extensions disable off --scope workspace",
            "gemini extensions uninstall gone",
        ]
        return scenario
    program = COMMANDS[agent][0]
    add, remove = ("add", "remove") if agent == "codex" else ("install", "uninstall")
    scenario.repositories = ["far"]
    plugins = [f"{each}@near" for each in ("kit", "off", "paths", "root")]
    plugins += [f"{each}@far" for each in ("lib", "gone", "part")]
    scenario.commands = [
        f"{program} plugin marketplace add {{root}}/near",
        f"{program} plugin marketplace add {GIT_HOST}/far.git",
        *(f"{program} plugin {add} {each}" for each in plugins),
        f"{program} plugin {remove} gone@far",
    ]
    if agent == "claude-code":
        scenario.commands += [
            "claude plugin install here@far --scope project",
            "claude plugin disable off@near",
        ]
        scenario.set("project/.claude/settings.json", {"skillOverrides": {"lib:denied": "off"}})
    elif agent == "codex":
        scenario.set("project/.codex/config.toml", '[plugins."off@near"]\nenabled = false\n')
        scenario.files["home/.codex/config.toml"] += (
            b'[[skills.config]]\nname = "lib:denied"\nenabled = false\n'
        )
    else:
        scenario.set("home/.copilot/settings.json", {"disabledSkills": ["denied"]})
        scenario.commands.append("copilot plugin disable off@near")
    return scenario


def whole(agent):
    """Plugins in a store, linked whole for Claude Code and skill by skill for the others."""
    scenario = Scenario()
    scenario.trust()
    for top, name in (("project", "kit"), ("home", "mine")):
        plugin = f"{top}/.skills/{name}"
        scenario.add_plugin(plugin, f"{name}-a", f"{name}-b")
        scenario.add_command(f"{plugin}/commands/{name}-run.md")
        scenario.files[f"{top}/.claude/skills/{name}"] = Path(plugin)
        for skill in (f"{name}-a", f"{name}-b"):
            scenario.files[f"{top}/.agents/skills/{skill}"] = Path(plugin, "skills", skill)
        scenario.add_marketplace(f"{top}/.skills", f"{top}-store", name)
    if agent == "github-copilot":
        # So that one plugin comes by the marketplace alone.
        scenario.files = {p: c for p, c in scenario.files.items() if "home/.agents" not in p}
    for file, top, path, name in (
        ("project/.github/copilot/settings.json", "project", "./.skills", "kit"),
        ("home/.copilot/settings.json", "home", "{root}/home/.skills", "mine"),
    ):
        markets = {f"{top}-store": {"source": {"source": "directory", "path": path}}}
        enabled = {f"{name}@{top}-store": True}
        scenario.set(file, {"extraKnownMarketplaces": markets, "enabledPlugins": enabled})
    scenario.add(own_folder(agent), "loose")
    return scenario


def whole_untrusted(agent):
    scenario = whole(agent)
    scenario.trust("{root}/elsewhere")
    return scenario


def whole_from_below(agent):
    """The agent starts in a subfolder of the project that has the plugin."""
    scenario = whole(agent)
    scenario.trust("{root}")

    def lift(path):
        return path.removeprefix("project/")

    scenario.files = {
        lift(path): Path(lift(content.as_posix())) if isinstance(content, Path) else content
        for path, content in scenario.files.items()
    }
    scenario.probes = {token: lift(path) for token, path in scenario.probes.items()}
    scenario.set("project/README.md", "")
    return scenario


def whole_trusted_above(agent):
    scenario = whole(agent)
    scenario.trust("{root}")
    return scenario


def lying(agent):
    """Plugins that lie in a skills folder, and a project that is itself a plugin."""
    scenario, parent = Scenario(), own_folder(agent)
    scenario.trust()
    user = parent.replace("project/", "home/")
    scenario.add_plugin("project", name="myplug")
    scenario.add(parent, "loose")
    scenario.add_plugin(f"{parent}/folder", "alpha", "stray/lost", name="kit")
    scenario.add_plugin(f"{parent}/off", "switched")
    scenario.add_plugin(f"{parent}/twice", "second")
    scenario.add_plugin(f"{user}/twice", "first")
    scenario.add_plugin(f"{parent}/codex", "beta", manifest=".codex-plugin/plugin.json")
    scenario.add_plugin(f"{parent}/cursor", "gamma", manifest=".cursor-plugin/plugin.json")
    scenario.add_plugin(f"{parent}/plain", "delta", manifest="plugin.json")
    schema = {"$schema": "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"}
    scenario.add_plugin(f"{parent}/standard", "epsilon", manifest="plugin.json", **schema)
    scenario.add_plugin(f"{parent}/paths", "usual", "more/one", skills="./more")
    scenario.add_plugin(f"{parent}/hybrid", "inner")
    scenario.add_named(parent, "hybrid", "hybrid")
    for folder in (parent, user):
        name = f"{_label(folder)[0]}linked"
        scenario.add_plugin(f"{folder}/{name}", f"{name}-a", f"{name}-b")
        scenario.files[f"{folder}/{name}-b"] = Path(folder, name, "skills", f"{name}-b")
    scenario.set("home/.claude/settings.json", {"enabledPlugins": {"off@skills-dir": False}})
    _built_in_twin(scenario, agent)
    return scenario


def more_settings(agent):
    """Settings that look as if they hid a skill, and those in less usual places."""
    scenario, parent = Scenario({"OPENCODE_CONFIG": "{root}/extra.json"}), own_folder(agent)
    _, denied, dotted, named = (
        scenario.add(parent, label) for label in ("on", "denied", "dotted", "named")
    )
    scenario.set(
        "home/.claude/settings.json",
        {"permissions": {"deny": [f"Skill({denied})"]}, "skillOverrides": {"loop": "off"}},
    )
    disabled = {"skills": {"disabled": [denied.upper(), "skill-creator"]}}
    scenario.set("home/.gemini/settings.json", GEMINI_SETTINGS | disabled)
    copilot = {"disabledSkills": [denied.upper(), "github-pr-media"]}
    scenario.set("home/.copilot/settings.json", copilot)
    bundled = "[skills.bundled]\nenabled = false\n"
    scenario.set("home/.codex/config.toml", CODEX_SETTINGS + bundled)
    scenario.set("project/.opencode/opencode.json", {"permission": {"skill": {dotted: "deny"}}})
    scenario.set("extra.json", {"permission": {"skill": {named: "deny"}}})
    return scenario


def no_list(agent):
    scenario = _everywhere()
    scenario.set("home/.claude/settings.json", {"permissions": {"deny": ["Skill"]}})
    table = "[skills]\ninclude_instructions = false\n"
    scenario.set("home/.codex/config.toml", CODEX_SETTINGS + table)
    scenario.set("project/opencode.json", {"tools": {"skill": False}})
    return scenario


def all_denied(agent):
    scenario = _everywhere()
    scenario.set("project/opencode.json", {"permission": {"*": "deny"}})
    return scenario


def one_allowed(agent):
    scenario = Scenario()
    allowed, _ = (scenario.add(own_folder(agent), label) for label in ("allowed", "other"))
    permission = {"*": "deny", "skill": {allowed: "allow"}}
    scenario.set("project/opencode.json", {"permission": permission})
    return scenario


def short_descriptions(agent):
    scenario = crowded(agent)
    scenario.set("home/.claude/settings.json", {"skillListingMaxDescChars": 100})
    return scenario


def names_only(agent):
    scenario = crowded(agent)
    overrides = dict.fromkeys(list(scenario.probes)[:15], "name-only")
    scenario.set("home/.claude/settings.json", {"skillOverrides": overrides})
    return scenario


def more_tokens(agent):
    scenario = crowded(agent)
    table = "[skills]\nmax_context_tokens = 7000\n"
    scenario.set("home/.codex/config.toml", CODEX_SETTINGS + table)
    return scenario


def crowded_by_plugins(agent):
    """Five plugins of twenty skills each, and one loose skill."""
    scenario = Scenario()
    text = PLAIN.replace("description: @", f"description: @ {'word ' * 58}end")
    plugins = [f"kit{number}" for number in range(5)]
    for plugin in plugins:
        scenario.add_plugin(f"near/{plugin}")
        for number in range(20):
            scenario.add(f"near/{plugin}/skills", f"{plugin}-{number:02}", {"SKILL.md": text})
    scenario.add_marketplace("near", "near", *plugins)
    scenario.add(own_folder(agent), "loose")
    markets = {"near": {"source": {"source": "directory", "path": "{root}/near"}}}
    enabled = {f"{each}@near": True for each in plugins}
    for file in ("home/.claude/settings.json", "home/.copilot/settings.json"):
        scenario.set(file, {"extraKnownMarketplaces": markets, "enabledPlugins": enabled})
    scenario.commands = [f"{COMMANDS[agent][0]} plugin marketplace add {{root}}/near"]
    if agent == "github-copilot":
        scenario.commands = []
    return scenario


class Question(NamedTuple):
    agent: str
    make: object

    def __str__(self):
        return f"{self.agent}/{self.make.__name__}"


QUESTIONS = [
    *(
        Question(agent, make)
        for make in (folders, crowded, variables, settings, headers)
        for agent in COMMANDS
    ),
    Question("claude-code", small_model),
    Question("claude-code", larger_share),
    Question("gemini-cli", untrusted),
    Question("gemini-cli", trusted),
    Question("gemini-cli", switched_off),
    Question("opencode", no_external),
    Question("claude-code", short_descriptions),
    Question("claude-code", names_only),
    Question("codex", more_tokens),
    Question("claude-code", crowded_by_plugins),
    Question("github-copilot", crowded_by_plugins),
]
# Of these, every name that the agent sends is recorded, its built-in skills' too.
BY_NAME = [
    *(Question(agent, installed) for agent in COMMANDS if agent != "opencode"),
    *(Question(agent, make) for make in (whole, lying, more_settings) for agent in COMMANDS),
    *(
        Question(agent, make)
        for make in (whole_untrusted, whole_from_below, whole_trusted_above)
        for agent in ("claude-code", "github-copilot")
    ),
    *(Question(agent, no_list) for agent in ("claude-code", "codex", "opencode")),
    Question("opencode", all_denied),
    Question("opencode", one_allowed),
]
QUESTIONS += BY_NAME
