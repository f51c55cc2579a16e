"""Any value comes back exactly, and any bytes give a value or a `CodecError`."""

from collections import OrderedDict, defaultdict, deque
from datetime import UTC, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import msgpack
from hypothesis import given
from hypothesis import strategies as st

from lockgate import Attachment, CodecError, Message, ToolCall
from lockgate.journal.codec import DISPLAY, pack

from support.bare import journal  # noqa: F401
from support.garbling import garbled, garblings
from support.properties import fuzzed
from support.storable import CODEC, Access, Box, Colour, Form, Level, Pair, exactly, through

zones = st.sampled_from([None, UTC, ZoneInfo("Europe/Paris"), timezone(timedelta(hours=-3), "BRT")])
keys = st.one_of(
    *[st.none(), st.booleans(), st.integers(), st.integers(min_value=2**64), st.floats(), st.binary()],
    *[st.text(st.characters()), st.decimals(allow_nan=False), st.uuids(), st.fractions(), st.complex_numbers()],
    *[st.dates(), st.datetimes(timezones=zones), st.times(timezones=zones), st.timedeltas()],
    st.sampled_from([Colour.RED, Level.LOW, Access.READ | Access.WRITE, Access(0), Path("a/b"), range(1, 9, 2)]),
)


def containers(items):
    lists, dicts = st.lists(items, max_size=3), st.dictionaries(keys | st.tuples(keys), items, max_size=3)
    return st.one_of(
        *[
            lists,
            lists.map(tuple),
            lists.map(lambda found: deque(found, 5)),
            st.sets(keys, max_size=3),
            st.frozensets(keys, max_size=3),
        ],
        *[dicts, dicts.map(OrderedDict), dicts.map(lambda found: defaultdict(list, found))],
        *[st.builds(Box, items), st.builds(Pair, items, items), st.builds(Form, value=items)],
    )


calls = st.lists(st.builds(ToolCall, st.text(max_size=3)), max_size=2)
messages = st.builds(
    Message, st.just("user"), st.text(), calls, attachments=st.sampled_from([(), (Attachment(b"Hi"),)])
)
values = st.recursive(keys | messages, containers, max_leaves=8)

words = st.sampled_from(["Box", "Form", "Pair", "Colour", "Access", "RED", "item", "Europe", "2020-01-01", "list"])
atoms = st.none() | st.booleans() | st.integers(-2, 2**63) | st.floats() | st.binary(max_size=17) | words


def forgeries(parts):
    lists = st.lists(parts, max_size=4)
    extended = st.builds(lambda code, part: msgpack.ExtType(code, pack(part)), st.integers(0, 24), parts | lists)
    return lists | st.dictionaries(words, parts, max_size=2) | extended


def assert_read_or_refused(data):
    for codec in (CODEC, DISPLAY):
        try:
            codec.decode(data, "the field")
        except CodecError as error:
            refusal = str(error)
        else:
            continue
        assert refusal.startswith("Cannot read the field: ")


@fuzzed(120)
@given(values, garblings)
def test_a_value_comes_back_exactly_and_if_garbled_is_read_or_refused(value, garbling):
    assert exactly(through(value)) == exactly(value)
    assert_read_or_refused(garbled(CODEC.encode(value, "the field"), garbling))


@fuzzed(60)
@given(st.binary() | st.recursive(atoms, forgeries, max_leaves=8).map(pack))
def test_any_bytes_are_read_or_refused(data):
    assert_read_or_refused(data)
