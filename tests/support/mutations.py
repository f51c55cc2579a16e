"""Hypothesis strategies that damage a valid JSON document or text, as an edit or a merge might."""

import copy

from hypothesis import strategies as st

from support.damage import damage


@st.composite
def mutated_json(draw, document):
    """A copy of `document` with up to three of its parts replaced or removed."""
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 3))):
        damage(draw, document)
    return document


@st.composite
def mutated_text(draw, text, pieces):
    """`text` with up to three short runs of it replaced by some of `pieces`, or by nothing."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(["", *pieces])) + text[start + draw(st.integers(0, 8)) :]
    return text
