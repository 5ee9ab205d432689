"""A team upgrades one person at a time, so what today's code commits must serve a release."""

import io
import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from support import ROOT, STORE, cli, needs_git, skills, snapshot, states

pytestmark = needs_git


@pytest.fixture(params=["a9f82d3", "dcbd1d9"])
def release(request, tmp_path):
    """Run a release's own code, which is taken from this repository's history."""
    packed = subprocess.run(
        ["git", "-C", ROOT, "archive", request.param, "skillctl"], capture_output=True
    )
    if packed.returncode:
        pytest.skip(f"this checkout lacks the commit {request.param}")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(tmp_path / "release", filter="data")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "release")}
        command = [sys.executable, "-m", "skillctl", *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert run("--version") == "skillctl 0.1.0\n"
    return run


def test_a_release_syncs_a_project_that_todays_code_made(github, release):
    library = github("acme/skills", skills("a", "b", "c"))
    cli("install", "acme/skills", "--follow", "-a", "claude-code")
    cli("rename", "a", "mine")
    cli("remove", "b")
    library.commit(skills("d"))
    cli("update")
    cli("approve", "c")
    before = snapshot(".")
    for folder in (".claude", *(STORE / each for each in ("mine", "c", "d", ".skillctl"))):
        shutil.rmtree(folder)
    release("sync")
    assert snapshot(".") == before
    assert states() == dict.fromkeys(["c", "d", "mine"], "clean")
