"""An unattended job that posts a summary of private tickets to one chat channel."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import httpx2

from lockgate import Agent, Context, Grant, Model, Secret, To, tool

CHANNEL = "#support-leads"


@dataclass
class Desk:
    """Where the tickets and the chat server are, and what this run has posted."""

    tickets: Path
    chat_url: str
    posted: str | None = None


@tool(effect="read")
def open_tickets(ctx: Context[Desk]) -> str:
    """Read the open tickets."""
    return ctx.deps.tickets.read_text(encoding="utf-8")


@tool(effect="send")
def post(ctx: Context[Desk], channel: To[str], text: str, token: Annotated[str, Secret("chat")]) -> None:
    """Post a message to a chat channel."""
    message, headers = {"channel": channel, "text": text}, {"Authorization": f"Bearer {token}"}
    httpx2.post(ctx.deps.chat_url, json=message, headers=headers).raise_for_status()
    ctx.deps.posted = text


# One post, to one channel, which may draw on the tickets and on nothing else that is private.
GRANT = Grant(post, {"channel": CHANNEL}, times=1, may_disclose=[open_tickets])


def digest(model: Model | str, desk: Desk) -> int:
    """Run the job, and return its exit status."""
    agent = Agent(model, name="digest", tools=[open_tickets, post], grants=[GRANT])
    # Nobody is there to ask, so whatever the grant does not cover is refused.
    run = agent.run(
        f"Post a short summary of the open tickets to {CHANNEL}, with no links.", context=desk, on_ask="deny"
    )
    # The model's own word is no proof that it posted.
    if desk.posted is None:
        print(f"No post was confirmed. See why with `lockgate audit show {run.thread}`.", file=sys.stderr)
        return 1
    print(f"Posted to {CHANNEL}.")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as openai:gpt-5.4-mini")
    parser.add_argument("tickets", type=Path, help="a text file of tickets")
    parser.add_argument("chat_url", help="takes a POST of {channel, text}, with a bearer token")
    args = parser.parse_args()
    sys.exit(digest(args.model, Desk(args.tickets, args.chat_url)))
