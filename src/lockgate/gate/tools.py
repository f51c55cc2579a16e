"""`@tool`: a function that a model may call, and what calling it does to the world."""

from __future__ import annotations

import copy
import functools
import inspect
import os
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeAlias, TypedDict, TypeVar, Unpack, cast, overload

from lockgate.core.adapters import adapter
from lockgate.core.errors import CallRefused, UsageError, did_you_mean
from lockgate.core.messages import ToolCall
from lockgate.core.model import ToolSpec
from lockgate.gate import scope as scopes
from lockgate.gate.calls import DirectCall, ModelsCall
from lockgate.gate.decision import APPROVER, EFFECTS, Effect, is_action
from lockgate.gate.gate import perform
from lockgate.gate.operation import Operation
from lockgate.gate.parameters import Parameters, unwrap_partial
from lockgate.gate.previews import Preview
from lockgate.gate.quotas import Quota, check_quota_arguments, checked_quotas
from lockgate.gate.scope import SubScope, current
from lockgate.gate.stand_ins import refuse_if_stubbing
from lockgate.gate.traits import ORDINARY, Traits, Views
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish, is_async_callable
from lockgate.journal.codec import Codec

P = ParamSpec("P")
R = TypeVar("R")

_RUN_TOGETHER = re.compile(r"[,;| ](?:role|user):")
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class ToolOptions(TypedDict, total=False):
    """The keyword arguments of `tool`."""

    name: str | None
    description: str | None
    schema: Any
    effect: Effect | None
    trusted: bool
    private: bool
    to: str | Iterable[str]
    idempotent: bool
    approvers: str | Iterable[str]
    timeout: float | None
    isolate: bool
    env: str | Iterable[str]
    preview: Callable[..., str | Preview | Awaitable[str | Preview]] | None
    undo: Callable[..., Any] | None
    quota: Quota | Sequence[Quota] | None


Effects: TypeAlias = Mapping[str, Effect | ToolOptions]
"""By a tool's name: its effect, or the keyword arguments of `tool`."""


