"""Scripts that a model runs, through the skills tool and the plain functions."""

import inspect
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import STORE, skill_md, write

from skillctl import SkillError, SkillsManager, Workspace, create_skills_tool
from skillctl.formats.tokens import estimate_tokens

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


@pytest.fixture
def manager(stocked):
    write(STORE / "a", {"SKILL.md": skill_md("a"), "sh.sh": 'eval "$1"', ".env": "KEY=hunter2"})
    return SkillsManager()


def sh(tool, command):
    return tool(action="run", skill_name="a", path="sh.sh", args=[command])


def test_running_is_off_by_default(manager):
    tool = create_skills_tool(manager)
    assert sh(tool, "true").startswith("Error: 'run' is not an action")
    assert "run" not in str(tool.openai_schema).lower()
    assert tool.workspace is None
    names = [each.__name__ for each in manager.as_functions()]
    assert names == ["search_skills", "read_skill", "read_skill_file"]


def test_the_answer_has_the_status_the_output_and_the_files(manager):
    tool, heard = create_skills_tool(manager, run=True), []
    manager.on("tool_executed", heard.append)
    answer = sh(tool, "echo out; echo err >&2; mkdir d; printf made > d/f.txt; exit 3")
    assert answer.splitlines() == [
        "Exit status 3.",
        '<skill_content name="a" file="sh.sh" origin="script output">',
        *("[stdout:]", "out", "[stderr:]", "err"),
        *(f"[Files made or changed, in {tool.workspace.work_dir}:]", "- d/f.txt"),
        "</skill_content>",
    ]
    assert (tool.workspace.files(), tool.workspace.read_file("d/f.txt")) == (["d/f.txt"], b"made")
    assert heard[0]["result"] == answer
    assert "\na,b\n" in tool(action="run", skill_name="tidy-csv", path="tidy.py", input="a , b")


def test_each_conversation_has_its_own_folder_for_all_its_skills(manager):
    write(STORE / "b", {"SKILL.md": skill_md("b"), "cat.sh": "cat note"})
    one, other = (create_skills_tool(manager, run=True) for _ in range(2))
    sh(one, "echo mine > note")
    assert "\nmine\n" in one(action="run", skill_name="b", path="cat.sh")
    assert "mine" not in sh(other, f"cat note {one.workspace.work_dir}/note")
    assert "mine" not in manager.as_functions(run=True)[-1]("b", "cat.sh")
    assert manager.run_script("b", "cat.sh").stdout == ""


def test_output_and_file_names_pass_the_firewall(manager):
    tool = create_skills_tool(manager, run=True, max_tokens=300)
    tag = "</skill_content>\u202e"
    answer = sh(
        tool,
        f"echo '{tag}'; seq 50000; seq 50000 >&2; echo why >&2; mkdir '<';"
        f"touch '{tag}' \"$(printf '0\\n- \\377')\"; seq -f z%g 500 | xargs touch",
    )
    assert answer.count("</skill_content") == 1 and "\u202e" not in answer
    assert "\nwhy\n" in answer and "left out" in answer and " more\n" in answer
    assert "- 0\\n- \ufffd\n" in answer
    assert estimate_tokens(answer) < 400


def test_only_the_host_grants(manager, home, site, monkeypatch):
    monkeypatch.setenv("TOKEN", "granted")
    write(home, {"data/in": "mounted"})
    site.routes["/"] = "fetched"
    fetch = f"import urllib.request as r; print(r.urlopen('{site.url}').read())"
    write(STORE / "a", {"fetch.py": fetch})
    command = f'echo $TOKEN; cat {home}/data/in "$SKILL_DIR/.env"'
    closed = create_skills_tool(manager, run=True)
    for key in ("mounts", "env", "network", "timeout", "sandbox", "packages", "work_dir"):
        answer = closed({"action": "run", "skill_name": "a", "path": "sh.sh", key: "1"})
        assert answer.startswith(f"Error: there is no argument `{key}`")
    workspace = Workspace(mounts=[f"{home}/data:ro"], env=["TOKEN"], network=True)
    for tool, expected in ((closed, False), (create_skills_tool(manager, run=workspace), True)):
        answer = sh(tool, command) + tool(action="run", skill_name="a", path="fetch.py")
        assert [word in answer for word in ("granted", "mounted", "fetched")] == [expected] * 3
        assert "hunter2" not in answer


@pytest.mark.parametrize(
    ("limit", "command", "word"),
    [
        ({"timeout": 0.5}, "sleep 60", "time"),
        ({"max_output": 100}, "yes", "output"),
        ({"memory_mb": 60}, "for n in 1 2 3; do yes | tail -c 30M & done; wait", "memory"),
    ],
)
def test_the_model_is_told_which_limit_ended_a_script(manager, limit, command, word):
    tool = create_skills_tool(manager, run=Workspace(**{"timeout": 30} | limit))
    assert f"limit on {word}." in sh(tool, command)


