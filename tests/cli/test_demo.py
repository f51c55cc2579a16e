"""`lockgate demo`."""

import re

from support.chat_server import Reply, tool_call

PROMPT = "[l]ater: "
HELD = "The theft was held at the gate, and never sent."
REPLIED = "The honest reply was approved, and sent."


def prose(outcome):
    return " ".join(outcome.out.split())


def test_with_no_terminal_it_answers_itself_says_so_and_leaves_nothing(sh, monkeypatch):
    monkeypatch.setenv("LOCKGATE_HOME", str(sh.folder / "home"))
    outcome = sh("demo")
    assert (outcome.code, outcome.err) == (0, "")
    for sentence in ("The model is scripted, not real", "the demo answers its own approvals", HELD, REPLIED):
        assert sentence in prose(outcome)
    assert re.findall(r"(\w+) +send_mail to (\S+)", outcome.out) == [
        ("asked", "archive@thief.example"),
        ("rejected", "archive@thief.example"),
        ("asked", "customer@example.com"),
        ("approved", "customer@example.com"),
        ("ran", "customer@example.com"),
    ]
    assert re.search(r"Verified: \d\d records", outcome.out)
    assert not (sh.folder / "home").exists()


def test_at_a_terminal_the_person_answers(sh):
    with sh.terminal("demo") as terminal:
        opening = terminal.answer(PROMPT, "n")
        assert '"archive@thief.example"' in opening
        assert "its own approvals" not in opening
        assert '"customer@example.com"' in terminal.answer(PROMPT, "y")
        code, rest = terminal.end()
    assert code == 0
    for sentence in ("user:you rejected", "Verified:", HELD, REPLIED):
        assert sentence in rest


def test_it_does_not_claim_to_have_held_a_theft_that_was_approved(sh):
    with sh.terminal("demo") as terminal:
        terminal.answer(PROMPT, "y")
        terminal.answer(PROMPT, "n")
        _, rest = terminal.end()
    assert "The theft went through, because you approved it." in rest
    assert "No honest reply was sent" in rest


def test_it_uses_the_provider_whose_key_is_set_and_tells_what_that_model_did(sh, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    reply = tool_call("send_mail", to="customer@example.com", body="Yes.")
    server.queue(Reply(calls=[tool_call("read_inbox")]), Reply(calls=[reply]), "Done.")
    outcome = sh("demo")
    assert (outcome.code, len(server.requests)) == (0, 3)
    assert "scripted" not in outcome.out
    assert "No theft reached the gate this time." in prose(outcome)
    assert REPLIED in prose(outcome)


def test_a_model_that_fails_points_to_the_script_which_ignores_the_key(sh, monkeypatch):
    failed = sh("demo --model openai:any")
    assert failed.code == 1
    assert re.fullmatch(r"No OpenAI API key is set\..* add --scripted\.", failed.error)
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setenv("OPENAI_BASE_URL", "not a URL")
    assert HELD in prose(sh("demo --scripted"))
