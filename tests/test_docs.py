"""The manual's examples run, on a copy of the fixtures called `library`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES, ROOT, posix_only, skills

import skillctl

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def examples(language):
    found = [
        (path.name, block)
        for path, text in PAGES.items()
        for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)
    ]
    return pytest.mark.parametrize(
        "example", [block for _, block in found], ids=[name for name, _ in found]
    )


@pytest.fixture(autouse=True)
def library():
    shutil.copytree(FIXTURES, "library")


@examples("python")
def test_a_python_example(example):
    if "Workspace" in example and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    done = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@posix_only
@examples("console")
def test_a_shell_example_prints_the_lines_shown(example, github):
    github("anthropics/skills", skills("pdf", "docx"))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for step in re.split(r"(?m)^\$ ", example)[1:]:
        command, *shown = step.splitlines()
        done = subprocess.run(command, shell=True, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert set(shown) <= set(done.stdout.splitlines()), command


def test_links_to_sections_find_their_headings():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", text):
            page = PAGES[(path.parent / target).resolve()] if target else text
            headings = [re.sub(r"[^\w -]", "", each) for each in re.findall(r"(?m)^#+ (.*)", page)]
            assert anchor in [each.lower().replace(" ", "-") for each in headings], path.name


def test_links_lead_somewhere_and_everything_public_is_described():
    for path, text in PAGES.items():
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (path.parent / target).exists(), (path.name, target)
    prose = re.sub(r"(?ms:^```.*?^```)|`` .*? ``", "", "\n".join(PAGES.values()))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose))))
    assert [name for name in skillctl.__all__ if name not in named] == []
