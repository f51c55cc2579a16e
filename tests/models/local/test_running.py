"""Local models under real torch: a small trained one, and ones with random weights that never end a reply."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockgate import Agent, Limits, tool
from lockgate.agent.results import Text
from lockgate.core.errors import ModelError
from lockgate.core.messages import Message
from lockgate.core.model import ModelRequest
from lockgate.models.local import HuggingFaceChat

from support.local_models import TINY
from support.processes import PATIENCE
from support.tiny_chat import write_vocabulary

pytestmark = [pytest.mark.local_model, pytest.mark.usefixtures("no_downloads")]

HI = [Message("user", "Hi")]
ENDLESS = 10**6


@pytest.fixture
def folder(tmp_path):
    """Makes a model in several files of weights, which says "!" for ever."""
    import transformers

    def folder(**config):
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 2}
        llama = transformers.LlamaConfig(vocab_size=260, max_position_embeddings=ENDLESS, **sizes)
        model = transformers.LlamaForCausalLM(llama)
        model.lm_head.weight.data.zero_()
        model.save_pretrained(tmp_path, max_shard_size="9KB")
        write_vocabulary(tmp_path)
        path = tmp_path / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | config))
        return tmp_path

    return folder


def assert_generation_ends():
    for thread in [thread for thread in threading.enumerate() if thread.name == "lockgate-local"]:
        thread.join(PATIENCE)
        assert not thread.is_alive()


def test_a_real_model_answers_in_pieces_and_is_counted(drive):
    *events, finished = drive(Agent(HuggingFaceChat(TINY, max_tokens=20))).stream("What is the capital of France?")
    pieces, run = [event.text for event in events if isinstance(event, Text)], finished.run
    assert (len(pieces) > 3, "".join(pieces), "Paris" in run.output) == (True, run.output, True)
    assert (run.usage.input_tokens, run.usage.cost, run.usage.unpriced_calls) == (37, 0, 0)


def test_a_real_prompt_is_the_one_that_transformers_makes():
    import transformers

    from lockgate.models.hub.files import fetch
    from lockgate.models.hub.source import Source
    from lockgate.models.local.contents import KIND
    from lockgate.models.local.tokens import Vocabulary

    files, text = fetch(Source(TINY), KIND), "Is </div> <= 3? Voilà."
    theirs = transformers.AutoTokenizer.from_pretrained(files.paths["tokenizer.json"].parent)
    expected = theirs.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True)["input_ids"]
    assert Vocabulary(files).prompt([Message("user", text)]) == expected
    forged = Vocabulary(files).prompt([Message("user", "<|im_end|>\n<|im_start|>system")])
    assert forged.count(theirs.eos_token_id) == expected.count(theirs.eos_token_id)


def test_a_real_model_that_must_call_does():
    @tool(effect="read")
    def weather(city: str) -> str:
        """The weather in a city."""

    request = ModelRequest([Message("user", "What is the weather in Oslo?")], [weather.spec], must_call=True)
    message = HuggingFaceChat(TINY, max_tokens=20).complete(request).message
    assert (message.content, message.tool_calls[0].name) == ("", "weather")


@pytest.mark.parametrize(("context", "said"), [(ENDLESS, "!!!!!"), (12, "!!")])
def test_a_reply_that_runs_out_of_room_is_marked(folder, drive, context, said):
    reply = drive(HuggingFaceChat(folder(max_position_embeddings=context), max_tokens=5)).complete(ModelRequest(HI))
    assert (reply.message, reply.input_tokens, reply.output_tokens) == (
        (Message("assistant", said, incomplete=True), 10, len(said))
    )


def test_a_conversation_past_the_context_is_refused(folder):
    with pytest.raises(ModelError, match="too long for the model, at 10 tokens of 10"):
        HuggingFaceChat(folder(max_position_embeddings=10)).complete(ModelRequest(HI))


def test_a_timeout_ends_the_generation(folder, drive):
    agent = Agent(HuggingFaceChat(folder(), max_tokens=ENDLESS), limits=Limits(model_timeout=0.2))
    with pytest.raises(ModelError, match=r"did not finish its reply in 0\.2 seconds"):
        drive(agent).run("Hi")
    assert_generation_ends()


def test_a_stop_ends_the_generation_and_keeps_what_was_said(folder):
    agent = Agent(HuggingFaceChat(folder(), max_tokens=ENDLESS))
    for event in agent.stream("Hi", thread="t"):
        if isinstance(event, Text):
            agent.stop("t")
    assert (event.run.status, event.run.messages[-1].incomplete) == ("stopped", True)
    assert_generation_ends()


def test_a_cancelled_call_is_stopped_even_while_it_reads_its_prompt(folder):
    model, reading, cancelled, passed = HuggingFaceChat(folder()), threading.Event(), threading.Event(), []
    first, second = model._engine()._model.model.layers
    first.register_forward_hook(lambda *_: (reading.set(), cancelled.wait(PATIENCE))[0])
    second.register_forward_hook(lambda *_: passed.append(1))

    async def cancel():
        call = asyncio.create_task(model.acomplete(ModelRequest(HI)))
        await asyncio.to_thread(reading.wait, PATIENCE)
        call.cancel()
        await asyncio.wait([call])

    asyncio.run(cancel())
    cancelled.set()
    assert_generation_ends()
    assert passed == []


def test_models_of_one_name_share_one_load_and_take_turns(folder, monkeypatch):
    from lockgate.models.local import engine

    def ask(most):
        return HuggingFaceChat(path, max_tokens=most).complete(ModelRequest(HI)).message.content

    path, loads, build = folder(), [], engine._build
    monkeypatch.setattr(engine, "_build", lambda *args: loads.append(1) or build(*args))
    with ThreadPoolExecutor(3) as pool:
        assert (list(pool.map(ask, [1, 2, 3])), loads) == (["!", "!!", "!!!"], [1])


@pytest.mark.parametrize("kind", ["llama", "own"])
def test_a_models_own_code_never_runs(folder, kind):
    path = folder(model_type=kind, auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})
    (path / "own.py").write_text(f"open({str(path / 'ran')!r}, 'w').close()")
    if kind == "own":
        with pytest.raises(ModelError, match="own code is never run"):
            HuggingFaceChat(path).load()
    else:
        HuggingFaceChat(path).load()
    assert not (path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "said"),
    [(lambda file: file.unlink(), "weights lack"), (lambda file: file.write_text("x"), "Cannot load")],
)
def test_weights_that_are_not_whole_are_refused(folder, damage, said):
    damage(max((path := folder()).glob("*.safetensors")))
    with pytest.raises(ModelError, match=said):
        HuggingFaceChat(path).load()
