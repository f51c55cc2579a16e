import asyncio

import psycopg
import pytest
from langgraph.checkpoint import postgres as theirs
from langgraph.checkpoint.postgres import aio as theirs_async
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from lockgate import UsageError
from lockgate.compat import langgraph as lg

from support.peers import THEIRS, line, thread

pytestmark = pytest.mark.postgres

USUAL = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}


def chat(library, saver):
    return line(library, lambda state: {"messages": [("ai", str(len(state["messages"])))]}, checkpointer=saver)


def last(state):
    return state["messages"][-1].content


def test_a_url_pairs_a_connection_and_a_pool_reach_the_same_threads(postgres):
    with psycopg.connect(postgres, **USUAL) as conn, ConnectionPool(postgres, kwargs=USUAL, open=True) as pool:
        openers = [
            lg.PostgresSaver.from_conn_string(postgres),
            lg.PostgresSaver.from_conn_string(make_conninfo(postgres), pipeline=True),
            lg.PostgresSaver(conn),
            lg.PostgresSaver(pool),
        ]
        for turn, opener in enumerate(openers):
            with opener as saver:
                saver.setup()
                assert last(chat(lg, saver).invoke({"messages": "hi"}, thread())) == str(2 * turn + 1)
                assert [info.owner.id for info in saver.threads()] == ["langgraph"]
                assert "Pa55" not in repr(saver)


def test_the_async_saver_takes_a_url_a_connection_or_a_pool(postgres):
    async def url():
        return postgres

    async def main():
        async with await psycopg.AsyncConnection.connect(postgres, **USUAL) as conn:
            pools = [AsyncConnectionPool(conninfo, kwargs=USUAL, open=False) for conninfo in (postgres, url)]
            openers = [lg.AsyncPostgresSaver.from_conn_string(postgres), *map(lg.AsyncPostgresSaver, [conn, *pools])]
            for turn, opener in enumerate(openers):
                async with opener as saver:
                    await saver.setup()
                    assert last(await chat(lg, saver).ainvoke({"messages": "hi"}, thread())) == str(2 * turn + 1)
                    assert await saver.aget_tuple(thread())

    asyncio.run(main())


def test_what_is_no_open_connection_is_refused(postgres):
    with psycopg.connect(postgres) as closed:
        pass
    for conn, advice in ((None, "from_conn_string"), (closed, "an open one")):
        with pytest.raises(UsageError, match=advice):
            lg.PostgresSaver(conn)


def test_langgraphs_threads_are_refused_until_they_are_imported(postgres):
    def asking(library, saver):
        return line(library, lambda state: {"messages": [("ai", library.interrupt("Sure?"))]}, checkpointer=saver)

    with theirs.PostgresSaver.from_conn_string(postgres) as old, lg.PostgresSaver(old.conn) as saver:
        old.setup()
        before = chat(THEIRS, old).invoke({"messages": "hi"}, thread("a"))
        asking(THEIRS, old).invoke({"messages": "hi"}, thread("b"))
        graph = chat(lg, saver)
        with pytest.raises(lg.ThreadNotImported, match="import_threads"):
            graph.invoke({"messages": "more"}, thread("a"))
        assert last(graph.invoke({"messages": "hi"}, thread("new"))) == "1"

        report = lg.import_threads(old, graph)
        assert (sorted(report.imported), report.failed, report.notes) == (["a", "b"], {}, {})
        assert graph.get_state(thread("a")).values == before
        assert last(graph.invoke({"messages": "more"}, thread("a"))) == "3"
        assert last(asking(lg, saver).invoke(lg.Command(resume="yes"), thread("b"))) == "yes"


def test_threads_are_imported_from_langgraphs_async_saver(postgres):
    async def main():
        async with (
            theirs_async.AsyncPostgresSaver.from_conn_string(postgres) as old,
            lg.AsyncPostgresSaver(old.conn) as saver,
        ):
            await old.setup()
            await chat(THEIRS, old).ainvoke({"messages": "hi"}, thread())
            assert (await lg.aimport_threads(old, graph := chat(lg, saver))).imported == ["t"]
            assert last(await graph.ainvoke({"messages": "more"}, thread())) == "3"

    asyncio.run(main())
