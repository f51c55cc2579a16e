"""An attachment is bytes of a kind that every provider reads, and joins the user's words as one message."""

import base64
import io
import os
from pathlib import Path

import pytest

from lockgate.core.attachments import MAX_BYTES, Attachment
from lockgate.core.errors import UsageError
from lockgate.core.messages import Message, to_messages
from lockgate.graph.messages import add_messages
from lockgate.journal.codec import PLAIN

from support.bare import journal  # noqa: F401

PNG = b"\x89PNG\r\n\x1a\n pixels"
IMAGE = Attachment(PNG)
DATA = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{DATA}"


@pytest.mark.parametrize(
    ("data", "media_type", "text"),
    [
        (PNG, "image/png", None),
        (b"\xff\xd8\xff\xe0", "image/jpeg", None),
        (b"GIF89a", "image/gif", None),
        (b"RIFF\n\0\0\0WEBP", "image/webp", None),
        (b"%PDF-1.7", "application/pdf", None),
        ("Köln".encode("utf-8-sig"), "text/plain", "Köln"),
        ("Köln".encode("utf-16"), "text/plain", "Köln"),
    ],
)
def test_the_bytes_decide_the_type_not_the_name(tmp_path, data, media_type, text):
    (tmp_path / "a.jpg").write_bytes(data)
    file = Attachment.from_path(tmp_path / "a.jpg")
    assert (file.data, file.name, file.media_type, file.text) == (data, "a.jpg", media_type, text)
    assert Attachment.from_data_url(file.data_url, name="a.jpg") == file


def test_it_does_not_change_with_its_source_or_print_its_bytes():
    source = bytearray(PNG)
    file = Attachment(source, "a.png")
    source.clear()
    assert (file.data, repr(file)) == (PNG, "<Attachment 'a.png': image/png, 15 bytes>")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Attachment(b""), "is empty"),
        (lambda: Attachment("a.png"), "Use Attachment.from_path"),
        (lambda: Attachment(b"PK\x03\x04\0\0", "a.zip"), "'a.zip' is not a PNG"),
        (lambda: Attachment("Köln".encode("cp1252")), "UTF-8 or UTF-16"),
        (lambda: Attachment(bytes(MAX_BYTES + 1)), "over the limit of 20 MB"),
        (lambda: Attachment.from_data_url("data:;base64," + "!" * 2 * MAX_BYTES), r"over the limit of 20 MB \(30.0"),
        (lambda: Attachment.from_data_url("data:image/png;base64,!"), "not valid base64"),
        (lambda: Attachment.from_data_url("data:text/plain,Hi"), "must be in base64"),
        (lambda: Attachment.from_data_url("https://a.example/a.png"), "cannot be a link"),
        (lambda: Attachment.from_path("https://a.example/a.png"), "cannot be a link"),
        (lambda: Attachment.from_path("missing.png"), "No such file"),
        (lambda: Attachment.from_path("."), "not a regular file"),
        (lambda: Message("user", attachments=["a.png"]), "list of Attachment objects"),
        (lambda: to_messages({"type": "image_url", "image_url": {"url": "https://a.example"}}), "cannot be a link"),
        (lambda: to_messages({"type": "file", "file": {"file_id": "file-1"}}), "provider's file id"),
    ],
)
def test_what_cannot_be_attached_is_refused_with_the_fix(make, words):
    with pytest.raises(UsageError, match=words):
        make()


def test_a_huge_file_is_refused_by_its_size_unread(tmp_path):
    (path := tmp_path / "film.png").touch()
    os.truncate(path, 10**10)
    with pytest.raises(UsageError, match=r"'film.png' is over the limit of 20 MB \(10,000.0 MB\)"):
        Attachment.from_path(path)


@pytest.mark.parametrize(
    "part",
    [
        IMAGE,
        {"type": "image_url", "image_url": {"url": URL, "detail": "low"}},
        {"type": "input_image", "image_url": URL},
        {"type": "file", "file": {"file_data": URL}},
        {"type": "input_file", "file_data": DATA},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
        {"type": "image", "base64": DATA, "mime_type": "image/png"},
    ],
)
def test_words_and_an_attachment_are_one_message(part):
    one, text = Message("user", "What?", attachments=(IMAGE,)), {"type": "text", "text": "What?"}
    for given in (["What?", part], (part, "What?"), [text, part], ("user", [text, part])):
        assert to_messages(given) == [one]
    assert to_messages({"role": "user", "content": [text, part]}) == [one]
    assert [(m.content, m.attachments) for m in add_messages([], ["What?", part])] == [("What?", (IMAGE,))]


def test_only_the_text_beside_an_attachment_joins_it():
    said = Message("assistant", "Yes?")
    assert to_messages(["Hi", said, "This:", IMAGE, "or this?", IMAGE]) == [
        Message("user", "Hi"),
        said,
        Message("user", "This:\n\nor this?", attachments=[IMAGE, IMAGE]),
    ]


def test_they_are_stored_exactly_and_cost_a_plain_message_nothing():
    for message in (Message("user", attachments=[Attachment(PNG, "a.png")]), Message("assistant", reasoning="Hm.")):
        assert PLAIN.decode(PLAIN.encode(message, "it"), "it") == message
    assert len(PLAIN.encode(Message("user", "Hi"), "it")) == 18


@pytest.mark.parametrize("file", [Path("p.jpg"), PNG, io.BytesIO(PNG)])
def test_a_bare_file_points_to_attachment(file):
    for given in (file, ["What?", file], ("user", ["What?", file])):
        with pytest.raises(UsageError, match=r"Attachment\.from_path"):
            to_messages(given)


def test_an_office_file_points_to_the_readers():
    with pytest.raises(UsageError, match=r"read_document.*KnowledgeBase"):
        Attachment(b"PK\x03\x04\0\0", "policy.docx")
