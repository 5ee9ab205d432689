"""Planning where arriving skills go, given what the store holds."""

import os
from typing import NamedTuple

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.filetree.disk import read_tree
from skillctl.base.filetree.hashes import digest, fingerprint
from skillctl.base.filetree.nodes import Tree
from skillctl.base.hints import command, quoted
from skillctl.base.names import fold
from skillctl.engine.upstream.locked import spec_of
from skillctl.formats.source.canonical import same_source
from skillctl.formats.source.spec import spell_source
from skillctl.store.lockfile import Entry
from skillctl.store.records import RECEIVED
from skillctl.store.state import is_empty_folder
from skillctl.store.store import Store
from skillctl.store.transaction.plan import PendingEntry, Plan


class PreparedSkill(NamedTuple):
    """A skill that has been fetched, and waits for its place."""

    name: str
    # Its folder in the source.
    path: str
    # None for what cannot be fetched again: an editable link, or a zip from stdin.
    entry: Entry | None
    upstream: Tree
    pristine: Tree
    # What an agent will read: `pristine`, or what an editable link leads to.
    files: Tree
    warnings: list[str]
    # For a bundle, the skill as its source has it.
    plain: Tree | None = None
    # Whether `files` came from a zip that names their origin, and may hold someone's edits.
    is_relayed: bool = False

    @property
    def content(self) -> Tree:
        """What goes into the store."""
        return self.files if self.is_relayed else self.pristine

    @property
    def pending_entry(self) -> PendingEntry | None:
        return self.entry and PendingEntry(self.entry, self.upstream, self.pristine)


class Placement(NamedTuple):
    installed: list[PreparedSkill]
    unchanged: list[PreparedSkill]
    # Skills whose files were here already, each with its old and new ref.
    redirected: dict[str, tuple[str | None, str | None]]
    # The skills that made way for those of their names, each with whether it held the user's work.
    replaced: dict[str, bool]


def place(plan: Plan, prepared_skills: list[PreparedSkill], force: bool) -> Placement:
    placement = Placement([], [], {}, {})
    refused = []
    _check_screened(plan, prepared_skills)
    for prepared in _without_repeats(prepared_skills):
        holder = plan.holder_of(prepared.name)
        locked = plan.lock.skills.get(holder or "")
        is_claimed = locked is not None and not _same_origin(prepared, locked)
        if holder is None or (not is_claimed and _is_vacant(plan, holder)):
            put(plan, prepared)
        elif is_installed(plan, prepared, locked, holder, force):
            if locked is None or prepared.entry is None or locked.ref == prepared.entry.ref:
                placement.unchanged.append(prepared)
                plan.reuse(holder)
                _mark_as_asked_for(plan, holder)
                continue
            placement.redirected[prepared.name] = (locked.ref, prepared.entry.ref)
            _relock(plan, prepared)
        elif locked is None and _was_placed(plan, prepared):
            report.debug(f"{prepared.name} is here already, and gets its lock entry back")
            _relock(plan, prepared)
        elif force or (holder == prepared.name and _gives_way(plan, prepared, locked)):
            placement.replaced[holder] = not (locked and _is_untouched(plan, holder, locked))
            plan.remove_skill(holder)
            put(plan, prepared)
        else:
            refused.append((prepared, locked))
            continue
        placement.installed.append(prepared)
    if refused:
        raise _taken(plan.store, refused, len(prepared_skills))
    return placement


def _check_screened(plan: Plan, prepared_skills: list[PreparedSkill]) -> None:
    """Tell of every skill that the screen has refused, though one is enough to stop an install."""
    names = [each.name for each in prepared_skills if each.name in plan.refused]
    if not names:
        return
    first, *others = (plan.refused[name] for name in names)
    for other in others:
        if other.message != first.message:
            report.warn("policy", other.message)
    if len(names) == len(prepared_skills):
        raise first
    flags = " ".join(f"--except {quoted(name)}" for name in names)
    hint = f"Nothing was installed; add `{flags}` to install the rest. {first.hint}"
    raise SkillError(first.code, first.message, hint)


