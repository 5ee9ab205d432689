"""Scripts' environments, built by the real pip and uv from wheels that the tests make."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from imitations import UNDER_WINE
from support import STORE, cli, data, posix_only, refusal, skill_md, snapshot, spawn, wheel, write
from uv import find_uv_bin

from skillctl import SkillsManagementManager, SkillsManager, Workspace

sandboxed = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
HELLO = "import tiny; print(tiny.VERSION)"


@pytest.fixture(autouse=True)
def index(tmp_path, home, monkeypatch):
    """The user's own settings give both installers a folder of wheels, and no index."""
    folder = tmp_path / "wheels"
    folder.mkdir()
    wheel(folder, "tiny", "1.0")
    wheel(folder, "tiny", "2.0")
    wheel(folder, "extra", requires=["tiny"])
    wheel(folder, "python-slugify", module="slugify")
    wheel(folder, "qrcode")
    for name in [each for each in os.environ if each.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    write(home, {"uv.toml": f"no-index = true\nfind-links = ['{folder}']\n"})
    monkeypatch.setenv("UV_CONFIG_FILE", str(home / "uv.toml"))
    if not UNDER_WINE:
        path = [os.path.dirname(find_uv_bin()), os.environ["PATH"]]
        monkeypatch.setenv("PATH", os.pathsep.join(path))
    return folder


@pytest.fixture(params=["uv", "pip"])
def installer(request, monkeypatch):
    if request.param == "uv" and UNDER_WINE:
        pytest.skip("uv fails under Wine 8")
    if request.param == "pip":
        folders = [each for each in os.get_exec_path() if not shutil.which("uv", path=each)]
        monkeypatch.setenv("PATH", os.pathsep.join(folders))
    return request.param


def skill(name, files):
    write(STORE / name, {"SKILL.md": skill_md(name), "x.py": HELLO} | files)


def run(name, script="x.py", **options):
    return SkillsManager().run_script(name, script, **options)


def environments(*arguments):
    return data("deps", "--install", *arguments)["environments"]


def printed_command(text):
    program, *arguments = shlex.split(re.findall("`(.*?)`", text)[-1])
    assert program == "skillctl"
    return arguments


def inline(*dependencies, more=""):
    return f"# /// script\n# dependencies = {list(dependencies)}\n{more}# ///\n{HELLO}"


@sandboxed
def test_declared_packages_are_installed_once_and_are_read_only(installer):
    skill("inline", {"x.py": inline("Tiny < 2", "absent; sys_platform == 'none'")})
    skill("listed", {"scripts/requirements.txt": "# pinned\r\ntiny<2  # why\r\n".encode("utf-16")})
    skill("project", {"pyproject.toml": "[project]\ndependencies = ['tiny<2']"})
    skill("newer", {"requirements.txt": "tiny", "requirements-dev.txt": "-e .\nabsent"})
    assert "ModuleNotFoundError" in run("inline").stderr

    result = cli("deps", "inline", "--install", "-v")
    assert "Installed for inline: tiny<2" in result.out and f"debug: {installer}: " in result.err
    assert "Nothing required is missing" in result.out
    assert [run(name).stdout for name in ("inline", "listed", "project")] == ["1.0\n"] * 3
    assert run("inline", sandbox=False).stdout == "1.0\n"

    inline_, listed, newer, project = environments()
    assert inline_["path"] == listed["path"] == project["path"] != newer["path"]
    assert [each["built"] for each in (inline_, listed, newer)] == [False, False, True]
    script = f'tiny; python "$SKILL_DIR/x.py"; touch {newer["path"]}/x; ls {listed["path"]}'
    write(STORE, {"newer/x.sh": script})
    assert run("newer", "x.sh", mounts=[".."], memory_mb=500).stdout == "program 2.0\n2.0\n"
    assert not Path(newer["path"], "x").exists()


@sandboxed
def test_a_dry_run_builds_saves_and_remembers_nothing(home):
    skill("a", {"x.py": ""})
    before = snapshot(STORE, skip=())
    words = ("deps", "a", "--install", "--with", "tiny", "--save")
    said = cli(*words, "--dry-run").out
    assert "Would install for a: tiny" in said
    assert "Would save in skillctl.toml" in said
    assert snapshot(STORE, skip=()) == before
    assert data("deps", "a", "--install")["environments"][0]["packages"] == []
    assert data(*words)["environments"][0]["built"]
    assert "Already installed for a: tiny" in cli(*words, "--dry-run").out


@sandboxed
def test_until_then_a_skill_has_skillctls_own_python():
    skill("other", {"requirements.txt": "extra"})
    skill("a", {"requirements.txt": "tiny", "x.py": "import sys, yaml; print(sys.executable)"})
    environments("other")
    assert run("a").stdout == f"{sys.executable}\n"


@sandboxed
def test_an_added_package_is_remembered_for_that_skill(home):
    skill("a", {})
    skill("b", {})
    environments("a", "--with", "tiny==1.0")
    assert refusal("deps", "a", "--install", "--with", "tinny")["code"] == "packages-failed"
    assert environments("a", "--with", "extra")[0]["packages"] == ["extra", "tiny==1.0"]
    cli("rename", "a", "c")
    skill("a", {})
    assert [run(name).stdout for name in "abc"] == ["", "", "1.0\n"]
    assert environments("c", "--with", "tiny>1")[0]["packages"] == ["extra", "tiny>1"]

    write(home, {f"cache/environments/{'0' * 24}/mine": ""})
    assert data("cache", "clean")["freed"] > 0
    assert os.listdir(home / "cache/environments") == ["0" * 24]
    warned = spawn("run", "c", "x.py", text=True).stderr.splitlines()[0]
    assert warned.startswith("warning: c runs without its packages")
    cli(*printed_command(warned))
    assert run("c").stdout == "2.0\n"

    assert environments("c", "--without", "Tiny", "--without", "extra")[0]["path"] is None
    assert refusal("deps", "c", "--install", "--without", "tiny")["code"] == "not-found"
    assert refusal("deps", "c", "--with", "tiny", status=2)["code"] == "usage"


@sandboxed
def test_run_with_adds_a_package_for_one_run():
    skill("a", {"requirements.txt": "tiny==1.0", "x.py": f"import extra; {HELLO}"})
    assert spawn("run", "a", "x.py", "--with", "extra").stdout == b"1.0\n"
    assert run("a").returncode == 1
    assert run("a", packages="extra").stdout == "1.0\n"


@sandboxed
@pytest.mark.parametrize(
    "script",
    [
        "import slugify\nprint('ran')",
        "try:\n    import slugify\nexcept ImportError:\n    raise SystemExit('no')\nprint('ran')",
        "import importlib\nimportlib.import_module('slug' + 'ify')\nprint('ran')",
    ],
)
def test_a_failed_import_prints_the_whole_command(script, home):
    files = {"SKILL.md": skill_md("a"), "x.py": script, "y.py": "import qrcode, x"}
    store = write("other store/a", files).parent.absolute()
    failed = spawn("run", "a", "x.py", "--dir", store, text=True)
    command = printed_command(failed.stderr)
    added = ["--with", "python-slugify", "--with", "qrcode"]
    assert command == ["deps", "a", "--install", *added, "--dir", str(store)]
    assert not (home / "cache/environments").exists()
    cli(*command)
    assert spawn("run", "a", "y.py", "--dir", store).stdout == b"ran\n"


@sandboxed
def test_other_failures_get_no_such_command():
    optional = "try:\n    import qrcode\nexcept ImportError:\n    pass"
    skill("a", {"x.py": "import copy; 1 / 0", "y.py": "import winreg", "z.py": optional})
    write(STORE, {"a/w.py": "import yaml.absent"})
    assert [run("a", script).hint for script in ("w.py", "x.py", "y.py", "z.py")] == [""] * 4
    assert "sitecustomize" not in run("a").stderr


def test_a_guess_from_an_import_is_printed_and_never_installed(home):
    skill("a", {"y.py": "import slugify"})
    for options in ([], ["--install"]):
        said = cli("deps", "a", *options).err
        assert "Check that tiny is the right package" in said
        assert printed_command(said)[2:] == [
            "--install",
            "--with",
            "python-slugify",
            "--with",
            "tiny",
        ]
    assert not (home / "cache/environments").exists()
    assert "hint" not in cli(*printed_command(said)).err
    assert [each["met"] for each in data("deps")["needs"]] == [True, True]


@sandboxed
def test_nothing_is_installed_during_a_models_call(home):
    skill("a", {"requirements.txt": "tiny"})
    run_script = SkillsManager().as_functions(run=True)[-1]
    command = printed_command(run_script("a", "x.py"))
    assert command == ["deps", "a", "--install"]
    assert not (home / "cache/environments").exists()
    cli(*command)
    assert "\n2.0\n" in run_script("a", "x.py")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("--index-url http://127.0.0.1:1/simple", "an option"),
        ("-r other.txt", "an option"),
        ("-e .", "an option"),
        ("tiny==1.0 \\\n  --hash=sha256:00", "an option"),
        ("tiny --no-binary tiny", "an option"),
        ("http://user:hunter2@127.0.0.1:1/tiny.whl?key=hunter2", "a URL"),
        ("tiny @ git+http://127.0.0.1:1/tiny", "a URL"),
        ("tiny @ ../tiny ; python_version < '3'", "a path"),
        ("./vendor", "a path"),
        ("C:\\wheels\\tiny", "a path"),
        ("tiny-1.0-py3-none-any.whl", "a path"),
        ("tiny.tar.gz[x]", "a path"),
        ("tiny===/../../vendor", "(a path|not a requirement)"),
        ("${PACKAGE}", "not a requirement"),
    ],
)
def test_anything_but_a_name_and_versions_is_refused(line, reason, home):
    skill("a", {"requirements.txt": f"extra\n{line}\n"})
    error = refusal("deps", "a", "--install")
    assert error["code"] == "invalid-requirement" and "hunter2" not in error["message"]
    assert re.search(
        rf"'{re.escape(line[:4])}.*' \(requirements.txt:2\) is {reason}", error["message"]
    )
    skill("b", {})
    assert refusal("deps", "b", "--install", f"--with={line}")["code"] == "invalid-requirement"
    assert not (home / "cache/environments").exists()


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"x.py": inline("tiny @ file:///tiny")}, "(x.py:2) is a URL"),
        ({"x.py": inline("tiny", more="# tool.uv.sources.tiny.path = '.'\n")}, "is a path"),
        ({"pyproject.toml": "[[tool.uv.index]]\nurl = 'x'"}, "`tool.uv.index` in pyproject.toml"),
        ({"pyproject.toml": "[project"}, "pyproject.toml cannot be read"),
        ({"pyproject.toml": "project.dependencies = 'tiny'"}, "is not a list"),
    ],
)
def test_one_skills_refusal_does_not_stop_the_others(files, said):
    skill("a", files)
    skill("b", {"x.py": inline("tiny", more="# requires-python = '<3'\n")})
    result = SkillsManagementManager().deps(install=True)
    assert [(each.name, said in each.message) for each in result.failed] == [("a", True)]
    assert [(each.skill, each.built) for each in result.environments] == [("b", True)]
    assert not result.ok and "wants Python <3" in result.warnings[0].message


