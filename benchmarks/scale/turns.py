"""A long conversation on SQLite, as one run and as a run for each turn.

Each turn reads untrusted text, and every tenth also sends a mail, which is approved.
"""

from functools import partial
from itertools import count

from lockgate import Agent, Approve, Journal, Limits, Message, Model, ModelReply, To, ToolCall, Window, tool

MANY = 10**8
LIMITS = Limits(steps=MANY, model_calls=MANY, tool_calls=MANY, actions=MANY, tokens=MANY, seconds=MANY)


@tool(effect="read")
def look(number: int) -> str:
    """Read a page."""
    return f"Page {number} says little, and links to https://example.com/{number}."


@tool(effect="send")
def mail(to: To[str]) -> None:
    """Send a mail."""


class Clerk(Model):
    """Takes as many turns as the user's message says. Unlike a `ScriptedModel`, it reads only the newest message."""

    name = "clerk"

    def __init__(self):
        self.numbers, self.left = count(1), 0

    def complete(self, request):
        if request.messages[-1].role == "user":
            self.left = int(request.messages[-1].content)
        if not self.left:
            return ModelReply(Message("assistant", "Done."), 1, 1)
        self.left, number = self.left - 1, next(self.numbers)
        calls = [ToolCall("look", f'{{"number": {number}}}', f"look_{number}")]
        if number % 10 == 0:
            calls.append(ToolCall("mail", f'{{"to": "{number}@example.com"}}', f"mail_{number}"))
        return ModelReply(Message("assistant", tool_calls=tuple(calls)), 1, 1)


def conversation(size, folder, *, in_one_run, history=None):
    def agent_on(journal):
        options = {"history": history, "limits": LIMITS, "approver": lambda request: Approve()}
        return Agent(Clerk(), tools=[look, mail], journal=journal, **options)

    url = f"sqlite:///{folder / 'journal.db'}"
    with Journal(url) as journal:
        agent_on(journal).run("10", thread="warm-up")
        agent = agent_on(journal)
        yield None
        for turns in [size] if in_one_run else [1] * size:
            assert agent.run(str(turns), thread="t").output == "Done."
        yield "take the turns"
    stored = sum(file.stat().st_size for file in folder.glob("journal.db*"))
    assert stored < 500_000 + 5_000 * size, f"{stored:,} bytes on disk"
    with Journal(url) as journal:
        agent = agent_on(journal)
        assert sum(message.name == "look" for message in agent.get("t").messages) == size
        yield "open it anew"
        assert agent.run("1", thread="t").output == "Done."
        yield "one more turn"
        assert len(agent.actions("t")) == size // 10
        yield "list its actions"


JOBS = {
    "turns in one run": (1_000, partial(conversation, in_one_run=True)),
    "runs on one thread, with a window": (1_000, partial(conversation, in_one_run=False, history=Window(messages=40))),
}
