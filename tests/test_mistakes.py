"""Slips that are easily made across the API. Each is refused at once, with its fix, and none quietly does less."""

import operator
from typing import Annotated, TypedDict

import pytest

from lockgate import (
    START,
    Agent,
    Approve,
    AtLeast,
    AtMost,
    CachePolicy,
    Command,
    Journal,
    Limits,
    LockgateError,
    Policy,
    RetryPolicy,
    StateGraph,
    User,
    flows,
    tool,
)
from lockgate.client import Client
from lockgate.journal.journal import default_journal
from lockgate.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "t"}}
UNUSED_URL = "http://127.0.0.1:1"


class Notes(TypedDict):
    notes: Annotated[list[str], operator.add]


def nothing(state): ...


def graph(node=nothing, **options):
    return StateGraph(Notes).add_node("a", node, **options).add_edge(START, "a").compile(Journal("memory://"))


def join_by_id():
    with Client(UNUSED_URL) as client:
        client.join("an id")


MISTAKES = {
    "Join them with &": lambda: AtMost(50) and AtLeast(1),
    "Pass dry_run=": lambda: graph().with_config(dry_run=True),
    "Pass user=": lambda: graph().get_state(THREAD | {"user": "eve"}),
    "compile its builder again": lambda: graph().copy({"limits": Limits(actions=0)}),
    "Did you mean 'checkpointer'": lambda: graph().copy({"checkpointr": None}),
    "name comes first": lambda: StateGraph(Notes).add_node(nothing, "named"),
    "has no source": lambda: StateGraph(Notes).add_edge([], "a"),
    "graph=Command.PARENT": lambda: graph(lambda state: Command(graph="parent", goto="a")).invoke({}, THREAD),
    "Lead to a node's name": lambda: graph(lambda state: Command(goto=nothing)).invoke({}, THREAD),
    "names True, which is not a node": lambda: graph().invoke({}, THREAD, interrupt_before=True),
    "names '', which is not a node": lambda: graph().copy({"interrupt_before_nodes": ""}),
    "a list of inputs": lambda: graph().batch({"notes": []}, THREAD),
    "a dict of metadata": lambda: graph().get_state_history(THREAD, filter="loop"),
    "The config is 'an id'": lambda: graph().get_state_history(THREAD, before="an id"),
    "an exception class": lambda: graph(retry_policy=RetryPolicy(retry_on="ConnectionError")),
    "max_attempts must be": lambda: graph(retry_policy=RetryPolicy(max_attempts=None)),
    "max_interval must be": lambda: graph(retry_policy=RetryPolicy(max_interval=-1)),
    "ttl must be": lambda: graph(cache_policy=CachePolicy(ttl=-1)),
    "under 'content'": lambda: Agent(ScriptedModel(["Hello."])).run({"role": "user", "text": "Hi"}),
    "or a list of those": lambda: tool(nothing, effect="send", approvers="role:a,role:b"),
    "Give the tool": lambda: Policy("permit(principal, action, resource);").hides("kim", "mail"),
    "a request or its id": lambda: default_journal().answer(Approve(), "an id"),
    "Pass its name": lambda: default_journal().threads(graph=graph()),
    "Give Flow.load": lambda: flows.check("help.json"),
    "is not a Flow": lambda: flows.compile_flow({"lockgate_flow": 1}),
    "not the text of a file": lambda: flows.Flow.from_json({"lockgate_flow": 1}),
    "timeout must be": lambda: Client(UNUSED_URL, timeout=-1),
    "by its thread as well": join_by_id,
}


@pytest.mark.parametrize("advice", MISTAKES)
def test_a_mistake_is_refused_with_its_fix(advice):
    with pytest.raises(LockgateError, match=advice):
        MISTAKES[advice]()


@pytest.mark.parametrize("result", [{"notes": "one"}, [Command(update={"notes": notes}) for notes in (["a"], "one")]])
def test_a_reducers_error_names_its_key(result):
    with pytest.raises(TypeError, match="the state key 'notes' was given a str"):
        graph(lambda state: result).invoke({}, THREAD)


def test_erasing_a_user_of_the_wrong_tenant_says_that_no_thread_went(journal):
    ada = User("ada", tenant="acme")
    Agent(ScriptedModel(["Hello."])).run("Hi", user=ada)
    assert [journal.erase_user(user) for user in ("ada", ada, ada)] == [0, 1, 0]