@pytest.mark.skipif(UNDER_WINE, reason="pip's isolated build fails under Wine 8")
def test_a_package_is_built_only_when_the_user_allows_it(installer, index, tmp_path):
    built, ran = wheel(tmp_path, "source"), tmp_path / "ran"
    files = {
        "PKG-INFO": "Metadata-Version: 2.1\nName: source\nVersion: 1.0\n",
        "pyproject.toml": "[build-system]\nrequires=[]\nbuild-backend='b'\nbackend-path = ['.']",
        "b.py": f"import shutil\nopen({str(ran)!r}, 'w').close()\n"
        "def build_wheel(wheel_directory, *_, **__):\n"
        f"    shutil.copy({str(built)!r}, wheel_directory)\n    return {built.name!r}\n",
    }
    with tarfile.open(index / "source-1.0.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"source-1.0/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    wheel(index, "wrapper", requires=["source"])
    skill("a", {"requirements.txt": "wrapper"})
    assert "--allow-builds" in refusal("deps", "a", "--install")["hint"]
    assert not ran.exists()
    assert environments("a", "--allow-builds")[0]["built"]
    assert ran.exists()


def test_an_index_that_only_pip_knows_is_used_although_uv_is_there(site, index, home, monkeypatch):
    file = "tiny-1.0-py3-none-any.whl"
    page = f'<a href="/{file}">{file}</a>'.encode()
    site.routes["/simple/tiny/"] = lambda r: r.reply(page, headers={"Content-Type": "text/html"})
    site.routes[f"/{file}"] = (index / file).read_bytes()
    write(
        home,
        {"pip.conf": f"[install]\nindex-url = {site.url}/simple\n", "uv.toml": "offline = true"},
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(home / "pip.conf"))
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    skill("a", {"requirements.txt": "tiny"})
    assert environments("a")[0]["built"]
    assert f"/{file}" in site.requests


@posix_only
def test_a_projects_own_uv_settings_are_not_read(home, monkeypatch):
    write(home, {".config/uv/uv.toml": (home / "uv.toml").read_text()})
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("SKILLCTL_CACHE_DIR", str(Path("cache").absolute()))
    wheel(Path.cwd(), "tiny", "3.0")
    write(".", {"uv.toml": "find-links = ['.']"})
    skill("a", {"requirements.txt": "tiny"})
    folder = Path(environments("a")[0]["path"])
    assert [each.name for each in folder.rglob("tiny-*")] == ["tiny-2.0.dist-info"]


@posix_only
def test_a_uv_in_the_current_folder_is_not_run(monkeypatch):
    """Windows looks there first, as a PATH that starts with a dot does."""
    write(".", {"uv": "#!/bin/sh\nexit 1\n"})
    Path("uv").chmod(0o755)
    monkeypatch.setenv("PATH", f".{os.pathsep}{os.environ['PATH']}")
    skill("a", {"requirements.txt": "tiny"})
    assert list(Path(environments("a")[0]["path"]).rglob("tiny-2.0.dist-info"))


def test_commands_at_once_build_one_environment_and_mend_half_of_one():
    skill("a", {"requirements.txt": "tiny"})
    folder = Path(environments("a")[0]["path"])
    (folder / "skillctl-requirements.txt").unlink()
    shutil.rmtree(folder / "lib")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: SkillsManagementManager().deps(install=True), range(3)))
    assert sorted(each.environments[0].built for each in results) == [False, False, True]
    python = shutil.which("python", path=f"{folder / 'bin'}{os.pathsep}{folder / 'Scripts'}")
    assert subprocess.check_output([python, "-c", HELLO]).strip() == b"2.0"


