import time
from pathlib import Path

import pytest
from support import FIXTURES, STORE, posix_only, skill_md, skills, write

import skillctl
from skillctl import SkillError, SkillsManagementManager, SkillsManager


def test_everything_public_can_be_imported():
    assert all(getattr(skillctl, name) is not None for name in skillctl.__all__)


def test_metadata_and_content(stocked):
    manager = SkillsManager()
    content = manager.load_skill_content("tidy-csv")
    metadata = content.metadata
    assert metadata in manager.get_skills_metadata()
    assert (metadata.version, metadata.tags, metadata.frontmatter["license"]) == (
        "1.0.0",
        ["csv", "data"],
        "MIT",
    )
    assert (metadata.base_dir, metadata.path.name) == ((STORE / "tidy-csv").absolute(), "SKILL.md")
    assert content.content.startswith("---\n")
    assert content.body.startswith("# Tidy CSV")
    assert (content.references, content.scripts) == (["references/rules.md"], ["scripts/tidy.py"])
    assert content.assets == ["assets/messy.csv"]
    assert manager.load_skill_content("release-notes").body.startswith("# Release notes")
    assert manager.load_skill_content("code-reviewer").body.startswith("You review code.")
    assert [manager.load_skill_content(name) for name in ("absent", "../x", "")] == [None] * 3


def test_every_call_sees_the_disk_as_it_is():
    manager = SkillsManager("store")
    assert manager.get_skills_metadata() == []
    for description in ("One.", "Two.", "Six."):
        write("store", {"a/SKILL.md": skill_md("a", description)})
        assert [skill.description for skill in manager.get_skills_metadata()] == [description]


@posix_only
def test_a_long_quiet_store_still_shows_each_kind_of_change():
    write("store", skills("a", "b", under=".") | {"c/SKILL.md": "", "d": Path("../elsewhere")})
    manager = SkillsManager("store")

    def seen():
        # Long enough for the manager to rely on the files' stamps.
        time.sleep(0.05)
        return {each.name: each.description for each in manager.get_skills_metadata()}

    expected = seen()
    assert list(expected) == ["a", "b"]
    for name, folder in (("a", "store/a"), ("c", "store/c"), ("d", "elsewhere"), ("e", "store/e")):
        write(folder, {"SKILL.md": skill_md(name, "New.")})
        expected[name] = "New."
        assert seen() == seen() == expected
    write("store", {"b/SKILL.md": None})
    assert list(seen()) == ["a", "c", "d", "e"]


def test_a_broken_skill_is_logged_and_hides_no_other(stocked, caplog):
    write(STORE, {"broken/SKILL.md": ""})
    assert len(SkillsManager().get_skills_metadata()) == 6
    assert "broken" in caplog.text
    assert SkillsManager().load_skill_content("broken") is None


@pytest.mark.parametrize(
    ("whitelist", "count"), [(None, 6), (["*"], 6), (["/*/"], 0), ([], 0), (["word-count"], 1)]
)
def test_whitelists(stocked, whitelist, count):
    assert len(SkillsManager(whitelist=whitelist).get_skills_metadata()) == count
    assert len(SkillsManagementManager(whitelist=whitelist).list_skills()) == count
    assert (SkillsManager(whitelist=whitelist).load_skill_content("tidy-csv") is None) == (
        count < 6
    )


def test_management_from_install_to_remove(capsys):
    manager = SkillsManagementManager()
    assert manager.install_skill(FIXTURES, skills=["tidy-csv"]) == ["tidy-csv"]
    manager.rename_skill(manager.copy_skill("tidy-csv"), "mine")
    content, structure = (
        manager.get_online_skill_content("mine"),
        manager.get_online_skill_structure("mine"),
    )
    assert "name: mine" in content
    archive_id = manager.archive_skill("mine")
    assert [(skill.name, skill.id) for skill in manager.list_archived_skills()] == [
        ("mine", archive_id)
    ]
    assert manager.get_archived_skill_content(archive_id) == content
    assert manager.get_archived_skill_structure(archive_id)["children"] == structure["children"]
    exported = manager.export_skill(archive_id, archived=True)
    assert exported == Path("mine.zip").absolute()
    assert manager.unarchive_skill(archive_id) == "mine"
    manager.remove_skill("mine")
    assert manager.import_skill(exported) == ["mine"]
    assert [skill.name for skill in manager.list_skills()] == ["mine", "tidy-csv"]
    assert capsys.readouterr() == ("", "")


def test_every_failure_is_a_skill_error():
    with pytest.raises(SkillError) as raised:
        SkillsManagementManager().remove_skill("absent")
    assert raised.value.code == "not-found"
    with pytest.raises(SkillError):
        SkillsManagementManager(write(".", {"file": ""}) / "file").install_skill(FIXTURES)
