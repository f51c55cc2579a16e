"""Changing the master key."""

import sys
from itertools import count
from types import SimpleNamespace

import pytest

from lockgate import Approve, Journal, WrongKey
from lockgate.core import settings

from support.processes import Child, racing
from support.sinks import rotate, rotate_until
from support.stored import bytes_of, mailer, sql

OLD, NEW = "old-" * 10, "new-" * 10


@pytest.fixture
def url(tmp_path, monkeypatch):
    """A journal with a paused thread, whose key is in the key file."""
    monkeypatch.delenv("LOCKGATE_KEY")
    return make(f"sqlite:///{tmp_path}/journal.db")


def make(url, **options):
    with Journal(url, **options) as journal:
        mailer(journal).run("Go", thread="t")
    return url


def is_sound(url, **options):
    with Journal(url, **options) as journal:
        return journal.verify().ok and len(journal.pending()) == 1


def stored_key():
    return (settings.config_folder() / "master.key").read_text()


def test_everything_reads_under_the_new_key_and_no_old_wrapping_is_left(url):
    old = stored_key()
    with Journal(url) as journal:
        for number in range(150):  # Enough for the keys to fill several pages.
            journal.annex.reserve(str(number), journal.user())
        journal.erase("7")
        journal.shelf("secrets").put(["smtp"], "hunter2")
        wrapped = sql(
            journal, "SELECT key FROM lockgate_keys UNION SELECT value FROM lockgate_meta WHERE name = 'chain_key'"
        )
        journal.rotate_key(by="olga")
        stored = bytes_of(journal)
    assert [key for (key,) in wrapped if any(key) and key in stored] == []
    with Journal(url, keys=stored_key()) as journal:
        assert (journal.verify().ok, journal.shelf("secrets").get(["smtp"])) == (True, "hunter2")
        assert [(d.actor, d.event) for d in journal.trail() if not d.thread][-1] == ("user:olga", "key rotated")
    with pytest.raises(WrongKey):
        Journal(url, keys=old)


def test_a_crash_at_any_point_leaves_a_journal_that_opens(url):
    for fatal in count(1):
        with Child(rotate_until, url, fatal) as child:
            code = child.exit_code()
        assert is_sound(url)
        if code == 0:
            break
    assert fatal > 15


def test_a_journal_that_is_open_elsewhere_follows(url):
    with Journal(url) as old_threads, Journal(url) as new_threads, Journal(url) as operator:
        operator.rotate_key()
        mailer(new_threads).run("Go", thread="u")
        request = mailer(old_threads).get("t").pending[0]
        assert mailer(old_threads).resume("t", {request.id: Approve()}).status == "done"
    assert is_sound(url, keys=stored_key())


def test_journals_that_share_the_key_file_open_after_rotating_at_once(url):
    urls = [url, make(url + "2"), make(url + "3")]
    with racing(rotate, (urls[0],), (urls[0],), (urls[1],)) as children:
        assert [child.receive() for child in children] == [None] * 3
    assert all(map(is_sound, urls))


def test_a_key_from_the_environment_needs_its_successor_there(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCKGATE_KEY", OLD)
    url = make(f"sqlite:///{tmp_path}/journal.db")
    with Journal(url) as journal, Journal(url) as other, Journal(url, keys=OLD) as unprepared:
        with pytest.raises(WrongKey, match="give it in LOCKGATE_NEW_KEY"):
            journal.rotate_key()
        with pytest.raises(WrongKey, match="shorter"):
            journal.rotate_key("short")
        monkeypatch.setenv("LOCKGATE_NEW_KEY", NEW)
        journal.rotate_key()
        assert other.verify().ok
        with pytest.raises(WrongKey, match="last rotated to"):
            mailer(unprepared).run("Go", thread="u")
    assert is_sound(url, keys=NEW)
    assert list(settings.config_folder().glob("master*")) == []


def test_a_key_in_the_keychain_is_replaced_there(tmp_path, monkeypatch):
    items = {}
    keyring = SimpleNamespace(
        get_password=lambda *item: items.get(item), set_password=lambda *args: items.update({args[:2]: args[2]})
    )
    monkeypatch.setitem(sys.modules, "keyring", keyring)
    monkeypatch.delenv("LOCKGATE_HOME")
    monkeypatch.delenv("LOCKGATE_KEY")
    monkeypatch.setattr(settings, "config_folder", lambda: tmp_path)
    first, second = (make(f"sqlite:///{tmp_path}/{name}.db") for name in "ab")
    with Journal(first) as journal:
        assert journal.rotate_key(NEW) == "the OS keychain"
    assert (items["lockgate", "master-key"], is_sound(first, keys=NEW), is_sound(second)) == (NEW, True, True)
    assert list(tmp_path.glob("master*")) == []
