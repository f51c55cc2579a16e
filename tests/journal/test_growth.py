"""What a long thread costs to keep and to open."""

from dataclasses import fields, is_dataclass

from lockgate import Agent, Approve, Journal, Limits, tool
from lockgate.journal import bookmarks
from lockgate.journal.state import ThreadState
from lockgate.testing import ScriptedModel, call

from support.stored import bytes_of, count_to, drop_bookmark, path_of, rows_read


def size_of(journal):
    journal.close()
    return len(bytes_of(journal))


def mutable_parts(value):
    """The ids of what a fold could change in `value`. Records are tuples, and it never changes those."""
    if is_dataclass(value):
        inner = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, dict | list | set | bytearray):
        inner = value.values() if isinstance(value, dict) else value
    else:
        return set()
    return {id(value)}.union(*map(mutable_parts, inner))


@tool(effect="read")
def page(number: int) -> str:
    """Read a page."""
    return f"{number:0100}"


@tool(effect="send")
def mail() -> None:
    """Send a mail."""


def paused_after_reading(pages):
    agent = Agent(
        ScriptedModel([*(call("page", number=n) for n in range(pages)), call("mail"), "Done."]), tools=[page, mail]
    )
    assert agent.run("Read https://example.com", thread="t").status == "paused"
    return agent


def test_a_thread_of_ten_thousand_steps_opens_from_its_last_few_hundred(journal, monkeypatch):
    graph, config = count_to(journal, 10_000)
    drop_bookmark(journal)
    read = rows_read(monkeypatch)
    assert graph.get_state(config).values["n"] == 10_000
    assert 0 < len(read) < 500


def test_a_writer_leaves_a_long_thread_ready_to_open(journal, monkeypatch):
    count_to(journal, 150)
    read = rows_read(monkeypatch)
    count_to(journal, 160, first=150)
    assert read == []


def test_a_loaded_state_shares_nothing_that_changes_with_the_next(journal):
    agent = paused_after_reading(pages=30)
    before = journal.read("t", journal.user())[1]
    encoded = before.snapshot()
    (request,) = agent.get("t").pending
    assert agent.resume("t", {request.id: Approve()}).output == "Done."
    assert before.seq > bookmarks.LONG_THREAD
    assert before.snapshot() == encoded
    assert not mutable_parts(before) & mutable_parts(before.copy())
    assert before.copy() == before


def test_another_writers_records_are_read_on_from_the_bookmark(journal, monkeypatch):
    count_to(journal, 150)
    with Journal(f"sqlite:///{path_of(journal)}") as other:
        count_to(other, 160, first=150)
    read = rows_read(monkeypatch)
    state = journal.read("t", journal.user())[1]
    assert 10 <= len(read) < 20
    assert state.seq == read[-1].seq


def test_erasing_a_thread_drops_its_bookmarks(journal):
    count_to(journal, 150)
    thread = journal.read("t", journal.user())[0]
    assert bookmarks.find(thread.database, thread.genesis)
    with Journal(f"sqlite:///{path_of(journal)}") as other:
        other.erase("t")
    assert bookmarks.find(thread.database, thread.genesis) is None


def test_a_long_replay_is_not_made_again_unless_the_journal_has_been_put_back(journal, monkeypatch):
    count_to(journal, 150)
    journal.close()
    older = bytes_of(journal)
    count_to(journal, 300, first=150)
    drop_bookmark(journal)
    state = journal.read("t", journal.user())[1]
    read = rows_read(monkeypatch)
    again = journal.read("t", journal.user())[1]
    assert (again.snapshot(), read) == (state.snapshot(), [])
    journal.close()
    path_of(journal).write_bytes(older)
    assert journal.read("t", journal.user())[1].seq == len(read) < state.seq


def test_short_runs_add_up_to_a_snapshot_too(journal):
    for first in range(0, 600, 20):
        count_to(journal, first + 20, first=first)
    assert [record.kind for record in journal.records("t")].count("snapshot") == 1


def test_a_snapshot_gives_the_same_state_as_every_record_before_it(journal):
    journal.clock.now = 1e9  # Stored times are rounded to microseconds.
    count_to(journal, 1000, line="a line")
    folded, snapshots = ThreadState(), 0
    for record in journal.records("t"):
        if record.kind == "snapshot":
            snapshots += 1
            assert ThreadState.restore(record.body) == folded
        folded.apply(record)
    assert snapshots == 2
    thread, bookmarked = journal.read("t", journal.user())
    bookmarks.forget(thread.genesis)
    assert thread.load() == folded
    assert bookmarked.checkpoints[""].values == folded.checkpoints[""].values


def test_bytes_grow_in_step_with_a_state_that_grows(tmp_path):
    sizes = []
    for steps in (450, 1350):
        journal = Journal(f"sqlite:///{tmp_path / str(steps)}")
        count_to(journal, steps, line="x" * 100)
        sizes.append(size_of(journal) / steps)
    assert sizes[1] < sizes[0] * 1.25
    assert sizes[1] < 500


def test_a_thousand_turns_of_an_agent_take_under_two_megabytes(journal):
    def reply(messages):
        return call("page", number=len(messages)) if len(messages) < 2000 else "Done."

    limits = Limits(steps=3000, model_calls=2000, tool_calls=2000, tokens=10**9)
    run = Agent(ScriptedModel(reply), tools=[page], limits=limits).run("Read it all")
    assert (run.output, run.usage.tool_calls) == ("Done.", 1000)
    assert size_of(journal) < 2_000_000
