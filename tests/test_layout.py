"""Rules about the source that import-linter cannot hold."""

import ast
from collections import Counter
from typing import get_args

from support import ROOT

from skillctl.base.codes import ErrorCode, WarningCode

SOURCES = {
    path.relative_to(ROOT / "skillctl").as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for path in ROOT.glob("skillctl/**/*.py")
}


def nodes(kind, without=()):
    return [
        (path, node)
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, kind) and path not in without
    ]


def test_a_class_name_means_one_thing():
    counts = Counter(node.name for _, node in nodes(ast.ClassDef) if node.name[0] != "_")
    assert [name for name, count in counts.items() if count > 1] == []


def test_every_listed_code_is_used():
    used = {node.value for _, node in nodes(ast.Constant, without=["base/codes.py"])}
    assert {*get_args(ErrorCode), *get_args(WarningCode)} - used == set()


def test_only_the_cli_prints():
    printers = {path for path, node in nodes(ast.Name) if node.id == "print"}
    assert printers
    assert [path for path in printers if not path.startswith("cli/")] == []


def test_only_one_module_deletes_or_overwrites():
    def is_destructive(call):
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        owner = getattr(getattr(call.func, "value", None), "id", "")
        if name == "open":
            texts = [each.value for each in call.args if isinstance(each, ast.Constant)]
            return owner != "archive" and any(
                set(str(text)) in ({*"w"}, {*"wb"}, {*"r+b"}) for text in texts
            )
        if owner in ("os", "shutil"):
            return name.startswith(
                ("remove", "rename", "replace", "rm", "unlink", "move", "copy2", "copytree")
            ) or name in ("copy", "copyfile", "truncate", "ftruncate")
        # `str.replace` takes two arguments, and the verbs of the same names take a store.
        is_of_path = {"unlink": 0, "rmdir": 0, "rename": 1, "replace": 1}.get(name) == len(
            call.args
        )
        return (is_of_path and hasattr(call.func, "attr")) or name in ("write_bytes", "write_text")

    found = {path for path, call in nodes(ast.Call) if is_destructive(call)}
    # git is handed the versions to merge as new files, in a temporary folder.
    assert found == {"base/filetree/delete.py", "merging/text.py"}


def test_only_one_module_asks_about_links_or_makes_them():
    """Python's own calls take Windows' junctions for folders."""
    calls = {"islink", "is_symlink", "readlink", "symlink", "symlink_to"}
    found = {path for path, node in nodes(ast.Attribute) if node.attr in calls}
    # The sandbox exists only on Linux.
    assert found == {"base/filetree/symlinks.py", "runtime/scripts/sandbox.py"}
