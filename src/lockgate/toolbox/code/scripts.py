"""Code that is run for its value, not for a model to read: it is given JSON values, and gives one back whole."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

from lockgate.core.errors import OutsideRun, ToolError
from lockgate.core.extras import needs_extra
from lockgate.gate.scope import SubScope
from lockgate.gate.tools import Tool
from lockgate.gate.traits import COMPUTING
from lockgate.isolation.drivers import SYNC, Driver
from lockgate.toolbox.code.bounds import Bounds
from lockgate.toolbox.code.tool import functions_of
from lockgate.toolbox.systems import require_posix

_ARGUMENTS = "__arguments__"
_OWN_FRAME = re.compile(rf"  Line \d+, in <module>\n +\w+\(\*\*{_ARGUMENTS}\)\n(?: +~+\n)?")


class Outcome(NamedTuple):
    """What a program printed, and its value."""

    printed: str
    value: Any


class Evaluator:
    """Runs code in Monty, with `tools` as its functions. With no `body` it is outside any run, and can call none."""

    def __init__(
        self, tools: Sequence[Tool[..., Any]] = (), body: SubScope | None = None, driver: Driver = SYNC
    ) -> None:
        self._tools, self._body, self._driver = tools, body, driver

    async def run(self, code: str, variables: Mapping[str, Any]) -> Outcome:
        """Run a program for its last value. The variables are never part of its source. Raises `ToolError`."""
        require_monty()
        from lockgate.toolbox.code.running import Program

        program = Program(Bounds(), functions_of(self._tools, "the code"), None, self._body, self._driver)
        return Outcome(*await program.evaluate(code, variables))

    async def call(self, code: str, function: str, arguments: Mapping[str, Any]) -> Outcome:
        """Run a program, and then a function that it defines."""
        try:
            return await self.run(f"{code}\n\n{function}(**{_ARGUMENTS})", {_ARGUMENTS: dict(arguments)})
        except ToolError as error:
            error.args = (_OWN_FRAME.sub("", str(error)),)
            raise


class Script(Tool[..., Any]):
    """A tool whose `work` is to run code. Like `python` it is a `read`, labelled by what it reads."""

    def __init__(
        self,
        work: Callable[[Evaluator, Mapping[str, Any]], Awaitable[Any]],
        *,
        name: str,
        description: str,
        schema: Mapping[str, Any],
        tools: Sequence[Tool[..., Any]] = (),
    ) -> None:
        def outside(**arguments: Any) -> Any:
            raise OutsideRun(f"{name} runs its code through the gate, so call it in a run.")

        async def native(arguments: Mapping[str, Any], body: SubScope, driver: Driver) -> Any:
            return await work(Evaluator(tools, body, driver), arguments)

        labels: dict[str, Any] = {"trusted": True, "private": False, "traits": COMPUTING}
        super().__init__(outside, name=name, description=description, schema=schema, effect="read", **labels)
        self.native, self.callees = native, tuple(tools)
        functions_of(tools, name)  # Raises now if it could not call them.


def require_monty() -> None:
    """Raise, with the fix, unless the interpreter is there and can run on this system."""
    require_posix("Running code")
    with needs_extra("code", "Running code"):
        import pydantic_monty  # noqa: F401
