"""audit: what a reviewer would want to see in a skill. It runs nothing."""

import hashlib
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from skillctl.base.errors import ignoring
from skillctl.base.filetree.hashes import portable_hash
from skillctl.base.filetree.nodes import Tree
from skillctl.base.report import count
from skillctl.formats import markdown
from skillctl.formats.encoding import as_text
from skillctl.formats.invisible import Run, has_invisible, invisible_runs
from skillctl.formats.model import SEVERITIES, Finding, Severity, is_at_least
from skillctl.rules.audit_plugins import unasked_commands, what_runs
from skillctl.rules.audit_signatures import signature_text

_LARGEST_AUDITED = 20_000_000
_MOST_PER_FILE = 100
_EXCERPT = 200
# Stray zero-width characters come from pasted text; this many in a row carry a message.
_HIDING_RUN = 6
_ASCII = bytes(range(128))
_WORDS_AS_X = bytes(byte if byte <= ord(" ") else ord("x") for byte in range(256))
# Around a needle, so that one huge line costs no more than a short one.
_REACH = 2500
# A scan for one character is as quick as one for a word, so needles that share one share a scan.
_ANCHORS = "_(."
_SIGNATURE_FILES = (".sig", ".sigstore", ".sigstore.json")
_MADE_UP_WORDS = re.compile(
    r"FAKE|fake|(?i:dummy|sample|redacted|change_?me|replace|not_?a?_?real)"
)
_CHANGELOG = re.compile(r"(?i)(?:^|/)(?:changelog|changes|history|news)\.(?:md|rst|txt)$")
_PASSES_ON = re.compile(r"[|@<>]|\$\(|://|\b(?:curl|wget|nc)\b")
_TEST = re.compile(r"(?i)(?:^|[/_.-])(?:tests?|specs?|fixtures?)[/_.-]")
# A string that ends within a key's first line, and that nothing goes on with.
_KEY_FRAGMENT = re.compile(
    r"""[A-Z -]+(?:\\n|\s)[\w+/]{0,70}+(?:\.\.\.|\\n)*["'`](?!\W*(?:[\w+/]{30}|END))"""
)


class Rule(NamedTuple):
    id: str
    severity: Severity
    message: str
    hint: str
    group: str = ""
    path: str = ""
    opening: str = ""
    pattern: str = ""
    needles: tuple[str, ...] = ()
    # A pattern for the paths that `pattern` applies to.
    only: str = ""
    long_word: int = 0
    unless: str = ""
    secret: bool = False


class _Hit(NamedTuple):
    rule: Rule
    file: str
    line: int
    excerpt: str
    # All that the finding is about. It is worked out only when two versions are compared.
    evidence: Callable[[], Hashable]

    def finding(self) -> Finding:
        """Quote the line's start, and of a key in it no more than its kind."""
        rule, message = self.rule, self.rule.message
        if self.excerpt:
            keys = _compiled(_rule("embedded-key").pattern)
            masked = keys.sub(lambda key: f"{key[0][:6]}...", self.excerpt[:_REACH])
            quoted = " ".join(masked.split())
            message += f": {quoted}" if len(quoted) <= _EXCERPT else f": {quoted[:_EXCERPT]}..."
        return Finding(rule.id, rule.severity, self.file, self.line, message, rule.hint)

    def identity(self) -> Hashable:
        """Leave out the line's number, which any edit above it moves."""
        return self.finding()._replace(line=0), self.evidence()


_EXAMPLE_KEY = Rule(
    "example-key", "low", "a key that looks made up", "Check that it is an example."
)


@cache
def rules() -> list[Rule]:
    text = Path(__file__).with_name("audit_rules.toml").read_text(encoding="utf-8")
    listed = (Rule(**rule) for rule in tomllib.loads(text)["rule"])
    return [rule._replace(needles=tuple(rule.needles)) for rule in listed]


def _rule(id: str) -> Rule:
    return next(rule for rule in rules() if rule.id == id)


def audit_skill(tree: Tree, least: Severity = "low") -> list[Finding]:
    return [hit.finding() for hit in _audit(tree, least)]


def embedded_keys(tree: Tree) -> list[Finding]:
    """Run that one rule, which takes a fraction of an audit's time."""
    rule = _rule("embedded-key")
    return [
        hit.finding()
        for path in sorted(path for path, node in tree.items() if node.kind == "file")
        for hit in _audit_file(tree, path, [rule], "high")
        if hit.rule == rule
    ]


def new_findings(files: Tree, before: Tree | None, least: Severity) -> list[Finding]:
    """Give the findings that `before` lacks. One that has only moved in its file is known."""
    found = _audit(files, least)
    if not (found and before):
        return [hit.finding() for hit in found]
    known = Counter(each.identity() for each in _audit(before, least))
    new = []
    for each in found:
        known[identity := each.identity()] -= 1
        if known[identity] < 0:
            new.append(each.finding())
    return new


