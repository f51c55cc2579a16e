"""Names that can be imported but not used. Each says why when it is, so one such use breaks no other."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from lockgate.core.errors import Unsupported


class _Absent(type):
    error: Callable[[], Exception]

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise cls.error()

    def __getitem__(cls, arguments: Any) -> Any:
        return cls

    @property
    def __signature__(cls) -> NoReturn:
        """A channel's class can stand where a reducer does, and this is the first that is asked of one."""
        raise cls.error()

    def from_conn_string(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise cls.error()

    from_pycryptodome_aes = from_conn_string


def absent(name: str, error: Callable[[], Exception]) -> Any:
    """A class that raises `error()` when it is used."""
    return _Absent(name, (), {"error": staticmethod(error), "__doc__": str(error())})


def _left_out(name: str, advice: str) -> Any:
    return absent(name, lambda: Unsupported(f"Lockgate has no {name}. {advice}"))


_BUILD = "Build the graph with StateGraph, or with @entrypoint."
_PLAIN_KEY = "Use a plain state key, or one with a reducer, as in Annotated[list, operator.add]."
_JOIN = "Join nodes with add_edge([...], node), or add the node with defer=True."
_CODEC = "The journal encodes and encrypts by itself, so leave serde= out. Name your classes with register_type."
_HOOKS = "Use effects=, limits=, or the prompt, pre_model_hook and post_model_hook of create_react_agent."
_CUSTOM = "Send the data with get_stream_writer(), and read it with stream_mode='custom'."

Pregel = _left_out("Pregel", f"{_BUILD} In annotations, use CompiledStateGraph.")
NodeBuilder = _left_out("NodeBuilder", _BUILD)
BaseChannel = _left_out("BaseChannel", _PLAIN_KEY)
AnyValue = _left_out("AnyValue", _PLAIN_KEY)
LastValue = _left_out("LastValue", _PLAIN_KEY)
LastValueAfterFinish = _left_out("LastValueAfterFinish", _JOIN)
EphemeralValue = _left_out("EphemeralValue", _PLAIN_KEY)
UntrackedValue = _left_out("UntrackedValue", "Pass what must not be stored as the run's context=.")
BinaryOperatorAggregate = _left_out("BinaryOperatorAggregate", _PLAIN_KEY)
DeltaChannel = _left_out("DeltaChannel", f"Every key is stored as its changes already. {_PLAIN_KEY}")
NamedBarrierValue = _left_out("NamedBarrierValue", _JOIN)
NamedBarrierValueAfterFinish = _left_out("NamedBarrierValueAfterFinish", _JOIN)
Topic = _left_out("Topic", _PLAIN_KEY)
SqliteCache = _left_out("SqliteCache", "Use InMemoryCache, or subclass BaseCache.")
JsonPlusSerializer = _left_out("JsonPlusSerializer", _CODEC)
EncryptedSerializer = _left_out("EncryptedSerializer", _CODEC)
SerializerProtocol = _left_out("SerializerProtocol", _CODEC)
ToolCallTransformer = _left_out("ToolCallTransformer", "Use stream() with stream_mode=['messages', 'updates'].")
ValidationNode = _left_out("ValidationNode", "Use ToolNode, which validates each call, or response_format=.")
AgentMiddleware = _left_out("AgentMiddleware", _HOOKS)
HumanInTheLoopMiddleware = _left_out("HumanInTheLoopMiddleware", "Declare the tools' effects, and the gate asks.")
ToolCallRequest = _left_out("ToolCallRequest", _HOOKS)
ServerInfo = _left_out("ServerInfo", "A node finds who it runs for in runtime.user.")
empty_checkpoint = _left_out("empty_checkpoint", "Write to a thread with graph.update_state.")
push_message = _left_out("push_message", "Return the message from the node, which also streams it.")
push_ui_message = _left_out("push_ui_message", _CUSTOM)
delete_ui_message = _left_out("delete_ui_message", _CUSTOM)
