import json
import shutil
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    codes,
    data,
    lock,
    names,
    posix_only,
    refusal,
    skill_md,
    skills,
    write,
)

SITE = Path(".venv/lib/python3.12/site-packages")
TRAP = "open('ran', 'w')\n"


def wheel(version, body="one\n\n\n\ntwo\n", site=SITE):
    shutil.rmtree(site, ignore_errors=True)
    files = {
        "web_kit/__init__.py": TRAP,
        "web_kit/.agents/skills/routes/SKILL.md": skill_md("routes", "Write web routes.", body),
    }
    record = "".join(f"{path},,\n" for path in files)
    write(site, files | {f"Web_Kit-{version}.dist-info/RECORD": record})


def node_package(name, files, under="node_modules", **fields):
    manifest = json.dumps({"name": name, "version": "2.0.0"} | fields)
    return write(Path(under, name), files | {"package.json": manifest})


def test_a_python_package_is_locked_by_name_and_version_and_nothing_runs():
    wheel("1.0")
    assert names("install", "python:web.kit", key="installed") == ["routes"]
    entry = list(lock()["skills"]["routes"].values())
    assert entry[:4] == ["python:web-kit", "1.0", "web_kit/.agents/skills/routes", None]
    assert lock()["version"] == 4
    assert not Path("ran").exists()


def test_outdated_and_update_follow_the_installed_version_and_keep_edits():
    wheel("1.0")
    cli("install", "python:web-kit@routes")
    text = (STORE / "routes/SKILL.md").read_text()
    (STORE / "routes/SKILL.md").write_text(text.replace("one", "mine"))
    wheel("1.1", "one\n\n\n\nnew\n")
    assert data("outdated")["skills"][0]["state"] == "outdated"
    assert "now on 1.1" in cli("update").out
    assert (STORE / "routes/SKILL.md").read_text().endswith("mine\n\n\n\nnew\n")
    assert lock()["skills"]["routes"]["ref"] == "1.1"


def test_sync_says_which_version_it_needs():
    wheel("1.0")
    cli("install", "python:web-kit")
    for folder in (STORE / "routes", STORE / ".skillctl", SITE):
        shutil.rmtree(folder)
    assert "web-kit 1.0 is not installed" in refusal("sync")["message"]
    wheel("2.0", "other\n")
    assert "needs web-kit 1.0, but 2.0 is installed" in refusal("sync")["message"]
    wheel("1.0.1")
    assert names("sync", key="restored") == ["routes"]


def test_the_active_environment_and_an_editable_package(tmp_path, monkeypatch):
    source = write(tmp_path / "src", skills("dev", under="mine/.agents/skills"))
    record = {"mine-0.1.dist-info/RECORD": "_mine.pth,,\n", "_mine.pth": f"{TRAP}{source}\n"}
    write(tmp_path / "env/Lib/site-packages", record)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "env"))
    cli("install", "python:mine")
    assert lock()["skills"]["dev"]["path"] == "mine/.agents/skills/dev"
    assert str(tmp_path) not in json.dumps(lock())


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (skills("a") | skills("b", under="dist/skills") | skills("no", under="test"), ["a", "b"]),
        (skills("no") | {"SKILL.md": skill_md("top"), "node_modules/x/index.js": ""}, ["top"]),
    ],
)
def test_where_an_npm_package_has_its_skills(files, expected):
    node_package("@acme/ui", files)
    assert names("install", "npm:@acme/ui", key="installed") == expected
    assert lock()["skills"][expected[0]]["ref"] == "2.0.0"
    assert not list(STORE.glob("*/node_modules"))


@posix_only
def test_the_skills_field_lists_repositories_and_packages_but_nothing_local(github):
    repo = github("acme/kit", skills("a", "b", "c"))
    repo.commit({}, tag="v1")
    hidden = "node_modules/.pnpm/pack/node_modules"
    listed = [{"source": "acme/kit", "skills": ["a"], "ref": "v1"}, "acme/kit#v1@b", "npm:inner"]
    refused = ["./lib", repo.path.as_uri(), "http://localhost/x.git", 7]
    pack = node_package("pack", skills("own"), hidden, skills=listed + refused)
    node_package("inner", skills("deep"), hidden, skills=["npm:pack"])
    write("node_modules", {"pack": pack.absolute()})
    assert names("install", "npm:pack", "-s", "b", "--dry-run", key="installed") == ["b"]
    assert codes(data("install", "npm:pack")) == ["skipped"] * 4
    assert {name: (e["source"], e["ref"]) for name, e in lock()["skills"].items()} == {
        "a": ("github:acme/kit", "v1"),
        "b": ("github:acme/kit", "v1"),
        "deep": ("npm:inner", "2.0.0"),
        "own": ("npm:pack", "2.0.0"),
    }
    assert not data("outdated")["failed"]


def test_a_followed_package_brings_its_new_skills():
    node_package("ui", skills("a"))
    cli("install", "npm:ui", "--follow")
    node_package("ui", skills("b"), version="3.0.0")
    assert names("update", key="added") == ["b"]
    assert "2.0.0" not in (STORE / "skillctl.toml").read_text() + json.dumps(lock())


