"""The values that every layer shares."""

import copy
from decimal import Decimal

import pytest

from lockgate import Limits, Message, ToolCall, UsageError, User
from lockgate.core.labels import Labels
from lockgate.core.messages import to_messages
from lockgate.core.text import show_call, visible

from support.bare import journal  # noqa: F401

HELLO = Message("user", "Hello")


@pytest.mark.parametrize(
    "given",
    [
        "Hello",
        HELLO,
        ("human", "Hello"),
        [["user", "Hello"]],
        {"role": "user", "content": "Hello"},
        {"type": "human", "content": [{"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]},
    ],
)
def test_a_message_may_be_given_in_loose_forms(given):
    assert to_messages(given) == [HELLO]


@pytest.mark.parametrize(
    "spelled", [{"function": {"name": "add", "arguments": '{"a": 1}'}}, {"name": "add", "args": {"a": 1}}]
)
def test_a_call_may_be_spelled_as_openai_or_langchain_do(spelled):
    (message,) = to_messages({"role": "assistant", "content": None, "tool_calls": [{"id": "c", **spelled}]})
    assert message == Message("assistant", "", (ToolCall("add", '{"a": 1}', "c"),))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (42, "is not a message"),
        (("robot", "Hi"), "is not a message role"),
        ({"content": "Hi"}, "is not a message role"),
        ({"role": "user", "content": [{"type": "image_url"}]}, "holds no data"),
        ({"role": "user", "content": [{"type": "text"}]}, "must be text"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, "needs a name"),
        ({"role": "assistant", "tool_calls": [{"function": None}]}, "needs a name"),
    ],
)
def test_anything_else_is_refused_with_the_fix(given, words):
    with pytest.raises(UsageError, match=words):
        to_messages(given)


def test_a_calls_arguments_cannot_be_changed_through_their_dict():
    call = ToolCall("add", '{"a": 1}')
    call.args["a"] = 2
    assert (call.args, ToolCall("add", '{"a"').args) == ({"a": 1}, {})


def test_limits_remember_which_fields_were_named():
    limits = Limits(steps=1_000, cost=Decimal("0.5"))
    assert limits.named() == copy.deepcopy(limits).named() == {"steps": 1_000, "cost": 0.5}
    assert Limits().named() == {}


@pytest.mark.parametrize(
    "given",
    [{"steps": -1}, {"steps": None}, {"steps": True}, {"cost": float("nan")}, {"concurrency": 0}, {"tool_timeout": 0}],
)
def test_a_limit_that_would_not_bind_or_would_block_everything_is_refused(given):
    with pytest.raises(UsageError, match=f"Limits.{next(iter(given))} must be"):
        Limits(**given)


@pytest.mark.parametrize("id", ["", None, 7, "a\nb", "a" * 257])
def test_a_user_id_is_short_printable_text(id):
    with pytest.raises(UsageError, match="user id"):
        User(id)


def test_one_role_is_not_read_as_its_letters():
    assert User("ada", "support").roles == {"support"}


def test_labels_grow_in_the_order_first_seen():
    assert Labels(("b",), ("b",)).union(Labels(("a", "b"), ())) == Labels(("b", "a"), ("b",))


def test_nothing_in_a_call_is_hidden_from_its_reader():
    assert visible("a\x1b[2K\u202eb\U000e0041\né") == "a\\u001b[2K\\u202eb\\U000e0041\né"
    assert show_call("mail", {"to": "ada\nbcc", "x=1, y": 2}) == 'mail(to="ada\\nbcc", "x=1, y"=2)'
