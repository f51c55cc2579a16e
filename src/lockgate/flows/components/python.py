"""The component that runs a program in the sandbox."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from lockgate.core.errors import ToolError
from lockgate.flows import values
from lockgate.flows.component import Component
from lockgate.flows.components.source_code import review_imports
from lockgate.flows.node_tools import as_argument, schema_of, tools_in, with_presets
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step
from lockgate.toolbox.code import tool as for_models
from lockgate.toolbox.code.bounds import Bounds
from lockgate.toolbox.code.scripts import Evaluator, Script, require_monty


class Computed(NamedTuple):
    """What a program came to."""

    text: Annotated[str, Form("What it printed, and then its last value.")]
    value: Annotated[Any, Form("The value of its last expression, unless that is None.")]


class Python(Component):
    """Runs Python in a sandbox, with `input` set and the connected tools as functions.

    As a tool with no code, it runs the code that the agent's model writes.
    """

    type, category, is_tool = "python", "code", True

    description: Annotated[str, Form("What an agent is told of it as a tool, if it has code.", advanced=True)] = ""

    def make_tools(self) -> Tools:
        return [self._script(())]

    def review(self, review: Review) -> None:
        require_monty()
        self._script(review.tools)
        if "code" in review.connected and review.tools:
            review.warn("Its code comes from another node, so whoever writes that text can call its tools.", "code")
        try:
            review_imports(review, review.values.get("code", ""))
        except ToolError as error:
            review.error(str(error), "code")

    async def run(
        self,
        step: Step,
        code: Annotated[str, Form("The program.", "code")],
        input: Annotated[Any, Form("The value of the variable `input`.")] = None,
        tools: Tools = (),
    ) -> Computed:
        result = await step.call(self._script(tools), code=code, input=await step.as_json(input))
        said = (result["printed"], values.as_text(result["value"]))
        return Computed("\n".join(filter(None, said)), result["value"])

    def as_tools(self, /, **inputs: Any) -> Tools:
        tools = tools_in(inputs)
        if inputs.get("code"):
            return [with_presets(self._script(tools), inputs)]
        variables = {"input": as_argument(inputs["input"], {})} if "input" in inputs else {}
        return [for_models.Python(self.id, Bounds(), None, tools, variables)]

    def _script(self, tools: Tools) -> Script:
        schema = schema_of([self.ports.inputs["code"], self.ports.inputs["input"]])
        about = self.description or "Run a fixed program on an input."
        return Script(_run, name=self.id, description=about, schema=schema, tools=tools)


async def _run(evaluator: Evaluator, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return (await evaluator.run(arguments["code"], {"input": arguments.get("input")}))._asdict()
