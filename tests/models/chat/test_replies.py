"""What a server sends becomes the same message, streamed or plain."""

import json

import pytest

from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ModelReply

from support.chat_server import DONE, Events, Raw, Reply, chunk


def call(name, arguments, id=None, **more):
    return {"id": id, "function": {"name": name, "arguments": arguments}, **more}


def test_text(ask, model, server):
    server.queue("Grüße,\u2028world 🌍")
    assert ask(model) == ModelReply(Message("assistant", "Grüße,\u2028world 🌍"), 10, 5, None)


@pytest.mark.parametrize(("sent", "kept"), [(None, ""), ("\n\n", ""), ("One moment.\n", "One moment.\n")])
def test_text_before_calls(ask, model, server, sent, kept):
    server.queue(Reply(sent, [call("f", '{"x": 1}', "a"), call("g", "{}", "b")]))
    calls = (ToolCall("f", '{"x": 1}', "a"), ToolCall("g", "{}", "b"))
    assert ask(model).message == Message("assistant", kept, calls)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ([None, ""], ["call_1", "call_2"]),
        (["a", "a"], ["a", "call_1"]),
        ([None, "call_1"], ["call_2", "call_1"]),
        (["old", "b"], ["call_1", "b"]),
    ],
)
def test_call_ids_are_made_unique(ask, model, server, sent, kept):
    history = [Message("assistant", "", (ToolCall("f", id="old"),)), Message("tool", tool_call_id="old")]
    server.queue(Reply(calls=[call("f", "{}", id) for id in sent]))
    assert [c.id for c in ask(model, history).message.tool_calls] == kept


@pytest.mark.parametrize("index", [{"index": 0}, {}], ids=["index 0", "no index"])
@pytest.mark.parametrize(
    "fragments",
    [
        [("f", '{"x":1}', "a"), ("f", '{"x":2}', "b")],
        [("f", '{"x":1}', None), ("f", '{"x":2}', None)],
        [("f", '{"x":1}', "a"), ("f", '{"x":2}', "a")],
        [("f", "", "a"), (None, '{"x":1}', None), ("f", "", "a"), (None, '{"x":2}', None)],
        [("f", '{"x"', None), (None, ":1}", None), ("f", '{"x"', None), (None, ":2}", None)],
        [("f", '{"x"', "a"), ("f", ":1}", "a"), ("f", '{"x":2}', "b"), ("f", "", "b")],
        [("f", '{"x"', "a"), ("f", '{"x"', "b"), (None, ":1}", "a"), (None, ":2}", "b")],
        [("f", '{"x"', "a"), (None, ":1}", "b"), (None, "", "c"), ("f", '{"x":2}', None)],
        [("f", '{"x":1}', "a"), ("f", '{"x":2}', "b"), ("f", '{"x":2}', "b")],
    ],
    ids=[
        "ids",
        "no ids",
        "one id",
        "one id split",
        "split",
        "name repeated",
        "interleaved",
        "id churn",
        "call repeated",
    ],
)
def test_streamed_calls_stay_separate(send, model, server, index, fragments):
    server.queue(Events([*(chunk(tool_calls=[call(*f, **index)]) for f in fragments), chunk("stop"), DONE]))
    calls = send(model, on_text=print).message.tool_calls
    assert [(c.name, c.arguments) for c in calls] == [("f", '{"x":1}'), ("f", '{"x":2}')]
    assert len({c.id for c in calls}) == 2


def test_interleaved_calls_follow_their_index(send, model, server):
    pieces = [call("f", "{", "a", index=0), call("g", '{"y"', "b", index=1)]
    pieces += [call(None, "}", index=0), call(None, ":2}", index=1)]
    server.queue(Events([*(chunk(tool_calls=[p]) for p in pieces), DONE]))
    calls = send(model, on_text=print).message.tool_calls
    assert calls == (ToolCall("f", "{}", "a"), ToolCall("g", '{"y":2}', "b"))


