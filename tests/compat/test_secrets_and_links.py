"""LangChain's models and tools get the same care for secrets and links as Lockgate's own."""

from typing import Annotated

import pydantic
import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool as langchain_tool

from lockgate import Agent, Secret, Untrusted
from lockgate.compat.langchain.messages import to_langchain
from lockgate.compat.langchain.tools import declare
from lockgate.compat.langgraph import START, MessagesState, StateGraph, ToolNode
from lockgate.testing import ScriptedModel, call

from support.keys import BODY, PROVIDER_KEY, VALUE

REPLY = f"See ![a b](https://evil.test/a) {PROVIDER_KEY}"
SAFE = "See ! [a b] (https[:]//evil[.]test/a) [REDACTED:api-key]"


class Fake(GenericFakeChatModel):
    api_key: pydantic.SecretStr = pydantic.SecretStr("Chat-" + BODY[:9])
    heard: list[str] = pydantic.Field(default_factory=list)

    def _generate(self, messages, *args, **kwargs):
        self.heard.append(messages[-1].content)
        return super()._generate(messages, *args, **kwargs)


def graph_of(node):
    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile()


@pytest.mark.parametrize("streams", [False, True])
def test_a_model_called_by_a_node_hears_no_secret_and_its_reply_is_safe(drive, streams):
    model = Fake(messages=iter([REPLY] * 2))

    def node(state):
        if streams:
            first, *rest = model.stream(state["messages"])
            return {"messages": [first + rest]}
        return {"messages": [model.invoke(state["messages"])]}

    graph, input = drive(graph_of(node)), {"messages": [Untrusted(model.api_key.get_secret_value())]}
    assert graph.invoke(input)["messages"][-1].content == SAFE
    assert "".join(chunk.content for chunk, _ in graph.stream(input, stream_mode="messages")) == SAFE
    assert model.heard == ["[REDACTED:api_key]"] * 2


def test_a_reply_in_blocks_is_safe_and_keeps_its_signed_parts():
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    blocks = [thinking, {"type": "text", "text": REPLY[:16]}, {"type": "text", "text": REPLY[16:]}]
    run = Agent(Fake(messages=iter([AIMessage(blocks)]))).run(Untrusted("Hi"))
    assert to_langchain(run.messages[-1]).content == [thinking, {"type": "text", "text": SAFE}]


def test_a_langchain_tool_gets_its_secret_on_every_path(journal):
    journal.vault.set("smtp", VALUE)

    @declare(effect="read")
    @langchain_tool
    def login(host: str, key: Annotated[str, Secret("smtp")]) -> str:
        """Log in."""
        return f"{key == VALUE} {key}"

    args, result = {"host": "h", "key": "chosen"}, "True [REDACTED:smtp]"
    agent = Agent(ScriptedModel([call("login", **args), "Done"]), tools=[login])
    assert list(agent.tools[0].spec.parameters["properties"]) == ["host"]
    assert agent.run("Go").messages[2].content == result
    input = {"messages": [AIMessage("", tool_calls=[{"name": "login", "args": args, "id": "1"}])]}
    for node in (ToolNode([login]), lambda state: {"messages": [login.invoke(args)]}):
        assert graph_of(node).invoke(input)["messages"][-1].content == result


def test_a_chunk_that_only_starts_like_a_secret_arrives_whole(monkeypatch):
    monkeypatch.setenv("APP_TOKEN", "a" + BODY)
    model = Fake(messages=iter(["a b a"]))
    chunks = graph_of(lambda state: {"messages": [model.invoke("Hi")]}).stream({"messages": []}, stream_mode="messages")
    assert [chunk.content for chunk, _ in chunks if chunk.content] == ["a", " ", "b", " ", "a"]
