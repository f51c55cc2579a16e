"""Turns a conversation into tokens and tokens into text. Only the chat template can put a control token in a prompt."""

from __future__ import annotations

import re
import secrets
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from tokenizers import AddedToken, Tokenizer

from lockgate.core.errors import describe
from lockgate.core.messages import Message
from lockgate.models.hub.files import Files
from lockgate.models.local.template import ChatTemplate
from lockgate.models.prompted.reading import END_THOUGHT, THOUGHT
from lockgate.models.prompted.turns import TAGS

_MARKUP = re.compile(r"<.+>|\[.+\]")
_UNKNOWN = "\N{REPLACEMENT CHARACTER}"


class Vocabulary:
    """A model's tokenizer and chat template. `ends` are the tokens that end its turn."""

    def __init__(self, files: Files) -> None:
        self._template, text = ChatTemplate(files), files.text("tokenizer.json")
        try:
            tokenizer = self._tokenizer = Tokenizer.from_str(text)
        except Exception as error:  # The library has no error class of its own.
            raise files.unusable(f"tokenizer.json cannot be read ({describe(error)})") from None
        tokenizer.no_padding()
        tokenizer.no_truncation()
        added = tokenizer.get_added_tokens_decoder()
        self._controls = {id: t.content for id, t in added.items() if t.special or _MARKUP.fullmatch(t.content)}
        self._unspoken = {id for id, t in added.items() if t.special and t.content not in (*TAGS, THOUGHT, END_THOUGHT)}
        # No token can span this one, which is dropped again once it has kept its neighbours apart.
        self._wedge = secrets.token_hex(16)
        tokenizer.add_tokens([AddedToken(self._wedge, normalized=False)])
        self._wedge_id = tokenizer.token_to_id(self._wedge)
        given = [files.json(name).get("eos_token_id") for name in ("generation_config.json", "config.json")]
        given.append(tokenizer.token_to_id(self._template.tokens.get("eos_token", "")))
        self.ends = {id for ids in given for id in (ids if isinstance(ids, list) else [ids]) if type(id) is int}

    def prompt(self, turns: Sequence[Message], *, has_tags: bool = False, opening: str = "") -> list[int]:
        """The tokens of a conversation, and of the `opening` of the reply.

        With `has_tags`, each tool tag in the turns is a real one, and becomes the model's token for it, if any.
        """
        # Wedges split some text in a way that the model is not used to, so they are used only if they matter.
        usual = self._encode(self._template.render(turns) + opening)
        wedged = [replace(turn, content=self._wedged(turn.content, has_tags)) for turn in turns]
        safe = self._encode(self._template.render(wedged) + opening)
        return usual if self._controls_in(usual) == self._controls_in(safe) else safe

    def decode(self, ids: Sequence[int]) -> str:
        """The text of a reply's tokens."""
        spoken = [id for id in ids if id not in self._unspoken and id != self._wedge_id]
        return str(self._tokenizer.decode(spoken, skip_special_tokens=False))

    def _wedged(self, text: str, has_tags: bool) -> str:
        """`text` with a wedge after each character that could start a control token, however it is normalized."""
        starts = {_folded(token)[:1] for token in self._controls.values()}
        table = {ord(char): char + self._wedge for char in set(text) if not starts.isdisjoint(_folded(char))}
        table |= {ord(token): _UNKNOWN for token in self._controls.values() if len(token) == 1}
        parts = re.split(f"({'|'.join(TAGS)})", text) if has_tags else [text]
        return "".join(part if index % 2 else part.translate(table) for index, part in enumerate(parts))

    def _encode(self, text: str) -> list[int]:
        ids = self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids
        return [id for id in ids if id != self._wedge_id]

    def _controls_in(self, ids: Sequence[int]) -> list[int]:
        return [id for id in ids if id in self._controls]


class Speech:
    """Decodes a reply token by token. A character that takes several tokens is given once it is whole."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._decode = vocabulary.decode
        # How a token is spelled depends on the one before it, so those last given are decoded again.
        self._given: list[int] = []
        self._held: list[int] = []

    def feed(self, id: int) -> str:
        """Take a token, and give the text that it completes."""
        self._held.append(id)
        text = self.end()
        if not text or text.endswith(_UNKNOWN):
            return ""
        self._given, self._held = self._held, []
        return text

    def end(self) -> str:
        """The text that has not been given."""
        return self._decode(self._given + self._held)[len(self._decode(self._given)) :]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()
