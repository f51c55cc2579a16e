"""What a model must be, to the byte: pins that ship with Lockgate, and those in the user's lock."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from lockgate.core import lock
from lockgate.models.hub.source import Source

DEFAULT_CHAT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"

CHAT_MODELS, EMBEDDERS = "models", "embedders"
"""The lock's sections."""

COMMIT = re.compile(r"[0-9a-f]{40}")
FILE_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
"""The name of a file that stays within its model's folder."""


class File(NamedTuple):
    """A file's length and hash."""

    size: int
    sha256: str


class Pin(NamedTuple):
    """A commit, and those of its files that are loaded."""

    commit: str
    files: Mapping[str, File]


_SMOL_LM_2 = {
    "generation_config.json": File(132, "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"),
    "tokenizer.json": File(2_104_556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"),
    "tokenizer_config.json": File(3_764, "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"),
}

BUILT_IN: dict[tuple[str, str], Pin] = {
    (EMBEDDERS, DEFAULT_EMBEDDER): Pin(
        "751bff37182d3f1213fa05d7196b954e230abad9",
        {
            "onnx/model.onnx": File(90_387_606, "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"),
            "tokenizer.json": File(711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
        },
    ),
    (CHAT_MODELS, DEFAULT_CHAT_MODEL): Pin(
        "31b70e2e869a7173562077fd711b654946d38674",
        {
            "config.json": File(908, "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"),
            "model.safetensors": File(
                3_422_777_952, "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8"
            ),
            **_SMOL_LM_2,
        },
    ),
    (CHAT_MODELS, "HuggingFaceTB/SmolLM2-360M-Instruct"): Pin(
        "a10cc1512eabd3dde888204e902eca88bddb4951",
        {
            "config.json": File(846, "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee"),
            "model.safetensors": File(723_674_912, "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e"),
            **_SMOL_LM_2,
        },
    ),
    (CHAT_MODELS, "HuggingFaceTB/SmolLM2-135M-Instruct"): Pin(
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        {
            "config.json": File(861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
            "model.safetensors": File(269_060_552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
            **_SMOL_LM_2,
        },
    ),
}


def find(source: Source, section: str) -> Pin | None:
    """The pin of a model on the hub, if it has one yet."""
    pin = BUILT_IN.get((section, source.repository))
    if pin and source.revision in (None, pin.commit):
        return pin
    entry = lock.read(section).get(str(source))
    return None if entry is None else _read(source, entry)


def keep(source: Source, section: str, pin: Pin) -> Pin:
    """Put a pin in the lock, unless the model has one by now. Gives the one that stands."""
    entry = {"commit": pin.commit, "files": {name: file._asdict() for name, file in pin.files.items()}}
    with lock.editing(section) as entries:
        return _read(source, entries.setdefault(str(source), entry))


def _read(source: Source, entry: Any) -> Pin:
    try:
        pin = Pin(entry["commit"], {name: File(**file) for name, file in entry["files"].items()})
        is_whole = all(FILE_NAME.fullmatch(name) and type(file.size) is int for name, file in pin.files.items())
        if pin.files and is_whole and COMMIT.fullmatch(pin.commit):
            return pin
    except (AttributeError, KeyError, TypeError):
        pass
    raise lock.LockError(f"The entry for {source} in {lock.file()} is damaged. Remove it to pin the model anew.")
