"""A caller's assistants as MCP tools: the name of each, what it takes, and the run that a call of it asks for."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic import PydanticUserError

from lockgate.server.http import starting
from lockgate.server.http.fields import Object
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Invalid
from lockgate.server.running.assistants import Assistant
from lockgate.server.targets import Target

THREAD_PREFIX = "mcp-http-"
"""Starts the id of each thread that a client can name, so that its model reaches none of the user's others."""

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_MOST_PROBLEMS = 10
_CHAT: Object = {
    "type": "object",
    "properties": {
        "task": {"type": "string", "minLength": 1, "description": "What to do or answer."},
        "thread": {
            "type": "string",
            "pattern": f"^{_NAME.pattern}$",
            "description": "A name of your choice. Calls with the same one are one conversation. "
            "Without it, nothing of earlier calls is remembered.",
        },
    },
    "required": ["task"],
    "additionalProperties": False,
}
_MESSAGES: Object = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {
            "role": {"type": "string", "description": "user, assistant or system."},
            "content": {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]},
        },
        "required": ["role", "content"],
    },
}
_REFERENCE = re.compile(r'"#/\$defs/([^"]+)"')


@dataclass(frozen=True)
class Item:
    """One assistant as a tool."""

    name: str
    assistant: Assistant
    target: Target

    @property
    def is_chat(self) -> bool:
        """Whether it takes a task and gives an answer, as an agent does."""
        return list(self.target.graph.plan.input.keys) == ["messages"] or self.target.agent is not None

    @property
    def description(self) -> str:
        """What the client's model is told of it."""
        now = self.assistant.now
        usual = "Give a task to the agent {}, and get its answer." if self.is_chat else "Run {}, and get its output."
        return now.description or self.target.description or usual.format(now.name)

    @cached_property
    def schema(self) -> Object:
        """The JSON Schema of its arguments."""
        if self.is_chat:
            return _CHAT
        view = self.target.graph.plan.input
        try:
            own = dict(self.target.graph.get_input_jsonschema())
        except PydanticUserError:  # The state holds a class that JSON cannot describe.
            own = {} if view.root else {"properties": {key: {} for key in view.keys}}
        if view.root or "properties" not in own:
            shared = {"$defs": own.pop("$defs")} if "$defs" in own else {}
            own = {"properties": {"input": own}, "required": ["input"], **shared}
        else:
            own = self._for_callers(own)
        return own | {"type": "object", "additionalProperties": False}

    def _for_callers(self, schema: Object) -> Object:
        """A state's schema describes what nodes are given. A caller writes plain messages, and only some keys."""
        graph, properties = self.target.graph, dict(schema["properties"])
        for key, one in properties.items():
            is_merged = key in graph.plan.channels and graph.plan.channels[key].holds_messages
            if is_merged or "HumanMessage" in _REFERENCE.findall(json.dumps(one)):
                properties[key] = _MESSAGES
        trimmed = {key: value for key, value in schema.items() if key != "$defs"} | {"properties": properties}
        # A class cannot be built without its required fields, and an input schema of its own means what it says.
        if graph.builder and graph.InputType is graph.builder.state_schema and graph.plan.input.build is None:
            trimmed.pop("required", None)
        return trimmed | _definitions_for(trimmed, schema.get("$defs", {}))

    def input(self, arguments: Mapping[str, Any]) -> Any:
        """The run's input, or a refusal that says what is wrong with the arguments."""
        import jsonschema_rs

        faults = islice(jsonschema_rs.validator_for(self.schema).iter_errors(dict(arguments)), _MOST_PROBLEMS)
        if said := "; ".join(": ".join([*map(str, fault.instance_path), fault.message[:200]]) for fault in faults):
            raise Invalid(f"The arguments for {self.name} are invalid ({said}). Correct them and call it again.")
        if self.is_chat:
            return {"messages": [{"role": "user", "content": arguments["task"]}]}
        is_wrapped = "input" in arguments and "input" not in self.target.graph.plan.input.keys
        return arguments["input"] if is_wrapped else dict(arguments)

    def thread(self, arguments: Mapping[str, Any]) -> str | None:
        """The stored thread that valid arguments name. A thread has one graph, so each tool has its own."""
        return f"{THREAD_PREFIX}{self.name}.{arguments['thread']}" if self.is_chat and "thread" in arguments else None


def menu_for(visit: Visit) -> dict[str, Item]:
    """By name, a tool for each assistant that the caller may see."""
    items = (Item(_name_of(one), one, visit.site.target(one.now.graph_id)) for one in starting.assistants_for(visit))
    # The graphs' own come last, so that no user's assistant can take the name of one.
    return {item.name: item for item in sorted(items, key=lambda item: item.assistant.owner is None)}


def _definitions_for(schema: Object, known: Object) -> Object:
    used: Object = {}
    for part in (parts := [schema]):
        for name in _REFERENCE.findall(json.dumps(part, ensure_ascii=False)):
            if name in known and name not in used:
                used[name] = known[name]
                parts.append(known[name])
    return {"$defs": used} if used else {}


def _name_of(assistant: Assistant) -> str:
    name = assistant.now.name
    if assistant.owner is None and _NAME.fullmatch(name):
        return name
    mark = hashlib.blake2b(assistant.id.encode(errors="replace"), digest_size=4).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:40]}-{mark}"
