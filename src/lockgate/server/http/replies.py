"""JSON replies, and the reply that each error becomes."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from lockgate.core import errors
from lockgate.server.refusals import Refusal, TooMany, Unauthenticated
from lockgate.server.shapes import to_json

AUDIENCE = r"^(user|role):[^\x00-\x1f]{1,256}$"

_STATUSES: tuple[tuple[Any, int], ...] = (
    ((errors.ThreadNotFound, errors.SecretNotFound), 404),
    (errors.ThreadBusy, 409),
    (errors.ModelError, 502),
    ((errors.UsageError, errors.InvalidAnswer, errors.InvalidUpdateError, errors.CodecError, errors.Unsupported), 422),
)
_TAMPERED = (
    "What is stored of this was changed or, as after a restore, is behind its witness. The server's log says which. "
    "Have the operator run `lockgate audit verify`."
)

log = logging.getLogger("lockgate.server")


class Json(Response):
    """Any value that `to_json` takes."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content)


def nothing() -> Response:
    """The reply that has no body."""
    return Response(status_code=204)


class Trouble(NamedTuple):
    """An error, as far as the caller is told of it."""

    status: int
    detail: str
    headers: Mapping[str, str] | None = None

    def reply(self) -> Response:
        """In the form that LangGraph's clients read."""
        return Json({"detail": self.detail}, self.status, self.headers)


def trouble_from(error: Exception) -> Trouble:
    """What to tell the caller. What is not their doing goes to the log, and they learn only that it is there."""
    match error:
        case TooMany():
            return Trouble(error.status, str(error), {"Retry-After": str(error.seconds)})
        case Unauthenticated():
            return Trouble(error.status, str(error), {"WWW-Authenticate": "Bearer"})
        case Refusal():
            return Trouble(error.status, str(error))
        case RequestValidationError():
            return Trouble(422, " ".join(map(_fault, error.errors()[:5])) + " /openapi.json says what is expected.")
        case HTTPException():
            return Trouble(error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return Trouble(400, "The request was cut off. Send it again.")
        case errors.Tampered():  # Its own words may name the database, or another's thread.
            log.error("%s", error)
            return Trouble(409, _TAMPERED)
    for kinds, status in _STATUSES:
        if isinstance(error, kinds):
            return Trouble(status, errors.describe(error))
    if isinstance(error, errors.JournalError) and not isinstance(error, errors.WrongKey):
        log.error("%s", error)
        return Trouble(503, "The server cannot use its database just now. Try again soon.", {"Retry-After": "1"})
    log.error("A request failed.", exc_info=error)
    return Trouble(500, "The server failed. Its log says why.")


def _fault(found: Mapping[str, Any]) -> str:
    """The value is not repeated, since it may be a password."""
    where = ".".join(str(part)[:60] for part in found["loc"][1:]) or f"The {found['loc'][0]}"
    said = found["msg"].removeprefix("Value error, ")
    if found.get("ctx", {}).get("pattern") == AUDIENCE:
        said = "Write user:NAME or role:NAME"
    return f"{where}: {said}{'' if said.endswith(('.', '?')) else '.'}"
