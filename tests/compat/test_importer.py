import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from lockgate import Agent, Approve, UsageError
from lockgate.compat import langgraph as lg
from lockgate.testing import ScriptedModel

from support.peers import OURS, THEIRS, Chat, calling, line, on_theirs, thread


class State(TypedDict):
    log: Annotated[list, operator.add]


@pytest.fixture
def old():
    with THEIRS.SqliteSaver.from_conn_string(":memory:") as saver:
        yield saver


def chat(library, saver):
    return line(library, lambda state: {"messages": [("ai", str(len(state["messages"])))]}, checkpointer=saver)


def texts(state):
    return [message.content for message in state["messages"]]


def test_threads_come_to_their_owners_tainted(old, journal):
    before = {id: chat(THEIRS, old).invoke({"messages": id}, thread(id)) for id in ("a", "b", "stray")}
    report = lg.import_threads(old, graph := chat(lg, journal), owner={"a": "ada", "b": "bob"})
    assert (report.imported, list(report.failed)) == (["a", "b"], ["stray"])
    assert graph.get_state(thread("a"), user="ada").values == before["a"]
    assert graph.get_state(thread("a"), user="bob").values == {}
    assert journal.read("b", journal.user("bob"))[1].labels.tainted == ("an imported LangGraph thread",)
    assert texts(graph.invoke({"messages": "more"}, thread("a"), user="ada")) == ["a", "1", "more", "3"]
    assert journal.verify().ok


def test_a_second_import_never_undoes_what_happened_in_lockgate(old, journal):
    ids = ["edited", "erased", "moved on", "same", "used"]
    for id in ids:
        chat(THEIRS, old).invoke({"messages": "hi"}, thread(id))
    lg.import_threads(old, graph := chat(lg, journal))
    exports = [journal.export(id) for id in ids]
    assert lg.import_threads(old, graph) == lg.ImportReport(unchanged=ids)
    assert [journal.export(id) for id in ids] == exports
    graph.invoke({"messages": "here"}, thread("used"))
    graph.update_state(thread("edited"), {"messages": "here"})
    journal.erase("erased")
    for id in set(ids) - {"same"}:
        chat(THEIRS, old).invoke({"messages": "there"}, thread(id))
    assert lg.import_threads(old, graph) == lg.ImportReport(["moved on"], ["same"], ["edited", "erased", "used"])
    assert [texts(graph.get_state(thread(id)).values)[2] for id in ("used", "moved on")] == ["here", "there"]


def test_a_bad_thread_is_reported_and_left_out(old, journal):
    for id, value in [("damaged", 1), ("odd", THEIRS.Send("x", 1)), ("sound", 1)]:
        line(THEIRS, lambda state: {}, state=State, checkpointer=old).invoke({"log": [value]}, thread(id))
    old.conn.execute("UPDATE checkpoints SET checkpoint = x'c1' WHERE thread_id = 'damaged'")
    report = lg.import_threads(old, line(lg, lambda state: {}, state=State, checkpointer=journal))
    assert (report.imported, list(report.failed)) == (["sound"], ["damaged", "odd"])
    assert "'log'" in report.failed["odd"]
    assert [info.id for info in journal.threads()] == ["sound"]


def branches(library, saver, questions, **options):
    def node(name):
        return lambda state: {"log": [name, *(library.interrupt(q) for q in (questions if name == "b2" else ()))]}

    builder = library.StateGraph(State)
    for name in ("a", "b", "b2", "join", "last"):
        builder.add_node(name, node(name), defer=name == "last")
    for edge in [(library.START, "a"), (library.START, "b"), ("b", "b2"), (["a", "b2"], "join"), ("a", "last")]:
        builder.add_edge(*edge)
    return builder.compile(checkpointer=saver, **options)


@pytest.mark.parametrize(("questions", "options"), [(["ok?"], {}), ([], {"interrupt_before": ["b2"]})])
def test_a_paused_thread_goes_on_as_it_would_have(old, journal, drive, questions, options):
    theirs, ours = branches(THEIRS, old, questions, **options), branches(lg, journal, questions, **options)
    theirs.invoke({"log": []}, thread())
    assert lg.import_threads(old, ours) == lg.ImportReport(["t"])
    snapshot = ours.get_state(thread())
    assert (snapshot.next, [asked.value for asked in snapshot.interrupts]) == (("b2",), questions)
    expected = theirs.invoke(THEIRS.Command(resume="yes") if questions else None, thread())
    assert drive(ours).invoke(lg.Command(resume="yes") if questions else None, thread()) == expected


