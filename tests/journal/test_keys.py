import codecs
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from lockgate import Journal, Tampered, WrongKey
from lockgate.core import settings

from support.stored import bytes_of, mailer, sql

KEY, OTHER = "k3y-" * 10, "other-" * 10

SAVED_AS = {
    "no newline": KEY.encode(),
    "CRLF": f"{KEY}\r\n".encode(),
    "blanks": f" {KEY} \t\n\n".encode(),
    "no-break space": f"{KEY}\xa0\n".encode(),
    "BOM": codecs.BOM_UTF8 + f"{KEY}\r\n".encode(),
    "UTF-16 LE": codecs.BOM_UTF16_LE + f"{KEY}\r\n".encode("utf-16-le"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + f"{KEY}\r\n".encode("utf-16-be"),
}


@pytest.fixture
def url(tmp_path, monkeypatch):
    """The URL of a journal that is yet to be made, with no key in the environment."""
    monkeypatch.delenv("LOCKGATE_KEY")
    return f"sqlite:///{tmp_path / 'journal.db'}"


@pytest.fixture
def key_file():
    settings.config_folder().mkdir(exist_ok=True)
    return settings.config_folder() / "master.key"


def make(url, **options):
    with Journal(url, **options) as journal:
        mailer(journal).run("Go", thread="t")
    return journal


def opens(url, **options):
    with Journal(url, **options) as journal:
        return journal.export("t")["state"]["messages"][0]["content"] == "Go"


def test_a_key_is_made_once_and_kept_private_and_apart_from_the_data(url, key_file):
    journal = make(url)
    key = key_file.read_bytes().strip()
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert key not in bytes_of(journal)
    make(url + "2")
    assert [file for file in key_file.parent.iterdir() if "witness" not in file.name] == [key_file]
    assert opens(url, keys=key)
    assert opens(url + "2", keys=key)


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_key_is_the_same_however_it_was_saved(url, key_file, saved):
    make(url, keys=KEY)
    key_file.write_bytes(saved)
    assert opens(url)
    assert opens(url, keys=saved)


def test_a_key_that_a_shell_read_from_such_a_file_is_the_same_too(url, monkeypatch):
    make(url, keys=KEY)
    monkeypatch.setenv("LOCKGATE_KEY", f"\ufeff{KEY}\r")
    assert opens(url)


@pytest.mark.parametrize("start", [b"\n\xff", codecs.BOM_UTF16_LE, codecs.BOM_UTF8 + b"\xff"])
def test_every_byte_of_a_binary_key_counts(url, start):
    key = (start + bytes(range(40, 80)))[:30] + b"\x80\n"
    make(url, keys=key)
    assert opens(url, keys=key)
    with pytest.raises(WrongKey, match="not its key"):
        opens(url, keys=key[:-1] + b" ")


def test_the_wrong_key_is_refused_on_opening_and_not_shown(url, monkeypatch):
    make(url, keys=KEY)
    monkeypatch.setenv("LOCKGATE_KEY", OTHER)
    with pytest.raises(WrongKey, match="the key in LOCKGATE_KEY is not its key") as raised:
        Journal(url)
    assert OTHER not in str(raised.value)
    assert opens(url, keys=[OTHER, KEY])


def test_a_lost_key_is_not_replaced(url, key_file):
    make(url)
    key_file.unlink()
    with pytest.raises(WrongKey, match=r"its key is missing.*restore .*master\.key"):
        Journal(url)
    with pytest.raises(WrongKey, match=r"journal\.db is gone, and no new one is made.*Restore .*master\.key"):
        Journal(url + "2")
    assert not key_file.exists()
    Path(url.removeprefix("sqlite:///")).unlink()
    make(url + "2")
    assert opens(url + "2")


def test_a_named_key_rules_out_the_stored_one(url):
    make(url)
    with pytest.raises(WrongKey, match="keys="):
        Journal(url, keys=OTHER)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("hunter2", "shorter than 32"),
        (" " * 40, "shorter"),
        ("", "shorter"),
        ([], "empty"),
        (7, "int"),
        ([None], "None"),
    ],
)
def test_what_is_no_key_is_refused(url, keys, complaint):
    for where in (url, "memory://"):
        with pytest.raises(WrongKey, match=complaint):
            Journal(where, keys=keys)


def test_an_emptied_key_file_is_named_and_left_alone(url, key_file):
    key_file.write_text("")
    with pytest.raises(WrongKey, match=r"master\.key is shorter"):
        Journal(url)
    assert key_file.read_text() == ""


def test_a_changed_chain_key_is_refused(url):
    sql(make(url), "UPDATE lockgate_meta SET value = randomblob(60) WHERE name = 'chain_key'")
    with pytest.raises(Tampered, match="chain key"):
        Journal(url)


@pytest.mark.parametrize("locked", [False, True])
def test_the_keychain_holds_the_key_unless_it_is_locked(url, tmp_path, monkeypatch, locked):
    items = {}

    def get_password(*item):
        if locked:
            raise RuntimeError("locked")
        return items.get(item)

    keyring = SimpleNamespace(get_password=get_password, set_password=lambda *args: items.update({args[:2]: args[2]}))
    monkeypatch.setitem(sys.modules, "keyring", keyring)
    monkeypatch.delenv("LOCKGATE_HOME")
    monkeypatch.setattr(settings, "config_folder", lambda: tmp_path)
    monkeypatch.setattr(settings, "state_folder", lambda: tmp_path)
    make(url)
    assert opens(url)
    assert (bool(items), (tmp_path / "master.key").exists()) == (not locked, locked)
    monkeypatch.setitem(sys.modules, "keyring", None)
    (tmp_path / "master.key").unlink(missing_ok=True)
    with pytest.raises(WrongKey, match="install the extra `keychain`"):
        Journal(url)
