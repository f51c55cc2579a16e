"""`lockgate chat` with no key, and what `lockgate doctor` says of local models."""

import shlex
import subprocess
import sys

import pytest

from lockgate.cli import main
from lockgate.core import lock
from lockgate.models.hub import pins

from support.hub_server import hub  # noqa: F401
from support.local_models import TINY, no_downloads  # noqa: F401


def checks(sh):
    return {check["name"]: check for check in sh("doctor --json").json["checks"]}


def test_with_no_key_and_no_extra_chat_gives_the_install_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["chat"]) != 0
    assert "pip install 'lockgate[local]'" in capsys.readouterr().err


@pytest.mark.local_model
def test_at_a_terminal_chat_asks_before_it_downloads(sh, hub):  # noqa: F811
    with sh.terminal("chat") as terminal:
        assert pins.DEFAULT_CHAT_MODEL in terminal.answer("Download it from Hugging Face (3.4 GB, once)?", "n")
        assert "Nothing was downloaded" in terminal.end()[1]
    assert hub.requests == []


@pytest.mark.local_model
def test_with_no_key_chat_answers_from_a_local_model(no_downloads, monkeypatch, capsys):  # noqa: F811
    monkeypatch.setattr("lockgate.cli.chat.DEFAULT_CHAT_MODEL", TINY)
    monkeypatch.setattr("lockgate.cli.reading.piped_lines", lambda: ["What is the capital of France?"])
    assert main(["chat"]) == 0
    out, err = capsys.readouterr()
    assert ("Paris" in out, f"this uses {TINY}" in err) == (True, True)


def test_doctor_says_what_would_be_downloaded_and_finds_a_damaged_file(sh, hub, tmp_path):  # noqa: F811
    assert checks(sh)["embeddings"]["found"] == f"The first use of {pins.DEFAULT_EMBEDDER} downloads 91.1 MB."
    commit = pins.BUILT_IN[pins.EMBEDDERS, pins.DEFAULT_EMBEDDER].commit
    (folder := tmp_path / "cache/models--Xenova--all-MiniLM-L6-v2/snapshots" / commit).mkdir(parents=True)
    (folder / "tokenizer.json").write_text("cut short")
    found = checks(sh)["embeddings"]
    assert found["status"] == "fail"
    subprocess.run(shlex.split(found["fix"].partition(": ")[2]), check=True)
    assert (checks(sh)["embeddings"]["status"], hub.requests) == ("ok", [])


def test_doctor_lists_the_pins_and_fails_a_lock_that_others_can_change(sh):
    with lock.editing("models") as entries:
        entries["acme/chat"] = {}
    assert checks(sh)["lock"]["found"].endswith("pins acme/chat.")
    lock.file().chmod(0o666)
    assert checks(sh)["lock"]["status"] == "fail"
