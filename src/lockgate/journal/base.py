"""The journal as a whole: its database, keys, witness and own log, and what an operator does with them."""

from __future__ import annotations

import getpass
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from lockgate.core import settings
from lockgate.core.errors import JournalError, Tampered, UsageError, WrongType
from lockgate.core.files import whole_file
from lockgate.core.users import User, checked_name
from lockgate.journal import keys as keystore
from lockgate.journal import rollbacks, urls
from lockgate.journal.database import OWN_LOG, Database
from lockgate.journal.notes import Notes
from lockgate.journal.records import FORMAT_VERSION, Record
from lockgate.journal.rotation import CHAIN_CONTEXT, Master
from lockgate.journal.rows import WHOLE_TENANT, Rows, label_of, reopen
from lockgate.journal.sealing import Chain, MasterKey
from lockgate.journal.sqlite import SqliteDatabase
from lockgate.journal.verify import Audit, Problem, audit
from lockgate.journal.witness import Head, Witness, configured
from lockgate.journal.witnessing import OWN_SLOT, Witnessing, or_warn

SYSTEM = "lockgate"
"""The actor of what nobody asked for in person."""

_SETTINGS = "settings changed"
_UNWITNESSED = "A note in the journal's own log is not witnessed."


class JournalBase:
    """The half of `Journal` that is about no one thread."""

    def __init__(
        self,
        url: str | None = None,
        *,
        keys: keystore.Keys | None = None,
        default_user: User | str | None = None,
        witness: Witness | None = None,
        clock: Callable[[], float] = time.time,
        create: bool = True,
    ) -> None:
        if not isinstance(witness, Witness | None):
            raise WrongType(f"witness= takes a Witness, not a {type(witness).__name__}. Try HttpWitness(url).")
        url = url or settings.journal_url()
        self.url = urls.shown(url)
        self.clock = clock
        self.default_user, self._named_witness = default_user, witness
        self._under: tuple[settings.Settings, Witnessing] | None = None
        self._recorded: settings.Settings | None = None
        self.attached: dict[type, Any] = {}
        """What the layers above keep for as long as this journal lasts, by its class.

        :meta private:
        """
        database = self._database = _database_at(url, create)
        try:
            meta, is_stored = database.meta(), database.place is not None
            if meta is None and not create and database.is_networked:
                raise _no_journal(self.url)
            self._master, self._chain = self._unlock(
                meta, secrets.token_bytes(32) if not is_stored and keys is None else keys
            )
            if is_stored and meta is None:
                if not database.is_networked:
                    keystore.remember_use(self._master.key, database.where)
                self._settle()
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"Journal({self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the database and the witness. Using the journal again reopens them."""
        self._database.close()
        if self._under and (witness := self._under[1].witness):
            witness.close()

    def user(self, user: User | str | None = None) -> User:
        """`user` as a `User`. Left out, it is the journal's default user, else on a local journal the OS user."""
        if user is None and self.default_user is None and self._database.is_networked:
            raise UsageError(
                f"The journal at {self.url} serves many machines, so it does not take the OS user for the caller. "
                "Pass user= (or by=), or give the journal a default_user."
            )
        return resolve_user(self.default_user if user is None else user)

    @property
    def witness(self) -> Witness | None:
        """The witness in force. `str` of it says where it is. A journal in memory has none unless it is given one."""
        return self._witnessing().witness

    def note(self, event: str, /, by: User | str | None = None, **facts: Any) -> None:
        """Record something that belongs to no thread in the journal's own log. `facts` is plain data."""
        self._note(event, f"user:{self.user(by).id}", facts)

    def notes(self, after: int = 0) -> Iterator[Record]:
        """The journal's own log past record `after`, oldest first, checked and decrypted. Each body is a `Noted`.

        :meta private:
        """
        return Notes(self._database, self._chain).since(after)

    def rows(self, collection: str, *, user: User | str | None = None, tenant_wide: bool = False) -> Rows:
        """A user's sealed rows of this name or, with `tenant_wide`, those of the user's whole tenant.

        :meta private:
        """
        name = checked_name(collection, "collection's name")
        return Rows(self._database, self._master, self._chain, *self._rows_owner(user, tenant_wide), name)

    def collections(self, *, user: User | str | None = None, tenant_wide: bool = False) -> list[Rows]:
        """All the collections of rows that a user, or a tenant, has. The oldest comes first.

        :meta private:
        """
        listed = self._database.collections(self._rows_owner(user, tenant_wide))
        return [rows for row in listed if (rows := reopen(self._database, self._master, self._chain, row))]

    def owners_of(self, collection: str) -> list[User]:
        """The users who have a collection of this name.

        :meta private:
        """
        return [
            User(row.owner, tenant=row.tenant)
            for row in self._database.collections()
            if row.owner != WHOLE_TENANT and row.label == label_of(self._chain, row.tenant, row.owner, collection)
        ]

    def head(self) -> str:
        """Where every chain ends now, signed, as text to keep elsewhere and give to `verify` later."""
        return rollbacks.write_heads(self._database, self._witnessing())

    def verify(self, head: str | None = None) -> Audit:
        """Check that no record was changed, moved or removed, and that all that was witnessed is still there."""
        database, witnessing = self._database, self._witnessing()
        kept = [] if head is None else rollbacks.read_heads(head, witnessing)
        report = _examine(database, self._master, self._chain)
        try:
            heads = witnessing.heads()
            found = [*rollbacks.find(database, witnessing, heads, "its witness"), *rollbacks.replaced(witnessing)]
        except JournalError as error:
            heads, found = [], []
            report.problems.append(Problem(str(error)))
        broken = {(p.tenant, p.owner, p.thread) for p in report.problems if p.thread}
        found += rollbacks.find(database, witnessing, kept, "the head that was kept")
        report.problems += [p for _, _, p in found if (p.tenant, p.owner, p.thread) not in broken]
        if witnessing.witness:
            report.witness = str(witnessing.witness)
            unseen = rollbacks.live_threads(database, witnessing)
            for seen in heads:
                unseen.pop(seen.slot, None)
            report.unwitnessed = sum(row.status in ("done", "paused", "stopped", "failed") for row in unseen.values())
            report.accepted = len({seen.slot for seen in heads if seen.era})
        return report

    def backup(self, path: str | os.PathLike[str]) -> Audit:
        """Copy a SQLite journal, even one in use, to a new file, and give the result of checking the copy.

        The copy has all that the journal had at one moment. It has neither the master key nor the witness.
        """
        target = Path(path).expanduser().absolute()
        if not isinstance(self._database, SqliteDatabase):
            raise UsageError(f"The journal at {self.url} is in Postgres. Back it up with pg_dump.")
        if taken := [file for file in (str(target), f"{target}-wal") if os.path.lexists(file)]:
            raise UsageError(f"{taken[0]} is there already. Give the backup a new name.")
        try:
            with whole_file(target, private=True, durable=True) as draft:
                self._database.copy_to(Path(draft.name))
                with closing(SqliteDatabase(Path(draft.name))) as copy:
                    return _examine(copy, self._master.of_copy(copy), self._chain)
        except OSError as error:
            raise JournalError(f"Cannot write {target}: {error.strerror}. Name another place for it.") from None

    def rotate_key(self, new_key: str | bytes | None = None, *, by: User | str | None = None) -> str:
        """Wrap the journal's keys with a new master key, and say where that key is.

        A stored key's successor is made, unless it is given, and stored in the same way. The successor of one
        from `keys=` or `LOCKGATE_KEY` must be given, here or in `LOCKGATE_NEW_KEY`, and so must any on Postgres.
        """
        database = self._database
        with database.transaction(durable=True):
            old = self._master.current()
            new = keystore.successor(old, new_key, may_make=not database.is_networked)
            if new.fingerprint != old.fingerprint:
                self._master.rewrap(new, self._chain)
                self.note("key rotated", by, old=old.fingerprint.hex(), new=new.fingerprint.hex())
        database.scrub("The key is rotated")
        return new.source

    def _rows_owner(self, user: User | str | None, tenant_wide: object) -> tuple[str, str]:
        if not isinstance(tenant_wide, bool):
            raise UsageError(f"tenant_wide must be True or False, not {tenant_wide!r}.")
        who = self.user(user)
        return who.tenant, WHOLE_TENANT if tenant_wide else who.id

    def _witnessing(self) -> Witnessing:
        now, under = settings.current(), self._under
        if under is None or under[0] is not now:
            witness = under[1].witness if under and under[0].witness == now.witness else None
            witness = self._named_witness or witness or (configured() if self._database.place else None)
            if under and under[1].witness and under[1].witness is not witness:
                under[1].witness.close()
            under = self._under = now, Witnessing(self._database, self._chain, witness)
        return under[1]

    def _settle(self) -> Witnessing:
        """Record the settings that the journal is about to run under, unless they are the last that it recorded."""
        witnessing = self._witnessing()
        assert self._under is not None
        if (now := self._under[0]) is not self._recorded:
            facts = now.facts() | {"witness": witnessing.witness and str(witnessing.witness)}
            if Notes(self._database, self._chain).latest(_SETTINGS) != facts:
                self._note(_SETTINGS, SYSTEM, facts, unless_latest=True)
            elif witnessing.witness and witnessing.latest(OWN_SLOT) is None:
                self._note(_SETTINGS, SYSTEM, facts)
            if place := witnessing.place:
                with or_warn("The journal's place is not witnessed."):
                    if not witnessing.heads(witnessing.id, of=place):
                        witnessing.put(Head(place, witnessing.id, 0, 0, 1, "", ""))
            self._recorded = now
        return witnessing

    def _note(self, event: str, actor: str, facts: Mapping[str, Any], *, unless_latest: bool = False) -> None:
        database, witnessing, notes = self._database, self._witnessing(), Notes(self._database, self._chain)
        had_notes, failure = database.length(OWN_LOG) > 0, None
        try:
            head = witnessing.latest(OWN_SLOT)
            if head is None:  # Sent ahead of the first note, so that a log with notes and no head is a lost witness.
                witnessing.put(witnessing.sign(OWN_SLOT, 0, OWN_LOG, 0, b""))
        except JournalError as error:
            head, failure = None, error

        def tell() -> None:
            with or_warn(_UNWITNESSED):
                if failure:
                    raise failure
                witnessing.put(witnessing.sign(OWN_SLOT, head.era if head else 0, OWN_LOG, row.seq, row.link))

        with database.transaction(durable=True):
            if unless_latest and notes.latest(event) == facts:  # Another process was first.
                return
            is_behind = head and witnessing.fault(head, None)
            if had_notes and witnessing.witness and not (head or failure):
                notes.append("witness found empty", SYSTEM, self.clock(), {"witness": str(witnessing.witness)})
            row = notes.append(event, actor, self.clock(), facts)
            if not is_behind:
                database.after_commit(tell)

    def _unlock(self, meta: Mapping[str, Any] | None, keys: keystore.Keys | None) -> tuple[Master, Chain]:
        database = self._database
        meta = meta or self._create(keystore.for_new_journal(keys, may_make=not database.is_networked))
        if (version := meta["format"]) != FORMAT_VERSION:
            raise JournalError(
                f"The journal at {database.where} has format {version}, and this Lockgate reads format "
                f"{FORMAT_VERSION}. Upgrade Lockgate. The journal was not changed."
            )
        master = Master(database, keys, meta.get("fingerprint", b""))
        if (chain_key := master.key.open(meta.get("chain_key", b""), CHAIN_CONTEXT)) is None:
            raise Tampered(f"The chain key of the journal at {database.where} was changed. Restore a backup.")
        return master, Chain(chain_key)

    def _create(self, master: MasterKey) -> dict[str, Any]:
        with self._database.transaction(durable=True):
            if meta := self._database.meta():  # Another process was first.
                return meta
            meta = {
                "format": FORMAT_VERSION,
                "fingerprint": master.fingerprint,
                "chain_key": master.new_key(CHAIN_CONTEXT),
            }
            self._database.create(meta)
            return meta


def resolve_user(user: User | str | None) -> User:
    """`user` as a `User`. None means the OS user."""
    if user is None:
        try:
            return User(getpass.getuser())
        except (KeyError, OSError):  # Containers often run as a number with no name.
            return User(f"uid-{os.getuid()}")
    return user if isinstance(user, User) else User(user)


def _examine(database: Database, master: Master, chain: Chain) -> Audit:
    report = audit(database, master, chain)
    if damage := database.damage():
        report.problems.append(Problem(f"the file is damaged ({damage}). Restore it from a backup"))
    return report


def _database_at(url: str, create: bool) -> Database:
    if urls.is_postgres(url):
        from lockgate.journal.postgres import PostgresDatabase

        return PostgresDatabase(url)
    path = urls.path_of(url)
    if not create and not (path and os.path.isfile(path) and os.path.getsize(path)):
        raise _no_journal(path or url)
    return SqliteDatabase(path)


def _no_journal(where: object) -> JournalError:
    return JournalError(f"There is no journal at {where}. Run an agent first, or check the journal's URL.")
