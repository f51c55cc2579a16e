"""One user's items in Redis. Importing this needs the `redis` extra.

Each item is a string with its own expiry. One hash has the stamp of each, and the sealed head that vouches for them
as in the journal. An item that is listed there and is gone counts as removed, since Redis may expire or evict it.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from lockgate.core.errors import LockgateError, Tampered, UsageError
from lockgate.core.extras import needs_extra
from lockgate.journal.row_sealing import Manifest, Seal, new_stamp
from lockgate.journal.rows import Rows
from lockgate.memory.backend import Backend, Changes, from_row, row_key, to_row
from lockgate.memory.entries import Address, Entry

with needs_extra("redis", "A store in Redis"):
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

_HEAD = b"head"
_PATIENCE_SECONDS = 10


class RedisUnavailable(LockgateError, ConnectionError):
    """Redis cannot be reached, or refuses a command."""


class Server:
    """The connections to one Redis. `where` is its URL without the password."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self.client: Any = redis.Redis.from_url(
                url,
                socket_timeout=_PATIENCE_SECONDS,
                socket_connect_timeout=_PATIENCE_SECONDS,
                retry=Retry(NoBackoff(), 1),
            )
            self.client.connection_pool.connection_kwargs["decode_responses"] = False
            self.client.connection_pool.connection_class(**self.client.connection_pool.connection_kwargs)
        except (AttributeError, TypeError, ValueError, redis.RedisError):  # Their messages may quote the password.
            raise UsageError(
                "That is not a URL of Redis. Write redis://host:6379/0, rediss://... or unix:///path, with only "
                "redis-py's options after a '?', and percent-encode the password."
            ) from None
        self.where = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        weakref.finalize(self, self.client.connection_pool.disconnect)

    def close(self) -> None:
        """Close every connection."""
        self.client.connection_pool.disconnect()

    @contextmanager
    def use(self) -> Iterator[Any]:
        """The client, whose errors come to say what to do."""
        try:
            yield self.client
        except redis.RedisError as error:
            if str(error).startswith("WRONGTYPE"):
                raise self.tampered("a key holds something else") from None
            raise RedisUnavailable(
                f"Cannot use Redis at {self.where}: {str(error).rstrip('.')}. "
                "Check that it is up and takes writes, and the URL's host, user and password."
            ) from None

    def tampered(self, problem: str) -> Tampered:
        """The error for data that is not as it was written."""
        return Tampered(
            f"A user's items in Redis at {self.where} cannot be trusted: {problem}. "
            "Restore Redis from a backup, or remove them with `lockgate memory forget --all`."
        )


