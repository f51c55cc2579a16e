"""Takes the calls that a node, or a chain within it, makes to a LangChain tool through the gate.

Every way to invoke a tool leads to `BaseTool.run` or `arun`, so those are wrapped. Outside a run they are unchanged.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from lockgate.compat.langchain.runnables import run_config, with_handlers
from lockgate.compat.langchain.tool_calls import LangChainCall, as_answer, cleared
from lockgate.compat.langchain.tools import LangChainTool
from lockgate.compat.langchain.wrapping import wrap
from lockgate.core.errors import CallRefused
from lockgate.gate.gate import perform
from lockgate.gate.scope import Scope, SubScope, current
from lockgate.gate.stand_ins import refuse_if_stubbing
from lockgate.isolation.drivers import ASYNC, SYNC, Driver, finish

_POSITIONAL = ("verbose", "start_color", "color", "callbacks")


class _Run(LangChainCall):
    def __init__(self, start: Callable[..., Any], inner: BaseTool, input: Any, options: dict[str, Any]) -> None:
        tool = LangChainTool(inner)
        super().__init__(tool, input if isinstance(input, Mapping) else tool.named([input]))
        outer, own = run_config(), options.get("config") or {}
        config = {**outer, **own, "configurable": {**outer["configurable"], **own.get("configurable", {})}}
        options = options | {"config": config, "callbacks": with_handlers(options.get("callbacks"))}
        self._start, self._input = partial(start, inner, **options), input

    async def execute(self, body: SubScope, driver: Driver) -> Any:
        input = self._passed | self._injected | self._secret_values(body)
        if self.edited is None and not self.secrets:
            input = self._input
        return await self._bounded(partial(self._start, input), driver is ASYNC, body, driver)


async def _through_gate(call: _Run, call_id: str | None, scope: Scope, driver: Driver) -> Any:
    try:
        result = await perform(call, scope, driver)
    except CallRefused as refusal:
        text: str | None = str(refusal)
        if fault := call.fault():
            if (text := call.excuse(fault)) is None:
                raise fault.source from None
        elif call_id is None:
            raise
        return text if call_id is None else ToolMessage(text, tool_call_id=call_id, name=call.name, status="error")
    return result if call_id is None else as_answer(result, call, call_id)


def _ungated_scope(tool: BaseTool) -> Scope | None:
    if cleared.get() is tool:
        cleared.set(None)  # A tool that calls itself goes to the gate again.
        return None
    if (scope := current.get()) is None:
        refuse_if_stubbing(tool.name)
    return scope


def _run(start: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    if (scope := _ungated_scope(tool)) is None:
        return start(tool, tool_input, *args, **kwargs)
    call = _Run(start, tool, tool_input, dict(zip(_POSITIONAL, args, strict=False)) | kwargs)
    return finish(_through_gate(call, kwargs.get("tool_call_id"), scope, SYNC))


async def _arun(start: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    if (scope := _ungated_scope(tool)) is None:
        return await start(tool, tool_input, *args, **kwargs)
    call = _Run(start, tool, tool_input, dict(zip(_POSITIONAL, args, strict=False)) | kwargs)
    return await _through_gate(call, kwargs.get("tool_call_id"), scope, ASYNC)


def install() -> None:
    """Wrap the methods of every tool."""
    wrap(BaseTool, run=_run, arun=_arun)
