"""All the needs of one skill."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Set

from skillctl.base.filetree.nodes import Tree, join, parents
from skillctl.engine.needs import imports
from skillctl.engine.needs.declared import DECLARING_KEYS, Declarations
from skillctl.engine.needs.files import lacking_scripts, outside_files, per_user_paths
from skillctl.engine.needs.mentions import mentions
from skillctl.engine.needs.requirements import declared_packages, is_binding, is_python, is_test
from skillctl.engine.resolve.siblings import SourcePlace
from skillctl.formats.header import METADATA_JSON
from skillctl.formats.model import Header
from skillctl.formats.needs import paths
from skillctl.formats.needs.model import LARGEST_MANIFEST, PLUGIN_JSON, NameSet, Need
from skillctl.formats.needs.page import Page
from skillctl.formats.source.spec import python_name

APM_YML = "apm.yml"
_CHANGES_PATH = re.compile(rb"sys\.path\s*(?:\.(?:insert|append|extend)|\+?=|\[:)|addsitedir")


def read_needs(
    tree: Tree,
    header: Header,
    names: NameSet,
    place: SourcePlace | None = None,
    *,
    brief: bool = False,
) -> list[Need]:
    """Read each need once, with its strongest evidence.

    With `place`, paths are checked against the skill's source, and its manifests count too.
    `brief` passes over the other Markdown files and code blocks, whose needs are all optional.
    """
    if header.file not in tree:
        return []
    main = Page(header.file, tree[header.file].read(), is_main=True)
    found = [
        *_declared(main, tree, header, names, place),
        *(mentions(main, names) if paths.is_markdown(main.file) else ()),
        *lacking_scripts(main, tree, place),
        *per_user_paths(main, tree),
        *_in_files(main, tree, names, place, brief),
    ]
    own = (header.name, place.folder.rpartition("/")[2] if place else "")
    return merged([each for each in found if each.kind != "skill" or each.name not in own])


def merged(needs: Iterable[Need]) -> list[Need]:
    """Join the needs for one thing. The evidence is the first that requires or declares it."""
    kept: dict[tuple[str, str], Need] = {}
    for need in needs:
        key = (need.kind, python_name(need.name) if need.kind == "python" else need.name)
        first = kept.setdefault(key, need)
        if first is not need:
            is_stronger = (need.required, need.is_declared) > (first.required, first.is_declared)
            best, other = (need, first) if is_stronger else (first, need)
            kept[key] = best._replace(
                choices=best.choices or other.choices,
                path=best.path or other.path,
                target=best.target or other.target,
                spelling=best.spelling or other.spelling,
            )
    return imports.without_declared_imports(list(kept.values()))


def _declared(
    main: Page, tree: Tree, header: Header, names: NameSet, place: SourcePlace | None
) -> Iterator[Need]:
    def is_skill(name: str) -> bool:
        return name in names or (place is not None and name in place.siblings.by_name)

    if not header.fields.keys().isdisjoint(DECLARING_KEYS):
        for need in Declarations(main.file, main.content, is_skill).in_header(header.fields):
            yield _traced_to_metadata(need, main, tree)
    for file, content in _manifests(tree, place):
        declarations = Declarations(file, content, is_skill)
        yield from declarations.in_apm() if file.endswith(APM_YML) else declarations.in_plugin()


def _traced_to_metadata(need: Need, main: Page, tree: Tree) -> Need:
    """Correct the evidence of a need that metadata.json declares, and not the main file."""
    word = need.name.split()[0].encode(errors="replace")
    if METADATA_JSON in tree and word not in main.content.partition(b"\n---")[0]:
        content = tree[METADATA_JSON].read()
        if (at := content.find(word)) >= 0:
            return need._replace(file=METADATA_JSON, line=content.count(b"\n", 0, at) + 1)
    return need


def _manifests(tree: Tree, place: SourcePlace | None) -> Iterator[tuple[str, bytes]]:
    """The skill's own manifests, and those of the package or plugin that it is a part of."""
    for file in (APM_YML, PLUGIN_JSON):
        if file in tree and tree[file].size <= LARGEST_MANIFEST:
            yield file, tree[file].read()
    if place is None or not place.folder:
        return
    for depth, folder in enumerate((*parents(place.folder), ""), 1):
        # Elsewhere an apm.yml lists what the repository's own developers use.
        is_package = place.folder.startswith(join(folder, ".apm/"))
        for file in (APM_YML, PLUGIN_JSON) if is_package else (PLUGIN_JSON,):
            if place.is_file(join(folder, file)):
                yield "../" * depth + file, place.siblings.manifest(join(folder, file))
                return


def _in_files(
    main: Page, tree: Tree, names: NameSet, place: SourcePlace | None, brief: bool
) -> Iterator[Need]:
    yield from outside_files(main, tree, place)
    yield from declared_packages(tree)
    scripts = []
    for file, node in sorted(tree.items()):
        is_wanted = not (brief and paths.is_markdown(file)) and paths.may_hold_paths(file, node)
        if file != main.file and is_wanted:
            page = Page(file, node.read(), is_main=False)
            yield from outside_files(page, tree, place)
            if is_python(file, page.content) and not is_test(file):
                scripts.append(page)
            elif paths.is_markdown(file):
                yield from mentions(page, names)
    own = imports.own_modules(tree)
    yield from _imported(scripts, own, place)
    if not brief and b"```py" in main.content:
        yield from _in_examples(main, own)


def _imported(scripts: list[Page], own: Set[str], place: SourcePlace | None) -> Iterator[Need]:
    """Yield the scripts' imports. One that may be the source's own module is never a package.

    The package of its name may be a stranger's.
    """
    looks_elsewhere = any(_CHANGES_PATH.search(each.content) for each in scripts)
    for script in scripts:
        for need in imports.imported_packages(script.file, script.text, own):
            need = need._replace(required=need.required and is_binding(script.file))
            target = place and place.module_file(need.choices[0])
            if place and target and (looks_elsewhere or not need.spelling):
                path = posixpath.relpath(f"/{target}", f"/{place.folder}")
                need = need._replace(
                    kind="file", name=target, path=path, target=target, spelling=""
                )
            elif looks_elsewhere and not need.spelling:
                need = need._replace(basis="module")
            yield need


def _in_examples(page: Page, own: Set[str]) -> Iterator[Need]:
    """Read the imports in Markdown's code blocks. Unknown ones are mostly the reader's own."""
    lines = enumerate(page.text.split("\n"), 1)
    code = (line.strip() if page.code.get(n, "").startswith("py") else "" for n, line in lines)
    for need in imports.imported_packages(page.file, "\n".join(code), own):
        if need.spelling:
            yield need._replace(required=False)
