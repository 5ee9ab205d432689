"""find: rank the installed skills and those of the catalogs for a task."""

from collections.abc import Callable

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.names import StrPaths, as_paths
from skillctl.base.results import Failure, Record, Result, failures, internal
from skillctl.engine.catalogs.configured import Catalogs
from skillctl.engine.catalogs.rank import CatalogIndex, Hit
from skillctl.formats.source.canonical import source_key
from skillctl.formats.source.spec import spell_pick
from skillctl.store.revoked import warn_of_revoked
from skillctl.store.store import Store

_DIRECTORY = "the directory"


class FoundSkill(Record):
    name: str
    description: str
    # None for a skill that was written here.
    source: str | None
    # One argument for `install` or `show`.
    install: str
    installed: bool
    # As the directory counts them, for what only it knows.
    installs: int | None = None
    deprecated: str | None = None
    read_body: Callable[[], str] = internal()


class Finds(Result):
    results: list[FoundSkill]
    failed: list[Failure]


def find(
    store: Store,
    query: str = "",
    *,
    limit: int = 5,
    sources: StrPaths = (),
    refresh: bool = False,
    offline: bool = False,
    directory: bool = False,
) -> Finds:
    """Rank what is installed and what the catalogs offer. An empty query lists them by name.

    `sources` stand in for the catalogs. Only `directory` sends the query anywhere.
    """
    if offline and (refresh or directory):
        flag = "--refresh" if refresh else "--directory"
        raise SkillError("usage", f"{flag} needs the network", "Leave out --offline.")
    catalogs = Catalogs(store, as_paths(sources), refresh, offline)
    index = CatalogIndex(store, catalogs.listings)
    hits = index.ranked(query, limit) if query.strip() else index.everything()[:limit]
    revoked = warn_of_revoked(store, {hit.name for hit in hits if hit.installed})
    results = [_described(hit) for hit in hits if not (hit.installed and hit.name in revoked)]
    if directory and query.strip():
        try:
            results += _from_directory(store, catalogs, index, query, limit, hits)
        except SkillError as error:
            catalogs.failed[_DIRECTORY] = error
    for name, failure in catalogs.failed.items():
        said = failure.message if name in failure.message else f"{name}: {failure.message}"
        report.warn("catalog-failed", f"results may be incomplete, as a catalog failed: {said}")
    errors = []
    if catalogs.failed and not (results or catalogs.listings):
        first = next(iter(catalogs.failed.values()))
        errors.append(SkillError(first.code, "no catalog could be read", first.hint))
    return Finds(results=results, failed=failures(catalogs.failed), errors=errors)


def _described(hit: Hit, installs: int | None = None) -> FoundSkill:
    found = FoundSkill(
        name=hit.name,
        description=hit.description,
        source=hit.source,
        install=hit.install,
        installed=hit.installed,
        read_body=hit.read_body,
    )
    if installs is not None:
        found.installs = installs
    if hit.deprecation:
        found.deprecated = hit.deprecation
    return found


def _from_directory(
    store: Store, catalogs: Catalogs, index: CatalogIndex, query: str, limit: int, shown: list[Hit]
) -> list[FoundSkill]:
    """Ask the directory. It gives no descriptions, so its answers keep its own order."""
    from skillctl.sources.web.directory import ask_directory

    results = []
    seen = {hit.install for hit in shown}
    for name, spec, installs in ask_directory(query, limit):
        key = source_key(spec.location)
        same = (each for each in index.called(name) if source_key(each.source or "") == key)
        hit = next(same, Hit(name, "", spec.location, spell_pick(spec, name), False, str))
        if hit.install not in seen and catalogs.allows(spec) and store.whitelist.allows(name):
            seen.add(hit.install)
            results.append(_described(hit, installs))
    return results
