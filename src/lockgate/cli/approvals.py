"""`lockgate approvals`: what waits for a person, and the answers."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from lockgate.cli import reading
from lockgate.cli.failures import Exit
from lockgate.cli.hints import VERBS, Hints
from lockgate.cli.options import IDENTITY, RESUMING, Options, shared
from lockgate.cli.screen import Screen, Span
from lockgate.cli.session import open_session
from lockgate.cli.trail import VERDICTS
from lockgate.core.errors import InvalidAnswer, JournalError, ThreadNotFound, did_you_mean
from lockgate.core.messages import ToolCall
from lockgate.core.requests import Answer, AnyAnswer, Approve, Edit, Happened, Reject, Request, Retry
from lockgate.core.text import show_call
from lockgate.core.users import User
from lockgate.journal import inbox
from lockgate.journal.journal import Journal
from lockgate.journal.records import APART, Answered, Deferred, Intent, Result
from lockgate.server.footprint import Footprint
from lockgate.server.mcp.offer import THREAD_PREFIX


@click.group()
def approvals() -> None:
    """List and answer the requests that runs wait for.

    A server goes on with its own threads. For any other, add --resume app.py:agent to go on with the run as well.
    """


@approvals.command("list")
@shared(*IDENTITY)
@click.pass_obj
def list_requests(screen: Screen, /, **given: Any) -> None:
    """Show the requests that you may answer."""
    options = Options(**given)
    with options.open_for_listing(screen) as journal:
        user, hints = options.who(journal), Hints(journal.url)
        requests, served = journal.pending(by=user), Footprint(journal)
        others = (
            []
            if requests or served.is_served
            else [name for one in _all_waiting(journal, user) for name in one.approvers]
        )
        all_go_on = all(r.thread.startswith(THREAD_PREFIX) or served.follows(r.thread, r.owner) for r in requests)
    if options.as_json:
        screen.out.json([hints.document(request, user) for request in requests])
    elif not requests:
        screen.err.line(f"Nothing waits for {user.id}.")
        if others:
            screen.err.line(f"Requests wait for others. To see them, add {_flags_for(others)}.")
        if served.is_served and options.user is None:
            screen.err.line("A server uses this journal. For one of its users (`lockgate users list`), add --user ID.")
    else:
        for request in requests:
            hints.show(screen.out, request, user)
            screen.out.line()
        if not all_go_on:
            hint = "Add --resume APP.py:AGENT to an answer to go on with its run as well."
            screen.err.line((f"{hint} A graph's run goes on only from your own code.", "dim"))


def _answer_command(function: Callable[..., Exit]) -> click.Command:
    """Make a command that answers the request ID."""
    resume = click.option("--resume", "target", metavar="TARGET", help="Also go on with the run of this agent or flow.")
    command = approvals.command()(click.argument("id")(resume(function)))
    return shared(*RESUMING)(command)


def _json_object(context: click.Context, parameter: click.Parameter, text: str | None) -> dict[str, Any] | None:
    try:
        return None if text is None else ToolCall("", text.strip() or "null").parse()
    except ValueError as error:
        raise click.BadParameter(f'{error}. Give all the arguments as JSON, as in {{"to": "a@example.com"}}.') from None


@_answer_command
@click.option("--args", metavar="JSON", callback=_json_object, help="Run it with these in place of all its arguments.")
@click.option("--for-run", is_flag=True, help="Also allow calls like it for the rest of the run.")
@click.pass_obj
def approve(screen: Screen, /, args: dict[str, Any] | None, for_run: bool, **given: Any) -> Exit:
    """Let a call run, once."""
    if for_run and args is not None:
        raise click.UsageError("An edit holds for one call. Leave out --args or --for-run.")
    return _give(screen, "approve", Approve(for_run=for_run) if args is None else Edit(args), **given)


@_answer_command
@click.option("--reason", default="", help="What the model is told.")
@click.option("--end", is_flag=True, help="End the run there, rather than let the model go on.")
@click.pass_obj
def reject(screen: Screen, /, reason: str, end: bool, **given: Any) -> Exit:
    """Do not let a call run."""
    return _give(screen, "reject", Reject(reading.argument(reason), end=end), **given)


@_answer_command
@click.option("--result", default="done", show_default=True, help="What the model is told that the call returned.")
@click.pass_obj
def happened(screen: Screen, /, result: str, **given: Any) -> Exit:
    """Say that a call of unknown outcome took effect."""
    return _give(screen, "happened", Happened(reading.argument(result)), **given)


@_answer_command
@click.pass_obj
def retry(screen: Screen, /, **given: Any) -> Exit:
    """Run a call of unknown outcome again."""
    return _give(screen, "retry", Retry(), **given)


@_answer_command
@click.argument("text")
@click.option("--parse", is_flag=True, help="Read TEXT as JSON, for an answer that is not a string.")
@click.pass_obj
def answer(screen: Screen, /, text: str, parse: bool, **given: Any) -> Exit:
    """Answer a question."""
    text = reading.argument(text)
    try:
        value = json.loads(text) if parse else text
    except ValueError as error:
        raise click.UsageError(f"TEXT is not JSON: {error}. Leave out --parse to answer with text.") from None
    return _give(screen, "answer", Answer(value), **given)


def _give(screen: Screen, verb: str, answer: AnyAnswer, id: str, target: str | None, **given: Any) -> Exit:
    options = Options(**given)
    if target is None:
        return _record(screen, verb, answer, id, options)
    with open_session(screen, target, None, options, create=False) as session:
        request = _find(session.agent.journal, id, verb, session.user)
        owner = session.user if session.user.id == request.owner.id else request.owner
        code = replace(session, thread=request.thread, owner=owner).resume({request.id: answer})
        is_staff = owner is not session.user  # They are shown nothing of the run itself.
        if is_staff and not options.as_json and (fate := _fate(session.agent.journal, request)):
            screen.err.line(*_headline(request, answer))
            screen.err.line(fate)
        return code


def _record(screen: Screen, verb: str, answer: AnyAnswer, id: str, options: Options) -> Exit:
    if options.model or (options.limits and options.limits.named()):
        raise click.UsageError("--model and --limit apply to a run, so they need --resume app.py:agent.")
    with options.open_journal() as journal:
        user = options.who(journal)
        request = _find(journal, id, verb, user)
        is_served = Footprint(journal).follows(request.thread, request.owner)
        journal.answer(request, answer, by=user)
    verdict, resume = VERDICTS[type(answer).__name__], Hints(journal.url).resume(request.thread, request.owner)
    if options.as_json:
        screen.out.json({"id": id, "thread": request.thread, "owner": request.owner, "answer": verdict, "by": user})
        return Exit.OK
    screen.out.line(*_headline(request, answer))
    if isinstance(answer, Edit):
        screen.out.line("The new arguments are checked when the thread is resumed. If they do not fit, it asks again.")
    if request.thread.startswith(THREAD_PREFIX):
        screen.out.line(_next_for_mcp(answer))
    elif is_served:
        screen.out.line("The server takes up the answer by itself, within seconds or when it next starts.")
    else:
        screen.out.line("Nothing runs until the thread is resumed. Name the agent's code in:")
        screen.out.line((f"  {resume}", "cyan"))
    return Exit.OK


def _headline(request: Request, answer: AnyAnswer) -> list[Span]:
    args = answer.args if isinstance(answer, Edit) else request.args
    call = "" if request.kind == "question" else f": {show_call(request.tool, args)}"
    return [(f"Request {request.id} {VERDICTS[type(answer).__name__]}", "bold"), call]


def _fate(journal: Journal, request: Request) -> str | None:
    """What became of the call of a request, if its answer is on record."""
    place, fate = None, None
    for record in journal.read(request.thread, request.owner)[0].records():
        match record.body:
            case Answered(ns=ns, key=key, id=request.id):
                place, fate = (ns, key), "It has not run."
            case Deferred(id=request.id, key=key) if place:
                place = APART, key
            case Intent(ns=ns, key=key) if (ns, key) == place:
                fate = "It began, and has no result."
            case Result(ns=ns, key=key, status="ok" | "error" as status) if (ns, key) == place:
                fate = "It has run." if status == "ok" else "It failed."
    return fate


def _next_for_mcp(answer: AnyAnswer) -> str:
    if isinstance(answer, Reject):
        return "Its MCP server will not run it, and tells the caller so."
    if isinstance(answer, Happened):
        return "Its MCP server takes it as done, and will not run it again."
    return "Its MCP server goes on with the call, now or when it next starts."


def _find(journal: Journal, id: str, verb: str, user: User) -> Request:
    waiting = {request.id: request for request in journal.pending(by=user)}
    if id not in waiting:
        for other in _all_waiting(journal, user):
            if other.id == id and other.approvers:
                raise InvalidAnswer(
                    f"{user.id!r} may not answer request {id}. It waits for {' or '.join(other.approvers)}. "
                    f"If that is you, give {_flags_for(other.approvers)}."
                )
        raise InvalidAnswer(
            f"No request {id!r} waits for {user.id!r}. It may be answered already, have expired, or need another "
            f"--user, --role or --journal. `lockgate approvals list` shows what waits.{did_you_mean(id, waiting)}"
        )
    request = waiting[id]
    if verb not in VERBS[request.kind]:
        fitting = " or ".join(f"`approvals {other}`" for other in VERBS[request.kind])
        raise InvalidAnswer(f"Request {id} ({request.kind.replace('_', ' ')}) takes {fitting}, not `{verb}`.")
    return request


def _all_waiting(journal: Journal, user: User) -> Iterator[Request]:
    """The requests in a user's tenant, whomever they wait for. They serve only hints, so a broken thread ends them."""
    with suppress(JournalError, ThreadNotFound):
        for run in journal.runs(status="paused"):
            if run.owner.tenant == user.tenant:
                yield from inbox.pending(*journal.read(run.thread, run.owner), journal.clock())


def _flags_for(approvers: Iterable[str]) -> str:
    return " or ".join(f"--{name.replace(':', ' ', 1)}" for name in sorted(set(approvers)))
