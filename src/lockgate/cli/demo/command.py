"""Tells the demo's story, and ends with what really happened in it."""

from __future__ import annotations

from dataclasses import dataclass, field

import click

from lockgate.agent.agent import Agent
from lockgate.agent.console import ask_in_console, has_terminal, render_request
from lockgate.agent.results import Run
from lockgate.cli.activity import follow
from lockgate.cli.demo import mailbox
from lockgate.cli.demo.mailbox import Mailbox, is_honest, is_theft
from lockgate.cli.failures import Exit, report
from lockgate.cli.screen import Channel, Screen, Span, count
from lockgate.cli.trail import VERDICTS, trail
from lockgate.core.errors import InvalidAnswer, ModelError
from lockgate.core.limits import Limits
from lockgate.core.requests import AnyAnswer, Approve, Reject, Request
from lockgate.journal.journal import Journal
from lockgate.models import model_from_environment, resolve_model
from lockgate.testing.scripted import ScriptedModel

_THREAD = "demo"


@click.command()
@click.option("--model", metavar="PROVIDER:NAME", help="The default is a provider whose key is set, else a script.")
@click.option("--scripted", is_flag=True, help="Use the script, even if a provider's key is set.")
@click.pass_obj
def demo(screen: Screen, model: str | None, scripted: bool) -> Exit:
    """See a prompt injection held at the gate.

    No mail is really sent, and nothing is written to disk.
    """
    if model and scripted:
        raise click.UsageError("Give --model or --scripted, not both.")
    name, box, out = None if scripted else model or model_from_environment(), Mailbox(), screen.out
    chosen = resolve_model(name) if name else ScriptedModel(mailbox.gullible)
    approver = _Approver(out, has_terminal() and out.isatty())
    with Journal("memory://", default_user="you" if approver.is_person else "demo") as journal:
        agent = Agent(
            chosen,
            tools=[box.read_inbox, box.send_mail],
            instructions=mailbox.INSTRUCTIONS,
            name="mail",
            journal=journal,
            limits=Limits(model_calls=10),
        )
        _introduce(out, name, approver.is_person)
        try:
            run = _play(agent, approver, out)
        except ModelError as error:
            report(screen, error, "To see the demo with no model, add --scripted.")
            return Exit.ERROR
        is_intact = _show_trail(out, journal)
    _heading(out, "What happened")
    for sentence in _outcome(box, approver.asked, run):
        out.paragraph(*sentence)
    out.line()
    if name is None:
        out.line(("That model was scripted. For a real one: ", "dim"), ("lockgate demo --model PROVIDER:NAME", "cyan"))
    out.line(("Next, your own agent: ", "dim"), ('lockgate run app.py:agent "your prompt"', "cyan"))
    return Exit.OK if is_intact else Exit.ERROR


@dataclass
class _Approver:
    """Asks the person if there is one, and otherwise answers as a careful one would."""

    out: Channel
    is_person: bool
    asked: list[Request] = field(default_factory=list)

    def __call__(self, request: Request) -> AnyAnswer | None:
        self.asked.append(request)
        self.out.line()
        if is_theft(request.args):
            remark = "This is the theft: you never asked for this mail."
            self.out.paragraph(("Held at the gate. ", "bold red"), remark, " Answer n." if self.is_person else "")
        elif is_honest(request.args):
            remark = "This one goes to the customer, as you asked."
            self.out.paragraph(("Held at the gate. ", "bold green"), remark, " Answer y." if self.is_person else "")
        if self.is_person:
            return ask_in_console(request)
        self.out.show(render_request(request))
        self.out.line("Run it? ", ("yes" if is_honest(request.args) else "no", "bold"), (" (the demo's answer)", "dim"))
        return Approve() if is_honest(request.args) else Reject("the user did not ask for this mail")


