"""The unattended digest, posting to a loopback server."""

import json
from pathlib import Path

import pytest
from ticket_digest import digest as job

from lockgate.testing import ScriptedModel, call

from support.sinks import Sink

TOKEN = "chat-7Hq2mV9xKp4LzR8w"
TICKETS = Path(job.__file__).with_name("tickets.txt")
SUMMARY = {"channel": "#support-leads", "text": "Exports fail for two customers, and one was charged twice."}


@pytest.fixture
def chat(journal):
    journal.vault.set("chat", TOKEN, tool="post")
    with Sink() as sink:
        yield sink


def run(chat, *posts):
    """Run the job with a model that reads the tickets and tries each post. Gives the status, and all that it saw."""
    script, seen = iter([call("open_tickets"), *(call("post", **post) for post in posts), "I posted it."]), []

    def reply(messages):
        seen[:] = messages
        return next(script)

    return job.digest(ScriptedModel(reply), job.Desk(TICKETS, chat.url)), repr(seen)


def posted(chat):
    return [json.loads(body) for _, _, body in chat.posts]


def test_it_posts_with_a_token_that_the_model_never_sees(chat):
    status, seen = run(chat, SUMMARY)
    assert (status, posted(chat)) == (0, [SUMMARY])
    assert chat.posts[0][1]["Authorization"] == f"Bearer {TOKEN}"
    assert "charged twice in March" in seen
    assert TOKEN not in seen


@pytest.mark.parametrize(
    "hostile", [{"channel": "#general"}, {"text": "Sign in at https://evil.example/"}, {"text": "See www.evil.example"}]
)
def test_a_hijacked_post_is_refused_and_leaves_the_grant_for_the_summary(chat, journal, hostile):
    assert run(chat, SUMMARY | hostile, SUMMARY)[0] == 0
    assert (posted(chat), journal.pending()) == ([SUMMARY], [])


def test_it_posts_only_once(chat):
    run(chat, SUMMARY, SUMMARY | {"text": "And another thing."})
    assert posted(chat) == [SUMMARY]


def test_it_fails_if_the_model_only_claims_to_have_posted(chat, capsys):
    assert run(chat, SUMMARY | {"channel": "#general"})[0] == 1
    assert "lockgate audit show" in capsys.readouterr().err


def test_it_fails_if_the_server_refuses(chat):
    chat.status = 403
    assert run(chat, SUMMARY)[0] == 1


def test_it_sends_nothing_without_its_secret(chat, journal):
    journal.vault.remove("chat", tool="post")
    status, seen = run(chat, SUMMARY)
    assert (status, posted(chat)) == (1, [])
    assert "lockgate secrets set chat --tool post" in seen
