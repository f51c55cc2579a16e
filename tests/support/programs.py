"""Agents whose model writes one program, here and in other processes."""

from pathlib import Path

from lockgate import Agent, Approve, To, tool
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.code import python

MAILING = """
import random, time
began = time.time()
for number in range(10):
    send(f"p{number}@example.com", f"{random.random()} {began} {time.time()}")
    print(number, end=" ")
"all sent"
"""


def programmer(code, *tools, **options):
    """An agent whose model runs this program, and then says "Done." to anything."""
    return Agent(ScriptedModel([call("python", code=code), *["Done."] * 3]), tools=tools, **options)


def result_of(run):
    """The message that answered the program."""
    return next(message for message in run.messages if message.role == "tool")


def approve(agent, run):
    [request] = run.pending
    return agent.resume(run.thread, {request.id: Approve()})


def mailer(outbox, before_sending=lambda to: None):
    @tool(effect="send")
    def send(to: To[str], body: str) -> None:
        before_sending(to)
        with Path(outbox).open("a") as file:
            file.write(f"{to} {body}\n")

    return programmer(MAILING, python(tools=[send]))


def approve_next(parent, outbox, count):
    """In a child: approve this many of the mailer's requests."""
    agent = mailer(outbox)
    run = agent.get("t")
    for _ in range(count):
        run = approve(agent, run)
    return run.status


def hang_in_fourth_send(parent, outbox):
    """In a child: approve until the fourth send has begun, and wait there to be killed."""

    def hang(to):
        if to.startswith("p3"):
            parent.send("sending")
            parent.recv()

    agent = mailer(outbox, hang)
    run = agent.run("Mail them.", thread="t")
    while True:
        run = approve(agent, run)
