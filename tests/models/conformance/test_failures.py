"""Every adapter retries the same failures, as long and as often as it may, and keeps its key to its own server."""

import traceback

import pytest

from lockgate.core.errors import ModelError
from lockgate.core.messages import Message
from lockgate.core.model import ModelRequest
from lockgate.models import resolve_model

from support.chat_server import Raw
from support.providers.adapters import every_adapter
from support.providers.server import Say

STREAMED = ModelRequest([Message("user", "Hi")], on_text=lambda text: None)
PRIVATE = [
    *(f"OPENAI_{name}" for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")),
    *("AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
]


def error(status, message="No", **headers):
    return Raw({"error": {"message": message}}, status, headers=headers)


def test_retries_are_bounded(ask, adapter, server):
    model = adapter.at(server, max_retries=1)
    server.queue(error(429), "Now.", error(503), error(529, "Down"), "Too late.")
    assert ask(model).message.content == "Now."
    with pytest.raises(ModelError, match=r"failed \(HTTP 529: Down\)"):
        ask(model)
    assert len(server.requests) == 4


def test_what_a_retry_cannot_mend_is_not_retried(ask, adapter, server):
    model = adapter.at(server, max_retries=2)
    answers = {
        "refused the request": error(400),
        "did not accept the credentials": error(400, "API key not valid."),
        "out of credit": error(429, "insufficient_quota"),
        "too long": error(400, "prompt is too long: 210000 tokens"),
        "has no such model": error(404),
        "answered with a redirect": error(307, Location=server.path),
        "HTTP 500": error(500, **{"x-should-retry": "false"}),
    }
    for words, answer in answers.items():
        server.queue(answer)
        with pytest.raises(ModelError, match=words):
            ask(model)
    assert len(server.requests) == len(answers)


def test_an_answer_that_is_no_reply_is_a_model_error(ask, model, server):
    for body in ("<html>", "", "[1]", '{"choices": [1], "output": 1, "candidates": 1}', "{}"):
        server.queue(Raw(body))
        with pytest.raises(ModelError, match="Check that base_url= is the root of"):
            ask(model)


def test_a_wait_past_the_timeout_is_not_begun(ask, adapter, server):
    server.queue(error(429, **{"Retry-After": "600", "Retry-After-Ms": ""}))
    with pytest.raises(ModelError, match=r"limiting requests \(HTTP 429: No: the next try would be in 600 s"):
        ask(adapter.at(server, max_retries=2))


@pytest.mark.parametrize("then", ["drop", "end", "error"])
def test_a_stream_is_retried_only_until_its_words_begin(adapter, server, then):
    server.queue(Say(then=then), Say("Half", then=then), "Again.")
    with pytest.raises(ModelError, match=r"failed \(Overloaded\)" if then == "error" else "stopped before the reply"):
        adapter.at(server, max_retries=5).complete(STREAMED)
    assert len(server.requests) == 2


def test_the_timeout_bounds_a_stream(model, server):
    server.default = Say("Half", then="hang")
    with pytest.raises(ModelError, match=r"did not finish its reply in time \(0.05 s\)"):
        model.complete(ModelRequest(STREAMED.messages, timeout=0.05, on_text=print))


def test_an_unreachable_server_is_named_without_credentials(ask, adapter, dead_url):
    url = dead_url.replace("//", "//me:hunter2@") + "?token=hunter2"
    with pytest.raises(ModelError, match=r"the server at http://127.0.0.1:\S+ could not be reached") as caught:
        ask(adapter.model("m", base_url=url))
    assert "hunter2" not in str(caught.value)


def test_a_malformed_proxy(model, dead_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", dead_url.replace("http", "nonsense"))
    with pytest.raises(ModelError, match="Check base_url=, and the proxy and certificate variables"):
        model.complete(STREAMED)


def test_an_echoed_key_is_not_in_the_traceback(ask, adapter, server):
    key = "0123-very-private"
    server.queue(error(401, f"{'.' * 290}{key}"))
    with pytest.raises(ModelError) as caught:
        ask(adapter.at(server, api_key=key))
    assert "0123-" not in "".join(traceback.format_exception(caught.value))


@every_adapter
def test_a_string_reads_its_own_variables_at_first_use(adapter, server, monkeypatch):
    model, variables = resolve_model(f"{adapter.prefix}:m"), adapter.service.key_variables
    monkeypatch.setenv(adapter.service.url_variable, adapter.root(server) + "/")
    for name in PRIVATE:
        monkeypatch.setenv(name, name)
    server.queue("")
    model.complete(STREAMED)
    assert (type(model), server.keys()) == (adapter.model, list(variables[:1]) or [""])


@every_adapter
def test_the_environments_credentials_reach_no_other_server(ask, model, server, monkeypatch):
    for name in PRIVATE:
        monkeypatch.setenv(name, "private")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: private\nauthorization: private")
    server.queue("")
    ask(model)
    assert "private" not in str(server.requests)


@every_adapter
def test_keys_headers_and_queries_belong_to_one_model(adapter, server):
    tokens, server.default = iter(["second", "third"]), ""
    one = adapter.at(server, api_key="first", headers={"X-Team": "a"}, base_url=adapter.root(server) + "?v=1")
    two = adapter.at(server, api_key=lambda: next(tokens))
    for model in (one, two, two):
        model.complete(STREAMED)
    assert server.keys() == ["first", "second", "third"]
    assert [(r.headers.get("x-team"), "v=1" in r.path) for r in server.requests] == [("a", True), *[(None, False)] * 2]
    assert repr(one) == f"{adapter.model.__name__}('m')"
