"""`threads` and `audit`, which read the journal without the application."""

import re
import sqlite3
from contextlib import closing
from typing import TypedDict

import pytest

from lockgate import START, StateGraph


def test_threads_are_listed_newest_first_for_their_owner_alone(sh):
    sh("run app.py:echo hello --thread first")
    sh.pause()
    rows = [line.split()[:3] for line in sh("threads list").out.splitlines()]
    assert rows == [["THREAD", "AGENT", "STATUS"], ["t", "mail", "paused"], ["first", "echo", "done"]]
    assert list(sh("threads list --json").json[0]) == ["id", "owner", "graph", "status", "updated"]
    assert sh("threads list --user lee --json").json == []
    assert "has no thread 't'" in sh("threads show t --user lee").error


def test_a_thread_shows_its_conversation_and_who_approved_what(sh):
    sh(sh.pause()["commands"]["approve"])
    (sh.folder / "app.py").unlink()
    out = sh("threads show t").out
    assert "user\n    Write\n" in out
    assert re.search(r"user:kim +approved +\[\w+\] send_mail", out)
    thread = sh("threads show t --json").json
    assert " ".join(thread) == "id owner graph handed_to status reason labels usage messages state pending trail"
    assert [message["role"] for message in thread["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert [(deed["actor"], deed["args"]) for deed in thread["trail"] if deed["event"] == "ran"] == [
        ("agent:mail", {"to": "ana@example.com", "body": "Hi"})
    ]


def test_an_agents_thread_says_who_has_the_conversation_and_hides_its_loops_keys(sh):
    sh.app('desk = Agent(ScriptedModel([call("transfer_to_echo")]), tools=[echo.as_handoff()], name="desk")')
    sh("run app.py:desk Hi --thread t")
    out, thread = sh("threads show t").out, sh("threads show t --json").json
    assert ("agent     desk, handed over to echo\n" in out, "vetted" in out, "speaker" in out) == (True, False, False)
    assert (thread["handed_to"], thread["state"]) == ("echo", {})


def test_a_graphs_thread_shows_its_state(sh, journal):
    class State(TypedDict):
        tags: set[str]
        speaker: str

    builder = StateGraph(State).add_node("tag", lambda state: {"tags": {"b", "a"}}).add_edge(START, "tag")
    builder.compile(checkpointer=journal).invoke({"speaker": "Ann"}, {"configurable": {"thread_id": "g"}}, user="kim")
    out = sh("threads show g").out
    assert ('tags = ["a", "b"]' in out, 'speaker = "Ann"' in out, "handed over" in out) == (True, True, False)


def test_listing_before_the_first_run_creates_nothing(sh, monkeypatch):
    monkeypatch.setenv("LOCKGATE_HOME", str(sh.folder / "home"))
    assert sh("threads list --json")[:2] == sh("approvals list --json")[:2] == (0, "[]\n")
    assert not (sh.folder / "home").exists()


def test_an_intact_journal_verifies(sh, journal):
    sh.pause()
    records = len(list(journal.records("t", user="kim")))
    assert sh("audit verify")[:2] == (0, f"Intact: {records} records in 1 thread, at {journal.url}\n")
    witnessed = {"witness": str(journal.witness), "unwitnessed": 0, "accepted": 0}
    assert sh("audit verify --json").json == {"ok": True, "threads": 1, "records": records, "problems": []} | witnessed


@pytest.mark.parametrize("change", ["UPDATE lockgate_records SET actor = 'user:lee'", "DELETE FROM lockgate_records"])
def test_a_changed_journal_fails_and_the_place_is_named(sh, journal, change):
    sh.pause()
    with closing(sqlite3.connect(journal.url.removeprefix("sqlite:///"))) as database, database:
        database.execute(f"{change} WHERE id = (1 << 32) + 3")
    plain, as_json = sh("audit verify"), sh("audit verify --json")
    assert (plain.code, as_json.code, as_json.json["ok"]) == (1, 1, False)
    assert "thread 't' of 'kim', record 3: it " in plain.out
    assert [(problem["thread"], problem["seq"]) for problem in as_json.json["problems"]] == [("t", 3)]


def test_a_journal_that_cannot_be_opened_does_not_verify(sh, monkeypatch):
    missing = sh("audit verify --journal typo.db --json")
    assert (missing.code, missing.json["ok"], (sh.folder / "typo.db").exists()) == (1, False, False)
    monkeypatch.setenv("LOCKGATE_KEY", "x" * 32)
    locked = sh("audit verify")
    assert locked.code == 1
    assert "is not its key" in locked.error
