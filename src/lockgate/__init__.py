"""Lockgate: durable LLM agents and graphs that stay safe when the model is hijacked."""

from typing import TYPE_CHECKING

from lockgate.agent.agent import Agent
from lockgate.agent.checks import Clarify, Confidence, ShouldAnswer
from lockgate.agent.console import ask_in_console
from lockgate.agent.history import Summary, Window
from lockgate.agent.hooks import HookContext, Hooks
from lockgate.agent.human import human
from lockgate.agent.results import Event, Finished, Reasoning, Run, Text, ToolCalled, ToolReturned
from lockgate.agent.tool_node import ToolNode, tools_condition
from lockgate.core.attachments import Attachment
from lockgate.core.errors import (
    ApprovalNeeded,
    CallRefused,
    CodecError,
    EmptyInputError,
    GraphDrained,
    GraphRecursionError,
    InvalidAnswer,
    InvalidUpdateError,
    JournalError,
    LimitReached,
    LockgateError,
    LockgateWarning,
    MissingExtra,
    ModelError,
    NodeCancelledError,
    NodeTimeoutError,
    RunStopped,
    SecretNotFound,
    StepTimeoutError,
    Tampered,
    ThreadBusy,
    ThreadNotFound,
    ToolError,
    Unsupported,
    UsageError,
    WrongKey,
)
from lockgate.core.labels import Labels
from lockgate.core.limits import Limits, Usage
from lockgate.core.messages import Message, ToolCall
from lockgate.core.model import AsyncModel, Model, ModelReply, ModelRequest, ToolSpec
from lockgate.core.redaction.data import redact_data
from lockgate.core.redaction.known import redact
from lockgate.core.requests import Answer, Approve, Edit, Happened, Reject, Request, Retry
from lockgate.core.store import BaseStore, Item, SearchItem
from lockgate.core.users import User
from lockgate.gate.constraints import Anything, AtLeast, AtMost, Constraint, Domain, Host, MaxItems, OneOf, Under
from lockgate.gate.dry_runs import SkippedCall
from lockgate.gate.grants import Grant
from lockgate.gate.labels import Untrusted
from lockgate.gate.parameters import Context, To
from lockgate.gate.policy import Policy, PolicyError, Ruling
from lockgate.gate.previews import Approval, Preview, approval
from lockgate.gate.questions import interrupt
from lockgate.gate.quotas import Quota
from lockgate.gate.secrets.injection import Secret
from lockgate.gate.tools import Tool, tool
from lockgate.graph.builder import StateGraph
from lockgate.graph.cache import BaseCache, InMemoryCache
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.drawing import Drawing
from lockgate.graph.functional import TaskFuture, entrypoint, task
from lockgate.graph.messages import REMOVE_ALL_MESSAGES, MessagesState, RemoveMessage, add_messages
from lockgate.graph.policies import CachePolicy, NodeError, RetryPolicy, TimeoutPolicy
from lockgate.graph.runtime import ExecutionInfo, Runtime, get_config, get_runtime, get_store, get_stream_writer
from lockgate.graph.schema import IsLastStep, RemainingSteps
from lockgate.graph.types import (
    END,
    START,
    Command,
    GraphOutput,
    Interrupt,
    Overwrite,
    PregelTask,
    RunControl,
    Send,
    StateSnapshot,
    StateUpdate,
    StreamWriter,
)
from lockgate.graph.undo import TakenAction
from lockgate.journal.catalog import register_type
from lockgate.journal.http_witness import HttpWitness
from lockgate.journal.journal import Journal
from lockgate.journal.witness import FileWitness, Witness
from lockgate.memory import InMemoryStore, JournalStore, RedisStore, memory_tools

if TYPE_CHECKING:
    from lockgate.client import AsyncClient, Client, RemoteGraph
    from lockgate.memory import KnowledgeBase

__all__ = [
    "END",
    "REMOVE_ALL_MESSAGES",
    "START",
    "Agent",
    "Answer",
    "Anything",
    "Approval",
    "ApprovalNeeded",
    "Approve",
    "AsyncClient",
    "AsyncModel",
    "AtLeast",
    "AtMost",
    "Attachment",
    "BaseCache",
    "BaseStore",
    "CachePolicy",
    "CallRefused",
    "Clarify",
    "Client",
    "CodecError",
    "Command",
    "CompiledStateGraph",
    "Confidence",
    "Constraint",
    "Context",
    "Domain",
    "Drawing",
    "Edit",
    "EmptyInputError",
    "Event",
    "ExecutionInfo",
    "FileWitness",
    "Finished",
    "Grant",
    "GraphDrained",
    "GraphOutput",
    "GraphRecursionError",
    "Happened",
    "HookContext",
    "Hooks",
    "Host",
    "HttpWitness",
    "InMemoryCache",
    "InMemoryStore",
    "Interrupt",
    "InvalidAnswer",
    "InvalidUpdateError",
    "IsLastStep",
    "Item",
    "Journal",
    "JournalError",
    "JournalStore",
    "KnowledgeBase",
    "Labels",
    "LimitReached",
    "Limits",
    "LockgateError",
    "LockgateWarning",
    "MaxItems",
    "Message",
    "MessagesState",
    "MissingExtra",
    "Model",
    "ModelError",
    "ModelReply",
    "ModelRequest",
    "NodeCancelledError",
    "NodeError",
    "NodeTimeoutError",
    "OneOf",
    "Overwrite",
    "Policy",
    "PolicyError",
    "PregelTask",
    "Preview",
    "Quota",
    "Reasoning",
    "RedisStore",
    "Reject",
    "RemainingSteps",
    "RemoteGraph",
    "RemoveMessage",
    "Request",
    "Retry",
    "RetryPolicy",
    "Ruling",
    "Run",
    "RunControl",
    "RunStopped",
    "Runtime",
    "SearchItem",
    "Secret",
    "SecretNotFound",
    "Send",
    "ShouldAnswer",
    "SkippedCall",
    "StateGraph",
    "StateSnapshot",
    "StateUpdate",
    "StepTimeoutError",
    "StreamWriter",
    "Summary",
    "TakenAction",
    "Tampered",
    "TaskFuture",
    "Text",
    "ThreadBusy",
    "ThreadNotFound",
    "TimeoutPolicy",
    "To",
    "Tool",
    "ToolCall",
    "ToolCalled",
    "ToolError",
    "ToolNode",
    "ToolReturned",
    "ToolSpec",
    "Under",
    "Unsupported",
    "Untrusted",
    "Usage",
    "UsageError",
    "User",
    "Window",
    "Witness",
    "WrongKey",
    "add_messages",
    "approval",
    "ask_in_console",
    "entrypoint",
    "get_config",
    "get_runtime",
    "get_store",
    "get_stream_writer",
    "human",
    "interrupt",
    "memory_tools",
    "redact",
    "redact_data",
    "register_type",
    "task",
    "tool",
    "tools_condition",
]

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        if name == "KnowledgeBase":  # It brings the readers and the index, which most programs never need.
            from lockgate.memory import KnowledgeBase

            return KnowledgeBase
        if name in ("AsyncClient", "Client", "RemoteGraph"):  # They bring the HTTP library.
            import lockgate.client

            return getattr(lockgate.client, name)
        raise AttributeError(f"module 'lockgate' has no attribute {name!r}")
