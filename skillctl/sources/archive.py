"""A single file as a source: an archive or a lone SKILL.md, told by its content."""

import re
from typing import IO

from skillctl.base import limits
from skillctl.base.errors import SkillError
from skillctl.base.filetree.nodes import MemoryNode, Tree
from skillctl.formats import markdown
from skillctl.formats.header import ROLE_JSON, SKILL_MD, main_file
from skillctl.sources.loose import LooseSource, error_instead
from skillctl.sources.source import Source
from skillctl.sources.spool import Spool
from skillctl.sources.unpack import Unpacked, unpack

# The comment of a zip whose top folders are named as the skills were in the exporter's store.
EXPORT_MARK = b"skillctl export 1"
_EXTENSION = re.compile(r"(\.tar)?\.\w+$")


def open_file(file: IO[bytes], label: str, spool: Spool) -> Source:
    """Open a file as a source. `label`, its path or URL, names a skill that declares no name."""
    folder, _, name = label.replace("\\", "/").partition("?")[0].rpartition("/")
    if unpacked := unpack(file, label, spool):
        return _archive_source(unpacked, _EXTENSION.sub("", name))
    file.seek(0)
    content = file.read(limits.HEADER_FILE.value + 1)
    main = main_file([name])
    is_markdown = name.lower().endswith(".md") or markdown.parse(content[:100_000]).frontmatter
    if (wrong := error_instead(main or SKILL_MD, content)) or not (main or is_markdown):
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
    source.names_are_final = is_export
    return source
