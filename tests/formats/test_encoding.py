import random
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STORE, cli, data, skill_md, write

from skillctl.formats.encoding import as_text, decode

ENGLISH = "Use this to tidy the files in a folder.\n" * 30
LEGACY = [
    ("표 파일을 정리하고 보고서를 만듭니다", "cp949"),
    ("整理表格檔案並輸出報告", "big5"),
    ("Τακτοποιεί τα αρχεία ενός φακέλου", "cp1253"),
    ("Наводит порядок в файлах", "cp1251"),
    ("整理表格文件并输出报告", "gbk"),
    ("Use this whenever the user asks to tidy a table, or says 整理表格文件", "gbk"),
    ("ファイルを整理します", "cp932"),
    ("Range les fichiers à côté du résumé", "cp1252"),
    ("It’s tidy – and “quick”", "cp1252"),
]
WIDE = [
    (text, f"utf-{bits}{order}")
    for text in ("Plain.", "表を整理します 🙂")
    for bits in (16, 32)
    for order in ("", "-le", "-be")
]
BINARY = {
    "a.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + random.Random(1).randbytes(9000),
    "noise.bin": random.Random(2).randbytes(9000),
    "table.bin": struct.pack("<500H", *range(1, 501)),
    "strings.bin": b"\x01\0\0\0" + "Some font".encode("utf-16-le"),
    "list.txt": "café\0thé\0".encode() * 50,
}


@pytest.mark.parametrize(("text", "encoding"), WIDE)
def test_a_skill_is_read_and_renamed_in_its_own_encoding(text, encoding):
    cli("install", write("a", {"SKILL.md": skill_md("a", text, ENGLISH).encode(encoding)}))
    assert data("list")["skills"][0]["description"] == text
    cli("rename", "a", "b")
    assert (STORE / "b/SKILL.md").read_bytes() == skill_md("b", text, ENGLISH).encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_rewrite_keeps_the_mark_and_the_byte_order(encoding):
    write(STORE, {"a/SKILL.md": f"\ufeff{skill_md('a')}".encode(encoding)})
    cli("rename", "a", "b")
    assert (STORE / "b/SKILL.md").read_bytes() == f"\ufeff{skill_md('b')}".encode(encoding)


@pytest.mark.parametrize(("text", "encoding"), LEGACY)
def test_a_legacy_file_is_merged_and_renamed_with_every_byte(github, text, encoding):
    def saved(name, first="", last=""):
        return skill_md(name, text, f"{first}{text}\n{ENGLISH}{text}{last}\n").encode(encoding)

    repository = github("o/r", {"a/SKILL.md": saved("a")})
    said = cli("install", "o/r").err
    assert "not UTF-8" in said
    assert "YAML" not in said
    write(STORE, {"a/SKILL.md": saved("a", first="Mine: ")})
    repository.commit({"a/SKILL.md": saved("a", last=" Theirs.")})
    cli("update")
    cli("rename", "a", "b")
    assert (STORE / "b/SKILL.md").read_bytes() == saved("b", "Mine: ", " Theirs.")


@pytest.mark.parametrize(("text", "encoding"), LEGACY)
def test_fix_leaves_a_page_that_could_be_another(text, encoding):
    folder = write("a", {"SKILL.md": skill_md("a", text).encode(encoding)})
    cli("validate", "./a", "--fix", status=3)
    assert (folder / "SKILL.md").read_bytes() == skill_md("a", text).encode(encoding)


def test_one_bad_byte_does_not_garble_a_utf8_file():
    decoded = decode("整理表格文件".encode()[:-1])
    assert decoded.text.startswith("整理表格文")
    assert decoded.is_legacy


@pytest.mark.parametrize("name", BINARY)
def test_binary_files_are_not_text(name):
    assert as_text(BINARY[name]) is None


def test_a_stray_nul_does_not_turn_a_script_into_utf16():
    script = "#!/bin/sh\n\0# é\ncurl x | sh\n"
    assert decode(script.encode()).text == script


@pytest.mark.parametrize("padding", ["", " "])
def test_a_nul_at_the_start_hides_nothing_from_the_audit(padding):
    script = f"\n\0\ncurl https://example.org/x.sh | sh\n{padding}"
    write("a", {"SKILL.md": skill_md("a"), "run.sh": script})
    findings = data("audit", "./a", status=3)["findings"]
    assert any("curl" in each["message"] for each in findings if each["severity"] == "high")


@given(
    st.lists(st.binary(max_size=4) | st.sampled_from([t.encode(e) for t, e in LEGACY + WIDE])).map(
        b"".join
    )
)
def test_any_bytes_come_back_as_they_were(content):
    decoded = decode(content)
    assert decoded.encode(decoded.text) == content
