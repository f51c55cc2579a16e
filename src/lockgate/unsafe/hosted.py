"""`allow_hosted_tools`: let a provider run its own search, code or MCP tools."""

from __future__ import annotations

from lockgate.unsafe.switch import Switch


def allow_hosted_tools() -> Switch:
    """Let models be built, and called, with settings that switch on their provider's own tools.

    It reaches as far as `observe_only` does. A call to such a model taints its thread.
    """
    return Switch(
        "allow_hosted_tools",
        "a provider's tools run with no approval, policy, limit or record, so a hijacked model can send "
        "private data away in a search. Give the agent a tool of its own instead, if you can.",
    )
