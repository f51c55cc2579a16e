"""`lockgate threads`: what is stored, read without any of the application's code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

from lockgate.cli.documents import to_json
from lockgate.cli.hints import Hints
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Channel, Screen, count
from lockgate.cli.trail import row
from lockgate.core.limits import Usage
from lockgate.core.messages import Message
from lockgate.core.text import show_call, show_name, show_value
from lockgate.core.users import User
from lockgate.journal import inbox
from lockgate.journal.codec import DISPLAY
from lockgate.journal.journal import Journal
from lockgate.journal.records import Actor
from lockgate.journal.trail import trail

_ROLE_STYLES = {"user": "bold green", "assistant": "bold cyan"}


@click.group()
def threads() -> None:
    """List threads, and show what happened in one."""


@threads.command("list")
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Show only the N most recent.")
@shared("user", "tenant")
@click.pass_obj
def list_threads(screen: Screen, /, last: int | None, **given: Any) -> None:
    """Show a user's threads, the most recent first."""
    options = Options(**given)
    with options.open_for_listing(screen) as journal:
        user = options.who(journal)
        orphans = _orphans(journal, user)
        listed = journal.threads(user=user, limit=last)
        found = [replace(info, status="orphaned") if info.id in orphans else info for info in listed]
    if options.as_json:
        screen.out.json(found)
    elif found:
        rows = [(info.id, info.graph, info.status, f"{info.updated.astimezone():%Y-%m-%d %H:%M}") for info in found]
        screen.out.table(("THREAD", "AGENT", "STATUS", "UPDATED"), rows)
    else:
        screen.err.line(f"User {user.id} has no threads.")


@threads.command()
@click.argument("thread")
@shared("user", "tenant")
@click.pass_obj
def show(screen: Screen, /, thread: str, **given: Any) -> None:
    """Show a thread's conversation or state, and its audit trail."""
    options = Options(**given)
    with options.open_journal() as journal:
        user = options.who(journal)
        facts, hints = _gather(journal, thread, user), Hints(journal.url)
    out = screen.out
    if options.as_json:
        return out.json(facts | {"pending": [hints.document(request, user) for request in facts["pending"]]})
    _print_summary(out, facts)
    for message in facts["messages"]:
        _print_message(out, message)
    for key, value in facts["state"].items():
        out.line()
        out.line((show_name(key), "bold"), f" = {show_value(to_json(value))}")
    out.line()
    out.table(("#", "TIME", "WHO", "WHAT", ""), map(row, facts["trail"]))
    for request in facts["pending"]:
        out.line()
        hints.show(out, request, user)
    return None


def _orphans(journal: Journal, user: User) -> set[str]:
    return {run.thread for run in journal.runs(status="orphaned", user=user)}


def _gather(journal: Journal, name: str, user: User) -> dict[str, Any]:
    thread, state = journal.read(name, user)
    run, point = state.run, state.checkpoints.get("")
    assert run is not None
    values = {key: DISPLAY.decode(data, key) for key, data in point.values.items()} if point else {}
    messages = values.get("messages")
    is_conversation = isinstance(messages, list) and all(isinstance(message, Message) for message in messages)
    conversation, records = values.pop("messages") if is_conversation else [], list(thread.records())
    # The rest of an agent's state only steers its loop. A graph's keys are its author's, whatever their names.
    is_agent = any(record.actor == Actor(f"agent:{state.graph}", run.id) for record in records)
    handoffs = values.get("speaker", ()) if is_agent else ()
    return {
        "id": name,
        "owner": user,
        "graph": state.graph,
        "handed_to": handoffs[-1].removeprefix("transfer_to_") if handoffs else None,
        "status": "orphaned" if run.status == "running" and name in _orphans(journal, user) else run.status,
        "reason": run.reason,
        "labels": state.labels._asdict(),
        "usage": run.usage,
        "messages": conversation,
        "state": {} if is_agent else values,
        "pending": inbox.pending(thread, state, journal.clock()),
        "trail": list(trail(records, name, user)),
    }


def _print_summary(out: Channel, facts: Mapping[str, Any]) -> None:
    summary = {
        "thread": f"{facts['id']} of {facts['owner'].id}",
        "agent": facts["graph"] + (f", handed over to {facts['handed_to']}" if facts["handed_to"] else ""),
        "status": ": ".join(filter(None, [facts["status"], facts["reason"]])),
        "tainted": ", ".join(facts["labels"]["tainted"]) or "no",
        "private": ", ".join(facts["labels"]["private"]) or "no",
        "last run": _spent(facts["usage"]),
    }
    for label, text in summary.items():
        out.line((f"{label:<10}", "dim"), text)


def _spent(usage: Usage) -> str:
    parts = [count(usage.model_calls, "model call"), count(usage.tool_calls, "tool call"), count(usage.tokens, "token")]
    return ", ".join([*parts, f"${usage.cost:.4f}"] if usage.cost else parts)


def _print_message(out: Channel, message: Message) -> None:
    notes = [message.name and show_name(message.name), message.error and "(error)", message.incomplete and "(cut off)"]
    out.line()
    out.line((message.role, _ROLE_STYLES.get(message.role, "bold")), ("".join(f" {n}" for n in notes if n), "dim"))
    if message.content:
        out.block(message.content, indent=4)
    for attached in message.attachments:
        size = count(len(attached.data), "byte")
        out.line(("  attached ", "dim"), f"{show_name(attached.name or 'file')} ({attached.media_type}, {size})")
    for call in message.tool_calls:
        out.line(("  -> ", "cyan"), show_call(call.name, call.args))
