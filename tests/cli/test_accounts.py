"""`lockgate users` and `lockgate keys`, and how `lockgate serve` refuses to start."""

import socket
import subprocess
import sys

import pytest

from lockgate import User
from lockgate.server.access import callers, passwords
from lockgate.server.access.accounts import Accounts


def test_creating_a_key_prints_a_runners_key_and_only_that(sh, journal):
    made = sh("keys create --user ci")

    caller = callers.by_key(Accounts(journal), made.out.removesuffix("\n"))

    assert (made.code, made.err) == (0, "Added ci as a runner.\n")
    assert (caller.user, caller.permissions) == (User("ci", ["runner"]), {"read", "run"})


def test_a_key_that_cannot_be_made_adds_no_user(sh):
    assert "No role of 'ci' permits 'admin'" in sh("keys create --user ci --scope admin").error
    assert sh("users list --json").json == []


def test_keys_are_listed_without_their_text_and_revoked(sh):
    made = sh("keys create --user ci --scope approve --name deploys --json").json

    listed = sh("keys list").out

    assert (made["id"] in listed, "deploys" in listed, made["key"] in listed) == (True, True, False)
    assert sh(f"keys revoke {made['key']}").out == f"Key {made['id']} of ci is revoked.\n"
    assert "no such key" in sh(f"keys revoke {made['id']}").error


def test_a_user_is_added_changed_and_given_ways_in(sh, journal):
    accounts, user = Accounts(journal), User("lead", tenant="acme")
    assert "Did you mean 'editor'" in sh("users add lead --tenant acme --role edtor").err
    assert sh("users add sam --role approver --role support").err == ""

    changed = sh("users set lead --tenant acme --role editor --daily-cost 2.5 --json").json
    sh("users password lead --tenant acme", b"\xef\xbb\xbfcorrect horse battery\r\n")
    link = sh("users link lead --tenant acme --url https://agents.example/").out.strip()

    assert (changed["roles"], changed["daily_cost"]) == (["editor"], 2.5)
    assert passwords.matches(accounts.get(user).password, "correct horse battery")
    assert accounts.links.check(link.removeprefix("https://agents.example/auth/link?token=")).owner == user
    assert [(note.body.event, note.actor.name) for note in journal.notes()][-4:] == [
        (event, "user:kim") for event in ("user added", "user changed", "password set", "sign-in link made")
    ]
    assert "has no user 'lead'" in sh("users link lead").error


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("serve app.py:agent --port 0 --journal memory://", "could not reach a journal in memory"),
        ("worker --config missing.json", "There is no file"),
    ],
)
def test_a_server_that_cannot_start_says_why(sh, line, said):
    assert said in sh(line).error


def test_a_port_that_is_taken_is_named(sh):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "pass another --port" in sh(f"serve app.py:agent --port {taken.getsockname()[1]}").error


@pytest.mark.parametrize("line", ["keys create --user", "users add"])
def test_making_a_journal_is_said_once(sh, line):
    assert f"Created a new journal at sqlite:///{sh.folder / 'new.db'}." in sh(f"{line} a --journal new.db").err
    assert "Created" not in sh(f"{line} b --journal new.db").err


@pytest.mark.parametrize(
    "url", ["postgres//x", "postgresql:/kim:hunter2@x/db", "sqlite:j.db", "kim:hunter2@x/db", "kim@x/db", "dbname=x"]
)
def test_a_mistyped_url_makes_no_file(sh, url):
    before = set(sh.folder.iterdir())
    outcome = sh(f"users add ci --journal {url}")
    assert (outcome.code, "mistyped URL" in outcome.error, "hunter2" in outcome.err) == (2, True, False)
    assert set(sh.folder.iterdir()) == before


def test_the_help_needs_neither_the_servers_extra_nor_posix():
    missing = ["argon2", "cronsim", "dotenv", "fastapi", "orjson", "starlette", "uvicorn", "fcntl", "resource"]
    program = f"import sys; sys.modules.update(dict.fromkeys({missing})); from lockgate.cli import main; main(['-h'])"

    shown = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert (shown.stderr, "worker" in shown.stdout) == ("", True)
