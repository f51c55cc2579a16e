"""Images and files that go to a model with a message.

Only the kinds that every provider reads are taken, since one that a provider refused would stay in the thread and
fail each later turn. A link is never taken: fetching it would be a request that passed no gate, whoever made it.
"""

from __future__ import annotations

import binascii
import codecs
import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lockgate.core.errors import UsageError

MAX_BYTES = 20_000_000
TEXT, PDF = "text/plain", "application/pdf"

PART_TYPES = ("image_url", "input_image", "image", "file", "input_file", "document")
"""What OpenAI, Anthropic and LangChain call the parts of a message that hold an image or a file."""

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    PDF: rb"(?:\xef\xbb\xbf)?\s{0,1000}%PDF-",
}
_PAYLOADS = ("file_data", "base64", "data", "url", "image_url", "file_url")
_NO_LINKS = (
    "An attachment cannot be a link or a provider's file id, since neither Lockgate nor the provider may fetch one. "
    "Download it yourself, and give Attachment(data) or a data: URL."
)


@dataclass(frozen=True, slots=True, repr=False)
class Attachment:
    """A PNG, JPEG, GIF or WebP image, a PDF or a text file, of up to 20 MB. It taints the thread that it enters."""

    data: bytes
    name: str | None = None
    media_type: str = field(init=False)
    """Read from the bytes, since providers refuse one that does not match them."""

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes | bytearray | memoryview):
            raise UsageError(
                f"An attachment is made of bytes, not a {type(self.data).__name__}. "
                "Use Attachment.from_path(path) or Attachment.from_data_url(url)."
            )
        if not isinstance(self.name, str | None):
            raise UsageError(f"An attachment's name must be a string, not {self.name!r}.")
        _check_size(memoryview(self.data).nbytes, self.name)
        object.__setattr__(self, "data", bytes(self.data))
        object.__setattr__(self, "media_type", _media_type(self.data, self.name))

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Attachment:
        """Read a file now. Only its own name is kept, not its folder's."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"A {type(path).__name__} is not a path. For bytes, use Attachment(data).")
        if re.match(r"https?://", path := os.fspath(path), re.IGNORECASE):
            raise UsageError(_NO_LINKS)
        name = os.path.basename(path)
        try:
            if not stat.S_ISREG((facts := os.stat(os.path.expanduser(path))).st_mode):
                raise UsageError(f"{path!r} is not a regular file. Attach one file at a time.")
            _check_size(facts.st_size, name)
            with open(os.path.expanduser(path), "rb") as file:
                return cls(file.read(MAX_BYTES + 1), name)
        except OSError as error:
            raise UsageError(f"Cannot attach {path[:200]!r}: {error.strerror}. Check the path.") from None

    @classmethod
    def from_data_url(cls, url: str, *, name: str | None = None) -> Attachment:
        """Read a `data:...;base64,` URL."""
        if not isinstance(url, str) or url[:5].lower() != "data:":
            raise UsageError(_NO_LINKS)
        comma = url.find(",", 0, 500)
        if comma < 0 or not url[:comma].lower().endswith(";base64"):
            raise UsageError("An attachment's data URL must be in base64. Write data:TYPE;base64,DATA.")
        return cls(_from_base64(url[comma + 1 :], name), name)

    @property
    def is_image(self) -> bool:
        """Whether this is a picture, and not a PDF or text."""
        return self.media_type.startswith("image/")

    @property
    def text(self) -> str | None:
        """What a text file says. None for an image or a PDF."""
        return _decoded(self.data) if self.media_type == TEXT else None

    @property
    def base64(self) -> str:
        """The bytes in base64."""
        return binascii.b2a_base64(self.data, newline=False).decode()

    @property
    def data_url(self) -> str:
        """The reverse of `from_data_url`."""
        return f"data:{self.media_type};base64,{self.base64}"

    @property
    def pdf_name(self) -> str:
        """A name for a PDF, for the providers that need one and go by its suffix.

        :meta private:
        """
        name = self.name or "file"
        return name if name.lower().endswith(".pdf") else f"{name}.pdf"

    def as_text(self) -> str:
        """A text file as a model is shown it, set apart from the words around it.

        :meta private:
        """
        return f"<file{f' name={self.name!r}' if self.name else ''}>\n{self.text}\n</file>"

    def __repr__(self) -> str:
        return f"<Attachment{f' {self.name!r}' if self.name else ''}: {self.media_type}, {len(self.data):,} bytes>"


def from_part(part: Mapping[str, Any]) -> Attachment:
    """Read a content part whose type is one of `PART_TYPES`."""
    inner = part.get(part["type"], part.get("source"))
    fields = {**part, **inner} if isinstance(inner, Mapping) else part
    name = fields.get("filename")
    key = next((key for key in _PAYLOADS if isinstance(fields.get(key), str)), None)
    if key is None and "file_id" not in fields:
        raise UsageError(f"A content part of type {part['type']!r} holds no data. Give it a data: URL.")
    if key is None or key.endswith("url") or fields[key][:5].lower() == "data:":
        return Attachment.from_data_url(fields[key] if key else "", name=name)
    is_text = fields.get("type") == "text"
    return Attachment(fields[key].encode(errors="replace") if is_text else _from_base64(fields[key], name), name)


def _from_base64(text: str, name: str | None) -> bytes:
    _check_size((len(text) - text.count("\n") - text.count("\r")) * 3 // 4 - 2, name)
    try:
        return binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError:
        raise UsageError(f"{_called(name)} is not valid base64. Encode its bytes again, with padding.") from None


def _check_size(size: int, name: str | None) -> None:
    if size > MAX_BYTES:
        raise UsageError(
            f"{_called(name)} is over the limit of {MAX_BYTES // 10**6} MB ({size / 10**6:,.1f} MB). "
            "Shrink or split it, or put it in a knowledge base."
        )


def _media_type(data: bytes, name: str | None) -> str:
    if not data:
        raise UsageError(f"{_called(name)} is empty. Check that the file was saved in full.")
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return media_type
    if (text := _decoded(data)) is None or "\0" in text:
        raise UsageError(
            f"{_called(name)} is not a PNG, JPEG, GIF or WebP image, a PDF, or text in UTF-8 or UTF-16. "
            "Convert it to one of those. For DOCX, XLSX or another encoding, send the text that "
            "lockgate.memory.read_document(path).text gives, or put the file in a KnowledgeBase."
        )
    return TEXT


def _decoded(data: bytes) -> str | None:
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        return None


def _called(name: str | None) -> str:
    return f"The attachment {name!r}" if name else "The attachment"
