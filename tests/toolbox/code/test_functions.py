"""Tools as functions: their signatures, and the values that go in and come out."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, SecretStr, field_validator

from lockgate import tool
from lockgate.toolbox.code import python
from lockgate.toolbox.code.functions import Function

from support.programs import programmer, result_of

pytestmark = pytest.mark.usefixtures("no_bubblewrap")


class Colour(Enum):
    RED = "red"


class Order(BaseModel):
    total: Decimal
    day: date | None = None
    cost: int = Field(0, exclude=True)
    card: SecretStr = SecretStr("4242")


class Doubled(BaseModel):
    number: int

    @field_validator("number")
    @classmethod
    def double(cls, number):
        return 2 * number


@dataclass
class Tree:
    weight: Decimal
    branches: "list[Tree]"


class Opaque:
    def __str__(self):
        return "opaque"


def returning(hint, value):
    def get():
        return value

    get.__annotations__ = {"return": hint}
    return tool(get, effect="read")


@pytest.mark.parametrize(
    ("hint", "value", "spelt", "got"),
    [
        (str, "123", "str", "'123'"),
        (str, '"quoted"', "str", "'\"quoted\"'"),
        (str, "null", "str", "'null'"),
        (str | None, "123", "str | None", "'123'"),
        (str | None, None, "str | None", "None"),
        (Literal["1"], "1", "Literal['1']", "'1'"),
        (None, None, "None", "None"),
        (float, 1.5, "float", "1.5"),
        (Decimal, Decimal("1.50"), "Decimal", "Decimal('1.50')"),
        (Colour, Colour.RED, "Literal['red']", "'red'"),
        (UUID, UUID(int=0), "str", repr(str(UUID(int=0)))),
        (timedelta, timedelta(days=1), "timedelta", "datetime.timedelta(days=1)"),
        (datetime, datetime(2030, 1, 2, tzinfo=UTC), "datetime", repr(datetime(2030, 1, 2, tzinfo=UTC))),
        (dict[int, Decimal], {1: Decimal(2)}, "dict[int, Decimal]", "{1: Decimal('2')}"),
        (
            tuple[str, date],
            ("2030-01-02", date(2030, 1, 2)),
            "[str, date]",
            "['2030-01-02', datetime.date(2030, 1, 2)]",
        ),
        (
            list[Order],
            [Order(total=3, cost=1)],
            "list[{'total': Decimal, 'day': date | None, 'card': str}]",
            "[{'total': Decimal('3'), 'day': None, 'card': '**********'}]",
        ),
        (Doubled, Doubled(number=1), "{'number': int}", "{'number': 2}"),
        (
            Tree,
            Tree(Decimal(1), [Tree(Decimal(2), [])]),
            "{'weight': Decimal, 'branches': list[dict]}",
            "{'weight': Decimal('1'), 'branches': [{'weight': Decimal('2'), 'branches': []}]}",
        ),
        (Any, {"a": [1]}, "Any", "{'a': [1]}"),
        (Any, "plain words", "Any", "'plain words'"),
        (Opaque, Opaque(), "Any", "'opaque'"),
        (list[Decimal], ["not as declared"], "list[Decimal]", "['not as declared']"),
    ],
)
def test_a_result_comes_as_the_value_that_its_signature_says(hint, value, spelt, got):
    get = returning(hint, value)
    assert Function(get).stub == f"def get() -> {spelt}: ..."
    assert result_of(programmer("repr(get())", python(tools=[get])).run("Go.")).content == got


def test_arguments_are_validated_into_the_tool_s_own_types():
    got = []

    @tool(effect="read")
    def put(order: Order, tags: set[str], when: datetime, prices: dict[int, Decimal]) -> None:
        got.extend([order, tags, when, prices])

    code = """
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
@dataclass
class Mine:
    total: Decimal
    day: date
put(Mine(Decimal('0.10'), date(2030, 1, 2)), {'a', 'b'}, prices={1: Decimal('1E-30')}, when=datetime(2030, 1, 2))
"""
    programmer(code, python(tools=[put])).run("Go.")
    assert got == [Order(total="0.10", day="2030-01-02"), {"a", "b"}, datetime(2030, 1, 2), {1: Decimal("1E-30")}]


def test_a_signature_has_defaults_and_descriptions():
    @tool(effect="read")
    def find(text: Annotated[str, Field(description="Words.")], limit: int = 5, colour: Colour | None = None) -> int:
        """Finds things."""

    assert Function(find).stub == (
        "def find(text: str, limit: int = 5, colour: Literal['red'] | None = None) -> int:\n"
        '    """Finds things.\n    text: Words."""'
    )


def test_any_json_schema_gives_a_signature():
    properties = {"a": True, "b": {"type": ["string", "null"]}, "c": {"$ref": "#"}, "d": {"type": "array"}}
    made = tool(lambda **args: None, name="odd", effect="read", schema={"properties": properties, "required": ["a"]})
    assert Function(made).stub.startswith(
        "def odd(a: Any, b: str | None = ..., c: {'a': Any, 'b': str | None, 'c': dict"
    )


@pytest.mark.parametrize(("name", "called"), [("get-it", "get_it"), ("2fa", "_2fa"), ("list", "list_"), ("if", "if_")])
def test_a_name_that_python_cannot_call_is_changed(name, called):
    run = python(tools=[tool(lambda: 1, name=name, effect="read")])
    assert f"def {called}()" in run.spec.description
    assert result_of(programmer(f"list([{called}()])", run).run("Go.")).content == "[1]"
