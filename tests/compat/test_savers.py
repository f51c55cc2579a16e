import asyncio
import operator
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, TypedDict

import aiosqlite
import pytest

from lockgate import JournalError, Unsupported, UsageError
from lockgate.compat import langgraph as lg

from support.peers import THEIRS, line, same, thread


class State(TypedDict):
    log: Annotated[list, operator.add]


def counter(library, saver):
    return line(library, lambda state: {"log": [len(state["log"])]}, state=State, checkpointer=saver)


def test_a_saver_shows_checkpoints_as_langgraphs_does(drive):
    def shown(found):
        values = {key: value for key, value in found.checkpoint["channel_values"].items() if ":" not in key}
        writes = [(key, value) for _, key, value in found.pending_writes if ":" not in key]
        return values, writes, found.metadata, found.parent_config is None, sorted(found.config["configurable"])

    def program(library):
        graph = counter(library, inner := library.InMemorySaver())
        saver = drive(inner)
        for id in "tu":
            graph.invoke({"log": ["a"]}, thread(id))
        newest, middle, _ = everything = saver.list(thread())
        lists = [saver.list(thread(), before=newest.config, limit=1), saver.list(thread(), filter={"source": "input"})]
        facts = [[shown(found) for found in some] for some in (everything, *lists, [saver.get_tuple(middle.config)])]
        facts += [len(saver.list(None)), saver.get(thread())["channel_values"]]
        saver.delete_thread("t")
        saver.delete_thread("unknown")
        return facts, saver.get_tuple(thread()), graph.invoke({"log": []}, thread())

    assert same(program)[1:] == (None, {"log": [0]})


def test_a_saver_reads_the_classes_of_its_graphs():
    @dataclass
    class Point:
        x: int

    line(lg, lambda state: {"log": [Point(1)]}, state=State, checkpointer=(saver := lg.MemorySaver())).invoke(
        {"log": []}, thread()
    )
    assert saver.get(thread())["channel_values"] == {"log": [Point(1)]}


def test_a_file_keeps_its_threads_however_it_is_opened(tmp_path):
    path = tmp_path / "threads.db"

    async def twice():
        async with lg.AsyncSqliteSaver.from_conn_string(str(path)) as saver:
            await saver.setup()
            await counter(lg, saver).ainvoke({"log": []}, thread())
        async with aiosqlite.connect(path) as conn, lg.AsyncSqliteSaver(conn) as saver:
            await counter(lg, saver).ainvoke({"log": []}, thread())
        async with lg.AsyncSqliteSaver(aiosqlite.connect(path)) as saver:
            await counter(lg, saver).ainvoke({"log": []}, thread())
            await saver.conn.close()

    with lg.SqliteSaver.from_conn_string(path) as saver:
        saver.setup()
        counter(lg, saver).invoke({"log": []}, thread())
    asyncio.run(twice())
    with closing(sqlite3.connect(path)) as conn, lg.SqliteSaver(conn) as saver:
        assert counter(lg, saver).invoke({"log": []}, thread()) == {"log": [0, 1, 2, 3, 4]}
    assert path.stat().st_mode & 0o077 == 0


def test_threads_in_memory_belong_to_their_connection(drive):
    with closing(sqlite3.connect(":memory:")) as conn, lg.SqliteSaver.from_conn_string(":memory:") as other:
        runs = [drive(counter(lg, lg.SqliteSaver(conn))).invoke({"log": []}, thread()) for _ in range(2)]
        assert (runs[1], other.get(thread())) == ({"log": [0, 1]}, None)


@pytest.mark.parametrize("name", ["threads.db", ":memory:"])
def test_a_thread_that_only_langgraph_has_is_refused_until_it_is_imported(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect(name, check_same_thread=False)) as conn:
        counter(THEIRS, old := THEIRS.SqliteSaver(conn)).invoke({"log": []}, thread())
        with lg.SqliteSaver(conn) as saver:
            graph = counter(lg, saver)
            for use in (graph.get_state, saver.get, lambda config: graph.invoke({"log": []}, config)):
                with pytest.raises(lg.ThreadNotImported, match="import_threads"):
                    use(thread())
            assert graph.invoke({"log": []}, thread("new")) == {"log": [0]}
            lg.import_threads(old, graph)
            assert graph.invoke({"log": []}, thread()) == {"log": [0, 1]}
            saver.delete_thread("t")
            assert graph.invoke({"log": []}, thread()) == {"log": [0]}


def test_what_a_saver_cannot_be_is_said():
    class Redis(lg.BaseCheckpointSaver[str]):
        def put(self, *args): ...

    with pytest.raises(Unsupported, match="would never be called"):
        Redis()
    with pytest.raises(UsageError, match="from_conn_string"):
        lg.SqliteSaver("threads.db")
    (conn := sqlite3.connect(":memory:")).close()
    with pytest.raises(JournalError, match="open one"):
        lg.SqliteSaver(conn)


def test_a_saver_shares_a_file_with_an_applications_tables(tmp_path):
    names = ["meta", "threads", "keys", "records", "notes", "inbox", "secrets", "quotas", "named", "unread"]
    with closing(sqlite3.connect(tmp_path / "app.db")) as conn:
        conn.executescript("".join(f"CREATE TABLE {name} AS SELECT 'mine' AS a;" for name in names))
        conn.execute("PRAGMA user_version = 7")
        pragmas = ["user_version", "application_id", "auto_vacuum", "page_size", "synchronous", "secure_delete"]
        before = [conn.execute(f"PRAGMA {name}").fetchall() for name in pragmas]
        with lg.SqliteSaver(conn) as saver:
            graph = line(lg, lambda state: {"messages": "b"}, checkpointer=saver)
            assert len(graph.invoke({"messages": "a"}, thread())["messages"]) == 2
            saver.delete_thread(thread()["configurable"]["thread_id"])
            assert saver.verify().ok
        assert [conn.execute(f"PRAGMA {name}").fetchall() for name in pragmas] == before
        assert all(conn.execute(f"SELECT * FROM {name}").fetchall() == [("mine",)] for name in names)
        added = {name for (name,) in conn.execute("SELECT name FROM sqlite_master")} - set(names)
        assert {name.partition("_")[0] for name in added} == {"lockgate"}
