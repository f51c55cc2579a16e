"""The operator's `audit` commands."""

import json
import re
import stat
from datetime import timedelta

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from lockgate import Agent, Approve, tool
from lockgate.testing import ScriptedModel, call

from support.sinks import Sink
from support.stored import path_of

HOSTILE = "[bold]x[/bold]\x1b[2J\u202e\nFAKE \ud800"


@pytest.fixture
def sent(sh):
    """Kim's thread t, in which a mail was approved and sent."""

    @tool(effect="send")
    def send_mail(to: str, body: str) -> str:
        """Send a mail."""
        return "Sent."

    script = [call("send_mail", to="ana@example.com", body="Hi"), "Result: Sent."]
    agent = Agent(ScriptedModel(script), tools=[send_mail], name="mail")
    agent.resume("t", {agent.run("Write", thread="t").pending[0].id: Approve()})


def spans_in(text):
    resources = [resource for line in text.splitlines() for resource in json.loads(line)["resourceSpans"]]
    spans = [span for resource in resources for scope in resource["scopeSpans"] for span in scope["spans"]]
    return {s["name"]: s | {a["key"]: next(iter(a["value"].values())) for a in s["attributes"]} for s in spans}


def test_the_trail_shows_who_approved_and_what_belongs_to_no_thread(sh, sent, monkeypatch):
    out = sh("audit show").out
    assert re.search(r"kim/t .* agent:mail +ran +send_mail\(.*\(approved by user:kim\)", out)
    assert re.search(r"^- .* lockgate +settings changed", out, re.MULTILINE)
    monkeypatch.setenv("LOGNAME", "olga")
    assert {deed["thread"] for deed in sh("audit show kim/t --json").json} == {"t"}
    assert sh("audit show --user lee --json").json == []


def test_json_lines_go_to_a_private_file_that_a_failure_leaves_alone(sh, sent):
    assert sh("audit export -o trail.jsonl")[:2] == (0, "")
    assert "has no thread" in sh("audit export typo -o trail.jsonl").error
    assert "Cannot write" in sh("audit export -o nowhere/trail.jsonl").error
    file = sh.folder / "trail.jsonl"
    deeds = [json.loads(line) for line in file.read_text().splitlines()]
    [deed] = [deed for deed in deeds if deed["event"] == "ran" and deed["category"] == "action"]
    assert (deed["asked_by"], deed["agents"], deed["approved_by"]) == ("user:kim", ["agent:mail"], "user:kim")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_spans_follow_the_conventions_and_hold_content_only_if_asked(sh, sent):
    bare = sh("audit export t --format otlp").out
    assert "ana@example.com" not in bare
    assert "Sent." not in bare
    spans = spans_in(sh("audit export t --format otlp --content").out)
    run, tool, chat = spans["invoke_agent mail"], spans["execute_tool send_mail"], spans["chat scripted"]
    assert re.fullmatch("[0-9a-f]{32}", run["traceId"])
    assert tool["parentSpanId"] == chat["parentSpanId"] == run["spanId"] == spans_in(bare)[run["name"]]["spanId"]
    assert (run["gen_ai.agent.name"], run["gen_ai.conversation.id"], run["lockgate.status"]) == ("mail", "t", "done")
    assert json.loads(tool["gen_ai.tool.call.arguments"]) == {"to": "ana@example.com", "body": "Hi"}
    assert (tool["gen_ai.tool.call.result"], tool["lockgate.approved_by"]) == ("Sent.", "user:kim")
    assert json.loads(chat["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "Result: Sent."}]
    assert int(chat["gen_ai.usage.input_tokens"]) > 0


def test_spans_reach_a_collector_or_the_command_fails(sh, sent):
    with Sink() as sink:
        assert sh(f"audit export t --endpoint {sink.url}") == (0, "", "Sent 4 spans.\n")
        [(path, _, body)] = sink.posts
        spans = ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans
        assert (path, spans[0].name) == ("/v1/traces", "invoke_agent mail")
        sink.status = 401
        refused = sh(f"audit export t --endpoint {sink.url}")
        assert (refused.code, "The collector took 0 spans" in refused.err) == (1, True)


@pytest.mark.parametrize("command", ["show", "show --json", "export", "export --format otlp --content"])
def test_text_stays_text_and_known_secrets_are_redacted(sh, journal, monkeypatch, command):
    secret = "Zq8vN2xL5tRb7KpW3mYc9HdF"
    journal.note("odd", text=HOSTILE, leaked=secret)
    monkeypatch.setenv("SHOP_API_KEY", secret)
    code, out, _ = sh(f"audit {command}")
    assert (code, "[bold]x[/bold]" in out) == (0, True)
    assert [part for part in (secret, "\x1b", "\u202e", "\nFAKE") if part in out] == []


def test_a_rollback_shows_against_a_kept_head_and_the_witness_until_it_is_accepted(sh, journal):
    approve = sh.pause()["commands"]["approve"]
    journal.close()
    older = path_of(journal).read_bytes()
    sh(approve)
    (sh.folder / "head.txt").write_bytes(sh("audit head").out.replace("\n", "\r\n").encode("utf-16"))
    assert sh("audit verify --head head.txt").code == 0
    for file in path_of(journal).parent.iterdir():
        file.unlink()
    path_of(journal).write_bytes(older)
    assert "lockgate audit accept" in sh("audit verify").out
    assert "behind its witness" in sh(approve).error
    assert "thread 't' of 'kim'" in sh("audit accept --reason restored").out
    assert (sh("audit verify").code, sh("audit verify --head head.txt").code) == (0, 1)


def test_retention_is_applied_on_request(sh, monkeypatch, lockgate_clock):
    lockgate_clock.advance(days=-31)
    Agent(ScriptedModel(["Hi."])).run("Go", thread="old", user="kim")
    Agent(ScriptedModel(["Hi."]), expire_after=timedelta(days=1)).run("Go", thread="brief", user="kim")
    _, out, err = sh("audit retain")
    assert (out, "No retention is set" in err) == ("Erased: 1 thread\n  kim/brief\nPruned: 0 threads\n", True)
    monkeypatch.setenv("LOCKGATE_RETENTION_ERASE_AFTER_DAYS", "30")
    assert sh("audit retain --dry-run").out == "To erase: 1 thread\n  kim/old\nTo prune: 0 threads\n"
    assert sh("audit retain --json").json == {"pruned": [], "erased": [["kim", "old"]], "damaged": []}


def test_the_key_is_rotated_to_one_from_a_file(sh, sent, monkeypatch):
    assert "LOCKGATE_NEW_KEY" in sh("journal rotate-key").error
    assert "put the new key in LOCKGATE_KEY" in sh("journal rotate-key --new-key-file -", b"n3w-" * 10 + b"\r\n").out
    assert sh("audit verify").code == 1
    monkeypatch.setenv("LOCKGATE_KEY", "n3w-" * 10)
    assert sh("audit verify").code == 0
