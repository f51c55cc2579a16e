"""The models whose SDK can post a body as it is given. Each SDK is imported at the first call."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, ClassVar

from lockgate.core.extras import needs_extra
from lockgate.models.remote.endpoint import Endpoint
from lockgate.models.remote.model import Documents, RemoteModel
from lockgate.models.remote.wire import Json, encode

if TYPE_CHECKING:
    from lockgate.models.remote.transport import Poster


class _PostingModel(RemoteModel):
    _path: ClassVar[str]
    _last_events: ClassVar[tuple[str, ...]]

    def _exchange(self, client: Poster, endpoint: Endpoint, body: Json) -> Documents:
        return client.post(endpoint, self._path, encode(body), self._last_events)


class OpenAIModel(_PostingModel):
    """One that goes through OpenAI's SDK."""

    _keeps_system = True

    def _connect(self, endpoint: Endpoint) -> Poster:
        import openai

        from lockgate.models.remote.transport import Poster

        return Poster(openai.AsyncOpenAI, openai.omit, openai.OpenAIError, endpoint)


class AnthropicModel(_PostingModel):
    """One that goes through Anthropic's SDK."""

    def _connect(self, endpoint: Endpoint) -> Poster:
        with needs_extra("anthropic", self.name):
            import anthropic

        from lockgate.models.remote.transport import Poster

        make = partial(anthropic.AsyncAnthropic, open_telemetry=False)
        return Poster(make, anthropic.omit, anthropic.AnthropicError, endpoint)
