"""Whatever befalls the journal's file, the witness or the key file, each use is right or a `LockgateError`."""

import os
import sqlite3
import warnings
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lockgate import Approve, FileWitness, Journal, LockgateError, LockgateWarning, WrongKey

from support.garbling import garbled, garblings
from support.properties import fuzzed
from support.stored import mailer

KEY = "k3y-" * 10
PAGE = 4096

READS = {
    "export": lambda journal: journal.export("t"),
    "trail": lambda journal: list(journal.trail("t")),
    "secret": lambda journal: journal.vault.value_for("smtp", journal.user(), "mail"),
    "rows": lambda journal: journal.rows("notes").all(),
}
"""Each gives what it gave before the damage or, where it cannot know that there was more, nothing."""

USES = [
    lambda journal: journal.threads(),
    lambda journal: journal.runs(),
    lambda journal: journal.pending(),
    lambda journal: list(journal.trail()),
    lambda journal: journal.collections(),
    lambda journal: journal.verify(journal.head()),
    lambda journal: journal.accept(),
    lambda journal: [mailer(journal).resume("t", {request.id: Approve()}) for request in journal.pending()],
    lambda journal: journal.rotate_key(KEY * 2),
    lambda journal: journal.erase_user("ada"),
]


def open_in(folder):
    witness = FileWitness(folder / "witness.db")
    return Journal(f"sqlite:///{folder}/journal.db", keys=KEY, witness=witness, default_user="ada")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """The files of a journal with a paused and an erased thread, and what each of `READS` gives of it."""
    folder = tmp_path_factory.mktemp("sound")
    with patch.dict(os.environ, LOCKGATE_HOME=str(folder / "home")), open_in(folder) as journal:
        for thread in "tu":
            mailer(journal).run("Go", thread=thread)
        journal.erase("u")
        journal.vault.set("smtp", "hunter2")
        journal.rows("notes").write({"a": 1})
        readings = {name: read(journal) for name, read in READS.items()}
    return {name: (folder / name).read_bytes() for name in ("journal.db", "witness.db")}, readings


@contextmanager
def damaged(sound):
    """A folder with a copy of the files, which are put to every use after the block."""
    files, readings = sound
    with TemporaryDirectory() as name, warnings.catch_warnings(action="ignore", category=LockgateWarning):
        for file, data in files.items():
            Path(name, file).write_bytes(data)
        yield Path(name)
        with suppress(LockgateError), open_in(Path(name)) as journal:
            for what, read in READS.items():
                with suppress(LockgateError):
                    assert read(journal) in (readings[what], None, {})
            for use in USES:
                with suppress(LockgateError):
                    use(journal)


TABLES = ["meta", "threads", "threads", "threads", "keys", "records", "notes", "secrets", "collections", "rows"]
cells = st.one_of(st.none(), st.integers(-(2**63), 2**63 - 1), st.floats(), st.text(max_size=5), st.binary(max_size=5))


@fuzzed(10)
@given(st.sampled_from([*(f"lockgate_{table}" for table in TABLES), "heads"]), st.integers(0, 13), cells)
@example("lockgate_threads", 7, "no time")
@example("lockgate_threads", 7, 1e300)
@example("lockgate_threads", 10, "no fence")
@example("heads", 2, "no era")
def test_any_value_in_any_column(sound, table, position, value):
    with damaged(sound) as folder:
        file = folder / ("witness.db" if table == "heads" else "journal.db")
        with closing(sqlite3.connect(file, isolation_level=None)) as other, suppress(sqlite3.IntegrityError):
            columns = [row[1] for row in other.execute(f"PRAGMA table_info({table})")]
            other.execute(f"UPDATE OR IGNORE {table} SET {columns[position % len(columns)]} = ?", [value])


@fuzzed(10)
@given(
    st.sampled_from(["journal.db"] * 3 + ["witness.db"]), st.data(), st.binary(min_size=1, max_size=8), st.booleans()
)
def test_any_bytes_in_any_page(sound, name, data, new, is_torn):
    old = sound[0][name]
    at = data.draw(st.sampled_from([at for at in range(0, len(old), 7) if old[at]]))
    with damaged(sound) as folder:
        new += bytes(-(at + len(new)) % PAGE) * is_torn
        (folder / name).write_bytes(old[:at] + new + old[at + len(new) :])


@fuzzed(20)
@given(st.builds(garbled, st.sampled_from([KEY.encode(), KEY.encode("utf-16")]), garblings) | st.binary())
def test_only_the_key_opens_the_journal(sound, key):
    with TemporaryDirectory() as folder:
        Path(folder, "journal.db").write_bytes(sound[0]["journal.db"])
        with suppress(WrongKey), Journal(f"sqlite:///{folder}/journal.db", keys=key):
            assert KEY.encode() in key.replace(b"\0", b"")
