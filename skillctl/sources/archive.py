"""Files as a source: an archive, or loose files, any of which may be a server's error page."""

import json
import re
from codecs import BOM_UTF8
from typing import IO

from skillctl.base import limits, report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import MemoryNode, Tree, parents
from skillctl.formats import markdown
from skillctl.formats.header import ROLE_JSON, SKILL_MD, main_file
from skillctl.sources.source import Loaded, Source
from skillctl.sources.spool import Spool
from skillctl.sources.unpack import Unpacked, unpack

# The comment of a zip whose top folders are named as the skills were in the exporter's store.
EXPORT_MARK = b"skillctl export 1"
_EXTENSION = re.compile(r"(\.tar)?\.\w+$")
# A file in one of the spec's folders, which skills often name without a link.
_NAMED_FILE = re.compile(r"(?<![\w./-])(?:\./)?((?:references|scripts|assets)/[\w./-]+\.\w+)")
_SHORT = 1000
_STATUS = re.compile(
    r"(?i)\W*(?:(?:http\S*|error)\W+)*(?:[45]\d\d\b\W*)?"
    r"(?:(?:page |file )?not found|forbidden|unauthori[sz]ed|access denied|bad request|bad gateway"
    r"|too many requests|internal server error|service unavailable|gateway time-?out"
    r"|invalid request|rate limit exceeded)\W*"
)
_SAYS_WHY = frozenset({"error", "errors", "message", "detail", "msg"})
# Files of these kinds may well be markup or JSON.
_MAY_BE_HTML = (".html", ".htm", ".xhtml", ".j2", ".jinja", ".hbs", ".tmpl", ".tpl", ".template")
_MAY_BE_JSON = (".json", ".jsonl", ".jsonc", ".yaml", ".yml")
_BESIDE_WHY = frozenset({"status", "statuscode", "code", "documentation_url", "success", "ok"})


def open_file(file: IO[bytes], label: str, spool: Spool) -> Source:
    """Open a file as a source. `label`, its path or URL, names a skill that declares no name."""
    folder, _, name = label.replace("\\", "/").partition("?")[0].rpartition("/")
    if unpacked := unpack(file, label, spool):
        return _archive_source(unpacked, _EXTENSION.sub("", name))
    file.seek(0)
    content = file.read(limits.HEADER_FILE.value + 1)
    if name == "marketplace.json" and content.lstrip(BOM_UTF8).lstrip().startswith(b"{"):
        return Source({name: MemoryNode(content)}, "")
    main = main_file([name])
    is_markdown = name.lower().endswith(".md") or markdown.parse(content[:100_000]).frontmatter
    wrong = error_instead(main or SKILL_MD, content)
    if wrong or not (main or is_markdown):
        what = wrong or ("something else" if content else "empty")
        raise SkillError(
            "invalid-archive",
            f"{label} is not a zip, a tar.gz or a SKILL.md: it is {what}",
            "Check that it was downloaded whole, and from the right address.",
        )
    nodes: Tree = {ROLE_JSON if name == ROLE_JSON else SKILL_MD: MemoryNode(content)}
    return LooseSource(nodes, folder.rpartition("/")[2] if main else _EXTENSION.sub("", name))


def _archive_source(unpacked: Unpacked, name: str) -> Source:
    nodes = unpacked.nodes
    tops = {path.partition("/")[0] for path in nodes}
    is_export = unpacked.comment == EXPORT_MARK
    from_forge = False
    if len(tops) == 1 and not is_export and any("/" in path for path in nodes):
        # The wrapper often carries a version, so paths that left it in would not survive updates.
        (wrapper,) = tops
        nodes = {path.partition("/")[2]: node for path, node in nodes.items()}
        name = re.sub(r"-(main|master)$", "", wrapper)
        from_forge = name != wrapper or bool(re.fullmatch(rb"[0-9a-f]{40}", unpacked.comment))
    source = Source(nodes, name)
    source.root_is_repository = from_forge
    source.names_are_final = source.is_export = is_export
    return source


class LooseSource(Source):
    """Files that were downloaded one by one, so that some may be missing or wrong."""

    def load(self, folder: str, locked: str | None = None) -> Loaded:
        loaded = super().load(folder)
        for path, node in loaded.tree.items():
            if wrong := error_instead(path, next(node.chunks(), b"")[:2000]):
                loaded.warnings.append(f"what came as {path} is {wrong}")
        if missing := _missing(loaded.tree):
            loaded.warnings.append(
                f"it refers to {report.some(missing)}, which did not come with it. "
                "Install it from its folder, repository or zip"
            )
        return loaded


def _missing(tree: Tree) -> list[str]:
    if SKILL_MD not in tree or tree[SKILL_MD].size > limits.HEADER_FILE.value:
        return []
    document = markdown.parse(tree[SKILL_MD].read())
    wanted = [link.path for link in markdown.file_links(document)]
    wanted += _NAMED_FILE.findall(document.body)
    present = {*tree, *(folder for path in tree for folder in parents(path)), "."}
    return [path for path in dict.fromkeys(wanted) if path not in present]


def is_html(content: bytes) -> bool:
    opening = re.sub(rb"(?s)<!--.*?-->", b"", content[:2000]).lstrip(b"\xef\xbb\xbf \t\r\n")
    return opening.lower().startswith((b"<!doctype html", b"<html", b"<head", b"<body"))


def error_instead(path: str, opening: bytes) -> str | None:
    """Say what came in place of the file at this path, judged by its first bytes."""
    if is_html(opening):
        return None if path.lower().endswith(_MAY_BE_HTML) else "an HTML page"
    if len(opening) > _SHORT:
        return None
    text = " ".join(opening.decode(errors="replace").split())
    is_error = _STATUS.fullmatch(text) or re.match(r"(<\?xml[^>]*> ?)?<Error> ?<Code>", text)
    return f"a server's error, {text[:80]}" if is_error or _is_json_error(path, text) else None


def _is_json_error(path: str, text: str) -> bool:
    try:
        answer = json.loads(text)
    except (ValueError, RecursionError):
        return False
    keys = {key.lower() for key in answer} if isinstance(answer, dict) else set()
    is_expected = path.lower().endswith(_MAY_BE_JSON) and not keys <= _SAYS_WHY | _BESIDE_WHY
    return bool(keys & _SAYS_WHY) and not is_expected
