"""The ways in which the server says no, each with its HTTP status."""

from __future__ import annotations

import math

from lockgate.core.errors import LockgateError


class Refusal(LockgateError):
    """A request that the server will not carry out."""

    status = 400


class Unauthenticated(Refusal):
    """The caller has not shown who they are."""

    status = 401


class Forbidden(Refusal):
    """The caller may not do this."""

    status = 403


class NotFound(Refusal):
    """It is not there, or is someone else's. The two are never told apart."""

    status = 404


class Conflict(Refusal):
    """It does not fit how things stand now."""

    status = 409


class Gone(Refusal):
    """It was there, and is no longer kept."""

    status = 410


class TooLarge(Refusal):
    """The body is past a limit."""

    status = 413


class Invalid(Refusal):
    """The request makes no sense as it is."""

    status = 422


class TooMany(Refusal):
    """The caller is past a limit, and may try again in `seconds`."""

    status = 429

    def __init__(self, message: str, seconds: float = 1) -> None:
        super().__init__(message)
        self.seconds = math.ceil(seconds)
