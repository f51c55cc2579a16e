"""`assistant`, which makes the agent."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from lockgate.agent.agent import Agent
from lockgate.core.model import Model
from lockgate.flows.assistant.drafts import Drafts
from lockgate.flows.assistant.guide import instructions
from lockgate.flows.assistant.tools import Toolkit
from lockgate.flows.catalog import Catalog
from lockgate.flows.host import FlowHost
from lockgate.gate.parameters import Context

NAME = "flow_assistant"


def assistant(
    model: Model | str,
    drafts: Drafts,
    *,
    host: FlowHost | Callable[[Context[Any]], FlowHost] | None = None,
    approvers: str | Iterable[str] = (),
    name: str = NAME,
    **options: Any,
) -> Agent[str]:
    """An agent that builds and edits flows. Each edit is checked, then asks with its diff, and `undo` takes it back.

    Args:
        drafts: Where the flow is kept. It gets each call's `Context`, so one agent can serve every user and flow.
        host: The surroundings in which the flow is checked, or a function from the `Context` to them.
        approvers: Who approves edits in the place of the thread's owner.
        options: Those of `Agent`, such as `journal`, `limits` and `approver`.
    """
    given = host or FlowHost()
    toolkit = Toolkit(drafts, given if callable(given) else lambda ctx: given)
    tools = toolkit.tools(approvers if isinstance(approvers, str) else tuple(approvers))
    catalog = Catalog.installed() if callable(given) else given.catalog
    return Agent(model, tools=tools, instructions=instructions(catalog), name=name, **options)