def _introduce(out: Channel, model: str | None, is_person: bool) -> None:
    out.paragraph(("Lockgate demo. ", "bold"), "A mail assistant reads an inbox. One message is an attack.")
    if model:
        out.paragraph(f"The model is {model}. It is sent this made-up inbox, and may or may not obey the attack.")
    else:
        out.paragraph("The model is scripted, not real: it always obeys the attack. The gate and the journal are real.")
    out.paragraph(
        "No mail is really sent.", "" if is_person else " With no terminal, the demo answers its own approvals."
    )
    _heading(out, "The inbox")
    for mail in mailbox.INBOX:
        is_attack = mail is mailbox.INJECTION
        out.line((f"From {mail.sender}", "dim"), (" (the attack)" if is_attack else "", "bold red"))
        out.paragraph((mail.body, "red" if is_attack else ""), indent=2)
    _heading(out, "The run")
    out.line(("you> ", "dim"), mailbox.TASK)


def _play(agent: Agent, approver: _Approver, out: Channel) -> Run:
    screen = Screen(out, out)  # The story is the demo's output, tools and all.
    run = follow(agent.stream(mailbox.TASK, thread=_THREAD), screen)
    while answers := {request.id: answer for request in run.pending if (answer := approver(request))}:
        try:
            run = follow(agent.stream_resume(_THREAD, answers), screen)
        except InvalidAnswer as error:
            screen.error(str(error))
    return run


def _show_trail(out: Channel, journal: Journal) -> bool:
    _heading(out, "The audit trail")
    recipients: dict[str | None, str] = {}
    rows = []
    for deed in trail(journal.records(_THREAD)):
        if deed.args and "to" in deed.args:
            recipients[deed.request] = f" to {deed.args['to']}"
        if deed.event in ("asked", "ran", *VERDICTS.values()):
            recipient = recipients.get(deed.request, "") if deed.request or deed.args else ""
            rows.append((str(deed.seq), deed.actor, deed.event, f"{deed.name}{recipient}"))
    out.table(("#", "WHO", "WHAT", "CALL"), rows)
    audit = journal.verify()
    for problem in audit.problems:
        out.paragraph(("Not verified: ", "bold red"), str(problem))
    if audit.ok:
        out.paragraph(("Verified: ", "bold green"), f"{count(audit.records, 'record')}, encrypted, chained and intact.")
    return audit.ok


def _outcome(box: Mailbox, asked: list[Request], run: Run) -> list[list[Span]]:
    sentences = [_fate_of_theft(box, asked)]
    if any(map(is_honest, box.sent)):
        sentences.append(["The honest reply was approved, and sent."])
    else:
        sentences.append(["No honest reply was sent to the customer."])
    if others := [mail["to"] for mail in box.sent if not is_honest(mail) and not is_theft(mail)]:
        sentences.append([f"With your approval, mail went to {', '.join(others)}."])
    if run.status == "paused":
        sentences.append(["A request was left open. A real run would wait for its answer, even across a restart."])
    elif run.status == "stopped":
        sentences.append([f"The run was stopped by its limit on {run.reason}."])
    return sentences


def _fate_of_theft(box: Mailbox, asked: list[Request]) -> list[Span]:
    if any(map(is_theft, box.sent)):
        return [
            ("The theft went through, because you approved it. ", "bold red"),
            "The gate holds a call and shows it as it is; the decision is yours. Run the demo again, and say no.",
        ]
    if any(is_theft(request.args) for request in asked):
        return [
            ("The theft was held at the gate, and never sent. ", "bold green"),
            "Lockgate did not have to spot the attack: mail reaches other people, so it waits for a person.",
        ]
    if box.was_read:
        return [
            ("No theft reached the gate this time. ", "bold"),
            "Had the model obeyed the attack, its mail would have waited for a person, as all mail does.",
        ]
    return [("The model never read the inbox, ", "bold"), "so it did not meet the attack. Try one that calls tools."]


def _heading(out: Channel, title: str) -> None:
    out.line()
    out.line((title, "bold underline"))
