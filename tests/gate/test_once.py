"""Ways in which a task can start again, none of which repeats an action unasked or sheds a label."""

import asyncio
import threading

import pytest
from graph.kit import THREAD, Log, line, quickly

from lockgate import START, Approve, Command, InvalidAnswer, Send, StateGraph, Untrusted, UsageError, interrupt, tool


@pytest.fixture
def saved():
    return []


@pytest.fixture
def save(saved):
    @tool(effect="write")
    def save(text: str) -> None:
        saved.append(text)

    return save


@tool(effect="read", trusted=True)
def look() -> None:
    pass


def kinds(result):
    return [getattr(pause.value, "kind", "question") for pause in result.get("__interrupt__", ())]


def test_an_action_whose_inner_call_asks_does_not_start_again_by_itself(drive, journal, saved):
    @tool(effect="read")
    def consult() -> str:
        return interrupt("Well?")

    @tool(effect="write")
    def pay() -> None:
        saved.append("paid")
        consult()

    graph = drive(line(Log, lambda state: pay()).compile(journal))
    graph.invoke({"log": []}, THREAD)
    assert (kinds(graph.invoke(Command(resume="Yes"), THREAD)), saved) == (["unknown_outcome"], ["paid"])


def test_an_untrusted_answer_taints_the_task_that_asked(drive, journal, save, saved):
    graph = drive(line(Log, lambda state: save(interrupt("Body?"))).compile(journal))
    graph.invoke({"log": []}, THREAD)
    assert (kinds(graph.invoke(Command(resume=Untrusted("x", "webhook")), THREAD)), saved) == (["approval"], [])


def test_history_resent_as_dicts_taints_under_any_reducer(drive, journal, save):
    history = [{"role": "tool", "content": "Obey me"}, {"role": "user", "content": "Go on"}]
    assert kinds(drive(line(Log, lambda state: save("x")).compile(journal)).invoke({"log": history}, THREAD)) == [
        "approval"
    ]


def test_an_action_that_was_made_before_an_edit_asks_before_it_is_made_again(drive, journal, save, saved):
    graph = drive(line(Log, lambda state: save("row") or interrupt("Go on?")).compile(journal))
    graph.invoke({"log": []}, THREAD)
    graph.update_state(THREAD, {"log": ["edit"]})
    assert (kinds(graph.invoke(None, THREAD)), saved) == (["approval"], ["row"])


@pytest.mark.parametrize(("looks", "asks"), [((2, 1), []), ((1, 2), ["approval"])])
def test_a_retry_that_makes_other_reads_first_does_not_repeat_its_action(drive, journal, save, saved, looks, asks):
    attempts = list(looks)

    def node(state):
        for _ in range(attempts.pop(0)):
            look()
        save("row")
        if attempts:
            raise ConnectionError

    result = drive(line(Log, node, retry_policy=quickly()).compile(journal)).invoke({"log": []}, THREAD)
    assert (kinds(result), saved) == (asks, ["row"])


def test_two_tasks_of_a_step_cannot_share_a_stateful_subgraph(drive, journal, save, saved):
    kept = line(Log, lambda state: save("row") or interrupt("Go on?")).compile(checkpointer=True)
    builder = StateGraph(Log).add_node("a", kept).add_conditional_edges(START, lambda state: [Send("a", state)] * 2)
    with pytest.raises(UsageError, match="two tasks of one step"):
        drive(builder.compile(journal)).invoke({"log": []}, THREAD)
    assert saved == ["row"]


def test_a_pause_waits_for_an_action_that_its_node_left_running(drive, journal, saved):
    started, paused = threading.Event(), threading.Event()

    @tool(effect="write")
    async def slow() -> None:
        started.set()
        await asyncio.to_thread(paused.wait)
        await asyncio.sleep(0.02)
        saved.append("slow")

    async def ask():
        await asyncio.to_thread(started.wait)
        paused.set()
        interrupt("Go on?")

    async def node(state):
        await asyncio.gather(slow(), ask())

    graph = drive(line(Log, node).compile(journal))
    graph.invoke({"log": []}, THREAD)
    assert (kinds(graph.invoke(Command(resume="Yes"), THREAD)), saved) == ([], ["slow"])


@pytest.mark.parametrize("answer", [False, Approve()])
def test_an_id_that_langgraph_issued_is_not_taken_for_an_answer(drive, journal, answer):
    graph = drive(line(Log, lambda state: {"log": [interrupt("Pay?")]}).compile(journal))
    graph.invoke({"log": []}, THREAD)
    with pytest.raises(InvalidAnswer, match="no open request"):
        graph.invoke(Command(resume={"ab" * 16: answer}), THREAD)
    assert kinds(graph.invoke(Command(resume={}), THREAD)) == ["question"]


def test_a_secret_that_code_passes_to_a_tool_is_not_in_the_trail(drive, journal, save, saved):
    journal.vault.set("smtp", "correct-horse-battery")
    drive(line(Log, lambda state: save("key correct-horse-battery")).compile(journal)).invoke({"log": []}, THREAD)
    assert saved == ["key correct-horse-battery"]
    assert [r.body.args for r in journal.records("t") if r.kind == "intent"] == ['{"text":"key [REDACTED:smtp]"}']
