"""skillctl.toml: a project's configuration. Someone who only installs a skill has none."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from skillctl.base import limits
from skillctl.base.errors import SkillError, os_errors
from skillctl.base.filetree.disk import read_regular
from skillctl.base.hints import command
from skillctl.base.names import did_you_mean
from skillctl.base.report import short_path
from skillctl.base.version import __version__
from skillctl.formats.encoding import decode
from skillctl.formats.model import SEVERITIES, Severity
from skillctl.store.layout import CONFIG
from skillctl.store.versions import DIGEST

T = TypeVar("T")
_TABLES = ("follow", "sets", "agents", "on-demand", "catalogs", "packages", "policy", "approved")


class Follow(NamedTuple):
    source: str
    ref: str | None = None
    skills: Sequence[str] = ("*",)
    excepted: Sequence[str] = ()
    # Tells it from the other tables, which may name the same source. See `follow_keys`.
    key: str = ""

    def as_table(self) -> dict[str, Any]:
        """Give the keys of its table, without those that have their defaults."""
        skills = [] if list(self.skills) == ["*"] else list(self.skills)
        table = {
            "source": self.source,
            "ref": self.ref,
            "skills": skills,
            "except": list(self.excepted),
        }
        return {key: value for key, value in table.items() if value}


def follow_keys(sources: Iterable[str]) -> list[str]:
    """Name each [[follow]] table by its source, and number the repeats."""
    seen: Counter[str] = Counter()
    keys = []
    for source in sources:
        seen[source] += 1
        number = f" ({seen[source]})" if seen[source] > 1 else ""
        keys.append(f"follow/{source}{number}")
    return keys


class PolicyRules(NamedTuple):
    # None allows every source.
    allow: Sequence[str] | None = None
    deny: Sequence[str] = ()
    audit: Severity | None = None
    # The reason for each digest.
    revoked: Mapping[str, str] = {}
    # For each pattern of sources, the path of a certificate or key, from the file's folder.
    signers: Mapping[str, str] = {}


class Config(NamedTuple):
    follow: Sequence[Follow] = ()
    sets: Mapping[str, list[str]] = {}
    # By agent id. An agent that is not here gets every skill.
    agents: Mapping[str, list[str]] = {}
    # The agents that reach their other skills through `search` and `show`.
    on_demand: Sequence[str] = ()
    catalogs: Mapping[str, str] = {}
    # None when [catalogs] does not say.
    builtin_catalogs: bool | None = None
    # None when the file has no such table.
    policy: PolicyRules | None = None
    approved: Mapping[str, str] = {}
    # By skill: the Python packages that its scripts get, beside those that it declares.
    packages: Mapping[str, list[str]] = {}
    # The versions of skillctl that may work on the project.
    requires: str | None = None

    def selectors(self) -> dict[str, list[str]]:
        """Give what agents list. One that is on demand lists nothing unless [agents] says so."""
        return {agent: [] for agent in self.on_demand} | dict(self.agents)

    def hand_written(self) -> "Config":
        """Give all but the entries that commands change."""
        return self._replace(follow=(), sets={}, agents={}, on_demand=(), approved={}, packages={})

    def editable(self) -> dict[str, Any]:
        """Give the entries that commands change, each under `table/key`."""
        return (
            {each.key: each.as_table() for each in self.follow}
            | {f"sets/{name}": selectors for name, selectors in self.sets.items()}
            | {f"agents/{agent}": selectors for agent, selectors in self.agents.items()}
            | {f"on-demand/{agent}": True for agent in self.on_demand}
            | {f"approved/{name}": digest for name, digest in self.approved.items()}
            | {f"packages/{name}": listed for name, listed in self.packages.items()}
        )


def read_config(root: Path) -> Config:
    try:
        return parse_config(root / CONFIG)
    except (FileNotFoundError, NotADirectoryError):
        return Config()


def check_requires(root: Path) -> None:
    """Refuse a project that needs another skillctl. Other faults are for the file's readers."""
    try:
        with os_errors():
            read_config(root)
    except SkillError as error:
        if error.code == "wrong-version":
            raise


def parse_config(path: Path, text: str | None = None) -> Config:
    """Read a file, or `text` in place of what it holds."""
    if text is None:
        text = decode(read_regular(path, limits.HEADER_FILE)).text
    import tomllib

    try:
        # With a last line end, a fault in the last line has a place too.
        document = tomllib.loads(f"{text}\n")
    except (ValueError, RecursionError) as error:
        hint = 'Correct it. Use plain double quotes and spaces, and / in paths: ["a/b", "c"].'
        if re.search(r"(?m)^<{7} ", text):
            hint = "It holds git's conflict markers. Keep what you want of each side."
        message = f"{short_path(path)} is not valid TOML: {error}"
        raise SkillError("invalid-config", message, hint) from error
    return _Reader(path, text).config(document)


