"""What OpenAI's clients send. A parameter is refused if ignoring it would mislead its sender, and else ignored."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from lockgate.core.errors import UsageError
from lockgate.core.messages import to_message
from lockgate.server.http.fields import Name, Object
from lockgate.server.openai.errors import BadParameter
from lockgate.server.running.attaching import without_files

_OWN_TOOLS = "An assistant calls only its own tools, on the server."
_TEXT_ONLY = "An assistant answers in text."
_NO_ODDS = "An assistant does not give its tokens' probabilities."

# By name: the values, beside null, that ask for nothing, and why no other can be had.
_REFUSED: dict[str, tuple[tuple[Any, ...], str]] = {
    "tools": (([],), _OWN_TOOLS),
    "functions": (([],), _OWN_TOOLS),
    "tool_choice": (("auto", "none"), _OWN_TOOLS),
    "function_call": (("auto", "none"), _OWN_TOOLS),
    "web_search_options": ((), _OWN_TOOLS),
    "n": ((1,), "Each further choice would be another run, and would repeat its effects."),
    "response_format": (({"type": "text"},), "An agent's own `output` sets the form of its answer."),
    "stop": (([], ""), "An assistant's reply cannot be cut at a word."),
    "logprobs": ((False,), _NO_ODDS),
    "top_logprobs": ((0,), _NO_ODDS),
    "modalities": ((["text"],), _TEXT_ONLY),
    "audio": ((), _TEXT_ONLY),
}


class ChatMessage(BaseModel):
    """One message. Images and files must be inline, as `data:` URLs."""

    role: str
    content: str | list[Object] | None = None
    tool_calls: list[Object] | None = None
    tool_call_id: str | None = None


class StreamOptions(BaseModel):
    """With `include_usage`, a last chunk says what the run used."""

    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """`model` names an assistant. Sampling parameters are ignored, and client-side tools are refused."""

    model_config = ConfigDict(extra="allow")

    model: Name
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    thread_id: Name | None = Field(None, description="A stored thread to go on with. Only the last message is taken.")
    untrusted: bool | None = Field(None, description="The message is not the user's own words, and taints the thread.")

    def check(self) -> None:
        """Refuse what an assistant cannot do."""
        for name, (idle, why) in _REFUSED.items():
            if (value := (self.model_extra or {}).get(name)) is not None and value not in idle:
                raise BadParameter(f"This server does not take `{name}`. {why} Leave it out.", name)
        if self.messages[-1].role != "user":
            raise BadParameter("An assistant answers the user, so the last message must have that role.", "messages")

    def input(self, *, has_thread: bool) -> Object:
        """The run's input. A stored thread has its history already."""
        first = len(self.messages) - 1 if has_thread else 0
        messages = [message.model_dump(exclude_none=True) for message in self.messages[first:]]
        for index, message in enumerate(messages, first):
            try:
                _check_calls(message)
                to_message(without_files(message))
            except UsageError as error:
                raise BadParameter(f"messages.{index}: {error}", "messages") from None
        return {"messages": messages}


def _check_calls(message: Object) -> None:
    for call in message.get("tool_calls", ()):
        function = call.get("function")
        if not (isinstance(function, dict) and isinstance(function.get("name"), str) and type(call.get("id")) is str):
            raise UsageError("A tool call needs an `id`, and a `function` with a `name`.")
