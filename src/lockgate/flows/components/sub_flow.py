"""The component that runs another flow."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, PrivateAttr

from lockgate.core.errors import LockgateError, ToolError
from lockgate.core.messages import Message
from lockgate.flows.component import Component
from lockgate.flows.errors import InvalidFlow, Problem
from lockgate.flows.host import FlowHost
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step
from lockgate.flows.subflows.finding import SUB_FLOW, find
from lockgate.flows.values import Data
from lockgate.graph.plan import Plan

if TYPE_CHECKING:
    from lockgate.flows.subflows.running import Inner


class SubFlow(Component):
    """Runs another flow, and gives the text of its outputs."""

    type, category, is_tool = SUB_FLOW, "logic", True

    flow: Annotated[str, Field(min_length=1, max_length=1000), Form("The flow to run.", "flow")]
    description: Annotated[
        str, Form("What an agent is told of it as a tool. The default is the flow's own.", advanced=True)
    ] = ""

    _host: FlowHost | None = PrivateAttr(None)

    def hosted(self, host: FlowHost) -> Component:
        copy = self.model_copy()
        copy._host = host
        vars(copy).pop("_inner", None)  # It was found in other surroundings, or at another time.
        return copy

    def review(self, review: Review) -> None:
        from lockgate.flows.checks import check
        from lockgate.flows.subflows.running import tweaks_for

        try:
            found = find(self.flow, review.host)
        except LockgateError as error:
            return review.error(str(error), "flow")
        for problem in check(found.flow, host=found.host, journal=review.journal, user=review.user):
            (review.warn if problem.is_warning else review.error)(f"In {self.flow}: {problem}", "flow")
        try:
            tweaks_for(found.flow, review.values.get("values", {}))
        except ToolError as error:
            review.error(str(error), "values")
        return None

    def outline(self, tools: Tools) -> Plan | None:
        try:
            return self._inner.plan if self._inner else None
        except InvalidFlow as error:
            problem = Problem(self.id, str(error), "flow")
            raise InvalidFlow(str(problem), problems=[problem]) from None

    async def run(
        self,
        step: Step,
        input: Annotated[Message | None, Form("What its chat inputs give.")] = None,
        values: Annotated[Data | None, Form("Texts for its text inputs, by their ids or titles.", "json")] = None,
    ) -> str | None:
        inner = await step.compute(self._open, step.host)
        return await inner.run(input, values or {}, step.scope, step.driver)

    def as_tools(self, /, **inputs: Any) -> Tools:
        if inner := self._inner:
            return [inner.as_tool(self.id, self.description, inputs, lambda **chosen: self(**chosen | inputs))]
        return super().as_tools(**inputs)

    def _open(self, host: FlowHost) -> "Inner":
        from lockgate.flows.subflows.running import Inner  # The compiler imports this package.

        found = find(self.flow, host)
        try:
            return Inner.of(found, self.id)
        except InvalidFlow as error:
            raise InvalidFlow(f"In {self.flow}: {error.problems[0]}") from None

    @cached_property
    def _inner(self) -> "Inner | None":
        return self._open(self._host) if self._host else None