def put(plan: Plan, prepared: PreparedSkill) -> None:
    name, content, files = prepared.name, prepared.content, prepared.files
    is_editable = "" in content and content[""].kind == "link"
    upstream = files if is_editable else prepared.upstream
    plan.put_skill(name, content, prepared.pending_entry, files=files, upstream=upstream)
    if prepared.is_relayed:
        # Its sender may have edited it, so it is not the skill that was trusted.
        plan.renew_identity(name)
    elif prepared.entry is None and not is_editable:
        plan.identities[name] = RECEIVED + plan.identities[name]


def _relock(plan: Plan, prepared: PreparedSkill) -> None:
    """Give a new lock entry to a skill whose files are in place."""
    assert prepared.pending_entry is not None
    plan.arrive(prepared.name, prepared.files, prepared.files, upstream=prepared.upstream)
    plan.set_entry(prepared.name, prepared.pending_entry)
    plan.names.append(prepared.name)


def check_name_is_free(plan: Plan, name: str, hint: str = "") -> None:
    """Refuse a name that another skill keeps or gets, for a skill that nobody asked for by name."""
    if fold(name) in plan.arrivals:
        raise SkillError("name-taken", "another skill of this change has its name", hint)
    holder = plan.holder_of(name)
    locked = plan.lock.skills.get(holder or "")
    is_leaving = holder in plan.before.lock.skills and locked is None
    if holder and not is_leaving and (locked or not _is_vacant(plan, holder)):
        raise SkillError("name-taken", f"its name is taken by {_owner(locked)}", hint)


def holds_unedited(plan: Plan, name: str, entry: Entry) -> bool:
    """Whether the lock has some version of this very skill under a name, with no edits to lose."""
    locked = plan.lock.skills.get(name)
    if not (locked and locked.path == entry.path and same_source(locked.source, entry.source)):
        return False
    return not plan.exists(name) or _is_untouched(plan, name, locked)


def _owner(locked: Entry | None) -> str:
    return f"a skill from {locked.source}" if locked else "a local skill"


def _mark_as_asked_for(plan: Plan, name: str) -> None:
    if (locked := plan.lock.skills.get(name)) and locked.dependency:
        plan.lock.skills[name] = locked._replace(dependency=False)
        if (placed := plan.placed.get(name)) and placed.entry == locked:
            plan.placed[name] = placed._replace(entry=plan.lock.skills[name])


def _gives_way(plan: Plan, prepared: PreparedSkill, locked: Entry | None) -> bool:
    """Whether another form of this skill may be replaced without --force, as nothing is lost."""
    if locked is None or not _same_origin(prepared, locked):
        return False
    # The user never chose the version of a skill that came as a dependency.
    is_spare = locked.dependency and _is_untouched(plan, prepared.name, locked)
    return is_spare or gains_bundle(plan, prepared, locked)


def gains_bundle(plan: Plan, prepared: PreparedSkill, locked: Entry) -> bool:
    """Whether this is the bundle of the very files that are installed."""
    return _is_bundle_of(prepared, locked) and _is_untouched(plan, prepared.name, locked)


def _is_bundle_of(prepared: PreparedSkill, locked: Entry | None) -> bool:
    if locked is None or prepared.plain is None or not _same_origin(prepared, locked):
        return False
    return digest(prepared.plain) == locked.digest


def _is_untouched(plan: Plan, name: str, locked: Entry) -> bool:
    return plan.exists(name) and digest(read_tree(plan.store.root / name)) == locked.expected_digest


