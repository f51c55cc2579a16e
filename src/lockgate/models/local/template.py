"""Renders a model's chat template. The template is a stranger's code, so it runs in Jinja's sandbox."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from lockgate.core.errors import ModelError, describe
from lockgate.core.messages import Message
from lockgate.core.text import visible
from lockgate.models.hub.files import Files
from lockgate.models.prompted.turns import merged

_PROBE = "Answer in rhyme."


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training. Here it only has to parse."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class ChatTemplate:
    """Turns plain turns into a prompt. `tokens` are the texts of `eos_token` and its like."""

    def __init__(self, files: Files) -> None:
        self._source = files.source
        config = files.json("special_tokens_map.json") | files.json("tokenizer_config.json")
        named = {key: value.get("content") if isinstance(value, dict) else value for key, value in config.items()}
        self.tokens = {key: text for key, text in named.items() if key.endswith("_token") and isinstance(text, str)}
        text = files.text("chat_template.jinja") or config.get("chat_template")
        if isinstance(text, list):
            text = next((t.get("template") for t in text if isinstance(t, dict) and t.get("name") == "default"), None)
        if not text or not isinstance(text, str):
            raise ModelError(f"{files.source} has no chat template, so it is no chat model. Choose its Instruct twin.")
        try:
            self._template = _sandbox().from_string(text)
        except (TemplateError, RecursionError) as error:
            raise files.unusable(f"its chat template does not parse ({visible(str(error))})") from None
        try:
            self._has_system = _PROBE in self._render([Message("system", _PROBE), Message("user", "Hello.")])
        except ModelError:
            self._has_system = False

    def render(self, turns: Sequence[Message]) -> str:
        """The prompt, up to where the reply starts. A system turn that the template has no place for is the user's."""
        turns = merged(turns)
        kept = 1 if self._has_system else 0
        rest = [replace(turn, role="user") if turn.role == "system" else turn for turn in turns[kept:]]
        return self._render(merged([*turns[:kept], *rest]))

    def _render(self, turns: Sequence[Message]) -> str:
        messages = [{"role": turn.role, "content": turn.content} for turn in turns]
        try:
            # Thinking first takes minutes on a CPU.
            return self._template.render(
                self.tokens, messages=messages, add_generation_prompt=True, enable_thinking=False, tools=None
            )
        except Exception as error:
            raise ModelError(
                f"The chat template of {self._source} failed ({visible(describe(error)[:300])}). "
                "Start the conversation with a message of the user's, or choose another model."
            ) from None


def _sandbox() -> ImmutableSandboxedEnvironment:
    """Has the settings and the helpers that templates are written for, and no loader, so it reads no file."""
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
    )
    sandbox.filters["tojson"] = lambda value, indent=None, **_: json.dumps(value, ensure_ascii=False, indent=indent)
    sandbox.globals |= {"raise_exception": _refuse, "strftime_now": lambda form: datetime.now().strftime(form)}
    return sandbox


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
