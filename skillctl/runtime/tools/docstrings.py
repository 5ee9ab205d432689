"""What a docstring says about each argument, in the style of Google, Sphinx or NumPy."""

import re
import textwrap

_GOOGLE_SECTION = re.compile(
    r"(?mi)^( *)(?:(?:keyword )?(?:args|arguments)|parameters|params): *\n((?:\1 +.*\n|\n)+)"
)
_GOOGLE_ENTRY = re.compile(r"(?m)^(\w+) *(?:\(.*?\))? *:(.*\n(?: +.*\n)*)")
_SPHINX_ENTRY = re.compile(r"(?m)^:param (?:[^:\n]* )?(\w+):(.*\n(?: +.*\n)*)")
_NUMPY_SECTION = re.compile(r"(?ms)^Parameters *\n-+ *\n(.*?)(?=^[^\n]+\n-+ *$|\Z)")
_NUMPY_ENTRY = re.compile(r"(?m)^(\w+)(?: *:.*)?\n((?: +.*\n)+)")


def argument_texts(docstring: str) -> dict[str, str]:
    """Map each described argument to its description, on one line."""
    text = f"{docstring}\n"
    entries = _SPHINX_ENTRY.findall(text)
    for _, section in _GOOGLE_SECTION.findall(text):
        entries += _GOOGLE_ENTRY.findall(textwrap.dedent(section))
    for section in _NUMPY_SECTION.findall(text):
        entries += _NUMPY_ENTRY.findall(section)
    return {name: " ".join(about.split()) for name, about in entries if about.strip()}
