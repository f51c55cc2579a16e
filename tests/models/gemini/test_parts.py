"""What only Gemini has: an SDK that is an extra and reads the environment, signed parts, and blocked prompts."""

import base64
import sys

import pytest

from lockgate.core.errors import MissingExtra, ModelError, UsageError
from lockgate.models import GeminiChat

from support.chat_server import Raw
from support.providers.gemini import GeminiServer, candidate


@pytest.fixture
def server():
    with GeminiServer() as server:
        server.default = "Done."
        yield server


@pytest.fixture
def at(server):
    return lambda name="m", **settings: GeminiChat(name, base_url=server.url.removesuffix("/v1"), **settings)


def test_settings_are_the_sdks(ask, at, server):
    ask(at(temperature=0, stop=["."], thinking_config={"include_thoughts": True}))
    config = server.requests[0].body["generationConfig"]
    assert (config["temperature"], config["stopSequences"], [*config["thinkingConfig"].values()]) == (0, ["."], [True])
    with pytest.raises(UsageError, match=r"cannot take the setting 'temprature'.*Did you mean 'temperature'"):
        ask(at(temprature=0))
    with pytest.raises(UsageError, match="Check the model's name"):
        ask(at("../m"))


def test_the_sdks_own_variables_change_nothing(ask, at, server, monkeypatch):
    for name, value in {"USE_VERTEXAI": "true", "API_VERSION": "v9", "CLIENT_MODE": "replay"}.items():
        monkeypatch.setenv(f"GOOGLE_GENAI_{name}", value)
    assert ask(at()).message.content == "Done."
    assert server.requests[0].path.startswith("/v1beta/models/m:")


def test_a_calls_id_and_the_bytes_of_its_signature_go_back(send, at, server):
    signature = b"\xfb\xff\xfe\x00"
    part = {"functionCall": {"id": "g1", "name": "f"}, "thoughtSignature": base64.b64encode(signature).decode()}
    server.queue(Raw(candidate(part, finishReason="STOP")))
    model = at()
    send(model, ["Hi", send(model).message])
    _, (called,), (answered,) = (content["parts"] for content in server.requests[1].body["contents"])
    assert base64.urlsafe_b64decode(called["thoughtSignature"]) == signature
    assert called["functionCall"]["id"] == answered["functionResponse"]["id"] == "g1"


def test_a_blocked_prompt_is_an_error_and_a_blocked_reply_is_incomplete(ask, at, server):
    server.queue(Raw({"promptFeedback": {"blockReason": "SAFETY"}}), Raw({"candidates": [{"finishReason": "NEW"}]}))
    with pytest.raises(ModelError, match=r"blocked the prompt \(SAFETY\)"):
        ask(at())
    assert ask(at()).message.incomplete


def test_without_the_extra_the_error_has_the_command(send, at, monkeypatch):
    monkeypatch.delitem(sys.modules, "lockgate.models.gemini.client", raising=False)
    monkeypatch.setitem(sys.modules, "google.genai", None)
    with pytest.raises(MissingExtra, match=r"pip install 'lockgate\[gemini\]'"):
        send(at())
