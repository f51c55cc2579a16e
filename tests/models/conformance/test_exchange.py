"""What goes to a provider and what comes back mean the same in every protocol."""

from decimal import Decimal

import pytest

from lockgate.core.attachments import Attachment
from lockgate.core.errors import ModelError
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import ModelRequest, ToolSpec

from support.chat_server import Raw
from support.providers.adapters import every_adapter
from support.providers.server import Say

SCHEMA = {"type": "object", "properties": {"x": {"$ref": "#/$defs/N"}}, "$defs": {"N": {"type": "integer"}}}
TOOLS = [ToolSpec("f", "Does f.", SCHEMA)]
HI, GO_ON = ("user", "Hi"), ("user", "(go on)")
CALL, NO_RESULT = ("call", ("f", {})), ("result", "This call has no result. It may or may not have run.")


def calling(*ids, name="f", arguments="{}"):
    return Message("assistant", "", [ToolCall(name, arguments, id) for id in ids])


def result(id, text, **more):
    return Message("tool", text, tool_call_id=id, **more)


@every_adapter
def test_text_reasoning_and_parallel_calls(ask, model, server):
    calls = [("f", '{"x": 1, "some_name": null}'), ("f", '{"x": 2}'), ("g", "{}")]
    server.queue(Say("Grüße,\u2028world 🌍", calls, thought="Let me see."))
    message = ask(model, [("system", "Be brief."), "Hi"], tools=TOOLS).message
    assert server.heard == [[("tool", "f"), ("system", "Be brief."), HI]]
    assert "#/$defs/N" in str(server.requests[0].body)
    assert (message.content, message.reasoning, message.incomplete) == ("Grüße,\u2028world 🌍", "Let me see.", False)
    assert [(call.name, call.arguments) for call in message.tool_calls] == calls
    assert len({call.id for call in message.tool_calls} - {""}) == 3


def test_pieces_are_passed_on_as_they_come(model, server):
    server.queue(Say("It is 3.", thought="Add them."))
    text, thought = [], []
    model.complete(ModelRequest([Message("user", "Hi")], on_text=text.append, on_reasoning=thought.append))
    assert (text, thought) == (["It i", "s 3."], ["Add ", "them", "."])


@pytest.mark.parametrize(("sent", "kept"), [("", ""), ("\n\n", ""), ("One moment.\n", "One moment.\n")])
def test_text_before_a_call(ask, model, server, sent, kept):
    server.queue(Say(sent, [("f", "{}")], thought="Hm."), "Done.")
    message = ask(model).message
    assert (message.content, len(message.tool_calls)) == (kept, 1)
    assert ask(model, ["Hi", message, result(message.tool_calls[0].id, "3")]).message.content == "Done."


def test_a_reply_at_the_token_limit_is_incomplete(ask, model, server):
    server.queue(Say("Once up", cut=True))
    assert ask(model).message == Message("assistant", "Once up", incomplete=True)


def test_a_reply_of_only_thinking_does_not_spoil_the_next_request(ask, model, server):
    server.queue(Say(thought="Hm.", cut=True), "Done.")
    ask(model, ["Hi", ask(model).message, "Well?"])
    assert server.heard[1] == [("user", "Hi\n\nWell?")]


HISTORIES = {
    "two users": (["Hi", "Hello?"], [("user", "Hi\n\nHello?")]),
    "two assistants": (["Hi", ("ai", "A"), ("ai", "B"), "Hi"], [HI, ("assistant", "A\n\nB"), HI]),
    "empty user": ([" "], [("user", "(empty)")]),
    "empty assistant": (["A", ("ai", " "), "B"], [("user", "A\n\nB")]),
    "empty result": (["Hi", calling("a"), result("a", "", error=True)], [HI, CALL, ("result", "(empty)")]),
    "only instructions": ([("system", "A"), ("system", "B")], [("system", "A\n\nB"), GO_ON]),
    "later system": (
        ["Hi", ("ai", "A"), ("system", "B")],
        [HI, ("assistant", "A"), ("user", "<system>\nB\n</system>")],
    ),
    "assistant first": ([calling("a"), result("a", "1")], [GO_ON, CALL, ("result", "1")]),
    "assistant last": (["Hi", ("ai", "A")], [HI, ("assistant", "A"), GO_ON]),
    "no result": (["Hi", calling("a"), "Hi"], [HI, CALL, NO_RESULT, HI]),
    "no call": ([result("a", "1")], [("user", "<tool_result>\n1\n</tool_result>")]),
    "late result": (["Hi", calling("a"), "Hi", result("a", "1")], [HI, CALL, ("result", "1"), HI]),
    "out of order": (
        ["Hi", calling("a", "b"), result("b", "2"), result("a", "1")],
        [HI, CALL, CALL, ("result", "1"), ("result", "2")],
    ),
    "odd ids": (
        ["Hi", calling("", "", "x" * 99, "é |"), *(result(id, "1") for id in ("", "", "x" * 99, "é |"))],
        [HI, *[CALL] * 4, *[("result", "1")] * 4],
    ),
    "an id used again": (
        ["Hi", calling("a"), calling("a"), result("a", "2")],
        [HI, CALL, NO_RESULT, CALL, ("result", "2")],
    ),
    "odd call": (["Hi", calling("a", name="a b", arguments="[")], [HI, ("call", ("a_b", {})), NO_RESULT]),
    "huge number": (["Hi", calling("a", arguments='{"x": 1e999}')], [HI, CALL, NO_RESULT]),
    "surrogates": (
        ["caf\udce9", calling("a", arguments=r'{"x":"\ud800"}')],
        [("user", "caf\ufffd"), ("call", ("f", {"x": "\ufffd"})), NO_RESULT],
    ),
    "foreign extra": (["Hi", Message("assistant", "A", extra="[no"), "Hi"], [HI, ("assistant", "A"), HI]),
}


