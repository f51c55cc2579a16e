"""The arguments that a graph takes as a tool are those that a caller can be expected to write."""

import json
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AnyMessage
from pydantic import BaseModel

from lockgate import START, Message, StateGraph, add_messages
from lockgate.compat import langgraph as compat
from lockgate.server.mcp.menu import Item
from lockgate.server.refusals import Invalid
from lockgate.server.targets import Target


class Address(BaseModel):
    town: str


class Customer(BaseModel):
    address: Address


class Native(TypedDict):
    messages: Annotated[list[Message], add_messages]
    customer: Customer
    verdict: str


class Ported(TypedDict):
    messages: Annotated[list[AnyMessage], compat.add_messages]
    customer: Customer
    verdict: str


class Question(TypedDict):
    customer: Customer


def item(state, **options):
    graph = StateGraph(state, **options).add_node("n", lambda state: {}).add_edge(START, "n").compile()
    return Item("tool", None, Target("tool", graph))


@pytest.mark.parametrize("state", [Native, Ported])
def test_plain_messages_do_and_keys_that_nodes_write_are_not_needed(state):
    tool, arguments = item(state), {"messages": [{"role": "user", "content": "Hello"}]}

    assert tool.input(arguments) == arguments
    assert len(json.dumps(tool.schema)) < 1000
    with pytest.raises(Invalid, match="town"):
        tool.input({"customer": {"address": {}}})


@pytest.mark.parametrize("tool", [item(Native, input_schema=Question), item(Customer)])
def test_what_a_graph_cannot_start_without_is_required(tool):
    with pytest.raises(Invalid, match="required"):
        tool.input({})
