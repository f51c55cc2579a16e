"""What can go wrong between a client and its server."""

from __future__ import annotations

from lockgate.core.errors import LockgateError


class ServerError(LockgateError):
    """The server refused a request, or gave an answer that makes no sense. `detail` is in its own words."""

    def __init__(self, status: int, detail: str, retry_after: float | None = None) -> None:
        super().__init__(status, detail, retry_after)
        self.status, self.detail, self.retry_after = status, detail, retry_after

    def __str__(self) -> str:
        return f"The server answered {self.status}: {self.detail}"


class Unreachable(LockgateError):
    """No connection could be made, so the request was not sent."""


class ConnectionLost(LockgateError, ConnectionError):
    """The request may have been carried out, and its run may still be going on."""


class RunFailed(LockgateError):
    """A run ended in an error. `kind` is the name of its class on the server."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(kind, detail)
        self.kind, self.detail = kind, detail

    def __str__(self) -> str:
        return f"The run failed on the server, with {self.kind}: {self.detail}"
