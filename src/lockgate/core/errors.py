"""Every error that Lockgate raises. A message says what was refused, why, and what to do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from lockgate.core.requests import Request


class LockgateError(Exception):
    """The base of all of Lockgate's errors."""


class LockgateWarning(UserWarning):
    """Something that works, but probably not as its author meant."""


class UsageError(LockgateError, ValueError):
    """An argument, setting or definition cannot work."""


class WrongType(UsageError, TypeError):
    """An argument is not of a type that can work."""


class OutsideRun(UsageError, RuntimeError):
    """Something that needs a run, to be part of or to resume, was called with none."""


class JournalError(LockgateError):
    """The journal could not be opened, read or written."""


class WrongKey(JournalError):
    """The master key is missing, malformed, or not the one that sealed this journal."""


class Tampered(JournalError):
    """Stored records are not the ones that Lockgate wrote."""


class CodecError(JournalError):
    """A value cannot be stored exactly, or a stored value no longer fits the code."""


class ThreadNotFound(LockgateError, LookupError):
    """This user has no thread of that id."""


class SecretNotFound(LockgateError, LookupError):
    """This user, or tenant, has no such secret."""


class ThreadBusy(LockgateError):
    """Another run holds the thread."""


class InvalidAnswer(LockgateError, ValueError):
    """An answer does not fit a waiting request. The thread is as it was."""


class ApprovalNeeded(LockgateError):
    """A call needs an answer, and the caller cannot pause or asked not to."""

    def __init__(self, message: str, pending: Sequence[Request] = ()) -> None:
        super().__init__(message)
        self.pending = list(pending)


class LimitReached(LockgateError):
    """A run used up one of its `Limits`; `limit` is the field's name."""

    def __init__(self, message: str, limit: str = "steps") -> None:
        super().__init__(message)
        self.limit = limit


class GraphRecursionError(LimitReached, RecursionError):
    """A graph ran out of steps before it reached its end."""


class RunStopped(LockgateError):
    """Someone stopped the run."""


class GraphDrained(RunStopped):
    """A run stopped between two steps, as its `RunControl` asked. It can be resumed."""

    def __init__(self, reason: str = "shutdown") -> None:
        super().__init__(f"The graph was drained: {reason}. Invoke it with None to go on.")
        self.reason = reason


class NodeTimeoutError(LockgateError):
    """A node outlasted its `TimeoutPolicy`. `kind` says which of its two timeouts, and `timeout` how long that is."""

    def __init__(
        self,
        node: str,
        elapsed: float,
        *,
        kind: Literal["run", "idle"],
        idle_timeout: float | None = None,
        run_timeout: float | None = None,
    ) -> None:
        self.node, self.elapsed, self.kind = node, elapsed, kind
        self.idle_timeout, self.run_timeout = idle_timeout, run_timeout
        self.timeout = idle_timeout if kind == "idle" else run_timeout
        super().__init__(
            f"Node {node!r} exceeded its {kind} timeout of {self.timeout:g} s. Give it longer, or a retry policy."
        )


class NodeCancelledError(LockgateError):
    """A node raised `asyncio.CancelledError`, though nobody had cancelled its run."""

    def __init__(self, node: str, message: str | None = None) -> None:
        super().__init__(
            message or f"Node {node!r} raised CancelledError. Catch it where the node awaits its own tasks."
        )
        self.node = node


class StepTimeoutError(LockgateError, TimeoutError):
    """A step outlasted its graph's `step_timeout`."""


class Unsupported(LockgateError):
    """Lockgate leaves this feature out on purpose."""


class MissingExtra(LockgateError, ImportError):
    """Something needs a package that is not installed."""


class InvalidUpdateError(LockgateError):
    """A node's return value cannot be applied to the state."""


class InvalidRoute(InvalidUpdateError, ValueError, KeyError):
    """An edge or a `Command` leads to something that cannot be a node."""

    __str__ = Exception.__str__  # KeyError's would put the message in quotes.


class EmptyInputError(LockgateError):
    """A graph was given no input, and has no saved thread to go on with."""


class NothingToResume(ThreadNotFound, EmptyInputError):
    """A run was to go on, in a thread that this user does not have."""


class ToolError(LockgateError):
    """A tool call failed. A tool may raise it to choose the words that the model reads."""


class CallRefused(ToolError):
    """The gate did not run a call: its arguments were invalid, or a person rejected it."""


class ModelError(LockgateError):
    """A model could not be reached, refused the request, or gave no usable reply."""


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name. Empty if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(str(name), list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def describe(error: BaseException) -> str:
    """An exception as one phrase, without secrets. Lockgate's own messages stand alone; others need their type."""
    from lockgate.core.redaction.known import redact

    if isinstance(error, LockgateError):
        return redact(str(error))
    return redact(f"{type(error).__name__}: {error}") if str(error) else type(error).__name__
