"""A component that is written in the flow itself. Its code runs in the sandbox, and acts only through its tools."""

import keyword
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from lockgate.core.errors import LockgateError, ToolError, did_you_mean
from lockgate.flows import values
from lockgate.flows.component import Code, Component, Description
from lockgate.flows.components.source_code import function_in, review_imports
from lockgate.flows.node_tools import reachable, schema_of, tools_in, with_presets
from lockgate.flows.ports import Form, Port, Ports, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step
from lockgate.flows.wiring import configure
from lockgate.gate.decision import Effect
from lockgate.isolation.drivers import finish
from lockgate.toolbox.code.scripts import Evaluator, Script, require_monty

_TAKEN = ("tool", "tools")
_WANTED = {"text": "a str", "data": "a dict", "table": "a list of dicts"}


def _well_named(ports: dict[str, Any]) -> dict[str, Any]:
    for name in ports:
        if not (name.isascii() and name.isidentifier() and len(name) <= 64) or keyword.iskeyword(name):
            raise ValueError(f"{name[:64]!r} cannot name a port. Use up to 64 letters, digits and '_', as in Python")
        if name in _TAKEN:
            raise ValueError(f"{name!r} names one of its own ports. Choose another name")
    return ports


Declared = Annotated[
    dict[str, Literal["text", "data", "table", "any"]], Field(max_length=50), AfterValidator(_well_named)
]


class Custom(Component):
    """Runs a function of your own in a sandbox. It can act only by calling the tools that are connected to it."""

    type, category, is_tool = "custom", "code", True

    code: Annotated[Code, Form("Defines `run`, which takes the inputs and returns the output, or a dict of several.")]
    inputs: Annotated[Declared, Form("The kind of each, by name: text, data, table or any.", "json")] = {}
    outputs: Annotated[Declared, Form("The kind of each, by name.", "json")] = {}
    effects: Annotated[list[Effect], Form("The kinds of effect that its tools may have.")] = []
    description: Description = ""

    def more_ports(self) -> Ports:
        optional = self._optional_inputs()
        return Ports(
            {name: Port(name, kind, name not in optional) for name, kind in self.inputs.items()},
            {name: Port(name, kind) for name, kind in self.outputs.items()},
        )

    def make_tools(self) -> Tools:
        return [self._script(())]

    def fault(self) -> str | None:
        try:
            return next(self._mismatches(), None)
        except ToolError as error:
            return str(error)

    def review(self, review: Review) -> None:
        require_monty()
        self._script(review.tools)
        if said := self._undeclared(review.tools):
            review.error(said, "effects")
        if self.fault() is None:
            review_imports(review, self.code)

    async def run(self, step: Step, /, tools: Tools = (), **inputs: Any) -> Mapping[str, Any]:
        arguments = {name: await step.as_json(value) for name, value in inputs.items()}
        result = await step.call(self._script(tools), **arguments)
        return dict.fromkeys(self.outputs, result) if len(self.outputs) == 1 else result or {}

    def as_tools(self, /, **inputs: Any) -> Tools:
        return [with_presets(self._script(tools_in(inputs)), inputs)]

    def _script(self, tools: Tools) -> Script:
        async def work(evaluator: Evaluator, arguments: Mapping[str, Any]) -> Any:
            if said := self.fault() or self._undeclared(tools):
                raise ToolError(said)
            result = (await evaluator.call(self.code, "run", arguments)).value
            self._outputs_in(result)
            return result

        about = self.description or f"Gives {', '.join(self.outputs) or 'nothing'}."
        schema = schema_of([self.ports.inputs[name] for name in self.inputs])
        return Script(work, name=self.id, description=about, schema=schema, tools=tools)

    def _parameters(self) -> dict[str, bool]:
        """Whether each parameter of `run` has a default."""
        if (run := function_in(self.code, "run")) is None:
            raise ToolError(f"Its code has no function `run`. Write `def run({', '.join(self.inputs)}):` in it.")
        given = run.args
        if given.posonlyargs or given.vararg or given.kwarg:
            raise ToolError(f"On line {run.lineno}, `run` must name each input. Take out '/', '*args' and '**kwargs'.")
        first_default = len(given.args) - len(given.defaults)
        plain = {each.arg: at >= first_default for at, each in enumerate(given.args)}
        return plain | {
            each.arg: bool(default) for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
        }

    def _optional_inputs(self) -> set[str]:
        try:
            return {name for name, has_default in self._parameters().items() if has_default}
        except ToolError:  # That is its fault.
            return set()

    def _mismatches(self) -> Iterator[str]:
        parameters = self._parameters()
        for name in (name for name in parameters if name not in self.inputs):
            fix = did_you_mean(name, self.inputs) or " Add it to `inputs`, or take it out of `run`."
            yield f"`run` takes {name!r}, which is not one of its inputs.{fix}"
        for name in (name for name in self.inputs if name not in parameters):
            yield f"`run` does not take its input {name!r}. Add it to `run`, or take it out of `inputs`."

    def _undeclared(self, tools: Tools) -> str | None:
        for tool in reachable(tools):
            if (effect := tool.effect or "irreversible") not in self.effects:
                return (
                    f"It can call {tool.name}, whose effect {effect!r} it does not declare. "
                    "Add that to `effects`, or disconnect the tool."
                )
        return None

    def _outputs_in(self, result: Any) -> dict[str, Any]:
        """What `run` returned, by output. Raises `ToolError` unless that is as declared."""
        names = ", ".join(self.outputs)
        if len(self.outputs) == 1:
            result = dict.fromkeys(self.outputs, result)
        elif result is None:
            return {}
        elif not self.outputs:
            raise ToolError(f"`run` returned {_kind_of(result)}, but it has no outputs. Declare one in `outputs`.")
        elif not isinstance(result, dict):
            raise ToolError(f"`run` returned {_kind_of(result)}. Return a dict of its outputs: {names}.")
        for name, value in result.items():
            if name not in self.outputs:
                fix = did_you_mean(name, self.outputs) or f" Return only {names}, or add it to `outputs`."
                raise ToolError(f"`run` returned {name[:64]!r}, which is not one of its outputs.{fix}")
            if value is not None and not _is_of(kind := self.outputs[name], value):
                raise ToolError(
                    f"Its output {name!r} is {kind}, but `run` gave it {_kind_of(value)}. "
                    f"Give it {_WANTED[kind]}, or change its kind in `outputs`."
                )
        return {name: value for name, value in result.items() if value is not None}


