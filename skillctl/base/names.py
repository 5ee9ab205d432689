"""Rules for skill names and for the paths inside a skill."""

import os
import re
import unicodedata
from collections.abc import Container, Iterable
from fnmatch import fnmatchcase

from skillctl.base import system
from skillctl.base.errors import SkillError

StrPaths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
MAX_LENGTH = 64
# File systems allow 255 bytes, and an archive's id adds nine.
_MAX_BYTES = 240
_DEVICES = {"con", "prn", "aux", "nul"} | {
    f"{port}{digit}" for port in ("com", "lpt") for digit in "0123456789¹²³"
}
_RESERVED = _DEVICES | {"conin$", "conout$"}
_NOT_ON_WINDOWS = re.compile(r'[\\:*?"<>|\x00-\x1f]|[. ](?:/|\Z)')


def fold(name: str) -> str:
    """The key under which two names clash on macOS or Windows, and so everywhere."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def safe_name(*declared: str) -> str:
    """The first of these texts that yields a usable name, made safe."""
    device = ""
    for slug in filter(None, map(_slug, declared)):
        if slug not in _DEVICES:
            return slug
        device = device or f"{slug}-skill"
    return device or "skill"


def _slug(text: str, length: int = MAX_LENGTH) -> str:
    if text.isascii():
        return re.sub("[^a-z0-9]+", "-", text.lower()).lstrip("-")[:length].rstrip("-")
    kept: list[str] = []
    for char in unicodedata.normalize("NFC", text[:1000].lower()):
        in_word = bool(kept) and kept[-1] != "-"
        if char.isalnum() or (in_word and _is_vowel_sign_or_accent(char)):
            kept.append(char)
        elif in_word:
            kept.append("-")
    slug = "".join(kept[:length])
    return slug.encode()[:_MAX_BYTES].decode(errors="ignore").rstrip("-")


def _is_vowel_sign_or_accent(char: str) -> bool:
    if char.isascii() or unicodedata.category(char) not in ("Mn", "Mc"):
        return False
    return "VARIATION SELECTOR" not in unicodedata.name(char, "")


def check_new_name(typed: str) -> str:
    """Check a name that a user typed for a new skill. A wrong one is refused, never mended."""
    name = unicodedata.normalize("NFC", typed)
    if name != safe_name(name):
        raise SkillError(
            "invalid-name",
            f"'{typed}' is not a valid skill name",
            f"Use up to {MAX_LENGTH} lower-case letters, digits and single hyphens, "
            f"such as '{safe_name(name)}'.",
        )
    return name


def is_glob(selector: str) -> bool:
    return any(char in selector for char in "*?[")


def is_selector(typed: str) -> bool:
    """Whether this is more than a plain name."""
    return typed.startswith(("set:", "from:", "!")) or is_glob(typed)


def selects(selector: str, names: Iterable[str], path: str = "") -> bool:
    """Whether a name, a glob or a folder means the skill that has these names and this path."""
    wanted = fold_pick(selector)
    is_inside = fold(path).startswith(f"{wanted}/")
    return is_inside or any(fnmatchcase(fold(each), wanted) for each in (*names, path) if each)


def split_exclusions(selectors: Iterable[str]) -> tuple[list[str], list[str]]:
    """Split a list into what it selects, and what its `!SELECTOR`s exclude from that."""
    listed = list(selectors)
    included = [each for each in listed if not each.startswith("!")]
    if listed and not included:
        hint = f"Say what to take it from, as in '*' with '{listed[0]}'."
        raise SkillError("usage", f"'{listed[0]}' only excludes, so nothing is selected", hint)
    return included, [each[1:] for each in listed if each.startswith("!")]


def split_commas(typed: str) -> list[str]:
    """Split `a,b` into its selectors. A comma in a glob's brackets is part of the glob."""
    parts = [part.strip() for part in re.split(r",(?![^\[]*\])", typed)]
    return [part for part in parts if part] or [typed]


def fold_pick(selector: str) -> str:
    """Fold a name or a path that picks from a source, as a shell may have completed it."""
    return fold(selector.removeprefix("./").rstrip("/"))


def random_suffix() -> str:
    return os.urandom(4).hex()


def copy_name(name: str) -> str:
    return f"{_slug(name, MAX_LENGTH - 9) or 'skill'}-{random_suffix()}"


def is_folder_name(name: str) -> bool:
    """Whether a skill's folder may be called this. Hand-made ones need not follow the spec."""
    return "/" not in name and "\\" not in name and name[:1] != "." and is_inner_path(name)


def is_inner_path(path: str) -> bool:
    """Whether a slash-separated path stays inside the folder on this disk that it is joined to."""
    return is_source_path(path) and (not system.IS_WINDOWS or windows_can_hold(path))


def is_source_path(path: str) -> bool:
    """Whether a path stays inside a source's listing. The answer is the same on every system."""
    return {"", ".", ".."}.isdisjoint(path.split("/")) and is_passable(path)


def is_passable(text: str) -> bool:
    """Whether the system takes this as a path or an argument: JSON can spell text that it won't."""
    try:
        return "\0" not in text and (text.isascii() or bool(os.fsencode(text)))
    except UnicodeError:
        return False


def windows_can_hold(path: str) -> bool:
    """Whether Windows allows every name in a slash-separated path. It answers on any system."""
    return not _NOT_ON_WINDOWS.search(path) and not any(
        part.partition(".")[0].rstrip(" ").lower() in _RESERVED for part in path.split("/")
    )


def check_holdable(skill: str, paths: Iterable[str]) -> None:
    """Refuse a skill with a file that this system cannot hold."""
    if system.IS_WINDOWS and (wrong := [each for each in paths if not windows_can_hold(each)]):
        raise SkillError(
            "windows-name",
            f"Windows cannot hold the name '{min(wrong)}' in {skill}",
            "Ask its author to rename that, or use the skill in WSL.",
        )


def did_you_mean(typed: str, known: Iterable[str], otherwise: str) -> str:
    """Suggest the shortest name that holds what was typed, or else one that is a slip away."""
    import difflib

    names, wanted = list(known), fold(typed)
    holders = sorted((name for name in names if wanted and wanted in fold(name)), key=len)
    # Short words are much alike by chance, as `edit` and `audit` are, unless they start alike.
    starting_alike = [name for name in names if fold(name[:1]) == wanted[:1]]
    near = holders or difflib.get_close_matches(wanted, starting_alike)
    return f"Did you mean '{near[0]}'?" if near else otherwise


def as_paths(paths: StrPaths) -> list[str]:
    """Turn one path or several into a list."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [os.fspath(each) for each in listed]


def as_list(names: Iterable[str] | None) -> list[str]:
    """Turn one name or several into a list. A lone string is one name, and not its letters."""
    return [names] if isinstance(names, str) else list(names or ())


def top_of(name: str) -> str:
    """Give the store's folder for a name: of `PLUGIN:SKILL`, the plugin's."""
    return name.partition(":")[0]


def plugin_of(name: str) -> str | None:
    return top_of(name) if ":" in name else None


def is_among(name: str, names: Container[str]) -> bool:
    """Whether some names cover a skill. A plugin's name means all of its skills."""
    return name in names or top_of(name) in names
