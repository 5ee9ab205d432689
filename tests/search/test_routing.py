import os
import shutil
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STORE, cli, data, names, refusal, skill_md, skills, write

from skillctl import SkillsManager

DESCRIPTIONS = {
    "cpp-style": "Format C++ sources.",
    "csharp-style": "Format C# sources.",
    "c-style": "Format C sources.",
    "biao": "整理表格并删除重复的行。",
    "honyaku": "文書を日本語に翻訳します。",
    "it": "Ticket triage.",
}


@pytest.fixture
def manager(stocked):
    write(
        STORE, {f"{name}/SKILL.md": skill_md(name, about) for name, about in DESCRIPTIONS.items()}
    )
    return SkillsManager()


def routed(manager, query, **options):
    return [match.name for match in manager.route(query, **options)]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("my spreadsheet has duplicated rows", "tidy-csv"),
        ("formatting C++", "cpp-style"),
        ('"C#" AND (format) NOT* ^ col:umn -', "csharp-style"),
        ("请帮我整理这个表格", "biao"),
        ("この文書を翻訳して", "honyaku"),
        ("it", "it"),
        ("imperative", "commit-message"),
        ("We shipped on Friday. " * 120 + "Write release notes from the commits.", "release-notes"),
    ],
    ids=range(8),
)
def test_the_right_skill_comes_first(manager, query, best):
    assert routed(manager, query)[0] == best


@pytest.mark.parametrize("query", ["", "  ", "AND", '"', "the of and", "zeppelin"])
def test_no_match_is_an_empty_result(manager, query):
    assert data("search", query) == {"results": []}


@given(st.text(st.characters(), max_size=40))
def test_any_text_is_a_valid_query(manager, query):
    matches = manager.route(f"{query} spreadsheet rows csv", top_k=100)
    assert "tidy-csv" in [match.name for match in matches]
    assert all(match.score > 0 for match in matches)


def test_a_description_outweighs_a_body():
    files = {
        "a/SKILL.md": skill_md("a", "Other.", "invoice " * 50),
        "b/SKILL.md": skill_md("b", "Send an invoice."),
    }
    assert routed(SkillsManager(write(STORE, files)), "invoice") == ["b", "a"]


def test_filters_ties_and_matched_terms(manager):
    assert routed(manager, "format sources", top_k=2) == ["c-style", "cpp-style"]
    assert routed(manager, "format sources", top_k=1, exclude=["c-style"]) == ["cpp-style"]
    assert (
        routed(manager, "review rows", tags=["CSV"])
        == names("search", "review rows", "--tag", "csv", key="results")
        == ["tidy-csv"]
    )
    assert routed(SkillsManager(whitelist=["biao"]), "format") == []
    assert data("search", "blank", "rows", "zeppelin", "--limit", 1)["results"][0]["terms"] == [
        "rows",
        "blank",
    ]


def test_the_index_follows_the_disk_and_is_disposable(manager, home):
    time.sleep(0.05)
    assert routed(manager, "zeppelin") == []
    write(STORE, {"it/SKILL.md": skill_md("it", "Ticket triage.", "zeppelin")})
    assert routed(manager, "zeppelin") == routed(SkillsManager(), "zeppelin") == ["it"]
    cli("archive", "it")
    expected = manager.route("zeppelin format rows")
    assert "it" not in [match.name for match in expected]
    (index,) = (home / "cache/search").iterdir()
    index.write_bytes(b"garbage" * 1000)
    assert SkillsManager().route("zeppelin format rows") == expected


def test_a_source_is_ranked_before_installing(github):
    github("acme/kit", skills("a") | {"skills/b/SKILL.md": skill_md("b", body="zeppelin")})
    assert names("search", "zeppelin", "--in", "acme/kit", key="results") == ["b"]
    assert os.listdir() == []


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A real ONNX model whose only knowledge is that a spreadsheet is like a CSV."""
    import json

    import numpy
    from onnx import TensorProto, helper, numpy_helper, save

    vocabulary = {"[UNK]": 0, "csv": 1, "spreadsheet": 2, "commit": 3}
    table = numpy.array([[0, 0], [1, 0], [1, 0], [0, 1]], numpy.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "toy",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, None, 2])],
        [numpy_helper.from_array(table, "table")],
    )
    tokenizer = {
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    folder = write(
        tmp_path / "model",
        {"tokenizer.json": json.dumps({"version": "1.0", "added_tokens": []} | tokenizer)},
    )
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8),
        folder / "model.onnx",
    )
    monkeypatch.setenv("SKILLCTL_EMBEDDING_MODEL", str(folder))


def test_semantic_search_adds_meaning_to_words(manager, model):
    assert routed(manager, "spreadsheet") == []
    assert names("search", "spreadsheet", "--semantic", key="results") == ["tidy-csv"]
    assert routed(manager, "transcript", semantic=True) == ["meeting-notes"]
    assert routed(manager, "zeppelin", semantic=True) == []
    write(STORE, {"it/SKILL.md": skill_md("it", "CSV triage.")})
    assert set(routed(manager, "spreadsheet", semantic=True)) == {"it", "tidy-csv"}


def test_a_folder_without_a_model_is_explained(manager, monkeypatch):
    monkeypatch.setenv("SKILLCTL_EMBEDDING_MODEL", os.getcwd())
    assert refusal("search", "rows", "--semantic")["code"] == "model-unavailable"


def test_semantic_search_learns_from_examples(manager, model):
    cases = '[{"query": "csv", "should_trigger": %s}]'
    write(STORE, {"it/evals/a.json": cases % "true", "biao/evals/a.json": cases % "false"})
    assert set(routed(manager, "spreadsheet", semantic=True)) == {"it", "tidy-csv"}


def test_a_cached_model_needs_no_hub(manager, model, monkeypatch):
    from skillctl.base.userdirs import cache_dir, key_for
    from skillctl.search.embedding import DEFAULT_MODEL

    folder = cache_dir() / "models" / key_for(DEFAULT_MODEL)
    shutil.copytree(os.environ["SKILLCTL_EMBEDDING_MODEL"], folder)
    (folder / "onnx").mkdir(exist_ok=True)
    next(folder.rglob("model.onnx")).rename(folder / "onnx/model_quantized.onnx")
    monkeypatch.delenv("SKILLCTL_EMBEDDING_MODEL")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert routed(manager, "spreadsheet", semantic=True) == ["tidy-csv"]
    cli("cache", "clean")
    assert not folder.exists()