class Trial(NamedTuple):
    """How a try went: the outputs that have a value and what the code printed, or else an `error` with its fix."""

    outputs: dict[str, Any]
    printed: str = ""
    error: str | None = None


def try_custom(values: Mapping[str, Any], inputs: Mapping[str, Any]) -> Trial:
    """Run a custom node, whose `values` these are, on sample `inputs`, in the sandbox alone.

    It has no tools, so a call of one is a `NameError`. It blocks, and whatever is wrong comes back as `error`.
    """
    try:
        node, typed = configure(Custom, "custom", values)
        assert isinstance(node, Custom)
        if fault := node.fault():
            raise ToolError(fault)
        printed, result = finish(Evaluator().call(node.code, "run", _samples(node, {**typed, **inputs})))
        return Trial(node._outputs_in(result), printed)
    except LockgateError as error:
        return Trial({}, error=str(error))


def _samples(node: Custom, given: Mapping[str, Any]) -> dict[str, Any]:
    for name in (name for name in given if name not in node.inputs):
        raise ToolError(f"It has no input {name[:64]!r}. Give samples of: {', '.join(node.inputs) or 'none'}.")
    for name in (name for name in node.inputs if name not in given and node.ports.inputs[name].is_required):
        raise ToolError(f"Its input {name!r} has no value. Give it a sample.")
    return {name: values.convert(value, node.inputs[name]) for name, value in given.items()}


def _is_of(kind: str, value: Any) -> bool:
    if kind == "table":
        return isinstance(value, list) and all(isinstance(row, dict) for row in value)
    return isinstance(value, {"text": str, "data": dict}.get(kind, object))


def _kind_of(value: Any) -> str:
    if isinstance(value, list) and not _is_of("table", value):
        return f"a list that holds {_kind_of(next(row for row in value if not isinstance(row, dict)))}"
    return "None" if value is None else "an int" if type(value) is int else f"a {type(value).__name__}"
