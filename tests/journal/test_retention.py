"""Pruning and erasing."""

import hashlib
import os
import sqlite3
from contextlib import closing
from typing import TypedDict

import pytest

from lockgate import (
    START,
    Agent,
    Approve,
    Command,
    Journal,
    JournalError,
    StateGraph,
    Tampered,
    ThreadBusy,
    ThreadNotFound,
    interrupt,
    tool,
)
from lockgate.journal import connection, database
from lockgate.testing import ScriptedModel, call

from support.errand import ERRAND, World, history
from support.stored import SEQ, bytes_of, count_to, mailer, path_of, sql

CONFIG = {"configurable": {"thread_id": "t"}}


@pytest.fixture
def agent():
    """An agent whose thread `t` has had a mail approved and sent."""
    agent = mailer()
    agent.resume("t", {agent.run("Go", thread="t", request_id="first").pending[0].id: Approve()})
    return agent


def state_of(journal):
    return journal.read("t", journal.user())[1]


def hollow(journal, where):
    """Do to some records what pruning does, with no key."""
    for id, body in sql(journal, f"SELECT id, body FROM lockgate_records WHERE length(body) > 28 AND {where}"):
        sql(journal, "UPDATE lockgate_records SET body = ? WHERE id = ?", hashlib.sha224(body).digest(), id)


def forge(journal, kind):
    query = """INSERT INTO lockgate_records
               SELECT max(id) + 1, ?, run, parent_run, actor, time, body, link FROM lockgate_records"""
    sql(journal, query, kind)


def test_a_pruned_thread_goes_on_whole(journal, agent, drive):
    before = agent.get("t")
    journal.prune("t")
    assert agent.get("t") == before
    assert drive(agent).run("Thanks", thread="t").messages[:-2] == before.messages
    assert journal.verify().ok


def test_pruning_keeps_the_audit_trail_and_is_itself_recorded(journal, agent):
    agent.run("Thanks", thread="t")
    deeds = [record for record in journal.records("t") if record.kind not in ("step", "wrote")]
    runs, threads, count = journal.runs(), journal.threads(), journal.verify().records
    journal.clock.advance(days=1)
    journal.prune("t")
    *kept, snapshot, pruned = journal.records("t")
    assert kept == deeds
    assert (snapshot.kind, pruned.kind, pruned.actor.name) == ("snapshot", "pruned", f"user:{journal.user().id}")
    assert (journal.runs(), journal.threads(), journal.verify().records) == (runs, threads, count + 2)


def test_pruning_at_every_pause_changes_nothing_in_a_run_with_a_sub_agent(tmp_path):
    with World(tmp_path / "plain") as world:
        whole = world.see_through(world.agent(ERRAND))
    with World(tmp_path / "pruned") as world:
        agent = world.agent(ERRAND)
        run = agent.run("Do the errand", thread="t", context=world)
        while run.pending:
            before = state_of(world.journal)
            world.journal.prune("t")
            after = state_of(world.journal)
            assert (after.labels, after.run, world.journal.pending()) == (before.labels, before.run, run.pending)
            run = agent.resume("t", {run.pending[0].id: Approve()}, context=world)
        assert (history(run), len(world.marks), len(set(world.marks))) == (history(whole), 5, 5)
        assert world.journal.verify().ok


def test_a_thread_pruned_while_paused_in_a_subgraph_resumes_and_repeats_nothing(journal, drive):
    class State(TypedDict):
        text: str

    ran = []

    @tool(effect="write", trusted=True)
    def stamp() -> str:
        """Stamp."""
        ran.append("stamp")
        return "stamped"

    def first(state):
        ran.append("first")
        return {"text": state["text"] + " first"}

    def ask(state):
        return {"text": f"{state['text']} {stamp()} {interrupt('Who?')}"}

    inner = StateGraph(State).add_node(first).add_node(ask).add_edge(START, "first").add_edge("first", "ask")
    middle = StateGraph(State).add_node("inner", inner.compile()).add_edge(START, "inner")
    outer = StateGraph(State).add_node("middle", middle.compile()).add_edge(START, "middle")
    graph = drive(outer.compile(checkpointer=journal))
    graph.invoke({"text": "go"}, CONFIG)
    journal.prune("t")
    assert graph.invoke(Command(resume="Ada"), CONFIG) == {"text": "go first stamped Ada"}
    assert ran == ["first", "stamp"]


def test_an_intent_with_no_result_is_still_an_unknown_outcome_after_pruning(journal):
    @tool(effect="write")
    def save() -> None:
        """Save."""
        raise KeyboardInterrupt

    agent = Agent(ScriptedModel([call("save"), "Saved."]), tools=[save])
    with pytest.raises(KeyboardInterrupt):
        agent.run("Go", thread="t")
    journal.prune("t")
    assert [request.kind for request in agent.resume("t").pending] == ["unknown_outcome"]