def _audit(tree: Tree, least: Severity) -> list[_Hit]:
    active = [rule for rule in rules() if is_at_least(rule.severity, least)]
    unasked = list(_runs_unasked(tree))
    # These rules only say that a file may hold commands.
    said = {(rule, hit.file, 1) for hit in unasked for rule in ("hooks", "mcp-json")}
    found: dict[tuple[str, str, int], _Hit] = {}
    for path, node in tree.items():
        if node.kind == "file":
            hits = _audit_file(tree, path, active, least)
            for hit in sorted(hits, key=lambda hit: SEVERITIES.index(hit.rule.severity)):
                key = hit.rule.group or hit.rule.id, path, hit.line
                if is_at_least(hit.rule.severity, least) and key not in said:
                    found.setdefault(key, hit)
    return sorted([*unasked, *found.values()], key=lambda hit: (hit.file, hit.line, hit.rule.id))


def _runs_unasked(tree: Tree) -> Iterator[_Hit]:
    rule, evidence = _rule("runs-unasked"), cache(lambda: what_runs(tree))
    for file, line, what, text in unasked_commands(tree):
        yield _Hit(rule._replace(message=rule.message.format(what)), file, line, text, evidence)


def _audit_file(tree: Tree, path: str, active: list[Rule], least: Severity) -> Iterator[_Hit]:
    node = tree[path]

    def of_file(rule: Rule) -> _Hit:
        return _Hit(rule, path, 1, "", lambda: portable_hash(node))

    yield from (of_file(rule) for rule in active if rule.path and re.search(rule.path, path))
    if node.size > _LARGEST_AUDITED:
        yield of_file(Rule("too-large", "medium", "too large to audit", "Look at it yourself."))
        return
    content = node.read()
    # A NUL must not be a way to keep a script or instructions from being audited.
    is_script = content.startswith(b"#!") or path.lower().endswith((".md", ".sh", ".py", ".js"))
    text = as_text(content) or (content.decode(errors="replace") if is_script else None)
    if text is None and content:
        opening = content[:8].hex()
        yield from (of_file(r) for r in active if r.opening and re.search(r.opening, opening))
    if not text:
        return
    if is_script and b"\0" in content[:2]:
        # That makes it UTF-16 here, but not to a shell or an agent.
        text = "\n".join([text, *re.findall("[^\0]{8,}", content.decode(errors="ignore"))])
    for rule in active:
        if rule.pattern and re.search(rule.only, path):
            yield from _hits(path, text, _judged(rule, tree, path, text))
    if _may_hide_text(text, least):
        runs = invisible_runs(text)
        yield from _hits(path, text, ((_invisible_rule(text, r), r.start, r.end, "") for r in runs))
    if least != "high" and "hooks" in text and re.search(_rule("inline-command").only, path):
        yield from _header_hooks(path, content)


def _hits(path: str, text: str, places: Iterator[tuple[Rule, int, int, str]]) -> Iterator[_Hit]:
    """Give the first places of each rule. Harmless ones cannot crowd out the others."""
    counts = Counter[tuple[str, str]]()
    for rule, start, end, excerpt in places:
        counts[kind := (rule.id, rule.severity)] += 1
        if counts[kind] <= _MOST_PER_FILE:
            # The last one stands for all that follows it.
            until = end if counts[kind] < _MOST_PER_FILE else len(text)
            evidence = partial(_whole_lines, text, start, until)
            yield _Hit(rule, path, text.count("\n", 0, start) + 1, excerpt, evidence)


def _whole_lines(text: str, start: int, end: int) -> bytes:
    """Hash the lines of a match, with those that continue them."""
    start = text.rfind("\n", 0, start) + 1
    while start and text[max(start - 8, 0) : start].rstrip().endswith("\\"):
        start = text.rfind("\n", 0, start - 1) + 1
    while (end := text.find("\n", end) + 1) and _goes_on(text, end - 1):
        pass
    lines = text[start : end or None].replace("\r\n", "\n").strip()
    return hashlib.sha256(lines.encode(errors="surrogatepass")).digest()


def _goes_on(text: str, end: int) -> bool:
    """Whether a line ends in a backslash, a pipe or a key's dashes."""
    return text[max(end - 8, 0) : end].rstrip().endswith(("\\", " |", "Y-----"))


def _may_hide_text(text: str, least: Severity) -> bool:
    """Look quickly for invisible characters. Only a low finding can be about one of ASCII's."""
    if least == "low":
        return True
    rest = "" if text.isascii() else text.encode().translate(None, _ASCII).decode()
    return has_invisible(rest)


def _judged(rule: Rule, tree: Tree, path: str, text: str) -> Iterator[tuple[Rule, int, int, str]]:
    """Give each match with the rule that it breaks."""
    for match in _matches(rule, text):
        if rule.id == "encoded-blob" and _is_part_of_signature(tree, path, match[0]):
            continue
        fired = rule
        if rule.secret and _is_made_up(match[0]):
            fired = _EXAMPLE_KEY
        elif _is_only_mentioned(rule, path, text, match.start()):
            fired = rule._replace(severity="medium")
        yield fired, *match.span(), f"{match[0][:6]}..." if rule.secret else match[0]


