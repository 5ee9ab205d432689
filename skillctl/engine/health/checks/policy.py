"""What the policy refuses: sources, revoked versions, and signatures that fail."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

from skillctl.base.errors import SkillError, ignoring
from skillctl.base.filetree.symlinks import is_link
from skillctl.base.hints import command
from skillctl.base.results import Fact, skill_fact, store_fact
from skillctl.engine.health.project import Project
from skillctl.engine.health.registry import check
from skillctl.formats.source.canonical import LOCAL
from skillctl.store.layout import CONFIG
from skillctl.store.revoked import digests_of_files, revoked_skills
from skillctl.store.skill_files import SkillFiles


@check("policy")
def sources(project: Project) -> Iterator[Fact]:
    root, refusal_of = project.store.root, cache(project.policy.refusal_of)
    for name in project.names if project.policy.files else ():
        entry = project.lock.skills.get(name)
        source = entry.source if entry else LOCAL
        if (entry or is_link(root / name)) and (refusal := refusal_of(source)):
            hint = f"Run {command('remove', name)}."
            yield skill_fact("policy", root / name, f"{name}: {refusal.message}", hint)


@check("policy", "presence")
def revoked(project: Project) -> Iterator[Fact]:
    store, policy = project.store, project.policy
    if not policy.revokes:
        return
    from skillctl.engine.screen import digests_in

    found = revoked_skills(store, policy, partial(digests_in, store))
    for name, state, entry, *_ in project.states:
        if name in found:
            hint = _way_out(name) if entry else f"Run {command('remove', name)}."
            if state == "stale" and not policy.revocation(name, digests_in(store, name, entry)):
                hint = f"Run {command('sync')}."
            yield skill_fact("policy", store.root / name, found[name].message, hint)
    for target in project.targets:
        # One that cannot be read is reported with the skills' contents.
        with ignoring("limit", "invalid-skill"), suppress(OSError):
            digests = () if target.in_store else digests_of_files(target.load())
            if why := policy.revocation(target.name, digests):
                yield skill_fact("policy", target.path, why.message, "Delete it.", level="error")


@check("policy")
def signatures(project: Project) -> Iterator[Fact]:
    """Verify the skills that have their source's bytes, and name those that do not."""
    store, policy = project.store, project.policy
    if not any(file.rules.signers for file in policy.files):
        return
    from skillctl.engine.signatures import SIGNATURE, signature_refusal

    intact, unverified = {}, []
    for each in project.states:
        entry = each.entry
        if entry and each.state in ("clean", "modified") and policy.signers_of(entry.source):
            if each.state == "modified":
                unverified.append(f"{each.name} (edited)")
            elif entry.bundled or entry.expected_digest != entry.digest:
                unverified.append(f"{each.name} ({'bundled' if entry.bundled else 'renamed'})")
            else:
                intact[each.name] = entry
    unusable, files = {}, SkillFiles(store)
    for name, entry in intact.items():
        # Read again, since a skill that is remembered as clean comes without its files.
        folder = store.root / name
        tree = files.read(folder).own
        try:
            if refusal := signature_refusal(policy, entry.source, name, tree, is_stored=True):
                yield skill_fact("policy", folder, refusal.message, _way_out(name))
        except SkillError as error:
            unusable[error.message] = store_fact(
                error.code, store.root / CONFIG, error.message, error.hint, kind="setup"
            )
    yield from unusable.values()
    if unverified:
        message = f"no {SIGNATURE} was checked for {', '.join(unverified)}"
        hint = "A signature covers only a skill's files as its source gave them."
        yield store_fact("not-verified", store.root, message, hint)


def _way_out(name: str) -> str:
    update, remove = command("update", name), command("remove", name)
    return f"Run {update} if there is a newer version, or else {remove}."
