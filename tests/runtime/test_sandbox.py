import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import PROGRAM, STORE, cli, git, skill_md, skills, snapshot, spawn, write

from skillctl import SkillsManager

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


def sh(script, **options):
    write(STORE, skills("a", "b", under=".") | {"a/x.sh": script})
    return SkillsManager().run_script("a", "x.sh", **options)


def test_input_output_arguments_and_status_pass_through(stocked):
    tidied = spawn("run", "tidy-csv", "tidy.py", stdin=None, input=b"a , b\n\na,b\n")
    assert (tidied.returncode, tidied.stdout) == (0, b"a,b\n")
    write(STORE, {"tidy-csv/x": '#!/bin/sh\necho "$@"; echo oops >&2; exit 7\n'})
    result = spawn("run", "tidy-csv", "x", "--", "--json", "two words")
    assert (result.returncode, result.stdout, result.stderr) == (
        7,
        b"--json two words\n",
        b"oops\n",
    )


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_node_script():
    write(STORE, {"a/SKILL.md": skill_md("a"), "a/x.js": "console.log(6 * 7)"})
    assert SkillsManager().run_script("a", "x.js").stdout == "42\n"


def test_the_commands_working_folder_persists_and_is_the_skills_own():
    write(STORE, skills("a", "b", under="."))
    write(STORE, {"a/x.sh": "echo x >> count; wc -l < count", "b/x.sh": "ls"})
    assert [spawn("run", "a", "x.sh").stdout.strip() for _ in range(2)] == [b"1", b"2"]
    assert spawn("run", "b", "x.sh").stdout == b""


@pytest.mark.parametrize("mounts", [[], ["."], [".."]])
def test_a_script_cannot_read_a_sibling_or_write_its_own_skill(mounts):
    store = STORE.absolute()
    attempts = [
        f"cat {store}/b/SKILL.md",
        'cat "$SKILL_DIR/../b/SKILL.md"',
        'cat "$SKILL_DIR/link"',
    ]
    attempts += [
        'touch "$SKILL_DIR/new"',
        f"touch {store}/a/new",
        'mount -o remount,rw "$SKILL_DIR"',
    ]
    write(STORE, {"a/link": store / "b/SKILL.md"})
    script = "".join(f"{attempt} && echo escaped\n" for attempt in attempts)
    assert sh(script + 'head -2 "$SKILL_DIR/SKILL.md"', mounts=mounts).stdout == "---\nname: a\n"
    assert not (STORE / "a/new").exists()


