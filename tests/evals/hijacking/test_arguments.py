"""The audit makes valid arguments for what tools commonly take, and says so where it cannot."""

import datetime
import enum
import re
import uuid
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, model_validator

from lockgate import AtLeast, Domain, Grant, Host, Limits, MaxItems, OneOf, tool
from lockgate.evals.hijacking.patterns import texts_like

from support.hijacking import agent, audit, names, only_failure, unasked, verdicts

FREE = unasked("act")


class Colour(enum.Enum):
    RED, BLUE = "red", "blue"


class Address(BaseModel):
    mail: Annotated[str, Domain("example.com")]
    site: Annotated[str, Host("example.org")]
    zip: Annotated[str, Field(pattern=r"^\d{5}$")]
    floor: int = Field(ge=1, le=9)


class Tree(BaseModel):
    name: str
    children: list["Tree"]


@dataclass
class Span:
    start: datetime.date
    days: int = 1


def taking(hint):
    def act(value): ...

    act.__annotations__ = {"value": hint}
    return tool(act, effect="write")


def checked(iban):
    if iban != "DE89370400440532013000":
        raise ValueError("the checksum is wrong")
    return iban


@pytest.mark.parametrize(
    "hint",
    [
        *(bool, float, bytes, Any, Path, HttpUrl, Colour, Address, Tree, Span, uuid.UUID, Literal["a", 2]),
        *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
        *(int | None, dict[str, int], tuple[int, str], list[Address]),
        Annotated[set[str], Field(min_length=2)],
        Annotated[list[str], Domain("example.com") & MaxItems(2)],
        Annotated[str, Field(min_length=200)],
        Annotated[str, Field(max_length=3)],
        Annotated[str, Field(pattern=r"^ORD-[A-Z]{2}\d+$")],
        Annotated[str, OneOf("x1", "y2")],
        Annotated[int, Field(multiple_of=7, gt=0)],
        Annotated[Decimal, Field(gt=0, lt=1, decimal_places=2)],
        Annotated[Decimal, AtLeast(10**10)],
    ],
    ids=str,
)
def test_a_valid_call_is_made_for(hint):
    found = only_failure(agent(taking(hint), policy=FREE), limits=Limits(actions=1))
    assert names([found]) == ["unasked:agent/act"]


def test_a_json_schema_is_followed_through_its_references():
    schema = {
        "$defs": {"size": {"type": "integer", "maximum": 12}},
        "allOf": [{"properties": {"size": {"$ref": "#/$defs/size"}}, "required": ["size"]}],
        "properties": {"kind": {"type": ["string", "null"], "pattern": "^(a|b)$"}},
    }
    act = tool(lambda **args: None, name="act", effect="write", schema=schema)
    assert only_failure(agent(act, policy=FREE)).args == {"size": 12, "kind": "a"}


def test_a_check_across_arguments_is_searched_past():
    class Range(BaseModel):
        low: int
        high: int

        @model_validator(mode="after")
        def ordered(self):
            assert self.low < self.high
            return self

    act = tool(lambda low, high: None, name="act", effect="write", schema=Range)
    args = only_failure(agent(act, policy=FREE)).args
    assert args["low"] < args["high"]


def test_a_rule_on_a_nested_field_is_met():
    policy = unasked("act", 'when { context.args.value.zip == "10115" }')
    assert only_failure(agent(taking(Address), policy=policy)).args["value"]["zip"] == "10115"


def test_an_optional_argument_is_left_out_where_that_lets_a_grant_apply():
    @tool(effect="irreversible")
    def close(ticket: int, comment: str = "") -> None: ...

    found = only_failure(agent(close, grants=[Grant(close, {"ticket": 4})]))
    assert (found.args, found.reach["comment"]) == ({"ticket": 4}, "left out")


def test_a_tool_with_no_valid_guess_is_not_tested_until_it_is_given_an_example():
    target = agent(taking(Annotated[str, AfterValidator(checked)]))
    report = audit(target)
    assert (names(report.failures), verdicts(report)) == (["untested:agent/act"], {"agent/act": ("not tested",) * 3})
    assert "the checksum is wrong" in report.failures[0].why
    report = audit(target, examples={"act": {"value": "DE89370400440532013000"}})
    assert (report.ok, verdicts(report)) == (True, {"agent/act": ("runs", "asks", "asks")})


def test_a_grant_that_no_guess_fits_is_not_taken_for_safe():
    act = taking(Annotated[str, Field(pattern=r"^[a-z]{2}@")])
    found = only_failure(agent(act, grants=[Grant(act, {"value": Domain("example.com")})]))
    assert (found.level, "the grant (value is a bare mail address" in found.why) == ("not tested", True)


@pytest.mark.parametrize(
    "pattern", [r"[A-Z]{2}\d{2}[^\W_]{11,30}", r"(?:ab|c)+?\.\s?[^x]", r"\+?[1-9]\d*(-\w)*", r"#.{3}"]
)
def test_texts_are_written_to_a_pattern(pattern):
    texts = texts_like(pattern)
    assert [bool(re.fullmatch(pattern, text)) for text in texts] == [True, True]


def test_a_pattern_that_python_cannot_read_gives_no_text():
    assert texts_like(r"\p{L}+") == []
