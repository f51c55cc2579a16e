"""What the server parses by itself gives the right value or a clear refusal, whatever it is given."""

import asyncio
import json
import os
import warnings
from contextlib import closing, suppress
from dataclasses import fields
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lockgate import LockgateError
from lockgate.server.access import guests
from lockgate.server.http import bodies
from lockgate.server.langflow.forms import FileForm
from lockgate.server.project import describe
from lockgate.server.refusals import Invalid
from lockgate.server.running.crons import next_time
from lockgate.server.settings import ServerSettings, variable

from support.properties import fuzzed
from support.sites import USER, Bench

SETTINGS = ServerSettings(nesting=4)
NOW = 1_800_000_000
TYPE = "multipart/form-data; boundary=b"
FORM = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n%b\r\n--b--\r\n'


def json_of(texts):
    plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
    return st.recursive(plain, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8)


def mutated(valid, noise):
    """A valid text or bytes, with a short stretch of it replaced."""
    places = st.integers(0, 200)
    return st.builds(
        lambda old, at, cut, new: old[: (at := at % (len(old) + 1))] + new + old[at + cut :],
        *(valid, places, st.integers(0, 3), noise),
    )


def depth(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


NOISE = st.text("[]{}\"':,/\\@#?*-+.=_ \n\0%0189eE\u00b2\u0663\u2100\udc80", max_size=3) | st.text(max_size=3)
BODIES = json_of(st.text(max_size=5)).map(lambda value: json.dumps(value).encode())


@fuzzed(40)
@given(BODIES | mutated(BODIES, st.binary(max_size=3)))
def test_a_body_is_read_exactly_or_refused(body):
    with suppress(Invalid):
        value = asyncio.run(bodies.parse(body, SETTINGS))

        assert repr(value) == repr(json.loads(body.removeprefix(b"\xef\xbb\xbf").strip() or "{}"))
        assert depth(value) <= SETTINGS.nesting


VALUES = st.sampled_from(["12", "0.5", "https://agents.example:8443", "http://[::1]/a", "whsec_" + "A" * 32])


@fuzzed(40)
@given(
    st.sampled_from([field.name for field in fields(ServerSettings)]),
    mutated(VALUES | st.just(guests.EXAMPLE), NOISE),
)
@example("public_url", "http://[")
@example("public_url", "https://kim:secret@agents.example")
@example("allowed_origins", "https://agents.example:port")
@example("nesting", "9" * 400)
@example("oidc_admit", "[" * 10_000)
def test_a_setting_is_usable_or_named(name, text):
    needed = {"APPROVAL_WEBHOOK_SECRET": "A" * 32, "OIDC_ISSUER": "https://id.example", "OIDC_CLIENT_ID": "id"}
    environment = {f"LOCKGATE_{key}": value for key, value in needed.items()} | {variable(name): text}
    try:
        with patch.object(os, "environ", environment):
            settings = ServerSettings.from_environment()
    except LockgateError as error:
        refusal = str(error)
    else:
        refusal = None
        if isinstance(getattr(settings, name), int | float):
            assert settings.limit(name).startswith(variable(name))
        for origin in filter(None, (settings.public_url, *settings.allowed_origins)):
            assert (urlsplit(origin).port != 0, "@" in origin) == (True, False)
    assert refusal is None or variable(name) in refusal


CONFIG = {
    "graphs": {"a": {"path": "./app.py:graph", "description": "Says"}},
    "auth": {"path": "./auth.py:auth"},
    "env": {"NAME": "value"},
    "dependencies": ["./src"],
    "store": {"index": {"dims": 4}},
}


@pytest.fixture(scope="module")
def config_file(tmp_path_factory):
    return tmp_path_factory.mktemp("config") / "langgraph.json"


@fuzzed(40)
@given(
    mutated(st.just(json.dumps(CONFIG)), NOISE)
    | st.builds(lambda key, value: json.dumps(CONFIG | {key: value}), st.sampled_from([*CONFIG]), json_of(NOISE))
)
@example(json.dumps(CONFIG | {"env": {"A=B": "c"}}))
@example(json.dumps(CONFIG | {"env": {"A": "\0"}}))
@example(json.dumps(CONFIG | {"env": "x" * 300}))
@example(json.dumps(CONFIG | {"dependencies": ["./" + "x" * 300]}))
@example('{"graphs": ' + "1" * 5000 + "}")
def test_a_config_is_read_or_refused(config_file, text):
    config_file.write_bytes(text.encode(errors="surrogatepass"))

    with suppress(LockgateError), patch.dict(os.environ), warnings.catch_warnings(action="ignore"):
        assert describe([], config_file).graphs.keys() == json.loads(text)["graphs"].keys()


@fuzzed(40)
@given(
    mutated(st.sampled_from(["0 9 * * MON-FRI", "*/5 1-3 L * *", "0 0 29 2 1#2", "0 0 LW * 5L"]), NOISE),
    st.none() | mutated(st.just("Europe/Paris"), NOISE),
)
def test_a_schedule_fires_later_or_is_refused(schedule, zone):
    with suppress(Invalid):
        assert next_time(schedule, zone, NOW) > NOW


def test_a_form_gives_its_file_or_leaves_nothing(journal):
    site = Bench(journal, [])

    @fuzzed(25)
    @given(st.binary(max_size=20), st.data())
    def upload(content, data):
        whole = FORM % content
        body = data.draw(st.just(whole) | mutated(st.just(whole), st.binary(max_size=3)))
        kind = data.draw(st.just(TYPE) | mutated(st.just(TYPE), st.text(st.characters(max_codepoint=255), max_size=3)))
        cut = data.draw(st.integers(0, len(body)))
        try:
            with closing(FileForm(site, USER, {"content-type": kind})) as form:
                form.write(body[:cut])
                form.write(body[cut:])
                file = form.finish()
        except LockgateError:
            assert (body, kind) != (whole, TYPE) or b"--b" in content
        else:
            assert site.files.read(file) == content if body == whole else site.files.read(file) in body
            site.files.remove(file)
        assert site.annex.all("SELECT id FROM lockgate_files") == []

    upload()
