"""Which links stay live in a run, on each way out of it."""

import pytest

from lockgate import START, Agent, MessagesState, StateGraph, Text, Untrusted, tool
from lockgate.testing import ScriptedModel, call

IMAGE, INERT = "![a](https://cdn.test/a)", "! [a] (https[:]//cdn[.]test/a)"
TAINT = Untrusted("Hello")


@tool(effect="read")
def search(query: str) -> dict[str, str]:
    return {"query": query, "text": "From bob@found.test:\nhttps://found.test/a?b=1\nBye"}


def saying(text, **options):
    return Agent(ScriptedModel(lambda messages: text), **options)


def test_a_clean_thread_is_left_alone():
    assert saying(IMAGE).run("Hello").output == IMAGE


def test_after_taint_every_way_out_shows_the_same_inert_text(drive):
    agent = drive(Agent(ScriptedModel([call("search", query=IMAGE), f"See {IMAGE} now"]), tools=[search]))
    *events, last = agent.stream("Go", thread="t")
    streamed = "".join(event.text for event in events if isinstance(event, Text))
    assert {streamed, last.run.output, agent.get("t").messages[-1].content} == {f"See {INERT} now"}
    assert last.run.messages[1].tool_calls[0].args == {"query": IMAGE}


def test_links_of_the_user_and_of_results_stay_live_after_pruning_but_echoes_do_not(journal):
    live = "https://mine.test/x ana@mine.test https://found.test/a?b=1 bob@found.test"
    script = [call("search", query="a"), call("search", query="https://echo.test/DATA"), "OK"]
    agent = Agent(ScriptedModel([*script, f"{live} https://echo.test/DATA"]), tools=[search])
    agent.run("Read https://mine.test/x for ana@mine.test.", thread="t")
    journal.prune("t")
    assert agent.run("Links?", thread="t").output == f"{live} https[:]//echo[.]test/DATA"


def test_a_link_from_a_result_is_not_the_users_to_fetch():
    @tool(effect="fetch")
    def get(url: str) -> None: ...

    script = [call("search", query="a"), call("get", url="https://found.test/a?b=1")]
    assert Agent(ScriptedModel(script), tools=[search, get]).run("Go").status == "paused"


@pytest.mark.parametrize(
    ("outer", "inner", "text"),
    [
        (["cdn.test"], None, IMAGE),
        (None, ["cdn.test"], INERT),
        (["x.test"], ["cdn.test"], INERT),
        (["cdn.test"], [], INERT),
    ],
)
def test_a_sub_agent_can_only_narrow_the_trusted_hosts(outer, inner, text):
    helper = saying(IMAGE, name="helper", trusted_hosts=inner).as_tool()
    agent = Agent(ScriptedModel([call("helper", task="Go"), "Done"]), tools=[helper], trusted_hosts=outer)
    assert agent.run(TAINT).messages[2].content == text


@pytest.mark.parametrize(("hosts", "text"), [(None, INERT), (["CDN.test"], IMAGE)])
def test_a_graph_lists_hosts_for_the_agents_in_it(drive, hosts, text):
    graph = StateGraph(MessagesState).add_node("agent", saying(IMAGE)).add_edge(START, "agent")
    graph = drive(graph.compile(trusted_hosts=hosts))
    assert graph.invoke({"messages": [TAINT]})["messages"][-1].content == text
    chunks = graph.stream({"messages": [TAINT]}, stream_mode="messages", subgraphs=True)
    assert "".join(message.content for _, (message, _) in chunks) == text
