"""`publish --marketplace`, and what `validate` says of a marketplace."""

import json
import shutil
from pathlib import Path

import pytest
from support import STORE, Repo, cli, codes, data, git, refusal, skill_md, skills, snapshot, write

LIST, GEMINI = ".claude-plugin/marketplace.json", "gemini-extension.json"
MANIFEST = ".claude-plugin/plugin.json"
KIT = {MANIFEST: '{"name": "kit", "version": "2.1.0"}'} | skills("inner")
KEY = "ghp_" + "q7Zr2Lw9Xc4Vb8Nm1Ks5Jd3Hf6Gt0PyUeIoA"


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def entries(folder):
    return {each["name"]: each for each in read(Path(folder, LIST))["plugins"]}


def faults(status):
    found = data("validate", status=status)["findings"]
    return [(each["severity"], each["message"]) for each in found if "json" in each["file"]]


@pytest.fixture
def library(tmp_path, monkeypatch):
    repo = Repo(tmp_path / "Acme Skills", skills("a", "b"))
    monkeypatch.chdir(repo.path)
    return repo


def test_an_authors_repository_gets_only_the_manifests(library):
    out = cli("publish", ".", "--marketplace").out
    assert git(".", "status", "--short", "-uall").split()[1::2] == [LIST, GEMINI]
    assert "version" not in Path(LIST).read_text()
    assert "claude plugin install acme-skills@acme-skills" in out
    assert all(f"  {each} " in out for each in ("codex", "copilot", "gemini"))
    before = snapshot(".")
    cli("publish", ".", "--marketplace")
    assert snapshot(".") == before
    assert faults(0) == []


def test_the_name_and_the_users_additions_last(library):
    cli("publish", ".", "--marketplace", "--name", "team")
    listing = read(LIST) | {"owner": {"name": "Acme"}}
    listing["plugins"][0]["description"] = "Ours."
    listing["plugins"].append({"name": "far", "source": {"source": "github", "repo": "a/b"}})
    write(".", {LIST: json.dumps(listing)})
    cli("publish", ".", "--marketplace")
    assert read(LIST) == listing
    cli("publish", ".", "--marketplace", "--name", "other")
    assert (list(entries(".")), read(GEMINI)["name"]) == (["other", "far"], "other")


def test_a_hand_written_marketplace_is_replaced_only_by_force_and_kept(library):
    write(".", {LIST: '{"name": "mine"}'})
    assert refusal("publish", ".", "--marketplace")["code"] == "file-exists"
    cli("publish", ".", "--marketplace", "--force")
    assert [read(each) for each in STORE.glob(".skillctl/kept/*")] == [{"name": "mine"}]
    assert data("validate")["checked"] == 2


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--marketplace", "--name", "agent-skills"], "invalid-name"),
        (["--marketplace", "--name", "A b"], "invalid-name"),
        (["--marketplace", "a"], "usage"),
        (["--name", "x"], "usage"),
    ],
)
def test_wrong_arguments_write_nothing(library, flags, code):
    assert refusal("publish", ".", *flags, status=None)["code"] == code
    assert not git(".", "status", "--short")


@pytest.mark.parametrize(("file", "text"), [(".env", "A=1"), ("notes.md", KEY)])
def test_a_secret_that_git_would_ship_stops_it(library, file, text):
    write("skills/a", {file: text})
    assert file in refusal("publish", ".", "--marketplace", status=3)["message"]
    assert not Path(LIST).exists()
    cli("publish", ".", "--marketplace", "--include", f"skills/a/{file}")


def test_a_private_file_that_git_ignores_does_not(library):
    write(".", {"skills/a/.env": "A=1", ".gitignore": ".env"})
    assert len(data("publish", ".", "--marketplace")["published"]) == 2


def test_a_store_is_copied_with_its_plugins_and_installs_again():
    write(STORE, skills("a", "b", under=".") | {"a/.env": "A=1", "b/LICENSE": "Proprietary"})
    write(STORE / "kit", KIT)
    assert data("publish", "out", "--marketplace", "--dry-run")["install"]["codex"][1:] == [
        "codex plugin add out@out",
        "codex plugin add kit@out",
    ]
    assert not Path("out").exists()
    assert codes(data("publish", "out", "--marketplace")) == ["skipped", "left-out"]
    assert [each.name for each in Path("out/skills").glob("*/*")] == ["SKILL.md"]
    assert entries("out")["kit"]["source"] == "./plugins/kit"
    before = snapshot("out")
    cli("publish", "out", "--marketplace")
    assert snapshot("out") == before
    cli("validate", "out")
    cli("install", "./out", "--plugin", "--skill", "kit", "--dir", "trial")
    assert Path("trial/kit/skills/inner/SKILL.md").is_file()


