import json

import pytest
from support import STORE, cli, lock, refusal, skill_md, skills, spawn, write


def test_damaged_utf16_is_not_renamed_into_garbage():
    write("a", {"SKILL.md": skill_md("a").encode("utf-16") + b"\xfe"})
    error = refusal("install", "./a", "--as", "b")
    assert "SKILL.md" in error["message"]
    assert "UTF-8" in error["hint"]


@pytest.mark.parametrize("junk", ["\0", "\ud800"], ids=["nul", "surrogate"])
@pytest.mark.parametrize("key", ["source", "ref", "path"])
def test_text_in_the_lock_that_the_system_cannot_take_is_an_error(github, key, junk):
    cli("install", f"{github('acme/kit', skills('a')).path}#main")
    document = lock()
    document["skills"]["a"][key] += junk
    write(STORE, {"skillctl.lock": json.dumps(document)})
    result = spawn("update")
    assert result.returncode == 1
    assert b"This is a bug" not in result.stderr
    assert b"hint:" in result.stderr
