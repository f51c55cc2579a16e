"""YAML as text that knows its place. Nothing is constructed from a tag, and each field says how it is read.

So `no` is not a boolean, `1.10` not 1.1, `010` not 8 and `12:30` not 750.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from lockgate.core.errors import LockgateError, UsageError, did_you_mean
from lockgate.evals.matching import Unquoted
from lockgate.gate.constraints import to_number

_MOST_VALUES, _MOST_DEPTH = 500_000, 50
_WORDS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_NULLS = ("null", "Null", "NULL", "~")
_UNTAGGED = "tag:yaml.org,2002:"
_TEXT = _UNTAGGED + "str"
_CUT = re.compile(r" +(#[^\s#].*)")
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the Markdown fence around it.",
    "mapping values": "Put quotes around text that holds a colon, and check the indentation.",
    "another document": "Keep one suite in a file, without a second `---`.",
    "escape": "Put text with a backslash in single quotes.",
}


class Misplaced(UsageError):
    """An error that names its file, line and field."""


class _Loader(yaml.BaseLoader):
    """Leaves a value without a tag, unless it was written with one."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return ""


@dataclass(frozen=True)
class Node:
    """A value in a file. `field` is the way to it, such as `cases[2].checks[1]`, counted from 1."""

    raw: yaml.Node
    path: Path
    lines: list[str]
    field: str = ""

    def error(self, message: str) -> Misplaced:
        """An error about this value."""
        field = f", {self.field}" if self.field else ""
        return Misplaced(f"{self.path}, line {self.raw.start_mark.line + 1}{field}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give a `LockgateError` this value's place, or that of the field which its message begins with."""
        try:
            yield
        except Misplaced:
            raise
        except LockgateError as error:
            fields = self.mapping() if self.is_mapping else {}
            raise fields.get(str(error).partition(" ")[0], self).error(str(error)) from error.__cause__

    @property
    def is_mapping(self) -> bool:
        """Whether it has keys."""
        return isinstance(self.raw, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        """Whether it has items."""
        return isinstance(self.raw, yaml.SequenceNode)

    @property
    def tag(self) -> str:
        """Its tag without the `!`, or "" if it has none."""
        tag = self.raw.tag
        return (
            "" if tag in ("", _TEXT, _UNTAGGED + "map", _UNTAGGED + "seq") else tag.replace(_UNTAGGED, "!!")[1:] or tag
        )

    def untagged(self) -> Node:
        """The same value, once its tag has been dealt with."""
        raw = type(self.raw).__new__(type(self.raw))
        vars(raw).update(vars(self.raw), tag="")
        return Node(raw, self.path, self.lines, self.field)

    def mapping(self, known: Collection[str] | None = None, needed: Collection[str] = ()) -> dict[str, Node]:
        """Its fields, with those merged in by `<<`. Only `known` ones are allowed, if that is given."""
        self._expect(yaml.MappingNode, "fields, each as `name: value`", "Check the indentation and the colons.")
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for raw_key, raw in self.raw.value:
            name = self._child(raw_key, self.field).text()
            key, value = (self._child(one, f"{self.field}.{name}".lstrip(".")) for one in (raw_key, raw))
            if name == "<<":
                for source in value.items() if value.is_list else [value]:
                    merged = self._child(source.raw, self.field).mapping(known) | merged
            elif name in own:
                first = own[name].raw.start_mark.line + 1
                raise key.error(
                    f"This is given twice; see also line {first}. Remove one, or begin a new item with `-`."
                )
            elif known is not None and name not in known and not name.startswith("x-"):
                raise key.error(
                    f"There is no such field.{did_you_mean(name, known) or ' Use ' + ', '.join(known) + '.'}"
                )
            elif known is None or name in known:
                own[name] = value
        for name in set(needed) - own.keys() - merged.keys():
            raise self.error(f"`{name}` is missing. Add it.")
        return merged | own

    def items(self) -> list[Node]:
        """Its items."""
        self._expect(yaml.SequenceNode, "a list", "Begin each item on a line of its own, with `- `.")
        return [self._child(raw, f"{self.field}[{number}]") for number, raw in enumerate(self.raw.value, 1)]

    def texts(self) -> list[str]:
        """Its items as text. One text alone is a list of one."""
        return [item.text() for item in self.items()] if self.is_list else [self.text()]

    def text(self) -> str:
        """Its text, just as it was written."""
        self._expect(yaml.ScalarNode, "text", "Put quotes around text that holds a colon or begins with a bracket.")
        text, end = str(self.raw.value), self.raw.end_mark
        if self._is_bare:
            if not text:
                raise self.error("This is empty. Give it a value, or remove it. Text that begins with # needs quotes.")
            if cut := _CUT.match(self.lines[end.line], end.column):
                raise self.error(f"YAML drops {cut[1]!r} as a comment. Put the text in quotes, or a space after the #.")
            if re.fullmatch("[\u201c\u201e\u2018][^\u201c\u201d]*[\u201d\u201c\u2019]", text):
                raise self.error("These quotes are curly, so YAML keeps them as part of the text. Use straight ones.")
        # JSON writes an emoji as two escapes, which YAML leaves as two halves.
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")

    def number(self) -> int | float:
        """Its value as a number."""
        if (number := to_number(text := self.text())) is None:
            raise self.error(f"{text!r} is not a plain number. Write it with a point and no unit, as in 0.5 or 1000.")
        return int(number) if abs(number) < 10**18 and number == int(number) else float(number)

    def data(self, tagged: Callable[[Node], Any] | None = None) -> Any:
        """Its value as plain data. A number that would not be printed as it was written stays text.

        With `tagged`, which reads the values that have a tag, it is something to match against.
        """
        if self.tag and tagged:
            return tagged(self)
        if self.is_mapping:
            return {name: value.data(tagged) for name, value in self.mapping().items()}
        if self.is_list:
            return [item.data(tagged) for item in self.items()]
        if (text := self.text()) in (*_WORDS, *_NULLS) and self._is_bare:
            return _WORDS.get(text)
        if not self._is_bare or to_number(text) is None:
            return text
        with suppress(ValueError):  # It has more digits than Python reads.
            if json.dumps(number := json.loads(text)) == text:
                return number
        return Unquoted(text) if tagged else text

    @property
    def _is_bare(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode) and not self.raw.style and self.raw.tag != _TEXT

    def _child(self, raw: yaml.Node, field: str) -> Node:
        return Node(raw, self.path, self.lines, field)

    def _expect(self, kind: type, what: str, fix: str) -> None:
        if self.tag:
            raise self.error(f"The tag !{self.tag} means nothing here. Remove it, or put the text in quotes.")
        if not isinstance(self.raw, kind):
            found = "fields" if self.is_mapping else "a list" if self.is_list else repr(self.raw.value[:60])
            raise self.error(f"This must be {what}, not {found}. {fix}")


def read_yaml(path: Path) -> Node:
    """A file's one document."""
    try:
        data = path.read_bytes()
        text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))  # YAML's rules are those of JSON.
        raw = yaml.compose(text, _Loader)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Fix that, and try again.") from None
    except UnicodeDecodeError as error:  # A wrong guess at a code page would change what a check looks for.
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8 or UTF-16. Save the file as UTF-8.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UsageError(
            f"{path}, line {line}: it holds the control character {error.character:#x}. Remove it."
        ) from None
    except yaml.MarkedYAMLError as error:
        raise UsageError(_told(error, path, text)) from None
    except (ValueError, OverflowError):  # The scanner does not check such numbers.
        raise UsageError(f"{path} has a \\U escape or a %YAML version that is out of range. Correct it.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply. Flatten it.") from None
    if raw is None:
        raise UsageError(f"{path} is empty. Give it a `target` and `cases`.")
    _check_size(root := Node(raw, path, [*re.split("[\n\x85\u2028\u2029]", text), ""]))
    return root


