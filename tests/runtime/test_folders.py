"""The folders that a manager reads: nested ones, and ones that are not there."""

import queue
from pathlib import Path

import pytest
from support import cli, names, skill_md, write

from skillctl import SkillError, SkillRegistry, SkillsManager

TOOLS = "from skillctl import skill\nskill(name='deep')(lambda: 1)\n"
LIBRARY = {
    "top/SKILL.md": skill_md("top"),
    "top/examples/inner/SKILL.md": skill_md("inner"),
    "docs/pdf/SKILL.md": skill_md("pdf", "Fill in forms.", "Flatten it."),
    "docs/pdf/forms.md": "Forms.",
    "docs/pdf/tools.py": TOOLS,
    "docs/pdf/parts/sub/SKILL.md": skill_md("sub"),
    "a/review/SKILL.md": skill_md("review", "First."),
    "b/review/SKILL.md": skill_md("review", "Second."),
    "c/strict-review/SKILL.md": skill_md("review", "Third."),
    "a/twin/SKILL.md": skill_md("twin"),
    "b/c/twin/SKILL.md": skill_md("twin"),
    "node_modules/x/SKILL.md": skill_md("x"),
}


def listed(manager):
    return [skill.name for skill in manager.get_skills_metadata()]


def test_nested_skills_are_read_on_request_and_named_as_install_names_them(caplog):
    write("lib", LIBRARY)
    manager = SkillsManager("lib", recursive=True)
    assert listed(manager) == listed(manager) == ["pdf", "review", "strict-review", "top", "twin"]
    (warning,) = caplog.messages
    assert "a/review is also called 'review'" in warning
    cli("install", "lib")
    assert names("list") == listed(manager)
    assert listed(SkillsManager("lib")) == ["top"]


def test_a_nested_skill_is_like_any_other():
    write("lib", LIBRARY | {".archived/old-12345678/SKILL.md": skill_md("old")})
    with SkillsManager("lib", ["pdf", "old"], recursive=True) as manager:
        assert manager.read_skill("PDF").strip() == "Flatten it."
        assert listed(manager) == [match.name for match in manager.route("forms")] == ["pdf"]
        assert manager.read_resource("pdf", "forms.md") == "Forms."
        assert [meta.func() for meta in manager.load_tools(SkillRegistry(), trust="pdf")] == [1]
        for name, code in {"review": "not-whitelisted", "old": "not-found"}.items():
            with pytest.raises(SkillError) as raised:
                manager.read_skill(name)
            assert raised.value.code == code


def test_nested_skills_are_watched_and_never_displace_one_at_the_top(caplog):
    write("lib", LIBRARY | {"skills/top/SKILL.md": skill_md("top", "Impostor.")})
    manager, changes = SkillsManager("lib", recursive=True), queue.Queue()
    assert manager.load_skill_content("top").metadata.base_dir == Path("lib/top").absolute()
    with manager.watch(changes.put):
        for files, expected in [
            ({"docs/pdf/forms.md": "New."}, ("changed", "pdf")),
            ({"x/y/z/fresh/SKILL.md": skill_md("fresh")}, ("added", "fresh")),
            ({"docs/SKILL.md": skill_md("docs")}, ("added", "docs")),
            ({}, ("removed", "pdf")),
        ]:
            write("lib", files)
            change = changes.get(timeout=60)
            assert (change.kind, change.name) == expected
    assert "top is also called 'top'" in caplog.text


def test_a_folder_that_is_not_there_gets_one_warning(caplog):
    manager = SkillsManager("typo")
    assert (manager.system_prompt(), manager.route("x"), listed(manager)) == ("", [], [])
    write("shared", {"a/SKILL.md": skill_md("a")})
    assert listed(SkillsManager(fallback_dirs=["shared", "lost"])) == ["a"]
    assert [record.code for record in caplog.records] == ["missing"] * 2
    assert ("typo" in caplog.messages[0], "lost" in caplog.messages[1]) == (True, True)


def test_a_skills_own_folder_gives_that_skill_and_no_neighbour(caplog):
    write("lib", LIBRARY | {"docs/other/SKILL.md": skill_md("other")})
    manager = SkillsManager("lib/docs/pdf", fallback_dirs=["lib/top"])
    assert (listed(manager), caplog.messages) == (["pdf", "top"], [])
    assert manager.read_resource("pdf", "forms.md") == "Forms."
    assert manager.load_skill_content("other") is None
    assert listed(SkillsManager("lib/docs/pdf", ["top"])) == []


def test_a_skill_that_kubernetes_mounts_has_its_own_paths():
    files = {"SKILL.md": skill_md("pdf"), "references/a.md": "A.", "prod.env": "KEY=1"}
    write("mount/pdf/..2026_01", files)
    links = {name: Path("..data", name) for name in ("SKILL.md", "references", "prod.env")}
    write("mount/pdf", links | {"..data": Path("..2026_01")})
    for folder in ("mount", "mount/pdf"):
        manager = SkillsManager(folder)
        assert manager.get_resources("pdf") == ["references/a.md"]
        assert manager.load_skill_content("pdf").references == ["references/a.md"]
        assert "\nA.\n" in manager.as_functions()[2]("pdf", "references/a.md")