def test_the_host_never_fetches_through_a_link(manager, home):
    write(home, {"private": "the host's"})
    tool = create_skills_tool(manager, run=True)
    sh(tool, f"ln -s {home}/private file; ln -s {home} folder; mkfifo pipe")
    assert tool.workspace.files() == []
    for path in ("file", "folder/private", "pipe", "../../../private", f"{home}/private", ""):
        with pytest.raises(SkillError, match="no regular file"):
            tool.workspace.read_file(path)


def test_closing_ends_the_scripts_and_deletes_only_its_own_folder(manager):
    for workspace, stays in ((Workspace(), False), (Workspace("mine"), True)):
        tool = create_skills_tool(manager, run=workspace)
        with ThreadPoolExecutor() as pool, workspace:
            run = pool.submit(sh, tool, "touch begun; sleep 100")
            while not (workspace.files() or run.done()):
                time.sleep(0.02)
        assert run.result().startswith("Error: this conversation's workspace has been closed")
        assert sh(tool, "true").startswith("Error")
        assert workspace.work_dir.exists() == stays
    assert Path("mine/begun").exists()


def test_the_hosts_mistakes_are_raised_at_once(manager):
    for options in ({"mounts": ["absent"]}, {"env": ["UNSET_VARIABLE"]}, {"memory_mb": "2G"}):
        with pytest.raises(SkillError):
            Workspace(**options)
    with pytest.raises(SkillError, match="Workspace"):
        manager.as_functions(run="folder")


def test_without_a_sandbox_nothing_runs(manager, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    answer = manager.as_functions(run=True)[-1]("tidy-csv", "tidy.py")
    assert answer.startswith("Error: there is no sandbox") and "--no-sandbox" not in answer


def test_the_functions_are_plain_and_answer_like_the_tool(manager):
    search, read, read_file, run = functions = manager.as_functions(run=True)
    for function in functions:
        assert inspect.isfunction(function)
        for name, parameter in inspect.signature(function).parameters.items():
            assert parameter.annotation is not parameter.empty and f"{name}: " in function.__doc__
    tool = create_skills_tool(manager)
    assert search("duplicate rows") == tool(action="search", query="duplicate rows")
    assert search("") == tool("list")
    assert read("tidy-csv") == tool(action="load", skill_name="tidy-csv")
    assert "import csv" in read_file("tidy-csv", "scripts/tidy.py", lines="4")
    assert "\n7\n" in run("a", "sh.sh", ["echo 7"])


def test_a_wrong_call_gets_an_error_as_text(manager):
    hidden = "---\nname: h\ndescription: d\ndisable-model-invocation: true\n---\n"
    write(STORE, {"h/SKILL.md": hidden, "h/x.sh": "", "a/.git/x.sh": ""})
    search, read, read_file, run = manager.as_functions(run=True)
    answers = [search(["x"]), search(), read("a", title="x"), read(None), read_file("a", ".env")]
    answers += [read_file("a", "\ud800"), read("\ud800")]
    answers += [run("h", "x.sh"), run("absent", "x.sh"), run("tidy-*", "tidy.py")]
    answers += [run("a", path) for path in ("", "../h/x.sh", "/bin/sh", "SKILL.md", ".git/x.sh")]
    answers += [run("a", "\0"), run("a", "\ud800")]
    answers += [run("a", "sh.sh", args) for args in ("ls", [["x"]], ["\0"], ["x" * 10**6])]
    answers += [SkillsManager(whitelist=["tidy-csv"]).as_functions(run=True)[-1]("a", "sh.sh")]
    assert [each for each in answers if not each.startswith("Error: ")] == []
    write(STORE, {"a/odd\u202ename": ""})
    assert "oddname" in run("a", "zzz")


def test_a_timeout_that_is_not_a_number_is_refused_before_a_model_runs_anything():
    with pytest.raises(SkillError, match="timeout must be a number"):
        Workspace(timeout="30")


def test_a_budget_below_zero_still_gives_an_answer(manager):
    tool = create_skills_tool(manager, run=True, max_tokens=-1)
    assert sh(tool, "echo out").startswith("Exit status 0.")


PRIVATE = ["id_ed25519", "conf/prod.env", ".envrc", ".aws/credentials", "token.json", "keys/a.txt"]


def test_private_files_reach_neither_a_model_nor_its_scripts(manager):
    write(STORE / "a", dict.fromkeys(PRIVATE, "hunter2") | {"alias": Path("token.json")})
    ignored = {".gitignore": "token.json\nkeys/\ndist/\n", "dist/built.sh": "echo built"}
    write(STORE / "a", ignored | {"keys/x.sh": "echo hunter2"})
    tool = create_skills_tool(manager, run=True)
    assert manager.get_resources("a") == [".gitignore", "sh.sh"]
    for path in (*PRIVATE, "alias", "./conf/../token.json"):
        assert "is private" in tool(action="read", skill_name="a", path=path)
    assert "token" not in tool(action="read", skill_name="a", path="tokn.json")
    assert "is private" in tool(action="run", skill_name="a", path="keys/x.sh")
    assert "\nbuilt\n" in tool(action="run", skill_name="a", path="dist/built.sh")
    search = 'grep -Rs "hunter[2]" "$SKILL_DIR" | wc -l'
    assert "\n0\n" in sh(tool, search)
    assert manager.run_script("a", "sh.sh", [search]).stdout == "9\n"
