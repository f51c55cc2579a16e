"""Assistants, or a project's flows, as MCP tools: the name of each, what it takes, and the run that a call asks for."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

from pydantic import PydanticUserError

from lockgate.flows.errors import InvalidFlow
from lockgate.flows.format import Node
from lockgate.server.http import starting
from lockgate.server.http.fields import Object
from lockgate.server.http.visits import Visit
from lockgate.server.refusals import Invalid, NotFound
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
        self._check(arguments)
        if self.is_chat:
            return {"messages": [{"role": "user", "content": arguments["task"]}]}
        is_wrapped = "input" in arguments and "input" not in self.target.graph.plan.input.keys
        return arguments["input"] if is_wrapped else dict(arguments)

    def thread(self, arguments: Mapping[str, Any]) -> str | None:
        """The stored thread that valid arguments name. A thread has one graph, so each tool has its own."""
        return f"{THREAD_PREFIX}{self.name}.{arguments['thread']}" if self.is_chat and "thread" in arguments else None

    def _check(self, arguments: Mapping[str, Any]) -> None:
        import jsonschema_rs

        faults = islice(jsonschema_rs.validator_for(self.schema).iter_errors(dict(arguments)), _MOST_PROBLEMS)
        if said := "; ".join(": ".join([*map(str, fault.instance_path), fault.message[:200]]) for fault in faults):
            raise Invalid(f"The arguments for {self.name} are invalid ({said}). Correct them and call it again.")


class FlowItem(Item):
    """A flow as a tool. Its chat input is the `task`, each text input an argument, and its webhook the `payload`."""

    @property
    def is_chat(self) -> bool:
        return True

    @property
    def description(self) -> str:
        return self.target.description or f"Run the flow {self.assistant.now.name}, and get its answer."

    @cached_property
    def schema(self) -> Object:
        types = {node.type for node in self._nodes}
        own = _CHAT if "chat_input" in types or not types else {**_CHAT, "properties": {}, "required": []}
        texts = {name: {"type": "string", "description": node.title or node.id} for name, node in self._texts.items()}
        payload = {"payload": {"type": "object", "description": "What its webhook gets."}} if "webhook" in types else {}
        return own | {"properties": own["properties"] | texts | payload}

    def input(self, arguments: Mapping[str, Any]) -> Any:
        self._check(arguments)
        tweaks = {node.id: {"text": arguments[name]} for name, node in self._texts.items() if name in arguments}
        messages = [{"role": "user", "content": arguments["task"]}] if "task" in arguments else []
        return {"messages": messages, "tweaks": tweaks, "payload": arguments.get("payload")}

    def thread(self, arguments: Mapping[str, Any]) -> str | None:
        return f"{THREAD_PREFIX}{self.target.name}.{arguments['thread']}" if "thread" in arguments else None

    @property
    def _nodes(self) -> Sequence[Node]:
        """A flow that is written in Python has none."""
        return self.target.wiring.flow.nodes if self.target.wiring else ()

    @cached_property
    def _texts(self) -> dict[str, Node]:
        """By argument. No id starts with an underscore, so one that would clash gets that."""
        parts = self.target.wiring.active if self.target.wiring else {}
        free = (n for n in self._nodes if n.type == "text_input" and n.id in parts and not parts[n.id].sources)
        return {"_" * (node.id in ("task", "thread", "payload")) + node.id: node for node in free}


Menu: TypeAlias = Callable[[Visit], Mapping[str, Item]]


def menu_of_project(id: str, visit: Visit) -> dict[str, Item]:
    """By name, a tool for each flow of a project that the caller may run, and that has no errors."""
    site, user, items = visit.site, visit.user, []
    flows = site.library.flows(user, id, "run")
    names = {one.id: one.endpoint or re.sub(r"[^a-z0-9_-]+", "_", one.name.lower()).strip("_")[:64] for one in flows}
    uses = Counter(names.values())
    for flow in flows:
        with suppress(InvalidFlow, NotFound):
            name = names[flow.id]
            name = name if flow.endpoint or (name and uses[name] == 1) else f"{name[:50] or 'flow'}-{flow.id[:8]}"
            items.append(FlowItem(name, site.assistants.get(flow.graph, user), site.editions.latest(flow, user)))
    return {item.name: item for item in sorted(items, key=lambda item: item.name)}


def menu_for(visit: Visit) -> dict[str, Item]:
    """By name, a tool for each assistant that the caller may see."""
    items = (_item(_name_of(one), one, visit.site.target(one.now.graph_id)) for one in starting.assistants_for(visit))
    # The graphs' own come last, so that no user's assistant can take the name of one.
    return {item.name: item for item in sorted(items, key=lambda item: item.assistant.owner is None)}


def _item(name: str, assistant: Assistant, target: Target) -> Item:
    return (FlowItem if target.flow else Item)(name, assistant, target)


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
