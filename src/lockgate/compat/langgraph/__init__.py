"""Every name that LangGraph programs import, in one place. See docs/langgraph.md."""

from typing import TYPE_CHECKING

from lockgate.compat.extras import has_langchain, missing_langchain
from lockgate.compat.langgraph.absent import (
    AgentMiddleware,
    AnyValue,
    BaseChannel,
    BinaryOperatorAggregate,
    DeltaChannel,
    EncryptedSerializer,
    EphemeralValue,
    HumanInTheLoopMiddleware,
    JsonPlusSerializer,
    LastValue,
    LastValueAfterFinish,
    NamedBarrierValue,
    NamedBarrierValueAfterFinish,
    NodeBuilder,
    Pregel,
    SerializerProtocol,
    ServerInfo,
    SqliteCache,
    ToolCallRequest,
    ToolCallTransformer,
    Topic,
    UntrackedValue,
    ValidationNode,
    delete_ui_message,
    empty_checkpoint,
    push_message,
    push_ui_message,
)
from lockgate.compat.langgraph.absent import absent as _absent
from lockgate.compat.langgraph.builder import MessageGraph, StateGraph
from lockgate.compat.langgraph.importer import ImportReport, aimport_threads, import_threads
from lockgate.compat.langgraph.names import (
    CONF,
    TAG_HIDDEN,
    TAG_NOSTREAM,
    ActionRequest,
    All,
    Checkpoint,
    Checkpointer,
    CheckpointPayload,
    CheckpointStreamPart,
    CheckpointTask,
    CheckpointTuple,
    ContextT,
    CustomStreamPart,
    DebugPayload,
    DebugStreamPart,
    EmptyChannelError,
    GraphBubbleUp,
    GraphInterrupt,
    HumanInterrupt,
    HumanInterruptConfig,
    HumanResponse,
    InputT,
    LangGraphDeprecatedSinceV05,
    LangGraphDeprecatedSinceV10,
    LangGraphDeprecatedSinceV11,
    LangGraphDeprecationWarning,
    MessagesStreamPart,
    NamespacePath,
    NodeInterrupt,
    OutputT,
    StateT,
    StreamPart,
    TaskPayload,
    TaskResultPayload,
    TasksStreamPart,
    ToolsStreamPart,
    TracePolicy,
    UnknownInterruptError,
    UpdatesStreamPart,
    ValuesStreamPart,
)
from lockgate.compat.langgraph.postgres import AsyncPostgresSaver, PostgresSaver
from lockgate.compat.langgraph.questions import interrupt
from lockgate.compat.langgraph.routing import tools_condition
from lockgate.compat.langgraph.savers import (
    AsyncSqliteSaver,
    BaseCheckpointSaver,
    InMemorySaver,
    MemorySaver,
    SqliteSaver,
    ThreadNotImported,
)
from lockgate.compat.langgraph.stores import (
    AsyncPostgresStore,
    AsyncSqliteStore,
    InMemoryStore,
    PostgresStore,
    SqliteStore,
)
from lockgate.core.errors import (
    EmptyInputError,
    GraphDrained,
    GraphRecursionError,
    InvalidUpdateError,
    NodeCancelledError,
    NodeTimeoutError,
)
from lockgate.core.limits import Limits
from lockgate.core.requests import Approve, Edit, Reject, Request
from lockgate.core.store import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from lockgate.graph.cache import BaseCache, InMemoryCache
from lockgate.graph.compiled import CompiledStateGraph
from lockgate.graph.functional import entrypoint, task
from lockgate.graph.messages import REMOVE_ALL_MESSAGES
from lockgate.graph.policies import CachePolicy, NodeError, RetryPolicy, TimeoutPolicy, default_retry_on
from lockgate.graph.runtime import ExecutionInfo, Runtime, get_config, get_runtime, get_store, get_stream_writer
from lockgate.graph.schema import IsLastStep, RemainingSteps
from lockgate.graph.types import (
    END,
    INTERRUPT,
    START,
    CheckpointMetadata,
    Command,
    Durability,
    GraphOutput,
    Interrupt,
    Overwrite,
    ParentCommand,
    PregelTask,
    RunControl,
    Send,
    StateSnapshot,
    StateUpdate,
    StreamMode,
    StreamWriter,
)
from lockgate.memory import IndexConfig, TTLConfig

