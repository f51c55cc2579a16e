"""What counts as a secret, in which forms it is found, and what is left alone."""

import base64
import dataclasses
import json
import random
from collections import OrderedDict, deque, namedtuple
from urllib.parse import quote, quote_plus

import pydantic
import pytest

from lockgate.core.redaction.data import redact_data
from lockgate.core.redaction.known import redact, redactor
from lockgate.core.redaction.pieces import RedactedPieces

from support.bare import journal  # noqa: F401
from support.keys import BODY, PEM, PROVIDER_KEY, SHAPES, VALUE

MARK = "[REDACTED:MAIL_PASSWORD]"


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("MAIL_PASSWORD", VALUE)


@pytest.mark.parametrize("key", SHAPES, ids=SHAPES.values())
def test_a_well_known_key_is_redacted_in_text_and_in_json(key):
    assert redact(f"KEY={key}, next") == f"KEY=[REDACTED:{SHAPES[key]}], next"
    assert json.loads(redact(json.dumps(f"a\n{key}\nb"))) == f"a\n[REDACTED:{SHAPES[key]}]\nb"


def test_a_private_key_that_was_cut_off_is_redacted():
    assert redact(PEM[:100] + "... and so on") == "[REDACTED:private-key]... and so on"


@pytest.mark.parametrize("text", ["risk-assessment-for-the-year-2024", "sk-learn-is-not-its-real-name", BODY, PEM[:31]])
def test_what_only_resembles_a_key_is_left(text):
    assert redact(text) is text


@pytest.mark.parametrize("encode", [str, quote, quote_plus, lambda text: quote(text, safe="")])
def test_a_known_value_is_found_in_a_url(encode):
    assert redact(f"?p={encode(VALUE)}&q") == f"?p={MARK}&q"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "a", "ab", "abc"])
@pytest.mark.parametrize("after", ["", "y", "yz"])
def test_a_known_value_is_found_in_base64_at_any_alignment(encode, before, after):
    left, right = redact(encode(f"{before}{VALUE}{after}".encode()).decode()).split(MARK)
    assert len(left) <= len(before) + 1
    assert len(right.rstrip("=")) <= len(after) + 2


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("MAX_TOKENS", "4096", None),
        ("MAX_TOKENS", "123456789", None),
        ("DB_PASSWORD", "postgres", None),
        ("SSH_KEY", "/home/ana/.ssh/id_ed25519", None),
        ("TOKEN_URL", "https://example.com/oauth2/token", None),
        ("KEYBOARD_LAYOUT", "de-Latin1-nodeadkeys", None),
        ("PGPASSWORD", "Hunter2!x9", "Hunter2!x9"),
        ("my_apikey", BODY[:12] + "xyz", BODY[:12] + "xyz"),
        ("DATABASE_URL", "postgresql://ana:p%40ss9-Wx7@db/app", "p@ss9-Wx7"),
        ("LOCKGATE_KEY", "ab" * 32, "ab" * 32),
    ],
    ids=range(10),
)
def test_a_variable_counts_from_when_it_is_set_if_its_name_and_value_say_so(monkeypatch, name, value, secret):
    assert redact(text := secret or value) == text
    monkeypatch.setenv(name, value)
    assert redact(text) == (f"[REDACTED:{name}]" if secret else text)


def test_data_keeps_its_types_and_the_original_is_untouched():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Box:
        inside: object

    class Account(pydantic.BaseModel, frozen=True):
        key: str

    pair = namedtuple("Pair", "a b")

    def build(text):
        return [Box({text}), Account(key=text), pair(1, text.encode()), OrderedDict({text: deque([text])})]

    clean = redact_data(given := build(VALUE))
    assert clean == build(MARK)
    assert list(map(type, clean)) == list(map(type, given))
    assert given == build(VALUE)
    assert redact_data(plain := build("plain")) is plain


def test_any_chunking_gives_the_redaction_of_the_whole():
    chance = random.Random(0)
    parts = [*SHAPES, VALUE, VALUE[:9], quote(VALUE), PEM[:31], PEM[:80], "sk-", "x", " ", " ", "\\n", "-", ".", "%3D"]
    for _ in range(200):
        text, pieces = "".join(chance.choices(parts, k=chance.randint(1, 6))), RedactedPieces(redactor)
        size = chance.choice([1, 3, 7, 50])
        given = [safe for at in range(0, len(text), size) for safe in pieces.feed(text[at : at + size])]
        assert "".join(given + pieces.end()) == redact(text)


def test_a_piece_waits_only_while_it_may_start_a_secret_and_is_never_cut():
    pieces = RedactedPieces(redactor)
    given = [pieces.feed(piece) for piece in ("Hi, ", "a sk", "ip, ", PROVIDER_KEY[:9], PROVIDER_KEY[9:], ", ")]
    assert given == [["Hi, "], [], ["a sk", "ip, "], [], [], ["[REDACTED:api-key]", ", "]]