def _without_repeats(prepared_skills: list[PreparedSkill]) -> list[PreparedSkill]:
    first: dict[str, PreparedSkill] = {}
    for prepared in prepared_skills:
        other = first.setdefault(fold(prepared.name), prepared)
        if other is not prepared and digest(other.content) != digest(prepared.content):
            origins = [
                f"{a.entry.source} ({a.path})" if a.entry else a.path for a in (other, prepared)
            ]
            raise SkillError(
                "name-taken",
                f"two skills are called '{prepared.name}': {' and '.join(origins)}",
                "Install one of them separately, with --as NEW-NAME.",
            )
    return list(first.values())


def _is_vacant(plan: Plan, name: str) -> bool:
    return not plan.exists(name) or is_empty_folder(plan.store.root / name)


def _same_origin(prepared: PreparedSkill, locked: Entry | None) -> bool:
    if locked is None or prepared.entry is None:
        return False
    return same_source(locked.source, prepared.entry.source) and locked.path == prepared.entry.path


def is_installed(
    plan: Plan, prepared: PreparedSkill, locked: Entry | None, holder: str, force: bool
) -> bool:
    """Whether this very thing is there already. Local edits count against it only with force."""
    if locked is not None:
        if not _same_origin(prepared, locked) or locked.digest != digest(prepared.upstream):
            return False
    elif prepared.entry is not None:
        return False
    if holder != prepared.name or not os.path.lexists(plan.store.root / holder):
        return False
    if locked is not None and not (force or prepared.is_relayed):
        return True
    return fingerprint(read_tree(plan.store.root / holder)) == fingerprint(prepared.content)


def _was_placed(plan: Plan, prepared: PreparedSkill) -> bool:
    placed = plan.placed.get(prepared.name)
    if placed is None or not _same_origin(prepared, placed.entry) or not plan.exists(prepared.name):
        return False
    return fingerprint(read_tree(plan.store.root / prepared.name)) == fingerprint(prepared.content)


def _taken(
    store: Store, refused: list[tuple[PreparedSkill, Entry | None]], asked: int
) -> SkillError:
    names = report.some([f"'{prepared.name}'" for prepared, _ in refused])
    prepared, locked = refused[0]
    if all(_is_bundle_of(*pair) for pair in refused):
        diff = command("diff", *(each.name for each, _ in refused))
        return SkillError(
            "name-taken",
            f"bundling would replace your edits to {names}",
            f"See them with {diff}, then add --force, which can be undone.",
        )
    more = (
        set(prepared.entry.without).difference(locked.without) if locked and prepared.entry else ()
    )
    if more and _same_origin(prepared, locked):
        remove = command("remove", *(f"{prepared.name}:{each}" for each in sorted(more)))
        message = f"{prepared.name} is installed, with {report.some(sorted(more))}"
        return SkillError("name-taken", message, f"{remove} takes that out.")
    if all(_same_origin(*pair) for pair in refused) and not prepared.is_relayed:
        update, new = command("update"), prepared.entry
        if locked and new and new.commit and locked.ref != new.ref:
            update = command("update", *(each.name for each, _ in refused), to=new.ref or "HEAD")
        return SkillError(
            "name-taken",
            f"another version of {names} is installed",
            f"{update} takes this one and keeps your edits; --force replaces it.",
        )
    if len(refused) > 1:
        message = f"the names {names} are taken"
    else:
        message = f"the name '{prepared.name}' is taken by {_owner(locked)}"
    hint = "Use --as NEW-NAME to keep both, or --force, which can be undone."
    if asked > len(refused):
        flags = " ".join(f"--except {quoted(each.name)}" for each, _ in refused)
        hint = f"Install the rest with `{flags}`, or replace with --force, which can be undone."
    elif asked > 1:
        hint = "Install each by itself with --as NEW-NAME, or use --force, which can be undone."
    if locked and prepared.entry and len(refused) == 1 and not prepared.is_relayed:
        source = spell_source(spec_of(store, prepared.entry))
        update = command("update", prepared.name, source=source)
        hint = f"{hint} If it is the same skill in a new place, {update} keeps your edits."
    return SkillError("name-taken", message, hint)
