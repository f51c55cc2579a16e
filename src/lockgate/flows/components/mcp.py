"""The component that uses an MCP server. A flow names one that the operator approved, and never a command or URL."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.flows import values
from lockgate.flows.component import Approvers, Component
from lockgate.flows.node_tools import with_presets
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step
from lockgate.flows.values import Data
from lockgate.toolbox.mcp import entries, extension


class Result(NamedTuple):
    """`data` is a tool's structured result, or else has its text under `text`."""

    text: str | None = None
    data: Data | None = None


class McpTools(Component):
    """Calls a tool of an approved MCP server, or gives an agent its tools."""

    type, category, is_tool = "mcp_tools", "tools", True

    server: Annotated[str, Field(max_length=200), Form("Its name in `lockgate extensions list`.")] = ""
    tool: Annotated[str, Form("The one to call, by the server's name for it.")] = ""
    only: Annotated[list[str], Form("With no `tool`, those that an agent gets. The default is all.")] = []
    approvers: Approvers = []

    def make_tools(self) -> Tools:
        if self.server not in (known := entries.names()):
            name = self.server if entries.NAME.fullmatch(self.server) else "NAME"
            raise UsageError(
                f"There is no approved extension {self.server!r}.{did_you_mean(self.server, known)} Have the operator "
                f"run `lockgate extensions add {name} PACKAGE==VERSION`, and put that name in `server`."
            )
        wanted = [self.tool] if self.tool else self.only or None
        return extension(self.server, tools=wanted, prefix=self.id, approvers=self.approvers)

    def as_tools(self, /, **inputs: Any) -> Tools:
        """Each of `arguments` is fixed, in every tool that has one of that name.

        :meta private:
        """
        return [with_presets(tool, inputs.get("arguments", {})) for tool in self.tools]

    def review(self, review: Review) -> None:
        if (entry := entries.load(self.server)).disabled:
            fix = f"Have the operator review that with `lockgate extensions approve {self.server}`."
            review.error(f"The extension {self.server} has changed since it was approved. {fix}", "server")
        if not (self.tool or review.is_tool):
            review.error(f"It has no tool to call. Set `tool` to one of: {', '.join(entry.tools)}.", "tool")
        known = {name for tool in self.tools for name in tool.parameters.schema.get("properties", ())}
        for name in review.values.get("arguments", ()) if review.is_tool else ():
            if name not in known:
                hint = did_you_mean(name, known)
                review.error(f"None of its tools has the argument {name!r}. Remove it.{hint}", "arguments")

    async def run(self, step: Step, arguments: Annotated[Data | None, Form(widget="json")] = None) -> Result:
        if not self.tool:
            raise UsageError("It has no tool to call. Set `tool`.")
        result = await step.call(self.tools[0], **(arguments or {}))
        return Result() if result is None else Result(values.as_text(result), values.as_data(result))
