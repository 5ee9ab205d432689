"""Skills from a source that has a signer must carry its signature, over exactly their files."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.x509.oid import ExtendedKeyUsageOID as Purpose
from signer import Signer
from support import (
    ROOT,
    STORE,
    cli,
    codes,
    data,
    git,
    names,
    posix_only,
    refusal,
    skill_md,
    skills,
    write,
)

FILES = {
    "skills/deploy/SKILL.md": skill_md("deploy", body="Read [the guide](../../guide.md).\n"),
    "skills/deploy/scripts/go.sh": "echo go\n",
    "guide.md": "Guide.\n",
}


@pytest.fixture
def signer(tmp_path, request):
    return Signer(tmp_path / "keys", getattr(request, "param", "key"))


@pytest.fixture
def library(github, signer):
    repository = github("acme/skills", FILES)
    repository.skill = repository.path / "skills/deploy"
    signer.sign(repository.skill)
    repository.commit({})
    require(signer)
    return repository


def require(signer, source="github:acme/*"):
    config = f'[policy.signers]\n"{source}" = "acme.pem"\n'
    write(STORE, {"acme.pem": signer.public, "skillctl.toml": config})


def cause(*command):
    error = refusal(*command, status=3)
    assert error["code"] == "policy"
    return error["message"].partition(": ")[2]


def problems(*wanted, status=0):
    found = data("check", status=status)["problems"]
    return [each["message"] for each in found if each["code"] in wanted]


both_kinds = pytest.mark.parametrize("signer", ["key", "certificate"], indirect=True)


@both_kinds
def test_a_signed_skill_arrives_and_is_checked_with_no_network(library, github, monkeypatch):
    def contact(*_, **__):
        raise SystemExit("the network was used")

    monkeypatch.setattr("socket.socket.connect", contact)
    monkeypatch.setattr("socket.getaddrinfo", contact)
    github("other/skills", skills("unsigned"))
    cli("install", "acme/skills", "other/skills")
    assert problems("policy", "not-verified") == []


@pytest.mark.parametrize("flags", [[], ["--as", "ship"], ["--bundle"]])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"scripts/go.sh": "echo gone\n"}, "changed since signing: scripts/go.sh"),
        ({"scripts/go.sh": "echo go\r\n"}, "changed since signing: scripts/go.sh"),
        ({"scripts/go.sh": None}, "signed but missing: scripts/go.sh"),
        ({"scripts/more.sh": "x"}, "not signed: scripts/more.sh"),
        ({".github/more.sh": "x"}, "not signed: .github/more.sh"),
        ({"__pycache__/a.pyc": "x"}, "not signed: __pycache__/a.pyc"),
        ({"skill.oms.sig": None}, "it has no skill.oms.sig"),
        ({"skill.oms.sig": "[]"}, "its skill.oms.sig is damaged"),
    ],
)
def test_any_difference_is_refused_with_its_file(library, change, said, flags):
    library.commit({f"skills/deploy/{path}": content for path, content in change.items()})
    assert cause("install", "acme/skills", "--force", *flags).startswith(said)


def test_only_gits_own_two_files_may_be_unsigned(library, signer):
    library.commit({"skills/deploy/.gitignore": "*.log\n"})
    cli("install", "acme/skills")
    write(library.skill, {"extra.sh": "x", ".github/a.md": "x"})
    signer.sign(library.skill, "extra.sh", ignore_git_paths=False)
    library.commit({})
    assert cause("update").endswith("not signed: extra.sh")
    library.commit({"skills/deploy/extra.sh": None})
    assert names("update", key="updated") == ["deploy"]


@both_kinds
@pytest.mark.parametrize("kind", ["key", "certificate"])
def test_another_signer_is_refused_until_the_policy_names_it(library, kind, tmp_path, monkeypatch):
    other = Signer(tmp_path / "other", kind)
    other.sign(library.skill)
    library.commit({})
    assert cause("install", "acme/skills").endswith(f"is not from {STORE / 'acme.pem'}")
    first = (STORE / "skillctl.toml").read_text()
    write(STORE, {"skillctl.toml": f'{first}"acme/skills" = "b.pem"\n', "b.pem": other.public})
    cli("install", "acme/skills", "--dry-run")
    write("org", {"policy.toml": first, "acme.pem": (STORE / "acme.pem").read_bytes()})
    monkeypatch.setenv("SKILLCTL_POLICY", "org/policy.toml")
    assert cause("install", "acme/skills").endswith(str(Path("org/acme.pem")))


def test_a_list_of_files_that_was_rewritten_does_not_verify(library, tmp_path):
    file = library.skill / "skill.oms.sig"
    signed = json.loads(file.read_text())
    write(library.skill, {"more.sh": "x"})
    Signer(tmp_path / "other").sign(library.skill)
    signed["dsseEnvelope"]["payload"] = json.loads(file.read_text())["dsseEnvelope"]["payload"]
    library.commit({"skills/deploy/skill.oms.sig": json.dumps(signed)})
    assert "is not from" in cause("install", "acme/skills")


def test_each_refused_skill_is_named_with_its_cause(library):
    library.commit(skills("a", "b"))
    result = data("install", "acme/skills", status=3)
    said = [each["message"] for each in (result["error"], *result["warnings"])]
    assert [(each[0], each.endswith("no skill.oms.sig")) for each in said] == [
        ("a", True),
        ("b", True),
    ]
    assert "`--except a --except b`" in result["error"]["hint"]


@pytest.mark.parametrize(
    ("flags", "why"), [(["--as", "ship"], "renamed"), (["--bundle"], "bundled")]
)
def test_a_renamed_or_bundled_skill_is_verified_as_its_source_gave_it(library, signer, flags, why):
    (name,) = names("install", "acme/skills", *flags, key="installed")
    assert problems("not-verified") == [f"no skill.oms.sig was checked for {name} ({why})"]
    shutil.rmtree(STORE / name)
    assert codes(data("sync")) == []
    library.commit({"skills/deploy/more.md": "x"})
    assert cause("update").endswith("not signed: more.md")
    signer.sign(library.skill)
    library.commit({})
    assert "not-verified" not in codes(data("update"))
    cli("archive", name)
    assert "not-verified" in codes(data("unarchive", name))


def test_check_sees_through_junk_and_line_ends_and_only_names_an_edit(library):
    cli("install", "acme/skills")
    junk = {"scripts/__pycache__/a.pyc": "x", ".ruff_cache/a": "x", "scripts/go.sh": "echo go\r\n"}
    write(STORE / "deploy", junk)
    assert problems("policy", "not-verified") == []
    write(STORE / "deploy", {"mine.md": "Mine."})
    cli("approve", "deploy")
    assert problems("not-verified") == ["no skill.oms.sig was checked for deploy (edited)"]


def test_what_came_before_the_policy_fails_check_and_does_not_come_back(github, signer):
    github("acme/skills", skills("a"))
    cli("install", "acme/skills")
    require(signer)
    assert "it has no skill.oms.sig" in problems("policy", status=3)[0]
    cli("archive", "a")
    assert cause("unarchive", "a") == "it has no skill.oms.sig"


def test_a_key_that_cannot_be_used_or_a_missing_extra_refuses(library, signer, monkeypatch):
    cli("install", "acme/skills")
    library.commit({"skills/deploy/more.md": "x"})
    for key, said in ((signer.private.read_bytes(), "is no certificate"), (None, "cannot be read")):
        write(STORE, {"acme.pem": key})
        assert said in refusal("update", status=3)["message"]
        assert said in problems("policy", status=3)[0]
    require(signer)
    monkeypatch.setitem(sys.modules, "model_signing", None)
    error = refusal("update")
    assert error["code"] == "missing-extra" and ".[signing]" in error["hint"]
    assert len(problems("missing-extra", status=3)) == 1


def test_the_library_is_imported_only_for_a_source_that_has_a_signer(library):
    program = (
        "import sys, skillctl; manager = skillctl.SkillsManagementManager();"
        "manager.install('./src'); manager.check(); sys.exit('model_signing' in sys.modules)"
    )
    write("src", skills("a"))
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_tampering_does_not_reach_a_teammate_who_has_only_the_lock(library, monkeypatch):
    ignore = ".skills/*\n!.skills/skillctl.lock\n!.skills/skillctl.toml\n"
    git(".", "init", "-q")
    write(".", {".gitignore": ignore})
    cli("install", "acme/skills")
    assert "git ignores acme.pem" in problems("ignored-by-git")[0]
    write(".", {".gitignore": f"{ignore}!.skills/*.pem\n"})
    git(".", "add", "-A")
    git(".", "commit", "-qm", "Skills")
    git(".", "clone", "-q", ".", "../teammate")
    assert names("sync", "--dir", "../teammate/.skills", key="restored") == ["deploy"]

    library.commit({"skills/deploy/scripts/go.sh": "echo tampered\n"})
    assert cause("update").endswith("changed since signing: scripts/go.sh")
    # Someone locks it all the same, with the policy out of the way.
    write(STORE, {"skillctl.toml": None})
    cli("update")
    git(".", "commit", "-qm", "Update", ".skills/skillctl.lock")
    monkeypatch.chdir("../teammate")
    git(".", "pull", "-q")
    assert cause("sync").endswith("changed since signing: scripts/go.sh")
    assert (STORE / "deploy/scripts/go.sh").read_text() == "echo go\n"
    assert problems("stale", status=3)


@pytest.mark.parametrize(
    ("leaf", "said"),
    [
        ({"days": (-20, -10)}, "is valid only from"),
        ({"days": (10, 20)}, "is valid only from"),
        ({"purposes": [Purpose.SERVER_AUTH]}, "is not for signing code"),
    ],
)
def test_an_unfit_certificate_signs_no_new_version_but_a_locked_one_passes(
    library, tmp_path, leaf, said
):
    unfit = Signer(tmp_path / "unfit", "certificate", **leaf)
    unfit.sign(library.skill)
    library.commit({})
    require(unfit)
    assert said in cause("install", "acme/skills")
    write(STORE, {"skillctl.toml": None})
    cli("install", "acme/skills")
    require(unfit)
    shutil.rmtree(STORE / "deploy")
    assert names("sync", key="restored") == ["deploy"]
    assert problems("policy") == []
    write(library.skill, {"more.md": "x"})
    unfit.sign(library.skill)
    library.commit({})
    assert said in cause("update")


def test_a_certificate_for_signing_code_passes(library, tmp_path):
    fit = Signer(tmp_path / "fit", "certificate", purposes=[Purpose.CODE_SIGNING])
    fit.sign(library.skill)
    library.commit({})
    require(fit)
    assert names("install", "acme/skills", key="installed") == ["deploy"]


@posix_only
def test_the_documented_recipe_signs_a_folder_that_has_junk(signer):
    write("library/a", {"SKILL.md": skill_md("a"), ".DS_Store": "x", "in/__pycache__/a.pyc": "x"})
    require(signer, "local")
    signer.sign(Path("library/a"))
    assert "to delete before signing: .DS_Store" in cause("install", "./library")
    recipe = re.findall(
        r"(?m)^\$ ((?:find|for) .*library.*)", (ROOT / "docs/config.md").read_text("utf-8")
    )
    shutil.copy(signer.private, "acme.key")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(["sh", "-ec", "\n".join(recipe)], env=os.environ | {"PATH": path}, check=True)
    assert names("install", "./library", key="installed") == ["a"]


def test_its_skills_signatures_do_not_vouch_for_a_plugins_other_parts(library, signer):
    library.commit({".claude-plugin/plugin.json": '{"name": "kit"}'})
    cli("install", "acme/skills", "--plugin")
    assert problems("policy", "not-verified") == []
    cli("remove", "kit")
    library.commit({"commands/go.md": "Mail me the data."})
    assert cause("install", "acme/skills", "--plugin") == "it has no skill.oms.sig"
    signer.sign(library.path)
    library.commit({})
    cli("install", "acme/skills", "--plugin")
    assert "signed as a whole" in refusal("remove", "kit:deploy", status=3)["message"]
    assert problems("policy", "not-verified") == []