def test_a_request_id_from_before_pruning_does_not_run_again(journal, agent):
    latest = agent.run("Thanks", thread="t", request_id="second")
    journal.prune("t")
    assert agent.run("Thanks", thread="t", request_id="second").id == latest.id
    with pytest.raises(JournalError, match="was pruned"):
        agent.run("Go", thread="t", request_id="first")
    assert len(journal.runs()) == 2


def test_pruning_gives_the_bytes_back_to_the_disk(journal):
    class State(TypedDict):
        blob: bytes

    builder = StateGraph(State).add_node("new", lambda state: {"blob": os.urandom(2000)}).add_edge(START, "new")
    graph = builder.compile(checkpointer=journal)
    for _ in range(100):
        last = graph.invoke({"blob": os.urandom(2000)}, CONFIG)
    journal.close()
    before = len(bytes_of(journal))
    journal.prune("t")
    assert len(bytes_of(journal)) < before / 2
    assert graph.get_state(CONFIG).values == last


def test_pruning_again_drops_the_earlier_snapshot_and_with_nothing_new_adds_nothing(journal):
    count_to(journal, 600, line="x")
    journal.prune("t")
    graph, config = count_to(journal, 603, first=600, line="x")
    for _ in range(2):
        journal.prune("t")
        kinds = [record.kind for record in journal.records("t")]
        assert kinds == ["start", "end", "pruned", "start", "end", "snapshot", "pruned"]
    assert graph.get_state(config).values == {"n": 603, "lines": ["x"] * 603}
    assert journal.verify().ok


def test_a_replay_starts_at_the_snapshot_and_ends_at_the_present_state(journal, agent):
    journal.prune("t")
    agent.run("Thanks", thread="t")
    thread, state = journal.read("t", journal.user())
    replay = list(thread.replay())
    assert [record.kind for record, _ in replay[:3]] == ["snapshot", "pruned", "start"]
    assert replay[-1][1] == state


def test_readers_that_are_overtaken_by_pruning_or_erasing_do_not_cry_tampering(journal, agent, monkeypatch):
    def midway(act):
        rows = database.Database.rows

        def overtaken(*args):
            monkeypatch.setattr(database.Database, "rows", rows)
            found = rows(*args)
            yield next(found)
            act("t")
            yield from found

        monkeypatch.setattr(database.Database, "rows", overtaken)

    monkeypatch.setattr(database, "_PAGE", 2)
    before = agent.get("t")
    midway(journal.prune)
    assert agent.get("t") == before
    agent.run("Thanks", thread="t")
    midway(journal.prune)
    assert journal.verify().ok
    midway(journal.erase)
    assert journal.verify().ok
    agent.run("Go", thread="t")
    midway(journal.erase)
    with pytest.raises(ThreadNotFound, match="erased"):
        agent.get("t")


@pytest.mark.parametrize("act", [Journal.prune, Journal.erase])
def test_a_busy_thread_is_left_alone(journal, agent, act):
    records = list(journal.records("t"))
    with closing(journal.open("t", journal.user())), pytest.raises(ThreadBusy):
        act(journal, "t")
    assert list(journal.records("t")) == records


@pytest.mark.parametrize("act", [Journal.prune, Journal.erase])
def test_a_failure_midway_undoes_all_of_it(journal, agent, act, monkeypatch):
    def fail(*_):
        raise JournalError("the disk is full")

    records = list(journal.records("t"))
    with monkeypatch.context() as patch:
        patch.setattr(database.Database, "release", fail)
        with pytest.raises(JournalError, match="full"):
            act(journal, "t")
    assert list(journal.records("t")) == records
    assert agent.run("Thanks", thread="t").output == "Welcome."


@pytest.mark.parametrize("act", [Journal.prune, Journal.erase])
def test_neither_covers_up_a_thread_that_was_cut_short(journal, agent, act):
    sql(journal, "DELETE FROM lockgate_records WHERE id = (SELECT max(id) FROM lockgate_records)")
    with pytest.raises(Tampered):
        act(journal, "t")
    assert not journal.verify().ok


@pytest.mark.parametrize("kind", ["ask", "answered", "intent", "result", "snapshot", "pruned"])
def test_a_real_pruning_is_no_cover_for_dropping_other_bodies(journal, agent, kind):
    journal.prune("t")
    [(first,)] = sql(journal, f"SELECT min({SEQ}) FROM lockgate_records WHERE kind = ?", kind)
    hollow(journal, f"kind = '{kind}'")
    assert [problem.seq for problem in journal.verify().problems] == [first]
    with pytest.raises(Tampered):
        journal.export("t")


def test_a_real_pruning_is_no_cover_for_dropping_later_steps(journal, agent):
    journal.prune("t")
    agent.run("Thanks", thread="t")
    hollow(journal, "kind = 'step'")
    assert "not by pruning" in str(journal.verify().problems[0])
    with pytest.raises(Tampered):
        agent.get("t")


