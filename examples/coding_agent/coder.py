"""Works on a private copy of a project, runs its tests there, and asks once before it changes the real one."""

import argparse
import sys
from pathlib import Path

from lockgate import Agent, Limits, LockgateError, Model, ask_in_console
from lockgate.toolbox import workspace

INSTRUCTIONS = """You are a careful programmer, working on a private copy of a project.
Read the code before you change it. Make the change, run the tests with the shell, and mend what fails.
When they pass, call apply_changes once, and then say briefly what you did."""

LIMITS = Limits(model_calls=100, tool_calls=400, seconds=1800)


def coder(model: Model | str, folder: Path) -> Agent:
    """An agent for one project. With no terminal to ask at, its run pauses until someone answers."""
    return Agent(
        model, name="coder", tools=workspace(folder), instructions=INSTRUCTIONS, limits=LIMITS, approver=ask_in_console
    )


def main(argv: list[str]) -> None:
    """Do a task, go on with a paused one, or undo a thread."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as openai:gpt-5.4-mini")
    parser.add_argument("folder", type=Path)
    parser.add_argument("task", nargs="?", help="leave it out to go on with a paused thread")
    parser.add_argument("--thread", help="go on in this thread, and its copy")
    parser.add_argument("--undo", action="store_true", help="take back what the thread applied")
    args = parser.parse_args(argv)
    if (args.undo and args.task) or not (args.task or args.thread):
        parser.error("give a task, or --thread to go on with one, or --thread and --undo")
    agent = coder(args.model, args.folder)
    if args.task:
        run = agent.run(args.task, thread=args.thread)
    else:
        run = agent.undo(args.thread) if args.undo else agent.resume(args.thread)
    said = run.messages[-1].content if args.undo else run.output or ""
    # What the model read can hold escapes that a terminal would obey.
    print("".join(char for char in said if char.isprintable() or char == "\n"))
    print(f"Thread {run.thread} is {run.status}.")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except LockgateError as error:
        sys.exit(str(error))
