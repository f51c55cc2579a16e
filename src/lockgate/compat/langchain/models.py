"""A LangChain chat model as an agent's model, and the reverse."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler, CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool

from lockgate.compat.langchain.messages import as_langchain, from_langchain, reasoning_in, to_langchain
from lockgate.compat.langchain.streaming import Relay
from lockgate.core.errors import LockgateError, ModelError, UsageError, describe
from lockgate.core.messages import Message
from lockgate.core.model import Model, ModelReply, ModelRequest, ToolSpec
from lockgate.gate.scope import current
from lockgate.models.pricing import Tokens, estimate_tokens, price

_COST, _EXTRAS = "lockgate_cost", "lockgate_extras"
_THOUGHT = "reasoning_content"
_CACHE_DETAILS = ("cache_read", "cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
_CUT_OFF = ("length", "max_tokens", "MAX_TOKENS")


def name_of(model: Any) -> str:
    """What the journal calls a model."""
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def usage_of(reply: BaseMessage, prompt: Sequence[BaseMessage], model: str) -> tuple[int, int, Decimal | None]:
    """A reply's input tokens, output tokens and cost. Tokens that it does not report are estimated."""
    facts = reply.response_metadata
    if usage := getattr(reply, "usage_metadata", None):
        details = usage.get("input_token_details") or {}
        cached, written, short, long = (details.get(name) or 0 for name in _CACHE_DETAILS)
        sent, got = max(usage["input_tokens"], 0), max(usage["output_tokens"], 0)
        tokens = Tokens(sent, got, cached, written or short + long, long).consistent()
    else:
        said = f"{reply.text}{getattr(reply, 'tool_calls', None) or ''}"
        tokens = Tokens(estimate_tokens("".join(message.text for message in prompt)), estimate_tokens(said))
    provider, name, cost = facts.get("model_provider"), facts.get("model_name") or model, facts.get(_COST)
    if not isinstance(cost, Decimal):
        cost = price(provider, name, tokens) if isinstance(provider, str) and isinstance(name, str) else None
    return tokens.input, tokens.output, cost


def as_schema(tool: ToolSpec) -> dict[str, Any]:
    """A tool in the form that `bind_tools` takes."""
    function = {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
    return {"type": "function", "function": function}


class LangChainModel(Model):
    """A LangChain chat model, bare or within bindings, retries and fallbacks, as a `Model`.

    It is always called on a thread: its async client would belong to one event loop, and runs come from several.
    """

    def __init__(self, model: Runnable[Any, Any]) -> None:
        if not hasattr(model, "bind_tools"):
            raise UsageError(f"A {type(model).__name__} is not a chat model. Give the model itself, not a chain.")
        self.name, self._model = name_of(model), model
        self._bound: tuple[Sequence[ToolSpec], Runnable[Any, Any]] = ((), model)

    def complete(self, request: ModelRequest) -> ModelReply:
        prompt = list(map(to_langchain, request.messages))
        try:
            return _reply(self._with_tools(request.tools).invoke(prompt, _config(request)), prompt, self.name)
        except LockgateError:
            raise
        except Exception as error:
            raise ModelError(f"{self.name} failed ({describe(error)}). Resume the thread to try again.") from error

    def _with_tools(self, tools: Sequence[ToolSpec]) -> Runnable[Any, Any]:
        known, bound = self._bound
        if tools != known:
            try:
                bound = self._model.bind_tools(list(map(as_schema, tools))) if tools else self._model
            except NotImplementedError:
                raise UsageError(f"{self.name} cannot call tools. Use a model that implements bind_tools.") from None
            self._bound = tools, bound
        return bound


class _TextRelay(BaseCallbackHandler):
    run_inline = raise_error = True
    tap_output_iter = tap_output_aiter = Relay.tap_output_iter

    def __init__(self, request: ModelRequest) -> None:
        self._on_text, self._on_reasoning = request.on_text, request.on_reasoning

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        if self._on_reasoning and hasattr(chunk, "message") and (thought := reasoning_in(chunk.message)):
            self._on_reasoning(thought)
        if self._on_text and (text := chunk.text if chunk is not None else token):
            self._on_text(str(text))


def _config(request: ModelRequest) -> RunnableConfig:
    return {"callbacks": [_TextRelay(request)]} if request.streams else {}


def _reply(reply: Any, prompt: Sequence[BaseMessage], model: str) -> ModelReply:
    if not isinstance(reply, AIMessage):
        raise ModelError(f"The model returned a {type(reply).__name__}, not an AIMessage. Give the bare chat model.")
    facts = reply.response_metadata
    cut_off = facts.get("finish_reason", facts.get("stop_reason")) in _CUT_OFF
    # Its id goes, since a reply that repeats an id would replace the earlier message.
    return ModelReply(replace(from_langchain(reply), id=None, incomplete=cut_off), *usage_of(reply, prompt, model))


class LockgateChatModel(BaseChatModel):
    """One of Lockgate's models, where a LangChain chat model is needed."""

    inner: Model

    @property
    def model_name(self) -> str:
        """The inner model's name."""
        return self.inner.name

    @property
    def _llm_type(self) -> str:
        return "lockgate"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        """This model, told of these tools."""
        forced = {"must_call": True} if kwargs.get("tool_choice") not in (None, False, "auto", "none") else {}
        return self.bind(tools=list(map(convert_to_openai_tool, tools)), **forced)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        id = f"lc_run--{uuid4()}"

        def on_text(text: str) -> None:
            assert run_manager is not None
            run_manager.on_llm_new_token(text, chunk=ChatGenerationChunk(message=AIMessageChunk(content=text, id=id)))

        functions = [tool["function"] for tool in kwargs.get("tools", ())]
        tools = [ToolSpec(f["name"], f.get("description", ""), f.get("parameters", {})) for f in functions]
        streams = run_manager is not None and any(isinstance(handler, Relay) for handler in run_manager.handlers)
        request = ModelRequest([_unpacked(m) for m in messages], tools, on_text=on_text if streams else None)
        request = replace(request, must_call=kwargs.get("must_call", False))
        if scope := current.get():
            request = replace(request, timeout=scope.account.cap("model_timeout"))
        return ChatResult(generations=[ChatGeneration(message=packed(self.inner.complete(request), id))])


def packed(reply: ModelReply, id: str) -> BaseMessage:
    """A reply with its usage, and with the provider's fields that must go back to it."""
    own, sent, got = reply.message, reply.input_tokens, reply.output_tokens
    facts: dict[str, Any] = {} if reply.cost is None else {_COST: Decimal(str(reply.cost))}
    if extras := {key: extra for key, extra in [("", own.extra), *((c.id, c.extra) for c in own.tool_calls)] if extra}:
        facts[_EXTRAS] = extras
    usage = {"input_tokens": sent, "output_tokens": got, "total_tokens": sent + got}
    fields = {"id": id, "response_metadata": facts, "usage_metadata": usage}
    thought = {"additional_kwargs": {_THOUGHT: own.reasoning}} if own.reasoning else {}
    return as_langchain(own).model_copy(update=fields | thought)


def _unpacked(message: BaseMessage) -> Message:
    own, extras = from_langchain(message), message.response_metadata.get(_EXTRAS, {})
    calls = tuple(replace(call, extra=extras.get(call.id)) for call in own.tool_calls)
    return replace(own, tool_calls=calls, extra=extras.get(""))
