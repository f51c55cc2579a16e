"""Langflow's models, agents and embeddings, as ours."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import urlsplit

from lockgate.compat.langflow import keys
from lockgate.compat.langflow.draft import USUAL_HISTORY, Draft, Unmappable, chosen_name
from lockgate.compat.langflow.export import line_of, objects_in, text_of
from lockgate.flows.models import PROVIDERS

NAME_FIELDS = ("model_name", "model", "model_id", "azure_deployment")

_PREFIXES = {
    **{prefix: prefix for prefix in PROVIDERS if prefix != "hf"},
    **dict.fromkeys(("google", "googlegenerativeai"), "gemini"),
    "azureopenai": "azure",
    "mistralai": "mistral",
}
_EMBEDDING = ("openai", "azure", "gemini", "ollama")
_KEYS = ("api_key", "openai_api_key", "anthropic_api_key", "google_api_key", "groq_api_key", "mistral_api_key")
_ADDRESSES = (
    *("base_url", "api_base", "openai_api_base", "groq_api_base", "mistral_api_base"),
    *("anthropic_api_url", "azure_endpoint"),
)
_ADDRESS_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "ollama": "OLLAMA_HOST",
}
_USUAL = re.compile(
    r"https://api\.((openai|anthropic|groq|deepseek)\.com|(x|mistral)\.ai)(/v1)?/?|http://localhost:11434/?"
)
_COLUMN_TYPES = {"int": "integer", "float": "number", "bool": "boolean", "boolean": "boolean", "dict": "object"}


def prefix_of(provider: Any) -> str | None:
    """Our prefix for a provider, as Langflow spells it."""
    return _PREFIXES.get(re.sub(r"[^a-z]", "", line_of(provider).lower()))


def provider_in(value: Any) -> str:
    """The provider in a `model` field of the current kind."""
    return next((line_of(each.get("provider")) for each in objects_in(value)), "")


def model(draft: Draft, vendor: str = "") -> None:
    """A node that asks a model, or that is the model of others."""
    choose(draft, vendor)
    temperature, most = draft.get("temperature"), draft.get("max_tokens", "max_output_tokens", "max_new_tokens")
    draft.values |= {"temperature": temperature, "max_tokens": most or None}
    if "model" not in draft.original.used.values() or len(draft.original.used) > 1:
        _give_input(draft)


def agent(draft: Draft) -> None:
    """An agent, with a node for each tool that it had built in."""
    choose(draft)
    _give_input(draft)
    draft.skip_usual(user_prompt="{input}", **USUAL_HISTORY)
    count = draft.get("n_messages") if "n_messages" in draft.original.fields else 0
    draft.values["history"] = min(count, 1000) if isinstance(count, int) else 20
    if "chat_history" in draft.original.fed:
        draft.say("Its chat history reaches it as part of its instructions.")
    if draft.original.is_tool:
        draft.values["description"] = draft.text("agent_description")
    schema = draft.get("output_schema")
    if "structured_response" in draft.original.used:
        draft.values["columns"] = columns(schema)
        if "response" in draft.original.used and draft.values["columns"]:
            draft.say("Its text is the JSON of its structured answer.")
    for switch, type in (("add_calculator_tool", "calculator"), ("add_current_date_tool", "clock")):
        if draft.get(switch) is True:
            draft.join(f"{draft.add(type, type)}.tool", f"{draft.id}.tools")
            draft.say(f"Its built-in {type} is a node of its own.")
    _fill_instructions(draft)


def structured_output(draft: Draft) -> None:
    """It gives several rows where it was told to, or where its table is read."""
    choose(draft)
    if not (found := columns(draft.get("output_schema"))):
        raise Unmappable("Its output schema has no columns.")
    draft.values |= {"columns": found, "many": draft.get("multiple") is True or "table" in draft.original.used.values()}
    if draft.values["many"]:
        draft.outputs["structured_output"] = "table"


def embeddings(draft: Draft, vendor: str = "") -> None:
    """A vendor that Lockgate has no embedder for gives way to the local default."""
    draft.skip("chunk_size", "embedding_ctx_length", "input_text", "truncate_input_tokens")
    choose(draft, vendor, among=_EMBEDDING)


def choose(draft: Draft, vendor: str = "", among: tuple[str, ...] = tuple(PROVIDERS)) -> None:
    """Set `model` from whichever fields this version keeps it in."""
    selected, provider = draft.get("model"), draft.text("provider", "agent_llm")
    name = chosen_name(draft.get(*NAME_FIELDS))
    vendor = vendor or provider_in(selected) or line_of(provider)
    draft.skip("ollama_base_url")
    if draft.is_fed("model") or not (name and vendor):
        draft.skip(*_KEYS)
        fields = [(name, draft.original.fields.get(name, {})) for name in _KEYS]
        if any(keys.keys_in(fields)):
            draft.keyed.update(_KEYS)
            draft.say("Its key was taken out. Store it under its provider's name, such as the secret OPENAI_API_KEY.")
        return
    if (prefix := prefix_of(vendor)) not in among:
        draft.say(f"There is no provider for {vendor} here, so it uses the default model in place of {name}.")
        return
    draft.values["model"] = f"{prefix}:{name.removeprefix('models/')}"
    if key := PROVIDERS[prefix].key:
        draft.secret(key, *_KEYS, is_fixed=True)
    _report_addresses(draft, prefix)


def columns(schema: Any) -> list[dict[str, Any]]:
    """An output schema as columns. Each is optional, as Langflow has a model leave out what a text does not say."""
    found = {}
    for row in objects_in(schema):
        if name := line_of(row.get("name"))[:64]:
            kind = text_of(row.get("type"))
            column = {
                "name": name,
                "type": _COLUMN_TYPES.get(kind),
                "description": text_of(row.get("description")),
                "is_list": kind == "list" or row.get("multiple") in (True, "True", "true"),
                "is_optional": True,
            }
            found[name] = {key: value for key, value in column.items() if value}
    return list(found.values())


def _give_input(draft: Draft) -> None:
    """Langflow asks a model that has only a system prompt, and some providers refuse that."""
    if draft.has("input") or draft.original.is_tool or not draft.has("instructions"):
        return
    if "instructions" in draft.values:
        draft.values["input"] = draft.values.pop("instructions")
    for name, ends in draft.inputs.items():
        draft.inputs[name] = [f"{draft.id}.input"] if ends == [f"{draft.id}.instructions"] else ends
    draft.say("It had a system prompt and no input, so the system prompt is its input.")


def _fill_instructions(draft: Draft) -> None:
    """Recent agents fill three names into their system prompt. Ours fills in the date, too."""
    text = text_of(draft.values.get("instructions"))
    name = text_of(draft.values.get("model")).partition(":")[2] or "the default model"
    if text:
        draft.values["instructions"] = text.replace("{model_name}", name).replace("{optional_user_context}", "")


def _report_addresses(draft: Draft, prefix: str) -> None:
    """A flow cannot name a server, so prompts that stayed on a private one could now go to the provider."""
    variable = _ADDRESS_VARIABLES.get(prefix)
    for name in (*_ADDRESSES, *["ollama_base_url"] * (prefix == "ollama")):
        draft.skip(name)
        spec = draft.original.fields.get(name, {})
        if (address := text_of(spec.get("value")).strip()) and not _USUAL.fullmatch(address):
            where = f"that {held} names" if (held := keys.variable_in(spec)) else f"at {_host(address)}"
            unless = f", unless the operator puts the old address in {variable}" if variable else ""
            draft.say(f"It called a server {where}. Its prompts and its key now go to {prefix}'s usual one{unless}.")


def _host(address: str) -> str:
    try:
        return line_of(urlsplit(address).hostname) or "another address"
    except ValueError:
        return "another address"
