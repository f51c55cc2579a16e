"""A reply that tells of a request names a command that would show it."""

import pytest

from lockgate import User
from lockgate.core.requests import Request
from lockgate.server.mcp import replies
from lockgate.server.openai.telling import notice


@pytest.mark.parametrize(
    ("owner", "approvers", "options"),
    [
        (User("ci"), (), "--user ci"),
        (User("c i", tenant="shop"), (), "--user 'c i' --tenant shop"),
        (User("ci"), ("role:support",), "--user NAME --role support"),
        (User("ci"), ("user:lead",), "--user lead"),
    ],
)
def test_the_command_acts_as_someone_who_may_answer(owner, approvers, options):
    request = Request(id="a1", kind="approval", thread="t", owner=owner, agent="a", tool="send", approvers=approvers)
    command = f"`lockgate approvals list {options}`."

    assert replies.progress([request]).endswith(command)
    assert f'with `{{"type": "approve"}}` or `{{"type": "reject"}}`, or see {command}' in notice([request], "t")
