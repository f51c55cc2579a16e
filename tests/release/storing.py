"""Adds a folder to stored/, with data of today's format: python tests/release/storing.py

It has the same journal in SQLite and in Postgres, each with its witness, and a flow's file.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from release.shop import KEY, SAM, THEN, Shop, thread

from lockgate import Approve, Attachment, FileWitness, Grant, Journal, Message
from lockgate.flows import Edge, Flow, Node
from lockgate.journal.records import FORMAT_VERSION
from lockgate.testing import Clock, call

from support.postgres import running_server
from support.studios import Studio, ok, store, upload, work

STORED = Path(__file__).with_name("stored")
FLOW = Flow(
    name="Greeter",
    nodes=[
        Node(id="ask", type="chat_input"),
        Node(id="words", type="prompt", values={"template": "Grüß dich, {name}"}),
        Node(id="model", type="model", values={}),
        Node(id="say", type="chat_output"),
    ],
    edges=[Edge("ask.message", "words.name"), Edge("words.text", "model.input"), Edge("model.text", "say.input")],
)


def opened(url, witness, *, create):
    clock = Clock(now=THEN.timestamp())
    return Journal(url, keys=KEY, witness=FileWitness(witness), clock=clock, default_user="ada", create=create)


def fill(journal):
    """Gives what a test must be told to find the server's things."""
    shop = Shop(journal)
    journal.vault.set("smtp", "a made-up password")
    journal.vault.set("shared", "for the whole tenant", tenant_wide=True)

    receipt = Message("user", "Pin this", attachments=[Attachment(b"One mug", "receipt.txt")])
    shop.agent(call("pin", text="mug"), "Pinned.").run(receipt, thread="done", grants=[Grant("pin")], request_id="r1")
    shop.mailer().run("Answer my mail", thread="paused")
    shop.agent(call("ship"), "Shipped.").run("Ship it", thread="unknown")
    for id in ("paid", "staff"):
        desk = shop.agent(call("refund", amount="40"), "Staff have it.")
        [request] = desk.run("Refund me", thread=id).pending
        desk.resume(id, {request.id: Approve()}, by=SAM) if id == "paid" else desk.run("Any news?", thread=id)
    for id in ("pruned", "erased"):
        shop.agent("One.").run("Hi", thread=id)
    journal.prune("pruned")
    journal.erase("erased")
    shop.orders().invoke({"log": ["placed"]}, thread("order"))
    shop.counter().invoke({"log": []}, thread("long"))

    for text in ("Likes tea.", "Likes coffee."):
        shop.agent(call("remember", key="drink", text=text), "Noted.").run(text)
    shop.store.put(("orders", "2026"), "A1", {"item": "mug", "stars": 5})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "returns.md").write_text("# Refunds\n\nA refund takes five working days.")
        shop.handbook.ingest(folder)

    with ExitStack() as stack:
        studio = Studio(stack, journal)
        editor = studio.editor
        flow, file = store(editor, FLOW), upload(editor, b"Some notes")
        body = {"assistant_id": f"flow:{flow}", "input": {"messages": ["Ada"]}, "if_not_exists": "create"}
        ok(editor.post("/threads/served/runs", json=body))
        work(studio.site)
        queued = ok(editor.post("/threads/served/runs", json=body))["run_id"]
        return {"key": editor.headers["X-Api-Key"], "flow": flow, "file": file, "queued": queued}


def compact(path):
    """Leave one small file, with no log beside it."""
    with closing(sqlite3.connect(path)) as database:
        database.execute("VACUUM")


def main(folder):
    folder.mkdir(parents=True)
    FLOW.save(folder / "flow.json")
    known = {}
    with tempfile.TemporaryDirectory() as scratch, running_server() as server:
        os.environ["LOCKGATE_HOME"] = scratch
        postgres = server.new_database()
        for name, url in (("sqlite", f"sqlite:///{scratch}/journal.db"), ("postgres", postgres)):
            with opened(url, Path(scratch, f"{name}.witness"), create=True) as journal:
                known[name] = fill(journal)
        for name in ("journal.db", "sqlite.witness", "postgres.witness"):
            compact(Path(scratch, name))
            shutil.copyfile(Path(scratch, name), folder / name)
        subprocess.run(["pg_dump", "-Fc", "--no-owner", "-f", folder / "journal.dump", postgres], check=True)
    (folder / "known.json").write_text(json.dumps(known, indent=2) + "\n")


if __name__ == "__main__":
    main(STORED / str(FORMAT_VERSION))