class Tool(Generic[P, R]):
    """What `tool` makes of a function. Called in a run it passes the gate; outside one it is the function.

    It takes the arguments of `tool`, and has them as attributes.
    """

    plan: Any = None
    """If the tool is an agent, that agent's plan.

    :meta private:
    """
    callees: Sequence[Tool[..., Any]] = ()
    """The tools that a model can call through it.

    :meta private:
    """
    native: Callable[[Mapping[str, Any], SubScope, Driver], Awaitable[Any]] | None = None
    """What the gate runs in the place of `fn`, under the run's own driver. It keeps to the time limits itself.

    :meta private:
    """
    traits: Traits
    """What a tool of Lockgate's own declares beyond the options of `tool`.

    :meta private:
    """
    views: Views | None
    """For one of those whose result a model reads in parts.

    :meta private:
    """

    def __init__(
        self,
        fn: Callable[P, R],
        *,
        name: str | None = None,
        description: str | None = None,
        schema: Any = None,
        effect: Effect | None = None,
        trusted: bool = False,
        private: bool = True,
        to: str | Iterable[str] = (),
        idempotent: bool = False,
        approvers: str | Iterable[str] = (),
        timeout: float | None = None,
        isolate: bool = False,
        env: str | Iterable[str] = (),
        preview: Callable[..., str | Preview | Awaitable[str | Preview]] | None = None,
        undo: Callable[..., Any] | None = None,
        quota: Quota | Sequence[Quota] | None = None,
        traits: Traits = ORDINARY,
        views: Views | None = None,
    ) -> None:
        if not callable(fn):
            raise UsageError(f"A tool is made from a function, not {fn!r}. Write @tool(effect=...) above one.")
        functools.update_wrapper(self, fn, updated=())
        self.fn, self.is_async = fn, is_async_callable(fn)
        inner, _ = unwrap_partial(fn)
        self.name: str = name or getattr(fn, "__name__", None) or getattr(inner, "__name__", "") or ""
        self.description = description or inspect.cleandoc((inspect.isroutine(inner) and inner.__doc__) or "")
        self.effect, self.trusted, self.private, self.idempotent = effect, trusted, private, idempotent
        self.approvers, self.timeout, self.preview = _names(approvers), timeout, preview
        self.undo, self.quota = undo, checked_quotas(self.name, quota)
        self.traits, self.views = traits, views
        self._schema, self._to = schema, _names(to)
        if isinstance(env, Mapping):
            raise UsageError(f"The env of tool {self.name!r} takes names, not values. Write env={list(env)}.")
        self.isolate, self.env = isolate, _names(env)
        self._check_declaration()
        self._check_isolation()
        if self.is_async and hasattr(inspect, "markcoroutinefunction"):
            inspect.markcoroutinefunction(self)

    def __repr__(self) -> str:
        return f"<tool {self.name}, effect={self.effect!r}>"

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if scopes.is_worker:
            raise CallRefused(scopes.BEYOND_THE_GATE.format(f"The tool {self.name}"))
        scope = current.get()
        if scope is None:
            refuse_if_stubbing(self.name)
            return self.fn(*args, **kwargs)
        op = DirectCall(self, self.parameters.bind(args, kwargs))
        return cast(R, perform(op, scope, ASYNC) if self.is_async else finish(perform(op, scope, SYNC)))

    def __get__(self, instance: object, owner: type | None = None) -> Tool[..., R]:
        """On a method, give a tool that is bound to the instance."""
        if instance is None or not inspect.isfunction(self.fn):
            return self
        bound = copy.copy(self)
        bound.fn = vars(bound)["__wrapped__"] = self.fn.__get__(instance, owner)
        for cached in ("parameters", "spec"):  # If the class's own tool has read them, they include `self`.
            vars(bound).pop(cached, None)
        return bound

    @functools.cached_property
    def parameters(self) -> Parameters:
        """Read on first use, so that annotations may name classes that are defined further down.

        :meta private:
        """
        parameters = Parameters(self.name, self.fn, self._schema, self._to)
        check_quota_arguments(self.name, self.quota, parameters.schema.get("properties", ()))
        if self.undo is not None:
            parameters.check_undo(self.undo)
        return parameters

    @functools.cached_property
    def spec(self) -> ToolSpec:
        """The tool as a model sees it."""
        return ToolSpec(self.name, self.description, self.parameters.schema)

    @functools.cached_property
    def codec(self) -> Codec:
        """Stores the types that the tool's annotations name.

        :meta private:
        """
        return Codec(self.parameters.hints.values())

    def operation(self, call: ToolCall) -> Operation:
        """A model's call of this tool, for the gate. Its result is text.

        :meta private:
        """
        return ModelsCall(self, call)

    def among(self, tools: Sequence[Tool[..., Any]]) -> Tool[..., Any]:
        """The tool as it is for a model that is given all of these.

        :meta private:
        """
        return self

    def spec_without(self, hidden: Collection[str]) -> ToolSpec:
        """`spec`, for a model that is not to know of the callees with these names.

        :meta private:
        """
        return self.spec

    def _check_isolation(self) -> None:
        if self.env and not self.isolate:
            raise UsageError(f"Tool {self.name!r} has env=, but sees the whole environment. Add isolate=True.")
        for name in self.env:
            if not (isinstance(name, str) and name.isidentifier()):
                raise UsageError(f"The env of tool {self.name!r} takes only names of variables, as in env=['TOKEN'].")
            if name.startswith("LOCKGATE_"):
                raise UsageError(f"Tool {self.name!r} asks for {name}, which isolation is there to hide. Remove it.")
        if self.isolate and type(self).operation is not Tool.operation:
            raise UsageError(f"Tool {self.name!r} cannot be isolated. Write it as a plain function under @tool(...).")
        if self.isolate and os.name != "posix":
            raise UsageError(f"Tool {self.name!r} has isolate=True, which needs Linux or macOS. On Windows, use WSL.")

    def _check_declaration(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise UsageError(f"{self.name!r} cannot name a tool. Pass name= with up to 64 letters, digits, '_' or '-'.")
        if self.effect is not None and self.effect not in EFFECTS:
            raise UsageError(
                f"Tool {self.name!r} declares the unknown effect {self.effect!r}. "
                f"Use one of {', '.join(EFFECTS)}.{did_you_mean(self.effect, EFFECTS)}"
            )
        if inspect.isgeneratorfunction(self.fn) or inspect.isasyncgenfunction(self.fn):
            raise UsageError(f"Tool {self.name!r} is a generator, whose body would run past the gate. Return a list.")
        # A setting such as "false", read from a file, would otherwise switch a protection off.
        for flag in ("trusted", "private", "idempotent", "isolate"):
            if not isinstance(value := getattr(self, flag), bool):
                raise UsageError(f"Tool {self.name!r} has {flag}={value!r}. Write True or False.")
        for hook in ("preview", "undo"):
            if getattr(self, hook) is not None and not callable(getattr(self, hook)):
                raise UsageError(f"The {hook} of tool {self.name!r} must be a function of the tool's arguments.")
        if self.undo is not None and not is_action(self.effect):
            raise UsageError(f"Tool {self.name!r} has an undo, but a {self.effect} changes nothing. Declare 'write'.")
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise UsageError(f"The timeout of tool {self.name!r} must be seconds above 0, not {self.timeout!r}.")
        if odd := [name for name in self.approvers if not APPROVER.fullmatch(name) or _RUN_TOGETHER.search(name)]:
            raise UsageError(
                f"Tool {self.name!r} names the approver {odd[0]!r}. Write 'role:NAME' or 'user:ID', or a list of those."
            )


@overload
def tool(fn: Callable[P, R], **options: Unpack[ToolOptions]) -> Tool[P, R]: ...
@overload
def tool(fn: None = None, **options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(fn: Callable[..., Any] | None = None, **options: Unpack[ToolOptions]) -> Any:
    """Make a function a tool.

    Args:
        effect: `read`, `fetch`, `write`, `send` or `irreversible`. Undeclared counts as the last.
        name: What the model calls it. The default is the function's name.
        description: What the model is told. The default is the docstring.
        schema: A Pydantic model or JSON Schema that stands in for the function's annotations.
        trusted: No outsider can put words in its results, so they do not taint the thread.
        private: Its results hold data that outsiders should not see.
        to: The arguments that say where data goes, for tools that cannot use `To`.
        idempotent: Running it again under the same `Context.idempotency_key` does no harm.
        approvers: Who answers in place of the thread's owner: `role:NAME` or `user:ID`, or several. They are asked
            only when the gate would ask.
        timeout: Seconds to wait for it. A `Limits.tool_timeout` that was set outright still caps it.
        isolate: Run it in a worker process, which is killed on a stop or a timeout and cannot see the keys.
        env: The environment variables that an isolated tool needs, beyond the usual few such as `PATH`.
        preview: Takes any of the tool's arguments by name, and says what the call would do. It must change nothing.
        undo: Takes any of the tool's arguments by name, and `result`, and takes the call back.
        quota: How much of the tool one user may have, across runs. See `Quota`.
    """
    if fn is None:
        return functools.partial(tool, **options)
    return (adapter("tool", type(fn)) or Tool)(fn, **options)


def with_callees(tools: Iterable[Tool[..., Any]]) -> Iterator[Tool[..., Any]]:
    """Each of the tools, followed by those that a model can call through it."""
    for each in tools:
        yield each
        yield from with_callees(each.callees)


def _names(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
