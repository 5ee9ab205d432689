"""Text as the words that the index holds and that a query asks for."""

import re
import unicodedata
from collections import Counter

# English function words, and the ways of asking that say nothing about the subject.
_STOP_WORDS = frozenset(
    """a able about above after again all also am an and any anything are aren as at be because been
    before being below between both but by can cannot could d did didn do does doesn doing don down
    during each else even ever every few for from further get give got had has have having he
    hello help her here hers hey hi him his how however i if in into is isn it its itself just
    kindly know let like ll looking m make many may me might more most much must my myself need
    needs no nor not now of off on once one only or other our ours out over own please possible
    provide re really s same shall she should so some something such sure t tell than thank thanks
    that the their theirs them then there these they this those through to too under until up upon
    us use used using ve very want wants was wasn way we were what when where whether which while
    who whom whose why will with within without won would yes yet you your yours""".split()  # noqa: SIM905
)
# Common in any request, so weak evidence even where few skills happen to use them.
_VAGUE = frozenset(
    """ability access accurate across actually add additional advice allow along already always
    amazing another answer anyone app appreciate appreciated around ask assist assistance available
    back based best better certain check come complete comprehensive consider considering create
    current currently day detail detailed different discover easily easy effective enable ensure
    especially everything example explain explore extremely feature find finding first follow
    following full general generate given going good great greatly helpful high highly idea
    important include including info information insight instant interested interesting keep kind
    last latest level list look lot main manner multiple name necessary new next number offer option
    order overall overview part particular particularly people perform person personal place
    plugin point popular powerful prefer preferably process providing question quick quickly range
    real recent recommend recommendation regarding related relevant request require required result
    right see several share show similar simple someone specific specifically start still suggest
    suggestion suitable support take thing think time tip today tool top try trying two type
    understand user various well wide work working world year""".split()  # noqa: SIM905
)
# Scripts that put no spaces between words: Thai, kana, Han and Hangul.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]+")
_SYMBOL_NAMES = re.compile(r"(?i)\b(c\+\+|[cf]#)|(?<!\S)\.net\b")
_SPELLED_OUT = {"c++": "cpp", "c#": "csharp", "f#": "fsharp", ".net": "dotnet"}
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W_]+")
# Words that start a sentence or a clause about what a skill is not for. A bare "not" is no sign:
# "even if the user does not say so" is the commonest use of it.
_NOT_FOR = re.compile(
    r"""(?: \b(?:do\ not|don['\u2019]t|never|(?:should|must)\ not\ be|not\ to\ be)
            \ (?:used?|trigger(?:ed)?|invoked?|activated?|load(?:ed)?)
            (?:\ (?:it|this)(?:\ skill)?)?(?:\ (?:for|when|if|on|to|with)\b|:)
        | \bnot\ (?:(?:intended|meant|suitable|designed)\ )?for\b
        | (?:^|(?<=[.;!?]\ ))
          (?: (?:(?:it|this(?:\ skill)?)\ )?does\ not\ (?:cover|handle|support|apply)\b
            | (?:skip|avoid)(?:\ it|\ this(?:\ skill)?|\ only)?(?:\ (?:for|when|if)\b|:)
            | (?:refuse\ and\ )?route\ elsewhere\b | (?:out\ of\ scope|when\ not\ to\ use):
            | for\ [^.;]{1,200}?\b(?:use|see)\ [^.;]{1,80}?\ instead\b )
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# Where such a clause ends: with its sentence or its brackets, or where the text turns to uses.
_CLAUSE_MARK = re.compile(
    r"[()]|(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?](?=\s|$)"
    r"|[;,] (?=but\b|(?:use|trigger) (?:when|for)\b)"
)
_MOST_TERMS = 400
_MOST_REPEATS = 4
_VAGUE_WEIGHT = 0.55


def searchable(text: str) -> str:
    """Prepare text for SQLite, which would drop `++` and take a Chinese line for a word."""
    text = _SYMBOL_NAMES.sub(lambda name: f" {_SPELLED_OUT[name[0].lower()]} ", text)
    if text.isascii():
        return text
    return _UNSPACED.sub(_pairs, unicodedata.normalize("NFKC", text))


def _pairs(run: re.Match[str]) -> str:
    text = run[0]
    return f" {' '.join(text[at : at + 2] for at in range(max(len(text) - 1, 1)))} "


def without_exclusions(description: str) -> str:
    """Drop the sentences and clauses that say what a skill is not for."""
    text = " ".join(description.split())
    kept = []
    position = 0
    while found := _NOT_FOR.search(text, position):
        kept.append(text[position : found.start()])
        position = _end_of_clause(text, found.end())
    return "".join([*kept, text[position:]]) if kept else description


def _end_of_clause(text: str, start: int) -> int:
    depth = 0
    for mark in _CLAUSE_MARK.finditer(text, start):
        if mark[0] == "(":
            depth += 1
        elif depth == 0:
            return mark.start()
        elif mark[0] == ")":
            depth -= 1
    return len(text)


def split_compounds(text: str) -> str:
    return _CAMEL_JOINT.sub(" ", text)


def with_parts(text: str) -> str:
    """Add the parts of compounds, so that `PdfTools` is also found as `pdf` and `tools`."""
    compounds = (word for word in _WORD.findall(text) if _CAMEL_JOINT.search(word))
    return " ".join([text, *map(split_compounds, compounds)])


def words_of(text: str) -> list[str]:
    return _WORD.findall(searchable(text).lower())


def without_stop_words(text: str) -> str:
    return " ".join(word for word in words_of(text) if word not in _STOP_WORDS)


def distinct_words(text: str) -> str:
    return " ".join(dict.fromkeys(without_stop_words(text).split()))


def query_terms(query: str) -> dict[str, float]:
    """Each telling word with its weight. A word that a long task repeats is more its subject."""
    counts = Counter(without_stop_words(query).split()).most_common(_MOST_TERMS)
    return {
        word: min(count, _MOST_REPEATS) ** 0.5 * (_VAGUE_WEIGHT if is_vague(word) else 1)
        for word, count in counts
    }


def is_vague(word: str) -> bool:
    return word in _VAGUE or word.removesuffix("s") in _VAGUE or word.isdigit()
