"""Reads where a model is: a repository on the hub, perhaps at a revision, or a folder."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from lockgate.core.errors import UsageError

_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?", re.ASCII)
# A folder must be spelled as one, or a folder in the working directory could pass for a repository.
_FOLDER = re.compile(r"[/\\~]|\.\.?([/\\]|$)|[A-Za-z]:[/\\]")


@dataclass(frozen=True, slots=True)
class Source:
    """A `repository` at the `revision` that the user gave, if any, or else a `folder`."""

    repository: str = ""
    revision: str | None = None
    folder: Path | None = None

    @classmethod
    def parse(cls, name: object) -> Source:
        """Read "ORG/NAME", "ORG/NAME@REVISION", or a path."""
        if isinstance(name, str):
            name = name.removeprefix("hf:")
        if isinstance(name, os.PathLike) or (isinstance(name, str) and _FOLDER.match(name)):
            return cls(folder=Path(os.path.abspath(os.path.expanduser(name))))
        if isinstance(name, str) and ".." not in name and (found := _REPOSITORY.fullmatch(name)):
            return cls(found[1], found[2])
        raise UsageError(
            f"{name!r} does not name a Hugging Face model. "
            "Write hf:ORG/NAME, hf:ORG/NAME@REVISION, or for a folder hf:./PATH or hf:/PATH."
        )

    def __str__(self) -> str:
        if self.folder:
            return str(self.folder)
        return f"{self.repository}@{self.revision}" if self.revision else self.repository
