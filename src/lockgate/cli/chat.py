"""`lockgate chat`: a conversation, typed at a terminal or piped in."""

from __future__ import annotations

import importlib
import sys
from contextlib import suppress
from typing import Any

import click

from lockgate.agent.agent import Agent
from lockgate.agent.console import has_terminal
from lockgate.cli import reading
from lockgate.cli.failures import Exit
from lockgate.cli.options import RUNNING, Options, shared
from lockgate.cli.screen import Screen
from lockgate.cli.session import Session, open_session
from lockgate.core.errors import UsageError
from lockgate.core.limits import Limits
from lockgate.core.progress import show_size
from lockgate.models import model_from_environment, resolve_model
from lockgate.models.hub import is_installed
from lockgate.models.hub.pins import CHAT_MODELS, DEFAULT_CHAT_MODEL
from lockgate.models.hub.source import Source
from lockgate.models.local import HuggingFaceChat

_PROMPT = "you> "
_OTHER_WAYS = "set a provider's key, such as OPENAI_API_KEY, give --model, or name an agent: app.py:agent."


@click.command()
@click.argument("target", required=False)
@click.option("--thread", metavar="ID", help="The conversation to start or continue.")
@shared(*RUNNING)
@click.pass_obj
def chat(screen: Screen, /, target: str | None, thread: str | None, **given: Any) -> Exit:
    """Talk to an agent, or with no TARGET to a plain model, which is a local one if no key is set.

    TARGET is app.py:agent, package.module:agent or a flow's file. Piped input is one message a line. Ctrl-C ends a
    turn, and Ctrl-D the chat.
    """
    options = Options(**given)
    with open_session(screen, _plain_agent(screen, options) if target is None else target, thread, options) as session:
        if isinstance(session.agent, Agent) and isinstance(session.agent.model, HuggingFaceChat):
            session.agent.model.load()  # Now, so that no limit of the first turn cuts a download short.
        return _at_terminal(session) if has_terminal() else _from_pipe(session)


def _plain_agent(screen: Screen, options: Options) -> Agent:
    model = resolve_model(options.model or model_from_environment() or _keyless_model(screen))
    # On a CPU, a long reply takes more than the two minutes that a provider gets.
    return Agent(model, name="chat", limits=Limits(model_timeout=600) if isinstance(model, HuggingFaceChat) else None)


def _keyless_model(screen: Screen) -> HuggingFaceChat:
    if not is_installed("local"):
        raise UsageError(
            "There is no model to chat with. To run one on this machine, with no key: pip install 'lockgate[local]'. "
            f"Or {_OTHER_WAYS}"
        )
    from lockgate.models.hub.files import presence

    screen.err.line((f"No provider's key is set, so this uses {DEFAULT_CHAT_MODEL} on this machine.", "dim"))
    found = presence(Source(DEFAULT_CHAT_MODEL), CHAT_MODELS)
    if found and found.missing and has_terminal():
        question = f"Download it from Hugging Face ({show_size(found.missing)}, once)?"
        if not click.confirm(question, default=True, err=True):
            raise UsageError(f"Nothing was downloaded. To chat with another model, {_OTHER_WAYS}")
    return HuggingFaceChat(DEFAULT_CHAT_MODEL)


def _at_terminal(session: Session) -> Exit:
    agent, err, run = session.agent, session.screen.err, session.latest()
    earlier = f" ({len(run.messages)} messages so far)" if run else ""
    model = f" on {agent.model.name}" if isinstance(agent, Agent) else ""
    err.line((agent.name, "bold"), (f"{model}, thread {session.thread}{earlier}", "dim"))
    err.line(("Ctrl-C ends a turn, and Ctrl-D the chat.", "dim"))
    if run and run.status == "paused":
        session.resume()
    while (message := _read_message(session.screen)) is not None:
        if message.strip():
            session.send(message)
    if session.latest():
        err.line(("To continue: ", "dim"), session.hints.chat(session.thread, session.owner))
    return Exit.OK


def _read_message(screen: Screen) -> str | None:
    """The next line that the user types, or None once they leave."""
    screen.err.write("\n")
    try:
        if sys.stdout.isatty() and sys.stdout is sys.__stdout__:
            with suppress(ImportError):
                importlib.import_module("readline")  # It gives `input` line editing and history.
            return reading.argument(input(_PROMPT))
        screen.err.write(_PROMPT)  # `input` would put it among the answers.
        return reading.argument(input())
    except EOFError:
        screen.err.write("\n")
        return None
    except KeyboardInterrupt:
        screen.err.line((" (Ctrl-D leaves the chat)", "dim"))
        return ""
    except UnicodeDecodeError:
        screen.error(f"That line is not {sys.stdin.encoding}. Check the terminal's encoding, and type it again.")
        return ""


def _from_pipe(session: Session) -> Exit:
    for message in filter(str.strip, reading.piped_lines()):
        if (code := session.send(message)) is not Exit.OK:
            return code
        if (run := session.latest()) and any(request.answerable_by(session.owner) for request in run.pending):
            session.screen.err.line("The chat ends here, unread lines and all: a new message would reject the request.")
            break
        if session.screen.out.fault:
            break
    return Exit.OK