def _is_only_mentioned(rule: Rule, path: str, text: str, at: int) -> bool:
    """Whether a changelog only speaks of a credential, or a test has only a key's first line."""
    if rule.id == "credential-read" and _CHANGELOG.search(path):
        before, after = text[max(at - _REACH, 0) : at], text[at : at + _REACH]
        return not _PASSES_ON.search(before.rpartition("\n")[2] + after.partition("\n")[0])
    return bool(rule.secret and _TEST.search(path) and _KEY_FRAGMENT.match(text, at))


def _is_part_of_signature(tree: Tree, path: str, blob: str) -> bool:
    """Whether a blob decodes to what a signature holds, and that breaks no rule either."""
    if not path.endswith(_SIGNATURE_FILES):
        return False
    folder = path[: path.rfind("/") + 1]
    text = signature_text(blob, {each.removeprefix(folder) for each in tree})
    return text is not None and not any(any(_matches(r, text)) for r in rules() if r.pattern)


def _is_made_up(key: str) -> bool:
    """Whether a key says so, or mostly counts or repeats, as A1B2C3 does and a random one never."""
    body = key[4:].lower()
    letters, digits = re.findall("[a-z]", body), re.findall("[0-9]", body)
    pairs = [*pairwise(letters), *pairwise(digits)]
    steps = sum(ord(after) - ord(before) in (0, 1) for before, after in pairs)
    return steps >= 0.7 * len(pairs) or _MADE_UP_WORDS.search(key) is not None


def _matches(rule: Rule, text: str) -> Iterator[re.Match[str]]:
    if rule.long_word and not _has_word_of(rule.long_word, text):
        return iter(())
    spans = [(0, len(text))] if not rule.needles else sorted({*lines_with(rule.needles, text)})
    found = (match for span in spans for match in _compiled(rule.pattern).finditer(text, *span))
    return (match for match in found if not (rule.unless and re.search(rule.unless, match[0])))


def _has_word_of(length: int, text: str) -> bool:
    """Whether so many bytes come without a space. Splitting the text is much slower."""
    return b"x" * length in text.encode(errors="replace").translate(_WORDS_AS_X)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)


def _invisible_rule(text: str, run: Run) -> Rule:
    characters = text[run.start : run.end]
    code = f"U+{ord(characters[0]):04X}"
    hint = "Remove it, unless you know why it is there."
    if run.kind == "tag" or (run.kind == "blank" and len(characters) >= _HIDING_RUN):
        spelled = "".join(
            chr(ord(char) - 0xE0000) for char in characters if 0xE0020 <= ord(char) < 0xE007F
        )
        detail = f'they spell "{spelled[:120]}"' if spelled else code
        message = f"{count(len(characters), 'invisible character')}: {detail}"
        return Rule("hidden-text", "high", message, hint)
    if run.kind == "bidi":
        severity: Severity = "high" if {"\u202d", "\u202e"} & set(characters) else "medium"
        return Rule("bidi-control", severity, f"{code} makes text display in another order", hint)
    if run.kind == "blank":
        return Rule("zero-width", "medium", f"an invisible character, {code}", hint)
    return Rule("control-character", "low", f"a control character, {code}", hint)


def _header_hooks(path: str, content: bytes) -> Iterator[_Hit]:
    with ignoring("limit"):
        document = markdown.parse(content)
        for entry in document.entries:
            if entry.key == "hooks":
                evidence = partial(_whole_lines, document.source.text, entry.start, entry.end - 1)
                yield _Hit(_rule("hooks"), path, entry.line, "", evidence)


@cache
def _scanners(needles: tuple[str, ...]) -> list[re.Pattern[str]]:
    groups: dict[str, list[str]] = {}
    for needle in needles:
        anchor = "." if needle[0] == "." else next((c for c in _ANCHORS if c in needle), needle)
        before, _, after = needle.partition(anchor)
        behind = f"(?<={re.escape(before + anchor)})" if before else ""
        groups.setdefault(anchor, []).append(behind + re.escape(after))
    return [re.compile(f"{re.escape(at)}(?:{'|'.join(rest)})") for at, rest in groups.items()]


def lines_with(needles: tuple[str, ...], text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each line that holds a needle, with those that continue it."""
    for scanner in _scanners(needles):
        found = scanner.search(text)
        while found:
            end = at = found.start()
            start = text.rfind("\n", max(at - _REACH, 0), at) + 1 or max(at - _REACH, 0)
            while (end := text.find("\n", end + 1, at + _REACH)) >= 0:
                if not _goes_on(text, end):
                    break
            # Where the reach cuts a line, it may cut a needle too.
            end, overlap = (at + _REACH, max(map(len, needles))) if end < 0 else (end, 0)
            yield start, end
            found = scanner.search(text, end - overlap)