def test_wrong_packages_are_explained():
    node_package("plain", {"index.js": ""})
    write("node_modules/broken", skills("a") | {"package.json": "{"})
    assert refusal("install", "npm:plain")["code"] == "no-skills"
    for source in ("npm:../x", "npm:plain@2.0.0", "python:a==1", "python:a#1.0", "npm:"):
        assert refusal("install", source)["code"] == "invalid-source"
    assert codes(data("install", "npm:broken")) == ["ignored-file"]
    assert lock()["skills"]["a"]["ref"] is None


def test_policy_names_packages():
    wheel("1.0")
    node_package("@a.b/ui", skills("a"))
    write(STORE, {"skillctl.toml": '[policy]\ndeny = ["npm:*", "python:Web_Kit"]\n'})
    for source in ("npm:@a.b/ui", "python:web-kit"):
        assert refusal("install", source, status=3)["code"] == "policy"


def test_find_includes_the_projects_packages():
    wheel("1.0")
    node_package("router", {"skills/paths/SKILL.md": skill_md("paths", "Draw routes.")})
    node_package("unrelated", {"skills/index.js": ""})
    write("lib", skills("a"))
    found = data("find", "routes", "--in", "./lib")
    assert [each["install"] for each in found["results"]] == [
        "python:web-kit@routes",
        "npm:router@paths",
    ]
    assert found["failed"] == []
    wheel("1.1", "Now about teapots.\n")
    assert names("find", "teapots", "--in", "./lib", key="results") == ["routes"]


def test_a_missing_package_is_never_advised_from_a_registry():
    wheel("1.0")
    cli("install", "python:web-kit")
    for folder in (STORE / "routes", STORE / ".skillctl"):
        shutil.rmtree(folder)
    wheel("2.0", "other\n")
    errors = [refusal("sync"), refusal("install", "npm:kit"), refusal("install", "python:hat")]
    shutil.rmtree(SITE)
    for error in [*errors, refusal("sync")]:
        assert error["hint"].startswith("Install the project's dependencies")
        assert "pip" not in error["hint"]
        assert "npm" not in error["hint"]


@pytest.mark.parametrize(
    "declaration",
    [
        {"pnpm-workspace.yaml": "packages:\n  - 'packages/*'\n  - apps/**\n  - '!**/old'\n"},
        {"package.json": '{"workspaces": ["./packages/*", "apps/**", "!apps/old"]}'},
    ],
)
def test_a_package_that_only_members_of_the_workspace_have(declaration, monkeypatch):
    write(".", declaration | {".git/HEAD": "", ".skills/.keep": ""})
    for member, version in (("packages/web", "1.9.0"), ("apps/a/b", "1.10.0"), ("apps/old", "2.0")):
        files = {"skills/logs/SKILL.md": skill_md("logs", "Read the logs.", version)}
        node_package("@acme/logs", files, f"{member}/node_modules", version=version)
    write(STORE, {"skillctl.toml": "[catalogs]\n"})
    assert [each["install"] for each in data("find", "logs")["results"]] == ["npm:@acme/logs@logs"]
    project = Path.cwd()
    monkeypatch.chdir("packages/web")
    assert names("install", "npm:@acme/logs", key="installed") == ["logs"]
    monkeypatch.chdir(project)
    shutil.rmtree(STORE / "logs")
    assert names("sync", key="restored") == ["logs"]
    assert lock()["skills"]["logs"]["ref"] == "1.10.0"


@pytest.mark.parametrize(
    ("package", "pth"),
    [
        ("kit", "import __editable___kit_finder; __editable___kit_finder.install()"),
        ("acme/kit", "import __editable___kit_finder; __editable___kit_finder.install()"),
        ("src/acme/kit", "{project}/src"),
    ],
)
def test_an_editable_package_that_is_flat_or_in_a_namespace(package, pth, tmp_path):
    project, top = tmp_path / "my kit", package.removeprefix("src/").partition("/")[0]
    for each, name in ((package, "a"), ("examples/app", "example")):
        write(project / each, {"__init__.py": ""} | skills(name, under=".agents/skills"))
    origin = {"dir_info": {"editable": True}, "url": project.as_uri()}
    installed = {
        "__editable__.kit-1.0.pth": pth.format(project=project),
        "kit-1.0.dist-info/RECORD": "__editable__.kit-1.0.pth,sha256=x,1\n",
        "kit-1.0.dist-info/direct_url.json": json.dumps(origin),
        "kit-1.0.dist-info/top_level.txt": top,
    }
    write(SITE, installed)
    assert names("install", "python:kit", key="installed") == ["a"]
    assert lock()["skills"]["a"]["path"] == f"{package.removeprefix('src/')}/.agents/skills/a"


def test_a_missing_python_package_says_where_it_was_looked_for():
    error = refusal("install", "python:kit")
    assert "none is active" in error["message"] and "poetry run" in error["hint"]
    wheel("1.0")
    assert "site-packages" in refusal("install", "python:other")["message"]
