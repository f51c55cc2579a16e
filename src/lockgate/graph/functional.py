"""The functional API: a workflow as a plain function, whose `@task` calls are stored and not repeated."""

from __future__ import annotations

import functools
import inspect
import math
import typing
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from types import MethodType
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, overload

from lockgate.core.errors import OutsideRun, UsageError
from lockgate.core.limits import Limits
from lockgate.core.store import BaseStore
from lockgate.gate.grants import Grant
from lockgate.gate.policy import Policy
from lockgate.gate.scope import current
from lockgate.graph.cache import BaseCache, namespace_of
from lockgate.graph.calls import start_call
from lockgate.graph.compiled import CompiledStateGraph, check_storage, checked_checkpointer, govern
from lockgate.graph.configs import formerly
from lockgate.graph.frame import current_task
from lockgate.graph.functions import as_function, hints_of, is_own, named_in
from lockgate.graph.plan import Function, NativeNode, Node, Plan
from lockgate.graph.policies import CachePolicy, Policies, RetryPolicy, Seconds, TimeoutPolicy
from lockgate.graph.runtime import EXTRAS, PREVIOUS
from lockgate.graph.schema import Channel, View
from lockgate.graph.types import END, START
from lockgate.isolation.drivers import is_async_callable
from lockgate.journal.codec import Codec
from lockgate.journal.journal import Journal

P = ParamSpec("P")
T = TypeVar("T")
S = TypeVar("S")
T_co = TypeVar("T_co", covariant=True)

_WHOLE = View((START,), root=START)
_RESULT = View((END,), root=END)


class TaskFuture(Awaitable[T_co], Protocol):
    """A running call. Sync code takes its `result()`, and async code awaits it."""

    def result(self) -> T_co: ...

    def done(self) -> bool: ...


class TaskFunction(Generic[P, T]):
    """A function that `@task` wrapped. `func` is the plain one."""

    def __init__(self, func: Callable[P, Any], name: str | None, policies: Policies | None) -> None:
        functools.update_wrapper(self, func)
        self.func = func
        self.__name__ = name or _name_of(func)
        extras = _extras_of(func)

        @functools.wraps(func)
        def spread(arguments: Any) -> Any:
            args, kwargs = arguments
            unset = [name for name, position in extras.items() if position >= len(args) and name not in kwargs]
            return func(*args, **kwargs, **{name: EXTRAS[name](current_task(name)) for name in unset})

        @functools.wraps(func)
        async def aspread(arguments: Any) -> Any:
            return await spread(arguments)

        body = Function(aspread, True) if is_async_callable(func) else Function(spread, False)
        self._node = Node(self.__name__, body, _WHOLE, policies=policies)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> TaskFuture[T]:
        if (scope := current.get()) is None:
            raise OutsideRun(
                f"The task {self.__name__!r} was called outside a run. Call it from an entrypoint or a node, "
                f"or call {self.__name__}.func for the plain function."
            )
        future: TaskFuture[T] = start_call(scope, self._node, self._codec, args, kwargs)
        return future

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def clear_cache(self, cache: BaseCache) -> None:
        """Forget this task's cached results."""
        cache.clear([namespace_of(self._node)])

    async def aclear_cache(self, cache: BaseCache) -> None:
        """`clear_cache`, for async code."""
        self.clear_cache(cache)

    @functools.cached_property
    def _codec(self) -> Codec:
        return Codec([*hints_of(self.func).all, *named_in(self.func).classes])


@overload
def task(func: Callable[P, Awaitable[T]] | Callable[P, T], /, *, name: str | None = None) -> TaskFunction[P, T]: ...
@overload
def task(
    *,
    name: str | None = None,
    retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
    cache_policy: CachePolicy | None = None,
    timeout: Seconds | TimeoutPolicy | None = None,
) -> Callable[[Callable[P, Awaitable[T]] | Callable[P, T]], TaskFunction[P, T]]: ...
@formerly(retry="retry_policy")
def task(
    func: Any = None, /, *, name: Any = None, retry_policy: Any = None, cache_policy: Any = None, timeout: Any = None
) -> Any:
    """Make a function run beside its caller. Its result is stored, so a run that resumes does not repeat it.

    A task that is cut off runs again. For what must never happen twice, call a `@tool`.
    """
    wrap = functools.partial(TaskFunction, name=name, policies=Policies.of(retry_policy, cache_policy, timeout))
    return wrap if func is None else wrap(func)


