"""Pairs of skills that compete for the same requests, judged by names and descriptions.

Similar wording alone finds siblings, such as testing in Python and in JavaScript. So one skill
must also claim the other's subject: its text has every telling word of the other's name.
"""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache

from skillctl.search import words

# What names say whatever their subject is, and what descriptions do.
_PADDING = frozenset(
    "best expert guide helper pattern patterns practices pro strategies toolkit tools".split()  # noqa: SIM905
)
_BOILERPLATE = _PADDING.union(
    """asked asks build building covers creating e g implement implementation implementing master
    mention mentions production say says set setting trigger triggers""".split()  # noqa: SIM905
)
_SUFFIX = re.compile(r"(?<=...)(?:ations?|ions?|ing|ers?|ors?|ed|es|e|s)$")
_STEM_LENGTH = 7
_NAME_WEIGHT = 2
_VAGUE_WEIGHT = 0.4
# The least cosine, by how many of the two claim the other's subject and whether the names share a
# word. In any other case they do not compete.
_LEAST_COSINE = {(2, True): 0.43, (2, False): 0.5, (1, True): 0.55}
# Of the descriptions alone, whatever the skills are called.
_REWORDED = 0.75
_LEAST_SHARED_TERMS = 3
# So many skills are compared for each of a skill's rarest terms, which keeps the work linear.
_MOST_COMPARED = 20
_FEW = 20

_Terms = dict[str, float]


class Profile:
    """What a skill says that it is for."""

    def __init__(self, name: str, description: str, source: str | None) -> None:
        self.name, self.description, self.source = name, description, source
        self.name_words = words.words_of(name)
        self.named = _terms(self.name_words)
        self.subject = {term for term, weight in self.named.items() if weight == 1}

    @cached_property
    def described(self) -> _Terms:
        text = words.without_exclusions(self.description).lower()
        return _terms(words.words_of(text.replace("this skill", "")))

    @cached_property
    def terms(self) -> _Terms:
        terms = self.described | {t: weight * _NAME_WEIGHT for t, weight in self.named.items()}
        if len(self.name_words) > 2:
            # `test-driven-development` is also `tdd`.
            terms.setdefault("".join(word[0] for word in self.name_words), 1)
        return terms

    @cached_property
    def name_stems(self) -> set[str]:
        return {_stem(word) for word in self.name_words if word not in _PADDING}

    def claims(self, other: "Profile") -> bool:
        return bool(other.subject) and other.subject <= self.terms.keys()

    def defers_to(self, other: "Profile") -> bool:
        """Whether it sends some requests to the other, as in "Not for slides; use pptx"."""
        if self.name == other.name or other.name not in self.description:
            return False
        handoff = rf"\b(?:use|see|prefer) (?:the )?\W*{re.escape(other.name)}(?![\w-])"
        return bool(re.search(handoff, self.description))


Pair = tuple[Profile, Profile]


def competing_pairs(profiles: Sequence[Profile], only: Collection[str] | None = None) -> list[Pair]:
    """List the pairs, the closest first. With `only`, each starts with one of those skills."""
    if only is not None and len(only) <= _FEW:
        candidates = _candidates_for([each for each in profiles if each.name in only], profiles)
    else:
        candidates = _candidates(profiles)
    scores = {}
    for pair in candidates:
        first, second = sorted(pair, key=lambda each: (each.name not in (only or ()), each.name))
        is_wanted = first is not second and (only is None or first.name in only)
        if is_wanted and (first, second) not in scores and (score := _closeness(first, second)):
            scores[first, second] = score
    return sorted(scores, key=lambda pair: (-scores[pair], pair[0].name, pair[1].name))


def _candidates(profiles: Sequence[Profile]) -> Iterator[Pair]:
    """Pair each skill with those that claim its subject or share much of its description."""
    holders: dict[str, list[Profile]] = defaultdict(list)
    for each in profiles:
        for term in each.terms:
            holders[term].append(each)
    for each in profiles:
        by_name = min((holders[term] for term in sorted(each.subject)), key=len, default=[])
        others = [other for other in by_name[: 10 * _MOST_COMPARED] if other.claims(each)]
        shared = (holders[term] for term in each.described if len(holders[term]) > 1)
        for by_text in heapq.nsmallest(2, shared, key=len):
            for other in by_text[:_MOST_COMPARED]:
                if 2 * len(each.described.keys() & other.described.keys()) > len(each.described):
                    others.append(other)
        yield from ((each, other) for other in dict.fromkeys(others))


def _candidates_for(few: list[Profile], profiles: Sequence[Profile]) -> Iterator[Pair]:
    """Do the same for a few skills, without splitting every description of a store into words."""
    # A reworded description has most of any sample of the words.
    samples = {each: set(heapq.nlargest(6, each.described, key=len)) for each in few}
    sought = {term for each in few for term in each.subject | samples[each]}
    for other in profiles:
        text = f"{other.name} {other.description}".lower()
        found = {term for term in sought if term in text}
        for each, sample in samples.items():
            may_claim = each.subject and each.subject <= found
            if may_claim or each.claims(other) or 2 * len(sample & found) >= len(sample):
                yield each, other


def _closeness(first: Profile, second: Profile) -> float:
    """Give the cosine of two skills that compete, and 0 for any others."""
    if len(first.terms.keys() & second.terms.keys()) < _LEAST_SHARED_TERMS:
        return 0
    unclaimed = (first.subject - second.terms.keys()) | (second.subject - first.terms.keys())
    claims = [first.claims(second), second.claims(first)].count(True)
    is_one_source = first.source == second.source
    if _are_siblings(first, second) and (is_one_source or claims < 2):
        return 0
    # Like `acme` and `acme-deploy`, whose author has divided the work already.
    is_family = is_one_source and first.name_words[:1] == second.name_words[:1]
    # A word of one's name that only its own description has is what tells the two apart.
    are_told_apart = any(t in first.described or t in second.described for t in unclaimed)
    score = 0.0 if are_told_apart else _cosine(first.described, second.described)
    if score < _REWORDED:
        score = _cosine(first.terms, second.terms)
        least = _LEAST_COSINE.get((claims, bool(first.subject & second.subject)), math.inf)
        if is_family or len(unclaimed) > 1 or score < least:
            return 0
    return 0 if first.defers_to(second) or second.defers_to(first) else score


def _are_siblings(first: Profile, second: Profile) -> bool:
    """Whether the names follow one pattern, as `create-spec` and `update-spec` do."""
    one, two = first.name_stems, second.name_stems
    return bool(one & two and one - two and two - one)


def _cosine(first: _Terms, second: _Terms) -> float:
    product = math.fsum(first[term] * second[term] for term in first.keys() & second.keys())
    if not product:
        return 0
    return product / math.hypot(*first.values()) / math.hypot(*second.values())


def _terms(text: list[str]) -> _Terms:
    return dict(filter(None, map(_term, text)))


@lru_cache(maxsize=50_000)
def _term(word: str) -> tuple[str, float] | None:
    if word in _BOILERPLATE or not words.without_stop_words(word):
        return None
    return _stem(word), _VAGUE_WEIGHT if words.is_vague(word) else 1


def _stem(word: str) -> str:
    return _SUFFIX.sub("", word)[:_STEM_LENGTH]
