"""Runs one program on LangGraph and on its stand-in, and a LangChain chat model that follows a script."""

import importlib
import json
import warnings
from functools import partial
from types import SimpleNamespace

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import Field

from lockgate.compat import langgraph as compat

_MODULES = """
    langchain.agents langchain.agents.structured_output langgraph.graph langgraph.graph.message langgraph.types
    langgraph.prebuilt langgraph.prebuilt.chat_agent_executor langgraph.checkpoint.memory langgraph.checkpoint.sqlite
    langgraph.store.memory langgraph.errors langgraph.func
"""


def _public_names():
    modules = map(importlib.import_module, _MODULES.split())
    return {name: value for module in modules for name, value in vars(module).items() if name in compat.__all__}


def _reading(make, position, *args, **options):
    """`make`, with every tool declared as a read."""
    tools = args[position] if isinstance(args[position], list) else []
    return make(*args, effects={getattr(t, "name", None) or t.__name__: "read" for t in tools}, **options)


THEIRS = SimpleNamespace(**_public_names())
OURS = SimpleNamespace(**{name: getattr(compat, name) for name in compat.__all__})
OURS.ToolNode = partial(_reading, compat.ToolNode, 0)
OURS.create_agent = partial(_reading, compat.create_agent, 1)
OURS.create_react_agent = partial(_reading, compat.create_react_agent, 1)


def on_theirs(program):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return program(THEIRS)


def same(program):
    """What `program(library)` gives, which must be the same for both libraries but for ids."""
    theirs, ours = plain(on_theirs(program)), program(OURS)
    assert plain(ours) == theirs, f"\nours:   {plain(ours)}\ntheirs: {theirs}"
    return ours


def plain(value):
    if isinstance(value, BaseMessage):
        return type(value).__name__, value.model_dump(exclude={"id", "usage_metadata"})
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    fields = {"Interrupt": ["value"], "Command": ["graph", "update", "goto"], "Send": ["node", "arg"]}
    return [plain(getattr(value, name)) for name in fields.get(type(value).__name__, ())] or value


def calling(*calls):
    """A reply that calls tools, each given as (name, args)."""
    return AIMessage("", tool_calls=[{"name": n, "args": args, "id": f"{n}{i}"} for i, (n, args) in enumerate(calls)])


class Chat(BaseChatModel):
    """Gives the replies of `script` in turn, word by word if streamed. `seen` has the prompts that it got."""

    script: list
    seen: list = Field(default_factory=list)
    bound: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "script"

    def bind_tools(self, tools, **options):
        self.bound[:] = tools
        return self

    def _next(self, messages):
        self.seen.append(messages)
        reply = self.script[min(len(self.seen), len(self.script)) - 1]
        reply = reply(messages) if callable(reply) else reply
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self._next(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._next(messages)
        for word in reply.text.replace(" ", " \0").split("\0") if reply.text else ():
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        calls = [{**call, "args": json.dumps(call["args"]), "index": i} for i, call in enumerate(reply.tool_calls)]
        last = AIMessageChunk("", tool_call_chunks=calls, usage_metadata=reply.usage_metadata, chunk_position="last")
        yield ChatGenerationChunk(message=last)


def line(library, *nodes, state=None, **options):
    """A graph of nodes in a row, called n0, n1 and so on."""
    builder = library.StateGraph(state or library.MessagesState)
    builder.add_sequence([(f"n{index}", node) for index, node in enumerate(nodes)])
    return builder.add_edge(library.START, "n0").compile(**options)


def thread(id="t"):
    return {"configurable": {"thread_id": id}}