def test_an_answer_never_goes_to_another_question(old, journal):
    theirs, ours = branches(THEIRS, old, ["name?", "sure?"]), branches(lg, journal, ["name?", "sure?"])
    theirs.invoke({"log": []}, thread())
    theirs.invoke(THEIRS.Command(resume="ada"), thread())
    assert "anew" in lg.import_threads(old, ours).notes["t"][0]
    assert ours.invoke(lg.Command(resume="yes"), thread())["__interrupt__"][0].value == "name?"


@pytest.mark.parametrize("kind", ["create_agent", "create_react_agent"])
class TestOpenCalls:
    def agent(self, library, kind, saver, pay, script, **options):
        tools = [tool("look", description="-")(lambda: self.looks.append(1)), tool("pay", description="-")(pay)]
        return getattr(library, kind)(Chat(script=script), tools, checkpointer=saver, **options)

    def start(self, kind, old, pay, **options):
        self.looks, script = [], [calling(("look", {}), ("pay", {}))]
        graph = on_theirs(lambda library: self.agent(library, kind, old, pay, script, **options))
        graph.invoke({"messages": "pay"}, thread() | {"max_concurrency": 1})

    def test_calls_that_waited_go_to_the_gate(self, kind, old, journal):
        self.start(kind, old, lambda: "paid", interrupt_before=["tools"])
        options = {"interrupt_before": ["tools"], "effects": {"look": "read", "pay": "write"}}
        lg.import_threads(old, graph := self.agent(lg, kind, journal, lambda: "paid", ["done"], **options))
        (asked,) = graph.invoke(None, thread())["__interrupt__"]
        assert texts(graph.invoke(lg.Command(resume={asked.id: Approve()}), thread()))[2:] == ["null", "paid", "done"]

    def test_a_call_that_finished_is_not_repeated(self, kind, old, journal):
        self.start(kind, old, lambda: THEIRS.interrupt("sure?"))
        lg.import_threads(old, graph := self.agent(OURS, kind, journal, lambda: lg.interrupt("sure?"), ["done"]))
        graph.invoke(lg.Command(resume="yes"), thread())
        assert texts(graph.invoke(lg.Command(resume="yes"), thread()))[2:] == ["null", "yes", "done"]
        assert self.looks == [1]

    @pytest.mark.parametrize("native", [False, True])
    def test_a_call_that_was_cut_short_is_closed_as_unknown(self, kind, old, journal, native):
        with pytest.raises(ZeroDivisionError):
            self.start(kind, old, lambda: 1 / 0)
        graph = Agent(ScriptedModel([])) if native else self.agent(OURS, kind, journal, lambda: "paid", [])
        assert "pay had no result" in lg.import_threads(old, graph).notes["t"][0]
        last = graph.get("t").messages[-1] if native else graph.get_state(thread()).values["messages"][-1]
        assert (last.tool_call_id, "may have happened" in last.content) == ("pay1", True)
        assert journal.threads()[0].status == "done"


def test_a_key_that_the_saver_withholds_needs_the_graph(old, journal):
    class Deltas(TypedDict):
        log: Annotated[list, DeltaChannel(lambda old, writes: [*old, *(item for w in writes for item in w)])]

    theirs = line(THEIRS, lambda state: {"log": [2]}, state=Deltas, checkpointer=old)
    theirs.invoke({"log": [1]}, thread())
    ours = line(lg, lambda state: {}, state=State, checkpointer=journal)
    assert "DeltaChannel" in lg.import_threads(old, ours).failed["t"]
    lg.import_threads(theirs, ours)
    assert ours.get_state(thread()).values == {"log": [1, 2]}


def test_an_async_saver_is_read_off_its_loop(journal):
    async def main():
        async with AsyncSqliteSaver.from_conn_string(":memory:") as old:
            await chat(THEIRS, old).ainvoke({"messages": "hi"}, thread())
            return await lg.aimport_threads(old, chat(lg, journal), owner=lambda id: f"owner-{id}")

    assert asyncio.run(main()).imported == ["t"]
    assert [info.id for info in journal.threads(user="owner-t")] == ["t"]


def test_the_two_ends_cannot_be_mixed_up(old, journal):
    with pytest.raises(UsageError, match="LangGraph's own saver"):
        lg.import_threads(lg.InMemorySaver(), chat(lg, journal))
    with pytest.raises(UsageError, match="compiled with a checkpointer"):
        lg.import_threads(old, chat(lg, None))
