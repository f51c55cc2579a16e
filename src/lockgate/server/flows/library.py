"""Projects and the flows in them, and who may do what with each.

All of a project is its owner's, whoever added it, and goes when they are erased.
"""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, Literal, TypeAlias, TypeVar, get_args

from lockgate.core.users import User
from lockgate.journal.cards import Card
from lockgate.journal.journal import Journal
from lockgate.server.access.accounts import SERVER
from lockgate.server.access.roles import audiences_of, permissions_of
from lockgate.server.refusals import Conflict, Forbidden, NotFound, TooMany
from lockgate.server.tables import FLOWS

Level: TypeAlias = Literal["view", "run", "edit"]
Access: TypeAlias = Level | Literal["own"]
"""Each includes those before it."""

MOST_PROJECTS, MOST_FLOWS, MOST_ENDPOINTS = 100, 2_000, 10_000
ENDPOINT = r"[A-Za-z0-9_-]{1,64}"

_RANKS: tuple[Access, ...] = (*get_args(Level), "own")
_ASSISTANT = ":assistant"


@dataclass(frozen=True, slots=True)
class FlowProject:
    """`shares` gives a level to each audience, for all its flows."""

    kind: ClassVar[str] = "project"

    id: str
    owner: User
    name: str
    description: str
    created: float
    shares: Mapping[str, Level] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class StoredFlow:
    """What is known of a flow without opening it. `uses` is what its latest `version` calls its sub-flows."""

    kind: ClassVar[str] = "flow"

    id: str
    owner: User
    project: str
    created: float
    updated: float = 0
    name: str = ""
    description: str = ""
    version: int = 0
    uses: Sequence[str] = ()
    endpoint: str | None = None
    shares: Mapping[str, Level] = field(default_factory=dict)

    @property
    def graph(self) -> str:
        """The name of its graph and of its assistant, in all its versions."""
        return FLOWS + self.id

    @property
    def assistant(self) -> str:
        """The same for the Assistant that edits it."""
        return self.graph + _ASSISTANT


def assisted_by(graph: str | None) -> str | None:
    """The flow, if this names the Assistant of one."""
    is_one = graph and graph.startswith(FLOWS) and graph.endswith(_ASSISTANT)
    return graph[len(FLOWS) : -len(_ASSISTANT)] if graph and is_one else None


Kept = TypeVar("Kept", FlowProject, StoredFlow)


