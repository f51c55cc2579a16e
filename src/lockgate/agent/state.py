"""What an agent keeps from step to step, and the conversation that it sees."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from lockgate.core.messages import Message, ToolCall
from lockgate.graph.frame import Frame
from lockgate.graph.messages import NARRATOR, MessagesState

Vetted = dict[int, ToolCall | str]
"""By a call's place in its reply: the call to make instead, or why it is not to be made."""


class AgentState(MessagesState, total=False):
    """The state of an agent's loop.

    `speaker` is the chain of hand-offs that leads to the agent who has the conversation. An agent that
    `was_handed` it keeps only its own messages, so that the earlier ones are not stored again at each turn.
    `summary` is how many messages have been summed up, and their summary. `misses` is how many messages there were
    when a typed answer was last turned down, and how many in a row had been by then.
    """

    vetted: Vetted
    speaker: list[str]
    was_handed: bool
    gave_back: bool
    summary: tuple[int, str] | None
    misses: tuple[int, int]


def conversation(frame: Frame) -> list[Message]:
    """An agent's messages, after those of the agents that handed it the conversation."""
    messages: list[Message] = frame.values["messages"]
    if "was_handed" in frame.values and (parent := frame.parent) is not None:
        return conversation(parent) + messages
    return messages


def answer_in(messages: Sequence[Message]) -> str | None:
    """The text that a finished conversation ends with, unless the agent chose to say nothing."""
    return messages[-1].content if messages and messages[-1].role == "assistant" else None


def is_users(message: Message) -> bool:
    """Whether a message starts a turn. This steers the loop, and never counts as proof of who wrote it."""
    return message.role == "user" and message.name != NARRATOR


def carried(values: Mapping[str, Any]) -> dict[str, Any]:
    """The summary, if there is one, as an update. It goes with the conversation from agent to agent."""
    return {"summary": values["summary"]} if values.get("summary") else {}
