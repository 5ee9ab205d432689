"""Telling what a text requires from what it only points to. The words are in cues.toml."""

import re
from functools import cache, lru_cache

from skillctl.formats.needs.model import table
from skillctl.formats.needs.prose import Context

_MARKUP = re.compile(r"[*`\"“”「」\[\]]|^[\s>]+")
_NAME = re.compile(r"`[\w-]+`")
_REMARK = re.compile(r"\s[—–]\s.*|——.*")
# A case on its left, and what to do in that case on its right.
_ARROW = re.compile(r"→|[-=]>")
_LABEL = re.compile(r"[^:：.。]{1,50}[:：]")
_CLAUSE_START = r"(?:^|[:：,，—–]|\s-|{lead})\s*"
# Between a verb and its object: a few words, or an earlier object and "and".
_GAP = r"(?!-)(?:\s*[^\s,，:：—–(（]{1,40}+){0,3}?\s*"
_EARLIER_OBJECTS = r"(?:\s*\S{1,80}(?: \w+)?\s*(?:,? and|,|、|和|与|及)(?: the)?){0,8}?\s*"


@cache
def _either(cue: str) -> str:
    return f"(?:{'|'.join(each for words in table('cues').values() for each in words[cue])})"


@cache
def cue(name: str) -> re.Pattern[str]:
    return re.compile(_either(name), re.IGNORECASE)


@cache
def _lower_case_cue(name: str, is_ascii: bool) -> re.Pattern[str]:
    """The same cue, several times quicker: one test for a word's start, and no other scripts."""
    cues = [each for words in table("cues").values() for each in words[name]]
    cues = [each for each in cues if each.isascii() or not is_ascii]
    whole = "|".join(each[2:] for each in cues if each.startswith(r"\b"))
    return re.compile("|".join([rf"\b(?:{whole or '(?!)'})", *(c for c in cues if c[:2] != r"\b")]))


@lru_cache(maxsize=1024)
def says(name: str, text: str) -> bool:
    return _lower_case_cue(name, text.isascii()).search(text.lower()) is not None


@cache
def _verb(name: str) -> re.Pattern[str]:
    start = _CLAUSE_START.format(lead=_either("lead"))
    return re.compile(f"{start}{_either(name)}", re.IGNORECASE)


@cache
def _reach() -> re.Pattern[str]:
    return re.compile(_GAP + _EARLIER_OBJECTS)


@lru_cache(maxsize=16)
def _plain(text: str) -> str:
    """The text without markup. A word in backticks is a name, even if it looks like a cue."""
    return _MARKUP.sub("", _NAME.sub("x", text))


def _governs(verbs: re.Pattern[str], before: str) -> bool:
    """Whether one of the verbs has as its object whatever comes after `before`."""
    return any(_reach().fullmatch(before, verb.end()) for verb in verbs.finditer(before))


def is_aside(context: Context) -> bool:
    """Whether the place or the sentence is one for examples, alternatives or other reading."""
    if says("denial", _clause(context)):
        return True
    for heading in (*_labels(context), *context.headings):
        if says("aside", heading):
            return True
        if says("needs", heading):
            break
    return False


def is_conditional(context: Context) -> bool:
    if _ARROW.search(context.before):
        return True
    if context.opening.removesuffix(context.before).rstrip(" *_").endswith(("?", "？")):
        return True
    label = "".join(_labels(context))
    return says("condition", f"{label} {_clause(context)}")


def _clause(context: Context) -> str:
    """The sentence without the remarks that follow the name, which are about something else."""
    return _plain(f"{context.before} {_REMARK.sub('', context.after)}")


def _is_in_brackets(opening: str) -> bool:
    return sum(map(opening.count, "(（")) > sum(map(opening.count, ")）"))


def _labels(context: Context) -> list[str]:
    label = _LABEL.match(_plain(context.opening))
    return [label[0]] if label else []


def requires_skill(context: Context, *, is_invocation: bool, is_link: bool = False) -> bool:
    """Whether the skill that is named here is required.

    `is_invocation` says that it is written the way an agent calls it, or as a path to it.
    """
    before, after = _plain(context.before), _plain(context.after)
    rest = cue("skill").sub("", after.lstrip(), count=1).lstrip()
    if cue("demanded").match(rest) and not says("condition", before) and not says("denial", before):
        return True
    if context.is_in_table or is_aside(context):
        return False
    if any(says("needs", label) for label in _labels(context)):
        return not says("condition", before)
    if is_conditional(context) or _is_in_brackets(context.opening):
        return False
    # "For X, run /name" still names a command to run, where "For X, load name" sends elsewhere.
    is_routed = is_routing(context)
    if _governs(cue("demand"), before) or _governs(_verb("order"), before):
        return is_invocation or not is_routed
    if is_routed:
        return False
    if is_link and says("urgency", before):
        return True
    is_used = _governs(_verb("use"), before) or _governs(cue("means"), before)
    if context.headings and says("needs", context.headings[0]):
        return is_used or bool(_reach().fullmatch(before))
    is_step = context.is_numbered or any(says("step", each) for each in context.headings)
    return is_used and (is_invocation or is_step)


def is_routing(context: Context) -> bool:
    """Whether the sentence is only for some tasks: "For X, do Y"."""
    return cue("purpose").match(_plain(context.before).lstrip()) is not None


def requires_file(context: Context) -> bool:
    """Whether a file is required, and not just offered as reading for some cases."""
    if any(says("needs", label) for label in _labels(context)) and not is_aside(context):
        return True
    if _is_in_brackets(context.before.rstrip("(\"'")):
        return False
    return not (
        context.is_in_table or is_aside(context) or is_conditional(context) or is_routing(context)
    )
