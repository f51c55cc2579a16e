"""The command with which a person finds a request that a reply tells of."""

from __future__ import annotations

import shlex

from lockgate.core.requests import Request
from lockgate.core.users import User


def command_for(request: Request) -> str:
    """It names someone who may answer, since the command would otherwise act as the OS user."""
    kind, _, name = next(iter(request.approvers), f"user:{request.owner.id}").partition(":")
    who = ["--user", name] if kind == "user" else ["--user", "NAME", "--role", name]
    tenant = [] if request.owner.tenant == User(request.owner.id).tenant else ["--tenant", request.owner.tenant]
    return shlex.join(["lockgate", "approvals", "list", *who, *tenant])
