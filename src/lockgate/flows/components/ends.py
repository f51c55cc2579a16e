"""Where a flow begins and ends."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import model_validator

from lockgate.core.extras import needs_extra
from lockgate.core.labels import Labels
from lockgate.core.messages import Message
from lockgate.flows import values
from lockgate.flows.component import Component
from lockgate.flows.ports import Form, Tools
from lockgate.flows.review import Review
from lockgate.flows.step import Step
from lockgate.flows.values import Data
from lockgate.gate.labels import ATTACHED
from lockgate.toolbox import clock

WEBHOOK = Labels(("a webhook",), ("a webhook",))


class ChatInput(Component):
    """The user's message, with its attachments."""

    type, category = "chat_input", "input"
    source_labels, writes_chat = ATTACHED, True

    text: Annotated[str, Form("Stands in when a run has no message.", "text")] = ""

    def run(self, step: Step) -> Message:
        return step.stage.message or Message("user", self.text)


class TextInput(Component):
    """A text that is typed in, or that a caller gives as a tweak."""

    type, category = "text_input", "input"

    def run(self, text: Annotated[str, Form(widget="text")] = "") -> str:
        return text


class Webhook(Component):
    """What another system sent to the flow's webhook. It is untrusted."""

    type, category, source_labels = "webhook", "input", WEBHOOK

    sample: Annotated[Data, Form("Stands in when a run has no payload.", "json")] = {}

    async def run(self, step: Step) -> Data:
        step.scope.mark(WEBHOOK)
        return self.sample if step.stage.payload is None else values.as_data(step.stage.payload)


class Schedule(Component):
    """Has a server run the flow at set times, and gives the time of the run."""

    type, category, output, stands_alone = "schedule", "input", "time", True

    cron: Annotated[str, Form("Minute, hour, day, month and weekday, as in '0 9 * * MON-FRI'.", tweakable=False)]
    timezone: Annotated[str, Form("An IANA name, such as 'Europe/Paris'.")] = "UTC"

    @model_validator(mode="after")
    def _has_five_fields(self) -> Self:
        if len(self.cron.split()) != 5:
            raise ValueError("Its schedule needs five fields, as in '0 9 * * MON-FRI'")
        return self

    def make_tools(self) -> Tools:
        return [clock(self.timezone, name=self.id)]

    def review(self, review: Review) -> None:
        if review.host.is_shared:
            with needs_extra("server", "A schedule"):
                from cronsim import CronSim, CronSimError
            try:
                CronSim(self.cron, datetime.now())
            except CronSimError as error:
                review.error(f"Its schedule is not valid ({error}). Write it as in '0 9 * * MON-FRI'.", "cron")

    async def run(self, step: Step) -> str:
        return str(await step.call(self.tools[0]))


class ChatOutput(Component):
    """Answers the user, and adds that to the conversation."""

    type, category, writes_chat = "chat_output", "output", True

    async def run(self, step: Step, input: str) -> str:
        return step.stage.show(step.scope, self.id, input, in_chat=True)


class TextOutput(Component):
    """Gives the caller a text, outside the conversation."""

    type, category = "text_output", "output"

    async def run(self, step: Step, input: str) -> str:
        return step.stage.show(step.scope, self.id, input, in_chat=False)
