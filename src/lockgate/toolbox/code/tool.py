"""`python`: the tool, and what a model is told of it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from lockgate.core.counts import check_counts
from lockgate.core.errors import OutsideRun, UsageError, WrongType
from lockgate.core.extras import needs_extra
from lockgate.core.model import ToolSpec
from lockgate.gate.scope import SubScope, current
from lockgate.gate.tools import Effects, Tool
from lockgate.gate.toolsets import as_tools
from lockgate.gate.traits import Traits
from lockgate.isolation.drivers import SYNC, Driver, finish
from lockgate.isolation.sandbox import Sandbox
from lockgate.toolbox.caps import MAX_CHARS, check_caps
from lockgate.toolbox.code.bounds import Bounds
from lockgate.toolbox.systems import require_posix

if TYPE_CHECKING:
    from lockgate.toolbox.code.functions import Function

MODULES = (
    *("base64", "bisect", "collections", "copy", "csv", "dataclasses", "datetime", "decimal", "fnmatch", "functools"),
    *("hashlib", "itertools", "json", "math", "random", "re", "statistics", "time", "tomllib", "typing", "unicodedata"),
)

_TRAITS = Traits(links="inert", reach="nowhere", fits_programs=False)
_MOST = {"timeout": 86_400, "memory_mb": 1 << 20, "recursion": 10_000}
_ABOUT = """\
Run a Python program, and get what it prints and the value of its last expression. Nothing is kept between calls."""
_SUBSET = """\
It is a subset of Python 3: no yield, no del, no subclasses of built-in types or exceptions. The only modules are \
{modules}. There are no files, network or environment. The time zone is UTC, and sleep returns at once. \
A program may use {seconds:g} seconds and {memory_mb:g} MB."""
_ABOUT_FUNCTIONS = """
The functions below are tools. Call them directly, with no import and no await, in loops or comprehensions but not \
through map() or key=. Objects go in and come out as dicts. A call that is refused, or has invalid arguments, raises \
PermissionError and did not run. One that fails raises RuntimeError. A call may wait for approval, and the program \
then goes on. The clock moves only at a call."""


def python(
    *,
    tools: Iterable[Any] | Literal["agent"] = (),
    effects: Effects | None = None,
    timeout: float = 10,
    memory_mb: float = 128,
    recursion: int = 200,
    max_chars: int = MAX_CHARS,
    max_calls: int = 1000,
    results_mb: float = 32,
    sandbox: Sandbox | None = None,
    name: str = "python",
) -> Tool[[str], str]:
    """Makes the tool `python(code)`, which runs a model's program in Monty, and lets it call `tools`.

    It is a `read`, labelled by what it reads, and needs the `code` extra, and Linux or macOS.

    Args:
        tools: Tools that the program may call as functions, or "agent" for all the others that its agent has.
        effects: Declares those of them that do not declare themselves.
        timeout: Seconds that the program may compute for. Its calls and their approvals do not count.
            A `Limits.tool_timeout` that was set caps it.
        memory_mb: The most that its values may take.
        recursion: How deep its calls may go.
        max_chars: The most that the model gets of the printed output, and again of the value. Printing more
            than this, and more than 1,000,000 characters, ends the program.
        max_calls: The most tool calls that one program may try, refused ones included.
        results_mb: The most that the results of its calls may come to. The run holds and records them all.
        sandbox: Confines the worker, which then never runs without it. The default is bubblewrap, where that works.
    """
    require_posix("python()")
    caps = {"timeout": timeout, "memory_mb": memory_mb, "recursion": recursion}
    check_caps(**caps, results_mb=results_mb)
    check_counts(recursion=recursion, max_chars=max_chars, max_calls=max_calls)
    for cap in (cap for cap in caps if caps[cap] > _MOST[cap]):
        raise UsageError(f"{cap} can be at most {_MOST[cap]:,}, not {caps[cap]!r}.")
    if not isinstance(sandbox, Sandbox | None):
        raise WrongType(f"sandbox must be a Sandbox, such as Bubblewrap(), not {sandbox!r}.")
    with needs_extra("code", "python()"):
        import pydantic_monty  # noqa: F401
    bounds = Bounds(timeout, memory_mb, recursion, max_chars, max_calls, results_mb)
    if isinstance(tools, str):
        if tools != "agent" or effects:
            raise UsageError("tools must be a list of tools, or 'agent' with any effects= given to the agent.")
        return Python(name, bounds, sandbox, None)
    return Python(name, bounds, sandbox, list(as_tools(tools, effects).values()))


class Python(Tool[[str], str]):
    """See `python`. Until it is given to an agent whose tools it is to call, its `callees` are None.

    Each of its programs starts with `variables`, which are JSON values.
    """

    def __init__(
        self,
        name: str,
        bounds: Bounds,
        sandbox: Sandbox | None,
        callees: Sequence[Tool[..., Any]] | None,
        variables: Mapping[str, Any] | None = None,
    ) -> None:
        def python(code: str) -> str:
            scope = current.get()
            return finish(self._run({"code": code}, scope if isinstance(scope, SubScope) else None, SYNC))

        self._variables = variables or {}
        about = "\n".join([_ABOUT, subset(bounds), *(f"The variable `{name}` is set." for name in self._variables)])
        super().__init__(
            python, name=name, description=about, effect="read", trusted=True, private=False, traits=_TRAITS
        )
        self._bounds, self._sandbox, self._is_bound = bounds, sandbox, callees is not None
        self.native, self.callees = self._run, tuple(callees or ())
        self._functions = functions_of(self.callees, name)

    @cached_property
    def spec(self) -> ToolSpec:
        return self.spec_without(())

    def spec_without(self, hidden: Collection[str]) -> ToolSpec:
        stubs = [function.stub for function in self._functions.values() if function.tool.name not in hidden]
        about = "\n\n".join([self.description + _ABOUT_FUNCTIONS, *stubs]) if stubs else self.description
        return ToolSpec(self.name, about, self.parameters.schema)

    def among(self, tools: Sequence[Tool[..., Any]]) -> Tool[..., Any]:
        if self._is_bound:
            return self
        callees = [tool for tool in tools if tool.traits.fits_programs]
        return Python(self.name, self._bounds, self._sandbox, callees, self._variables)

    async def _run(self, values: Mapping[str, Any], body: SubScope | None, driver: Driver) -> str:
        from lockgate.toolbox.code.running import Program

        if not self._is_bound:
            raise UsageError(f"{self.name} is to call an agent's tools, but has no agent. Give it tools=[...].")
        if body is None and self.callees:
            raise OutsideRun(f"{self.name} calls tools through the gate, so call it from an agent or a graph's node.")
        program = Program(self._bounds, self._functions, self._sandbox, body, driver)
        return await program.run(values["code"], self._variables)


def subset(bounds: Bounds) -> str:
    """What a model must know of the language to write a program."""
    return _SUBSET.format(modules=", ".join(MODULES), **bounds._asdict())


def functions_of(tools: Sequence[Tool[..., Any]], own_name: str) -> dict[str, Function]:
    """Tools by the names that a program calls them by. Raises `UsageError` if it could not call them all."""
    from lockgate.toolbox.code.functions import Function

    functions: dict[str, Function] = {}
    for function in map(Function, tools):
        name = function.tool.name
        if not function.tool.traits.fits_programs:
            raise UsageError(f"A program cannot call {name!r}. Give that tool to the agent itself.")
        if (first := functions.setdefault(function.name, function)) is not function:
            raise UsageError(
                f"The tools {first.tool.name!r} and {name!r} would both be {function.name}() in {own_name}. "
                "Give one another name=."
            )
    return functions
