import asyncio

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from pydantic import BaseModel

import lockgate
from lockgate import Agent, Approve, LimitReached, Limits, ModelError, Text
from lockgate.compat import langgraph as lg

from support.peers import Chat, calling, line, same, thread

USAGE = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}


def invoking(model):
    return lambda state: {"messages": [model.invoke(state["messages"])]}


def awaiting(model):
    async def node(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    return node


def streaming(model):
    return lambda state: {"messages": [AIMessage("".join(chunk.text for chunk in model.stream("hi")))]}


def astreaming(model):
    async def node(state):
        return {"messages": [AIMessage("".join([chunk.text async for chunk in model.astream("hi")]))]}

    return node


def chained(model):
    return ChatPromptTemplate([("placeholder", "{messages}")]) | model | StrOutputParser() | (lambda s: {"messages": s})


ways = pytest.mark.parametrize("way", [invoking, awaiting, streaming, astreaming, chained])


def streamed(graph, **options):
    async def collect():
        config = {"tags": ["root"], "metadata": {"m": 1}, **thread()}
        return [chunk async for chunk in graph.astream({"messages": "hi"}, config, stream_mode="messages", **options)]

    return asyncio.run(collect())


@ways
def test_tokens_stream_as_in_langgraph(way):
    def program(library):
        chunks = streamed(line(library, way(Chat(script=["a b"]).with_config(tags=["own"]))))
        keys = ("langgraph_node", "langgraph_step", "thread_id", "m", "ls_model_type")
        return [(c, [meta.get(key) for key in keys], c.type == "ai" or sorted(meta["tags"])) for c, meta in chunks]

    assert [chunk.content for chunk, *_ in same(program)][:3] == ["a ", "b", ""]


@pytest.mark.parametrize("subgraphs", [False, True])
def test_each_message_is_streamed_once(subgraphs):
    def program(library):
        def node(state):
            Chat(script=["secret"]).invoke("x", {"tags": ["nostream"]})
            whole = FakeMessagesListChatModel(responses=[AIMessage("whole")]).invoke("x")
            return {"messages": [*state["messages"], whole, Chat(script=["a b"]).invoke("x"), AIMessage("own")]}

        chunks = streamed(line(library, line(library, node)), subgraphs=subgraphs)
        return [(len(chunk[0]), chunk[1][0]) if subgraphs else chunk[0] for chunk in chunks]

    assert len(same(program)) == (5 if subgraphs else 3)


@ways
def test_a_call_is_counted_and_is_replayed_after_a_pause(drive, journal, way):
    model = Chat(script=[AIMessage("a b", usage_metadata=USAGE), "other"])
    node = way(model)

    def ask(state):
        update = node.invoke(state) if way is chained else node(state)
        update = asyncio.run(update) if asyncio.iscoroutine(update) else update
        lg.interrupt("ok?")
        return update

    graph = drive(line(lg, ask, checkpointer=journal))
    graph.invoke({"messages": "hi"}, thread())
    assert graph.invoke(lg.Command(resume="yes"), thread())["messages"][-1].content == "a b"
    usage = journal.runs()[0].usage
    assert (len(model.seen), usage.model_calls, usage.tokens) == (1, 1, 1010)


@ways
def test_a_limit_stops_the_next_call(drive, way):
    model = Chat(script=["a"])
    with pytest.raises(LimitReached, match="model_calls=1"):
        drive(line(lg, way(model), way(model))).invoke({"messages": "hi"}, limits=Limits(model_calls=1))
    assert len(model.seen) == 1


def test_a_known_model_is_priced(journal):
    reply = AIMessage("a", usage_metadata=USAGE, response_metadata={"model_provider": "openai", "model_name": "gpt-4o"})
    line(lg, invoking(Chat(script=[reply]))).invoke({"messages": "hi"})
    assert float(journal.runs()[0].usage.cost) == pytest.approx(0.0026)


def test_calls_that_swap_places_do_not_get_each_others_replies(journal):
    model, order, got = Chat(script=[lambda seen: seen[0].content]), ["a", "b"], {}

    def node(state):
        got.update({word: model.invoke(word).content for word in order})
        order.reverse()
        lg.interrupt("ok?")

    graph = line(lg, node, checkpointer=journal)
    graph.invoke({"messages": "hi"}, thread())
    graph.invoke(lg.Command(resume=1), thread())
    assert got == {"a": "a", "b": "b"}


def test_a_retry_gets_a_fresh_reply():
    model, builder = Chat(script=["many", "3"]), lg.StateGraph(int)
    retry = lg.RetryPolicy(initial_interval=0, jitter=False, retry_on=ValueError)
    builder.add_node("count", lambda state: int(model.invoke("count").content), retry_policy=retry)
    assert builder.add_edge(lg.START, "count").compile().invoke(0) == 3


def test_a_stream_that_is_left_early_is_still_recorded(journal):
    model = Chat(script=["a b c"])
    graph = line(lg, lambda state: {"messages": next(model.stream("hi")).content})
    assert graph.invoke({"messages": "hi"})["messages"][-1].content == "a "
    assert journal.runs()[0].usage.output_tokens > 0


def test_a_reply_with_its_providers_objects_is_given_as_it_is():
    reply = AIMessage("a", additional_kwargs={"raw": object}, tool_calls=[{"name": "f", "args": {}, "id": "c"}])
    assert line(lg, invoking(Chat(script=[reply]))).invoke({"messages": "hi"})["messages"][-1].content == "a"


@ways
def test_the_callers_callbacks_see_each_call_once(way):
    class Counter(BaseCallbackHandler):
        calls = 0

        def on_llm_end(self, response, **facts):
            self.calls += 1

    line(lg, way(Chat(script=["a"]))).invoke({"messages": "hi"}, {"callbacks": [counter := Counter()]})
    assert counter.calls == 1


def test_outside_a_run_nothing_is_recorded(journal):
    model = Chat(script=["a"])
    assert [model.invoke("x").content, next(model.stream("x")).content] == ["a", "a"]
    assert journal.runs() == []


def test_a_model_reads_lockgates_own_messages():
    graph = line(lg, invoking(Chat(script=[lambda seen: seen[0].content * 2])), state=lockgate.MessagesState)
    assert graph.invoke({"messages": "ha"})["messages"][-1].content == "haha"


def test_an_agent_runs_on_a_chat_model_and_its_tools(drive):
    sent = []

    @tool
    async def mail(to: str):
        """Send."""
        sent.append(to)
        return "sent"

    first = calling(("mail", {"to": "bob"}))
    first.content, first.usage_metadata = [{"type": "thinking", "thinking": "hm", "signature": "s"}], USAGE
    model = Chat(script=[first, AIMessage("it went", usage_metadata=USAGE)])
    agent = drive(Agent(model, tools=[mail], effects={"mail": "send"}, instructions="Be brief."))
    (request,) = agent.run("mail bob", thread="t").pending
    *events, end = agent.stream_resume("t", {request.id: Approve()})
    assert [event.text for event in events if isinstance(event, Text)] == ["it ", "went"]
    assert (sent, end.run.usage.model_calls, end.run.usage.tokens) == (["bob"], 2, 2020)
    assert [message.content for message in model.seen[1]] == ["Be brief.", "mail bob", first.content, "sent"]
    assert model.bound[0]["function"]["parameters"]["required"] == ["to"]


def test_an_agents_failing_model_raises_a_model_error():
    with pytest.raises(ModelError, match="ZeroDivisionError"):
        Agent(Chat(script=[lambda seen: 1 / 0])).run("hi")


def test_the_class_that_a_model_parses_into_can_be_stored():
    class Verdict(BaseModel):
        score: int

    judge = Chat(script=[calling(("Verdict", {"score": 1}))]).with_structured_output(Verdict)
    graph = line(lg, lambda state: judge.invoke(state), state=object, checkpointer=lg.InMemorySaver())
    graph.invoke("judge", thread())
    assert graph.get_state(thread()).values == Verdict(score=1)


def test_an_entrypoint_streams_its_tasks_messages(drive):
    def program(library):
        speak = library.task(name="speak")(lambda messages: Chat(script=["a b"]).invoke(messages))

        @library.entrypoint(checkpointer=library.InMemorySaver())
        def talk(messages):
            reply = speak(messages).result()
            return library.entrypoint.final(value=reply, save=library.add_messages(messages, reply))

        chunks = drive(talk).stream([HumanMessage("hi", id="1")], thread(), stream_mode="messages")
        return [(chunk, metadata["langgraph_node"]) for chunk, metadata in chunks]

    assert len(same(program)) == 3
