"""A skill whose files were downloaded one by one, so that some may be missing or wrong."""

import re

from skillctl.base import limits, report
from skillctl.base.filetree.nodes import Tree, parents
from skillctl.formats import markdown
from skillctl.formats.header import SKILL_MD
from skillctl.formats.references import file_links
from skillctl.sources.errorpages import error_instead
from skillctl.sources.source import Loaded, Source

# A file in one of the spec's folders, which skills often name without a link.
_NAMED_FILE = re.compile(r"(?<![\w./-])(?:\./)?((?:references|scripts|assets)/[\w./-]+\.\w+)")


class LooseSource(Source):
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
    wanted = [link.path for link in file_links(document)] + _NAMED_FILE.findall(document.body)
    present = {*tree, *(folder for path in tree for folder in parents(path)), "."}
    return [path for path in dict.fromkeys(wanted) if path not in present]