def _fault_in(pattern: str) -> tuple[str, str] | None:
    """Give a cause and a hint if a pattern of sources does not mean what it seems to."""
    from skillctl.formats.source.canonical import LOCAL, canonical

    meant, typed = canonical(pattern), pattern.lower()
    revoke = "To refuse one version of a skill, put its digest under [policy.revoked]."
    if meant == LOCAL:
        fault = "would cover every local folder and zip", f'If you mean that, write "{LOCAL}".'
        return None if typed == meant else fault
    kinds = ("github:", "gitlab:", "https:", "npm:", "python:", LOCAL)
    start, *after_wildcard = re.split(r"[*?\[]", meant)
    may_match = meant.startswith(kinds) or (
        bool(after_wildcard) and any(kind.startswith(start) for kind in kinds)
    )
    if meant in kinds[:2]:
        return "matches no source", f'For all of that host, write "{meant}*".'
    if not may_match:
        owner = f"https://{pattern}" if "." in start else f"github:{pattern}"
        return "matches no source", f'For all of an owner or a host, write "{owner}/*". {revoke}'
    if picks := re.match(r"(?!https:)(.*[^:])@", meant):
        return "matches no source", f'For the whole source, write "{picks[1]}". {revoke}'
    repository = re.fullmatch(r"(?:github:|gitlab:)(.+)", meant)
    is_cut = repository and not typed.rstrip("/").removesuffix(".git").endswith(repository[1])
    if is_cut or (meant.startswith("https:") and re.search(r"[#?]|\.git/.|/-/", typed)):
        return "has a skill, path or ref", f'For the whole source, write "{meant}". {revoke}'
    return None


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = short_path(path), text

    def config(self, document: dict[str, Any]) -> Config:
        # First, since a newer skillctl may know keys that this one would refuse.
        if "requires" in document:
            self._requires(self._one_text("", "requires", document["requires"]))
        self._only(document, ("requires", *_TABLES), "")
        followed = document.get("follow", [])
        if not isinstance(followed, list):
            raise self._wrong("", "follow", "is not a list of tables", "Write it as [[follow]].")
        tables = list(map(self._follow, followed))
        keys = follow_keys(each.source for each in tables)
        catalogs = dict(self._table(document, "catalogs"))
        # With a text, `builtin` is a catalog's name like any other.
        builtin = catalogs.pop("builtin") if isinstance(catalogs.get("builtin"), bool) else None
        on_demand = self._by_agent(document, "on-demand", self._switch)
        return Config(
            follow=[each._replace(key=key) for each, key in zip(tables, keys, strict=True)],
            sets=self._each(document, "sets", self._texts),
            agents=self._by_agent(document, "agents", self._texts),
            on_demand=[agent for agent, is_on in on_demand.items() if is_on],
            catalogs={key: self._one_text("catalogs", key, each) for key, each in catalogs.items()},
            builtin_catalogs=builtin,
            policy=self._policy(document) if "policy" in document else None,
            approved=self._each(document, "approved", self._digest),
            packages=self._each(document, "packages", self._texts),
            requires=document.get("requires"),
        )

    def _requires(self, wanted: str) -> None:
        from packaging.specifiers import InvalidSpecifier, SpecifierSet

        try:
            versions = SpecifierSet(wanted)
        except InvalidSpecifier:
            hint = f'Write it like ">={__version__}".'
            raise self._wrong("", "requires", "is not a range of versions", hint) from None
        if not versions.contains(__version__, prereleases=True):
            message = f"{self._path} requires skillctl {wanted}, and this is {__version__}"
            raise SkillError("wrong-version", message, "Install a version in that range.")

    def _follow(self, table: Any) -> Follow:
        if not isinstance(table, dict):
            raise self._wrong("", "follow", "is not a list of tables", "Write it as [[follow]].")
        self._only(table, ("source", "ref", "skills", "except"), "follow")
        if "source" not in table:
            raise self._wrong("", "follow", "has no source", 'Add source = "github:owner/repo".')
        return Follow(
            self._one_text("follow", "source", table["source"]),
            self._one_text("follow", "ref", table["ref"]) if "ref" in table else None,
            self._texts("follow", "skills", table.get("skills", ["*"])),
            self._texts("follow", "except", table.get("except", [])),
        )

    def _by_agent(
        self, document: dict[str, Any], table: str, read: Callable[[str, str, Any], T]
    ) -> dict[str, T]:
        agents = {}
        for key, value in self._each(document, table, read).items():
            from skillctl.store.agents import find_agent

            try:
                agents[find_agent(key).id] = value
            except SkillError as error:
                raise self._wrong(table, key, "is not an agent", error.hint) from None
        return agents

    def _policy(self, document: dict[str, Any]) -> PolicyRules:
        table = self._table(document, "policy")
        self._only(table, PolicyRules._fields, "policy")
        if (audit := table.get("audit")) not in (None, *SEVERITIES):
            hint = did_you_mean(str(audit), SEVERITIES, 'Use "high", "medium" or "low".')
            raise self._wrong("policy", "audit", f"is '{audit}', which is no severity", hint)
        allow = self._texts("policy", "allow", table["allow"]) if "allow" in table else None
        rules = PolicyRules(
            allow,
            self._texts("policy", "deny", table.get("deny", [])),
            audit,
            self._each(table, "policy.revoked", self._reason),
            self._each(table, "policy.signers", self._one_text),
        )
        for key, patterns in (("allow", rules.allow or ()), ("deny", rules.deny)):
            for pattern in patterns:
                if fault := _fault_in(pattern):
                    raise self._wrong("policy", key, f"has '{pattern}', which {fault[0]}", fault[1])
        for pattern in rules.signers:
            if fault := _fault_in(pattern):
                raise self._wrong("policy.signers", pattern, *fault)
        return rules

    def _reason(self, table: str, key: str, value: Any) -> str:
        if not DIGEST.fullmatch(key):
            hint = f'Write "sha256:..." = "the reason"; {command("show NAME")} gives the digest.'
            raise self._wrong(table, key, "is not a digest", hint)
        return self._one_text(table, key, value)

    def _table(self, document: dict[str, Any], table: str) -> dict[str, Any]:
        outer, _, name = table.rpartition(".")
        if not isinstance(values := document.get(name, {}), dict):
            raise self._wrong(outer, name, "is not a table", f"Write it as [{table}].")
        return values

    def _each(
        self, document: dict[str, Any], table: str, read: Callable[[str, str, Any], T]
    ) -> dict[str, T]:
        return {key: read(table, key, value) for key, value in self._table(document, table).items()}

    def _only(self, values: dict[str, Any], known: Collection[str], table: str) -> None:
        for key in values:
            if key not in known:
                hint = did_you_mean(key, known, f"The keys here are {', '.join(known)}.")
                raise self._wrong(table, key, "is not a known key", hint)

    def _texts(self, table: str, key: str, value: Any) -> list[str]:
        if not isinstance(value, list) or not all(
            isinstance(each, str) and each.strip() for each in value
        ):
            example = value if isinstance(value, str) and value else "a"
            raise self._wrong(table, key, "is not a list of texts", f'Write it like ["{example}"].')
        texts = [each.strip() for each in value]
        are_selectors = table not in ("policy", "packages")
        if are_selectors and texts and all(each.startswith("!") for each in texts):
            hint = f'Say what to exclude it from, as in ["*", "{texts[0]}"].'
            raise self._wrong(table, key, "only excludes", hint)
        return texts

    def _one_text(self, table: str, key: str, value: Any) -> str:
        if not isinstance(value, str) or not value.strip():
            raise self._wrong(table, key, "is not a text", "Put it in double quotes.")
        return value.strip()

    def _switch(self, table: str, key: str, value: Any) -> bool:
        if not isinstance(value, bool):
            raise self._wrong(table, key, "is not true or false", "Write true, without quotes.")
        return value

    def _digest(self, table: str, key: str, value: Any) -> str:
        if not DIGEST.fullmatch(str(value)):
            hint = f"Delete the line, and run {command('approve', key)}."
            raise self._wrong(table, key, "is not a digest", hint)
        return str(value)

    def _wrong(self, table: str, key: str, what: str, hint: str) -> SkillError:
        """Make the error for a key. tomllib keeps no positions, so its line is searched for."""
        heading = re.search(rf"(?m)^[ \t]*\[+\s*{table}\b", self._text) if table else None
        spelled = re.compile(
            rf"""(?m)(?:^[ \t]*\[*|[{{,.])[ \t]*["']?{re.escape(key)}["']?[ \t]*[=\].]"""
        )
        found = spelled.search(self._text, heading.start() if heading else 0) or heading
        line = self._text.count("\n", 0, found.start() if found else 0) + 1
        place = f"'{key}' in [{table}]" if table else f"'{key}'"
        return SkillError("invalid-config", f"{self._path}, line {line}: {place} {what}", hint)
