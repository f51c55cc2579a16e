"""Small threads to store, and ways to look at a journal's file as another program would."""

import operator
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict

from lockgate import END, START, Agent, StateGraph, tool
from lockgate.journal import bookmarks
from lockgate.journal.database import Database
from lockgate.testing import ScriptedModel, call

THREAD, SEQ = "(id >> 32)", "(id & 0xFFFFFFFF)"
"""A stored record's thread and number, in SQL."""


@tool(effect="read", trusted=True)
def look(text: str) -> str:
    """Look something up."""
    return f"saw {text}"


@tool(effect="send")
def mail(text: str) -> str:
    """Send a mail."""
    return f"sent {text}"


def mailer(journal=None):
    """An agent that looks, asks to send a mail, and then answers every message."""
    script = [call("look", text="the shelf"), call("mail", text="a letter"), "Sent.", "Welcome.", "Goodbye."]
    return Agent(ScriptedModel(script), tools=[look, mail], name="mailer", journal=journal)


class Count(TypedDict):
    n: int
    lines: Annotated[list[str], operator.add]


def count_to(journal, last, *, thread="t", line=None, first=0):
    """Run a loop from `first` to `last`, whose every step adds `line` to a list."""
    builder = StateGraph(Count)
    builder.add_node("count", lambda state: {"n": state["n"] + 1} | ({"lines": [line]} if line else {}))
    builder.add_edge(START, "count")
    builder.add_conditional_edges("count", lambda state: "count" if state["n"] < last else END)
    graph = builder.compile(checkpointer=journal)
    config = {"configurable": {"thread_id": thread}, "recursion_limit": last + 10}
    graph.invoke({"n": first}, config)
    return graph, config


def rows_read(monkeypatch):
    """The rows that are read from any journal from now on."""
    read, rows = [], Database.rows
    monkeypatch.setattr(Database, "rows", lambda *args: (read.append(row) or row for row in rows(*args)))
    return read


def drop_bookmark(journal):
    """Have the next load read the thread as a new process would."""
    bookmarks.forget(journal.read("t", journal.user())[0].genesis)


def path_of(journal):
    return Path(journal.url.removeprefix("sqlite:///"))


def sql(journal, query, *values):
    """Run one statement on the journal's file, with no key."""
    with closing(sqlite3.connect(path_of(journal), isolation_level=None)) as connection:
        return connection.execute(query, values).fetchall()


def bytes_of(journal):
    """All that is in the database and its log."""
    path = path_of(journal)
    return b"".join(file.read_bytes() for file in (path, Path(f"{path}-wal")) if file.exists())
