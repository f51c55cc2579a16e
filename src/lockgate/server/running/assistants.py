"""Assistants: a served graph with a config and a context. Each graph comes with one, and users make their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from lockgate.core.errors import did_you_mean
from lockgate.core.users import User
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.access.roles import audiences_of
from lockgate.server.refusals import Conflict, NotFound, TooLarge, TooMany
from lockgate.server.shapes import to_json
from lockgate.server.targets import Target

MOST_PER_USER, MOST_VERSIONS, MOST_BYTES = 500, 50, 200_000


@dataclass(frozen=True, slots=True)
class Version:
    """An assistant as it was saved once."""

    graph_id: str
    name: str
    created: float
    number: int = 1
    description: str | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)


class Assistant(NamedTuple):
    """`now` is the version in use. One that comes with a graph has no `owner`."""

    id: str
    owner: User | None
    created: float
    now: Version
    versions: Sequence[Version]


class Assistants:
    """A user sees the graphs' assistants, their own, and those shared with them. An id means the first of these."""

    def __init__(self, journal: Journal, targets: Mapping[str, Target]) -> None:
        self._journal, self._cards, self._shares = journal, journal.cards("assistants"), journal.cards("offers")
        self._built_in: dict[str, Assistant] = {}
        for name, target in targets.items():
            only = Version(name, name, journal.clock(), 1, target.description, metadata={"created_by": "system"})
            assistant = Assistant(target.assistant_id, None, only.created, only, [only])
            self._built_in[name] = self._built_in[assistant.id] = assistant

    def find(self, id: str, user: User) -> Assistant | None:
        """An assistant by its id, or by the name of the graph that it comes with."""
        found = self._built_in.get(id) or self._own(id, user)
        return found or ((share := self._shares.get(f"{user.tenant}\n{id}")) and self._shared(share, user))

    def get(self, id: str, user: User) -> Assistant:
        """`find`, for one that must be there."""
        if found := self.find(id, user):
            return found
        names = list(dict.fromkeys(one.now.graph_id for one in self._built_in.values()))
        raise NotFound(f"You have no assistant {id!r}.{did_you_mean(id, names) or f' Try {names[0]!r}.'}")

    def of(self, user: User) -> list[Assistant]:
        """All that a user sees."""
        shared = filter(None, (self._shared(share, user) for share in self._shares.of(user.tenant)))
        own = map(_assistant, self._cards.of(user.tenant, user.id))
        return list({one.id: one for one in (*shared, *own, *self._built_in.values())}.values())

    def create(self, id: str, owner: User, version: Version) -> Assistant:
        """Make an assistant that only its owner sees."""
        assistant = Assistant(id, owner, version.created, version, [version])
        if len(self._cards.of(owner.tenant, owner.id)) >= MOST_PER_USER:
            raise TooMany(f"You have {MOST_PER_USER} assistants, which is the limit. Delete some.", 60)
        if id in self._built_in or not self._cards.add(_card(assistant, owner)):
            raise Conflict(f"You have an assistant {id!r} already. Use another id, or if_exists='do_nothing'.")
        return assistant

    def revise(self, id: str, owner: User, changes: Mapping[str, Any]) -> Assistant:
        """Save a new version, and put it in use. The oldest are dropped in time."""
        with self._journal.annex.transaction(_id(id, owner)):
            old = self.get(id, owner)
            new = replace(old.now, **changes, number=old.versions[-1].number + 1, created=self._journal.clock())
            assistant = old._replace(now=new, versions=[*old.versions, new][-MOST_VERSIONS:])
            self._cards.put(_card(assistant, owner))
        return assistant

    def use_version(self, id: str, owner: User, number: int) -> Assistant:
        """Put an earlier version in use, or a later one."""
        with self._journal.annex.transaction(_id(id, owner)):
            old = self.get(id, owner)
            for version in old.versions:
                if version.number == number:
                    self._cards.put(_card(assistant := old._replace(now=version), owner))
                    return assistant
        raise NotFound(f"Assistant {id!r} has no version {number}. The last {MOST_VERSIONS} are kept.")

    def remove(self, id: str, owner: User) -> None:
        """Delete an assistant. Its threads stay."""
        if self.audiences(id, owner):
            self.share(id, owner, [])
        self._cards.remove(_id(id, owner))

    def audiences(self, id: str, owner: User) -> list[str]:
        """With whom an assistant is shared."""
        share = self._shares.get(f"{owner.tenant}\n{id}")
        return list(share.data["with"]) if share and share.owner.id == owner.id else []

    def share(self, id: str, owner: User, audiences: Sequence[str]) -> None:
        """Let exactly these users and roles of the owner's tenant see and run an assistant."""
        with self._journal.annex.transaction(key := f"{owner.tenant}\n{id}", durable=True):
            if (share := self._shares.get(key)) and share.owner.id != owner.id:
                raise Conflict(f"Another user shares an assistant with the id {id!r}. Make yours anew, with another.")
            if audiences:
                self._shares.put(Card(key, owner, {"id": id, "with": list(audiences)}))
            else:
                self._shares.remove(key)

    def _own(self, id: str, owner: User) -> Assistant | None:
        card = self._cards.get(_id(id, owner))
        return _assistant(card) if card else None

    def _shared(self, share: Card, user: User) -> Assistant | None:
        is_for_user = not set(share.data["with"]).isdisjoint(audiences_of(user))
        return self._own(share.data["id"], share.owner) if is_for_user else None


def _id(id: str, owner: User) -> str:
    return f"{owner.tenant}\n{owner.id}\n{id}"


def _card(assistant: Assistant, owner: User) -> Card:
    if (size := len(to_json(assistant.now))) > MOST_BYTES:
        raise TooLarge(f"An assistant can take {MOST_BYTES:,} bytes, and this takes {size:,}. Shorten its config.")
    versions = [asdict(version) for version in assistant.versions]
    data = {"id": assistant.id, "created": assistant.created, "now": assistant.now.number, "versions": versions}
    return Card(_id(assistant.id, owner), owner, data)


def _assistant(card: Card) -> Assistant:
    versions = [Version(**data) for data in card.data["versions"]]
    now = next(version for version in versions if version.number == card.data["now"])
    return Assistant(card.data["id"], card.owner, card.data["created"], now, versions)