def test_publishing_inside_a_copy_keeps_its_plugins(monkeypatch):
    write(STORE, skills("a", under="."))
    write(STORE / "kit", KIT)
    cli("publish", "../out", "--marketplace")
    monkeypatch.chdir("../out")
    before = snapshot(".")
    cli("publish", ".", "--marketplace")
    assert snapshot(".") == before


def test_a_plugins_version_follows_its_files():
    versions = set()
    for body in ("One.", "Two."):
        write(STORE / "kit", KIT | {"skills/inner/notes.md": body})
        cli("publish", "out", "--marketplace")
        versions.add(read(f"out/plugins/kit/{MANIFEST}")["version"])
    assert [each.partition("+")[0] for each in versions] == ["2.1.0"] * 2
    assert list(entries("out")) == ["kit"]
    assert read(STORE / "kit" / MANIFEST)["version"] == "2.1.0"


def test_copies_follow_the_store_but_for_the_users_edits():
    write(STORE, skills("changed", "edited", "gone", under="."))
    cli("publish", "out", "--marketplace")
    write("out", skills("mine") | {"skills/edited/notes.md": "Mine."})
    write(STORE, {"changed/new.md": "New."})
    cli("remove", "gone", "--yes")
    assert codes(data("publish", "out", "--marketplace")) == ["kept", "unpublished"]
    assert sorted(e.name for e in Path("out/skills").iterdir()) == ["changed", "edited", "mine"]
    assert Path("out/skills/changed/new.md").is_file()
    cli("publish", "out", "--marketplace", "--force")
    assert not Path("out/skills/edited/notes.md").exists()
    assert [e.read_text() for e in STORE.glob(".skillctl/kept/*/notes.md")] == ["Mine."]


def test_a_revoked_skill_leaves_it():
    write(STORE, skills("a", "b", under="."))
    cli("publish", "out", "--marketplace")
    write(STORE, {"skillctl.toml": f'[policy.revoked]\n"{data("show", "a")["digest"]}" = "Bad"\n'})
    cli("publish", "out", "--marketplace")
    assert [each.name for each in Path("out/skills").iterdir()] == ["b"]


def test_a_site_says_what_takes_a_plugin():
    write(STORE, {"a/SKILL.md": skill_md("a")})
    write(STORE / "kit", KIT)
    assert "--marketplace" in cli("publish", "site").err
    assert [each["name"] for each in data("publish", "site", "kit:*")["published"]] == ["inner"]


def test_validate_fails_until_the_manifest_fits_again(library):
    write(".", skills("c", under="skills/topic"))
    assert faults(0) == []
    assert codes(data("publish", ".", "--marketplace")) == ["not-conforming"]
    shutil.rmtree("skills/a")
    write(".", skills("d"))
    assert [(level, text[-18:]) for level, text in faults(3)] == [
        ("error", "which is not there"),
        ("error", "lugin has skills/d"),
    ]
    cli("publish", ".", "--marketplace")
    assert faults(0) == []


@pytest.mark.parametrize("file", [LIST, MANIFEST])
def test_validate_fails_for_a_version_that_is_older_than_the_skills(library, file):
    def manifests(version):
        entry = {"name": "lib", "source": "./"} | ({"version": version} if file == LIST else {})
        files = {MANIFEST: json.dumps({"name": "lib", "version": version})} if file != LIST else {}
        return files | {LIST: json.dumps({"name": "acme", "plugins": [entry]})}

    library.commit(manifests("1.0.0"))
    library.commit({"README.md": "Read me."})
    assert faults(0) == []
    library.commit({"skills/a/more.md": "More."})
    assert faults(3) == [("error", "the skills of lib have changed since it became 1.0.0")]
    write(".", manifests("1.0.1"))
    assert faults(0) == []


def test_validate_fails_for_a_missing_plugin_and_for_damage(library):
    listed = [{"name": "lib", "source": "./"}, {"name": "lost", "source": "./plugins/lost"}]
    write(".", {LIST: json.dumps({"plugins": listed})})
    assert "plugins/lost" in faults(3)[0][1]
    write(".", {LIST: "{"})
    assert "not valid JSON" in faults(3)[0][1]