@sandboxed
def test_saved_packages_are_found_from_any_copy_of_the_store(monkeypatch, tmp_path, caplog):
    skill("a", {})
    write(STORE, {"skillctl.toml": "# Ours.\n"})
    cli("deps", "a", "--install", "--with", "qrcode")
    assert (STORE / "skillctl.toml").read_text() == "# Ours.\n"
    elsewhere = "absent; sys_platform == 'none'"
    saving = cli("deps", "a", "--install", "--with", "Tiny<2", "--with", elsewhere, "--save")
    assert "Saved in skillctl.toml" in saving.out
    text = (STORE / "skillctl.toml").read_text()
    assert tomllib.loads(text) == {"packages": {"a": ["qrcode", "Tiny<2", elsewhere]}}
    assert "# Ours." in text and "Saved" not in cli("deps", "--install", "--save").out

    write(STORE, {"a/y.py": "import slugify"})
    assert "--with python-slugify --save" in run("a", "y.py").hint

    copy = shutil.copytree(STORE, tmp_path / "copy/.skills")
    monkeypatch.setenv("SKILLCTL_STATE_DIR", str(tmp_path / "other-state"))
    assert SkillsManager(copy).run_script("a", "x.py").stdout == "1.0\n"
    run_command = SkillsManager(copy).as_functions(Workspace(shell=True))[-1]
    assert "\nprogram 1.0\n1.0\n" in run_command("a", "tiny; python $SKILL_DIR/x.py")

    cli("cache", "clean")
    assert "ModuleNotFoundError" in SkillsManager(copy).run_script("a", "x.py").stderr
    assert "runs without its packages" in caplog.text
    assert environments("--dir", copy)[0]["packages"] == ["qrcode", "tiny<2"]


