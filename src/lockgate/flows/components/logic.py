"""Components that steer a flow."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, NamedTuple

from pydantic_core import SchemaError, SchemaValidator, core_schema

from lockgate.core.errors import ToolError
from lockgate.flows import values
from lockgate.flows.component import Component, Description
from lockgate.flows.errors import listing
from lockgate.flows.format import Flow
from lockgate.flows.ports import Form, Port, Ports
from lockgate.flows.step import Step
from lockgate.flows.values import Data, Table
from lockgate.gate.questions import interrupt

_ON_TEXT: dict[str, Callable[[str, str], bool]] = {
    "equals": operator.eq,
    "not equals": operator.ne,
    "contains": operator.contains,
    "starts with": str.startswith,
    "ends with": str.endswith,
}
_ON_NUMBERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_REPEAT = re.compile(r"(?s)(?<=(.))\{([^{}]*)\}")
_VERBOSE = re.compile(r"\(\?[a-wyzA-Z-]*+x")
_MOST_STATES, _MOST_WORK = 500_000, 500_000_000

ITEM, DONE, RETURN = "item", "done", "result"
"""The ports of a loop."""


class Branches(NamedTuple):
    """Only one of the two has a value."""

    true: Any = None
    false: Any = None


class IfElse(Component):
    """Compares a text, and passes a value on by `true` or by `false`. What follows from the other is skipped."""

    type, category = "if_else", "logic"

    test: Literal["equals", "not equals", "contains", "starts with", "ends with", "matches", "<", "<=", ">", ">="] = (
        "equals"
    )
    column: Annotated[str, Form("If the input is data or one row, the value of it to compare.")] = ""
    case_sensitive: Annotated[bool, Form(advanced=True)] = False

    def run(
        self,
        input: Any,
        compare: Annotated[str, Form("What to compare it with.")] = "",
        if_true: Annotated[Any, Form("Passed on in place of the input.", advanced=True)] = None,
        if_false: Annotated[Any, Form("Passed on in place of the input.", advanced=True)] = None,
    ) -> Branches:
        if self._holds(self._subject(input).strip(), compare):
            return Branches(true=input if if_true is None else if_true)
        return Branches(false=input if if_false is None else if_false)

    def _subject(self, input: Any) -> str:
        if not self.column:
            return values.as_text(input)
        is_one_row = isinstance(input, list) and len(input) == 1
        if self.column not in (data := values.as_data(input[0] if is_one_row else input)):
            raise ToolError(f"Its input has no {self.column!r}. Set `column` to one of: {listing(data)}.")
        return values.as_cell(data[self.column])

    def _holds(self, text: str, compare: str) -> bool:
        if self.test in _ON_NUMBERS:
            return bool(_ON_NUMBERS[self.test](_number(text), _number(compare)))
        if self.test == "matches":
            return _matches(compare if self.case_sensitive else f"(?i){compare}", text)
        if self.test in ("equals", "not equals"):
            compare = compare.strip()
        return _ON_TEXT[self.test](*(part if self.case_sensitive else part.casefold() for part in (text, compare)))


class Pass(NamedTuple):
    """The outputs of a loop."""

    item: Annotated[Data, Form("Each row in turn.")]
    done: Annotated[Table, Form("All the results, after the last row.")]


class Loop(Component):
    """Runs what follows from `item` once for each row, and collects what comes back to `result`."""

    type, category = "loop", "logic"

    def run(self, items: Table, result: Annotated[Any, Form("What to keep of each pass.")] = None) -> Pass:
        raise ToolError("A loop node is run by its flow. In Python, write a `for` statement.")

    @staticmethod
    def rows(results: Sequence[Any]) -> Table:
        """What one pass adds to `done`."""
        return [row for result in results if result is not None for row in values.as_table(result)]


def returns_in(flow: Flow) -> set[str]:
    """The inputs by which an edge closes a loop, and so makes no cycle."""
    return {f"{node.id}.{RETURN}" for node in flow.nodes if node.type == Loop.type}


class HumanInput(Component):
    """Pauses the run with a question for the user. Each choice is an output, which passes the subject on."""

    type, category, is_tool = "human_input", "logic", True

    choices: Annotated[list[str], Form("The answers that are allowed. With none, any text is.")] = []
    description: Description = ""

    def more_ports(self) -> Ports:
        return Ports({}, {"answer": Port("answer", "text")} | {c: Port(c, "any") for c in self.choices})

    def fault(self) -> str | None:
        answers = {""}
        for choice in self.choices:
            if (answer := choice.strip().casefold()) in answers or choice in ("answer", "tool"):
                return f"{choice!r} cannot be one of its choices. Word it another way."
            answers.add(answer)
        return None

    async def run(
        self, step: Step, question: Annotated[str, Form("What to ask the user.", "text")], subject: Any = None
    ) -> Mapping[str, Any]:
        asked: Data = {"question": step.stage.made_safe(step.scope, question), "node": self.id}
        asked |= {} if subject is None else {"subject": step.stage.made_safe(step.scope, values.as_text(subject))}
        if not self.choices:
            return {"answer": values.as_cell(interrupt(asked))}
        allowed, asked["choices"] = {choice.strip().casefold(): choice for choice in self.choices}, list(self.choices)
        while (choice := allowed.get(values.as_cell(interrupt(asked)).strip().casefold())) is None:
            asked = asked | {"error": f"Answer with one of: {', '.join(self.choices)}."}
        return {"answer": choice, choice: choice if subject is None else subject}


def _number(text: str) -> Decimal:
    try:
        if (number := Decimal(text)).is_finite():
            return number
    except InvalidOperation:
        pass
    raise ToolError(f"{text[:60]!r} is not a number, so it cannot be compared as one. Give it digits alone.")


def _states(pattern: str) -> int:
    """No less than its size with each {count} written out. Those that follow a single character cannot nest."""
    if "{" in pattern and _VERBOSE.search(pattern):  # Spaces and comments could hide a count.
        return _MOST_STATES
    single, nested = 1, len(pattern) + 1
    for before, bounds in _REPEAT.findall(pattern):
        times = max([1, *map(int, re.findall(r"[1-9][0-9]{0,8}", bounds))])
        if before.isalnum() or before in "].":
            single = max(single, times)
        else:
            nested = min(nested * times, _MOST_STATES)
    return min(single * nested, _MOST_STATES)


def _matches(pattern: str, text: str) -> bool:
    """Pydantic's engine never backtracks, but cannot be stopped, and its work is the text times the pattern's size."""
    if len(text) > (most := _MOST_WORK // _states(pattern)):
        raise ToolError(f"Its pattern can search {most:,} characters at most. Shorten the text, or repeat less in it.")
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python(text)
    except SchemaError as error:
        cause = str(error).strip().rpartition("\n")[2].removeprefix("error: ")
        raise ToolError(f"Its pattern is not valid ({cause}). Correct it.") from None
