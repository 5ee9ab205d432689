"""Loading one skill from its source, in the form that it will have in the store."""

import os

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import is_within
from skillctl.base.filetree.nodes import link_to
from skillctl.base.filetree.symlinks import links_can_be_relative
from skillctl.base.ignored import is_unshareable
from skillctl.base.names import check_holdable
from skillctl.engine.install.place import PreparedSkill
from skillctl.engine.resolve.siblings import SkillLocation
from skillctl.engine.upstream.locked import cache_download
from skillctl.formats.header import read_header
from skillctl.formats.plugin import CLAUDE_MANIFEST, keeps_its_name
from skillctl.formats.set_name import with_name
from skillctl.formats.source.spec import SourceSpec
from skillctl.sources.discovery import Candidate
from skillctl.sources.marketplace.manifests import Plugin
from skillctl.store.files import stored_tree
from skillctl.store.lockfile import Entry
from skillctl.store.store import Store

STDIN = SourceSpec("local", "stdin", "")
# The others leave no doubt about what the author meant.
_DOUBTFUL_LENIENCIES = ("invalid-yaml", "invalid-json", "encoding")


def copied(
    location: SkillLocation, candidate: Candidate, name: str, *, bundles: bool
) -> PreparedSkill:
    spec, source = location.spec, location.siblings.source
    if candidate.whole:
        return _whole(location, candidate, candidate.whole, name)
    upstream, warnings = source.load(candidate.folder)
    # An index only advertises a skill; its files have the last word.
    header = (
        candidate.header if candidate.header and candidate.header.file else read_header(upstream)
    )
    warnings += [each.message for each in header.leniencies if each.rule in _DOUBTFUL_LENIENCIES]
    renamed = name != candidate.name
    entry = Entry(spec.location, spec.ref, candidate.path, source.commit, "", renamed, tag=spec.tag)
    plain = None
    if bundles:
        from skillctl.engine.bundle import bundle

        made = bundle(location, upstream)
        warnings += made.warnings
        if made.paths:
            plain, upstream, entry = upstream, made.tree, made.recorded_in(entry)
    check_holdable(name, upstream)
    source.refuse_pointers(upstream)
    cache_download(spec, upstream)
    pristine = with_name(upstream, name) if renamed else upstream
    recorded = None if spec is STDIN else entry
    return PreparedSkill(
        name, candidate.path, recorded, upstream, pristine, pristine, warnings, plain
    )


def _whole(
    location: SkillLocation, candidate: Candidate, plugin: Plugin, name: str
) -> PreparedSkill:
    from skillctl.engine.plugin import listing_of, load_plugin

    spec, source = location.spec, location.siblings.source
    if name != candidate.name:
        raise keeps_its_name(candidate.name)
    entry = Entry(spec.location, spec.ref, candidate.path, source.commit, "", tag=spec.tag)
    entry = entry._replace(without=candidate.without, listing=listing_of(plugin))
    entry, (tree, warnings) = load_plugin(source, plugin, entry)
    check_holdable(name, tree)
    source.refuse_pointers(tree)
    cache_download(spec, tree)
    recorded = None if spec is STDIN else entry
    return PreparedSkill(name, candidate.path, recorded, tree, tree, tree, warnings)


def linked(store: Store, spec: SourceSpec, candidate: Candidate, name: str) -> PreparedSkill:
    if candidate.whole and (candidate.without or candidate.whole.manifest != CLAUDE_MANIFEST):
        message = f"an editable plugin must have {CLAUDE_MANIFEST}, and keep all its skills"
        raise SkillError("usage", message, "Leave out --editable.")
    link = {"": link_to(_link_target(store, spec, candidate))}
    files = stored_tree(store, os.path.join(spec.address, candidate.folder), is_unshareable)
    return PreparedSkill(name, candidate.path, None, link, link, files, [])


def _link_target(store: Store, spec: SourceSpec, candidate: Candidate) -> str:
    if spec.kind != "local" or not os.path.isdir(spec.address):
        raise SkillError(
            "invalid-source",
            f"--editable needs a local folder, and {spec.location} is not one",
            "Clone or unpack it first.",
        )
    target = os.path.realpath(os.path.join(spec.address, candidate.folder))
    if is_within(target, store.root):
        raise SkillError(
            "invalid-source", f"{spec.location} is inside the store already", "Edit it where it is."
        )
    # Inside a project, a relative link survives a move or a clone. The per-user store is moved
    # alone, as into a repository of dotfiles.
    if not store.is_global and is_within(target, store.root.parent) and links_can_be_relative():
        return os.path.relpath(target, os.path.realpath(store.root))
    return target


def warn_of_content(prepared_skills: list[PreparedSkill]) -> None:
    for prepared in prepared_skills:
        for warning in prepared.warnings:
            report.warn("odd-content", f"{prepared.name}: {warning}")
