"""The graphs that both servers serve. `BENCHMARK_LIBRARY` says whose classes they are made of."""

import asyncio
import importlib
import os
from typing import TypedDict

if os.environ["BENCHMARK_LIBRARY"] == "lockgate":
    from lockgate import START, StateGraph, interrupt
else:
    START, StateGraph = (getattr(importlib.import_module("langgraph.graph"), name) for name in ("START", "StateGraph"))
    interrupt = importlib.import_module("langgraph.types").interrupt


class State(TypedDict):
    n: int


async def wait_for_go(state: State) -> State:
    while not await asyncio.to_thread(os.path.exists, os.environ["BENCHMARK_GO"]):
        await asyncio.sleep(0.5)
    return {"n": state["n"] + 1}


def _of(node):
    return StateGraph(State).add_node("only", node).add_edge(START, "only").compile()


step = _of(lambda state: {"n": state["n"] + 1})
held = _of(wait_for_go)
pause = _of(lambda state: {"n": state["n"] + interrupt("How much?")})


def _fail(state: State) -> State:
    raise ValueError(f"{state['n']} is not welcome.")


failing = _of(_fail)


def mailer():
    """For the soak, and so only Lockgate's. It asks to send a mail if told `mail`, and otherwise repeats."""
    from lockgate import Agent, To, tool
    from lockgate.testing import ScriptedModel, call

    @tool(effect="send")
    def send_mail(to: To[str]) -> str:
        """Send a mail."""
        return "sent"

    def reply(messages):
        if (last := messages[-1]).role == "tool":
            return f"Result: {last.content}"
        return call("send_mail", to="ana@example.com") if last.content == "mail" else f"You said: {last.content}"

    return Agent(ScriptedModel(reply), tools=[send_mail], name="mailer")
