"""`lockgate undo`."""

from __future__ import annotations

from typing import Any

import click

from lockgate.cli.actions import show_actions
from lockgate.cli.failures import Exit
from lockgate.cli.options import RUNNING, Options, shared
from lockgate.cli.screen import Screen
from lockgate.cli.session import open_session
from lockgate.graph.undo import actions_in


@click.command()
@click.argument("thread")
@click.argument("target", required=False, envvar="LOCKGATE_APP")
@shared(*RUNNING)
@click.pass_obj
def undo(screen: Screen, /, thread: str, target: str | None, **given: Any) -> Exit:
    """Take back a thread's actions, the newest first.

    TARGET is app.py:agent or a flow's file, whose tools have the undo hooks. The default is LOCKGATE_APP. Each hook
    passes the gate as its tool would, so it may ask.
    """
    options = Options(**given)
    if target is None:
        with options.open_journal() as journal:
            stored, _ = journal.read(thread, options.who(journal))
            show_actions(screen, [action for action, _ in actions_in(stored, None)])
        raise click.UsageError(
            f"A journal never names code to run. Name the agent: lockgate undo {thread} APP.py:AGENT."
        )
    with open_session(screen, target, thread, options, create=False) as session:
        run = session.undo()
        actions = session.conclude_undoing(run)
    return Exit.OK if run.status == "paused" or all(action.status == "undone" for action in actions) else Exit.ERROR
