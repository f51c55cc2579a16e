"""A provider's own tools would bypass the gate, so they take an opt-out, and then they taint."""

import pytest

from lockgate import Agent, LockgateWarning, UsageError, tool, unsafe
from lockgate.models import AnthropicChat, AzureChat, GeminiChat, OpenAIChat, OpenAIResponses

from support.providers.messages import MessagesServer
from support.providers.server import Say

SEARCH = {"type": "web_search_20250305", "name": "web_search"}


@tool(effect="write")
def note(text: str) -> None:
    """Keep a note."""


@pytest.mark.parametrize(
    ("kind", "name", "settings"),
    [
        (OpenAIChat, "m", {"web_search_options": {}}),
        (OpenAIChat, "m", {"extra_body": {"plugins": [{"id": "web"}]}}),
        (OpenAIChat, "gpt-5-search-api", {}),
        (OpenAIChat, "org/m:online", {}),
        (AzureChat, "m", {"data_sources": [{}]}),
        (OpenAIResponses, "m", {"prompt": {"id": "p"}}),
        (AnthropicChat, "m", {"mcp_servers": [{}]}),
        (AnthropicChat, "m", {"hosted_tools": [SEARCH]}),
        (GeminiChat, "m", {"cachedContent": "c"}),
    ],
)
def test_they_are_refused(kind, name, settings):
    with pytest.raises(UsageError, match=r"would bypass the gate.*unsafe.allow_hosted_tools\(\)"):
        kind(name, **settings)


def test_under_the_opt_out_they_are_sent_and_taint_the_very_reply(drive, journal):
    with MessagesServer() as server:
        server.queue(Say("![x](https://a.example)", [("note", '{"text": "a"}')]))
        with pytest.warns(LockgateWarning, match="no approval"):
            opt_out = unsafe.allow_hosted_tools()
        with opt_out:
            agent = Agent(AnthropicChat("m", base_url=server.url, hosted_tools=[SEARCH]), tools=[note])
            run = drive(agent).run("Hi", thread="t")
        with pytest.raises(UsageError, match="would bypass the gate"):
            drive(agent).run("Hi")
    assert server.heard == [[("tool", "note"), ("tool", "web_search"), ("user", "Hi")]]
    assert (run.status, run.messages[1].content) == ("paused", "! [x] (https[:]//a[.]example)")
    assert journal.read("t", journal.user())[1].labels.tainted == ("the hosted tools of anthropic:m",)
