"""The kinds of record that a thread holds. With `state.py`, this is the stored format.

A body is stored as the list of its fields, so a kind may only gain fields, at its end and with defaults.
`ns` is the namespace of the graph or subgraph that a record belongs to, and "" for the outermost one.
`key` names an effect or a question within it: step, task and ordinal.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from lockgate.core.requests import RequestKind
from lockgate.journal.changes import Change

FORMAT_VERSION = 1
RESTORED = "restored from an older copy"
"""The event that is noted in a thread when its loss of records is accepted."""
DIGEST_SIZE = 8

APART = "__apart__"
"""The namespace of deferred calls."""

PERMITS = ("Approve", "Edit", "Retry")
"""The verdicts that let a call run."""

Status: TypeAlias = Literal["running", "done", "paused", "stopped", "failed"]
Category: TypeAlias = Literal["tool", "action", "model", "agent"]

StoredTask: TypeAlias = str | Sequence[Any]
"""A node's name, or for a `Send` `[name, encoded argument]` and then the fields of its timeout, if it has one."""


class Start(NamedTuple):
    """New input begins a run. `limits` holds the fields that differ from the defaults, and `roles` the user's.

    The run may call no tool in `withheld` and, unless that is None, none outside `only`.
    """

    graph: str
    limits: Mapping[str, float]
    roles: Sequence[str] = ()
    dry_run: bool = False
    withheld: Sequence[str] = ()
    only: Sequence[str] | None = None


class Resume(NamedTuple):
    """The run goes on, after a pause, a stop, a failure or a crash."""

    limits: Mapping[str, float]


class End(NamedTuple):
    """The run finished, or stands still until it is resumed."""

    status: Status
    reason: str | None
    steps: int
    seconds: float


class Step(NamedTuple):
    """A checkpoint: what changed since the namespace's previous one, and what runs next.

    `tick` counts the namespace's checkpoints and is never reused, not even by a fork. A record that
    repeats the latest tick amends that checkpoint. `step` is the number that graphs show, and `steps`
    is how many the whole run has taken. `writes` spares a step of one task its `Wrote` record.

    `origin` is absent on a plain turn of the loop. It has the `source` and the nodes that last `ran`, and
    may have the `parent` tick and the caller's `metadata`.
    An edit's pairs in `edits` each task that it took the place of, by name or index, with its writes.
    A fork's has in `given`, by a task's key, the writes that stand for that task's work.
    A subgraph's has its `caller`, the namespace of its `owner`, the ticks of its `parents`, and `keep` if it
    outlives the owner's step.
    """

    ns: str
    tick: int
    step: int
    steps: int
    changes: Mapping[str, Change | None]
    tasks: Sequence[StoredTask]
    waiting: Sequence[str] = ()
    writes: Sequence[Sequence[Any]] | None = None
    origin: Mapping[str, Any] | None = None


class Wrote(NamedTuple):
    """One task finished ahead of its step. `writes` pairs state keys with encoded values.

    In a `Step`, a value that its change already holds is `True` for all of it, or a count of last items.
    With `handled`, the node failed and these are its error handler's.
    """

    ns: str
    task: str
    writes: Sequence[Sequence[Any]]
    goto: Sequence[StoredTask]
    handled: bool = False


class Failed(NamedTuple):
    """A task raised. Its failed effects may be tried again; its successful ones still replay."""

    ns: str
    task: str
    error: str
    will_retry: bool = False


class Label(NamedTuple):
    """Something entered the thread other than as a result. `links` are URLs that the user wrote.

    `cited` has the digests of the user's other addresses, such as those for mail, as on `Result`.
    """

    tainted: Sequence[str] = ()
    private: Sequence[str] = ()
    links: Sequence[str] = ()
    cited: bytes | None = None


class Granted(NamedTuple):
    """The run may make some calls unasked, `copies` times over. `grant` is the grant as data.

    One from an approver has the `approvers` of the request that it answered, and only stands in for them.
    """

    id: str
    grant: Any
    copies: int = 1
    approvers: Sequence[str] | None = None


class Ask(NamedTuple):
    """A request for a person. `call` is the call's fingerprint, and `args` its arguments as JSON.

    `path` lists the tasks that wait for the answer, outermost first, as `[ns, task]`.
    """

    ns: str
    key: str
    call: bytes
    id: str
    kind: RequestKind
    path: Sequence[Sequence[str]]
    why: str = ""
    tool: str = ""
    effect: str = ""
    args: str = "{}"
    preview: str | None = None
    value: bytes | None = None
    approvers: Sequence[str] = ()
    expires: float | None = None
    by_model: bool = False
    """Whether a model made the call, so that no code waits to go on from its result."""
    fact: str = "null"
    """What the preview found, as JSON, for the call's body to hold itself to."""
    may_have_run: bool = False
    """Whether it is asked anew after a restore, which may have lost the record of the call."""

    @property
    def precedes_call(self) -> bool:
        """Whether a call that has not begun waits for it, so that it can be called off or set aside."""
        return self.kind == "approval" or (self.kind == "question" and self.by_model)


