"""A tool's `undo` hook as an operation for the gate."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from lockgate.core.errors import CallRefused, ToolError
from lockgate.core.messages import ToolCall
from lockgate.gate.calls import ModelsCall, fingerprint
from lockgate.gate.previews import Preview
from lockgate.gate.scope import Scope, SubScope
from lockgate.isolation.drivers import Driver, is_async_callable

if TYPE_CHECKING:
    from lockgate.gate.tools import Tool


class Undoing(ModelsCall):
    """Takes back a call. It is decided as that call would be now, but uses no grant and no quota."""

    is_undoing = True

    def __init__(self, tool: Tool[..., Any], args: str, result: bytes | None) -> None:
        super().__init__(tool, ToolCall(tool.name, args))
        self.name, self._result, self.idempotent = f"undo_{tool.name}", result, False
        self.call = fingerprint(self.name, args)

    async def preview(self, scope: Scope, driver: Driver) -> Preview | None:
        if check := self.tool.traits.check_undo:
            try:
                await self._bounded(partial(check, self._decoded(scope)), False, scope, driver)
            except ToolError as error:
                raise CallRefused(str(error)) from None
        return Preview(f"Takes back the earlier call of {self.tool.name} with these arguments.")

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        tool = self.tool
        assert tool.undo is not None
        named = tool.parameters.for_preview(tool.undo, {"result": self._decoded(body), **self.arguments.values}, body)
        if not tool.isolate:
            return await self._bounded(partial(tool.undo, **named), is_async_callable(tool.undo), body, driver)
        from lockgate.gate.isolated.outside import in_worker

        with in_worker(tool, tool.undo, body, wants_text=True) as remote:
            return await self._bounded(partial(remote, **named), False, body, driver)

    def _decoded(self, scope: Scope) -> Any:
        codec = (self.tool.codec | scope.codec).lenient()
        return self._result and codec.decode(self._result, f"the result of {self.tool.name}")
