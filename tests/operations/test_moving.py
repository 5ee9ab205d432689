"""Taking a skill elsewhere: zips that name their origin, other sources, and the global store."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    codes,
    data,
    lock,
    make_zip,
    names,
    refusal,
    skill_md,
    skills,
    snapshot,
    states,
    write,
)

from skillctl.engine.export.origins import ORIGINS
from skillctl.sources.archive import EXPORT_MARK

TOOL = "from skillctl import skill\n\n@skill\ndef ping() -> str:\n    'Ping.'\n    return 'pong'\n"


def pdf(first="one", last="two", under="skills/pdf"):
    return {f"{under}/SKILL.md": skill_md("pdf", body=f"{first}\n\n\n\n{last}\n")}


def body(store=STORE, name="pdf"):
    return Path(store, name, "SKILL.md").read_text().split()[-2:]


@pytest.fixture
def repo(github):
    """Leaves pdf.zip, which someone else exported with an edit."""
    repo = github("acme/kit", pdf() | {"skills/pdf/tools.py": TOOL})
    cli("install", "acme/kit", "--dir", "theirs")
    write("theirs", pdf("mine", under="pdf"))
    cli("export", "pdf", "--origin", "--dir", "theirs")
    return repo


def forged(**changes):
    with zipfile.ZipFile("pdf.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    claims = json.loads(files[ORIGINS])
    claims["skills"]["pdf"] |= changes
    return make_zip("forged.zip", files | {ORIGINS: json.dumps(claims)}, EXPORT_MARK)


def test_an_import_follows_the_origin_and_the_edits_stay_edits(repo):
    assert "follows github:acme/kit" in cli("import", "pdf.zip").out
    assert (lock(), states()) == (lock("theirs"), {"pdf": "modified"})
    assert snapshot(STORE / "pdf") == snapshot("theirs/pdf")
    assert names("import", "pdf.zip", key="unchanged") == ["pdf"]
    repo.commit(pdf(last="new"))
    cli("update")
    assert body() == ["mine", "new"]


def test_it_moves_to_the_global_store_and_under_another_name(repo, home):
    cli("import", "-", "-g", "--as", "mine", stdin=Path("pdf.zip").read_bytes())
    cli("export", "mine", "-g", "--origin")
    assert data("import", "mine.zip")["installed"][0]["origin"] == "github:acme/kit"
    cli("revert", "mine")
    assert (states(), body(name="mine")) == ({"mine": "clean"}, ["one", "two"])
    assert "name: mine" in (STORE / "mine/SKILL.md").read_text()


def test_the_edits_in_a_zip_are_not_dropped_for_an_installed_copy(repo):
    cli("install", "acme/kit")
    assert refusal("import", "pdf.zip")["code"] == "name-taken"
    cli("import", "pdf.zip", "--force")
    assert body() == ["mine", "two"]


def test_the_origin_is_only_an_extra_file_beside_the_skills(repo):
    cli("export", "pdf", "--dir", "theirs", "-o", "plain.zip")
    with zipfile.ZipFile("plain.zip") as plain, zipfile.ZipFile("pdf.zip") as fuller:
        assert fuller.namelist() == [*plain.namelist(), ORIGINS]
    cli("install", "pdf.zip")
    assert (lock()["skills"]["pdf"]["source"], states()) == ("./pdf.zip", {"pdf": "clean"})
    assert refusal("export", "pdf", "--origin", "--for", "claude", status=2)["code"] == "usage"


def test_a_false_or_malformed_claim_is_refused(repo):
    assert refusal("import", forged(digest=f"sha256:{'0' * 64}"))["code"] == "digest-mismatch"
    assert refusal("import", forged(path="../x"))["code"] == "invalid-lock"
    assert refusal("import", forged(source="ext::sh -c x"))["code"] == "invalid-source"
    assert refusal("import", forged(ref="--upload-pack=x"))["code"] == "invalid-source"


def test_a_local_or_unreachable_origin_is_not_followed(repo):
    shutil.copytree(repo.path, ".clone")
    paths = [str(repo.path), ".clone", repo.path.as_uri(), f"FILE{repo.path.as_uri()[4:]}"]
    for at, source in enumerate([*paths, "github:acme/absent"]):
        result = data("import", forged(source=source), "--dir", at)
        assert codes(result) == ["origin-not-followed"]
        assert lock(str(at))["skills"]["pdf"]["source"] == "./forged.zip"
    assert codes(data("export", "pdf", "--origin", "--dir", 0, "-f")) == ["origin-not-followed"]
    assert ORIGINS.encode() not in Path("pdf.zip").read_bytes()


@pytest.mark.parametrize("allowed", ["local", "github:acme/*"])
def test_both_the_zip_and_the_origin_must_pass_the_policy(repo, allowed):
    write(STORE, {"skillctl.toml": f'[policy]\nallow = ["{allowed}"]\n'})
    assert refusal("import", "pdf.zip", status=3)["code"] == "policy"


@pytest.mark.parametrize("flags", [["--always"], []])
def test_the_skill_inherits_no_trust(repo, flags):
    cli("install", "acme/kit")
    write(STORE, pdf("mine", under="pdf"))
    cli("trust", "pdf", *flags)
    assert "pong" in cli("call", "ping").out
    cli("remove", "pdf")
    cli("import", "pdf.zip")
    cli("call", "ping", status=1)


def test_a_zip_that_is_gone_is_a_note_unless_its_skill_is_named():
    cli("import", make_zip("pdf.zip", pdf()))
    Path("pdf.zip").unlink()
    assert codes(data("update")) == ["gone-upstream"]
    assert data("outdated", "--check")["skills"][0]["state"] == "unknown"
    assert refusal("update", "pdf")["code"] == "source-not-found"


def test_any_source_can_replace_any_other_and_the_edits_stay(github):
    cli("import", make_zip("pdf.zip", pdf()))
    Path("pdf.zip").unlink()
    write(STORE, pdf("mine", under="pdf"))
    make_zip("pdf-v2.zip", pdf(last="v2", under="pdf"))
    assert "update pdf --source pdf-v2.zip" in refusal("import", "pdf-v2.zip")["hint"]
    repo = github("acme/kit", pdf(last="git") | skills("other"))
    write("lib", pdf(last="folder"))
    for source, last in (("pdf-v2.zip", "v2"), ("./lib", "folder"), ("acme/kit", "git")):
        assert "now from" in cli("update", "pdf", "--source", source).out
        assert body() == ["mine", last]
    assert lock()["skills"]["pdf"]["commit"] == repo.head
    assert names("update", "pdf", "--source", "acme/kit", key="unchanged") == ["pdf"]
    cli("undo")
    assert (body(), lock()["skills"]["pdf"]["source"]) == (["mine", "folder"], "./lib")


def test_a_skill_that_moves_leaves_the_library_that_was_followed(github):
    github("acme/kit", pdf() | skills("other"))
    github("me/fork", pdf(last="fork"))
    cli("install", "acme/kit", "--follow")
    cli("update", "pdf", "--source", "me/fork")
    assert names("update", key="unchanged") == ["other", "pdf"]


def test_a_new_source_that_conflicts_or_lacks_the_skill_changes_nothing():
    cli("install", write("old", pdf()))
    write(STORE, pdf("mine", under="pdf"))
    write("new", pdf("theirs"))
    assert refusal("update", "pdf", "--source", "new")["code"] == "conflict"
    write("other", skills("a", "b"))
    assert refusal("update", "pdf", "--source", "other")["code"] == "not-found"
    assert refusal("update", "--source", "new", status=2)["code"] == "usage"


def test_a_project_points_at_the_global_store(home, monkeypatch):
    cli("install", write("lib", pdf()).absolute(), "-g")
    for command in ("show", "outdated", "update"):
        assert "-g" in refusal(command, "pdf")["hint"]
    shutil.rmtree(home / ".skills")
    library = Path("lib").absolute()
    monkeypatch.chdir(home)
    assert "global store" in cli("install", library).err


def test_near_misses_get_the_right_guess_or_none():
    assert "'kiro-cli'" in refusal("link", "kiro")["hint"]
    assert "Did you mean" not in refusal("edit", status=2)["hint"]
    assert "'install'" in refusal("instal", status=2)["hint"]
    cli("install", write("lib", pdf()))
    assert names("update", "--all", key="unchanged") == ["pdf"]
