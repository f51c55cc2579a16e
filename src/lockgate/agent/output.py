"""A typed answer: how a model is asked for one, and how it is read."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.core.messages import Message
from lockgate.core.model import ToolSpec
from lockgate.core.redaction.data import map_text

FINAL_ANSWER = "final_answer"

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_WRAPPER = "value"
_MAX_PROBLEMS = 10


class Unfit(ValueError):
    """A reply is not of the type that was wanted. The text says why, for the model."""


class Output:
    """A type that a model gives a value of, by calling the tool in `spec`. That is no effect, and nothing runs."""

    def __init__(self, kind: Any, name: str = FINAL_ANSWER, description: str = "Give your final answer.") -> None:
        import pydantic

        try:
            if isinstance(kind, str | dict) or not (isinstance(kind, type) or hasattr(kind, "__args__")):
                raise TypeError("it is not a type")
            self._adapter = pydantic.TypeAdapter[Any](kind)
            schema = self._adapter.json_schema()
        except (TypeError, pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
            cause = str(getattr(error, "message", error)).partition(". ")[0]
            raise UsageError(
                f"A model cannot write {kind!r} as JSON ({cause}). For output, give a Pydantic model or a dataclass."
            ) from None
        # A tool's parameters must be an object with named properties.
        self._is_wrapped = "properties" not in schema
        if self._is_wrapped:
            shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            schema = {"type": "object", "properties": {_WRAPPER: schema}, "required": [_WRAPPER], **shared}
        self.kind, self.spec = kind, ToolSpec(name, description, schema)

    def take(self, reply: Message, make_safe: Callable[[str], str]) -> tuple[Any, str]:
        """The value in a reply's call, or else in its text, and that value's JSON. Raises `Unfit`."""
        call = next((call for call in reply.tool_calls if call.name == self.spec.name), None)
        text = (reply.content if call is None else call.arguments).strip()
        if fenced := _FENCED.fullmatch(text):
            text = fenced[1].strip()
        try:
            given = data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise Unfit("it was cut off" if reply.incomplete else f"it is not JSON: {error}") from None
        if self._is_wrapped and isinstance(data, dict) and data.keys() == {_WRAPPER}:
            data = data[_WRAPPER]
        try:
            data = map_text(data, make_safe)  # Only now, since JSON's escapes can hide a link or a secret.
        except RecursionError:
            raise Unfit("it is nested too deeply") from None
        if data is not given or "\\u" in text:  # People read the stored text too.
            text = json.dumps(data, ensure_ascii=False).encode(errors="backslashreplace").decode()
        return self.read(text), text

    def read(self, text: str) -> Any:
        """The value that `take` gave this JSON for. Raises `Unfit`."""
        from pydantic import ValidationError

        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            found = error.errors(include_input=False, include_url=False)[:_MAX_PROBLEMS]
            places = (".".join(map(str, problem["loc"])) for problem in found)
            problems = (f"{at}: {e['msg']}" if at else e["msg"] for at, e in zip(places, found, strict=True))
            raise Unfit("; ".join(problems)) from None