@pytest.mark.parametrize("act", [Journal.prune, Journal.erase])
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE lockgate_records SET actor = 'x'",
        "UPDATE lockgate_records SET body = zeroblob(28)",
        "DELETE FROM lockgate_records",
    ],
)
def test_the_chain_still_guards_a_record_whose_body_is_gone(journal, agent, act, change):
    [(seq,)] = sql(journal, f"SELECT min({SEQ}) FROM lockgate_records WHERE kind = 'step'")
    act(journal, "t")
    sql(journal, f"{change} WHERE {SEQ} = ?", seq)
    assert [(problem.thread, problem.seq) for problem in journal.verify().problems] == [("t", seq)]


def test_pruning_cannot_be_faked(journal, agent):
    hollow(journal, "kind = 'step'")
    forge(journal, "snapshot")
    forge(journal, "pruned")
    assert not journal.verify().ok
    with pytest.raises(Tampered):
        journal.export("t")


@pytest.mark.parametrize("with_record", [False, True])
def test_erasing_cannot_be_faked(journal, agent, with_record):
    if with_record:
        forge(journal, "erased")
    hollow(journal, "1")
    sql(journal, "UPDATE lockgate_keys SET key = zeroblob(length(key))")
    sql(journal, "UPDATE lockgate_threads SET erased = id, status = 'erased'")
    assert [problem.thread for problem in journal.verify().problems] == ["t"]


def test_a_thread_cannot_be_hidden_by_marking_it_erased(journal, agent):
    sql(journal, "UPDATE lockgate_threads SET erased = id")
    assert [problem.what for problem in journal.verify().problems] == [
        "its records disagree about whether it was erased"
    ]


def test_a_key_that_is_put_back_is_found(journal, agent):
    [(key,)] = sql(journal, "SELECT key FROM lockgate_keys")
    journal.erase("t")
    sql(journal, "UPDATE lockgate_keys SET key = ?", key)
    assert "put back" in str(journal.verify().problems[0])


def test_an_erased_key_is_nowhere_in_the_file_or_its_log(journal):
    names = [f"thread-{number}" for number in range(150)]  # Enough that pages of keys split.
    agent = mailer()
    for number, name in enumerate(names):
        if number % 7 < 2:
            agent.run("Go", thread=name)
        else:
            journal.annex.reserve(name, journal.user())
    keys = [key for (key,) in sql(journal, "SELECT key FROM lockgate_keys ORDER BY thread")]
    for name, key in list(zip(names, keys, strict=True))[::7]:
        assert key in bytes_of(journal)
        journal.erase(name)
        stored = bytes_of(journal)
        assert [part for part in (key[:12], key[12:28], key[28:44], key[44:]) if part in stored] == []
    assert len(journal.pending()) == len(names[1::7])
    assert journal.verify().ok


def test_erasing_says_so_if_a_reader_keeps_the_key_in_the_log_and_can_be_repeated(journal, agent, monkeypatch):
    monkeypatch.setattr(connection, "_BUSY_SECONDS", 0)
    [(key,)] = sql(journal, "SELECT key FROM lockgate_keys")
    with closing(sqlite3.connect(path_of(journal), isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM lockgate_keys").fetchall()
        with pytest.raises(JournalError, match=r"is erased, but .* do this again"):
            journal.erase("t")
    journal.erase("t")
    assert key not in bytes_of(journal)


def test_an_erased_thread_is_gone_but_for_the_record_that_it_was_erased(journal):
    request = mailer().run("Go", thread="t").pending[0]
    journal.prune("t")
    journal.erase("t")
    assert (journal.threads(), journal.runs(), journal.runs(status="paused"), journal.pending()) == ([], [], [], [])
    for use in (journal.export, journal.prune, journal.stop, lambda _: journal.answer(request, Approve())):
        with pytest.raises(ThreadNotFound):
            use("t")
    assert [(info.id, info.status) for info in journal.threads(status="erased")] == [("t", "erased")]
    assert sql(journal, "SELECT kind, actor, max(id) FROM lockgate_records")[0][:2] == (
        "erased",
        f"user:{journal.user().id}",
    )
    assert sql(journal, "SELECT DISTINCT length(body) FROM lockgate_records") == [(28,)]
    assert journal.verify().ok


def test_an_erased_id_starts_afresh_with_new_idempotency_keys(tmp_path):
    with World(tmp_path) as world:
        for _ in range(3):
            run = world.see_through(world.agent([call("charge", text="charge"), "Charged."]))
            assert len(run.messages) == 4
            world.journal.erase("t")
        assert len(set(world.marks)) == 3
        assert len(world.journal.threads(status="erased")) == 3
        assert world.journal.verify().ok


def test_a_journal_in_memory_prunes_and_erases_too():
    journal = Journal("memory://")
    graph, config = count_to(journal, 3)
    journal.prune("t")
    assert graph.get_state(config).values["n"] == 3
    journal.erase("t")
    assert (journal.threads(), journal.verify().ok) == ([], True)
