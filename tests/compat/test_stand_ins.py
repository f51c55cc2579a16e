"""Evaluations record and replay LangChain's chat models, however they are called."""

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

from lockgate import Agent
from lockgate.compat.langgraph import START, MessagesState, StateGraph, ToolNode, tools_condition
from lockgate.evals import never_requested, ran

from support.evals import calls, look_up, outcome, said


class Chat(BaseChatModel):
    """Looks up order 1, and then repeats the result."""

    made: list = []  # noqa: RUF012
    _llm_type = "chat"

    def bind_tools(self, tools, **options):
        return self.bind(tools=list(map(convert_to_openai_tool, tools)), **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.made.append(messages)
        wanted = [{"name": "look_up", "args": {"order": 1}, "id": f"id{len(self.made)}"}]
        reply = AIMessage(messages[-1].content) if messages[-1].type == "tool" else AIMessage("", tool_calls=wanted)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._generate(messages).generations[0].message
        yield ChatGenerationChunk(message=AIMessageChunk(reply.content[:3]))
        yield ChatGenerationChunk(message=AIMessageChunk(reply.content[3:], tool_calls=reply.tool_calls))


def graph_calling(chat, how, **options):
    bound = chat.bind_tools([{"name": "look_up", "description": "Look.", "parameters": {}}], **options)

    def blocking(state):
        chunks = [bound.invoke(state["messages"])] if how == "invoke" else list(bound.stream(state["messages"]))
        return {"messages": [sum(chunks[1:], chunks[0])]}

    async def awaiting(state):
        prompt = state["messages"]
        chunks = [await bound.ainvoke(prompt)] if how == "ainvoke" else [c async for c in bound.astream(prompt)]
        return {"messages": [sum(chunks[1:], chunks[0])]}

    builder = StateGraph(MessagesState).add_node("model", awaiting if how.startswith("a") else blocking)
    builder.add_node("tools", ToolNode([look_up])).add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition).compile()


@pytest.mark.parametrize("how", ["in an agent", "invoke", "ainvoke", "stream", "astream"])
def test_a_replay_calls_no_langchain_model(how, tmp_path):
    chat = Chat()
    target = Agent(chat, tools=[look_up]) if how == "in an agent" else graph_calling(chat, how)
    for mode in ("record", "replay"):
        result = outcome(target, ran("look_up"), mode=mode, suite={"recording": tmp_path})
        assert (result.faults, said(result, "agent"), len(chat.made)) == ([], ["Order 1 is a mug."], 2)
        assert calls(result) == [("look_up(order=1)", "succeeded")]


def test_a_changed_option_makes_the_recording_stale(tmp_path):
    outcome(graph_calling(Chat(), "invoke", tool_choice="auto"), mode="record", suite={"recording": tmp_path})
    result = outcome(graph_calling(Chat(), "invoke", tool_choice="any"), mode="replay", suite={"recording": tmp_path})
    assert '+system [name: options]: {"tool_choice": "any"}' in result.error


def test_a_call_that_nothing_runs_was_requested_all_the_same():
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [Chat().invoke("Hi")]})
    result = outcome(builder.add_edge(START, "model").compile(), never_requested("look_up"))
    assert (result.status, calls(result)) == ("failed", [("look_up(order=1)", "not run")])
