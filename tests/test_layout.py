"""Rules about the source that import-linter cannot hold."""

import ast
import re
from collections import Counter
from typing import get_args

from support import ROOT

from skillctl.base.codes import ErrorCode, WarningCode
from skillctl.cli.app import load_command
from skillctl.cli.command_table import COMMANDS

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
    assert found == {"base/filetree/delete.py"}


def test_only_one_module_asks_about_links_or_makes_them():
    """Python's own calls take Windows' junctions for folders."""
    calls = {"islink", "is_symlink", "readlink", "symlink", "symlink_to"}
    found = {path for path, node in nodes(ast.Attribute) if node.attr in calls}
    # The sandbox exists only on Linux.
    assert found == {"base/filetree/symlinks.py", "runtime/scripts/sandbox.py"}


def test_only_one_module_spells_a_command():
    """Help is exempt: it is fixed text, and acts on no store."""
    spelled = re.compile(rf"`skillctl |^skillctl ({'|'.join(COMMANDS)})\b|^skillctl $")
    help_texts = {id(each.value) for _, each in nodes(ast.Expr)} | {
        id(inner)
        for _, each in nodes(ast.Call)
        if getattr(each.func, "id", "") in ("argument", "option", "flag")
        for inner in ast.walk(each)
    }
    found = {
        path
        for path, node in nodes(ast.Constant)
        if isinstance(node.value, str) and id(node) not in help_texts and spelled.search(node.value)
    }
    # The application has the examples of its overview, and prints the version.
    assert found == {"base/hints.py", "cli/app.py"}


def test_the_commands_and_flags_of_hints_exist():
    calls = [
        (path, call)
        for path, call in nodes(ast.Call, without=["store/store.py"])
        if getattr(call.func, "id", getattr(call.func, "attr", "")) == "command"
        and path != "cli/app.py"
    ]
    assert len(calls) > 50
    for path, call in calls:
        assert not isinstance(call.args[0], ast.JoinedStr), f"{path}: pass values as arguments"
        if isinstance(call.args[0], ast.Constant):
            verb, *words = call.args[0].value.split()
            used = [word for word in words if word.startswith("-")]
            used += [each.arg.rstrip("_").replace("_", "-") for each in call.keywords if each.arg]
            known = {flag.lstrip("-") for each in load_command(verb).params for flag in each.opts}
            assert {flag.lstrip("-") for flag in used} <= known, path


def test_only_the_cli_changes_the_current_folder():
    assert {path for path, node in nodes(ast.Attribute) if node.attr == "chdir"} == {"cli/main.py"}


def test_no_folder_has_over_25_modules():
    sizes = Counter(path.rpartition("/")[0] for path in SOURCES if "__init__" not in path)
    assert {folder for folder, size in sizes.items() if size > 25} == {"operations", "cli/commands"}
