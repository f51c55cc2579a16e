"""Every failure is a ModelError of one line, with the cause and the fix, and without the key."""

import pytest

from lockgate.core.errors import ModelError
from lockgate.models import OpenAIChat

from support.chat_server import DONE, Events, Raw, chunk

RETRY = "Try again; if it goes on, check the server's status or log."
ROOT = "Check that base_url= is the root of a Chat Completions API, which usually ends in /v1."
SHORTEN = "Shorten the history, start a new thread, or use a model with a larger context."
NOT_CHAT = "sent something that is not a model's reply"
HALF = chunk(content="Half")


def error(status, message, **more):
    return Raw({"error": {"message": message, **more}}, status)


def failure(ask, model, **options):
    with pytest.raises(ModelError) as caught:
        ask(model, **options)
    return str(caught.value)


CASES = {
    "401": (
        error(401, "Wrong key: sk-ab***yz."),
        "did not accept the credentials (HTTP 401: Wrong key: [hidden]). Set api_key= to a valid key for this server.",
    ),
    "403": (
        Raw({"detail": "No"}, 403),
        "denied access (HTTP 403: No). Check that the key in api_key= may use this model.",
    ),
    "404": (
        Raw({"error": "model 'm' not found"}, 404),
        "has no such model or path (HTTP 404: model 'm' not found). "
        "Check the model's name, and that the server has it installed.",
    ),
    "429": (
        Raw([{"error": {"message": "Slow down"}}], 429),
        "is limiting requests (HTTP 429: Slow down). Wait and try again, or raise max_retries.",
    ),
    "quota": (
        error(429, "Pay", code="insufficient_quota"),
        "says that the account is out of credit (HTTP 429: Pay). Check the account's plan and billing.",
    ),
    "context": (
        error(400, "Too much", code="context_length_exceeded"),
        f"found the conversation too long for the model (HTTP 400: Too much). {SHORTEN}",
    ),
    "reasoning": (
        error(400, "No tools with reasoning_effort"),
        "does not let this model use tools while it reasons (HTTP 400: No tools with reasoning_effort). "
        "Name it as 'openai-responses:NAME', or set reasoning_effort='none'.",
    ),
    "400": (
        error(400, "Bad {seed}"),
        "refused the request (HTTP 400: Bad {seed}). Check the model's settings, and that it supports what was asked.",
    ),
    "redirect": (
        Raw("", 307, headers={"Location": "/v1/chat/completions"}),
        "answered with a redirect (HTTP 307). Set base_url= to the final address.",
    ),
    "500": (error(500, "a\nb \x1b[2J"), f"failed (HTTP 500: a b \\u001b[2J). {RETRY}"),
    "long": (error(500, "x" * 999), f"failed (HTTP 500: {'x' * 300}...). {RETRY}"),
    "502": (Raw("<html>\n</html>", 502, "text/html"), f"failed (HTTP 502: an HTML page). {RETRY}"),
    "html": (Raw("<!doctype html>", 200, "text/html"), f"{NOT_CHAT} (an HTML page). {ROOT}"),
    "not json": (Raw("Hello"), f"{NOT_CHAT} (Hello). {ROOT}"),
    "empty": (Raw(""), f"{NOT_CHAT} (an empty body). {ROOT}"),
    "shape": (Raw({"choices": ["a"]}), f"{NOT_CHAT} (expected dict, found str). {ROOT}"),
    "no choices": (Raw({"choices": []}), f"answered with no reply. {ROOT}"),
    "empty stream": (Events([DONE]), f"answered with no reply. {ROOT}"),
    "error in a 200": (error(200, "Busy"), f"failed (Busy). {RETRY}"),
    "error event": (Events([HALF, {"error": {"message": "Busy"}}, DONE]), f"failed (Busy). {RETRY}"),
    "named event": (Events([HALF, b"event: error\ndata: Busy\n\n"]), f"failed (Busy). {RETRY}"),
    "error finish": (Events([chunk("error"), DONE]), f"failed (the reply ended in an error). {RETRY}"),
    "bad event": (Events([HALF, '{"cho']), f'{NOT_CHAT} ({{"cho). {ROOT}'),
    "early end": (Events([HALF]), f"stopped before the reply was finished. {RETRY}"),
}


@pytest.mark.parametrize(("answer", "words"), CASES.values(), ids=CASES)
def test_bad_answers(send, model, server, answer, words):
    server.queue(answer)
    assert failure(send, model) == f"openai:m: the server at {server.url} {words}"


def test_a_base_url_without_v1(ask, server):
    model = OpenAIChat("m", base_url=server.url.removesuffix("/v1"))
    assert failure(ask, model).endswith("Check the model's name, and whether base_url= should end in /v1.")


def test_a_missing_key(ask, as_openai):
    assert failure(ask, OpenAIChat("m")) == (
        "No OpenAI API key is set. Set OPENAI_API_KEY, or set OPENAI_BASE_URL to a server that needs none."
    )
    assert as_openai.requests == []


@pytest.mark.parametrize("key", ["sk-1\n", " sk-1", "sk-\u201c1"])
def test_a_badly_pasted_key(send, as_openai, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    assert failure(send, OpenAIChat("m")) == (
        "The API key holds whitespace or a character that is not ASCII. "
        "Copy it into OPENAI_API_KEY again, with nothing around it."
    )


@pytest.mark.parametrize("url", ["{host}/v1", "ftp://{host}", "http://", "http://{host}x", "http://{host}\n"])
def test_a_malformed_base_url(send, server, monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url.format(host=server.url.split("/")[2]))
    assert failure(send, OpenAIChat("m")) == (
        "The model server's address is malformed. "
        "Set OPENAI_BASE_URL to a URL with a scheme and a host, such as http://localhost:8000/v1."
    )
