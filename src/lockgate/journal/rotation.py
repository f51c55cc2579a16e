"""Changes a journal's master key, and lets every process that has the journal open follow."""

from __future__ import annotations

from lockgate.core.errors import Tampered
from lockgate.journal import keys as keystore
from lockgate.journal.database import Database, ThreadRow
from lockgate.journal.row_tables import CollectionRow
from lockgate.journal.sealing import Chain, MasterKey, Row

CHAIN_CONTEXT = b"chain"


class Master:
    """The journal's master key, whichever that is now. It is looked for among `keys` again after a rotation."""

    def __init__(self, database: Database, keys: keystore.Keys | None, fingerprint: bytes) -> None:
        self._database, self._keys = database, keys
        self._next: MasterKey | None = None
        self.key = keystore.for_journal(keys, fingerprint, database.where)

    def of_copy(self, database: Database) -> Master:
        """The master key of a copy of this journal."""
        return Master(database, self.current().secret, database.wrapping()[0])

    def current(self) -> MasterKey:
        """The key to wrap with. It stays so until the end of the transaction that this is called in."""
        return self._find(self._database.wrapping()[0])

    def unwrap(self, row: ThreadRow, context: bytes) -> bytes | None:
        """A thread's key, or None if it was destroyed or changed. `row` may be from before a rotation."""
        if (key := self.key.open(row.key, context)) is not None:
            return key
        fingerprint, wrapped = self._database.wrapping(row.id)
        return self._find(fingerprint).open(wrapped, context)

    def rewrap(self, new: MasterKey, chain: Chain) -> None:
        """Wrap the chain key, and that of every thread and collection, with `new`. Call it in a transaction."""
        database, old = self._database, self.current()
        if (chain_key := old.open((database.meta() or {}).get("chain_key", b""), CHAIN_CONTEXT)) is None:
            raise Tampered(f"The chain key of the journal at {database.where} was changed. Restore a backup.")
        database.set_meta("chain_key", new.seal(chain_key, CHAIN_CONTEXT))
        database.set_meta("fingerprint", new.fingerprint)
        for row in database.threads():
            if (key := old.open(row.key, context := genesis(chain, row))) is not None:
                database.set_key(row.id, new.seal(key, context))
        for collection in database.collections():
            if (key := old.open(collection.key, context := collection_context(chain, collection))) is not None:
                database.set_collection_key(collection.id, new.seal(key, context))
        self._next = new

    def _find(self, fingerprint: bytes) -> MasterKey:
        key = self.key
        if key.fingerprint != fingerprint:
            known = self._next if self._next and self._next.fingerprint == fingerprint else None
            key = self.key = known or keystore.for_journal(self._keys, fingerprint, self._database.where)
        return key


def collection_context(chain: Chain, row: CollectionRow) -> bytes:
    """Binds a collection's key to its owner and name."""
    return chain.sign("collection key", row.id, row.tenant, row.owner, row.label)


def erasure_of(database: Database, chain: Chain, row: ThreadRow) -> Row | None:
    """A thread's last record, if that is sound and says that the thread was erased."""
    seq = database.length(row.id)
    last = next(database.rows(row.id, seq), None)
    before = genesis(chain, row) if seq == 1 else database.link(row.id, seq - 1)
    return (
        last if last and last.kind == "erased" and isinstance(before, bytes) and chain.follows(before, last) else None
    )


def genesis(chain: Chain, row: ThreadRow) -> bytes:
    """The link before a thread's first record. It binds the records, and the thread's key, to the owner."""
    return chain.sign("thread", row.id, row.tenant, row.owner, row.name)
