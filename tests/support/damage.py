"""Ways to damage the JSON of a flow or of a Langflow export, for property tests."""

import copy

from hypothesis import strategies as st

ODD = [
    *(
        None,
        True,
        False,
        0,
        -1,
        3,
        10**30,
        10**400,
        0.5,
        -1e300,
        "",
        " ",
        "5",
        "true",
        "\0{",
        "{a}",
        "{step}",
        "x" * 300,
    ),
    *(
        "a.b",
        "a\nb",
        "é",
        "https://a.test/x",
        "http://[",
        "password=hunter22",
        "openai:m",
        "[1]",
        '{"a": 1}',
        "def run(",
    ),
    *([], [[]], [""], [1, 2], ["a", "a"], [{}], [{"name": []}], [{"name": "a"}], [{"key": "a", "value": 1}]),
    *({}, {"a": "text"}, {"a": "tools"}, {"": "any"}, {"id": {}, "text": 1}, {"name": "a", "provider": "OpenAI"}),
]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=5,
)
JUNK = st.sampled_from(ODD).map(copy.deepcopy) | ANY_JSON


def places(value):
    """Each list or object within a value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def one_of(draw, items):
    """Hypothesis would look into each item of what it samples from."""
    return items[draw(st.integers(0, len(items) - 1))]


def damage(draw, data):
    """Replace one part of `data` with junk or with another part, or remove it."""
    if not (found := [*places(data)]):
        return
    holder, key = one_of(draw, found)
    match draw(st.sampled_from(["junk", "junk", "copy", "remove"])):
        case "junk":
            holder[key] = draw(JUNK)
        case "copy":
            other, its_key = one_of(draw, found)
            holder[key] = copy.deepcopy(other[its_key])
        case "remove":
            del holder[key]