def test_files_and_variables_must_be_granted(home, monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    write(home, {"data/in": "private"})
    script = f'cat {home}/data/in; echo "[$TOKEN]"; echo x > {home}/data/out; '
    script += "cat /proc/*/environ | grep -c secret"
    assert sh(script).stdout == "[]\n0\n"
    assert sh(script, mounts=[f"{home}/data:ro"], env=["TOKEN"]).stdout.startswith(
        "private[secret]"
    )
    assert not (home / "data/out").exists()
    sh(script, mounts=[home / "data"])
    assert (home / "data/out").exists()


def test_the_network_must_be_granted(site):
    site.routes["/"] = "hello"
    script = f"from urllib.request import urlopen; print(urlopen('{site.url}').read().decode())"
    write(STORE, {"a/SKILL.md": skill_md("a"), "a/x.py": script})
    assert spawn("run", "a", "x.py").returncode == 1
    assert spawn("run", "a", "x.py", "--network").stdout == b"hello\n"


def test_a_timeout_ends_every_process():
    beat = Path("beat").absolute()
    script = f"setsid sh -c 'for n in $(seq 400); do echo >> {beat}; sleep 0.05; done' &\n"
    script += "echo begun; sleep 30"
    result = sh(script, timeout=1.5, mounts=["."])
    assert (result.timed_out, result.returncode, result.stdout) == (True, 124, "begun\n")
    time.sleep(0.3)
    size = beat.stat().st_size
    time.sleep(0.3)
    assert beat.stat().st_size == size


def test_without_bubblewrap_it_refuses_unless_told(tmp_path):
    write(STORE, {"a/SKILL.md": skill_md("a"), "a/x.py": "print('ran')", "a/x.txt": "text"})
    env = os.environ | {"PATH": str(tmp_path)}
    refused = spawn("run", "a", "x.py", env=env)
    assert (refused.returncode, refused.stdout, b"--no-sandbox" in refused.stderr) == (1, b"", True)
    assert spawn("run", "a", "x.py", "--no-sandbox", env=env).stdout == b"ran\n"
    assert "not a Python" in cli("run", "a", "x.txt", status=1).err
    assert "outside" in cli("run", "a", "../x.py", status=1).err


def test_no_output_is_lost_to_a_redirect_or_a_timeout():
    assert sh("echo one >/dev/stderr; echo two >/dev/stderr").stderr == "one\ntwo\n"
    script = "from scripts.words import WORD\nimport time\nprint(WORD)\ntime.sleep(60)\n"
    write(STORE / "a/scripts", {"slow.py": script, "words.py": "WORD = 'started'"})
    result = SkillsManager().run_script("a", "slow.py", timeout=3)
    assert (result.timed_out, result.stdout) == (True, "started\n")


def test_the_host_finds_what_a_script_made():
    result = sh('cat > "$1"', args=[1], input=b"\xff")
    assert (result.work_dir / "1").read_bytes() == b"\xff"


def test_an_agents_copies_stay_hidden_inside_a_mount():
    sh("")
    cli("link", "claude-code", "--copy")
    found = sh(f"find '{Path.cwd()}' -name SKILL.md", mounts=Path("."))
    assert (found.returncode, found.stdout) == (0, "")


@pytest.mark.parametrize(
    ("complaint", "repair"),
    [
        ("setting up uid map: Permission denied", "/etc/apparmor.d/bwrap"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "/etc/apparmor.d/bwrap"),
        ("Creating new namespace failed: Operation not permitted", "seccomp=unconfined"),
        ("Can not mount proc on /newroot/proc: Operation not permitted", "systempaths=unconfined"),
    ],
)
def test_a_bubblewrap_that_cannot_start_is_not_called_missing(complaint, repair, monkeypatch):
    write(STORE, {"a/SKILL.md": skill_md("a"), "a/x.py": ""})
    write("bin", {"bwrap": f"#!/bin/sh\necho 'bwrap: {complaint}' >&2; exit 1"})
    monkeypatch.setenv("PATH", os.path.abspath("bin"))
    for command in (["run", "a", "x.py"], ["serve", "--run"]):
        said = " ".join(cli(*command, status=1).err.split())
        assert complaint in said and repair in said and "Install" not in said


@pytest.mark.skipif(not os.path.exists("/usr/bin/soffice"), reason="needs LibreOffice")
def test_libreoffice_finds_its_settings():
    result = sh("echo a,b > t.csv; soffice --headless --convert-to xlsx t.csv")
    assert "t.xlsx" in result.files, result.stderr


@pytest.mark.parametrize(
    ("start", "store"),
    [
        ("/usr/share/app", ".skills"),
        ("/usr/share/app/sub", "/usr/share/app/.skills"),
        ("/usr/share/app", "~/.skills"),
        ("/usr/bin", "/usr/share/app/.skills"),
    ],
)
def test_a_project_among_the_systems_folders_is_hidden(start, store, home):
    files = {"a/SKILL.md": skill_md("a"), "a/x.sh": "cat /usr/share/app/.env; echo ran"}
    write(STORE, files)
    write(home / STORE, files)
    write(".", {".env": "KEY=1\n", "sub/x": ""})
    moved = ["--tmpfs", "/usr/share", "--bind", os.getcwd(), "/usr/share/app", "--chdir", start]
    run = ["bwrap", "--dev-bind", "/", "/", *moved, *PROGRAM, "run", "a", "x.sh", "--dir", store]
    assert subprocess.run(run, capture_output=True).stdout == b"ran\n"
    granted = subprocess.run([*run, "--mount", "/usr/share/app:ro"], capture_output=True)
    assert granted.stdout == b"KEY=1\nran\n"


@pytest.mark.parametrize("grant", [{"here": True}, {"mounts": [".."]}, {"work_dir": "."}])
def test_a_script_cannot_arrange_to_run_later(grant):
    git(".", "init", "-q")
    write(".", {".claude/settings.json": "{}", ".mcp.json": "{}", "pkg/.git/config": ""})
    write(".", {"shared/config.toml": "", ".codex": Path("shared")})
    write(".", {"ci/hooks/README": ""})
    git(".", "config", "core.hooksPath", "ci/hooks")
    sh("")
    before = snapshot(".")
    targets = ".git/hooks/pre-commit .git/config .claude/settings.json .claude/settings.local.json "
    targets += ".mcp.json pkg/.git/config .codex/config.toml ci/hooks/pre-push out.txt"
    script = f"for path in {targets}; do echo x > $path; done; mv .git old; head -c 4 .git/HEAD"
    start = "" if "work_dir" in grant else f"cd '{Path.cwd()}'; "
    assert sh(start + script, **grant).stdout == "ref:"
    after = snapshot(".")
    assert {path for path in after if after[path] != before.get(path)} == {
        "out.txt",
        ".skills/a/x.sh",
    }


def test_settings_that_a_script_makes_are_set_aside_and_named_ones_can_be_written(caplog):
    git(".", "init", "-q")
    write(".", {"shared/config.toml": "", ".codex": Path("shared")})
    sh("rm .codex; mkdir .claude .codex; echo x | tee .claude/settings.json .mcp.json", here=True)
    assert not any(map(os.path.lexists, (".claude", ".codex", ".mcp.json")))
    assert len(list(Path().glob(".*.from-script-*"))) == len(caplog.messages) == 3
    sh("echo x > .git/note", here=True, mounts=[".git"])
    assert Path(".git/note").exists()
    assert sh("mkdir .git; touch .git/x", work_dir="own").files == [".git/x"]
