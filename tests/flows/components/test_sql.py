import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit

import pytest

from lockgate import ToolError
from lockgate.flows import NodeFailed
from lockgate.testing import call

from support.databases import lite, pg, shop  # noqa: F401
from support.flows import flow_of
from support.tool_nodes import approved, as_step, as_tool, calling, offered, problems

NAME = "SELECT name FROM customers WHERE id = :id"
RENAME = "UPDATE customers SET name = :name WHERE id = 1"
ANN = "| name |\n|---|\n| Ann |"


def querying(query=NAME, **values):
    return as_step("sql", "table", **{"database": "shop", "query": query, "parameters": {"id": 1}, **values})


@pytest.fixture
def db(request, journal):
    database = request.getfixturevalue("lite")
    journal.vault.set("shop", database.url)
    return database


@pytest.fixture
def any_db(shop, journal):  # noqa: F811
    journal.vault.set("shop", shop.url, tool="n")
    journal.vault.set("till", shop.write_url)
    return shop


def test_values_from_another_node_are_bound_and_never_spliced(any_db, drive):
    node = ("sql", {"database": "shop", "query": "SELECT ':who' AS a, count(*) AS b FROM customers WHERE name = :who"})
    flow = flow_of("hook.data > n.parameters; n.table > out.input", hook="webhook", n=node, out="text_output")
    app = drive(calling(flow))
    assert app.run(payload={"who": "Ann", "more": [1]}).output.endswith("| :who | 1 |")
    assert app.run(payload={"who": "' OR ''='"}).output.endswith("| :who | 0 |")


def test_a_write_asks_and_happens_once_and_never_in_a_dry_run(any_db, drive):
    flow = querying(RENAME, parameters={"name": "O'Hara"}, writes=True, write_database="till")
    dry = drive(calling(flow)).run(dry_run=True)
    assert ([skipped.tool for skipped in dry.skipped], dry.outputs) == (["n_write"], {})
    run = drive(calling(flow)).run()
    assert "in the secret till" in run.pending[0].preview
    assert any_db.run("SELECT name FROM customers WHERE id = 1") == [("Ann",)]
    assert approved(drive(calling(flow)), run).output == "| changed |\n|---|\n| 1 |"
    assert any_db.run("SELECT name FROM customers WHERE id = 1") == [("O'Hara",)]


def test_a_query_does_not_ask_though_the_node_may_write(db):
    assert calling(querying(writes=True)).run().output == ANN


def test_without_writes_nothing_changes(db):
    before = db.contents()
    with pytest.raises(NodeFailed, match="read-only"):
        calling(as_step("sql", "table", "query", database="shop")).run("DELETE FROM orders")
    assert db.contents() == before


def test_an_agent_reads_the_schema_queries_and_asks_to_write(any_db):
    assert list(offered(as_tool("sql", database="shop"))) == ["n", "n_schema"]
    calls = call("n_schema"), call("n_write", query=RENAME, parameters={"name": "Di"})
    flow = as_tool("sql", database="shop", writes=True, write_database="till")
    app = calling(flow, *calls, call("n", query=NAME, parameters={"id": 1}))
    assert approved(app, app.run("Go")).output == '["name"]\n["Di"]\n(1 row)'


def test_with_a_typed_query_an_agent_chooses_only_its_values(db):
    flow = as_tool("sql", database="shop", query=NAME, writes=True)
    app = calling(flow, call("n", query="SELECT * FROM salaries", parameters={"id": 1}))
    assert {name: list(arguments) for name, arguments in offered(flow).items()} == {"n": ["parameters"]}
    assert NAME in app.wiring.given_tools("a")[0].spec.description
    assert app.run("Go").output == '["name"]\n["Ann"]\n(1 row)'


@pytest.mark.parametrize(
    ("values", "told"),
    [
        ({"database": ""}, "It has no database"),
        ({"database": "other"}, "lockgate secrets set other --tool n "),
        ({"query": "/* Tidy up. */ delete from orders"}, "Turn `writes` on"),
        ({"parameters": {}}, "needs a value for :id"),
    ],
)
def test_the_check_gives_one_error_with_the_fix(db, values, told):
    (found,) = problems(querying(**values)).splitlines()
    assert told in found


def test_a_flow_cannot_hold_a_url(db):
    assert "database" in problems(querying(database=db.url))


def test_on_a_server_a_users_file_must_lie_in_the_operators_folders(db, tmp_path, monkeypatch):
    (folder := tmp_path / "open").mkdir()
    monkeypatch.setenv("LOCKGATE_FLOWS_FOLDERS", str(folder))
    assert "under one of flows.folders" in problems(querying(), is_shared=True)
    monkeypatch.setenv("LOCKGATE_FLOWS_FOLDERS", str(db.path.parent))
    assert calling(querying(), is_shared=True).run().output == ANN


def test_a_url_that_is_changed_after_the_check_is_confined_too(db, journal, tmp_path, monkeypatch):
    (folder := tmp_path / "open").mkdir()
    (folder / "link.db").symlink_to(db.path)
    monkeypatch.setenv("LOCKGATE_FLOWS_FOLDERS", str(folder))
    journal.vault.set("shop", f"sqlite:///{folder}/own.db")
    app = calling(querying("DELETE FROM orders", writes=True), is_shared=True)
    run = app.run()
    journal.vault.set("shop", f"sqlite:///{folder}/link.db")
    with pytest.raises(NodeFailed, match=r"under one of flows\.folders"):
        approved(app, run)


def test_an_admins_secret_is_not_confined_and_does_not_free_a_users_own(db, journal, tmp_path):
    journal.vault.set("shop", db.url, tenant_wide=True)
    journal.vault.set("shop", f"sqlite:///{tmp_path}/other.db", user="bob")
    assert calling(querying(), is_shared=True).run(user="ann").output == ANN
    assert "flows.folders" in problems(querying(), "bob", is_shared=True)


@pytest.fixture
def port(postgres_server):
    """A loopback port that leads to the test's Postgres, which has only a socket."""

    def relay(client, *_):
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(f"{postgres_server.folder}/.s.PGSQL.5432")
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                (server if ready is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as front:
        threading.Thread(target=front.serve_forever, args=(0.01,), daemon=True).start()
        yield front.server_address[1]
        front.shutdown()


@pytest.mark.postgres
def test_on_a_server_a_users_postgres_must_be_public_or_named(pg, port, journal, internet, monkeypatch, drive):  # noqa: F811
    place = urlsplit(pg.url)
    internet.dns["db.test"] = ["127.0.0.1"]
    journal.vault.set("shop", f"postgresql://{place.username}:{place.password}@db.test:{port}{place.path}")
    app = drive(calling(querying(), is_shared=True))
    with pytest.raises(ToolError, match="not on the public internet"):
        app.run()
    monkeypatch.setenv("LOCKGATE_NETWORK_INTERNAL_HOSTS", f"db.test:{port}")
    assert app.run().output == ANN  # Only the fake resolver knows the name, so its answer was the one used.
