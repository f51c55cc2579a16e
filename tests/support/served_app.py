"""The application that the server's tests serve. Its effects, and what it waits for, are files in `SERVED_DIR`."""

import operator
import os
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypedDict

from lockgate import (
    END,
    START,
    Agent,
    Context,
    Message,
    MessagesState,
    StateGraph,
    To,
    get_config,
    get_stream_writer,
    interrupt,
    tool,
)
from lockgate.server import Served
from lockgate.testing import ScriptedModel, call

NAMES = ("echo", "steps", "ask", "nested", "fail", "stuck", "whoami", "agent", "shop", "talker", "chat", "twice")


def _path(name):
    return Path(os.environ["SERVED_DIR"], name)


def _record(name, line):
    with _path(name).open("a") as file:
        file.write(f"{line}\n")


def _hold(name):
    """Say which process is here, and wait to be let go."""
    _record(f"{name}.reached", os.getpid())
    while not _path(f"{name}.open").exists():
        time.sleep(0.01)


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    gate: str
    data: object


def _chain(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0][0]).add_edge(nodes[-1][0], END).compile()


def _first(state):
    get_stream_writer()({"at": "first"})
    return {"log": ["first"]}


def _second(state):
    if state.get("gate"):
        _hold(state["gate"])
    return {"log": ["second"]}


def _fail(state):
    raise ValueError("the node failed")


def _stuck(state):
    """Neither of these can be interrupted, and the second keeps every other thread from running."""
    _record(f"{state['gate']}.reached", os.getpid())
    time.sleep(600) if state["data"] == "sleep" else re.match(r"(a*)*b", "a" * 60)


def _whoami(state, runtime):
    given = get_config()["configurable"]
    shown = {key: given.get(key) for key in ("tone", "size", "langgraph_auth_user_id", "thread_id")}
    return {"data": shown | {"context": runtime.context, "team": given["langgraph_auth_user"].get("team")}}


echo = _chain(("echo", lambda state: {"log": ["echo"]}))
steps = _chain(("first", _first), ("second", _second), ("third", lambda state: {"log": ["third"]}))
ask = _chain(("ask", lambda state: {"log": [interrupt("Which colour?")]}), ("after", lambda state: {"log": ["after"]}))
nested = _chain(("inner", ask))
fail = _chain(("fail", _fail))
stuck = _chain(("stuck", _stuck))
whoami = _chain(("whoami", _whoami))


@tool(effect="send")
def send_mail(to: To[str], gate: str = "") -> str:
    """Send a mail."""
    _record("mail", to)
    if gate:
        _hold(gate)
    return "sent"


@tool(effect="irreversible", approvers="role:support")
def refund(ctx: Context[None], order: str) -> str:
    """Refund an order."""
    _record("refunds", f"{order} for {ctx.user.id}")
    return "refunded"


@tool(effect="write")
def note(text: str, gate: str = "") -> None:
    """Keep a note. It runs unasked on a clean thread."""
    _record("notes", text)
    if gate:
        _hold(gate)


@tool(effect="read", trusted=True)
def till(ctx: Context[dict]) -> str:
    """Say whose till this is."""
    return repr(ctx.deps)


def _reply(messages):
    """`mail TO [GATE]`, `refund ORDER`, `note TEXT [GATE]` and `till` call that tool. All else is repeated."""
    last = messages[-1]
    if last.role == "tool" or last.name == "lockgate":
        return f"Result: {last.content}"
    verb, *words = last.content.split() or [""]
    tools = {"mail": ("send_mail", "to"), "refund": ("refund", "order"), "note": ("note", "text"), "till": ("till", "")}
    if verb in tools:
        return call(tools[verb][0], **dict(zip((tools[verb][1], "gate"), words, strict=False)))
    return f"You said: {last.content}"


agent = Agent(ScriptedModel(_reply), tools=[send_mail, refund, note])
shop = Served(
    Agent(ScriptedModel(_reply), tools=[till], name="shop"),
    context=lambda user, given: {"user": user.id, **given},
    description="Minds the till",
)


def _talk(messages):
    """It thinks aloud, and consults a sub-agent, before it answers."""
    last = messages[-1]
    if last.content == "fail":
        raise ValueError("the model failed")
    if last.role == "tool":
        return Message("assistant", "All is well.", incomplete=messages[-3].content == "ramble")
    return Message("assistant", "Let me ask.", [replace(call("aide", task="How is it?"), id="c")], reasoning="Hm.")


def _ask_twice(state):
    return {"log": [interrupt("First?"), interrupt("Second?")]}


def _chat(state):
    return {"messages": [("assistant", "A draft."), ("assistant", f"Heard {len(state['messages'])}.")]}


talker = Agent(ScriptedModel(_talk), tools=[Agent(ScriptedModel(["An aside."]), name="aide").as_tool()], name="talker")
chat = StateGraph(MessagesState).add_node("chat", _chat).add_edge(START, "chat").compile()
twice = _chain(("twice", _ask_twice))
