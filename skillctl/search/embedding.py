"""Sentence vectors from a small ONNX model. It needs the extra `semantic`."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from skillctl.base import report
from skillctl.base.errors import SkillError, missing_extra
from skillctl.base.userdirs import cache_dir, key_for
from skillctl.search.index import Index

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_MODEL_VARIABLE = "SKILLCTL_EMBEDDING_MODEL"
_MOST_TOKENS = 256
_BATCH = 16


def current_model() -> "Model":
    return _load(os.environ.get(_MODEL_VARIABLE) or DEFAULT_MODEL)


@cache
def _load(name: str) -> "Model":
    return Model(name)


class Model:
    def __init__(self, name: str) -> None:
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation
        except ImportError as error:
            raise missing_extra("semantic", "semantic search") from error
        try:
            # Not every model has quantized weights.
            suffix = "_quantized" if name == DEFAULT_MODEL else ""
            weights = _file(name, f"onnx/model{suffix}.onnx")
            tokenizer = Tokenizer.from_file(_file(name, "tokenizer.json"))
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            onnxruntime.disable_telemetry_events()
            self._session = onnxruntime.InferenceSession(
                weights, providers=["CPUExecutionProvider"]
            )
        # These libraries' errors have no common base.
        except Exception as error:
            raise SkillError(
                "model-unavailable",
                f"cannot load the model {name}: {str(error).partition(chr(10))[0]}",
                f"Set {_MODEL_VARIABLE} to a Hugging Face name, or to a folder with model.onnx "
                "and tokenizer.json.",
            ) from error
        self._identity = (name, os.path.getsize(weights), os.path.getmtime(weights))

    def embed(self, texts: Sequence[str]) -> Any:
        """Unit vectors, a row for each text."""
        import numpy

        # One text at a time: with padding, a vector would depend on its neighbours in the batch.
        return numpy.array([self._embed_one(text) for text in texts], dtype=numpy.float32)

    def _embed_one(self, text: str) -> Any:
        import numpy

        row = numpy.array([self._tokenizer.encode(text[: _MOST_TOKENS * 12]).ids], numpy.int64)
        known = {
            "input_ids": row,
            "attention_mask": numpy.ones_like(row),
            "token_type_ids": numpy.zeros_like(row),
        }
        inputs = {each.name: known[each.name] for each in self._session.get_inputs()}
        states = self._session.run(None, inputs)[0][0]
        vector = states.mean(axis=0) if states.ndim == 2 else states
        return vector / (numpy.linalg.norm(vector) or 1)

    def cached_vectors(self, index: Index, texts: Sequence[str]) -> Any:
        import numpy

        keys = [key_for(*self._identity, text) for text in texts]
        stored = dict(index.database.execute("SELECT key, value FROM vector"))
        missing = [(key, text) for key, text in zip(keys, texts, strict=True) if key not in stored]
        for start in range(0, len(missing), _BATCH):
            report.progress("Embedding skills", start, len(missing))
            batch = dict(missing[start : start + _BATCH])
            vectors = dict(zip(batch, map(bytes, self.embed(list(batch.values()))), strict=True))
            stored |= vectors
            # Saved as it goes, so that an interrupted first run is not wasted.
            with index.transaction():
                index.database.executemany("REPLACE INTO vector VALUES (?, ?)", vectors.items())
        if unused := stored.keys() - set(keys):
            with index.transaction():
                index.database.executemany(
                    "DELETE FROM vector WHERE key = ?", [(key,) for key in unused]
                )
        return numpy.array([numpy.frombuffer(stored[key], numpy.float32) for key in keys])


def _file(model: str, name: str) -> str:
    folder = Path(model).expanduser()
    if folder.is_dir():
        return str(folder / name if (folder / name).exists() else folder / Path(name).name)
    # Once it is here, no search waits for the network, or for the hub's library to load.
    folder = cache_dir() / "models" / key_for(model)
    if not (folder / name).exists():
        from huggingface_hub import hf_hub_download

        report.yield_terminal()
        hf_hub_download(model, name, local_dir=folder)
    return str(folder / name)
