"""`lockgate secrets`, and what the other commands never print."""

import pytest

from lockgate import User

from support.keys import PEM, PROVIDER_KEY, VALUE


def stored(journal, user="kim"):
    return journal.vault.value_for("smtp", User(user), "send")


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (f"{VALUE}\n".encode(), VALUE),
        (f"{VALUE}\r\n".encode("utf-8-sig"), VALUE),
        (f"{VALUE}\r\n".encode("utf-16"), VALUE),
        (f"{PEM}\n".encode(), f"{PEM}\n"),
    ],
    ids=["newline", "bom", "utf-16", "lines"],
)
def test_a_value_comes_from_stdin_as_it_was_meant(sh, journal, data, value):
    assert sh("secrets set smtp", stdin=data) == (0, "Stored the secret smtp of kim, for any tool.\n", "")
    assert stored(journal) == value


def test_a_value_is_typed_unseen(sh, journal):
    with sh.terminal("secrets set smtp") as terminal:
        terminal.answer("(hidden): ", VALUE)
        assert VALUE not in terminal.see("Stored")
    assert stored(journal) == VALUE


def test_secrets_are_listed_without_values_and_removed(sh, journal):
    (sh.folder / "key").write_text(VALUE)
    sh("secrets set smtp --file key --tool send --tenant-wide")
    assert stored(journal, "bo") == VALUE
    assert sh("secrets list").out.splitlines()[1].startswith("smtp  send  (all of default)")
    [listed] = sh("secrets list --json").json
    assert listed | {"updated": 0} == {"name": "smtp", "tool": "send", "user": None, "tenant": "default", "updated": 0}
    assert sh("secrets list --json --tenant other").json == []
    assert "has no secret 'smtp'" in sh("secrets rm smtp").error
    assert sh("secrets rm smtp --tool send --tenant-wide").code == 0
    assert stored(journal) is None


@pytest.mark.parametrize("line", ["smtp hunter22", "smtp=hunter22"])
def test_a_value_given_as_an_argument_is_refused_and_not_repeated(sh, line):
    outcome = sh(f"secrets set {line}")
    assert (outcome.code, "never an argument" in outcome.error, "hunter22" in outcome.err) == (2, True, False)


@pytest.mark.parametrize(("data", "fault"), [(b"", "fewer than 4"), (b"\x80\x81\x82\x83", "base64")])
def test_a_bad_value_stores_nothing(sh, journal, data, fault):
    assert fault in sh("secrets set smtp", stdin=data).error
    assert stored(journal) is None


def test_an_error_is_printed_without_its_secret(sh, monkeypatch):
    monkeypatch.setenv("LOCKGATE_DEBUG", "1")
    sh.app(f"raise ValueError({PROVIDER_KEY!r})")
    err = sh("run app.py:agent Hi").err
    assert "ValueError: [REDACTED:api-key]" in err
    assert PROVIDER_KEY not in err