def _told(error: yaml.MarkedYAMLError, path: Path, text: str) -> str:
    mark, began = error.problem_mark or error.context_mark, error.context_mark
    since = f" from line {began.line + 1}" if began and mark and began.line != mark.line else ""
    problem = ", ".join(filter(None, [error.context and error.context + since, error.problem]))
    hints = (hint for sign, hint in _HINTS.items() if sign in problem)
    fix = next(hints, "Check the indentation, and put quotes around text with punctuation.")
    if odd := re.search("(?m)^ *(?:-|\\w+:)?\xa0", text):
        line = text.count("\n", 0, odd.start()) + 1
        fix = f"Line {line} has a no-break space, which YAML reads as a letter. Type a plain one."
    return f"{path}, line {mark.line + 1 if mark else 1}: this is not YAML ({problem}). {fix}"


def _check_size(root: Node) -> None:
    """Aliases can make a small file stand for a vast or an endless value."""
    waiting = [(root.raw, 0)]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        raw, depth = waiting.pop()
        if depth > _MOST_DEPTH:
            break
        if not isinstance(raw, yaml.ScalarNode):
            waiting += [(one, depth + 1) for item in raw.value for one in (item if type(item) is tuple else [item])]
    raise root.error("With its aliases spelled out, this is too large or too deep. Remove some, or split the file.")
