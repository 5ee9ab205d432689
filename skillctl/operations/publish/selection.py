"""Which skills may be published unasked, and which only by name."""

import re

from skillctl.base import report
from skillctl.base.errors import SkillError
from skillctl.base.hints import command
from skillctl.base.names import plugin_of, safe_name
from skillctl.base.results import Problem
from skillctl.engine.export.zip import Packable, gather, screen
from skillctl.formats.encoding import decode
from skillctl.formats.model import Header
from skillctl.formats.plugin import manifest_in, plugin_header
from skillctl.store.store import Store

LICENCE_FILE = re.compile(r"(?i)(?:licen[cs]e|copying)(?:\.(?:txt|md))?")
_RESTRICTED = re.compile(r"(?i)proprietary|all\s+rights\s+reserved|unlicensed|保留所有权利")
# Open licences reserve all rights too, or speak of proprietary programs, and then grant some.
_GRANT = re.compile(
    r"(?i)permission\s+(?:is\s+hereby\s+granted|to\s+use,\s+copy)|redistribution\s+and\s+use"
    r"|apache\s+license|public\s+license|creative\s+commons|^(?:MIT|Apache-2|BSD|CC-BY)\b"
)


def publishable(
    store: Store, named: list[str] | None, include: list[str], takes_plugins: bool
) -> dict[str, Packable]:
    """Pick the skills to publish, by the names that they get. The others are warned of."""
    disabled, chosen, restricted = store.disabled(), dict[str, Packable](), []
    for skill in gather(store, named, include=include):
        name = safe_name(skill.name)
        try:
            header = header_of(skill, takes_plugins)
        except SkillError as error:
            if skill.is_named:
                message = f"cannot publish {skill.name}: {error.message}"
                raise SkillError(error.code, message, error.hint) from error
            report.warn("skipped", f"skipped {skill.name}: {error.message}")
            continue
        is_restricted = _is_restricted(header, skill)
        causes = {
            "it is marked internal": header.internal,
            "it is disabled": skill.found.key.partition("/")[0] in disabled,
            "one of its skills is disabled": skill.found.key in map(plugin_of, disabled),
            "its licence reserves all rights": is_restricted,
        }
        if not skill.is_named and (cause := next(filter(causes.get, causes), None)):
            report.warn("skipped", f"skipped {skill.name}: {cause}; name it to publish it")
        elif name in chosen:
            report.warn("skipped", f"skipped {skill.name}: another skill is published as {name}")
        else:
            chosen[name] = skill
            restricted += [name] * is_restricted
    if not chosen:
        hint = f"Name those that were skipped, or see {command('validate')}."
        raise SkillError("no-skills", "no skill can be published", hint)
    if restricted:
        message = f"the licence of {report.some(restricted)} may forbid publishing it"
        report.warn("restricted-licence", f"{message}; read its terms")
    screen(store, list(chosen.values()))
    return chosen


def header_of(skill: Packable, takes_plugins: bool = True) -> Header:
    if not isinstance(skill.reading, Problem):
        return skill.reading.header
    if (manifest := manifest_in(skill.tree)) is None:
        raise SkillError("invalid-skill", skill.reading.message, skill.reading.hint)
    if not takes_plugins:
        hint = f"For its skills alone, name '{skill.name}:*'."
        raise SkillError("usage", "it is a plugin, which only --marketplace takes whole", hint)
    return plugin_header(manifest)


def _is_restricted(header: Header, skill: Packable) -> bool:
    """In a plugin, the licence files of its skills count too."""
    is_plugin = isinstance(skill.reading, Problem)
    texts = [
        decode(node.read()).text
        for path, node in skill.tree.items()
        if node.kind == "file"
        and LICENCE_FILE.fullmatch(path.rpartition("/")[2] if is_plugin else path)
    ]
    texts.append(str(header.fields.get("license")))
    return any(_RESTRICTED.search(text) and not _GRANT.search(text) for text in texts)
