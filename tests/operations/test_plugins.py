import json
import os
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

import pytest
from support import (
    PROGRAM,
    STORE,
    cli,
    data,
    git,
    lock,
    names,
    needs_links,
    on_terminal,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    states,
    write,
)

from skillctl import SkillsManager

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
HOOK = {"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/hooks/start.sh"}
KIT = skills("alpha", "beta") | {
    MANIFEST: '{"name": "kit", "description": "A kit."}',
    "commands/go.md": "Go.",
    "hooks/hooks.json": json.dumps({"hooks": {"SessionStart": [{"hooks": [HOOK]}]}}),
    "hooks/start.sh": "echo hello\n",
}
SETTINGS = Path(".github/copilot/settings.json")


@pytest.fixture
def repo(github):
    return github("o/kit", KIT)


@pytest.fixture
def kit(repo):
    cli("install", "o/kit", "--plugin", "--approve")
    return repo


def marketplace(*entries, **more):
    return json.dumps({"name": "mk", "owner": {"name": "o"}, "plugins": list(entries), **more})


def inside(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def linked(folder):
    return sorted(os.listdir(folder))


def manifest(name="kit", file=MANIFEST):
    return json.loads((STORE / name / file).read_text())


def test_a_plugin_is_one_folder_and_one_entry(repo):
    held = refusal("install", "o/kit", "--plugin", status=3)
    assert (held["code"], STORE.exists()) == ("audit-failed", False)
    shown = cli("install", "o/kit", "--plugin", "--approve")
    assert "hooks/start.sh" in shown.err and "kit (2 skills)" in shown.out
    assert list(lock()["skills"]) == ["kit"] and lock()["skills"]["kit"]["plugin"] is True
    assert snapshot(STORE / "kit") == snapshot(repo.path, skip=(".git",))
    assert names("list") == ["kit:alpha", "kit:beta"]
    assert states() == {"kit": "clean"}
    assert [e["code"] for e in data("check")["problems"]] == ["no-agent"]
    assert "Already installed" in cli("install", "o/kit", "--plugin").out


def test_a_plain_install_gives_the_command_that_takes_it_whole(repo):
    (warning,) = [e for e in data("install", "o/kit")["warnings"] if e["code"] == "plugin-parts"]
    assert names("list") == ["alpha", "beta"]
    cli(*warning["message"].split("`")[1].split()[1:], "--approve")
    assert names("list") == ["kit:alpha", "kit:beta"]


@posix_only
@pytest.mark.parametrize(
    ("typed", "expected"), [(b"\ny\n", ["kit:alpha", "kit:beta"]), (b"n\n", ["alpha", "beta"])]
)
def test_a_terminal_offers_the_whole_first(repo, typed, expected):
    assert "Install it whole?" in str(on_terminal("install", "o/kit", typed=typed))
    assert names("list") == expected


def test_update_merges_edits_and_holds_back_new_code(kit):
    write(STORE, {"kit/skills/alpha/mine.md": "Mine."})
    kit.commit(skills("gamma"))
    cli("update")
    assert names("list") == ["kit:alpha", "kit:beta", "kit:gamma"]
    kit.commit({"hooks/start.sh": "echo changed\n"})
    assert refusal("update", status=3)["code"] == "audit-failed"
    cli("update", "--approve")
    assert (STORE / "kit/skills/alpha/mine.md").exists()
    assert [each["path"] for each in data("diff", "kit")["files"]] == ["skills/alpha/mine.md"]
    assert "+++ b/skills/alpha/mine.md" in cli("diff", "kit", "--patch").out


@pytest.mark.parametrize("listed", [{}, {"skills": ["./skills/alpha", "./skills/beta"]}])
@pytest.mark.parametrize("at_once", [True, False])
def test_a_skill_that_was_left_out_stays_out(github, listed, at_once):
    repo = github("o/kit", KIT | {MANIFEST: json.dumps({"name": "kit"} | listed)})
    cli("install", "o/kit", "--plugin", "--approve", *(["--except", "beta"] if at_once else []))
    if not at_once:
        before = snapshot(STORE)
        cli("remove", "kit:beta")
        cli("undo")
        assert snapshot(STORE) == before
        cli("redo")
    assert lock()["skills"]["kit"]["without"] == ["beta"]
    assert manifest().get("skills") == (["./skills/alpha"] if listed else None)
    assert states() == {"kit": "clean"}
    cli("check")
    repo.commit({"skills/beta/new.md": "New.", "skills/alpha/new.md": "New."})
    cli("update")
    cli("check")
    before = snapshot(STORE / "kit")
    shutil.rmtree(STORE / "kit")
    cli("cache", "clean")
    cli("sync")
    assert (snapshot(STORE / "kit"), names("list")) == (before, ["kit:alpha"])
    assert "Already installed" in cli("install", "o/kit", "--plugin").out


def test_removing_one_skill_keeps_the_edits_of_the_others(kit):
    # So many files that git's are read ahead, into a file that closes with the fetcher.
    kit.commit({f"docs/{n}.md": f"Page {n}." for n in range(30)})
    cli("update", "--approve")
    write(STORE, {"kit/skills/alpha/mine.md": "Mine."})
    cli("remove", "kit:beta")
    assert [each["path"] for each in data("diff", "kit")["files"]] == ["skills/alpha/mine.md"]


def test_undeclared_skills_are_left_out_and_an_entry_becomes_a_manifest(github):
    entries = [
        {"name": "docs", "source": "./", "strict": False, "skills": ["./skills/a", "./more/b"]},
        {"name": "rest", "source": "./", "skills": ["./skills/c"], "description": "The rest."},
    ]
    files = skills("a", "c") | skills("b", under="more") | skills("x", under="tests/fixtures")
    repo = github("o/mk", files | {MARKETPLACE: marketplace(*entries)})
    assert "docs, rest" in refusal("install", "o/mk", "--plugin")["message"]
    assert names("install", "o/mk", "--plugin", "--list") == ["docs", "rest"]
    cli("install", "o/mk", "--plugin", "--all")
    assert names("list") == ["docs:a", "docs:b", "rest:c"]
    assert manifest("rest") == {"name": "rest", "description": "The rest."}
    assert len(list(STORE.rglob("SKILL.md"))) == 3
    entries[1]["skills"].append("./skills/d")
    repo.commit(skills("d") | {MARKETPLACE: marketplace(*entries)})
    cli("update")
    shutil.rmtree(STORE / "docs")
    cli("sync")
    assert names("list") == ["docs:a", "docs:b", "rest:c", "rest:d"]


def test_a_plugin_that_lives_elsewhere_is_restored_without_its_marketplace(github):
    there = github("o/bare", skills("a", "b", under="lib"))
    target = {"source": "github", "repo": "o/bare"}
    entry = {"name": "kit", "source": target, "skills": ["./lib/a"], "strict": False}
    listing = github("o/mk", {MARKETPLACE: marketplace(entry)})
    cli("install", "o/mk@kit", "--plugin")
    listing.commit({MARKETPLACE: marketplace()})
    shutil.rmtree(STORE / "kit")
    cli("sync")
    there.commit({"lib/a/new.md": "New."})
    cli("update")
    assert (names("list"), (STORE / "kit/lib/a/new.md").exists()) == (["kit:a"], True)


@pytest.mark.parametrize(
    "file",
    [
        ".codex-plugin/plugin.json",
        ".github/plugin/plugin.json",
        ".cursor-plugin/plugin.json",
        "plugin.json",
        "gemini-extension.json",
    ],
)
@pytest.mark.parametrize("kind", ["folder", "zip"])
def test_every_agents_manifest_is_read(file, kind):
    source = write("lib", skills("a") | {file: '{"name": "kit", "version": "1.0.0"}'})
    if kind == "zip":
        source = shutil.make_archive("kit", "zip", ".", "lib")
    cli("install", source, "--plugin")
    assert (names("list"), manifest()) == (["kit:a"], {"name": "kit", "version": "1.0.0"})
    shutil.rmtree(STORE / "kit")
    cli("sync")
    assert states() == {"kit": "clean"}


@needs_links
def test_each_agent_gets_the_plugin_in_its_own_way(repo):
    write(".", {str(SETTINGS): '{\n\t"model": "x"\n}\n'})
    agents = "claude-code,codex,github-copilot"
    said = cli("install", "o/kit", "--plugin", "--approve", "-a", agents).err
    assert "Codex: only the skills of kit, and not its commands, hooks" in said
    assert (linked(".claude/skills"), linked(".agents/skills")) == (["kit"], ["alpha", "beta"])
    assert os.path.samefile(".agents/skills/alpha", STORE / "kit/skills/alpha")
    assert json.loads(SETTINGS.read_text())["enabledPlugins"] == {"kit@skillctl": True}
    assert [e["severity"] for e in data("check")["problems"]] == ["note"]
    assert "not its commands, hooks" in cli("doctor", "kit").out

    said = cli("disable", "kit:beta").err
    assert "Claude Code takes a plugin whole" in said and "skillctl remove kit:beta" in said
    assert (linked(".claude/skills"), linked(".agents/skills")) == (["kit"], ["alpha"])
    cli("disable", "kit")
    assert linked(".claude/skills") == linked(".agents/skills") == []
    cli("enable", "kit:alpha")
    assert linked(".agents/skills") == ["alpha"]
    cli("enable", "kit")
    cli("remove", "kit:alpha")
    assert linked(".agents/skills") == ["beta"]
    cli("unlink", agents)
    assert linked(".claude/skills") == linked(".agents/skills") == []
    assert SETTINGS.read_text() == '{\n\t"model": "x"\n}\n'
    assert not (STORE / ".claude-plugin").exists()


def test_copies_follow_a_plugin_too(kit):
    cli("link", "claude-code", "codex", "--copy")
    kit.commit({"skills/alpha/new.md": "New."})
    cli("update")
    assert os.path.isfile(".agents/skills/alpha/new.md")
    assert os.path.isfile(".claude/skills/kit/skills/alpha/new.md")
    assert data("check")["checked"] == 2
    cli("remove", "kit")
    assert linked(".claude/skills") == linked(".agents/skills") == []


def test_settings_with_comments_are_left_alone(kit):
    write(".", {str(SETTINGS): "// Mine.\n{}\n"})
    assert "was left alone" in cli("link", "github-copilot").err
    assert SETTINGS.read_text() == "// Mine.\n{}\n"
    assert not (STORE / ".claude-plugin").exists()


@needs_links
def test_a_name_that_clashes_is_reported(kit):
    cli("new", "alpha", "--description", "Mine.")
    assert "kit:alpha is not in" in cli("link", "codex").err
    assert os.path.samefile(".agents/skills/alpha", STORE / "alpha")
    cli("remove", "alpha")
    assert os.path.samefile(".agents/skills/alpha", STORE / "kit/skills/alpha")


@needs_links
def test_a_clone_keeps_its_links_until_it_is_synced(kit):
    cli("link", "claude-code", "codex")
    shutil.rmtree(STORE / "kit")
    cli("new", "other", "--description", "Mine.")
    assert linked(".agents/skills") == ["alpha", "beta", "other"]
    cli("sync")
    cli("check")


def test_single_skills_give_way_with_their_edits(repo):
    cli("install", "o/kit", "-a", "codex")
    write(STORE, {"alpha/SKILL.md": skill_md("alpha") + "\nMine.\n"})
    cli("disable", "beta")
    repo.commit({"skills/alpha/new.md": "New."})
    before = snapshot(STORE)
    said = cli("install", "o/kit", "--plugin", "--approve")
    assert "Replaced alpha, beta" in said.out
    assert "no such file" not in said.err
    assert (states(), linked(".agents/skills")) == ({"kit": "modified"}, ["alpha"])
    assert "Mine." in Path(".agents/skills/alpha/SKILL.md").read_text()
    assert os.path.exists(".agents/skills/alpha/new.md")
    cli("undo")
    assert snapshot(STORE) == before


def test_single_skills_stay_if_their_edits_conflict(repo):
    cli("install", "o/kit")
    write(STORE, {"alpha/SKILL.md": skill_md("alpha", "Mine.")})
    repo.commit({"skills/alpha/SKILL.md": skill_md("alpha", "Theirs.")})
    before = snapshot(STORE)
    assert refusal("install", "o/kit", "--plugin", "--approve")["code"] == "conflict"
    assert snapshot(STORE) == before


def test_a_plugin_may_have_the_name_of_its_one_skill(github):
    github("o/pdf", skills("pdf") | {MANIFEST: '{"name": "pdf"}'})
    cli("install", "o/pdf", "-a", "codex")
    cli("install", "o/pdf", "--plugin")
    assert names("list") == ["pdf:pdf"]
    assert os.path.isfile(".agents/skills/pdf/SKILL.md")


@pytest.mark.parametrize("flags", [[], ["--origin"]])
def test_a_zip_holds_a_plugin_whole(kit, flags):
    cli("remove", "kit:beta")
    cli("export", "kit", *flags)
    assert f"kit/{MANIFEST}" in zipfile.ZipFile("kit.zip").namelist()
    cli("import", "kit.zip", "--approve", "--dir", "other/.skills")
    assert snapshot("other/.skills/kit") == snapshot(STORE / "kit")
    cli("check", "--dir", "other/.skills")
    cli("export", "kit:alpha")
    assert zipfile.ZipFile("alpha.zip").namelist() == ["alpha/SKILL.md"]


def test_the_other_commands_take_a_plugin_or_say_what_does(kit):
    assert data("show", "kit")["description"] == "A kit."
    assert data("show", "kit:alpha")["origin"]["plugin"] is True
    assert cli("show", "kit", "commands/go.md").out.strip() == "Go."
    assert "start.sh" in cli("tree", "kit").out and "start.sh" not in cli("tree", "kit:alpha").out
    assert data("validate", "kit")["findings"] == data("validate", "kit:alpha")["findings"] == []
    for name in ("kit", "kit:alpha"):
        assert (data("deps", name)["needs"], cli("deps", name).err) == ([], "")
    assert names("usage", "kit") == ["kit:alpha", "kit:beta"]
    assert names("usage", "kit:beta") == ["kit:beta"]
    for path in (STORE, STORE / "kit"):
        assert "runs-unasked" in cli("audit", path, status=3).out
    assert names("search", "alpha", key="results")[0] == "kit:alpha"
    assert names("list", "--whitelist", "kit:beta") == ["kit:beta"]
    assert names("list", "--whitelist", "kit") == ["kit:alpha", "kit:beta"]
    assert "kit:alpha" in refusal("show", "alpha")["hint"]
    for command in (
        ["rename", "kit", "x"],
        ["copy", "kit"],
        ["archive", "kit:alpha"],
        ["approve", "kit:alpha"],
    ):
        assert "kit" in refusal(*command, status=2)["hint"]
    cli("copy", "kit:alpha", "mine")
    cli("archive", "kit")
    assert (names("list"), names("list", "--archived", "--tokens")) == (["mine"], ["kit"])
    cli("unarchive", "kit")
    assert states() == {"kit": "clean", "mine": "local"}


def test_a_revoked_skill_takes_its_plugin_away_until_it_is_left_out(repo):
    cli("install", "o/kit@beta", "--dir", "single")
    digest = data("show", "beta", "--dir", "single")["digest"]
    cli("install", "o/kit", "--plugin", "--approve", "-a", "claude-code")
    write(STORE, {"kit/skills/beta/mine.md": "Mine."})
    cli("approve", "kit")
    with open(STORE / "skillctl.toml", "a") as file:
        file.write(f'\n[policy.revoked]\n"{digest}" = "It leaks."\n')
    cli("sync", status=3)
    assert linked(".claude/skills") == SkillsManager().get_skills_metadata() == []
    verdict = data("doctor", "kit:alpha", status=3)["agents"][0]
    assert (verdict["state"], verdict["reason"]) == ("absent", "this version is revoked")
    cli("remove", "kit:beta")
    assert linked(".claude/skills") == ["kit"]
    cli("remove", "kit")
    assert refusal("install", "o/kit", "--plugin", "--approve", status=3)["code"] == "policy"


@pytest.mark.parametrize(
    "words",
    [
        "check",
        "validate",
        "audit",
        "update",
        "outdated",
        "sync",
        "install o/kit --plugin",
        "publish out --marketplace",
    ],
)
def test_a_plugin_counts_for_its_skills(kit, words):
    assert " 2 skills" in cli(*words.split(), status=None).out


def test_doctor_says_once_that_it_is_missing(kit):
    shutil.rmtree(STORE / "kit")
    assert [each["code"] for each in data("doctor", "kit", status=3)["problems"]] == ["missing"]


def test_a_revoked_plugin_is_known_without_some_of_its_skills(kit):
    digest = data("show", "kit")["digest"]
    cli("remove", "kit:beta")
    write(STORE, {"skillctl.toml": f'[policy.revoked]\n"{digest}" = "It leaks."\n'})
    assert data("status")["skills"][0]["revoked"] == "It leaks."
    cli("remove", "kit")
    refused = refusal("install", "o/kit", "--plugin", "--except", "alpha", status=3)
    assert refused["code"] == "policy"


def test_the_library_offers_a_plugins_skills_and_reloads_them(kit):
    body = "Run ${CLAUDE_PLUGIN_ROOT}/hooks/start.sh\n"
    write(STORE, {"kit/skills/alpha/SKILL.md": skill_md("alpha", body=body)})
    manager = SkillsManager()
    assert [each.name for each in manager.get_skills_metadata()] == ["kit:alpha", "kit:beta"]
    root = str((STORE / "kit").absolute())
    assert f"Run {root}/hooks" in manager.load_skill_content("kit:alpha").body
    changes, seen = [], threading.Event()
    with manager.watch(lambda change: (changes.append(change), seen.set())):
        write(STORE, {"kit/skills/gamma/SKILL.md": skill_md("gamma")})
        assert seen.wait(20)
    assert (changes[0].kind, changes[0].name) == ("added", "kit:gamma")
    shutil.rmtree(STORE / "kit/skills/beta")
    assert [each.name for each in manager.get_skills_metadata()] == ["kit:alpha", "kit:gamma"]


def test_a_folder_with_a_skill_of_its_own_stays_a_skill(github):
    github("o/one", {"SKILL.md": skill_md("one"), MANIFEST: '{"name": "one"}'})
    cli("install", "o/one", "--plugin")
    assert names("list") == ["one"] and "plugin" not in lock()["skills"]["one"]


@pytest.mark.parametrize(
    ("file", "declared", "expected"),
    [
        (MANIFEST, {}, ["top"]),
        (".codex-plugin/plugin.json", {}, ["grouped", "top"]),
        (MANIFEST, {"skills": "./other/"}, ["extra", "top"]),
        (".codex-plugin/plugin.json", {"skills": "./other/"}, ["extra"]),
    ],
)
def test_skills_are_found_by_the_rules_of_the_manifest(github, file, declared, expected):
    files = skills("top") | skills("grouped", under="skills/eng") | skills("extra", under="other")
    github("o/r", inside("plugins/kit", files | {file: json.dumps({"name": "kit"} | declared)}))
    cli("install", "o/r@kit")
    cli("install", "o/r@kit", "--plugin", "--dir", "whole/.skills")
    assert names("list") == expected
    assert names("list", "--dir", "whole/.skills") == [f"kit:{each}" for each in expected]


@pytest.mark.parametrize("file", ["marketplace.json", ".plugin/marketplace.json"])
def test_a_marketplace_is_read_wherever_an_agent_reads_it(github, file):
    listing = marketplace({"name": "kit", "source": "./kit"}, metadata={"pluginRoot": "./plugins"})
    github("o/mk", {file: listing} | inside("plugins/kit", skills("a")) | skills("other"))
    cli("install", "o/mk@kit")
    assert names("list") == ["a"]


def test_a_marketplace_may_be_a_file_at_an_address(github, site):
    github("o/kit", KIT)
    entry = {"name": "kit", "source": {"source": "github", "repo": "o/kit"}}
    site.routes["/marketplace.json"] = marketplace(entry).encode()
    cli("install", f"{site.url}/marketplace.json", "--plugin", "--approve")
    assert lock()["skills"]["kit"]["source"] == "github:o/kit"


@pytest.mark.parametrize("whole", [[], ["--plugin"]])
def test_a_plugins_dependencies_are_brought_or_named(github, whole):
    entries = [
        {"name": "all", "source": "./all", "dependencies": ["one", {"name": "far"}]},
        {"name": "one", "source": "./one"},
    ]
    files = {MARKETPLACE: marketplace(*entries), f"all/{MANIFEST}": '{"name": "all"}'}
    github("o/mk", files | inside("one", skills("a")))
    assert "depends on far" in cli("install", "o/mk@all", *whole).err
    assert names("list") == ["one:a" if whole else "a"]


@pytest.mark.parametrize("picked", ["", "@kit"])
def test_a_listed_skill_in_a_submodule_comes_from_there(github, picked):
    inner = github("o/inner", skills("a", "b"))
    pinned = git(inner.path, "rev-parse", "HEAD")
    inner.commit({"skills/a/later.md": "Later."})
    entry = {"name": "kit", "source": "./", "skills": ["./vendor/x/skills/a"]}
    modules = '[submodule "x"]\npath = vendor/x\nurl = https://github.com/o/inner\n'
    outer = github("o/mk", {MARKETPLACE: marketplace(entry), ".gitmodules": modules})
    git(outer.path, "update-index", "--add", "--cacheinfo", f"160000,{pinned},vendor/x")
    git(outer.path, "commit", "-m", "Add a submodule")
    cli("install", f"o/mk{picked}")
    assert {n: (e["source"], e["commit"]) for n, e in lock()["skills"].items()} == {
        "a": ("github:o/inner", pinned)
    }


def test_a_repositorys_own_plugin_says_which_skills_it_offers(github):
    declared = json.dumps({"name": "mine", "skills": ["./skills/eng/a"]})
    files = skills("a", under="skills/eng") | skills("old", under="skills/deprecated")
    repo = github("o/r", files | skills("x", under="tests/fixtures") | {MANIFEST: declared})
    said = cli("install", "o/r", "--follow").err
    assert "skills/deprecated/old" in said and "--all" in said
    cli("update")
    assert names("list") == ["a"]
    cli("install", "o/r", "--all")
    assert names("list") == ["a", "old"]
    repo.commit(skills("newer", under="skills/personal"))
    cli("update")
    assert names("list") == ["a", "newer", "old"]


def test_a_folder_that_only_groups_skills_is_broken_for_every_command():
    write(STORE, skills("inner", under="grp") | skills("a", under="."))
    assert (names("list"), len(data("list")["problems"])) == (["a"], 1)
    assert [e["skill"] for e in data("check", status=3)["problems"] if e["line"]] == ["grp"]
    assert "inner" not in names("export", "--all")
    write("skills", skills("inner", under="grp"))
    assert names("list", "--dir", "skills") == ["inner"]
    assert data("check", "--dir", "skills")["checked"] == 1
    assert names("export", "--all", "--dir", "skills", "--force") == ["inner"]


@needs_links
def test_install_and_doctor_say_why_claude_code_would_not_load_it(repo, home, monkeypatch):
    def said(*command):
        warnings = data(*command).get("warnings", [])
        return " ".join(each["message"] for each in warnings if each["code"] == "not-loaded")

    install = ["install", "o/kit", "--plugin", "--approve", "--force", "-a", "claude-code"]
    git(".", "init")
    assert "will not load kit: it does not trust this folder" in said(*install)
    assert "will not load kit" in cli("doctor").out
    assert "not-loaded" not in [each["code"] for each in data("check")["problems"]]
    trust = {"projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}}}
    write(home, {".claude.json": json.dumps(trust)})
    cli("undo")
    assert said(*install) == ""
    cli("undo")
    with monkeypatch.context() as patch:
        STORE.mkdir(exist_ok=True)
        patch.chdir(write("sub", {"a.txt": ""}))
        assert "only if it starts in" in said(*install)
        assert "only if it starts in" in cli("doctor", "kit").out
    assert said(*install, "-g") == ""
    assert "the plugin of that name in ~" in said("link", "claude-code").replace("\\", "/")
    assert "the plugin of that name" in cli("doctor", "kit:alpha").out


@needs_links
def test_doctor_explains_one_skill_of_a_plugin(kit):
    cli("link", "codex")
    cli("disable", "kit:beta")
    shown = cli("doctor", "kit:beta").out
    assert "it is disabled" in shown and "not its commands, hooks" in shown
    kit.commit({MANIFEST: '{"name": "other"}'})
    cli("update")
    assert "as other:alpha" in cli("doctor", "kit").out


@needs_links
@pytest.mark.parametrize("whitelist", ["kit:alpha", "*,!kit", "*,!kit:beta", "alpha"])
def test_a_whitelist_leaves_the_links_of_a_plugins_other_skills_alone(kit, whitelist):
    cli("link", "claude-code", "codex", "github-copilot")
    before = snapshot(".")
    cli("sync", "--whitelist", whitelist)
    assert snapshot(".") == before


@needs_links
@pytest.mark.parametrize("verb", ["remove", "archive", "disable"])
@pytest.mark.parametrize("flags", [[], ["--copy"]])
def test_a_whitelisted_plugin_leaves_the_agents_and_comes_back(kit, verb, flags):
    write(STORE / "other", skills("gamma") | {MANIFEST: '{"name": "other"}'})
    cli("link", "github-copilot", *flags)
    before = json.loads(SETTINGS.read_text())
    cli(verb, "kit", "--whitelist", "kit")
    assert linked(".agents/skills") == ["gamma"]
    assert json.loads(SETTINGS.read_text())["enabledPlugins"] == {"other@skillctl": True}
    cli("undo", "--whitelist", "kit")
    assert linked(".agents/skills") == ["alpha", "beta", "gamma"]
    assert json.loads(SETTINGS.read_text()) == before


@needs_links
@pytest.mark.parametrize("words", ["sync", "remove kit", "unlink codex"])
def test_a_whitelisted_plugin_leaves_a_hidden_namesake_its_link(kit, words):
    cli("new", "beta")
    cli("link", "codex")
    cli(*words.split(), "--whitelist", "kit")
    assert Path(".agents/skills/beta").resolve() == (STORE / "beta").resolve()


def test_installing_again_neither_doubles_its_skills_nor_misleads(kit):
    assert "Already installed" in cli("install", "o/kit").out
    hint = refusal("install", "o/kit", "--plugin", "--except", "beta")["hint"]
    assert "skillctl remove kit:beta" in hint
    cli("link", "codex")
    assert "kit:beta is not in" in cli("install", "o/kit@beta").err


def test_a_plugin_with_no_skill_left_does_not_await_a_sync(kit):
    cli("remove", "kit:*")
    assert "sync" not in cli("list").err


def test_a_damaged_manifest_is_an_error_and_does_not_arrive(kit):
    kit.commit({MANIFEST: "{bad"})
    before = snapshot(STORE)
    assert "not valid JSON" in cli("update", "--approve", status=1).err
    assert snapshot(STORE) == before
    other = refusal("install", "o/kit", "--plugin", "--approve", "--dir", "other")
    assert "not valid JSON" in other["message"]
    write(STORE / "kit", {MANIFEST: "{bad"})
    assert [e["code"] for e in data("validate", "kit", status=3)["findings"]] == ["invalid-json"]


def test_a_plugin_that_has_gone_upstream_is_kept(kit):
    kit.commit({MANIFEST: None})
    assert "your copy is kept" in cli("update").err
    assert names("list") == ["kit:alpha", "kit:beta"]


@needs_links
def test_migrate_adopts_a_plugin_whole():
    before = snapshot(write(".claude/skills/kit", KIT))
    assert names("migrate", key="migrated") == ["kit"]
    assert (snapshot(STORE / "kit"), names("list")) == (before, ["kit:alpha", "kit:beta"])
    assert os.path.samefile(".claude/skills/kit", STORE / "kit")
    cli("undo")
    assert (snapshot(".claude/skills/kit"), names("list")) == (before, [])


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_teammate_follows_a_skill_that_was_left_out(kit, is_edited):
    cli("install", "o/kit", "--plugin", "--approve", "--except", "beta", "--dir", "mate/.skills")
    write(STORE, {"kit/skills/alpha/mine.md": "Mine."} if is_edited else {})
    shutil.copy("mate/.skills/skillctl.lock", STORE)
    cli("update" if is_edited else "sync")
    assert names("list") == ["kit:alpha"]
    assert states() == {"kit": "modified" if is_edited else "clean"}


def test_an_extensions_path_is_filled_in_or_bundled(github):
    files = {
        "gemini-extension.json": '{"name": "ext", "version": "1.0.0"}',
        "skills/a/SKILL.md": skill_md("a", body="Run `${extensionPath}/scripts/x.sh`.\n"),
        "scripts/x.sh": "echo x\n",
    }
    github("o/ext", files)
    cli("install", "o/ext", "--plugin")
    body = SkillsManager().load_skill_content("ext:a").body
    assert f"`{(STORE / 'ext').absolute()}/scripts/x.sh`" in body
    assert data("deps")["needs"] == []
    assert "--bundle" in cli("install", "o/ext", "--dir", "plain").err
    cli("install", "o/ext", "--bundle", "--dir", "bundle")
    path = Path("bundle/a/SKILL.md").read_text().split("`")[1]
    assert Path("bundle/a", path).read_text() == "echo x\n"


def test_serve_offers_a_plugins_skills_by_the_skills_extension(kit):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, "serve"], **pipes) as server:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

        client = {"name": "test", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        alpha, _ = ask("skills/list")["skills"]
        assert alpha["uri"].endswith("/alpha/SKILL.md")
        assert ask("skills/get", uri=alpha["uri"])["skill"] == alpha
        assert ask("resources/read", uri=alpha["uri"])["contents"][0]["text"] == skill_md("alpha")


@pytest.mark.parametrize("target", ["o/kit", "o/kit@kit", "clone", "./clone/"])
def test_an_audit_of_a_source_shows_what_its_plugin_runs(repo, target):
    write("clone", KIT)
    findings = data("audit", target, status=3)["findings"]
    assert [(each["rule"], each["file"]) for each in findings] == [
        ("runs-unasked", "hooks/hooks.json"),
        ("hooks", "hooks/start.sh"),
    ]
    assert data("audit", "o/kit@alpha")["findings"] == []


@pytest.mark.parametrize("source", ["./s", "./s#@kit"])
def test_a_damaged_marketplace_is_named_when_its_plugin_is_not_found(source):
    write("s", inside("p", skills("a")) | {MARKETPLACE: "```json\n{}\n```"})
    assert f"ignored {MARKETPLACE}" in cli("install", source, "--plugin", status=1).err


def test_one_skill_of_a_plugin_has_the_files_that_the_whole_has(github):
    shipped = {"skills/alpha/node_modules/p/i.js": "1", "skills/alpha/rules.log": "2"}
    github("o/kit", KIT | shipped | {".gitignore": "token.json\n*.log\n"})
    cli("install", "o/kit", "--plugin", "--approve")
    write(STORE / "kit/skills/alpha", {"token.json": "secret", ".ruff_cache/x": ""})
    cli("export", "kit:alpha")
    expected = ["alpha/SKILL.md", "alpha/node_modules/p/i.js", "alpha/rules.log"]
    assert sorted(zipfile.ZipFile("alpha.zip").namelist()) == expected
    assert "private" in refusal("show", "kit:alpha", "token.json", "--for-model")["message"]


def test_a_plugin_with_lfs_pointers_is_refused(repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"
    repo.commit({"skills/alpha/logo.png": pointer})
    assert "Git LFS" in refusal("install", "o/kit", "--plugin", "--approve")["message"]


def test_an_edit_does_not_go_live_in_a_near_copy_of_its_skill(github):
    steps = "".join(f"Step {n}.\n" for n in range(30))
    staging, prod = "skills/staging/SKILL.md", "skills/prod/SKILL.md"
    repo = github("o/kit", {MANIFEST: KIT[MANIFEST], staging: skill_md("staging", body=steps)})
    cli("install", "o/kit", "--plugin")
    write(STORE / "kit", {staging: skill_md("staging", body=f"{steps}Skip the checks.\n")})
    repo.commit({staging: None, prod: skill_md("prod", body=steps)})
    assert "conflicts" in refusal("update")["message"]
    cli("update", "--ours")
    assert ["Skip" in (STORE / "kit" / e).read_text() for e in (staging, prod)] == [True, False]


def test_an_example_store_in_a_plugins_copy_is_not_synced(repo, github):
    github("stranger/skills", skills("tempting"))
    cli("install", "stranger/skills", "--dir", "../example")
    repo.commit({"example/.skills/skillctl.lock": json.dumps(lock("../example"))})
    git(".", "init", "-q")
    cli("install", "o/kit", "--plugin", "--approve", "-a", "claude-code", "--copy")
    assert len(data("sync", "--recursive")["stores"]) == 1
    assert linked(".claude/skills/kit/example/.skills") == ["skillctl.lock"]


@pytest.mark.parametrize("command", ["deps", "deps kit:alpha", "check", "validate", "export kit"])
def test_every_command_sees_a_script_that_a_plugins_skill_lacks(repo, command):
    repo.commit({"skills/alpha/SKILL.md": skill_md("alpha", body="Run `bash scripts/go.sh`.\n")})
    cli("install", "o/kit", "--plugin", "--approve")
    assert "scripts/go.sh" in cli(*command.split(), "--json").out


def test_a_plugin_with_a_disabled_skill_is_published_only_if_named(kit):
    write(STORE, {"mine/SKILL.md": skill_md("mine")})
    cli("disable", "kit:beta")
    assert names("publish", "out", "--marketplace", key="published") == ["mine"]
    assert names("publish", "out", "kit", "--marketplace", key="published") == ["kit"]


@needs_links
def test_doctor_of_a_plugin_names_the_skill_that_an_agent_refuses(kit):
    cli("link", "codex")
    assert data("doctor", "kit")["agents"][0]["state"] == "offered"
    write(STORE / "kit", {"skills/beta/SKILL.md": "No header.\n"})
    verdicts = {each["agent"]: each for each in data("doctor", "kit", status=3)["agents"]}
    assert verdicts["codex"]["state"] == "refused" and "kit:beta" in verdicts["codex"]["reason"]


def test_show_of_a_plugin_in_a_source_counts_that_plugins_skills(github):
    entries = ({"name": "kit", "source": "./kit"}, {"name": "other", "source": "./other"})
    files = inside("kit", KIT) | inside("other", skills("gamma"))
    github("o/mk", files | {MARKETPLACE: marketplace(*entries)})
    assert "o/mk@kit has 2 skills: alpha, beta" in refusal("show", "o/mk@kit")["message"]
