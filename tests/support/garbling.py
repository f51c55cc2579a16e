"""Damage to bytes, as Hypothesis draws it."""

from hypothesis import strategies as st

garblings = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 4), st.binary(max_size=4)), min_size=1, max_size=3)
"""Each step has a place in thousandths, how many bytes go there, and those that come."""


def garbled(data, garbling):
    for thousandths, length, new in garbling:
        at = len(data) * thousandths // 1000
        data = data[:at] + new + data[at + length :]
    return data
