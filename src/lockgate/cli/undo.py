"""`lockgate undo`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from lockgate.cli.failures import Exit
from lockgate.cli.options import RUNNING, Options, shared
from lockgate.cli.screen import Screen
from lockgate.cli.session import open_session
from lockgate.core.text import show_call
from lockgate.graph.undo import Action, actions_in

_STANDINGS = {
    "undone": ("undone", "green"),
    "stands": ("still stands", "yellow"),
    "no_hook": ("has no undo", "yellow"),
    "unknown": ("may have happened", "yellow"),
}


@click.command()
@click.argument("thread")
@click.argument("target", required=False, envvar="LOCKGATE_APP")
@shared(*RUNNING)
@click.pass_obj
def undo(screen: Screen, /, thread: str, target: str | None, **given: Any) -> Exit:
    """Take back a thread's actions, the newest first.

    TARGET is app.py:agent, whose tools have the undo hooks. The default is LOCKGATE_APP. Each hook passes the
    gate as its tool would, so it may ask.
    """
    options = Options(**given)
    if target is None:
        with options.open_journal() as journal:
            stored, _ = journal.read(thread, options.who(journal))
            _show(screen, [action for action, _ in actions_in(stored, None)])
        raise click.UsageError(
            f"A journal never names code to run. Name the agent: lockgate undo {thread} APP.py:AGENT."
        )
    with open_session(screen, target, thread, options, create=False) as session:
        run = session.undo()
        actions = session.agent.actions(thread, user=session.owner)
        if options.as_json:
            screen.out.json(session.document(run) | {"actions": actions})
        else:
            _show(screen, actions)
            if run.status == "done" and any(action.status == "stands" for action in actions):
                screen.err.line(run.messages[-1].content.partition("] ")[2])
            session.conclude(run)
    return Exit.OK if run.status == "paused" or all(action.status == "undone" for action in actions) else Exit.ERROR


def _show(screen: Screen, actions: Sequence[Action]) -> None:
    for action in actions:
        standing, style = _STANDINGS[action.status]
        screen.out.line((f"{standing:<18}", style), show_call(action.tool, action.args))
    if not actions:
        screen.err.line("The thread has taken no action.")
