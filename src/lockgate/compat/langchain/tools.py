"""A LangChain tool as one of Lockgate's: its declared effect, and which of its arguments are the model's."""

from __future__ import annotations

import functools
import inspect
import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, Unpack, overload

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tools import Tool as SimpleTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ValidationError

from lockgate.compat.langchain.injection import ABSENT, Site, filler, is_marked, site_of
from lockgate.compat.langchain.runnables import contents_of, types_in
from lockgate.compat.langchain.tool_calls import CONTROL_TYPES, AgentsCall, LangChainCall, ToolInvocationError
from lockgate.core.errors import CallRefused, UsageError
from lockgate.core.messages import ToolCall
from lockgate.core.model import ToolSpec
from lockgate.gate.gate import perform
from lockgate.gate.operation import Operation
from lockgate.gate.parameters import Arguments, Parameters
from lockgate.gate.reveal import given_fields, reveal
from lockgate.gate.scope import Scope, current
from lockgate.gate.secrets.injection import Secret, secret_in
from lockgate.gate.tools import Tool, ToolOptions
from lockgate.isolation.drivers import SYNC, Driver, SyncDriver, finish
from lockgate.journal.catalog import field_hints, is_model
from lockgate.journal.codec import Codec

B = TypeVar("B", bound=BaseTool)

# Not in a tool's `metadata`, which an MCP server may have written.
_declarations: dict[int, ToolOptions] = {}
# Each direct call makes a `LangChainTool`, and reading a tool's types costs more than the call.
_codecs: dict[int, Codec] = {}
# A graph knows a tool by its identity, so each place that names a declared one must get the same object.
_wrapped: weakref.WeakValueDictionary[int, LangChainTool] = weakref.WeakValueDictionary()


