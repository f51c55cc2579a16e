"""Lockgate: durable LLM agents and graphs that stay safe when the model is hijacked."""

from lockgate.agent.agent import Agent
from lockgate.agent.console import ask_in_console
from lockgate.agent.results import Event, Finished, Run, Text, ToolCalled, ToolReturned
from lockgate.agent.tool_node import ToolNode, tools_condition
from lockgate.core.errors import (
    ApprovalNeeded,
    CallRefused,
    CodecError,
    EmptyInputError,
    GraphRecursionError,
    InvalidAnswer,
    InvalidUpdateError,
    JournalError,
    LimitReached,
    LockgateError,
    LockgateWarning,
    ModelError,
    RunStopped,
    Tampered,
    ThreadBusy,
    ThreadNotFound,
    ToolError,
    UsageError,
    WrongKey,
)
from lockgate.core.limits import Limits, Usage
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest, ToolSpec
from lockgate.core.requests import Answer, Approve, Edit, Happened, Reject, Request, Retry
from lockgate.core.users import User
from lockgate.gate.labels import Untrusted
from lockgate.gate.parameters import Context, To
from lockgate.gate.questions import interrupt
from lockgate.gate.tools import Tool, tool
from lockgate.graph.builder import StateGraph
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.messages import REMOVE_ALL_MESSAGES, MessagesState, RemoveMessage, add_messages
from lockgate.graph.runtime import Runtime, get_config, get_runtime, get_stream_writer
from lockgate.graph.types import (
    END,
    START,
    Command,
    Interrupt,
    Overwrite,
    PregelTask,
    Send,
    StateSnapshot,
    StreamWriter,
)
from lockgate.journal.catalog import register_type
from lockgate.journal.journal import Journal

__all__ = [
    "END",
    "REMOVE_ALL_MESSAGES",
    "START",
    "Agent",
    "Answer",
    "ApprovalNeeded",
    "Approve",
    "AsyncModel",
    "CallRefused",
    "CodecError",
    "Command",
    "CompiledStateGraph",
    "Context",
    "Edit",
    "EmptyInputError",
    "Event",
    "Finished",
    "GraphRecursionError",
    "Happened",
    "Interrupt",
    "InvalidAnswer",
    "InvalidUpdateError",
    "Journal",
    "JournalError",
    "LimitReached",
    "Limits",
    "LockgateError",
    "LockgateWarning",
    "Message",
    "MessagesState",
    "Model",
    "ModelError",
    "ModelReply",
    "ModelRequest",
    "Overwrite",
    "PregelTask",
    "Reject",
    "RemoveMessage",
    "Request",
    "Retry",
    "Run",
    "RunStopped",
    "Runtime",
    "Send",
    "StateGraph",
    "StateSnapshot",
    "StreamWriter",
    "Tampered",
    "Text",
    "ThreadBusy",
    "ThreadNotFound",
    "To",
    "Tool",
    "ToolCall",
    "ToolCalled",
    "ToolError",
    "ToolNode",
    "ToolReturned",
    "ToolSpec",
    "Untrusted",
    "Usage",
    "UsageError",
    "User",
    "WrongKey",
    "add_messages",
    "ask_in_console",
    "get_config",
    "get_runtime",
    "get_stream_writer",
    "interrupt",
    "register_type",
    "tool",
    "tools_condition",
]
