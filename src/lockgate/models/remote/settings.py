"""Checks a model's arguments, and refuses those that would let a provider act past the gate."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from lockgate.core.errors import UsageError
from lockgate.models.remote.wire import Json

_FROM_THE_RUN = "That comes from the run, and its instructions."
_OWN_TOOLS = "Give tools to the agent, so that they pass the gate."
_RESERVED = {
    "model": "Give the model's name as the first argument.",
    **dict.fromkeys(("messages", "input", "contents", "system", "instructions", "system_instruction"), _FROM_THE_RUN),
    **dict.fromkeys(("tools", "functions", "automatic_function_calling"), _OWN_TOOLS),
    **dict.fromkeys(("previous_response_id", "conversation"), "A thread is kept in the journal, not by the provider."),
    **dict.fromkeys(("n", "candidate_count", "background"), "A run waits for one reply at a time."),
    **dict.fromkeys(("http_options", "should_return_http_response"), "Use base_url=, headers= and max_retries=."),
    **dict.fromkeys(("default_headers", "extra_headers"), "Use headers=."),
    **dict.fromkeys(("api_version", "azure_endpoint"), "Use base_url=. No version is needed."),
    "stream": "Use the agent's stream method.",
    "timeout": "Use Limits(model_timeout=...).",
}
# A stored prompt and a cached context can each hold tools.
_HOSTED = frozenset(
    {"hosted_tools", "web_search_options", "mcp_servers", "container", "prompt", "cached_content", "data_sources"}
    | {"plugins", "search_parameters", "enable_search", "search_settings", "compound_custom"}
)
_SEARCHING_MODEL = re.compile(r"search-(preview|api)|deep-research|:online$|(^|/)sonar\b|^groq/compound")


def checked_settings(settings: Mapping[str, Any]) -> Json:
    """A private copy of `settings`, if they can all be fields of a request."""
    for name in settings:
        if why := _RESERVED.get(_snake_case(name)):
            raise UsageError(f"{name!r} is not a model setting. {why}")
    try:
        copy = dict(json.loads(json.dumps(dict(settings), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise UsageError(f"A model's settings must be JSON values: {error}.") from None
    if not isinstance(copy.get("hosted_tools"), list | None):
        raise UsageError("hosted_tools must be a list of tools, each as the provider's API spells it.")
    return copy


def checked_headers(headers: object) -> dict[str, str]:
    """A private copy of `headers`, if HTTP can carry them."""
    if isinstance(headers, Mapping) and all(
        isinstance(name, str) and isinstance(value, str) and re.fullmatch(r"[\w-]+\n[ -~]*", f"{name}\n{value}", re.A)
        for name, value in headers.items()
    ):
        return {name: value.strip() for name, value in headers.items()}
    raise UsageError("headers must be a dict of names and values in plain ASCII, with no line breaks.")


def hosted_by(model: str, settings: Json) -> str | None:
    """What would have the provider run tools of its own, if anything would."""
    for name, value in settings.items():
        if _snake_case(name) in _HOSTED and value not in (None, False, []):
            return f"The setting {name!r}"
    return f"The model {model!r}" if _SEARCHING_MODEL.search(model) else None


def _snake_case(name: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()
