import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockgate.journal.changes import added, apply, diff, extension, freeze
from lockgate.journal.codec import pack

from support.bare import journal  # noqa: F401
from support.properties import fuzzed

NOISE = random.Random(1).randbytes(20_000)

# Stretches of one text, so that successive values have much in common.
stretches = st.builds(lambda at, length: NOISE[at : at + length], st.sampled_from([0, 10, 500]), st.integers(0, 400))
values = stretches | st.lists(stretches | st.integers(0, 3), max_size=20) | st.dictionaries(st.text("abc"), stretches)


@fuzzed(80)
@given(st.lists(st.tuples(st.booleans(), values), max_size=6))
def test_changes_lead_through_every_value_and_leave_the_earlier_ones_readable(edits):
    value, stored, history = None, None, []
    for grow, new in edits:
        value = [*value, new] if grow and isinstance(value, list) else new
        stored = apply(stored, diff(stored, pack(value)))
        history.append((freeze(stored), pack(value)))
    assert [thaw() for thaw, _ in history] == [expected for _, expected in history]


@pytest.mark.parametrize("length", [0, 15, 16, 65_535, 65_536])
def test_a_list_grows_past_each_size_of_header(length):
    before = [0] * length
    change = extension(pack([1]))
    stored = apply(apply(pack(before), extension(pack([]))), change)
    thaw = freeze(stored)
    assert apply(stored, change) == pack([*before, 1, 1])
    assert (thaw(), added(change)) == (pack([*before, 1]), pack([1]))


ITEMS = [NOISE[at : at + 100] for at in range(0, 20_000, 100)]
EDITS = {
    "append": (ITEMS, [*ITEMS, b"new"]),
    "prepend": (ITEMS, [b"new", *ITEMS]),
    "replace": (ITEMS, [*ITEMS[:70], b"new", *ITEMS[71:]]),
    "slide": (ITEMS, [*ITEMS[1:], b"new"]),
    "text": (NOISE, NOISE + b"new"),
    "nested": ({"a": ITEMS[:100], "b": ITEMS[100:]}, {"a": [*ITEMS[:100], b"new"], "b": [*ITEMS[100:], b"new"]}),
}


@pytest.mark.parametrize(("old", "new"), EDITS.values(), ids=EDITS)
def test_a_small_edit_of_a_large_value_is_a_small_change(old, new):
    change = diff(pack(old), pack(new))
    assert len(pack(change)) < 100
    assert apply(pack(old), change) == pack(new)
