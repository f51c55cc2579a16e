"""Everything that this package changes outside itself, in Lockgate and in LangChain."""

from __future__ import annotations

from langchain_core.agents import AgentAction, AgentFinish
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from langchain_core.messages.base import TextAccessor
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from lockgate.compat.langchain import (
    chaining,
    direct_calls,
    inheritance,
    injection,
    messages,
    model_calls,
    runnables,
    streaming,
)
from lockgate.compat.langchain.models import LangChainModel
from lockgate.compat.langchain.tools import as_gated, contents_with_tool
from lockgate.core import adapters
from lockgate.gate.parameters import injector_finders
from lockgate.graph.messages import MERGERS
from lockgate.graph.reporter import foreign_messages
from lockgate.graph.types import Command
from lockgate.journal.catalog import register_type, text_types


def install() -> None:
    """Register the adapters, and put the gate in front of LangChain's models and tools."""
    model_calls.install()
    direct_calls.install()
    inheritance.install()
    chaining.install()
    # LangChain makes text of whatever a tool returns, unless it has this class.
    Command.__bases__ += (ToolOutputMixin,)
    # What `message.text` and `StrOutputParser` give. It adds only a deprecated way to call it.
    text_types.add(TextAccessor)
    for cls in (BaseMessage, Document, AgentAction, AgentFinish):
        register_type(cls)
    MERGERS[messages.add_messages] = messages.merge_messages
    foreign_messages.append(streaming.report_writes)
    injector_finders.append(injection.find_injector)
    adapters.register("message", BaseMessage, messages.from_langchain)
    adapters.register("model", Runnable, LangChainModel)
    adapters.register("tool", BaseTool, as_gated)
    adapters.register("contents", BaseTool, contents_with_tool)
    adapters.register("contents", Runnable, runnables.contents_of)
    adapters.register("node", Runnable, runnables.RunnableNode)
    adapters.register("function", Runnable, runnables.as_plain_function)