def test_saving_can_be_undone_dropped_and_follows_a_rename():
    def saved():
        config = STORE / "skillctl.toml"
        return tomllib.loads(config.read_text())["packages"] if config.exists() else None

    skill("a", {})
    assert "--install" in refusal("deps", "a", "--save", status=2)["hint"]
    refusal("deps", "a", "--install", "--with", "misspelled", "--save")
    cli("deps", "a", "--install", "--with", "tiny<2", "--save")
    cli("undo")
    assert (saved(), environments()[0]["packages"]) == (None, [])
    cli("redo")
    cli("rename", "a", "b")
    assert saved() == {"b": ["tiny<2"]}
    assert environments("b", "--with", "tiny>=2")[0]["packages"] == ["tiny>=2"]
    assert environments("b", "--without", "tiny")[0]["packages"] == ["tiny<2"]
    cli(*printed_command(refusal("deps", "b", "--install", "--without", "tiny")["hint"]))
    assert (saved(), environments()[0]["packages"]) == (None, [])


@pytest.mark.parametrize("entry", ["--index-url=x", "./tiny", "tiny @ https://u:secret@x.invalid"])
def test_saved_packages_obey_the_rules_on_a_skills_own(entry):
    skill("a", {})
    write(STORE, {"skillctl.toml": f'[packages]\na = ["tiny", "{entry}"]\n'})
    error = refusal("deps", "a", "--install")
    assert "(skillctl.toml) is a" in error["message"] and "secret" not in str(error)
    cli("list")


