import sys
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass, make_dataclass
from datetime import datetime
from enum import Enum
from pathlib import PurePosixPath
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

import msgpack
import pytest
from pydantic import BaseModel, Field, PrivateAttr, create_model, field_validator

from lockgate import START, Attachment, CodecError, Message, StateGraph, ToolCall, UsageError, register_type
from lockgate.journal.codec import DISPLAY, PLAIN, Codec, pack

from support.bare import journal  # noqa: F401
from support.storable import CODEC, Basket, Box, Colour, Form, Late, Numbers, Pair, Strict, exactly, through

CONFIG = {"configurable": {"thread_id": "t"}}


def carried(value, cls):
    """`value` as it is read by later code, in which its class has become `cls`."""
    return through(value, Codec([type(value)]), Codec([cls]))


@pytest.mark.parametrize(
    "value",
    [
        Counter("aab"),
        PurePosixPath("/a"),
        Numbers([1, 2]),
        Box[int](1),
        "half a pair \ud83d",
        -(2**63) - 1,
        datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        Message("assistant", "Hi", (ToolCall("look", "{broken", "c1", '{"signature":"s"}'),), id="m", extra="{}"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_awkward_value_comes_back_exactly(value):
    assert (through(value), exactly(through(value))) == (value, exactly(value))


def test_a_model_keeps_its_extras_its_private_attributes_and_what_was_set():
    form = Form(more=(1,))
    form._note = "mine"
    back = through(form)
    assert (back.more, back._note, back.model_fields_set) == ((1,), "mine", {"more"})


def nested(depth, inner=None):
    return Box(nested(depth - 1, inner)) if depth else inner


def circular():
    items = []
    items.append(items)
    return items


REFUSED = {
    "function": (print, "not data"),
    "class": (Box, "not data"),
    "dict subclass": (type("Bag", (dict,), {})(a=1), "a Bag is not data"),
    "str subclass": (type("Name", (str,), {})("a"), "a Name is not data"),
    "dataclass that is a list": (Basket(), "extends a built-in"),
    "bytearray": ({"a": [(bytearray(b"x"),)]}, "would come back as bytes"),
    "factory": (defaultdict(lambda: 1), "factory"),
    "undeclared": (make_dataclass("Stranger", [])(), r"register_type\(Stranger\)"),
    "namesake": (make_dataclass("Box", [])(), "two classes are called Box"),
    "unset field": (Late(), "'value' of Late is not set"),
    "unset model field": (Strict.model_construct(), "'value' of Strict is not set"),
    "message of the wrong parts": (Message("assistant", tool_calls=[{"name": "look"}]), "the type it declares"),
    "circular": (circular(), "contains itself"),
    "deep": (nested(250), "nested too deeply"),
}


@pytest.mark.parametrize(("value", "why"), REFUSED.values(), ids=REFUSED)
def test_what_would_not_come_back_the_same_is_refused_when_written(value, why):
    with pytest.raises(CodecError, match=f"Cannot store the field: .*{why}"):
        CODEC.encode(value, "the field")


def test_the_deepest_value_that_can_be_written_can_be_read():
    deepest = nested(64, Message("user", attachments=[Attachment(b"Hi")]))
    assert through(deepest) == deepest


def graph_of(kind, checkpointer):
    builder = StateGraph(TypedDict("State", {"order": kind})).add_node("pass", lambda state: None)
    return builder.add_edge(START, "pass").compile(checkpointer=checkpointer)


def test_a_graph_names_the_key_that_it_cannot_store(lockgate_journal):
    with pytest.raises(CodecError, match=r"'order'.*not data"):
        graph_of(Any, lockgate_journal).invoke({"order": object()}, CONFIG)


def test_a_type_that_is_gone_is_an_error_that_names_the_key_and_the_type(lockgate_journal):
    graph_of(Pair, lockgate_journal).invoke({"order": Pair(1)}, CONFIG)
    with pytest.raises(CodecError, match=r"'order'.*Pair"):
        graph_of(dict, lockgate_journal).get_state(CONFIG)
    assert graph_of(Pair, lockgate_journal).get_state(CONFIG).values == {"order": Pair(1)}


@pytest.mark.parametrize("name", ["planted", "planted.Thing", "planted:Thing", "os.system", "eval", "Path"])
def test_a_stored_name_is_never_imported_or_called(name, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Thing: ...")
    monkeypatch.syspath_prepend(tmp_path)
    data = pack(msgpack.ExtType(0, pack([name, {"a": 1}, {}])))
    with pytest.raises(CodecError, match="no such type"):
        CODEC.decode(data, "the field")
    assert DISPLAY.decode(data, "the field") == {"a": 1}
    assert "planted" not in sys.modules


def test_reading_runs_no_constructor_validator_or_setter():
    ran = []

    @dataclass
    class Plain:
        n: int
        danger = property(fset=lambda self, value: ran.append("setter"))

        def __post_init__(self):
            self.double = self.n * 2
            ran.append("post_init")

    class Checked(BaseModel):
        n: int
        check = field_validator("n")(lambda n: ran.append("validator") or n + 1)

    codec, values = Codec([Plain, Checked]), [Plain(1), Checked(n=1)]
    ran.clear()
    plain, checked = through(values, codec, codec)
    codec.decode(pack(msgpack.ExtType(0, pack([Plain.__name__, {"n": 1}, {"danger": 1}]))), "the field")
    assert (plain.double, checked.n, ran) == (2, 2, [])


def extended(code, inner, times=1):
    data = pack(inner)
    for _ in range(times):
        data = pack(msgpack.ExtType(code, data))
    return data


NO_VALUES = {
    "no such marker": b"\xc1",
    "cut off": b"\x92\x01",
    "no such code": extended(99, 1),
    "a UUID of text": extended(8, "x" * 16),
    "deep enough to overflow the stack": extended(3, [], times=2000),
}


@pytest.mark.parametrize("data", NO_VALUES.values(), ids=NO_VALUES)
def test_bytes_that_are_no_value_are_a_codec_error(data):
    with pytest.raises(CodecError, match="Cannot read the field"):
        PLAIN.decode(data, "the field")


def a_dataclass(*required, **defaults):
    return make_dataclass("Order", [*required, *((name, Any, value) for name, value in defaults.items())], slots=True)


def a_model(*required, **defaults):
    fields = dict.fromkeys(required, ...) | defaults
    return create_model("Order", **{name: (Any, value) for name, value in fields.items()})


def a_named_tuple(*required, **defaults):
    return namedtuple("Order", [*required, *defaults], defaults=defaults.values())


@pytest.mark.parametrize("kind", [a_dataclass, a_model, a_named_tuple])
class TestAClassThatHasChanged:
    def test_opens_if_it_gained_a_field_with_a_default(self, kind):
        later = kind("id", note="none")
        assert carried(kind("id")(id=1), later) == later(id=1)

    def test_opens_if_it_lost_a_field(self, kind):
        later = kind("id")
        assert carried(kind("id", "note")(id=1, note="old"), later) == later(id=1)

    def test_opens_if_its_fields_changed_places(self, kind):
        later = kind("b", "a")
        assert carried(kind("a", "b")(a=1, b=2), later) == later(a=1, b=2)

    def test_is_refused_if_it_gained_a_field_with_no_default(self, kind):
        with pytest.raises(CodecError, match="Order has gained the field 'note'"):
            carried(kind("id")(id=1), kind("id", "note"))

    def test_is_refused_if_it_shares_nothing_but_its_name(self, kind):
        with pytest.raises(CodecError, match="none of the stored fields"):
            carried(kind("id")(id=1), kind(price=0))

    def test_is_refused_if_it_is_now_an_enum(self, kind):
        with pytest.raises(CodecError, match="another kind of class"):
            carried(kind("id")(id=1), Enum("Order", "id"))

    def test_can_still_be_displayed(self, kind):
        old = kind("id")
        assert through(old(id=1), Codec([old]), Codec([kind("id", "note")]).lenient()) == {"id": 1}

    def test_opens_in_a_saved_thread(self, kind, lockgate_journal):
        old, later = kind("id", "lost"), kind("id", gained="new")
        graph_of(old, lockgate_journal).invoke({"order": old(id=1, lost=2)}, CONFIG)
        assert graph_of(later, lockgate_journal).get_state(CONFIG).values == {"order": later(id=1)}


def test_a_model_gets_the_factories_and_private_attributes_that_it_gained():
    class Order(BaseModel):
        id: int
        lines: list[str] = []
        label: str = Field(default_factory=lambda data: f"#{data['id']}")
        _seen: set[str] = PrivateAttr(default_factory=set)
        _unset: int

    back = carried(a_model("id")(id=1), Order)
    assert (back, back.label, back._seen) == (Order(id=1), "#1", set())
    assert back.lines is not Order.model_fields["lines"].default


def test_an_enum_member_that_is_gone_is_named():
    with pytest.raises(CodecError, match="Colour has no member 'RED'"):
        carried(Colour.RED, Enum("Colour", "BLUE"))


def test_instances_in_a_set_or_as_keys_can_be_displayed_with_no_class():
    shown = through([{Box(1), Box(2)}, {Box(3): Form(more=4)}], reader=DISPLAY)
    assert sorted(box["item"] for box in shown[0]) == [1, 2]
    assert list(shown[1].items()) == [({"item": 3}, {"value": None, "more": 4})]
    assert through(shown) == shown


def test_a_registered_type_needs_no_schema():
    registered = register_type(make_dataclass("RegisteredForThisTest", ["n"]))
    assert through(registered(1), PLAIN, PLAIN) == registered(1)
    with pytest.raises(UsageError, match="cannot be stored as data"):
        register_type(dict)
