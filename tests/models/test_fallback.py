"""When a model fails the next is asked, within the same time, the same policy and the same record."""

import asyncio
from decimal import Decimal

import pytest

from lockgate import Agent, AsyncModel, Message, ModelError, ModelReply, ModelRequest, Policy, Text, UsageError
from lockgate.core.attachments import Attachment
from lockgate.journal.trail import trail
from lockgate.models import AnthropicChat, Fallback, HuggingFaceChat, OpenAIChat
from lockgate.testing import ScriptedModel

from support.chat_server import Events, Raw, chunk
from support.providers.messages import MessagesServer

DOWN = Raw({"error": "Down"}, 503)
BLIND = Raw({"error": {"message": "Image input is not supported."}}, 400)
IMAGE = Attachment(b"GIF89a", "a.gif")


def spare(name="spare"):
    model = ScriptedModel([ModelReply(Message("assistant", "Spare."), 7, 3, Decimal("0.5"))])
    model.name = name
    return model


def test_the_next_is_asked_only_after_a_failure(ask, model, server, caplog):
    server.queue("First.", DOWN)
    with MessagesServer() as second:
        second.queue("Second.")
        both = Fallback(model, AnthropicChat("c", base_url=second.url))
        assert [ask(both).message.content for _ in range(2)] == ["First.", "Second."]
    assert (both.name, len(second.requests)) == ("openai:m", 1)
    assert caplog.messages[0].startswith("Falling back to anthropic:c. openai:m: the server at")


def test_the_trail_and_the_cost_are_those_of_the_model_that_answered(drive, model, server, journal):
    server.queue(DOWN)
    run = drive(Agent(Fallback(model, spare()))).run("Hi", thread="t")
    assert (run.output, run.usage.cost, run.usage.model_calls) == ("Spare.", Decimal("0.5"), 1)
    records = (record for record, _ in journal.read("t", journal.user())[0].replay())
    (facts,) = [deed.facts for deed in trail(records) if deed.event == "fell back"]
    assert facts["model"] == "spare"
    assert "HTTP 503: Down" in facts["after"]


def test_a_policy_keeps_a_thread_from_a_later_model_too(drive, model, server):
    server.default = DOWN
    policy = Policy('@reason("Not there.") forbid(principal, action == Action::"model", resource == Model::"abroad");')
    abroad = ScriptedModel(lambda messages: pytest.fail("It was asked."))
    abroad.name = "abroad"
    assert drive(Agent(Fallback(model, abroad, spare()), policy=policy)).run("Hi").output == "Spare."
    with pytest.raises(
        ModelError, match=r"No model answered. \(1\) openai:m: .*Down.* \(2\) abroad was not .*Not there"
    ):
        drive(Agent(Fallback(model, abroad), policy=policy)).run("Hi")


@pytest.mark.parametrize(("half", "shown"), [("content", None), ("reasoning", "Spare.")])
def test_text_that_was_shown_is_never_followed_by_another_models(drive, model, server, half, shown):
    server.default = Events([chunk(**{half: "Half a "})], then="drop")
    agent = drive(Agent(Fallback(model, spare())))
    assert agent.run("Hi").output == "Spare."
    if shown:
        assert "".join(event.text for event in agent.stream("Hi") if type(event) is Text) == shown
    else:
        with pytest.raises(ModelError, match=r"^openai:m: .* stopped before the reply was finished"):
            agent.stream("Hi")


class Awaited(AsyncModel):
    complete = None

    def __init__(self, answer):
        self._answer = answer

    async def acomplete(self, request):
        self.request = request
        return ModelReply(Message("assistant", await self._answer(request)))


async def at_once(request):
    return "Spare."


def test_a_silent_model_leaves_time_for_the_next_and_is_not_heard_later():
    silent, pieces = Awaited(lambda request: asyncio.Event().wait()), []
    request = ModelRequest([Message("user", "Hi")], timeout=0.05, on_text=pieces.append)
    assert Fallback(silent, second := Awaited(at_once)).complete(request).message.content == "Spare."
    assert second.request.timeout < 0.03
    with pytest.raises(BaseException, check=lambda error: type(error).__name__ == "_GivenUp", match=r"^$"):
        silent.request.on_text("Late.")
    assert pieces == []


def test_a_model_that_is_streaming_keeps_going_past_its_share():
    def steady(request):
        request.on_text("Slow")
        return asyncio.sleep(0.03, "Slow")

    request = ModelRequest([Message("user", "Hi")], timeout=0.05, on_text=print)
    assert Fallback(Awaited(steady), Awaited(at_once)).complete(request).message.content == "Slow"


def test_a_bug_is_not_hidden(send):
    with pytest.raises(ZeroDivisionError):
        send(Fallback(ScriptedModel(lambda messages: 1 / 0), spare()))


def test_every_models_key_is_redacted():
    echo = ScriptedModel(lambda messages: messages[-1].content)
    assert Agent(Fallback(echo, OpenAIChat("m", api_key="Zq81-kk3P-0v7x"))).run("Zq81-kk3P-0v7x").output == (
        "[REDACTED:api_key]"
    )


def test_it_takes_two_models():
    with pytest.raises(UsageError, match="two or more"):
        Fallback(["openai:a", "openai:b"])


def test_the_first_model_is_loaded_before_the_calls_time_starts():
    class Slow(ScriptedModel):
        is_loaded = False

        def load(self):
            self.is_loaded = True

    first = Slow(lambda messages: f"Loaded: {first.is_loaded}")
    assert Agent(Fallback(first, spare())).run("Go").output == "Loaded: True"


def test_a_model_that_cannot_load_is_followed_by_the_next():
    class Broken(ScriptedModel):
        is_loaded = False

        def load(self):
            raise ModelError("The download failed.")

    first = Broken(lambda messages: first.load())
    assert Agent(Fallback(first, spare())).run("Go").output == "Spare."


def seeing():
    return ScriptedModel(lambda messages: f"I see {sum(len(message.attachments) for message in messages)}.")


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_earlier_turns_image_falls_back_again(drive, model, server, is_nested):
    server.default = BLIND
    agent = drive(Agent(Fallback(Fallback(model, model) if is_nested else model, seeing())))
    assert [agent.run(turn, thread="t").output for turn in (["What?", IMAGE], "Its colour?")] == ["I see 1."] * 2
    assert len(server.requests) == (4 if is_nested else 2)


def test_a_local_model_gives_way_to_one_that_reads_images(ask):
    assert ask(Fallback(HuggingFaceChat("nobody/unloaded"), seeing()), ["What?", IMAGE]).message.content == "I see 1."


@pytest.mark.parametrize("has_spare", [False, True])
def test_an_image_that_no_model_takes_is_left_out_on_the_record(drive, model, server, journal, caplog, has_spare):
    def broken(messages):
        raise ModelError("The image is damaged.")

    server.queue(*[BLIND] * (1 + has_spare), "Done.")
    agent = drive(Agent(Fallback(model, ScriptedModel(broken)) if has_spare else model))
    assert agent.run([Message("user", attachments=[IMAGE]), Message("user", "Go on")], thread="t").output == "Done."
    assert caplog.messages[-1].startswith("openai:m is asked without 'a.gif'. openai:m: ")
    records = (record for record, _ in journal.read("t", journal.user())[0].replay())
    left_out = [deed.facts for deed in trail(records) if deed.event == "left out"]
    assert left_out == [{"model": "openai:m", "attachments": ["a.gif"]}]