# fmt: off
__all__ = [
    "CONF", "END", "INTERRUPT", "REMOVE_ALL_MESSAGES", "START", "TAG_HIDDEN", "TAG_NOSTREAM", "ActionRequest",
    "AgentMiddleware", "AgentState", "AgentStatePydantic", "AgentStateWithStructuredResponse",
    "AgentStateWithStructuredResponsePydantic", "All", "AnyMessage", "AnyValue", "Approve", "AsyncPostgresSaver",
    "AsyncPostgresStore", "AsyncSqliteSaver", "AsyncSqliteStore", "BaseCache", "BaseChannel", "BaseCheckpointSaver",
    "BaseStore", "BinaryOperatorAggregate", "CachePolicy", "Checkpoint", "CheckpointMetadata", "CheckpointPayload",
    "CheckpointStreamPart", "CheckpointTask", "CheckpointTuple", "Checkpointer", "Command", "CompiledStateGraph",
    "ContextT", "CustomStreamPart", "DebugPayload", "DebugStreamPart", "DeltaChannel", "Durability", "Edit",
    "EmptyChannelError", "EmptyInputError", "EncryptedSerializer", "EphemeralValue", "ExecutionInfo", "GetOp",
    "GraphBubbleUp", "GraphDrained", "GraphInterrupt", "GraphOutput", "GraphRecursionError", "HumanInTheLoopMiddleware",
    "HumanInterrupt", "HumanInterruptConfig", "HumanResponse", "ImportReport", "InMemoryCache", "InMemorySaver",
    "InMemoryStore", "IndexConfig", "InjectedState", "InjectedStore", "InjectedToolArg", "InjectedToolCallId", "InputT",
    "Interrupt", "InvalidNamespaceError", "InvalidUpdateError", "IsLastStep", "Item", "JsonPlusSerializer",
    "LangGraphDeprecatedSinceV05", "LangGraphDeprecatedSinceV10", "LangGraphDeprecatedSinceV11",
    "LangGraphDeprecationWarning", "LastValue", "LastValueAfterFinish", "Limits", "ListNamespacesOp", "MatchCondition",
    "MemorySaver", "MessageGraph", "MessagesState", "MessagesStreamPart", "MultipleStructuredOutputsError",
    "NamedBarrierValue", "NamedBarrierValueAfterFinish", "NamespacePath", "NodeBuilder", "NodeCancelledError",
    "NodeError", "NodeInterrupt", "NodeTimeoutError", "Op", "OutputT", "Overwrite", "ParentCommand", "PostgresSaver",
    "PostgresStore", "Pregel", "PregelTask", "ProviderStrategy", "PutOp", "Reject", "RemainingSteps", "RemoteGraph",
    "RemoveMessage", "Request", "Result", "RetryPolicy", "RunControl", "RunnableConfig", "Runtime", "SearchItem",
    "SearchOp", "Send", "SerializerProtocol", "ServerInfo", "SqliteCache", "SqliteSaver", "SqliteStore", "StateGraph",
    "StateSnapshot", "StateT", "StateUpdate", "StreamMode", "StreamPart", "StreamWriter", "StructuredOutputError",
    "StructuredOutputValidationError", "TTLConfig", "TaskPayload", "TaskResultPayload", "TasksStreamPart",
    "ThreadNotImported", "TimeoutPolicy", "ToolCallRequest", "ToolCallTransformer", "ToolInvocationError", "ToolNode",
    "ToolRuntime", "ToolStrategy", "ToolsStreamPart", "Topic", "TracePolicy", "UnknownInterruptError", "UntrackedValue",
    "UpdatesStreamPart", "ValidationNode", "ValuesStreamPart", "add_messages", "aimport_threads", "create_agent",
    "create_react_agent", "declare", "default_retry_on", "delete_ui_message", "empty_checkpoint", "entrypoint",
    "get_config", "get_runtime", "get_store", "get_stream_writer", "import_threads", "interrupt", "push_message",
    "push_ui_message", "task", "tools_condition",
]
# fmt: on

if TYPE_CHECKING or has_langchain():
    from langchain_core.messages import AnyMessage, RemoveMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolArg, InjectedToolCallId

    from lockgate.compat.langchain import declare
    from lockgate.compat.langchain.injection import InjectedState, InjectedStore, ToolRuntime
    from lockgate.compat.langchain.messages import MessagesState, add_messages
    from lockgate.compat.langchain.tool_calls import ToolInvocationError
    from lockgate.compat.langgraph.agents import create_agent
    from lockgate.compat.langgraph.react import (
        AgentState,
        AgentStatePydantic,
        AgentStateWithStructuredResponse,
        AgentStateWithStructuredResponsePydantic,
        create_react_agent,
    )
    from lockgate.compat.langgraph.structured import (
        MultipleStructuredOutputsError,
        ProviderStrategy,
        StructuredOutputError,
        StructuredOutputValidationError,
        ToolStrategy,
    )
    from lockgate.compat.langgraph.tool_node import ToolNode
else:
    from lockgate.agent.tool_node import ToolNode
    from lockgate.graph.messages import MessagesState, RemoveMessage, add_messages

    for _name in set(__all__) - globals().keys() - {"RemoteGraph"}:
        globals()[_name] = _absent(_name, lambda name=_name: missing_langchain(name))

if TYPE_CHECKING:
    from lockgate.client import RemoteGraph
else:

    def __getattr__(name: str) -> object:
        if name == "RemoteGraph":  # It brings the HTTP library, which most programs never need.
            from lockgate.client import RemoteGraph

            return RemoteGraph
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
