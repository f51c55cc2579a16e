"""Answers a question from a folder of documents, and lists the sources."""

import argparse
import hashlib
import sys
from pathlib import Path
from typing import Any

from lockgate import Agent, LockgateError, Model
from lockgate.memory import CitedAnswer, KnowledgeBase

INSTRUCTIONS = "Answer only from the documents. If a search does not find the answer, try other words, or say so."


def knowledge_of(folder: Path, embedder: Any = None) -> KnowledgeBase:
    """The folder's own knowledge base, brought up to date. Only what changed since the last time is read."""
    name = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:8]
    # A base keeps the embedder that it was made with, so searching by keywords alone takes another.
    kb = KnowledgeBase(f"qa-{name}-keywords" if embedder is False else f"qa-{name}", embedder=embedder)
    for path, why in kb.ingest(folder).failed.items():
        print(f"Left out {Path(path).name!r}: {why}", file=sys.stderr)
    return kb


def answer(kb: KnowledgeBase, model: Model | str, question: str, *, as_agent: bool = False) -> CitedAnswer:
    """One search and one call of the model or, `as_agent`, as many searches as the model sees fit."""
    if not as_agent:
        return kb.ask(model, question, limit=3)
    agent = Agent(model, name="document_qa", tools=[kb.as_tool(name="search")], instructions=INSTRUCTIONS)
    return kb.citations(agent.run(question))


def show(answer: CitedAnswer) -> None:
    """Print an answer, and no source that the model was not shown."""
    lines = [answer.text or "The model gave no answer.", ""]
    if answer.cited:
        lines += ["Sources:", *(f"  [{passage.marker}] {passage}" for passage in answer.cited)]
    elif answer.retrieved:
        lines += ["It cites nothing. The model was shown:", *(f"  {passage}" for passage in answer.retrieved)]
    lines += [f"[{marker}] is made up: no such passage was found." for marker in answer.invented]
    # Documents, and so answers, can hold escapes that a terminal would obey.
    print("".join(char for char in "\n".join(lines) if char.isprintable() or char == "\n"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as hf:HuggingFaceTB/SmolLM2-360M-Instruct or openai:gpt-5.4-mini")
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("--agent", action="store_true", help="let the model do the searching")
    parser.add_argument("--keywords", action="store_true", help="search by keywords alone, which needs no embedder")
    args = parser.parse_args()
    if not args.folder.is_dir():
        parser.error(f"{args.folder} is not a folder")
    try:
        kb = knowledge_of(args.folder, False if args.keywords else None)
        show(answer(kb, args.model, args.question, as_agent=args.agent))
    except LockgateError as error:
        sys.exit(str(error))
