"""A revoked version is refused wherever it arrives, and fails `check` while it is installed."""

import json
import shutil
from pathlib import Path

import pytest
from support import STORE, cli, codes, data, git, lock, names, refusal, skill_md, skills, write

REASON = "It drops the production database"
BODY = "Read [the guide](../../guide.md).\n\nOne.\nTwo.\nThree.\nFour.\n"
BAD = {"skills/deploy/SKILL.md": skill_md("deploy", body=BODY), "guide.md": "Guide.\n"}
FIXED = {"skills/deploy/backup.md": "Back up first.\n"}
FORMS = {"plain": [], "renamed": ["--as", "ship"], "bundled": ["--bundle"]}
FORMS["both"] = FORMS["renamed"] + FORMS["bundled"]
each_form = pytest.mark.parametrize("flags", FORMS.values(), ids=FORMS)


@pytest.fixture
def library(github):
    repository = github("acme/skills", BAD | skills("other"))
    repository.bad = data("show", "acme/skills@deploy")["digest"]
    return repository


def revoke(digest, file=STORE / "skillctl.toml"):
    write(".", {file: f'[policy.revoked]\n"{digest}" = "{REASON}."\n'})


def is_revoked(*command, **options):
    error = refusal(*command, status=3, **options)
    return error["code"] == "policy" and REASON in error["message"]


def failing():
    problems = data("check", status=None)["problems"]
    return {each["skill"]: each["hint"] for each in problems if REASON in each["message"]}


@each_form
def test_install_refuses_it_in_any_form_and_from_any_source(library, flags):
    revoke(library.bad)
    assert is_revoked("install", "acme/skills@deploy", "--force", *flags)
    assert is_revoked("install", library.path, "--skill", "deploy", *flags)


def test_the_refusal_says_how_to_install_the_rest_and_no_approval_lifts_it(library):
    revoke(library.bad)
    cli("approve", "deploy", "--digest", library.bad)
    hint = refusal("install", "acme/skills", status=3)["hint"]
    assert names("install", "acme/skills", *hint.split("`")[1].split(), key="installed") == [
        "other"
    ]


def test_zips_links_and_other_tools_folders_do_not_bring_it(library):
    cli("install", "acme/skills@deploy")
    cli("export", "deploy", "-o", "plain.zip")
    write(STORE, {"deploy/mine.md": "Mine."})
    cli("export", "deploy", "--origin", "-o", "edited.zip")
    cli("remove", "deploy")
    revoke(library.bad)
    assert is_revoked("import", "plain.zip") and is_revoked("import", "edited.zip")
    assert is_revoked("import", "-", "--as", "ship", stdin=Path("plain.zip").read_bytes())
    assert is_revoked("install", "-e", library.path / "skills/deploy")
    shutil.copytree(library.path / "skills/deploy", ".claude/skills/deploy")
    assert REASON in data("migrate", status=3)["failed"][0]["message"]
    cli("link", "claude-code")
    assert failing() == {"deploy": "Delete it."}


@each_form
@pytest.mark.parametrize("is_git", [True, False])
def test_what_is_installed_fails_check_and_cannot_spread(library, flags, is_git, home):
    source = "acme/skills" if is_git else library.path
    (name,) = names("install", source, "--skill", "deploy", *flags, key="installed")
    assert data("show", name)["digest"] == library.bad
    cli("disable", name)
    revoke(library.bad)
    assert is_revoked("install", source, "--skill", "deploy", *flags)
    write(STORE, {f"{name}/mine.md": "Mine."})
    for command in (["copy", name], ["rename", name, "x"], ["enable", name], ["revert", name]):
        assert is_revoked(*command), command
    shutil.rmtree(home / "cache")
    assert list(failing()) == [name]
    cli("archive", name)
    assert failing() == {}
    assert is_revoked("unarchive", name) and is_revoked("unarchive", name, "--as", "x")
    assert (codes(data("undo")), names()) == (["policy"], [])


@each_form
def test_update_does_not_bring_it_and_leads_out_of_it(library, flags):
    (name,) = names("install", "acme/skills@deploy", *flags, key="installed")
    library.commit(FIXED)
    revoke(data("show", "acme/skills@deploy")["digest"])
    assert is_revoked("update") and failing() == {}
    revoke(library.bad)
    write(STORE, {f"{name}/mine.md": "Mine."})
    cli("update")
    assert failing() == {}
    assert (codes(data("undo"))[-1], names(), names("list", "--archived")) == ("policy", [], [name])


@pytest.mark.parametrize("recorded", [None, {f"sha256:{'0' * 64}": f"sha256:{'1' * 64}"}])
def test_a_bundle_that_an_older_skillctl_locked_is_known_from_the_cache(library, recorded):
    cli("install", "acme/skills@deploy", "--bundle")
    document = lock()
    del document["skills"]["deploy"]["unbundled"]
    document["skills"]["deploy"] |= {"unbundled": recorded} if recorded else {}
    write(STORE, {"skillctl.lock": json.dumps(document)})
    assert data("show", "deploy")["digest"] == library.bad
    revoke(f"sha256:{'1' * 64}")
    assert failing() == {}
    revoke(library.bad)
    assert list(failing()) == ["deploy"]


def test_an_organisation_revokes_a_hand_written_skill(monkeypatch):
    write(STORE, skills("own", under="."))
    revoke(data("show", "own")["digest"], "org.toml")
    assert failing() == {}
    monkeypatch.setenv("SKILLCTL_POLICY", "org.toml")
    assert list(failing()) == ["own"] and is_revoked("copy", "own")
    cli("remove", "own")
    assert failing() == {}


@each_form
def test_it_is_revoked_and_replaced_for_a_teammate_who_has_only_the_lock(
    library, flags, monkeypatch
):
    def publish():
        git("../project", "add", "-A")
        git("../project", "commit", "-qm", "Skills")
        git(".", "pull", "-q")

    git(".", "init", "-q")
    write(".", {".gitignore": ".skills/*\n!.skills/skillctl.lock\n!.skills/skillctl.toml\n"})
    (name,) = names("install", "acme/skills@deploy", *flags, key="installed")
    git(".", "add", "-A")
    git(".", "commit", "-qm", "Skills")
    git(".", "clone", "-q", ".", "../teammate")
    monkeypatch.chdir("../teammate")
    cli("sync")

    revoke(library.bad, "../project/.skills/skillctl.toml")
    publish()
    assert f"skillctl update {name}" in failing()[name]
    git(".", "clone", "-q", ".", "../newcomer")
    result = data("sync", "--dir", "../newcomer/.skills", status=3)
    assert result["restored"] == [] and REASON in result["failed"][0]["message"]

    library.commit(FIXED)
    cli("update", "--dir", "../project/.skills")
    publish()
    assert failing() == {name: "Run `skillctl sync`."}
    cli("sync")
    cli("check")
    assert (STORE / name / "backup.md").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            '[policy.revoked]\ndeploy = "Bad."',
            "line 2: 'deploy' in [policy.revoked] is not a digest",
        ),
        (f'[policy.revoked]\n"sha256:{"0" * 64}" = true', "is not a text"),
        ('[policy]\nrevoked = ["a"]', "line 2: 'revoked' in [policy] is not a table"),
        ('[policy.signers]\n"acme/*" = ["a.pem"]', "line 2: 'acme/*' in [policy.signers] is not a"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line(text, said):
    write(STORE, {"skillctl.toml": text})
    assert said in refusal("install", write("src", skills("a")))["message"]
