"""Assistants: a served graph with a config and a context. Each graph comes with one, and users make their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from lockgate.core.errors import did_you_mean
from lockgate.core.users import User
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.access.accounts import SERVER
from lockgate.server.access.roles import audiences_of
from lockgate.server.flows.library import Library, assisted_by
from lockgate.server.refusals import Conflict, NotFound, TooMany
from lockgate.server.running.sizes import check_size
from lockgate.server.tables import FLOWS
from lockgate.server.targets import Target

MOST_PER_USER, MOST_VERSIONS = 500, 50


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
    """`now` is the version in use, and `newest` the last one's number. One that comes with a graph has no `owner`."""

    id: str
    owner: User | None
    created: float
    now: Version
    newest: int = 1


class Assistants:
    """A user sees the graphs' assistants, their own, and those shared with them. An id means the first of these.

    An assistant's card holds only the version in use, so that lists do not read the others. An id that was once
    shared stays its owner's: others' programs still name it, and must not come to run a stranger's config.
    """

    def __init__(self, journal: Journal, targets: Mapping[str, Target], library: Library) -> None:
        self._library = library
        self._journal, self._cards = journal, journal.cards("assistants")
        self._versions, self._shares = journal.cards("assistant_versions"), journal.cards("assistant_shares")
        self._claims = journal.cards("assistant_claims")
        self._built_in: dict[str, Assistant] = {}
        for name, target in targets.items():
            only = Version(name, name, journal.clock(), 1, target.description, metadata={"created_by": "system"})
            assistant = Assistant(target.assistant_id, None, only.created, only)
            self._built_in[name] = self._built_in[assistant.id] = assistant

    def find(self, id: str, user: User) -> Assistant | None:
        """An assistant by its id, or by the name of the graph that it comes with. A stored flow comes with two."""
        if id.startswith(FLOWS):
            return self._of_flow(id, user)
        found = self._built_in.get(id) or self._own(id, user)
        return found or ((share := self._shares.get(_shared_id(id, user))) and self._shared(share, user))

    def get(self, id: str, user: User) -> Assistant:
        """`find`, for one that must be there."""
        if found := self.find(id, user):
            return found
        names = list(dict.fromkeys(one.now.graph_id for one in self._built_in.values()))
        fix = f" Try {names[0]!r}." if names and not id.startswith(FLOWS) else f" A stored flow is '{FLOWS}ID'."
        raise NotFound(f"You have no assistant {id!r}.{did_you_mean(id, names) or fix}")

    def of(self, user: User) -> list[Assistant]:
        """All that a user sees."""
        shared = filter(None, (self._shared(share, user) for share in self._shares.of(user.tenant)))
        own = map(_assistant, self._cards.of(user.tenant, user.id))
        return list({one.id: one for one in (*shared, *own, *self._built_in.values())}.values())

    def versions(self, assistant: Assistant) -> list[Version]:
        """Those that are kept, the oldest first."""
        if (owner := assistant.owner) is None:
            return [assistant.now]
        cards = (self._versions.get(_version_id(assistant.id, owner, number)) for number in _kept(assistant))
        return [Version(**card.data) for card in cards if card]

    def version(self, id: str, owner: User, number: int) -> Version:
        """One version of a user's own assistant."""
        if card := self._versions.get(_version_id(id, owner, number)):
            return Version(**card.data)
        raise NotFound(f"Assistant {id!r} has no version {number}. The last {MOST_VERSIONS} are kept.")

    def create(self, id: str, owner: User, version: Version) -> Assistant:
        """Make an assistant that only its owner sees."""
        assistant = Assistant(id, owner, version.created, version)
        if len(self._cards.of(owner.tenant, owner.id)) >= MOST_PER_USER:
            raise TooMany(f"You have {MOST_PER_USER} assistants, which is the limit. Delete some.", 60)
        with self._journal.annex.transaction(_id(id, owner)):
            if id in self._built_in or not self._cards.add(_card(assistant, owner)):
                raise Conflict(f"You have an assistant {id!r} already. Use another id, or if_exists='do_nothing'.")
            self._keep(id, owner, version)
        return assistant

    def revise(self, id: str, owner: User, changes: Mapping[str, Any]) -> Assistant:
        """Save a new version, and put it in use. The oldest are dropped in time."""
        with self._journal.annex.transaction(_id(id, owner)):
            old = self.get(id, owner)
            new = replace(old.now, **changes, number=old.newest + 1, created=self._journal.clock())
            self._cards.put(_card(assistant := old._replace(now=new, newest=new.number), owner))
            self._keep(id, owner, new)
        return assistant

    def use_version(self, id: str, owner: User, number: int) -> Assistant:
        """Put an earlier version in use, or a later one."""
        with self._journal.annex.transaction(_id(id, owner)):
            assistant = self.get(id, owner)._replace(now=self.version(id, owner, number))
            self._cards.put(_card(assistant, owner))
        return assistant

    def remove(self, id: str, owner: User) -> None:
        """Delete an assistant. Its threads stay."""
        self.share(id, owner, [])
        with self._journal.annex.transaction(_id(id, owner)):
            for number in _kept(assistant) if (assistant := self._own(id, owner)) else ():
                self._versions.remove(_version_id(id, owner, number))
            self._cards.remove(_id(id, owner))

    def audiences(self, id: str, owner: User) -> list[str]:
        """With whom an assistant is shared."""
        share = self._shares.get(_shared_id(id, owner))
        return list(share.data["audiences"]) if share and share.owner.id == owner.id else []

    def share(self, id: str, owner: User, audiences: Sequence[str]) -> None:
        """Let exactly these users and roles of the owner's tenant see and run an assistant."""
        with self._journal.annex.transaction(key := _shared_id(id, owner), durable=True):
            if (share := self._shares.get(key)) is None or share.owner.id != owner.id:
                if not audiences:
                    return
                # The claim is the server's, so that it outlasts even the erasure of the user who made it.
                if not self._claims.add(Card(key, User(SERVER.id, tenant=owner.tenant), {})):
                    raise Conflict(
                        f"Another user shares an assistant with the id {id!r}, or once did. "
                        "Make yours anew, with another."
                    )
            self._shares.put(Card(key, owner, {"id": id, "audiences": list(audiences)}))

    def unshare_with(self, user: User) -> None:
        """Take a user's name off every assistant that is shared with it."""
        name = f"user:{user.id}"
        for share in self._shares.of(user.tenant):
            if name in share.data["audiences"]:
                with self._journal.annex.transaction(share.id, durable=True):
                    id, owner = share.data["id"], share.owner
                    self.share(id, owner, [one for one in self.audiences(id, owner) if one != name])

    def _keep(self, id: str, owner: User, version: Version) -> None:
        self._versions.put(Card(_version_id(id, owner, version.number), owner, asdict(version)))
        self._versions.remove(_version_id(id, owner, version.number - MOST_VERSIONS))

    def _of_flow(self, id: str, user: User) -> Assistant | None:
        try:
            ref = assisted_by(id)
            flow = self._library.flow(ref or id.removeprefix(FLOWS), user, "edit" if ref else "view")
        except NotFound:
            return None
        if ref:
            now = Version(flow.assistant, "Assistant", flow.created, description=f"Edits the flow {flow.name}.")
            return Assistant(flow.assistant, None, flow.created, now)
        now = Version(flow.graph, flow.name, flow.updated, flow.version, flow.description)
        return Assistant(flow.graph, None, flow.created, now, flow.version)

    def _own(self, id: str, owner: User) -> Assistant | None:
        card = self._cards.get(_id(id, owner))
        return _assistant(card) if card else None

    def _shared(self, share: Card, user: User) -> Assistant | None:
        is_for_user = not set(share.data["audiences"]).isdisjoint(audiences_of(user))
        return self._own(share.data["id"], share.owner) if is_for_user else None


def _id(id: str, owner: User) -> str:
    return f"{owner.tenant}\n{owner.id}\n{id}"


def _version_id(id: str, owner: User, number: int) -> str:
    return f"{_id(id, owner)}\n{number}"


def _shared_id(id: str, user: User) -> str:
    return f"{user.tenant}\n{id}"


def _kept(assistant: Assistant) -> range:
    return range(1, assistant.newest + 1)[-MOST_VERSIONS:]


def _card(assistant: Assistant, owner: User) -> Card:
    check_size("An assistant", now := asdict(assistant.now))
    data = {"id": assistant.id, "created": assistant.created, "now": now, "newest": assistant.newest}
    return Card(_id(assistant.id, owner), owner, data)


def _assistant(card: Card) -> Assistant:
    data = card.data
    return Assistant(data["id"], card.owner, data["created"], Version(**data["now"]), data["newest"])
