"""The tweaks that Langflow's clients send, in our terms. Whether each is allowed is for `flows.tweaks` to say."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from lockgate.compat.langflow import effects, keys, models
from lockgate.compat.langflow.draft import INERT, chosen_name
from lockgate.compat.langflow.export import valid_id
from lockgate.compat.langflow.rules import RULES
from lockgate.compat.langflow.stock import stock
from lockgate.compat.langflow.templates import if_name, rewritten
from lockgate.core.errors import UsageError
from lockgate.flows.catalog import Catalog
from lockgate.flows.errors import hint
from lockgate.flows.format import Flow, Node
from lockgate.flows.models import PROVIDERS
from lockgate.flows.wiring import Misfit, configure
from lockgate.models.providers import likely_provider

_MODEL = dict.fromkeys((*models.NAME_FIELDS, "provider", "agent_llm"), "model")
_WORKED_OUT = {
    "agent": _MODEL | {"n_messages": "history"},
    "batch_run": _MODEL,
    "file": {"path": "path"},
    "history": {"n_messages": "count"},
    "knowledge_ingest": {"collection_name": "base", "knowledge_base": "base"},
    "knowledge_search": {"collection_name": "base", "knowledge_base": "base"},
    "model": _MODEL | {"max_output_tokens": "max_tokens"},
    "parser": {"pattern": "template"},
    "structured_output": _MODEL,
}
"""The fields that an import does not carry over by a rule's table."""


def translate_tweaks(flow: Flow, tweaks: Any) -> dict[str, dict[str, Any]]:
    """`{node id or title: {field: value}}` and `{field: value}`, as values by node id and by our names.

    Our own names pass as they are. Raises `UsageError` for a node or a field that the flow does not have.
    """
    if tweaks is None:
        return {}
    if not isinstance(tweaks, Mapping):
        raise UsageError('Tweaks are values by node and field, as in {"Agent-x1": {"system_prompt": "Be brief."}}.')
    by_title: dict[str, list[str]] = {}
    for node in flow.nodes:
        by_title.setdefault(node.title, []).append(node.id)
    nodes, fed = {node.id: node for node in flow.nodes}, {edge.end for edge in flow.edges}
    names = cache(lambda id: _names(nodes[id]))
    general: dict[str, dict[str, Any]] = {}
    own: dict[str, dict[str, Any]] = {}
    for key, value in ((str(key), value) for key, value in tweaks.items()):
        named = [key] if key in nodes else by_title.get(key) or {valid_id(key)} & nodes.keys()
        if named and isinstance(value, Mapping):
            own |= {id: own.get(id, {}) | dict(value) for id in named}
            continue
        _refuse_secret(key, key)
        takers = [id for id in nodes if key in names(id) and f"{id}.{names(id)[key]}" not in fed]
        if not takers and isinstance(value, Mapping):
            known = hint(key, [*nodes, *filter(None, by_title)])
            raise UsageError(f"A tweak names the node {key[:100]!r}, which the flow does not have.{known}")
        if not takers and not _is_inert(key, value):
            raise UsageError(f"No node of the flow has a field {key[:100]!r} that is free to be tweaked. Leave it out.")
        general |= {id: general.get(id, {}) | {key: value} for id in takers}
    given = {id: general.get(id, {}) | own.get(id, {}) for id in general | own}
    return {id: values for id in given if (values := _translated(nodes[id], given[id], fed))}


def _translated(node: Node, given: Mapping[str, Any], fed: set[str]) -> dict[str, Any]:
    names, values = _names(node), {}
    for theirs, value in given.items():
        if theirs not in names or theirs == "code":
            _refuse_secret(theirs, f"{node.id}.{theirs}")
            if _is_inert(theirs, value):
                continue
            raise UsageError(f"The node {node.id} has no field {theirs[:100]!r} to tweak.{hint(theirs, names)}")
        ours = names[theirs]
        if value in ("", None, [], [""]) and (f"{node.id}.{ours}" in fed or not node.values.get(ours)):
            continue  # Langflow's snippets list the fields that are empty or connected too.
        values[ours] = _model(node, given) if ours == "model" and theirs in _MODEL else _value(ours, value)
    return values


def _value(ours: str, value: Any) -> Any:
    match ours, value:
        case "template", str():
            return rewritten(value, if_name)
        case "url", str() | list():
            return effects.addresses(value)
        case "path", list() if all(isinstance(path, str) for path in value):
            return "\n".join(value)
        case "body" | "query", list():
            return effects.pairs(value)
        case "max_tokens", 0 | "":
            return None
    return value


def _model(node: Node, given: Mapping[str, Any]) -> str:
    """A model's name goes with the provider that the tweak names, or else with the node's, or else its family's."""
    prefix, _, name = str(node.values.get("model", "")).partition(":")
    name = next((found for field in models.NAME_FIELDS if (found := chosen_name(given.get(field)))), name)
    if provider := models.provider_in(given.get("model")) or given.get("provider") or given.get("agent_llm"):
        if (prefix := models.prefix_of(provider) or "") == "":
            raise UsageError(f"The tweak of {node.id} names the provider {str(provider)[:60]!r}, which is not here.")
    elif name.partition(":")[0] in PROVIDERS or not name:
        return name
    prefix = prefix or models.prefix_of(likely_provider(name)) or ""
    if not (prefix and name):
        raise UsageError(f"The tweak of {node.id} needs a provider and a model. Write it as in 'openai:gpt-5.4-mini'.")
    return f"{prefix}:{name}"


def _names(node: Node) -> dict[str, str]:
    """Our name for each name that a tweak of this node may use."""
    ours = [*node.values]
    if (cls := Catalog.installed().get(node.type)) is not None:
        ours += cls.model_fields
        with suppress(Misfit):
            ours += configure(cls, node.id, node.values)[0].ports.inputs
    return {old: new for old, new in _renames(node.type).items() if new in ours} | {name: name for name in ours}


@cache
def _renames(type: str) -> dict[str, str]:
    renames = {old: new for rule in RULES.values() if rule.type == type for old, new in rule.fields.items()}
    return renames | _WORKED_OUT.get(type, {})


def _is_inert(name: str, value: Any) -> bool:
    """Langflow's snippets list every field of a node, with those that are empty or about its looks."""
    return name in INERT or (name in stock().names and value in ("", None, [], {}))


def _refuse_secret(name: str, where: str) -> None:
    if name == "code":
        raise UsageError(f"The tweak of {where} is code, which no tweak can change. Edit the flow.")
    if keys.is_secret(name):
        raise UsageError(f"The tweak of {where[:160]} is a key. Leave it out, and store the key as a secret.")