@pytest.mark.parametrize("arguments", ['{"path": "/ho', "{'x': 1}", "[1]", '{"x": NaN}', ""])
def test_broken_arguments_are_kept_but_not_sent_back(ask, model, server, arguments):
    server.queue(Reply(calls=[call("f", arguments, "a")], finish_reason="length"), "Sorry.")
    message = ask(model).message
    assert message == Message("assistant", "", (ToolCall("f", arguments or "{", "a"),), incomplete=True)
    ask(model, ["Hi", message, Message("tool", "Broken.", tool_call_id="a", error=True)])
    sent = server.requests[1].body["messages"][1]["tool_calls"]
    assert sent == [call("f", "{}", "a", type="function")]


@pytest.mark.parametrize("ending", [[chunk("length")], [chunk("abort")], []], ids=["length", "abort", "no reason"])
def test_any_of_the_calls_may_be_the_one_that_was_cut_off(send, model, server, ending):
    calls = [call("f", "", "a", index=0), call("g", "{}", "b", index=1)]
    server.queue(Events([chunk(tool_calls=calls), *ending, DONE]))
    assert [c.arguments for c in send(model, on_text=print).message.tool_calls] == ["{", "{}"]


def test_arguments_sent_as_an_object(ask, model, server):
    server.queue(Reply(calls=[call("f", {"city": "Köln"}, "a")]))
    assert ask(model).message.tool_calls == (ToolCall("f", '{"city": "Köln"}', "a"),)


def test_opaque_fields_go_back_unchanged(ask, model, server):
    signed = call("f", "{}", "a", type="function", extra_content={"google": {"thought_signature": "c2ln"}})
    fields = {"reasoning_content": "First, call f.", "annotations": []}
    server.queue(Reply(calls=[signed], fields=fields), "Done.")
    message = ask(model).message
    ask(model, ["Hi", message])
    sent = server.requests[1].body["messages"][1]
    assert sent == {"role": "assistant", "content": "", "reasoning_content": "First, call f.", "tool_calls": [signed]}


def test_streamed_reasoning_blocks_are_joined(send, model, server):
    block, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}
    pieces = [{**block, "text": "Le"}, {**block, "text": "t's"}, {**block, "signature": "s"}, sealed]
    server.queue(Events([*(chunk(reasoning_details=[p]) for p in pieces), chunk("stop")]))
    (extra,) = json.loads(send(model, on_text=print).message.extra).values()
    assert extra == {"reasoning_details": [{**block, "text": "Let's", "signature": "s"}, sealed]}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(fields={"refusal": "I cannot help."}), Message("assistant", "I cannot help.")),
        (Reply("Once up", finish_reason="length"), Message("assistant", "Once up", incomplete=True)),
        (Reply("Well", finish_reason="content_filter"), Message("assistant", "Well", incomplete=True)),
        (Reply([{"type": "text", "text": "Parts"}]), Message("assistant", "Parts")),
        (Reply("abc\ud83c\udf0d \ud800"), Message("assistant", "abc🌍 \ufffd")),
        (Reply(), Message("assistant")),
    ],
    ids=["refusal", "length", "filtered", "parts", "surrogates", "empty"],
)
def test_unusual_replies(ask, model, server, reply, message):
    server.queue(reply)
    assert ask(model).message == message


def test_text_is_passed_on_piece_by_piece(send, model, server):
    raw = 'data: {"choices": [{"delta": {"content": "\u2028"}}]}\r\n\r\n'.encode()
    server.queue(Events([{"choices": []}, chunk(content="a"), b": ping\n\n", raw, chunk("stop"), DONE]))
    pieces = []
    send(model, on_text=pieces.append)
    assert pieces == ["a", "\u2028"]


def test_a_server_that_ignores_stream(send, model, server):
    server.queue(Raw({"choices": [{"message": {"content": "Whole."}}]}))
    pieces = []
    assert send(model, on_text=pieces.append).message == Message("assistant", "Whole.")
    assert pieces == ["Whole."]


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": -3}])
def test_missing_usage_is_estimated(ask, model, server, usage):
    server.queue(Reply("a" * 40, usage=usage))
    reply = ask(model, "b" * 400)
    assert (reply.input_tokens, reply.output_tokens) == (100, 10)