def test_any_history_is_sent_in_a_form_that_is_accepted(send, model, server):
    server.default = "Done."
    for messages, _ in HISTORIES.values():
        send(model, messages)
    assert dict(zip(HISTORIES, server.heard, strict=True)) == {name: sent for name, (_, sent) in HISTORIES.items()}


def test_images_and_files(ask, model, server):
    image, pdf = Attachment(b"\x89PNG\r\n\x1a\n\xff\xfe\xfb"), Attachment(b"%PDF-1.7", "bill")
    server.default = "Done."
    ask(model, ["What?", image, pdf, Attachment(b"a,b", "t.csv")])
    ask(model, ["Hi", calling("a"), result("a", "1", attachments=[image])])
    files = [("file", image.data_url), ("file", pdf.data_url)]
    assert server.heard[0] == [*files, ("user", "What?\n\n<file name='t.csv'>\na,b\n</file>")]
    assert server.heard[1] == [HI, CALL, ("result", "1"), files[0]]


def test_a_file_that_is_refused_fails_its_own_turn_but_not_the_thread(ask, model, server):
    refusal, shown = Raw({"error": {"message": "Image input is not supported."}}, 400), Attachment(b"GIF89a", "a.gif")
    server.queue(refusal, refusal, "Done.")
    with pytest.raises(ModelError, match="Image input is not supported"):
        ask(model, shown)
    ask(model, [Message("user", attachments=[shown]), Message("user", "Never mind")])
    note = "<file name='a.gif'>\nLeft out, as the model's server refused it.\n</file>"
    assert server.heard[2] == [("user", f"{note}\n\nNever mind")]


def test_must_call_forces_a_call_only_if_there_are_tools(ask, model, server):
    server.default = "Done."
    ask(model, tools=TOOLS, must_call=True)
    ask(model, must_call=True)
    assert server.heard == [[("must call", True), ("tool", "f"), HI], [HI]]


def test_a_model_that_cannot_be_forced_is_asked_without_from_then_on(ask, model, server):
    server.default, server.can_be_forced = "Done.", False
    assert [ask(model, tools=TOOLS, must_call=True).message.content for _ in range(2)] == ["Done."] * 2
    assert len(server.refusals) == 1


def test_thinking_that_no_longer_verifies_is_dropped_once_and_for_all(ask, model, server):
    server.default = Say("A", thought="Hm.")
    history = ["Hi", ask(model).message, "Hi"]
    server.signatures.clear()
    history += [ask(model, history).message, "Hi"]
    ask(model, history)
    said = ("assistant", "A")
    assert server.heard[2] == [HI, said, HI, ("signed", ("Hm.", server.signatures[0])), said, HI]
    assert len(server.refusals) == 1


@every_adapter
def test_max_tokens_has_one_name(ask, adapter, server):
    server.queue("Done.")
    ask(adapter.at(server, max_tokens=777))
    assert "okens': 777" in str(server.requests[0].body)


# 400 tokens are read from the cache, 200 written to it (which Gemini does not count apart), 400 are neither,
# and 100 are output. Each list has those four prices, in dollars a million.
OPENAI = ("gpt-6-sol", ["0.2", "2.5", "2", "10"])
PRICES = {
    "openai": OPENAI,
    "azure": OPENAI,
    "anthropic": ("claude-haiku-4-5", ["0.1", "1.25", "1", "5"]),
    "gemini": ("gemini-2.5-flash", ["0.03", "0.3", "0.3", "2.5"]),
    "ollama": ("gpt-4o", None),
}


@every_adapter
def test_usage_is_counted_and_priced_with_the_cache(ask, adapter, server, monkeypatch):
    name, prices = PRICES[adapter.prefix.removesuffix("-responses")]
    server.default = "Done."
    assert ask(adapter.at(server, name, api_key="k")).cost is None
    monkeypatch.setattr(adapter.service, "url", server.url)
    reply = ask(adapter.at(server, name, api_key="k"))
    assert (reply.input_tokens, reply.cache_read_tokens, reply.output_tokens) == (1000, 400, 100)
    assert reply.cache_write_tokens == (0 if adapter.prefix == "gemini" else 200)
    cost = prices and sum(Decimal(price) * n for price, n in zip(prices, (400, 200, 400, 100), strict=True)) / 10**6
    assert reply.cost == cost
    assert ask(adapter.at(server, "unheard-of", api_key="k")).cost is None
