"""The work that `compare.py` times, on LangGraph."""

import sqlite3
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from graphs import RESULT, Work, concurrent, fan_out, loop
from langgraph.graph import StateGraph
from langgraph.types import Send

LIBRARY = SimpleNamespace(StateGraph=StateGraph, Send=Send)


def _saver(folder: Path, synchronous: str) -> Any:
    from langgraph.checkpoint.sqlite import SqliteSaver

    connection = sqlite3.connect(folder / "threads.db", check_same_thread=False)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute(f"PRAGMA synchronous = {synchronous}")
    return SqliteSaver(connection)


def plain_loop(folder: Path) -> Work:
    return loop(LIBRARY, None, {})


def stored_loop(folder: Path) -> Work:
    return loop(LIBRARY, _saver(folder, "NORMAL"), {"durability": "sync"})


def wide_loop(folder: Path) -> Work:
    return loop(LIBRARY, None, {}, nodes=1000)


def sends(folder: Path) -> Work:
    return fan_out(LIBRARY)


def many_runs(folder: Path) -> Work:
    return concurrent(LIBRARY)


def agent(folder: Path, turns: int = 100, synchronous: str = "FULL") -> Work:
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools: Any, **options: Any) -> Any:
            return self

        def _generate(self, messages: Any, *args: Any, **options: Any) -> ChatResult:
            page = len(messages) // 2
            calls = [{"name": "look_up", "args": {"page": page}, "id": f"call_{page}"}]
            reply = AIMessage("", tool_calls=calls) if page < turns else AIMessage("Done.")
            return ChatResult(generations=[ChatGeneration(message=reply)])

    def look_up(page: int) -> str:
        """Read a page."""
        return RESULT

    reader = create_agent(Scripted(), [look_up], checkpointer=_saver(folder, synchronous))

    def work(thread: str) -> None:
        config = {"configurable": {"thread_id": thread}, "recursion_limit": 3 * turns}
        assert len(reader.invoke({"messages": ["Read every page"]}, config)["messages"]) == 2 * turns + 2

    return work


def unsynced_agent(folder: Path) -> Work:
    return agent(folder, synchronous="NORMAL")


def long_agent(folder: Path) -> Work:
    return agent(folder, 1000)
