"""A graph whose process is killed just after its tool's side effect."""

import os
import signal
from typing import TypedDict

from lockgate import START, Approve, Command, Journal, StateGraph, tool

from support.drivers import DRIVERS

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict):
    receipt: str


def payer(journal, ledger, *, dies=False):
    """A graph that pays, which adds a line to the file `ledger`."""

    @tool(effect="irreversible")
    def pay() -> str:
        with ledger.open("a") as file:
            file.write("paid\n")
        if dies:
            os.kill(os.getpid(), signal.SIGKILL)
        return "paid"

    builder = StateGraph(State).add_node("pay", lambda state: {"receipt": pay()})
    return builder.add_edge(START, "pay").compile(journal)


def approve_and_die(parent, ledger, driver, durability):
    graph = DRIVERS[driver](payer(Journal(), ledger, dies=True))
    (asked,) = graph.invoke({}, THREAD, durability=durability)["__interrupt__"]
    graph.invoke(Command(resume={asked.id: Approve()}), THREAD, durability=durability)
