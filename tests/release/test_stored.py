"""What each release stored opens whole, and its runs go on. The files under stored/ are never changed."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from decimal import Decimal

import pytest
from release.shop import INVOICE, ODDS, SAM, Shop, thread
from release.storing import FLOW, STORED, opened

from lockgate import Approve, Command, Happened, ThreadNotFound
from lockgate.flows import Flow
from lockgate.journal.records import FORMAT_VERSION
from lockgate.testing import call

from support.flows import compiled
from support.studios import Studio, answer, ok, work

FORMATS = sorted(folder.name for folder in STORED.iterdir())


@pytest.fixture(params=FORMATS)
def folder(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / "stored")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database(request):
    return request.param


@pytest.fixture
def shop(folder, database, request):
    url = f"sqlite:///{folder}/journal.db"
    if database == "postgres":
        url = request.getfixturevalue("postgres")
        subprocess.run(["pg_restore", "--no-owner", "--dbname", url, folder / "journal.dump"], check=True)
    with opened(url, folder / f"{database}.witness", create=False) as journal:
        assert journal.verify().problems == []
        yield Shop(journal)
        assert journal.verify().problems == []


def test_todays_format_has_its_folder():
    assert str(FORMAT_VERSION) in FORMATS


def test_an_agents_threads_are_whole(shop):
    agent = shop.agent(call("pin", text="mug"), "Pinned.", "Still here.")
    run = agent.get("done")
    assert [message.content for message in run.messages[::3]] == ["Pin this", "Pinned."]
    assert [(file.name, file.data) for file in run.messages[0].attachments] == [("receipt.txt", b"One mug")]
    assert (run.status, run.usage.model_calls, run.usage.actions) == ("done", 2, 1)
    assert agent.run("Pin this", thread="done", request_id="r1").id == run.id
    assert agent.run("Hello?", thread="done").output == "Still here."
    assert [(action.tool, action.args, action.status) for action in agent.actions("done")] == [
        ("pin", {"text": "mug"}, "stands")
    ]
    assert [message.content for message in agent.get("pruned").messages] == ["Hi", "One."]
    with pytest.raises(ThreadNotFound):
        agent.get("erased")
    assert shop.did == []


def test_what_waited_can_be_answered_and_runs_once_with_the_vaults_secret(shop):
    [request] = shop.mailer().get("paused").pending
    assert "tainted by untrusted text from inbox" in request.why
    assert shop.mailer().resume("paused", {request.id: Approve()}).output == "Sent."

    shipper = shop.agent(call("ship"), "Shipped.")
    [request] = shipper.get("unknown").pending
    assert shipper.resume("unknown", {request.id: Happened("It left.")}).output == "Shipped."

    [request] = shop.journal.pending(by=SAM)
    desk = shop.agent(call("refund", amount="40"), "Staff have it.")
    desk.resume("staff", {request.id: Approve()}, by=SAM)
    assert shop.did == [("mail", "ada@example.com", "a made-up password"), ("refund", "ada", Decimal(40))]
    assert "quota" in desk.run("A third time").messages[2].content
    assert sorted(secret.name for secret in shop.journal.vault.list()) == ["shared", "smtp"]


def test_a_graph_keeps_its_types_history_and_pause(shop):
    orders = shop.orders()
    assert orders.get_state(thread("order")).values == {"log": ["placed", "billed"], "invoice": INVOICE, "odds": ODDS}
    history = orders.get_state_history(thread("order"))
    assert [snapshot.next for snapshot in history] == [("confirm",), ("bill",), ("__start__",)]
    assert orders.invoke(Command(resume="red"), thread("order"))["odds"] == {**ODDS, "colour": "red"}
    assert shop.counter().get_state(thread("long")).values["log"] == [str(number) for number in range(450)]


def test_the_store_and_a_knowledge_base_are_whole(shop):
    assert shop.store.get(("orders", "2026"), "A1").value == {"item": "mug", "stars": 5}
    assert [item.key for item in shop.store.search(("memories",), query="coffee")] == ["drink"]
    versions = shop.store.history(("memories",), "drink")
    assert sorted(version.value["text"] for version in versions) == ["Likes coffee.", "Likes tea."]
    assert "five working days" in shop.handbook.search("refund")[0].text


def test_a_server_finds_its_keys_flows_files_and_queue(shop, folder, database):
    known = json.loads((folder / "known.json").read_text())[database]
    with ExitStack() as stack:
        studio = Studio(stack, shop.journal)
        editor = studio.editor
        editor.headers["X-Api-Key"] = known["key"]
        assert Flow.from_data(ok(editor.get(f"/flows/{known['flow']}"))["flow"]) == FLOW
        assert editor.get(f"/api/v2/files/{known['file'].split('/')[0]}").content == b"Some notes"
        assert ok(editor.get(f"/threads/served/runs/{known['queued']}"))["status"] == "pending"
        work(studio.site)
        assert [run["status"] for run in ok(editor.get("/threads/served/runs"))] == ["success", "success"]
        studio.start_worker()
        assert answer(editor, known["flow"], "Ada") == "<Grüß dich, Ada>"


def test_a_flows_file_opens_and_runs(folder):
    flow = Flow.load(folder / "flow.json")
    assert flow == FLOW
    assert compiled(flow).run("Ada").output == "<Grüß dich, Ada>"
