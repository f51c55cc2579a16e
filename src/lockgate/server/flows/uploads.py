"""The files that a flow has on a server. A reference is an upload's id, and never a path."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

from lockgate.core.errors import ToolError
from lockgate.core.users import User
from lockgate.flows.format import Flow
from lockgate.flows.values import File
from lockgate.server.flows.versions import Content
from lockgate.server.refusals import NotFound, Refusal
from lockgate.server.running import files
from lockgate.server.shapes import to_json

_ONLY_SHOWN = ("note", "placeholder")


class Uploads:
    """A run reads its own user's uploads, and those that are `lent` to its flow, by id with their owners."""

    def __init__(self, stored: files.Files, lent: Mapping[str, str]) -> None:
        self._files, self._lent = stored, lent

    def find(self, user: User, ref: str) -> File:
        return _reference(self._get(user, ref))

    def read(self, user: User, file: File) -> bytes:
        return self._files.read(self._get(user, file.ref))

    def save(self, user: User, name: str, data: bytes) -> File:
        try:
            return _reference(self._files.add(user, name, data))
        except Refusal as error:
            raise ToolError(str(error)) from None

    def remove(self, user: User, file: File) -> None:
        with suppress(NotFound):
            self._files.remove(self._files.get(user, file.ref))

    def _get(self, user: User, ref: str) -> files.File:
        try:
            return self._files.get(User(self._lent.get(ref, user.id), tenant=user.tenant), ref)
        except NotFound:
            raise ToolError(f"You have no file {ref[:100]!r}. Upload it, and give its id, which is file-….") from None


def lent_to(flow: Flow, stored: files.Files, editor: User, old: Content | None) -> dict[str, str]:
    """Of the uploads that are typed into a flow: those that the `old` version lent, and those that the editor adds.

    One that another editor typed in is not lent just because its owner saves next.
    """
    before, seen = (old.lent, _typed_into(old.flow)) if old else ({}, {})
    lent = {}
    for id in list(_typed_into(flow))[: files.MOST_FILES]:
        with suppress(NotFound):
            if id in before or id not in seen:
                lent[id] = before.get(id) or stored.get(editor, id).owner.id
    return lent


def _typed_into(flow: Flow) -> dict[str, None]:
    typed = to_json([node.values for node in flow.nodes if node.type not in _ONLY_SHOWN]).decode()
    return dict.fromkeys(re.findall(files.ID, typed))


def _reference(file: files.File) -> File:
    return File(file.id, file.name, file.size, file.sha256)