@overload
def declare(tool: B, /, **options: Unpack[ToolOptions]) -> B: ...
@overload
def declare(**options: Unpack[ToolOptions]) -> Callable[[B], B]: ...
def declare(tool: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Declare a LangChain tool's effect, wherever it is called. It takes the options of `lockgate.tool`."""
    if tool is None:
        return partial(declare, **options)
    if not isinstance(tool, BaseTool):
        raise UsageError(f"declare takes a LangChain tool, not {tool!r}. Write @declare(effect=...) above @tool.")
    LangChainTool(tool, **options)  # A mistake in the options shows here.
    _declarations[id(tool)] = options
    _wrapped.pop(id(tool), None)
    weakref.finalize(tool, _declarations.pop, id(tool), None)
    return tool


def as_gated(inner: BaseTool, **options: Unpack[ToolOptions]) -> LangChainTool:
    """A LangChain tool as one of Lockgate's. That of a declared tool is shared."""
    declared = _declarations.get(id(inner))
    if declared is None or declared | options != declared:
        return LangChainTool(inner, **options)
    return _wrapped.get(id(inner)) or _wrapped.setdefault(id(inner), LangChainTool(inner))


def contents_with_tool(inner: BaseTool) -> list[Any]:
    """What is within a tool that a node names and, if it is declared, the tool, so that a policy may name it too."""
    return [*contents_of(inner), *([as_gated(inner)] if id(inner) in _declarations else [])]


class LangChainTool(Tool[..., Any]):
    """A LangChain tool with a declared effect. `inner` is the tool itself."""

    def __init__(self, inner: BaseTool, **options: Unpack[ToolOptions]) -> None:
        if options.keys() & {"name", "description", "schema"}:
            raise UsageError(f"The name, description and schema of {inner.name!r} are LangChain's. Set them there.")
        given: Any = _declarations.get(id(inner), {}) | options
        # LangChain allows names that a provider may not, and programs have them.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", inner.name)[:64]
        super().__init__(lambda **args: inner.invoke(args), name=name, description=inner.description, **given)
        self.inner, self.name = inner, inner.name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given = self.named(args) | kwargs
        if (scope := current.get()) is None:
            return self.inner.invoke(given)
        return finish(perform(LangChainCall(self, given), scope, SYNC))

    @functools.cached_property
    def spec(self) -> ToolSpec:
        schema = dict(convert_to_openai_tool(self.inner)["function"]["parameters"])
        if self.secrets:
            schema["properties"] = self.chosen(schema.get("properties", {}))
            schema["required"] = [name for name in schema.get("required", ()) if name not in self.secrets]
        return ToolSpec(self.name, self.description, schema)

    @functools.cached_property
    def parameters(self) -> Parameters:
        return _Parameters(self)

    @functools.cached_property
    def codec(self) -> Codec:
        if (key := id(self.inner)) not in _codecs:
            _codecs[key] = Codec([*CONTROL_TYPES, *types_in(self.inner)])
            weakref.finalize(self.inner, _codecs.pop, key, None)
        return _codecs[key]

    @functools.cached_property
    def hidden(self) -> dict[str, Callable[[Site], Any] | None]:
        """The arguments that are not the model's to choose, with how to fill those that the run can."""
        hints = self._hints
        fillers = {name: fill for name, hint in hints if name != "return" and (fill := filler(hint))}
        return {name: None for name, hint in hints if is_marked(hint) or name in self.secrets} | fillers

    @functools.cached_property
    def secrets(self) -> dict[str, Secret]:
        """The arguments that the gate fills with secrets."""
        return {name: secret for name, hint in self._hints if (secret := secret_in(hint))}

    @functools.cached_property
    def _hints(self) -> list[tuple[str, Any]]:
        inner = self.inner
        function = getattr(inner, "func", None) or getattr(inner, "coroutine", None) or inner._run
        return [
            *field_hints(function).items(),
            *(field_hints(self._schema_class) if self._schema_class else {}).items(),
        ]

    @property
    def _schema_class(self) -> Any:
        return self.inner.args_schema if is_model(self.inner.args_schema) else None

    def operation(self, call: ToolCall) -> Operation:
        return AgentsCall(self, call)

    def named(self, args: Sequence[Any]) -> dict[str, Any]:
        """Positional arguments by name."""
        return dict(zip(self.inner.args or ["input"], args, strict=False))

    def chosen(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """`args` without those that are not the model's."""
        return {name: value for name, value in args.items() if name not in self.hidden}

    def injected(self, site: Site) -> dict[str, Any]:
        """The values of the arguments that the run fills in."""
        filled = ((name, fill(site)) for name, fill in self.hidden.items() if fill)
        return {name: value for name, value in filled if value is not ABSENT}

    def check(self, args: dict[str, Any], injected: Mapping[str, Any]) -> Arguments:
        """Validate the chosen arguments, as the tool will. Raises `ToolInvocationError`."""
        if isinstance(self.inner.args_schema, dict):
            try:
                return self.parameters.validate(args)
            except CallRefused as refusal:
                raise ToolInvocationError(self.name, refusal, args) from None
        if self._schema_class is None or isinstance(self.inner, SimpleTool):
            return Arguments(args, reveal(args))
        try:
            valid = self._schema_class.model_validate({**args, **injected})
        except ValidationError as error:
            if problems := [e for e in error.errors() if not (e["loc"] and e["loc"][0] in self.hidden)]:
                raise ToolInvocationError(self.name, error, args, problems) from error
            return Arguments(args, reveal(args))  # The fault is not the model's, and the tool will raise it.
        return Arguments(self.chosen(dict(valid)), reveal(self.chosen(given_fields(valid))))

    def runs_async(self, driver: Driver) -> bool:
        """Whether to use the tool's async form. A tool that has both follows the driver."""
        inner = self.inner
        if isinstance(inner, StructuredTool | SimpleTool):
            return inner.coroutine is not None and (inner.func is None or not isinstance(driver, SyncDriver))
        return type(inner)._arun is not BaseTool._arun and not isinstance(driver, SyncDriver)


class _Parameters(Parameters):
    """Gives a LangChain tool's `preview` and `undo` what those of Lockgate's own tools get."""

    def __init__(self, tool: LangChainTool) -> None:
        super().__init__(tool.name, tool.fn, tool.spec.parameters, tool._to)
        self._own = tool

    def for_preview(self, preview: Callable[..., Any], values: Mapping[str, Any], scope: Scope) -> dict[str, Any]:
        tool, taken = self._own, inspect.signature(preview).parameters
        if preview is tool.undo:  # These come from the journal: the arguments as JSON, and a whole message.
            args = {name: value for name, value in values.items() if name in self.schema.get("properties", ())}
            values = {**values, **tool.check(args, {}).values}
            if isinstance(result := values.get("result"), ToolMessage):
                values["result"] = str(result.text)
        filled = {name: fill(site_of(scope)) for name, fill in tool.hidden.items() if fill and name in taken}
        named = super().for_preview(preview, values, scope) | {k: v for k, v in filled.items() if v is not ABSENT}
        if preview is tool.undo:
            named |= {name: secret.injector(scope) for name, secret in tool.secrets.items() if name in taken}
        return named
