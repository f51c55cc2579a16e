"""Attachments, reasoning and cache prices cross between LangChain's messages and Lockgate's."""

from decimal import Decimal

from langchain_core.messages import AIMessage

from lockgate.compat.langchain.messages import add_messages, from_langchain, to_langchain
from lockgate.compat.langchain.models import LockgateChatModel, usage_of
from lockgate.core.attachments import Attachment
from lockgate.core.messages import Message
from lockgate.testing import ScriptedModel

FILES = (Attachment(b"GIF89a"), Attachment(b"%PDF-1.7", "a.pdf"))


def test_attachments_make_the_round_trip():
    message = Message("user", "What?", attachments=FILES)
    assert from_langchain(to_langchain(message)) == message
    (merged,) = add_messages([], ["What?", *FILES])
    assert [block["type"] for block in merged.content_blocks] == ["text", "image", "file"]


def test_a_providers_thinking_block_is_the_messages_reasoning():
    content = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": "So."}]
    message = from_langchain(AIMessage(content, response_metadata={"model_provider": "anthropic"}))
    assert (message.content, message.reasoning, to_langchain(message).content) == ("So.", "Hm.", content)


def test_our_models_reasoning_is_a_reasoning_block():
    model = LockgateChatModel(inner=ScriptedModel([Message("assistant", "So.", reasoning="Hm.")]))
    assert model.invoke("Hi").content_blocks[0] == {"type": "reasoning", "reasoning": "Hm."}


def test_a_cache_write_is_priced_as_one():
    usage = {"input_tokens": 1000, "output_tokens": 0, "total_tokens": 1000}
    usage["input_token_details"] = {"cache_creation": 800}
    reply = AIMessage("", usage_metadata=usage, response_metadata={"model_provider": "anthropic"})
    assert usage_of(reply, [], "claude-haiku-4-5")[2] == Decimal("0.0012")
