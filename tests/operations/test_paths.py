"""Commands that only read a skill take a path, and an author's `skills/` stands in for a store."""

import zipfile
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    codes,
    data,
    git,
    names,
    refusal,
    skill_md,
    skills,
    snapshot,
    spawn,
    write,
)

CASES = '[{"query": "do a thing", "should_trigger": true}]'


@pytest.fixture
def library():
    git(Path.cwd(), "init")
    files = {"skills/a/evals/eval_queries.json": CASES, "skills/a/hi.py": "print('hi')"}
    write(".", skills("a") | skills("b", under="skills/topic") | files)
    write(".", skills("fake", under="tests/fixtures") | {"skills/shared/notes.md": "Notes."})
    before = snapshot("skills", skip=())
    yield
    assert snapshot("skills", skip=()) == before
    assert not STORE.exists()


@pytest.mark.parametrize("start", [".", "tests"])
def test_with_no_store_skills_stands_in(library, start, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.chdir(start)
        assert [data(each)["checked"] for each in ("validate", "audit")] == [2, 2]
        assert len(data("test")["cases"]) == 1
        assert names("export", "--all") == ["a", "b"]
        assert names("publish", tmp_path / "site", key="published") == ["a", "b"]


@pytest.mark.parametrize("path", ["skills/a", "./skills/a/", "{cwd}/skills/a"])
def test_each_takes_a_skills_folder(library, path):
    path = path.format(cwd=Path.cwd())
    assert [data(each, path)["checked"] for each in ("validate", "audit")] == [1, 1]
    assert [data(each, path)["name"] for each in ("show", "tree")] == ["a", "a"]
    assert cli("deps", path).status == cli("test", path).status == 0
    assert names("export", path) == names("publish", "site", path, key="published") == ["a"]


def test_run_takes_a_path(library):
    assert spawn("run", "skills/a", "hi.py", "--no-sandbox").stdout.split() == [b"hi"]


def test_a_repository_means_its_library(library):
    assert names("export", ".", "!b") == ["a"]
    assert names("export", "skills") == ["a", "b"]


def test_a_stored_skill_wins_over_a_folder_and_a_path_to_it_keeps_its_origin(tmp_path):
    cli("install", write(tmp_path / "source", skills("a")))
    write("a", {"SKILL.md": skill_md("a"), "other.md": "Other."})
    for typed, count in (("a", 1), (".skills/a", 1), ("./a", 2)):
        cli("export", typed, "--force")
        assert len(zipfile.ZipFile("a.zip").namelist()) == count
    assert refusal("export", "a", "./a", "-o", "both.zip")["code"] == "ambiguous-name"
    assert refusal("remove", "./a")["code"] == "invalid-name"


def test_to_name_a_library_is_not_to_name_its_skills():
    write(".", skills("a", "b") | {"skills/b/LICENSE": "Proprietary"})
    assert names("publish", "site", "skills", key="published") == ["a"]
    assert names("publish", "site", "skills/b", key="published") == ["b"]


@pytest.mark.parametrize("verb", ["validate", "audit"])
@pytest.mark.parametrize("typed", [[], ["."], ["skills"]])
def test_to_check_no_skill_is_no_success(verb, typed):
    write(".", {"skills/README.md": "None yet."})
    assert cli(verb, *typed, status=None).status in (1, 3)


def test_a_zip_for_claude_lacks_the_keys_that_it_refuses():
    text = skill_md("a", "Does it.\nargument-hint: <file>\nhooks:\n  Stop: x\nlicense: MIT")
    write(STORE / "a", {"SKILL.md": text, "отчёт.md": "x"})
    said = cli("export", "a", "--for", "claude").err
    assert all(each in said for each in ("argument-hint, hooks", "отчёт.md"))
    packed = zipfile.ZipFile("a.zip").read("a/SKILL.md").decode()
    assert packed == skill_md("a", "Does it.\nlicense: MIT")
    assert (STORE / "a/SKILL.md").read_text() == text


def test_many_skills_give_the_zip_that_one_writer_would():
    many = [f"s{number:03}" for number in range(120)]
    write(STORE, skills(*many, under="."))
    cli("export", "--all")
    with zipfile.ZipFile("skills.zip") as packed, zipfile.ZipFile("again.zip", "w") as again:
        again.comment = packed.comment
        for each in packed.infolist():
            again.writestr(each, packed.read(each))
        assert packed.namelist() == [f"{name}/SKILL.md" for name in many]
    assert Path("skills.zip").read_bytes() == Path("again.zip").read_bytes()


def test_publishing_again_sees_every_change(monkeypatch):
    monkeypatch.setattr("skillctl.base.stamps._FINE_TICK_NS", -(10**9))
    write(STORE, skills("a", "b", "c", under="."))
    cli("publish", "site")
    before = snapshot("site")
    Path("site/skill-pages/a.html").unlink()
    next(Path("site").glob("**/b-*.zip")).unlink()
    assert "warnings" not in data("publish", "site")
    assert snapshot("site") == before
    write(".", {"site/skill-pages/a.html": "Mine.", ".skills/b/new.md": "Fresh words."})
    assert codes(data("publish", "site")) == codes(data("publish", "site")) == ["kept"]
    assert "Fresh words." in Path("site/skill-pages/b.html").read_text(encoding="utf-8")
