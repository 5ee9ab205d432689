"""What one line says of a name or a path in it, in English or Chinese.

Each function is given the line on either side. The rules are small on purpose: a grammar that was
tuned on some collections guessed wrongly on the next.
"""

import re

# Bounds the work for one name, however long the line is.
_REACH = 300
_MARKUP = re.compile(r"\]\([^()\s]*\)?|[*`\[\]\"“”「」]|^[\s>]*(?:[-*+]\s)?")
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?;]\s|[。！？；]")
# Before the name: a label that opens the sentence, or a verb whose object it is.
_REQUIRES = re.compile(
    r"""^\W*(?:required\ (?:sub-)?skills?|required(?:\ background|\ reading)?|pre-?requisites?
            |前置条件|必需的?子?技能|必需背景)\s*[:：]
      | (?: \b(?:this\ skill\ |^)(?:requires|depends\ on):?
          | \bmust\ (?:first\ |also\ )?(?:use|read|load|invoke|follow|understand|install)
          | (?:必须|务必|\bmust\ )先?(?:用\ ?\w+\ ?工具)?(?:使用|调用|加载|读取|阅读|安装) )
        \s*(?:the\ )?(?:\S+(?:\ skill)?(?:,|,?\ and)\ (?:the\ )?)*\S*$""",
    re.VERBOSE,
)
_IS_REQUIRED = re.compile(r"\S*(?: skill)?\s*(?:[(（](?:required|必需)[)）]|is required\b)")
_HEDGE = re.compile(
    r"""^\W*(?:for|to)\b | \b(?:if|when|unless|only|or|not|never|don't|optional\w*|example)\b
      | \b(?:e\.g|such\ as|see\ also|instead) | →|如果|如需|若|或|不要|无需|可选|例如|时[，,]""",
    re.VERBOSE,
)
_ORDER = re.compile(r"\b(?:read|load|follow|use|apply|run)\b|阅读|读取|加载|使用|遵循|运行")


def says_required(before: str, after: str) -> bool:
    """Whether the sentence says outright, and with no condition, that the thing is required."""
    opening, rest = _sentence(before, after)
    is_said = _REQUIRES.search(opening) or _IS_REQUIRED.match(rest)
    return bool(is_said) and not is_hedged(before, after)


def says_to_use(before: str, after: str) -> bool:
    return bool(_ORDER.search(_sentence(before, after)[0])) and not is_hedged(before, after)


def is_hedged(before: str, after: str) -> bool:
    """Whether the sentence is a condition, a choice, a denial or an example."""
    # A name or a path is no wording, even if it has a word such as "to" or "example" in it.
    words = re.sub(r"(?a)\w+(?:[-/]\w+)+", "x", " ".join(_sentence(before, after)))
    return _HEDGE.search(words) is not None


def _sentence(before: str, after: str) -> tuple[str, str]:
    opening = _MARKUP.sub("", before[-_REACH:].lower())
    rest = _MARKUP.sub("", f"x{after[:_REACH].lower()}")[1:]
    return _SENTENCE_END.split(opening)[-1], _SENTENCE_END.split(rest)[0]
