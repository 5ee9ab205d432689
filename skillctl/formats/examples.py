"""The example requests that a skill gives, in its header or in the files that evaluate it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from skillctl.formats import jsontext
from skillctl.formats.encoding import well_formed
from skillctl.formats.model import EVALS, USUAL_NAMES, Header, is_true

_HEADER_KEYS = ("when_to_use", "triggers", "examples")
# Only known keys are read: others may hold expected answers, or requests that must not trigger.
_REQUEST_KEYS = ("query", "prompt", "input", "user", "request")
_CASE_KEYS = ("query", "prompt", "question")
# Under which a file may have its cases.
_LIST_KEYS = ("evals", "queries", "cases", "tests", "test_cases")
_GROUP_KEYS = ("should_trigger", "positive", "keywords", "phrases", "queries")
# A sentence that says when not to use the skill; with a colon at its end, all that follows too.
_EXCLUSION = re.compile(
    r"(?i)\b(?:(?:do not|don['’]t|never|should not|not to) (?:use|trigger|invoke|activate)|not for)"
    r"\b(?:[^.\n]*: *\n[\s\S]*|[^.\n]*)"
)
_WORD_BREAK = re.compile("-|(?<=[a-z])(?=[A-Z])")
_MOST_EXAMPLES = 30
_LONGEST = 1000


def example_requests(header: Header, files: dict[str, bytes]) -> list[str]:
    """List the requests that should lead to a skill. `files` are its JSON files of examples."""
    marked = list(_in_header(header))
    marked += trigger_cases(header, files).cases.items()
    unwanted = {text.strip() for text, triggers in marked if not triggers}
    texts = dict.fromkeys(text.strip() for text, _ in marked)
    wanted = [well_formed(text[:_LONGEST]) for text in texts if text and text not in unwanted]
    return wanted[:_MOST_EXAMPLES]


class TriggerCases(NamedTuple):
    # Each request, and whether it should trigger the skill.
    cases: dict[str, bool]
    # Why each damaged file could not be read.
    damaged: dict[str, str]
    # By file: the numbers, from 1, of the cases that lack their request or their verdict.
    incomplete: dict[str, list[int]]
    # The files that hold data of another shape.
    other: list[str]


def trigger_cases(header: Header, files: dict[str, bytes]) -> TriggerCases:
    cases: dict[str, bool] = {}
    damaged = {}
    incomplete: dict[str, list[int]] = {}
    other = []
    for path, content in sorted(files.items()):
        try:
            found = list(_in_file(path, content, header.name))
        except jsontext.InvalidJson as error:
            damaged[path] = str(error)
            continue
        if not found and content.strip() != b"[]":
            other.append(path)
        for number, text, triggers in found:
            if query := well_formed(text.strip()):
                cases[query] = triggers and cases.get(query, True)
            else:
                incomplete.setdefault(path, []).append(number)
    return TriggerCases(cases, damaged, incomplete, other)


def _in_header(header: Header) -> Iterator[tuple[str, bool]]:
    for fields in (_keyed(header.fields), _keyed(header.fields.get("metadata"))):
        for key in _HEADER_KEYS:
            value = fields.get(key)
            if isinstance(value, str) and key == "when_to_use":
                value = _EXCLUSION.sub("", value[: _LONGEST * 2])
            yield from _in_value(value)


def _in_value(value: Any) -> Iterator[tuple[str, bool]]:
    """Yield each request, and whether it should trigger the skill."""
    if isinstance(value, str):
        yield value, not _EXCLUSION.match(value.strip())
    elif isinstance(value, list):
        for item in value:
            yield from _in_value(item)
    elif isinstance(value, dict):
        fields = _keyed(value)
        yield from _request_in(fields, _REQUEST_KEYS, unless_marked=True)
        for key in _GROUP_KEYS:
            if isinstance(fields.get(key), list):
                yield from _in_value(fields[key])


def _in_file(path: str, content: bytes, name: str) -> Iterator[tuple[int, str, bool]]:
    """Yield a JSON file's cases with their numbers. An incomplete one has no text."""
    value = jsontext.parse(content)[0]
    is_usual = path.rpartition("/")[2] in USUAL_NAMES
    outer = _keyed(value)
    key = next((each for each in _LIST_KEYS if isinstance(outer.get(each), list)), None)
    cases = outer[key] if key else jsontext.items_of(value)
    for number, case in enumerate(cases, 1):
        fields = _keyed(case)
        if isinstance(case, str) and (is_usual or key == "queries"):
            fields = {"query": case, "should_trigger": True}
        unless_marked = True if key and path == f"{EVALS}/evals.json" else None
        if "expected_skill" in fields:
            unless_marked = fields["expected_skill"] == name
        # Anything else is data of another shape.
        if fields.keys() & {*_CASE_KEYS, "should_trigger", "expected_skill"}:
            yield number, *next(_request_in(fields, _CASE_KEYS, unless_marked), ("", False))


def _request_in(
    fields: dict[str, Any], keys: Iterable[str], unless_marked: bool | None
) -> Iterator[tuple[str, bool]]:
    """Yield an object's request. `unless_marked` stands in for a missing `should_trigger`."""
    text = next((fields[key] for key in keys if isinstance(fields.get(key), str)), None)
    triggers = fields.get("should_trigger", unless_marked)
    if text is not None and triggers is not None:
        yield text, is_true(triggers) and not is_true(fields.get("should_not_trigger"))


def _keyed(value: Any) -> dict[str, Any]:
    """Give a mapping with `when-to-use` and `whenToUse` spelled as `when_to_use`."""
    if not isinstance(value, dict):
        return {}
    return {_WORD_BREAK.sub("_", str(key)).lower(): each for key, each in value.items()}
