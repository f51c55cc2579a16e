"""`lockgate run` and `lockgate resume`."""

from __future__ import annotations

from typing import Any

import click

from lockgate.cli import reading
from lockgate.cli.failures import Exit
from lockgate.cli.options import RESUMING, RUNNING, Options, shared
from lockgate.cli.screen import Screen
from lockgate.cli.session import open_session


@click.command()
@click.argument("target")
@click.argument("prompt")
@click.option("--thread", metavar="ID", help="The conversation to start or continue.")
@click.option("--dry-run", is_flag=True, help="Make only the calls that read, and list the others.")
@shared(*RUNNING)
@click.pass_obj
def run(screen: Screen, /, target: str, prompt: str, thread: str | None, dry_run: bool, **given: Any) -> Exit:
    """Give an agent a message, and stream its answer.

    TARGET is app.py:agent, package.module:agent or a flow's file. A PROMPT of - is read from stdin.
    """
    options = Options(**given)
    prompt = "\n".join(reading.piped_lines()) if prompt == "-" else reading.argument(prompt)
    if not prompt.strip():
        raise click.UsageError("The prompt is empty. Give the agent a message.")
    with open_session(screen, target, thread, options) as session:
        code = session.send(prompt, dry_run=dry_run)
        if code is Exit.OK and thread is None:
            session.offer_thread()
        return code


@click.command()
@click.argument("target")
@click.argument("thread")
@shared(*RESUMING)
@click.pass_obj
def resume(screen: Screen, /, target: str, thread: str, **given: Any) -> Exit:
    """Go on after a pause, a stop, a failure or a crash.

    TARGET is app.py:agent, package.module:agent or a flow's file. Nothing that THREAD has done is done again.
    """
    with open_session(screen, target, thread, Options(**given), create=False) as session:
        return session.resume()
