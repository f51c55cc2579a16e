"""Errors in the form that OpenAI's clients read."""

from __future__ import annotations

from pydantic import BaseModel
from starlette.responses import Response

from lockgate.server.http.fields import Object
from lockgate.server.http.replies import Json, Trouble
from lockgate.server.http.routing import Guarded
from lockgate.server.refusals import Refusal

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Fault(BaseModel):
    """`message` says what was refused, and what to do."""

    message: str
    type: str
    param: str | None
    code: str | None


class ChatError(BaseModel):
    """Why a request was refused, or its run failed."""

    error: Fault


class BadParameter(Refusal):
    """A part of the request, `param`, cannot be had."""

    def __init__(self, message: str, param: str, code: str = "unsupported_value", status: int = 400) -> None:
        super().__init__(message)
        self.param, self.code, self.status = param, code, status

    def reply(self) -> Response:
        """It, as a reply."""
        return Json(shape_of(Trouble(self.status, str(self)), self.code, self.param), self.status)


class OpenAIRoute(Guarded):
    """A route whose errors have OpenAI's form, and its status for a request that makes no sense."""

    def refuse(self, trouble: Trouble) -> Response:
        return Json(shape_of(trouble), 400 if trouble.status == 422 else trouble.status, trouble.headers)


def shape_of(trouble: Trouble, code: str | None = None, param: str | None = None) -> Object:
    """An error, as a body or as the last chunk of a stream."""
    type = _TYPES.get(trouble.status, "server_error" if trouble.status >= 500 else "invalid_request_error")
    return {"error": {"message": trouble.detail, "type": type, "param": param, "code": code}}
