"""`lockgate flows assist`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

import click

from lockgate.agent.agent import Agent
from lockgate.cli import reading
from lockgate.cli.failures import Exit
from lockgate.cli.hints import Hints
from lockgate.cli.options import RUNNING, Options, shared
from lockgate.cli.screen import Screen
from lockgate.cli.session import Session
from lockgate.core.errors import ModelError, UsageError
from lockgate.core.model import Model, ModelRequest
from lockgate.core.users import User
from lockgate.flows.assistant import FlowFile, assistant
from lockgate.flows.format import Flow
from lockgate.flows.local import host_for, key_for
from lockgate.flows.models import find_model
from lockgate.gate.run import new_id
from lockgate.journal.journal import Journal, resolve_user


@click.command()
@click.argument("file")
@click.argument("request", required=False)
@click.option("--thread", metavar="ID", help="The conversation to start or continue.")
@click.option("--undo", is_flag=True, help="Take back the edits of the latest conversation, or of --thread.")
@shared(*RUNNING)
@click.pass_obj
def assist(screen: Screen, /, file: str, request: str | None, thread: str | None, undo: bool, **given: Any) -> Exit:
    """Have the Assistant build or edit a flow. You approve each edit, as a diff.

    FILE need not exist yet. A REQUEST of - is read from stdin. With none, the conversation that waits goes on.
    """
    options, drafts = Options(**given), FlowFile(file)
    if undo and request is not None:
        raise click.UsageError("--undo takes no request. Leave out one of the two.")
    if request is not None:
        request = "\n".join(reading.piped_lines()) if request == "-" else reading.argument(request)
        if not request.strip():
            raise click.UsageError("The request is empty. Say what the flow is to do.")
    if drafts.path.exists():
        Flow.load(file)  # One that does not open is refused before a model is paid.
    elif not drafts.path.parent.is_dir():
        raise UsageError(f"There is no folder {drafts.path.parent}. Make it first.")
    if options.as_json:
        screen.reserve_stdout()
    with Journal(options.journal, default_user=resolve_user(None)) as journal:
        user = options.who(journal)
        host = host_for(file, model=options.model, journal=journal, tenant=user.tenant)
        try:
            model = find_model("", host, journal, user)
        except UsageError as error:
            if request:
                raise UsageError(f"The Assistant needs a model, which --model names. {error}") from None
            model = _Missing()
        # A thread refuses an agent of another name, and so another file.
        name = f"flow_assistant_{journal.derive_id(key_for(file))[:8]}"
        agent = assistant(model, drafts, host=host, name=name, journal=journal)
        thread = thread or (new_id() if request else _latest(agent, user, file, undo))
        hints = _Hints(journal.url, file=file, flags=("--model", options.model) if options.model else ())
        session = Session(screen, agent, thread, user, user, options, hints)
        return _undo(session) if undo else _talk(session, request)


def _talk(session: Session, request: str | None) -> Exit:
    code = session.send(request) if request else session.resume()
    if (run := session.latest()) and run.status == "paused":
        _say_how_to_go_on(session)
    elif code is Exit.OK and request:
        session.offer_thread()
    return code


def _undo(session: Session) -> Exit:
    actions = session.conclude_undoing(run := session.undo())
    if run.status == "paused":
        _say_how_to_go_on(session)
    return Exit.OK if run.status == "paused" or all(action.status == "undone" for action in actions) else Exit.ERROR


def _say_how_to_go_on(session: Session) -> None:
    if not session.options.as_json:
        session.screen.err.line(f"After answering, go on with: {session.hints.chat(session.thread, session.owner)}")


def _latest(agent: Agent[str], user: User, file: str, undo: bool) -> str:
    """The file's newest thread that has an edit to take back, or else that has yet to end."""
    for info in agent.journal.threads(user=user, graph=agent.name):
        if any(a.status == "stands" for a in agent.actions(info.id, user=user)) if undo else info.status != "done":
            return info.id
    if undo:
        raise UsageError(f"The Assistant has made no edit of {file} that still stands, so there is nothing to undo.")
    raise click.UsageError("Give a REQUEST: say what the flow is to do, or what to change.")


@dataclass(frozen=True)
class _Hints(Hints):
    """Only this command can go on with its threads, and only it takes `flags`."""

    file: str = ""
    flags: tuple[str, ...] = ()

    def chat(self, thread: str, owner: User) -> str:
        return self._spell(["flows", "assist"], [self.file], owner, "--thread", thread, *self.flags)


class _Missing(Model):
    """Undoing calls no model, so it needs no key."""

    def complete(self, request: ModelRequest) -> NoReturn:
        raise ModelError("The Assistant needs a model. Name one with --model.")
