"""Runs a sentence encoder with onnxruntime: tokenizes, batches by length, and pools."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from lockgate.core.errors import ModelError, describe
from lockgate.isolation.halt import present
from lockgate.models.embedder import Vectors
from lockgate.models.hub.files import Files, Kind, fetch
from lockgate.models.hub.pins import DEFAULT_EMBEDDER, EMBEDDERS
from lockgate.models.hub.source import Source

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_POOLING, _LENGTH, _PROMPTS = "1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json"
_POOLING_MODES = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
# The default was trained on this many, which its ONNX export does not say.
_DEFAULTS_TOKENS, _USUAL_TOKENS = 256, 512
# Larger batches fall out of the processor's cache, and are slower.
_BATCH_TOKENS = 1024
_TEXTS_AT_ONCE = 2048
_LONGEST_TOKEN = 100


def _choose(source: Source, names: Collection[str]) -> list[str]:
    weights = next((name for name in _WEIGHTS if name in names), None)
    if weights is None or "tokenizer.json" not in names:
        raise ModelError(
            f"{source} has no {'tokenizer.json' if weights else _WEIGHTS[0]}, and local embeddings run only from ONNX "
            f"weights with that tokenizer file. Choose an ONNX export, such as {DEFAULT_EMBEDDER}."
        )
    if any(name.startswith("2_Dense/") for name in names):
        raise ModelError(f"{source} has a dense layer outside its ONNX weights. Choose a model that has none.")
    return [weights, "tokenizer.json", *(name for name in (_POOLING, _LENGTH, _PROMPTS) if name in names)]


KIND = Kind(EMBEDDERS, _choose)


class Encoder:
    """A loaded model. Any number of threads may use it at once."""

    def __init__(self, source: Source) -> None:
        runtime = _runtime()  # Before the download, which would be in vain without it.
        files = self._files = fetch(source, KIND)
        usual = _DEFAULTS_TOKENS if source.repository == DEFAULT_EMBEDDER else _USUAL_TOKENS
        self._max_tokens = files.json(_LENGTH).get("max_seq_length") or usual
        self._prompts = files.json(_PROMPTS).get("prompts") or {}
        self._modes = [key for key, on in files.json(_POOLING).items() if key.startswith("pooling_mode_") and on]
        tokenizer = files.text("tokenizer.json")
        try:
            self._tokenizer = Tokenizer.from_str(tokenizer)
            self._session = _open(runtime, files)
        except Exception as error:  # Neither library has an error class of its own to catch.
            raise files.unusable(describe(error).rstrip(".")) from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a document is text.
        self._inputs = [given.name for given in self._session.get_inputs()]
        outputs = [made.name for made in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def prefix(self, query: bool) -> str:
        """What the model's authors put before a query, or before a document."""
        names = ("query",) if query else ("document", "passage")
        return next((str(self._prompts[name]) for name in names if self._prompts.get(name)), "")

    def room(self, max_tokens: int | None) -> int:
        """How many of a text's own tokens fit beside the special ones."""
        return max(int(max_tokens or self._max_tokens) - self._tokenizer.num_special_tokens_to_add(False), 1)

    def count(self, text: str) -> int:
        """How many tokens a text has."""
        return len(self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False))

    def encode(self, texts: Sequence[str], pooling: str | None, max_tokens: int | None) -> Vectors:
        """One row for each text, in their order. If the calling run ends, so does this, at the next batch."""
        pooling, halt = pooling or self._own_pooling(), present.get(None)
        rows: dict[int, Vectors] = {}
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            tokens = self._tokenize(texts[start : start + _TEXTS_AT_ONCE], self.room(max_tokens))
            for batch in batches([len(ids) for ids in tokens]):
                if halt is not None:
                    halt.check()
                vectors = self._run([tokens[index] for index in batch], pooling)
                rows |= {start + index: vector for index, vector in zip(batch, vectors, strict=True)}
        return np.stack([rows[index] for index in range(len(texts))])

    def _own_pooling(self) -> str:
        if len(self._modes) > 1 or not _POOLING_MODES.keys() >= set(self._modes):
            raise self._files.unusable(f"it pools by {' and '.join(self._modes)}, and only mean and cls are supported")
        return _POOLING_MODES[self._modes[0]] if self._modes else "mean"

    def _tokenize(self, texts: Sequence[str], room: int) -> list[list[int]]:
        tokenizer, heads = self._tokenizer, [text.lstrip()[: room * _LONGEST_TOKEN] for text in texts]
        # The tokenizer's own truncation is a setting, which embedders that share it would fight over.
        encodings = [tokenizer.encode(head, add_special_tokens=False) for head in heads]
        for encoding in encodings:
            encoding.truncate(room)
        return [tokenizer.post_process(encoding).ids for encoding in encodings]

    def _run(self, batch: Sequence[Sequence[int]], pooling: str) -> Any:
        ids = np.zeros((len(batch), max(1, *map(len, batch))), np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
        known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        try:
            (states,) = self._session.run([self._output], {name: known[name] for name in self._inputs if name in known})
        except Exception as error:
            raise ModelError(
                f"{self._files.source} failed on {ids.shape[1]} tokens ({describe(error)}). "
                "Lower max_tokens, or choose a sentence encoder."
            ) from None
        if states.ndim == 2:  # It has pooled them itself.
            return states
        if pooling == "cls":
            return states[:, 0].copy()
        weights = mask.astype(np.float32)[:, None, :]
        return (weights @ states)[:, 0] / np.maximum(weights.sum(axis=2), 1)


def batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The texts' numbers in batches of like length, so that little work goes into padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _runtime() -> Any:
    # Its builds report usage to their maker unless told not to, and read this as they are imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _open(runtime: Any, files: Files) -> Any:
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised as well.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Idle threads leave the cores alone.
    weights = next(files.paths[name] for name in _WEIGHTS if name in files.paths)
    # A model can name other files to take weights from. Those were not checked, so it finds none.
    with tempfile.TemporaryDirectory() as empty:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", empty)
        return runtime.InferenceSession(weights.read_bytes(), options, providers=["CPUExecutionProvider"])
