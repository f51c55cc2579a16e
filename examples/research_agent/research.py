"""Researches a question on the web, and prints a report whose sources it has really read."""

import argparse
import sys

from pydantic import BaseModel, Field

from lockgate import Agent, Limits, Model, Run, Tool, ask_in_console
from lockgate.toolbox import fetch, search

INSTRUCTIONS = """\
You research a question. Search, open the most promising results, and follow their links where that helps.
Report only what the pages that you opened say, and give each finding the URL of its page."""


class Finding(BaseModel):
    claim: str
    source: str = Field(description="The URL of the page that says so, as you opened it.")


class Report(BaseModel):
    answer: str
    findings: list[Finding] = Field(min_length=1)


def researcher(model: Model | str, searching: Tool) -> Agent[Report]:
    # It has no tool that reads private data, since the first such read would end the following of links.
    return Agent(
        model,
        name="researcher",
        instructions=INSTRUCTIONS,
        tools=[searching, fetch(follow_links=8)],
        output=Report,
        limits=Limits(model_calls=20, cost=0.5),
        approver=ask_in_console,
    )


def pages_read(run: Run[Report]) -> set[str]:
    """The URLs that were fetched, by the run's own record. The model's word is no proof of that."""
    answered = {message.tool_call_id for message in run.messages if message.role == "tool" and not message.error}
    calls = [call for message in run.messages for call in message.tool_calls if call.id in answered]
    return {call.args["url"].partition("#")[0] for call in calls if call.name == "fetch"}


def show(text: str) -> None:
    """Print a model's words. What it read can hold escapes that a terminal would obey."""
    print("".join(char for char in text if char.isprintable() or char == "\n"))


def research(agent: Agent[Report], question: str) -> int:
    """Print the report, and return an exit status."""
    run = agent.run(question, on_ask="deny")  # With nobody at a terminal, what would ask is refused.
    if run.output is None:
        print(f"No report: the run is {run.status} ({run.reason}), in thread {run.thread}.", file=sys.stderr)
        return 1
    read = pages_read(run)
    show(run.output.answer)
    for finding in run.output.findings:
        mark = "" if finding.source.partition("#")[0] in read else " (not opened, so unchecked)"
        show(f"- {finding.claim} <{finding.source}>{mark}")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as openai:gpt-5.4-mini")
    parser.add_argument("question")
    parser.add_argument("--provider", default="wikipedia", choices=["wikipedia", "brave", "tavily", "searxng"])
    parser.add_argument("--url", help="of your SearXNG")
    args = parser.parse_args()
    sys.exit(research(researcher(args.model, search(args.provider, url=args.url)), args.question))
