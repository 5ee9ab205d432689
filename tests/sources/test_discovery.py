import json
from pathlib import Path

import pytest
from support import STORE, cli, data, names, posix_only, skill_md, skills, snapshot, spawn, write


@pytest.fixture(params=["folder", "git"])
def source(request, github):
    def make(files):
        if request.param == "folder":
            return write("src", files)
        github("acme/src", files)
        return "acme/src"

    return make


def paths(items):
    return [item["path"] for item in items]


def test_skills_are_found_at_any_depth_but_not_where_they_rest(source):
    files = skills("z", under="skills/x/y") | skills("a", under="skills/.curated")
    for hidden in ("node_modules/p", ".archived", ".skillctl/work"):
        files |= skills("hidden", under=hidden)
    assert names("install", source(files), "--list") == ["a", "z"]


def test_only_a_root_skill_does_not_own_the_skills_inside_it(source):
    files = {"SKILL.md": skill_md("root")} | skills("a") | skills("example", under="skills/a/docs")
    result = data("install", source(files))
    assert names() == ["a", "root"]
    assert paths(result["nested"]) == ["skills/a/docs/example"]
    assert (STORE / "a/docs/example/SKILL.md").exists()


def test_copies_count_once_and_skills_outranks_its_mirrors(source):
    files = skills("a") | skills("b", under="one") | skills("b", under="two")
    files |= {
        ".claude/skills/a/SKILL.md": skill_md("a", "Drifted."),
        "plugins/p/a/SKILL.md": skill_md("a"),
    }
    result = data("install", source(files))
    assert paths(result["installed"]) == ["skills/a", "one/b"]
    assert sorted(paths(result["duplicates"])) == [".claude/skills/a", "plugins/p/a", "two/b"]


def test_rivals_for_a_name_fall_back_to_their_folders_or_are_reported(source):
    files = {
        f"{folder}/SKILL.md": skill_md("pdf", folder) for folder in ("x/pdf", "x/pdf-pro", "y/pdf")
    }
    where = source(files)
    result = data("install", where)
    assert names() == ["pdf", "pdf-pro"]
    assert "--skill y/pdf --as" in result["skipped"][0]["message"]
    cli("install", where, "--skill", "y/pdf", "--as", "other")
    assert "y/pdf" in (STORE / "other/SKILL.md").read_text()


def test_an_internal_skill_is_hidden_unless_named(source):
    secret = "---\nname: secret\ndescription: S\nmetadata:\n  internal: true\n---\n"
    where = source(skills("a") | {"x/SKILL.md": secret})
    assert names("install", where, "--list") == names("install", where, "-l", "-s", "*") == ["a"]
    assert names("install", where, "-s", "secret", key="installed") == ["secret"]


def test_plugin_manifests_are_honoured(source):
    plugins = [
        {"name": "office", "source": "./office", "skills": ["./suite/inner"]},
        {"name": "far", "source": {"source": "github", "repo": "a/b"}},
    ]
    files = skills("suite", under="office") | skills("inner", under="office/suite")
    files |= {".claude-plugin/marketplace.json": json.dumps({"plugins": plugins})}
    files |= {"p/.claude-plugin/plugin.json": '{"name": "p", "skills": "./kit"}'}
    files |= skills("a", under="p/kit") | {"drafts/a/SKILL.md": skill_md("a", "Draft.")}
    where = source(files)
    result = cli("install", where, "--list", "--json")
    assert paths(result.json["skills"]) == ["p/kit/a", "office/suite/inner", "office/suite"]
    assert "far" in result.err
    assert names("install", where, "--list", "-s", "p") == ["a"]


@posix_only
def test_links_inside_the_source_become_content_and_others_are_left_out(source, tmp_path):
    write(tmp_path, {"secret": "secret"})
    files = skills("a") | {"common/notes.md": "shared", "common/deep/x": "x", "b.md": skill_md("b")}
    files |= {
        "skills/a/notes.md": Path("../../common/notes.md"),
        "skills/a/lib": Path("../../common"),
    }
    files |= {"skills/a/abs": tmp_path / "secret", "skills/a/rel": Path("../../../../secret")}
    files |= {"skills/b/SKILL.md": Path("../../b.md"), "skills/alias": Path("a")}
    files |= {"skills/c/SKILL.md": tmp_path / "secret"}
    result = cli("install", source(files))
    assert names() == ["a", "b"]
    assert sorted(snapshot(STORE / "a")) == ["SKILL.md", "lib/deep/x", "lib/notes.md", "notes.md"]
    assert snapshot(STORE / "a")["notes.md"] == (b"shared", False)
    assert all(word in result.err for word in ("left out abs", "left out rel", "skills/c"))


@posix_only
def test_case_collisions_get_a_warning(source):
    files = skills("a") | {"skills/a/X.md": "1", "skills/a/x.md": "2"}
    warnings = cli("install", source(files)).err
    assert "differ only in case" in warnings or len(snapshot(STORE / "a")) == 3


@pytest.mark.parametrize("main", ["SKILL.md", "skill.md", "Skill.MD"])
def test_a_skill_bundles_its_node_modules_however_its_file_is_spelled(main):
    write("kit/a", {main: skill_md("a"), "node_modules/x.js": "x", "in/node_modules/y.js": "y"})
    cli("install", "kit")
    assert {"node_modules/x.js", "in/node_modules/y.js"} <= snapshot(STORE / "a").keys()


def test_faults_of_headers_come_back_from_the_workers():
    files = skills(*(f"s{number}" for number in range(300)))
    files |= {
        "skills/mute/SKILL.md": "---\nname: mute\n---\n",
        "skills/text/SKILL.md": "../x/SKILL.md",
    }
    write("kit", files)
    result = json.loads(spawn("install", "./kit", "--all", "--dry-run", "--json").stdout)
    mute, text = (each["message"] for each in result["skipped"])
    assert "no description" in mute
    assert "saved as text" in text