class Library:
    """What a user has no access to does not exist for them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._projects, self._flows = journal.cards("flow_projects"), journal.cards("flows")
        self._endpoints = journal.cards("flow_endpoints")
        self._tallies = journal.cards("flow_endpoint_tallies")

    def changing(self, user: User) -> AbstractContextManager[None]:
        """The transaction in which anything of a user's tenant is read in order to be changed."""
        return self._journal.annex.transaction(f"flows {user.tenant}", durable=True)

    def access(self, kept: FlowProject | StoredFlow, user: User) -> Access | None:
        """The most that a user may do with something, within what their roles permit."""
        if kept.owner.tenant != user.tenant:
            return None
        if kept.owner.id == user.id:
            return _within_roles(["own"], user)
        project = self._projects.get(kept.project) if isinstance(kept, StoredFlow) else None
        return _shared(user, kept.shares, project.data["shares"] if project else {})

    def allows(self, kept: FlowProject | StoredFlow, user: User, need: Access) -> bool:
        """Whether a user has that much access to something."""
        return _covers(self.access(kept, user), need)

    def project(self, id: str, user: User, need: Access = "view") -> FlowProject:
        """A project, if the user has that much access to it."""
        card = self._projects.get(id)
        return self._allowed(card and FlowProject(card.id, card.owner, **card.data), "project", id, user, need)

    def flow(self, ref: str, user: User, need: Access = "view") -> StoredFlow:
        """A flow by its id or its endpoint name, if the user has that much access to it."""
        return self._allowed(self.find(ref) or self._at(ref, user), "flow", ref, user, need)

    def find(self, id: str) -> StoredFlow | None:
        """A flow, whoever may see it."""
        card = self._flows.get(id)
        return _flow(card) if card else None

    def projects(self, user: User) -> list[FlowProject]:
        """Those that a user sees, the oldest first."""
        found = (FlowProject(card.id, card.owner, **card.data) for card in self._projects.of(user.tenant))
        return sorted((one for one in found if self.access(one, user)), key=lambda one: (one.created, one.id))

    def flows(self, user: User, project: str | None = None, need: Access = "view") -> list[StoredFlow]:
        """Those to which a user has that much access, the last saved first."""
        found = map(_flow, self._flows.of(user.tenant)) if project is None else self.flows_in(project)
        return sorted((one for one in found if self.allows(one, user, need)), key=lambda one: (-one.updated, one.id))

    def flows_in(self, project: str) -> list[StoredFlow]:
        """A project's flows, whoever may see them."""
        card = self._projects.get(project)
        return [one for one in self.owned_by(card.owner) if one.project == project] if card else []

    def owned_by(self, user: User) -> list[StoredFlow]:
        """The flows in a user's own projects."""
        return list(map(_flow, self._flows.of(user.tenant, user.id)))

    def add_project(self, owner: User, name: str, description: str = "", id: str | None = None) -> FlowProject:
        """Make a project that only its owner sees."""
        with self.changing(owner):
            if len(self._projects.of(owner.tenant, owner.id)) >= MOST_PROJECTS:
                raise TooMany(f"You have {MOST_PROJECTS} projects, which is the limit. Delete some.", 60)
            return self.put(FlowProject(id or str(uuid.uuid4()), owner, name, description, self._journal.annex.now()))

    def home_of(self, user: User) -> FlowProject:
        """The project for those of a user's flows that name none."""
        with self.changing(user):
            if self._projects.get(id := str(uuid.uuid5(uuid.NAMESPACE_OID, self._mark(user)))) is None:
                self.add_project(user, "My flows", id=id)
            return self.project(id, user, "edit")

    def new_flow(self, project: FlowProject) -> StoredFlow:
        """A flow with no version, which is not stored yet."""
        if len(self._flows.of(project.owner.tenant, project.owner.id)) >= MOST_FLOWS:
            raise TooMany(f"{project.owner.id!r} has {MOST_FLOWS:,} flows, which is the limit. Delete some.", 60)
        return StoredFlow(str(uuid.uuid4()), project.owner, project.id, self._journal.annex.now())

    def put(self, kept: Kept) -> Kept:
        """Store a change. Call it while `changing`."""
        data = {each.name: getattr(kept, each.name) for each in fields(kept) if each.name not in ("id", "owner")}
        (self._flows if isinstance(kept, StoredFlow) else self._projects).put(Card(kept.id, kept.owner, data))
        return kept

    def remove(self, kept: FlowProject | StoredFlow) -> None:
        """Drop a card, and nothing that depends on it."""
        (self._flows if isinstance(kept, StoredFlow) else self._projects).remove(kept.id)

    def set_endpoint(self, flow: StoredFlow, name: str | None, by: User) -> StoredFlow:
        """Let callers name a flow by this, in place of its id. Call it while `changing`.

        Programs go on calling a name that was given up, so only its first owner can give it to another flow.
        """
        if name is not None and name != flow.endpoint:
            claim, mark = self._endpoints.get(key := f"{flow.owner.tenant}\n{name}"), self._mark(flow.owner)
            is_free = claim is None or claim.data["flow"] == flow.id or claim.data["owner"] == self._mark(by) == mark
            if self._at(name, flow.owner) or not is_free:
                raise Conflict(f"The endpoint name {name!r} is in use, or was once another user's. Choose another.")
            if claim is None:
                self._count_claim(flow.owner)
            self._endpoints.put(Card(key, User(SERVER.id, tenant=flow.owner.tenant), {"owner": mark, "flow": flow.id}))
        return self.put(replace(flow, endpoint=name))

    def unshare_with(self, user: User) -> None:
        """Take a user's name off every project and flow."""
        name = f"user:{user.id}"
        with self.changing(user):
            for cards in (self._projects, self._flows):
                for card in cards.of(user.tenant):
                    if name in (shares := card.data["shares"]):
                        rest = {audience: level for audience, level in shares.items() if audience != name}
                        cards.put(card._replace(data={**card.data, "shares": rest}))

    def _count_claim(self, owner: User) -> None:
        tally = self._tallies.get(mark := self._mark(owner))
        if (count := tally.data["names"] if tally else 0) >= MOST_ENDPOINTS:
            raise Conflict(f"{owner.id!r} has had {MOST_ENDPOINTS:,} endpoint names, which is the limit. Reuse one.")
        self._tallies.put(Card(mark, owner, {"names": count + 1}))

    def _at(self, endpoint: str, user: User) -> StoredFlow | None:
        claim = self._endpoints.get(f"{user.tenant}\n{endpoint}")
        flow = self.find(claim.data["flow"]) if claim else None
        return flow if flow and flow.endpoint == endpoint else None

    def _mark(self, user: User) -> str:
        return self._journal.derive_id("flows", user.tenant, user.id)

    def _allowed(self, kept: Kept | None, kind: str, ref: str, user: User, need: Access) -> Kept:
        if kept is None or (access := self.access(kept, user)) is None:
            raise NotFound(f"You have no {kind} {ref[:100]!r}. GET /{kind}s lists yours.")
        if not _covers(access, need):
            fix = "Only its owner may, as an editor." if need == "own" else f"Ask its owner, or an admin, for {need!r}."
            raise Forbidden(f"You may {access} the {kind} {kept.name!r}, which is not enough for this. {fix}")
        return kept


def _flow(card: Card) -> StoredFlow:
    return StoredFlow(card.id, card.owner, **card.data)


def _covers(access: Access | None, need: Access) -> bool:
    return access is not None and _RANKS.index(access) >= _RANKS.index(need)


def _shared(user: User, *shares: Mapping[str, Level]) -> Access | None:
    levels: list[Access] = [one[name] for one in shares for name in audiences_of(user) if name in one]
    return _within_roles(levels, user) if levels else None


def _within_roles(given: Sequence[Access], user: User) -> Access:
    may = permissions_of(user)
    most: Access = "own" if "edit" in may else "run" if "run" in may else "view"
    return min(max(given, key=_RANKS.index), most, key=_RANKS.index)
