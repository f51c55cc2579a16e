"""However a reply is cut up or damaged on its way, the result is a `ModelError` or a reply whose calls are the model's.

Chat Completions and Messages stream arguments in unnumbered pieces, so nobody can tell if just such a piece is lost or
comes twice. Only the last test does that.
"""

import json
from contextlib import suppress
from copy import deepcopy
from itertools import pairwise

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockgate import Message, ModelError, ModelRequest, ToolCall

from support.properties import fuzzed
from support.providers.server import Say

TEXTS = st.text('a "\\\n\r\u2028é🌍', max_size=6)
VALUES = st.one_of(st.integers(0, 10**9), TEXTS, st.lists(st.integers(0, 99), max_size=2))
ARGUMENTS = st.dictionaries(st.sampled_from(["amount", "to"]), VALUES).map(json.dumps)
JUNK = [None, False, True, 0, 7, 1e400, "", "x", [], ["x"], [{}], {}, {"x": 1}]
ARGUMENT_FIELDS = ("arguments", "partial_json", "input", "args")


@st.composite
def says(draw):
    calls = [(f"f{n}", arguments) for n, arguments in enumerate(draw(st.lists(ARGUMENTS, max_size=2)))]
    if (cut := draw(st.integers(0, 3)) == 3) and calls:
        name, arguments = calls.pop()
        calls.append((name, arguments[: draw(st.integers(0, len(arguments) - 1))]))
    return Say(draw(TEXTS), calls, draw(TEXTS), cut)


class Wire:
    """Stands in for the network under a provider's SDK. An event is its name, if it has one, and its data."""

    def __init__(self, adapter, url):
        self.server = adapter.server()
        self.server.url = url
        self.model = adapter.at(self.server, api_key="k")

    def whole(self, say):
        return deepcopy(self.server.whole(say, {"model": "m"}))

    def events(self, say):
        head, rest = self.server.events(say, {"model": "m", "stream": True, "stream_options": True})
        datas = [json.loads(e.partition(b"data: ")[2]) if isinstance(e, bytes) else deepcopy(e) for e in head + rest]
        return [[data.get("type", "") if isinstance(data, dict) else "", data] for data in datas]

    def reply(self, body, cuts=(), history=()):
        """The message for a plain reply, or for the bytes of a stream that come in chunks."""
        is_stream = isinstance(body, bytes)
        body = body if is_stream else json.dumps(body).encode()
        edges = [0, *sorted(cut % (len(body) + 1) for cut in cuts), len(body)]
        self.chunks = [body[start:end] for start, end in pairwise(edges)]
        self.kind = "text/event-stream" if is_stream else "application/json"
        request = ModelRequest([Message("user", "Hi"), *history], on_text=(lambda text: None) if is_stream else None)
        return self.model.complete(request).message

    async def answer(self, request):
        async def chunks():
            for chunk in self.chunks:
                yield chunk

        return httpx2.Response(200, headers={"content-type": self.kind}, content=chunks())


@pytest.fixture
def wire(adapter, dead_url, monkeypatch):
    wire = Wire(adapter, dead_url)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", wire.answer)
    return wire


def stream(events, line_end="\n"):
    def lines(name, data):
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        return [*[f"event: {name}"] * bool(name), f"data: {text}", ""]

    return "".join(line + line_end for event in events for line in lines(*event)).encode()


def runnable(calls):
    """The names and arguments of the calls that the gate would not refuse as broken."""
    found = []
    for name, arguments in calls:
        with suppress(ValueError):
            found.append((name, json.loads(arguments)))
    return [call for call in found if call[0]]


def calls_of(message):
    return runnable((call.name, call.arguments.strip() or "{}") for call in message.tool_calls)


