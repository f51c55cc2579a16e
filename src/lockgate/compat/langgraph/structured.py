"""`response_format` for `create_agent`: how the model is asked for an answer in a schema, and how that is read."""

from __future__ import annotations

import json
import typing
from dataclasses import KW_ONLY, dataclass
from types import UnionType
from typing import Any

import jsonschema_rs
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool
from pydantic import TypeAdapter

from lockgate.compat.langchain.messages import with_id
from lockgate.compat.langgraph.tool_errors import Handling, error_handler
from lockgate.core.errors import ModelError
from lockgate.graph.schema import as_model
from lockgate.journal.catalog import is_typed_dict


@dataclass
class ToolStrategy:
    """The model answers by calling a tool that has the schema. A union offers one for each member."""

    schema: Any
    _: KW_ONLY
    tool_message_content: str | None = None
    handle_errors: Handling = True


@dataclass
class ProviderStrategy:
    """The model answers in JSON, which its provider holds to the schema."""

    schema: Any
    _: KW_ONLY
    strict: bool | None = None


class StructuredOutputError(ModelError):
    """The model's answer does not fit `response_format`."""


class StructuredOutputValidationError(StructuredOutputError):
    """The answer is not valid."""


class MultipleStructuredOutputsError(StructuredOutputError):
    """The model gave several answers."""


class _Schema:
    def __init__(self, schema: Any) -> None:
        self.given = schema
        self.json = schema if isinstance(schema, dict) else as_model(schema, schema.__name__).model_json_schema()
        self.name = self.json.get("title", "response_format") if isinstance(schema, dict) else schema.__name__

    def parse(self, data: Any) -> Any:
        try:
            data = json.loads(data) if isinstance(data, str) else data
            if isinstance(self.given, dict) or is_typed_dict(self.given):
                jsonschema_rs.validator_for(self.json, offline=True).validate(data)
                return data
            return TypeAdapter(self.given).validate_python(data)
        except ValueError as error:
            raise StructuredOutputValidationError(
                f"Failed to parse structured output for tool {self.name!r}: "
                f"Failed to parse data to {self.name}: {error}."
            ) from error


class Format:
    """A `response_format`, made out for one model. A strategy goes by its name, so LangChain's own work too."""

    def __init__(self, given: Any, model: Any) -> None:
        kind = type(given).__name__
        schema = given.schema if kind in ("ToolStrategy", "ProviderStrategy", "AutoStrategy") else given
        members = typing.get_args(schema) if typing.get_origin(schema) in (typing.Union, UnionType) else (schema,)
        self._schemas = {one.name: one for one in map(_Schema, members)}
        is_able = len(members) == 1 and (getattr(model, "profile", None) or {}).get("structured_output")
        self._by_provider = kind == "ProviderStrategy" or (kind != "ToolStrategy" and bool(is_able))
        self._strategy = given if kind == "ToolStrategy" else ToolStrategy(schema)
        self._strict = {"strict": True} if kind == "ProviderStrategy" and given.strict else {}
        self._handle = error_handler(self._strategy.handle_errors, "Error: {}")
        self.types = list(members)

    @property
    def tool_names(self) -> set[str]:
        """The names under which an answer comes as a call."""
        return set() if self._by_provider else set(self._schemas)

    def bind(self, model: Any, tools: list[Any]) -> Any:
        """The model, told of its tools and of how to answer."""
        schemas = self._schemas.values()
        if self._by_provider:
            (one,) = schemas
            wanted = {"name": one.name, "schema": one.json, **self._strict}
            return model.bind_tools(tools, response_format={"type": "json_schema", "json_schema": wanted})
        answers = [
            StructuredTool(name=s.name, description=s.json.get("description", ""), args_schema=s.json) for s in schemas
        ]
        return model.bind_tools([*tools, *answers], tool_choice="any")

    def read(self, reply: AIMessage) -> dict[str, Any]:
        """The update for a reply. Its `structured_response` is None unless the reply holds a valid answer."""
        if self._by_provider:
            (one,) = self._schemas.values()
            return {
                "messages": [reply],
                "structured_response": None if reply.tool_calls else one.parse(str(reply.text)),
            }
        calls = [call for call in reply.tool_calls if call["name"] in self._schemas]
        try:
            answer = self._answer_in(calls)
            words = self._strategy.tool_message_content or f"Returning structured response: {answer}"
        except StructuredOutputError as error:
            if (words := self._handle(error)) is None:
                raise
            answer = None
        told = [with_id(ToolMessage(words, tool_call_id=call["id"], name=call["name"])) for call in calls]
        return {"messages": [reply, *told], "structured_response": answer}

    def _answer_in(self, calls: list[Any]) -> Any:
        if len(calls) > 1:
            names = ", ".join(call["name"] for call in calls)
            raise MultipleStructuredOutputsError(
                f"Model incorrectly returned multiple structured responses ({names}) when only one is expected."
            )
        return self._schemas[calls[0]["name"]].parse(calls[0]["args"]) if calls else None
