"""Runs a chat model with torch. This is the only module that imports it, or transformers.

transformers is given tensors and a cleaned configuration, never a path or a name, so it reads and fetches nothing.
"""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

# Or transformers could swap its own layers for compiled ones from the hub.
os.environ.setdefault("USE_HUB_KERNELS", "NO")

import torch
import transformers
from safetensors.torch import load_file

from lockgate.core.errors import LockgateError, ModelError, describe
from lockgate.core.progress import progress
from lockgate.core.text import visible
from lockgate.models.hub.files import Files, fetch
from lockgate.models.hub.source import Source
from lockgate.models.local.contents import KIND, architecture
from lockgate.models.local.tokens import Vocabulary

_SAMPLING = ("do_sample", "temperature", "top_k", "top_p", "repetition_penalty")
_LOOK_SECONDS, _EXIT_SECONDS = 0.05, 30

# One reply takes every core, so replies take turns.
_torch = threading.Lock()
_exiting = threading.Event()


class Unwanted(BaseException):
    """Unwinds a reply that nobody waits for any longer."""


class Engine:
    """A loaded model. `context` is how many tokens a prompt and its reply may have together."""

    def __init__(self, source: Source, device: str | None, dtype: str | None) -> None:
        self._place = _device(device)
        files = fetch(source, KIND)
        self._source, self.vocabulary = source, Vocabulary(files)
        self._sampling = {k: v for k, v in files.json("generation_config.json").items() if k in _SAMPLING}
        with _torch, progress(f"Loading {source}"), _quietly():
            try:
                self._model = _build(files, self._place, dtype)
            except LockgateError:
                raise
            except Exception as error:
                raise files.unusable(_brief(error)) from None
        config = self._model.config.get_text_config()
        self.context: int | None = getattr(config, "max_position_embeddings", None)
        self._unwanted = threading.Event()
        # Reading a long prompt is one pass that can take minutes, so each layer looks whether to go on.
        for layers in self._model.modules():
            for layer in layers if isinstance(layers, torch.nn.ModuleList) else ():
                layer.register_forward_pre_hook(lambda *_: _check(self._unwanted))

    def generate(
        self,
        prompt: Sequence[int],
        most: int,
        sampling: Mapping[str, Any],
        on_token: Callable[[int], None],
        unwanted: threading.Event,
    ) -> None:
        """Pass on each token of a reply. Raises `Unwanted` soon after that event is set."""
        while not _torch.acquire(timeout=_LOOK_SECONDS):
            _check(unwanted)
        try:
            self._unwanted = unwanted
            self._generate(prompt, most, self._sampling | dict(sampling), on_token)
        except Exception as error:
            raise ModelError(
                f"{self._source} failed ({_brief(error)}). If memory ran out, use a shorter history or smaller model."
            ) from None
        finally:
            _torch.release()

    def _generate(self, prompt: Sequence[int], most: int, how: dict[str, Any], on_token: Callable[[int], None]) -> None:
        if not how.get("do_sample"):
            how = {"do_sample": False, "repetition_penalty": how.get("repetition_penalty", 1.0)}
        ends = sorted(self.vocabulary.ends)

        def each_step(ids: Any, scores: Any, **_: Any) -> Any:
            _check(self._unwanted)
            on_token(int(ids[0, -1]))
            return torch.zeros(1, dtype=torch.bool, device=ids.device)

        ids = torch.tensor([prompt], device=self._place)
        config = transformers.GenerationConfig(
            max_new_tokens=most, eos_token_id=ends or None, pad_token_id=next(iter(ends), 0), **how
        )
        with torch.inference_mode():
            self._model.generate(
                ids, attention_mask=torch.ones_like(ids), generation_config=config, stopping_criteria=[each_step]
            )


def _check(unwanted: threading.Event) -> None:
    if unwanted.is_set() or _exiting.is_set():
        raise Unwanted


@atexit.register
def _leave_torch() -> None:
    """The process would abort if it ended with a thread inside torch."""
    _exiting.set()
    if _torch.acquire(timeout=_EXIT_SECONDS):
        _torch.release()


def _build(files: Files, device: Any, dtype: str | None) -> Any:
    settings = architecture(files)
    kind, known = settings.get("model_type"), transformers.CONFIG_MAPPING
    if kind not in known or known[kind] not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise ModelError(
            f"{files.source} is of the type {kind!r}, which transformers {transformers.__version__} does not have as a "
            "chat model, and a model's own code is never run. Upgrade transformers, or choose another model."
        )
    config, tensors = known[kind].from_dict(settings), dict[str, Any]()
    for name, path in files.paths.items():
        if name.endswith(".safetensors"):
            tensors |= load_file(path)
    model, report = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[known[kind]].from_pretrained(
        None, config=config, state_dict=tensors, dtype=_dtype(device, dtype), output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with noise.
        raise files.unusable(f"its weights lack {missing[0]}, so a file of them may be missing")
    model.generation_config = transformers.GenerationConfig()
    return model.to(device).eval()


def _device(name: str | None) -> Any:
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except Exception as error:
        raise ModelError(f"The device {name!r} cannot be used ({_brief(error)}). Leave device= out.") from None


def _dtype(device: Any, name: str | None) -> Any:
    if name is not None:
        return getattr(torch, name)
    if device.type != "cpu":
        return "auto"
    # bfloat16 halves the memory, but is many times slower on a processor with no instructions for it.
    is_native = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def _quietly() -> Iterator[None]:
    """Keeps transformers from drawing a bar of its own, which it does even into a log."""
    logging = transformers.utils.logging
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            logging.enable_progress_bar()


def _brief(error: Exception) -> str:
    return visible(" ".join(describe(error).split())[:300].rstrip("."))
