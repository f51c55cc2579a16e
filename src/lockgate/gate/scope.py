"""Where in a run the present code stands: which task, for which agent, having read what."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

from lockgate.core.labels import CLEAN, Labels
from lockgate.core.requests import Request
from lockgate.isolation.halt import Halted
from lockgate.journal.codec import Codec
from lockgate.journal.records import Body, Label

if TYPE_CHECKING:
    from lockgate.gate.authority import Authority
    from lockgate.gate.ledger import Account
    from lockgate.gate.run import RunContext

# Parallel calls report to the scope that they share, and none may overwrite what another has added.
_reporting = threading.RLock()


class Pause(BaseException):
    """Unwinds a task that waits for answers. It is no `Exception`, so that a node cannot swallow it."""

    def __init__(self, requests: Sequence[Request]) -> None:
        super().__init__(requests)
        self.requests = list(requests)


class Place(NamedTuple):
    """A scope's address. It is the same each time the task is entered, in any process.

    `ns` and `key` say where its effects are recorded, and `path` lists the tasks that enclose it.
    """

    ns: str
    key: str
    path: Sequence[Sequence[str]]


class Scope(ABC):
    """A stretch of application code in a run. Its effects, questions and subgraphs are numbered in order."""

    run: RunContext
    account: Account
    labels: Labels

    effects = questions = subgraphs = 0
    actions: set[str] | None = None
    """The keys of the actions that this scope has come to."""
    parent: Scope | None = None
    holds_slot = False
    commit_follows = False
    """Whether a step is committed as soon as this scope's effect ends, so that its result need not be."""
    unwinding: BaseException | None = None
    """The pause or halt raised in this scope. It takes effect even if the code catches it."""

    @property
    @abstractmethod
    def place(self) -> Place:
        """This scope's address."""

    @property
    @abstractmethod
    def codec(self) -> Codec:
        """The codec of the enclosing graph."""

    @property
    @abstractmethod
    def deps(self) -> Any:
        """The `context` that the caller gave the run."""

    @property
    def authority(self) -> Authority:
        """What code in this scope may do."""
        assert self.parent is not None
        return self.parent.authority

    def next_key(self) -> str:
        """Take the key of this scope's next effect, or of a part of it that stands in an effect's place."""
        key = self.place.key
        with self.run.log.lock:
            self.effects += 1
            return effect_key(key, self.effects - 1)

    def record(self, body: Body) -> None:
        """Append a record in this scope's name."""
        self.run.log.append(body, self.account.actor)

    def read(self, labels: Labels) -> None:
        """Note that this scope has seen something that the thread's labels already cover."""
        if labels == CLEAN:
            return
        with _reporting:
            self.labels = self.labels.union(labels)
            if self.parent is not None:
                self.parent.read(labels)

    def mark(self, labels: Labels) -> None:
        """Label the thread, and this scope with it."""
        known = self.run.log.state.labels
        if known.union(labels) != known:
            self.record(Label(*labels))
        self.read(labels)

    def unwind(self, signal: Pause | Halted) -> NoReturn:
        """Raise `signal` so that catching it changes nothing. The pauses of calls made side by side become one."""
        with _reporting:
            if isinstance(signal, Pause) and isinstance(first := self.unwinding, Pause):
                known = {request.id for request in first.requests}
                first.requests += [request for request in signal.requests if request.id not in known]
                signal = first
            self.unwinding = signal
        raise signal

    def check(self) -> None:
        """Raise if this scope may start nothing more."""
        self.run.halt.check()
        scope: Scope | None = self
        while scope is not None:
            if isinstance(scope.unwinding, Halted):
                raise scope.unwinding
            scope = scope.parent


class SubScope(Scope):
    """A part of a task that numbers its own effects: an effect's body, or one of several parallel calls.

    `seen` is what it has read itself. Application code runs in it within a `with` block, which a pause or a
    halt leaves even if that code caught it.
    """

    _place: Place | None = None

    def __init__(self, parent: Scope, key: str, holds_slot: bool = False) -> None:
        self.parent: Scope = parent
        self.key, self.seen = key, CLEAN
        self.holds_slot = holds_slot or parent.holds_slot
        self.run, self.account, self.labels = parent.run, parent.account, parent.labels

    def __enter__(self) -> Self:
        self._token = current.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        current.reset(self._token)
        # Code that is still running, past its timeout or on a thread of its own, can start nothing more.
        signal, self.unwinding = self.unwinding, Halted("overdue")
        if signal is not None and isinstance(error, Exception | BaseExceptionGroup | None):
            raise signal from None

    @property
    def place(self) -> Place:
        if self._place is None:
            ns, _, path = self.parent.place
            self._place = Place(ns, self.key, path)
        return self._place

    @property
    def codec(self) -> Codec:
        return self.parent.codec

    @property
    def deps(self) -> Any:
        return self.parent.deps

    def read(self, labels: Labels) -> None:
        with _reporting:
            self.seen = self.seen.union(labels)
            super().read(labels)


def effect_key(scope_key: str, ordinal: int) -> str:
    """The key of a scope's effect, or of its sub-scope, with this number."""
    return f"{scope_key}|{ordinal}"


current: ContextVar[Scope | None] = ContextVar("lockgate_scope", default=None)

is_worker = False
"""Whether this process runs the bodies of isolated tools. They are within a run, but have no way to its gate."""

BEYOND_THE_GATE = (
    "{} cannot be used inside an isolated tool, where the gate would not see it. "
    "Use it before or after that tool, or drop isolate=True."
)