@dataclass(frozen=True)
class Final(Generic[T, S]):
    """From an entrypoint: return `value` to the caller, and give the thread's next run `save` as `previous`."""

    value: T
    save: S


class entrypoint:
    """Makes a function of one input into a graph. A parameter `previous` gets what the thread's last run returned.

    Its arguments mean what those of `StateGraph.compile` and `StateGraph.add_node` do.
    """

    final = Final

    @formerly(retry="retry_policy", config_schema="context_schema")
    def __init__(
        self,
        checkpointer: Journal | bool | None = None,
        store: BaseStore | None = None,
        cache: BaseCache | None = None,
        context_schema: Any = None,
        cache_policy: CachePolicy | None = None,
        retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
        timeout: Seconds | TimeoutPolicy | None = None,
        *,
        policy: Policy | None = None,
        grants: Iterable[Grant] = (),
        limits: Limits | None = None,
        trusted_hosts: Iterable[str] | None = None,
    ) -> None:
        if inspect.isfunction(checkpointer):
            raise UsageError("An entrypoint needs its parentheses. Write @entrypoint().")
        check_storage(store, cache)
        self._checkpointer, self._store, self._cache = checked_checkpointer(checkpointer), store, cache
        self._context_schema, self._policies = context_schema, Policies.of(retry_policy, cache_policy, timeout)
        self._terms = policy, grants, limits, trusted_hosts

    def __call__(self, func: Callable[..., Any]) -> CompiledStateGraph[Any]:
        name = _name_of(func)
        if inspect.isgeneratorfunction(func) or inspect.isasyncgenfunction(func):
            raise UsageError(f"The entrypoint {name!r} is a generator. Return once, and stream with a writer.")
        hints, named = hints_of(func), named_in(func)
        body = _writing_its_result(as_function(func, f"The entrypoint {name!r}"))
        inner: NativeNode | None = next(iter(named.graphs), None)
        node = Node(name, body, _WHOLE, policies=self._policies, inner=inner, tools=tuple(named.tools))
        plan = Plan(
            name,
            {START: Node(START, body, _WHOLE, edges=(name,)), name: node},
            {END: Channel(), PREVIOUS: Channel()},
            _RESULT,
            _WHOLE,
            _RESULT,
            Codec([*hints.all, *named.classes]),
            self._context_schema,
            self._checkpointer,
            store=self._store,
            cache=self._cache,
            entry=name,
        )
        returns = typing.get_args(hints.result)[0] if typing.get_origin(hints.result) is Final else hints.result
        output = Any if returns in (None, Final) else returns
        graph: CompiledStateGraph[Any] = CompiledStateGraph(plan, hints.first or Any, output)
        govern(graph, *self._terms)
        return graph


def _name_of(func: Any) -> str:
    plain = func.func if isinstance(func, functools.partial) else func
    return getattr(plain, "__name__", type(plain).__name__)


def _extras_of(func: Callable[..., Any]) -> dict[str, float]:
    """The parameters of a task that the engine fills if its caller does not, each with its position."""
    try:
        parameters = inspect.signature(func).parameters.values()
    except ValueError:  # Some built-ins have none.
        return {}
    bound = func.keywords if isinstance(func, functools.partial) else {}
    return {
        parameter.name: math.inf if parameter.kind is parameter.KEYWORD_ONLY else position
        for position, parameter in enumerate(parameters)
        if parameter.name in EXTRAS and parameter.name not in bound and not is_own(parameter)
    }


def _writing_its_result(function: Function) -> Function:
    def as_writes(result: Any) -> dict[str, Any]:
        value, save = (result.value, result.save) if isinstance(result, Final) else (result, result)
        return {END: value, PREVIOUS: save}

    @functools.wraps(function.fn)
    def run(input: Any, **extras: Any) -> Any:
        return as_writes(function.fn(input, **extras))

    @functools.wraps(function.fn)
    async def arun(input: Any, **extras: Any) -> Any:
        return as_writes(await function.fn(input, **extras))

    return Function(arun if function.is_async else run, function.is_async, function.extras)
