"""Hypothesis strategies for any JSON value, and for a valid one with one part changed."""

from hypothesis import strategies as st

_LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5)
JSON = st.recursive(
    _LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@st.composite
def mutated(draw, value):
    """`value`, with itself or a part at any depth replaced, or with a part left out."""
    if not (value and isinstance(value, dict | list | tuple)) or draw(st.integers(0, 5)) == 5:
        return draw(JSON)
    parts = dict(value if isinstance(value, dict) else enumerate(value))
    key = draw(st.sampled_from(list(parts)))
    if draw(st.integers(0, 4)) == 4:
        del parts[key]
    else:
        parts[key] = draw(mutated(parts[key]))
    return parts if isinstance(value, dict) else type(value)(parts.values())
