"""Routes that say which models a user can have, and set their default. None gives a key."""

from __future__ import annotations

from importlib.util import find_spec

from pydantic import BaseModel
from starlette.responses import Response

from lockgate.core import settings
from lockgate.core.errors import LockgateError
from lockgate.flows import models
from lockgate.flows.models import KeySource
from lockgate.models.hub.pins import DEFAULT_CHAT_MODEL
from lockgate.models.providers import DEFAULT_MODELS
from lockgate.server.http.fields import Name, Object, Strict
from lockgate.server.http.replies import Json
from lockgate.server.http.routing import router
from lockgate.server.http.visits import Visit

routes = router("providers")

_LOCAL = "hf"
_LOCAL_PACKAGES = ("torch", "transformers")
_TITLES = {
    "openai": "OpenAI",
    "openai-responses": "OpenAI (Responses)",
    "gemini": "Google Gemini",
    "azure": "Azure OpenAI",
    "azure-responses": "Azure OpenAI (Responses)",
    "deepseek": "DeepSeek",
    "openrouter": "OpenRouter",
    "xai": "xAI",
}


class ModelProvider(BaseModel):
    """`id` starts the names of its models. `secret` names its key, if it takes one, and `key` is whose you would use.

    `models` are whole names to suggest. Any other of the provider's works too.
    """

    id: str
    title: str
    secret: str | None
    key: KeySource | None
    models: list[str]


class LocalModel(BaseModel):
    """The model that needs no key, and the `others` that the operator allows. They need `lockgate[local]`."""

    model: str
    others: list[str]
    is_installed: bool


class DefaultModel(BaseModel):
    """`chosen` is your own choice, and `model` what a node that names none gets. With no model, `problem` says why."""

    chosen: str | None
    model: str | None
    problem: str | None


class Providers(BaseModel):
    """The models that your flows and the Assistant can use."""

    providers: list[ModelProvider]
    local: LocalModel
    default: DefaultModel


class ModelChoice(Strict):
    """A name such as `openai:MODEL`. Null takes your choice back."""

    model: Name | None


@routes.get("/providers", response_model=Providers)
def list_providers(visit: Visit) -> Response:
    """Each provider of models and whether you have its key, the local model, and your default."""
    remote = [_provider(visit, id) for id in models.PROVIDERS if id != _LOCAL]
    return Json({"providers": remote, "local": _local(), "default": _default(visit)})


@routes.put("/providers/default", response_model=DefaultModel)
def choose_default(visit: Visit, body: ModelChoice) -> Response:
    """Choose the model of the Assistant, and of the nodes that name none, in your own runs."""
    models.choose(body.model, visit.site.editions.base, visit.site.journal, visit.user)
    return Json(_default(visit))


def _provider(visit: Visit, id: str) -> Object:
    usual = DEFAULT_MODELS.get(id.removesuffix("-responses"))
    return {
        "id": id,
        "title": _TITLES.get(id, id.title()),
        "secret": models.PROVIDERS[id].key,
        "key": models.key_source(id, visit.site.journal, visit.user),
        "models": [f"{id}:{usual}"] if usual else [],
    }


def _local() -> Object:
    names = dict.fromkeys((DEFAULT_CHAT_MODEL, *settings.current().flows.local_models))
    usual, *others = (f"{_LOCAL}:{name}" for name in names)
    return {"model": usual, "others": others, "is_installed": all(map(find_spec, _LOCAL_PACKAGES))}


def _default(visit: Visit) -> Object:
    site = visit.site
    chosen = models.choice_of(site.journal, visit.user)
    try:
        model = models.find_model("", site.editions.base, site.journal, visit.user)
    except LockgateError as error:
        return {"chosen": chosen, "model": None, "problem": str(error)}
    return {"chosen": chosen, "model": model.name, "problem": None}