@sandboxed
def test_a_broken_configuration_stops_saving_and_no_run():
    skill("a", {"requirements.txt": "tiny"})
    environments()
    write(STORE, {"skillctl.toml": '[packages]\na = "extra"\n'})
    assert "line 2" in refusal("deps", "a", "--install", "--save")["message"]
    assert run("a").stdout == "2.0\n"


@sandboxed
@pytest.mark.parametrize("file", ["x.py", "requirements.txt"])
def test_a_script_never_runs_on_a_version_that_it_rules_out(file, index):
    wheel(index, "pyyaml", "1.0", module="yaml")
    script = "import yaml; print(yaml.VERSION)"
    pin = inline("pyyaml==1.0").replace(HELLO, script) if file == "x.py" else "pyyaml==1.0"
    skill("a", {"x.py": script, "other.py": "print('ran')"} | {file: pin})
    assert [each["met"] for each in data("deps", "a")["needs"]] == [False]
    stopped = cli("run", "a", "x.py", status=1).err
    assert "wants pyyaml==1.0, and would get" in stopped
    if file == "x.py":
        assert run("a", "other.py").stdout == "ran\n"
    cli(*printed_command(stopped))
    assert run("a").stdout == "1.0\n"
    assert [each["met"] for each in data("deps", "a")["needs"]] == [True]


@sandboxed
def test_a_script_for_another_python_is_not_run():
    skill("a", {"x.py": "# /// script\n# requires-python = '>=3.29'\n# ///\n"})
    assert [(each["name"], each["met"]) for each in data("deps")["needs"]] == [
        ("python>=3.29", False)
    ]
    assert "--python '>=3.29'" in cli("run", "a", "x.py", status=1).err


@sandboxed
def test_a_script_with_uvs_shebang_is_python():
    script = f"#!/usr/bin/env -S uv run --script\n{inline('tiny<2')}\nimport json, qrcode"
    skill("a", {"x.py": "", "scripts/tool": script})
    assert {each["name"] for each in data("deps")["needs"]} == {"tiny", "qrcode"}
    assert environments("a", "--with", "qrcode")[0]["packages"] == ["qrcode", "tiny<2"]
    assert run("a", "scripts/tool").stdout == "1.0\n"
