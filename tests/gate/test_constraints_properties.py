"""What a constraint accepts, no library that a tool might use reads as being elsewhere."""

import json
import os
from email.policy import default as mail_policy
from email.utils import getaddresses
from fractions import Fraction
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockgate import Anything, AtLeast, AtMost, Domain, Grant, Host, MaxItems, OneOf, Under, UsageError

from support.properties import fuzzed

MARKS = [*"@.:/\\?#%,;<>()[]\"' \t\r\n\0-_=+~0", "..", "\u3002", "\uff0f", "\uff20", "\u200d", "\u00ad", "ß", "\u212a"]
WORDS = ["evil.test", "example.com", "bücher.example", "xn--", "a", "80", "443", "%2e", "[::1]", "//", "=?utf-8?q?="]


@st.composite
def near(draw, *valid, more=()):
    """One of the valid texts, with up to three stretches replaced."""
    text, pieces = draw(st.sampled_from(valid)), st.sampled_from(["", *MARKS, *WORDS, *more]) | st.characters()
    for piece in draw(st.lists(pieces, max_size=3)):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + piece + text[at + draw(st.integers(0, 2)) :]
    return text


def is_ours(host):
    host = (host if host.isascii() else host.encode("idna").decode()).lower().removesuffix(".")
    return host in ("example.com", "xn--bcher-kva.example") or host.endswith(".sub.test")


NAMES = ("example.com", "bücher.example", "*.sub.test")


@fuzzed(100)
@given(near("https://example.com/a?b=c#d", "http://a.sub.test:80", "https://bücher.example", "HTTP://EXAMPLE.COM./"))
def test_a_url_on_a_host_leads_there(url):
    if Host(*NAMES).allows(url):
        parts = urlsplit(url)
        assert is_ours(parts.hostname)
        assert (parts.username, parts.port) in [(None, None), (None, {"http": 80, "https": 443}[parts.scheme])]
        try:
            assert is_ours(httpx2.URL(url).raw_host.decode())
        except httpx2.InvalidURL:  # Then it leads nowhere.
            assert not url.isascii()


@fuzzed(100)
@given(near("ada@example.com", "a.b+c@x.sub.test", "o'b@bücher.example"))
def test_an_address_at_a_domain_is_one_address_there(address):
    if Domain(*NAMES).allows(address):
        [(name, bare)] = getaddresses([address])
        assert (name, is_ours(bare.partition("@")[2])) == ("", True)
        for each in mail_policy.header_factory("To", address).addresses:
            assert not each.domain or is_ours(each.domain)  # With no domain, it could not be read at all.


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("under").resolve() / "root"
    (root / "in").mkdir(parents=True)
    for name, target in {"out": "..", "back": "in", "loop": "loop", "looped": "loop/../out"}.items():
        (root / name).symlink_to(target)
    return root


READINGS = (str, str.strip, os.path.normpath, os.path.realpath, os.path.expanduser, lambda p: p.replace("\\", "/"))


@fuzzed(100)
@given(path=near("ROOT/in/a", "in/a", "back/a", "a", "ROOT", more=["out", "/out/", "looped/", "/../", "file:", "ROOT"]))
def test_a_path_under_a_folder_stays_in_it(root, path):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        if Under(root).allows(path := path.replace("ROOT", str(root))):
            assert all(Path(os.path.realpath(read(path))).is_relative_to(root) for read in READINGS)
            assert not path.lower().startswith("file:")


SCALARS = st.none() | st.booleans() | st.integers(-3, 60) | st.floats() | near("5", "50.00", "-1", "5E+1", more="eE1")
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.just("a"), SCALARS)


def as_number(value):
    """What a JSON parser reads, exactly."""
    text = value if isinstance(value, str) else json.dumps(value)
    try:
        number = json.loads(text, parse_float=Fraction, parse_int=Fraction) if text == text.strip() else None
    except ValueError:
        return None
    return number if isinstance(number, Fraction) else None


def each(holds):
    return lambda value: all(map(holds, value if isinstance(value, list) else [value]))


def between(least, most):
    return each(lambda value: (number := as_number(value)) is not None and least <= number <= most)


SIMPLE = [
    (Anything(), lambda value: True),
    (AtMost(50), between(0, 50)),
    (AtMost("0.1", at_least=-1), between(-1, Fraction("0.1"))),
    (AtLeast(5), between(5, float("inf"))),
    (MaxItems(1), lambda value: isinstance(value, list) and len(value) < 2),
    (OneOf(5, "-1", None), each(lambda value: value is None or value == "-1" or as_number(value) == 5)),
    (OneOf([[True]]), lambda value: json.dumps(value) == "[true]"),
]


def joined(left, right, is_both):
    if is_both:
        return left[0] & right[0], lambda value: left[1](value) and right[1](value)
    return left[0] | right[0], lambda value: left[1](value) or right[1](value)


RULES = st.sampled_from(SIMPLE) | st.builds(joined, st.sampled_from(SIMPLE), st.sampled_from(SIMPLE), st.booleans())


def stored(grant):
    return msgpack.unpackb(msgpack.packb(grant.to_data()))


@fuzzed(100)
@given(RULES, VALUES)
def test_a_constraint_agrees_with_a_naive_reference_also_once_stored(rule, value):
    constraint, holds = rule
    restored = Grant.from_data(stored(Grant("t", {"a": constraint}))).pins["a"]
    assert (restored, constraint.allows(value), restored.allows(value)) == (constraint, holds(value), holds(value))


def damaged(draw, data):
    if isinstance(data, dict | list) and data and draw(st.integers(0, 5)):
        at = draw(st.sampled_from(list(data) if isinstance(data, dict) else range(len(data))))
        data[at] = damaged(draw, data[at])
        return data
    return draw(VALUES | st.sampled_from(["_Pair", "_Both", "Constraint", "OneOf", "Under", "Host", "AtMost", "NaN"]))


@fuzzed(60)
@given(RULES | st.sampled_from([(Host("a.test"), 0), (Domain("a.test"), 0), (Under("/srv"), 0)]), VALUES, st.data())
def test_a_damaged_grant_is_refused_or_is_a_sound_one(rule, value, data):
    try:
        grant = Grant.from_data(damaged(data.draw, stored(Grant("t", {"a": rule[0]}, given_by="user:a"))))
    except UsageError:
        return
    again = Grant.from_data(stored(grant))
    assert again == grant
    assert [pin.allows(value) for pin in again.pins.values()] == [pin.allows(value) for pin in grant.pins.values()]
