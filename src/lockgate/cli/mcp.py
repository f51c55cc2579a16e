"""`lockgate mcp`: offers tools and agents to an MCP client, behind the gate."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from lockgate.agent.agent import Agent
from lockgate.cli.options import IDENTITY, Options, shared
from lockgate.cli.screen import Screen, count
from lockgate.cli.session import journal_for
from lockgate.core.adapters import adapter
from lockgate.core.errors import UsageError
from lockgate.core.loading import load_module, load_object
from lockgate.gate.policy import Policy
from lockgate.gate.tools import Tool
from lockgate.journal.journal import Journal
from lockgate.server.mcp import Desk, Offer
from lockgate.server.mcp.desk import MAX_REQUESTS, MAX_WAITING, WAIT_SECONDS


@click.group()
def mcp() -> None:
    """Offer tools and agents to an MCP client, behind the gate."""


@mcp.command(context_settings={"show_default": True})
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@click.option("--extension", "extensions", metavar="NAME", multiple=True, help="Front an extension. Repeatable.")
@click.option("--policy", metavar="FILE", help="Cedar rules for every call, also those that agents make.")
@click.option("--wait", metavar="SECONDS", default=WAIT_SECONDS, help="When to tell the model that a call goes on.")
@click.option("--max-waiting", metavar="N", default=MAX_WAITING, help="Requests that may be open at once.")
@click.option("--max-requests", metavar="N", default=MAX_REQUESTS, help="Requests that may be made in an hour.")
@shared(*IDENTITY, "limit")
@click.pass_obj
def serve(
    screen: Screen,
    /,
    targets: Sequence[str],
    extensions: Sequence[str],
    policy: str | None,
    wait: float,
    max_waiting: int,
    max_requests: int,
    **given: Any,
) -> None:
    """Serve over stdin and stdout, until the client hangs up.

    Each TARGET, such as app.py:tools, is a tool, an agent or a list of those. Calls that ask wait for
    `lockgate approvals`. The limits cover all calls of the last hour.
    """
    if not targets and not extensions:
        raise click.UsageError("There is nothing to serve. Give a TARGET, such as app.py:tools, or --extension NAME.")
    from lockgate.server.mcp import stdio

    options, policy = Options(**given), policy and os.path.abspath(os.path.expanduser(policy))
    folder = Path.cwd()  # The application may leave it.
    with stdio.claimed_streams() as wire:
        rules = None if policy is None else _following(policy)
        offered = [*_load_all(targets, folder), *_fronted(extensions, has_targets=bool(targets))]
        with _journal(offered, options.journal) as journal:
            user = options.who(journal)
            id = journal.derive_id(*_origin(targets, extensions, policy, folder), *sorted(user.roles))
            offer = Offer(offered, id=id, policy=rules, limits=options.limits, journal=journal)
            desk = Desk(offer, wait=wait, max_waiting=max_waiting, max_requests=max_requests)
            tools = count(len(offer.listed(user)), "tool")
            screen.err.line(f"Serving {tools} over stdio, for {user.id}. Calls are recorded in {journal.url}.")
            asyncio.run(stdio.serve(desk, user, wire))


def _following(path: str) -> Callable[[], Policy]:
    """Gives what the file says now. Otherwise a copy of the server that has long been up would apply old rules."""
    stamp, policy = _stamp(path), Policy.from_file(path)

    def in_force() -> Policy:
        nonlocal stamp, policy
        if (now := _stamp(path)) is None or now != stamp:
            stamp, policy = now, Policy.from_file(path)
        return policy

    return in_force


def _stamp(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except OSError:  # `Policy` says what is wrong.
        return None


def _origin(targets: Sequence[str], extensions: Sequence[str], policy: str | None, folder: Path) -> list[str]:
    """What makes two servers the same. An approved call must not be run by another's tool of the same name."""
    places = sorted({_place(target, folder) for target in targets})
    return [repr(part) for part in (places, sorted(set(extensions)), policy)]


def _place(target: str, folder: Path) -> str:
    """A target by the file that it was loaded from, however that was spelled, and from whichever folder."""
    source, _, name = target.rpartition(":")
    file = getattr(load_module(source, folder), "__file__", None)
    return f"{os.path.realpath(file) if file else source}:{name}"


def _load_all(targets: Sequence[str], folder: Path) -> list[Any]:
    """What the targets name, each thing once."""
    offered: dict[int, Any] = {}
    for target in targets:
        found = load_object(target, folder)
        for item in found if isinstance(found, list | tuple) else [found]:
            if not (isinstance(item, Tool | Agent) or callable(item) or adapter("tool", type(item))):
                kind = type(item).__name__
                raise UsageError(f"{target} holds something of type {kind}. Name a tool, an Agent or a list of those.")
            offered[id(item)] = item
    return list(offered.values())


def _fronted(extensions: Sequence[str], *, has_targets: bool) -> list[Tool[..., Any]]:
    """A lone extension keeps its tools' names, so that an assistant sees no change. In company none can pose."""
    from lockgate.toolbox.mcp import extension

    names = list(dict.fromkeys(extensions))
    prefix = None if has_targets or len(names) > 1 else ""
    return [tool for name in names for tool in extension(name, prefix=prefix)]


def _journal(offered: Sequence[Any], url: str | None) -> Journal:
    """The journal that was named, else that of the agents, else the default one."""
    agents = [item for item in offered if isinstance(item, Agent)]
    if url is None and len({agent.journal.url for agent in agents}) > 1:
        raise UsageError("The agents have different journals, and a server records in one. Choose it with --journal.")
    return journal_for(agents[0], url, create=True) if agents else Journal(url)