class InRedis(Backend):
    """`rows` holds no item, only the key."""

    is_slow = True

    def __init__(self, server: Server, rows: Rows) -> None:
        self._server, self._rows = server, rows
        self._seal: Seal | None = None
        self._manifest = Manifest(Seal(b""))
        self._head: bytes | None = None
        self._is_current = False
        self._entries: dict[bytes, Entry] = {}
        self._evicted: set[bytes] = set()
        self._last_expiry = 0.0

    def changes(self) -> Changes:
        if (seal := self._rows.seal(create=False)) is not self._seal:
            self._start_over(seal)
        if seal is None:
            return self._take(dict.fromkeys(self._manifest.changed))
        with self._server.use() as client:
            while (head := client.hget(self._name(), _HEAD)) != self._head or not self._is_current:
                self._is_current = False
                listed = client.hgetall(self._name())
                if listed.pop(_HEAD, None) != head:
                    continue
                self._manifest.replace(listed)
                slots = [slot for slot in self._manifest.changed if slot in listed]
                bodies = dict(zip(slots, client.mget([*map(self._name, slots)]) if slots else (), strict=True))
                if client.hget(self._name(), _HEAD) == head:  # Else the bodies may be those of a later write.
                    return self._accept(seal, head, bodies)
        return {}

    def commit(self, changes: Changes, now: float, old: Callable[[Address], Entry | None]) -> Changes | None:
        if (seal := self._rows.seal(create=True)) is not self._seal or seal is None:
            return None
        manifest, stamp = self._manifest, new_stamp()
        slots: dict[bytes, Entry | None] = dict.fromkeys(self._evicted)
        slots |= {seal.slot(row_key(address)): entry for address, entry in changes.items()}
        bodies = {slot: seal.close(to_row(entry), slot + stamp) for slot, entry in slots.items() if entry}
        last = self._last_expiry_after(slots)
        self._is_current = False
        manifest.update({slot: stamp if slot in bodies else None for slot in slots})
        head = seal.close(manifest.digest, _HEAD)
        with self._server.use() as client, client.pipeline() as pipe:
            pipe.watch(name := self._name())
            if pipe.hget(name, _HEAD) != self._head:
                return None
            pipe.multi()
            for slot, entry in slots.items():
                if entry:
                    pipe.set(self._name(slot), bodies[slot], px=_milliseconds(entry.expires_at - now))
                else:
                    pipe.delete(self._name(slot)).hdel(name, slot)
            pipe.hset(name, mapping={_HEAD: head, **dict.fromkeys(bodies, stamp)})
            pipe.pexpire(name, life) if (life := _milliseconds(last - now)) else pipe.persist(name)
            try:
                pipe.execute()
            except redis.WatchError:
                return None
        self._take(slots)
        self._evicted, self._last_expiry = set(), last
        self._head, self._is_current = head, True
        return changes

    def clear(self) -> None:
        self._start_over(self._rows.seal(create=False))
        if self._seal is not None:
            with self._server.use() as client:
                client.delete(self._name(), *client.scan_iter(f"{self._name()}:*", count=1000))
        self._rows.drop()

    def _start_over(self, seal: Seal | None) -> None:
        self._seal, self._manifest, self._is_current = seal, Manifest(seal or Seal(b"")), False
        self._manifest.changed = dict.fromkeys(self._entries)

    def _name(self, slot: bytes | None = None) -> str:
        """The Redis key of the user's hash, or of an item."""
        name = f"lockgate:{self._manifest.seal.slot('').hex()}"
        return name if slot is None else f"{name}:{slot.hex()}"

    def _accept(self, seal: Seal, head: bytes | None, bodies: Mapping[bytes, bytes | None]) -> Changes:
        manifest = self._manifest
        if manifest.digest != (0 if head is None else seal.open(head, _HEAD)):
            raise self._server.tampered("their list was changed")
        slots: dict[bytes, Entry | None] = dict.fromkeys(manifest.changed)
        for slot, body in bodies.items():
            if body is not None:
                if (row := seal.open(body, slot + manifest.stamps[slot])) is None:
                    raise self._server.tampered("an item is not the one that was written")
                slots[slot] = from_row(row)
        changes = self._take(slots)
        self._evicted = manifest.stamps.keys() - self._entries.keys()
        self._last_expiry = max((entry.expires_at for entry in self._entries.values()), default=0.0)
        self._head, self._is_current = head, True
        return changes

    def _last_expiry_after(self, slots: Mapping[bytes, Entry | None]) -> float:
        """When the last item expires once these are written. Most writes need no look at the others to tell."""
        last = max((entry.expires_at for entry in slots.values() if entry), default=0.0)
        if all(self._entries[slot].expires_at < self._last_expiry for slot in slots if slot in self._entries):
            return max(last, self._last_expiry)
        for slot, entry in self._entries.items():
            if last >= self._last_expiry:
                break
            if slot not in slots:
                last = max(last, entry.expires_at)
        return last

    def _take(self, slots: Mapping[bytes, Entry | None]) -> Changes:
        changes: dict[Address, Entry | None] = {old.address: None for s in slots if (old := self._entries.pop(s, None))}
        self._entries |= {slot: entry for slot, entry in slots.items() if entry}
        self._manifest.changed = {}
        return changes | {entry.address: entry for entry in slots.values() if entry}


def _milliseconds(seconds: float) -> int | None:
    return None if seconds == math.inf else max(1, math.ceil(seconds * 1000))
