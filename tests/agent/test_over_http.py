"""An agent with a real model adapter, against a loopback server."""

import pytest
from agent.office import approve_all, results

from lockgate import Agent, Journal
from lockgate.models import OpenAIChat

from support.chat_server import DONE, ChatServer, Events, Reply, chunk, tool_call


@pytest.fixture
def server():
    with ChatServer(default="Done.") as server:
        yield server


@pytest.fixture
def build(drive, office, server):
    def build(**options):
        return drive(Agent(OpenAIChat("any", base_url=server.url), tools=[office.note, office.mail], **options))

    return build


@pytest.mark.parametrize("method", ["run", "stream"])
def test_opaque_fields_survive_a_restart_and_go_back_unchanged(build, server, journal, method):
    signed = tool_call("mail", to="ada") | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    server.queue(Reply(calls=[signed], fields={"reasoning_content": "Ada asked."}))
    getattr(build(), method)("Go", thread="t")
    with Journal(journal.url) as reopened:
        agent = build(journal=reopened)
        run = agent.resume("t", approve_all(agent.get("t")))
    sent = server.requests[-1].body["messages"][1]
    assert (sent["reasoning_content"], sent["tool_calls"], sent["content"]) == ("Ada asked.", [signed], "")
    assert (run.output, run.usage.tokens, run.usage.unpriced_calls) == ("Done.", 30, 2)


def test_arguments_cut_off_by_the_token_limit_do_not_run_and_the_next_request_is_valid(build, server, office):
    cut = {"id": "c1", "type": "function", "function": {"name": "note", "arguments": '{"text": "mi'}}
    server.queue(Reply(calls=[cut], finish_reason="length"))
    build().run("Go")
    _, request, answer = server.requests[-1].body["messages"]
    assert (request["tool_calls"][0]["function"]["arguments"], answer["tool_call_id"], office.did) == ("{}", "c1", [])
    assert "Call it again with complete JSON" in answer["content"]


def test_streamed_calls_that_share_an_index_and_have_no_id_each_run(build, server, office):
    calls = [{"index": 0, "function": tool_call("note", text=text)["function"]} for text in ("milk", "tea")]
    server.queue(Events([*(chunk(tool_calls=[call]) for call in calls), chunk("tool_calls"), DONE]))
    assert (results(build().stream("Go")[-1].run), sorted(office.did)) == (["null"] * 2, ["note milk", "note tea"])
