"""Components that only work something out: a sum, and the time."""

from typing import Annotated

from lockgate.flows.component import Component
from lockgate.flows.ports import Form, Tools
from lockgate.flows.step import Step
from lockgate.toolbox import calculator, clock


class Calculator(Component):
    """Works out an arithmetic expression exactly."""

    type, category, is_tool = "calculator", "tools", True

    def make_tools(self) -> Tools:
        return [calculator(name=self.id)]

    async def run(self, step: Step, expression: Annotated[str, Form("As in (19.99 * 3 - 5) * 1.2.")]) -> str:
        return f"{await step.call(self.tools[0], expression=expression):f}"


class Clock(Component):
    """The present date, time and weekday."""

    type, category, is_tool = "clock", "tools", True

    timezone: Annotated[str, Form("An IANA name, such as 'Europe/Paris'.", tweakable=True)] = "UTC"

    def make_tools(self) -> Tools:
        return [clock(self.timezone, name=self.id)]

    async def run(self, step: Step) -> str:
        return str(await step.call(self.tools[0]))
