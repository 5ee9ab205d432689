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
