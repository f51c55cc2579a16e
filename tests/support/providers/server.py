"""A loopback server for each provider's protocol, which refuses what the real service is documented to refuse."""

import types
import typing
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import typing_extensions

from support.chat_server import ChatServer, Events, Raw

USAGE = {"input": 1000, "cached": 400, "written": 200, "output": 100}


@dataclass(frozen=True)
class Say:
    """A reply in no protocol. A call is a name and its arguments as JSON text. A `thought` is signed.

    With `then`, a stream gets no further than the text: it hangs, drops, ends, or reports an error.
    """

    text: str = ""
    calls: Sequence[tuple[str, str]] = ()
    thought: str = ""
    cut: bool = False
    then: typing.Literal["hang", "drop", "end", "error"] | None = None


class Refusal(Exception):
    """The real service would answer 400."""


def require(condition, message):
    if not condition:
        raise Refusal(message)


def pieces(text):
    return [text[i : i + 4] for i in range(0, len(text), 4)]


class ProviderServer(ChatServer):
    """Plays `Say` steps and strings in its protocol, and any other as it is. A function is given what was heard.

    `heard` has each request that was accepted, as a list of (speaker or kind, value) in no protocol.
    `signatures` are those that the server has given and still accepts.
    """

    path: str
    key_header = "authorization"
    overloaded: object
    """An error as an event in a stream."""

    def __init__(self):
        super().__init__()
        self.heard, self.refusals, self.signatures = [], [], []
        self.can_be_forced = True
        self._count = 0

    def read(self, body):
        """Check a request, and yield what it holds."""
        raise NotImplementedError

    def whole(self, say, body):
        raise NotImplementedError

    def events(self, say, body):
        """Those up to the end of the text, and the rest."""
        raise NotImplementedError

    def is_streamed(self, request):
        return request.body.get("stream")

    def keys(self):
        return [request.headers.get(self.key_header, "").removeprefix("Bearer ") for request in self.requests]

    def new_id(self, prefix):
        self._count += 1
        return f"{prefix}{self._count}"

    def sign(self):
        self.signatures.append(f"c2ln{self.url.split(':')[2][:4]}{len(self.requests):04}")
        return self.signatures[-1]

    def _answer(self, request):
        self.requests.append(request)
        if not request.path.startswith(self.path):
            return Raw("404 page not found", 404, "text/plain")
        try:
            heard = list(self.read(request.body))
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return Raw({"error": {"message": str(refusal)}}, 400)
        self.heard.append(heard)
        step = self.script.popleft() if self.script else self.default
        step = step(heard) if callable(step) else step
        say = Say(step) if isinstance(step, str) else step
        if not isinstance(say, Say):
            return say or Raw({"error": {"message": "The script has no reply left."}}, 400)
        if not self.is_streamed(request):
            return Raw(self.whole(say, request.body))
        head, rest = self.events(say, request.body)
        if say.then == "error":
            return Events([*head, self.overloaded])
        return Events(head, say.then) if say.then else Events(head + rest)


def require_type(body, hint):
    """Refuse a body that does not fit the type that an SDK has for it."""
    require(_fits(body, hint), f"The request does not fit {hint.__name__}.")


def _fits(value, hint):
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return _fits(value, args[0])
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, option) for option in args)
    if origin in (typing.Literal, typing_extensions.Literal):
        return value in args
    if origin in (list, Iterable, Sequence):
        return isinstance(value, list) and all(_fits(item, args[0]) for item in value)
    if typing_extensions.is_typeddict(hint):
        fields = _fields(hint)
        needed = {name for name, field in fields.items() if typing.get_origin(field) is typing.Required}
        return (
            isinstance(value, dict)
            and needed <= value.keys() <= fields.keys()
            and all(_fits(item, fields[name]) for name, item in value.items())
        )
    return isinstance(value, int | float if hint is float else origin or hint)


@cache
def _fields(hint):
    return typing_extensions.get_type_hints(hint, include_extras=True)
