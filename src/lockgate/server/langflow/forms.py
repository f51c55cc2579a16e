"""Reads a multipart form as it arrives, and stores its file in sealed parts. None of it lies on a disk unsealed."""

from __future__ import annotations

from collections.abc import Mapping

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from lockgate.core.users import User
from lockgate.server.http.bodies import announced_bytes
from lockgate.server.refusals import Invalid, TooLarge
from lockgate.server.running.files import ANY_TYPE, File, Upload
from lockgate.server.site import Site

_MOST_BESIDES = 100_000
_HOW = "Send one file in a multipart form, as the field `file`. With curl, use -F file=@FILE."


class FileForm:
    """Takes the same calls as an `Upload`. A form may hold little besides its file."""

    def __init__(self, site: Site, owner: User, headers: Mapping[str, str]) -> None:
        self._site, self._owner = site, owner
        self._upload: Upload | None = None
        self._lines, self._besides, self._is_in_file, self._is_whole = bytearray(), 0, False, False
        kind, options = parse_options_header(headers.get("content-type", ""))
        if kind != b"multipart/form-data" or not 0 < len(options.get(b"boundary", b"")) <= 200:
            raise Invalid(_HOW)
        site.files.check_size(announced_bytes(headers) - _MOST_BESIDES)
        self._parser = MultipartParser(
            options[b"boundary"],
            {
                "on_header_field": lambda data, start, end: self._lines.extend(data[start:end] + b"\0"),
                "on_header_value": lambda data, start, end: self._lines.extend(data[start:end]),
                "on_header_end": lambda: self._lines.extend(b"\n"),
                "on_headers_finished": self._begin_part,
                "on_part_data": self._take,
                "on_end": self._end,
            },
        )

    def write(self, data: bytes) -> None:
        """Add to the form."""
        for start in range(0, len(data), _MOST_BESIDES):
            self._besides += len(piece := data[start : start + _MOST_BESIDES])
            try:
                self._parser.write(piece)
            except FormParserError:
                raise Invalid(f"The form is damaged. {_HOW}") from None
            if self._besides > _MOST_BESIDES:
                raise TooLarge(f"The form has more than {_MOST_BESIDES:,} bytes besides its file. {_HOW}")

    def finish(self) -> File:
        """The file, if all of the form has come."""
        if self._upload is None or not self._is_whole:
            raise Invalid(f"The form {'was cut off' if self._upload else 'has no file'}. {_HOW}")
        return self._upload.finish()

    def close(self) -> None:
        """Drop what was stored, unless it is finished."""
        if self._upload:
            self._upload.close()

    def _begin_part(self) -> None:
        lines = (line.rpartition(b"\0") for line in bytes(self._lines).split(b"\n"))
        headers = {name.replace(b"\0", b"").lower(): value for name, _, value in lines}
        self._lines.clear()
        _, options = parse_options_header(headers.get(b"content-disposition", b""))
        self._is_in_file = options.get(b"name") == b"file"
        if self._is_in_file:
            if self._upload or b"filename" not in options:
                raise Invalid(_HOW)
            name, kind = options[b"filename"].decode(errors="replace"), headers.get(b"content-type", b"")
            self._upload = self._site.files.begin(self._owner, name, kind.decode("latin-1").strip() or ANY_TYPE)

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._is_in_file and self._upload:
            self._besides -= end - start
            self._upload.write(data[start:end])

    def _end(self) -> None:
        self._is_whole = True
