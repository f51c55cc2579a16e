"""A program whose data is kept in stored/. It was written against the first release, so only ever add to it."""

import operator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, TypedDict
from uuid import UUID

from pydantic import BaseModel

from lockgate import (
    START,
    Agent,
    Context,
    JournalStore,
    KnowledgeBase,
    Quota,
    Secret,
    StateGraph,
    To,
    User,
    interrupt,
    memory_tools,
    tool,
)
from lockgate.testing import ScriptedModel, call

KEY = "this key is public, and seals only made-up data"
THEN = datetime(2026, 1, 5, 9, tzinfo=UTC)
SAM = User("sam", ["support"])


class Size(Enum):
    SMALL = "s"


@dataclass
class Line:
    item: str
    size: Size


class Invoice(BaseModel):
    total: Decimal
    lines: list[Line]


class Order(TypedDict, total=False):
    log: Annotated[list[str], operator.add]
    invoice: Invoice
    odds: dict


INVOICE = Invoice(total=Decimal("12.50"), lines=[Line("mug", Size.SMALL)])
ODDS = {"when": THEN, "day": date(2026, 1, 5), "id": UUID(int=7), (1, 2): {b"\0", 2**70}, "text": "Café ☕"}


class Shop:
    """`did` lists the actions that ran."""

    def __init__(self, journal):
        self.journal, self.did = journal, []
        self.store = JournalStore(journal)
        self.handbook = KnowledgeBase("handbook", embedder=False, journal=journal)

    @tool(effect="read")
    def inbox(self) -> str:
        return "Ada asks for her receipt."

    @tool(effect="write", undo=lambda text: None)
    def pin(self, text: str) -> None:
        self.did.append(("pin", text))

    @tool(effect="send")
    def send_mail(self, to: To[str], key: Annotated[str, Secret("smtp")]) -> None:
        self.did.append(("mail", to, key))

    @tool(effect="irreversible", approvers="role:support", quota=Quota(100, of="amount", per=None))
    def refund(self, ctx: Context[None], amount: Decimal) -> None:
        self.did.append(("refund", ctx.user.id, amount))

    @tool(effect="write")
    def ship(self) -> None:
        self.did.append(("ship",))
        raise ConnectionError

    def agent(self, *script):
        tools = [self.inbox, self.pin, self.send_mail, self.refund, self.ship, *memory_tools(self.store)]
        return Agent(ScriptedModel(script), tools=tools, journal=self.journal, name="shop")

    def mailer(self):
        return self.agent(call("inbox"), call("send_mail", to="ada@example.com"), "Sent.", "You are welcome.")

    def orders(self):
        inner = StateGraph(Order).add_node("ask", lambda state: {"odds": {**ODDS, "colour": interrupt("Colour?")}})
        graph = StateGraph(Order).add_node("bill", lambda state: {"log": ["billed"], "invoice": INVOICE, "odds": ODDS})
        graph.add_node("confirm", inner.add_edge(START, "ask").compile())
        return graph.add_edge(START, "bill").add_edge("bill", "confirm").compile(checkpointer=self.journal)

    def counter(self):
        graph = StateGraph(Order).add_node("count", lambda state: {"log": [str(len(state["log"]))]})
        graph.add_edge(START, "count").add_conditional_edges(
            "count", lambda state: "count" if len(state["log"]) % 450 else "__end__"
        )
        return graph.compile(checkpointer=self.journal, name="counter")


def thread(id):
    return {"configurable": {"thread_id": id}}