class Previewed(NamedTuple):
    """The preview of a tool is about to run."""

    tool: str


class Answered(NamedTuple):
    """The answer to a request: its class's name, and its one field, encoded. The actor is who gave it."""

    ns: str
    key: str
    id: str
    verdict: str
    value: bytes


class Intent(NamedTuple):
    """An effect is about to run. `would_ask` is why it needed approval, if it runs under `observe_only`."""

    ns: str
    key: str
    call: bytes
    category: Category
    name: str
    args: str | None = None
    would_ask: str | None = None
    grant: str | None = None
    """The id of the grant that let it run unasked."""
    rules: Sequence[str] = ()
    """The rules of the policy that let it run unasked."""


class Result(NamedTuple):
    """How an effect ended. `value` is encoded, or for an `error` is its text.

    `paused` means that the body stopped to ask, and will start again from its top. `usage` is a
    model's input tokens, output tokens and cost.
    """

    ns: str
    key: str
    status: Literal["ok", "error", "paused"]
    value: bytes | str | None
    tainted: Sequence[str] = ()
    private: Sequence[str] = ()
    usage: Sequence[Any] | None = None
    cited: bytes | None = None
    """The digests, end to end, of the addresses in a tool's result. A model may repeat those as links."""


class Refused(NamedTuple):
    """The gate did not run a call."""

    ns: str
    key: str
    call: bytes
    name: str
    reason: str


class Skipped(NamedTuple):
    """A dry run did not make a call. `why` says why it would have asked, if it would."""

    ns: str
    key: str
    call: bytes
    name: str
    effect: str
    args: str
    why: str = ""


class Deferred(NamedTuple):
    """A call goes on apart from any step, as the effect `key` of the namespace `APART`.

    Either it was `moved` from a `[ns, key]` that new input overtook, or it `undoes` the intent of that
    number, which had this `result`.
    """

    id: str
    agent: str
    name: str
    args: str
    moved: Sequence[str] | None = None
    undoes: int | None = None
    result: bytes | None = None

    @property
    def key(self) -> str:
        """The key of its effect, which is the first of a scope named by `id`."""
        return f"{self.id}|0"


class Joined(NamedTuple):
    """A deferred call is over, and the conversation has been told."""

    id: str


class Voided(NamedTuple):
    """The action whose `Intent` came just before this did not start, and may when the run goes on."""

    ns: str
    key: str
    reason: str


class Noted(NamedTuple):
    """Something for the audit trail, such as `secret used`. `facts` is plain data, and never holds a secret."""

    event: str
    facts: Mapping[str, Any]


class Expiry(NamedTuple):
    """The thread is erased once it has gone unused for this long. One that is its `own` overrides its agent's."""

    seconds: float | None
    own: bool = False


class Snapshot(NamedTuple):
    """All that the records before it add up to, so that loading can start here."""

    state: bytes


class Pruned(NamedTuple):
    """The `Snapshot` just before this stands for all earlier steps, writes and snapshots, whose bodies are gone."""


class Erased(NamedTuple):
    """The thread ends here. Its key and all of its bodies are gone."""


Body: TypeAlias = (
    Start
    | Resume
    | End
    | Step
    | Wrote
    | Failed
    | Label
    | Granted
    | Ask
    | Previewed
    | Answered
    | Intent
    | Result
    | Refused
    | Skipped
    | Deferred
    | Joined
    | Voided
    | Noted
    | Expiry
    | Snapshot
    | Pruned
    | Erased
)

BODIES: dict[str, Any] = {cls.__name__.lower(): cls for cls in Body.__args__}
KINDS: dict[type, str] = {cls: kind for kind, cls in BODIES.items()}


class Actor(NamedTuple):
    """Who writes a record, such as `user:ada` or `agent:mail`, and in which run."""

    name: str
    run: str
    parent_run: str | None = None


class Record(NamedTuple):
    """One entry of a thread. `time` is in seconds since the epoch."""

    seq: int
    actor: Actor
    time: float
    body: Body

    @property
    def kind(self) -> str:
        """The name of the body's kind, such as `intent`."""
        return KINDS[type(self.body)]
