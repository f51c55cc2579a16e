"""Which of a chat model's files and settings are used. Pickles, code and whatever names either are left out."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from lockgate.core.errors import ModelError
from lockgate.models.hub.files import Files, Kind
from lockgate.models.hub.pins import CHAT_MODELS
from lockgate.models.hub.source import Source

_NEEDED = ("config.json", "tokenizer.json")
_OPTIONAL = ("generation_config.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja")
_SHARD = re.compile(r"model(?:\.safetensors)?-\d+-of-\d+\.safetensors")
# These name modules to import, kernels or other models to fetch from the hub, or other files to load.
_NAMES_CODE = re.compile(
    r"^_|auto_map|custom_|implementation|kernel(?:s$|_config)|transformers_weights|backbone|pretrained"
)


def _choose(source: Source, names: Collection[str]) -> list[str]:
    weights = ["model.safetensors"] if "model.safetensors" in names else sorted(filter(_SHARD.fullmatch, names))
    if not weights:
        is_gguf = any(name.endswith(".gguf") for name in names)
        fix = "Serve a GGUF file with Ollama or llama.cpp." if is_gguf else "Choose a model or revision that has it."
        raise ModelError(
            f"{source} has no model.safetensors, and no other weights are loaded, since a pickle can run code. {fix}"
        )
    if missing := [name for name in _NEEDED if name not in names]:
        raise ModelError(f"{source} has no {missing[0]}. Choose a model that has, or save it with save_pretrained.")
    return [*_NEEDED, *(name for name in _OPTIONAL if name in names), *weights]


KIND = Kind(CHAT_MODELS, _choose)


def architecture(files: Files) -> dict[str, Any]:
    """The model's configuration, without anything that could make transformers fetch or run code."""
    config = files.json("config.json")
    if config.get("quantization_config"):
        raise files.unusable("it is quantized, which takes kernels from outside transformers")
    return dict(_without_code(config))


def _without_code(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_code(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = (key for key in value if key != "quantization_config" and not _NAMES_CODE.search(key))
    return {key: _without_code(value[key]) for key in kept}