def places(value):
    """Each container within an event, with a key of it. A call's arguments count as one value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from () if key in ARGUMENT_FIELDS else places(value[key])


def holds_arguments(value):
    return any(key in ARGUMENT_FIELDS and parent[key] for parent, key in places(value))


def is_piece(event):
    return holds_arguments(event) and ("choices" in event[1] or "delta" in event[1])


def mistype(data, value, *, tellably):
    """Null or an object is a proper way to spell arguments, so in their place neither can be told from the truth."""
    parent, key = data.draw(st.sampled_from(list(places(value))))
    junk = [each for each in JUNK if type(each) is not type(parent[key])]
    if tellably:
        junk = [each for each in junk if not (key == "arguments" and isinstance(each, dict))]
        junk = [each for each in junk if not (each is None and holds_arguments(value))]
    parent[key] = deepcopy(data.draw(st.sampled_from(junk)))


def damage(data, events, *, tellably):
    how = data.draw(st.sampled_from(["drop", "repeat", "move", "mistype"]))
    spared = is_piece if tellably and how != "mistype" else lambda event: False
    at = data.draw(st.sampled_from([n for n, event in enumerate(events) if not spared(event)] or [None]))
    if at is not None and how == "mistype" and isinstance(events[at][1], dict) and events[at][1]:
        mistype(data, events[at][1], tellably=tellably)
    elif at is not None:
        event = deepcopy(events[at]) if how == "repeat" else events.pop(at)
        if how in ("repeat", "move"):
            events.insert(data.draw(st.integers(0, len(events))), event)


@fuzzed(8)
@given(says(), st.lists(st.integers(0, 9999)), st.sampled_from(["\n", "\r\n"]))
def test_a_stream_in_any_chunks_gives_what_a_plain_reply_does(wire, say, cuts, line_end):
    for message in (wire.reply(wire.whole(say), cuts), wire.reply(stream(wire.events(say), line_end), cuts)):
        text = "" if say.calls and say.text.isspace() else say.text
        assert (message.content, message.reasoning, message.incomplete) == (text, say.thought, say.cut)
        assert calls_of(message) == runnable(say.calls)


@fuzzed(20)
@given(says(), st.sampled_from(["event", "event", "end", "plain"]), st.data())
def test_damage_never_gives_a_call_that_the_model_did_not_make(wire, say, where, data):
    if where == "plain":
        mistype(data, body := wire.whole(say), tellably=True)
    elif where == "event":
        damage(data, events := wire.events(say), tellably=True)
        body = stream(events)
    else:
        body = (whole := stream(wire.events(say)))[: data.draw(st.integers(0, 9999)) % len(whole)]
    with suppress(ModelError):
        calls = calls_of(wire.reply(body))
        assert all(call in runnable(say.calls) and calls.count(call) == 1 for call in calls)


@fuzzed(8)
@given(says(), st.integers(1, 6), st.data())
def test_whatever_is_made_of_a_wrecked_stream_can_be_sent_back(wire, say, times, data):
    events = wire.events(say)
    for _ in range(times):
        damage(data, events, tellably=False)
    try:
        message = wire.reply(stream(events))
    except ModelError:
        return
    assert wire.reply(wire.whole(Say("Done.")), history=[message]).content == "Done."


PAY = Say(calls=[("pay", '{"amount": 5}')])


def test_a_call_whose_stream_is_closed_after_its_name_does_not_run_with_no_arguments(wire):
    events = wire.events(PAY)
    named = next(n for n, event in enumerate(events) if '"pay"' in json.dumps(event))
    with suppress(ModelError):
        assert calls_of(wire.reply(stream([*events[: named + 1], events[-1]]))) in ([], runnable(PAY.calls))


def test_an_event_that_comes_twice_does_not_double_a_call(wire):
    events = [["", data] for _, data in wire.events(PAY)]
    for at in (n for n, event in enumerate(events) if '"pay"' in json.dumps(event)):
        with suppress(ModelError):
            assert calls_of(wire.reply(stream([*events[: at + 1], *events[at:]]))) == runnable(PAY.calls)


@pytest.mark.parametrize("junk", [0, []])
def test_arguments_of_the_wrong_type_are_not_taken_for_none(wire, junk):
    body = wire.whole(PAY)
    [(parent, key)] = [place for place in places(body) if place[1] in ARGUMENT_FIELDS]
    parent[key] = junk
    with pytest.raises(ModelError, match="not a model's reply"):
        wire.reply(body)


def test_arguments_nested_almost_too_deeply_to_parse_do_not_end_the_thread(wire):
    for depth in (95, 300, 960):
        said = Message("assistant", tool_calls=[ToolCall("f", f'{{"a": {"[" * depth}{"]" * depth}}}', "a")])
        assert wire.reply(wire.whole(Say("Done.")), history=[said]).content == "Done."
