"""The codec that recalls long conversations gives what a plain one would, for less work."""

import pytest
from agent.office import scripted

from lockgate import Message, ToolCall
from lockgate.journal.codec import PLAIN
from lockgate.journal.recall import RecallingCodec


def conversation(name, count):
    return [Message("assistant", f"{name} {n} " * 500, (ToolCall("look"),), id=f"{name}{n}") for n in range(count)]


def read(codec, value):
    return codec.decode(PLAIN.encode(value, "it"), "it")


@pytest.mark.parametrize("count", [12, 13, 20])
def test_only_the_new_messages_are_decoded(count):
    codec = RecallingCodec()
    first = read(codec, conversation("a", 12))
    read(codec, conversation("b", 12))
    oldest = first.pop(0)  # What a caller does to its list changes nothing.
    grown = read(codec, conversation("a", count))
    assert (grown, grown[0] is oldest) == (conversation("a", count), True)


@pytest.mark.parametrize(
    "change",
    [
        lambda messages: [*messages, *conversation("b", 9)],
        lambda messages: [*messages, "not a message"],
        lambda messages: messages[:-1],
        lambda messages: [messages[0], *conversation("b", 2)[1:], *messages[2:]],
    ],
    ids=["grown", "mixed", "cut", "edited"],
)
def test_it_agrees_with_the_plain_codec(change):
    codec = RecallingCodec()
    value = change(read(codec, conversation("a", 12)))
    assert (codec.encode(value, "it"), read(codec, value)) == (PLAIN.encode(value, "it"), value)


def test_it_keeps_only_a_few_conversations():
    codec = RecallingCodec()
    first = [read(codec, conversation(name, 12)) for name in "abcdefghi"][0]  # noqa: RUF015
    assert read(codec, conversation("a", 12))[0] is not first[0]


def test_an_agents_runs_share_the_messages_of_a_long_thread():
    agent = scripted(lambda messages: "word " * 4000)
    runs = [agent.run(text, thread="t") for text in "abc"]
    assert runs[2].messages[0] is runs[1].messages[0]
    assert runs[2].messages == scripted("").get("t").messages


def test_erasing_a_thread_leaves_no_conversation_in_memory(journal):
    codec = RecallingCodec()
    first = read(codec, conversation("a", 12))
    scripted("Hello.").run("Hi", thread="t")
    journal.erase("t")
    assert read(codec, conversation("a", 12))[0] is not first[0]
