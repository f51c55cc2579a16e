"""Whatever is written to a conversation, `add_messages` gives well-formed messages or a clear error."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lockgate import InvalidUpdateError, LockgateError, Message, RemoveMessage, add_messages

from support.odd_json import JSON, mutated
from support.properties import fuzzed

HISTORY = [Message("user", "Hello", id="1")]
FILE = {"type": "file", "filename": "a.txt", "base64": "aGk="}
WRITTEN = [
    ("user", [{"type": "text", "text": "Read it."}, FILE]),
    {"role": "assistant", "id": "2", "name": "a", "tool_calls": [{"id": "c", "name": "f", "args": {"n": 1}}]},
    {"type": "ai", "content": None, "tool_calls": [{"id": "d", "function": {"name": "f", "arguments": "{}"}}]},
    {"role": "tool", "content": "Done.", "tool_call_id": "c"},
    {"type": "remove", "id": "1"},
    {"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlh"}},
]


@fuzzed(80)
@given(st.sampled_from(WRITTEN).flatmap(mutated) | mutated(WRITTEN) | JSON)
@example({"type": "remove"})
@example({"role": "user", "id": ["1"]})
@example({"role": "user", "name": 5})
@example({"role": "assistant", "tool_calls": 5})
@example({"role": "assistant", "tool_calls": [{"name": None, "id": 5}]})
@example({"role": "assistant", "tool_calls": [{"name": "f", "args": {"at": object()}}]})
def test_a_write_gives_well_formed_messages_or_a_clear_error(written):
    try:
        messages = add_messages(HISTORY, written)
    except LockgateError:
        return
    assert len({message.id for message in messages}) == len(messages)
    for message in messages:
        texts = [
            message.id,
            message.content,
            *(text for c in message.tool_calls for text in (c.name, c.arguments, c.id)),
        ]
        optional = [message.name, message.tool_call_id, *(file.name for file in message.attachments)]
        assert all(type(text) is str for text in (*texts, *(text for text in optional if text is not None)))


@fuzzed(15)
@given(st.sampled_from(["system", "user", "assistant", "tool"]), st.text())
def test_each_spelling_of_a_message_gives_the_same_one(role, text):
    parts = [{"type": "text", "text": text[:2]}, text[2:]]
    spellings = [(role, text), (role, parts), {"role": role, "content": text}, {"type": role, "content": parts}]

    assert [(message.role, message.content) for message in add_messages([], spellings)] == [(role, text)] * 4


def test_a_removal_with_no_id_is_not_dropped_in_silence():
    with pytest.raises(InvalidUpdateError, match="needs the id"):
        add_messages(HISTORY, RemoveMessage(None))
