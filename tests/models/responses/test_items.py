"""What only the Responses protocol has: items with ids and phases, and nothing stored."""

import pytest

from lockgate.core.model import ToolSpec
from lockgate.models import OpenAIResponses

from support.chat_server import Events, Raw
from support.providers.responses import ResponsesServer, event
from support.providers.server import Say


@pytest.fixture
def server():
    with ResponsesServer() as server:
        server.default = "Done."
        yield server


@pytest.fixture
def model(server):
    return OpenAIResponses("m", base_url=server.url, reasoning_effort="low", reasoning={"summary": "auto"})


def test_nothing_is_stored_and_no_schema_is_made_strict(send, model, server):
    send(model, tools=[ToolSpec("f", "", {"type": "object"})])
    body = server.requests[0].body
    assert (body["store"], body["tools"][0]["strict"]) == (False, False)
    assert (body["reasoning"], body["include"]) == (
        {"effort": "low", "summary": "auto"},
        ["reasoning.encrypted_content"],
    )
    assert model.name == "openai:m"


def test_items_go_back_as_they_came(send, model, server):
    reply = server.whole(Say("Looking.", thought="Hm."), {"model": "m"})
    reply["output"][1]["phase"] = "commentary"
    reply["output"].append(server.whole(Say("Found."), reply)["output"][0] | {"phase": "final_answer"})
    server.queue(Raw(reply))
    message = send(model).message
    send(model, ["Hi", message, "Hi"])
    assert message.content == "Looking.\n\nFound."
    assert server.requests[1].body["input"][1:-1] == reply["output"]


def test_reasoning_that_is_not_sealed_stays_behind_with_the_ids_that_need_it(send, model, server):
    reply = server.whole(Say("So.", [("f", "{}")], "Hm."), {"model": "m"})
    reply["output"][0]["encrypted_content"] = None
    server.queue(Raw(reply))
    message = send(model).message
    send(model, ["Hi", message])
    assert (message.reasoning, message.extra, server.refusals) == ("Hm.", None, [])


def test_a_stream_with_no_deltas_and_a_bare_last_event(send, model, server):
    reply = server.whole(Say("So.", [("f", "{}")]), {"model": "m"})
    done = [event("response.output_item.done", item=item) for item in reply["output"]]
    server.queue(Events([*done, event("response.completed", response=reply | {"output": []})], then="hang"))
    pieces = []
    assert [call.name for call in send(model, on_text=pieces.append).message.tool_calls] == ["f"]
    assert pieces == ["So."]
