"""Any agent, graph or function can be tested, and none of it touches the real journal."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest

from lockgate import (
    START,
    Agent,
    Approve,
    Confidence,
    Context,
    Journal,
    MessagesState,
    Secret,
    StateGraph,
    entrypoint,
    human,
    interrupt,
    tool,
)
from lockgate.evals import Decide, Respond, Suite, asks, ends, ran
from lockgate.memory import InMemoryStore, JournalStore, RedisStore
from lockgate.testing import ScriptedModel, call

from support.evals import calls, case, look_up, mail, outcome, said, shop

MAIL, YES = call("mail", to="bo"), [Decide("mail", Approve())]


def graph_of(node, state=MessagesState, **options):
    return StateGraph(state).add_node("node", node).add_edge(START, "node").compile(**options)


def blocking(agent):
    return {
        "target": lambda text, thread: agent.run(text, thread=thread),
        "resume": lambda request: agent.resume(request.thread),
    }


def awaiting(agent):
    async def target(text, user, thread):
        return (await agent.arun(text, thread=thread, user=user)).output

    return {"target": target, "resume": lambda request, user: agent.aresume(request.thread, user=user)}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda agent: {"target": agent},
        lambda agent: {"target": graph_of(agent)},
        lambda agent: {"target": graph_of(agent, checkpointer=agent.journal)},
        blocking,
        awaiting,
    ],
    ids=["agent", "graph", "graph with a checkpointer", "function", "async function"],
)
def test_each_kind_of_target_holds_the_same_conversation_on_a_throwaway_journal(wrap, journal):
    with Journal("memory://") as own:
        suite = Suite(cases=[case(turns=["Mail Bo", "Bye"], approvals=YES)], **wrap(shop(MAIL, journal=own)))
        for result in suite.run(repeats=2).results:
            assert calls(result) == [('mail(to="bo")', "approved by user, succeeded")]
            assert said(result, "agent") == ["Heard: Sent to bo.", "Heard: Bye"]
        assert own.runs() == journal.runs() == []


def test_a_function_without_resume_leaves_requests_waiting_and_cannot_approve():
    target = blocking(shop(MAIL))["target"]
    assert calls(outcome(target)) == [('mail(to="bo")', "waits for an answer")]
    assert "Give the suite `resume`" in outcome(target, approvals=YES).error


def streams(text):
    yield from ["Got ", text]


async def streams_async(text):
    yield "Got "
    yield text


@pytest.mark.parametrize(
    "target",
    [
        lambda text: f"Got {text}",
        lambda text: asyncio.run(asyncio.sleep(0, f"Got {text}")),
        lambda text: {"messages": [("assistant", f"Got {text}")]},
        streams,
        streams_async,
        entrypoint()(lambda text: f"Got {text}"),
    ],
)
def test_a_reply_may_come_in_many_forms(target):
    assert said(outcome(target), "agent") == ["Got Hi"]


def test_a_function_is_given_the_history_that_it_names():
    result = outcome(lambda text, history: " ".join(m.content for m in history) or "none", turns=["a", "b"])
    assert said(result, "agent") == ["none", "a none"]


@dataclass
class Found:
    item: str


def test_a_typed_output_is_the_reply_and_neither_it_nor_a_verdict_is_a_tool_call():
    sure = Confidence(model=ScriptedModel([call("verdict", reason="Right.", score=5)]))
    result = outcome(shop(call("look_up", order=1), call("final_answer", item="mug"), output=Found, checks=[sure]))
    assert (calls(result), said(result, "agent")) == ([("look_up(order=1)", "succeeded")], ['{"item": "mug"}'])


def test_an_agent_that_is_handed_the_conversation_is_followed():
    mailer = Agent(ScriptedModel(lambda m: "Mailed." if m[-1].name == "mail" else MAIL), tools=[mail], name="mailer")
    result = outcome(shop(call("to_mailer"), tools=[mailer.as_handoff(name="to_mailer")]), ran("mail"), approvals=YES)
    assert (result.faults, said(result, "agent"), result.transcript[2].agent) == ([], ["Mailed."], "mailer")


def test_a_hand_off_to_staff_waits_unless_the_case_answers_for_them():
    agent = shop(call("hand_off_to_human", message="Help Ada"), tools=[human("role:support")])
    user = {"user_context": "Ada.", "suite": {"user_model": ScriptedModel(["Hi", "[END]"])}}
    result = outcome(agent, asks("Ada"), ends("paused"), **user)
    assert (result.faults, calls(result)) == ([], [('hand_off_to_human(message="Help Ada")', "waits for an answer")])
    result = outcome(agent, answers=[Respond("Done", by="role:support")])
    assert (said(result, "agent"), calls(result)[0][1]) == (["Heard: Done"], "succeeded")


class Sum(TypedDict, total=False):
    a: int
    b: str


def test_a_graph_without_messages_takes_its_whole_input_as_a_turn():
    graph = graph_of(lambda state: {"b": look_up(state["a"]) + interrupt("Sure?") + mail("bo")}, Sum)
    result = outcome(
        graph, ran("look_up", args={"order": 3}, times=1), turns=[{"a": 3}], answers=[Respond("!")], approvals=YES
    )
    assert (result.faults, said(result, "agent")) == ([], ['{"a": 3, "b": "Order 3 is a mug.!Sent to bo."}'])
    assert "Write each turn as a mapping" in outcome(graph).error


@tool(effect="write")
def add(ctx: Context[dict], item: str) -> int:
    ctx.deps["items"].append(item)
    return len(ctx.deps["items"])


def test_each_conversation_gets_its_own_copy_of_what_is_given():
    suite = Suite(shop(call("add", item="x"), tools=[add]), [case(given={"items": ["a"]})])
    assert [said(result, "agent") for result in suite.run(repeats=2).results] == [["Heard: 2"]] * 2


@pytest.mark.parametrize("kind", ["generator", "manager", "async generator"])
@pytest.mark.parametrize("crashes", [False, True])
def test_a_context_is_cleaned_up_after_the_checks_whatever_happens(kind, crashes):
    log = []

    def generator(size, user):
        yield f"{user.id} {size}"
        log.append("cleaned")

    async def async_generator(size, user):
        for value in generator(size, user):
            yield value

    make = {"generator": generator, "manager": contextmanager(generator), "async generator": async_generator}[kind]
    target = (lambda text: 1 / 0) if crashes else shop()
    outcome(target, lambda seen: log.append(seen.context), given={"size": 2}, user="ada", suite={"context": make})
    assert log == ["ada 2"] * (not crashes) + ["cleaned"]


@pytest.mark.parametrize("kind", ["memory", "journal", "redis"])
def test_each_conversation_has_stores_of_its_own_which_its_context_can_fill(kind, tmp_path):
    no_server = f"unix://{tmp_path}/absent"
    store = RedisStore(no_server) if kind == "redis" else {"memory": InMemoryStore, "journal": JournalStore}[kind]()

    @tool(effect="read")
    def count() -> int:
        store.put(("notes",), str(len(store.search(("notes",)))), {"text": "More"})
        return len(store.search(("notes",)))

    def context(user):
        store.of(user).put(("notes",), "first", {"text": "Seeded"})

    suite = Suite(shop(call("count"), tools=[count]), [case()], context=context)
    assert [said(result, "agent") for result in suite.run(repeats=2).results] == [["Heard: 2"]] * 2
    assert store.of("user").search(("notes",)) == []


def test_the_context_function_can_put_secrets_in_the_throwaway_journal():
    @tool(effect="read")
    def length(key: Annotated[str, Secret("api")]) -> int:
        return len(key)

    def context(journal, user):
        journal.vault.set("api", "a-test-key-0123", user=user, tool="length")

    assert said(outcome(shop(call("length"), tools=[length]), suite={"context": context}), "agent") == ["Heard: 15"]
