"""Bounds on an argument, as a grant's pins or as annotations. Each parses its value, and none matches a substring.

Where two parsers could read a value differently, it is refused: the tool's parser is not known here.
"""

from __future__ import annotations

import ipaddress
import json
import os
import re
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from lockgate.core.errors import UsageError, WrongType
from lockgate.gate.reveal import reveal

Number: TypeAlias = int | float | Decimal

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,6})?")
_LABEL = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}")
_ADDRESS = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_+'=.-]*@(.+)")
_AUTHORITY = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[^:]+)(?::([0-9]{1,5}))?")
_URL = re.compile(r"(https?)://([^/?#]+)([/?#][^ \\]*)?", re.IGNORECASE | re.ASCII)
_NOT_A_PLAIN_PATH = re.compile(r"\A~|\A[A-Za-z][A-Za-z0-9+.-]+:|://|(?<![^/\\])\.\.(?![^/\\])")
_PORTS = {"http": 80, "https": 443}


def to_number(value: object) -> Decimal | None:
    """The finite number that `value` is, or spells as JSON does. A boolean is none."""
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(repr(float(value)) if isinstance(value, float) else value)
    return number if number.is_finite() else None


class Constraint:
    """A bound on a JSON value. `a & b` needs both, and `a | b` either."""

    pins = False
    """Whether a value that satisfies it is no longer open content.

    :meta private:
    """
    bounds = True
    """Whether it limits where a destination leads.

    :meta private:
    """
    wanted: str
    """What satisfies it, as a phrase that follows "must be".

    :meta private:
    """
    _data: list[Any]
    _kinds: ClassVar[dict[str, type[Constraint]]] = {}

    def __init_subclass__(cls) -> None:
        Constraint._kinds.setdefault(cls.__name__, cls)  # So the names of the classes are part of the stored format.

    def allows(self, value: Any) -> bool:
        """Whether a JSON value satisfies it. A list does if each of its items does."""
        return all(map(self.allows, value)) if isinstance(value, list) else self._allows(value)

    def to_data(self) -> list[Any]:
        """Plain data, from which `from_data` makes an equal constraint.

        :meta private:
        """
        return [type(self).__name__, *self._data]

    @staticmethod
    def from_data(data: Any) -> Constraint:
        """The constraint that `to_data` described.

        :meta private:
        """
        kind, *rest = data
        return Constraint._kinds[kind]._restore(rest)

    def __and__(self, other: Constraint) -> Constraint:
        return _Both(self, other) if isinstance(other, Constraint) else NotImplemented

    def __or__(self, other: Constraint) -> Constraint:
        return _Either(self, other) if isinstance(other, Constraint) else NotImplemented

    def __bool__(self) -> bool:
        raise WrongType("`and` and `or` would keep only one of two constraints. Join them with & or |.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constraint) and self.to_data() == other.to_data()

    def __hash__(self) -> int:
        return hash(repr(self.to_data()))

    def __repr__(self) -> str:
        return f"<{self.wanted}>"

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import PydanticCustomError, core_schema

        def check(value: Any) -> Any:
            if value is None or self.allows(reveal(value)):  # Whether None will do is for the type to say.
                return value
            raise PydanticCustomError("constraint", "must be {wanted}", {"wanted": self.wanted})

        return core_schema.no_info_after_validator_function(check, handler(source))

    def __get_pydantic_json_schema__(self, core: Any, handler: Any) -> Any:
        schema = self._shown_in(handler(core))
        return schema | {"description": f"{schema.get('description', '')} Must be {self.wanted}.".lstrip()}

    @classmethod
    def _restore(cls, data: list[Any]) -> Constraint:
        return cls(*data)

    def _allows(self, value: Any) -> bool:
        return False

    def allows_outright(self, value: Any) -> bool:
        """Whether it allows a value, and no empty list in that merely for want of an item to refuse.

        :meta private:
        """
        return self.allows(value) and not (self.pins and _has_empty_list(value))

    def _keywords(self, kind: object) -> dict[str, Any]:
        """What JSON Schema can say of the bound, for a value of that type."""
        return {}

    def _shown_in(self, schema: dict[str, Any]) -> dict[str, Any]:
        if "anyOf" in schema:
            return schema | {"anyOf": [self._shown_in(branch) for branch in schema["anyOf"]]}
        if isinstance(schema.get("items"), dict) and not self._keywords("array"):
            return schema | {"items": self._shown_in(schema["items"])}
        return schema | self._keywords(schema.get("type"))


class Anything(Constraint):
    """Pins an argument to whatever the model chooses."""

    pins, bounds = True, False

    def __init__(self) -> None:
        self.wanted, self._data = "anything", []

    def allows(self, value: Any) -> bool:
        return True

    def allows_outright(self, value: Any) -> bool:
        return True


class OneOf(Constraint):
    """One of these values, or of a list of them. Text must match exactly, numbers by value, and `True` is not 1."""

    pins = True

    def __init__(self, *values: Any) -> None:
        if len(values) == 1 and isinstance(given := values[0], list | tuple | set | frozenset):
            values = tuple(given if isinstance(given, list | tuple) else sorted(given, key=repr))
        if not values or any(isinstance(value, Constraint) or callable(value) for value in values):
            raise UsageError(f"OneOf takes one or more plain values, as in OneOf('a', 'b'), not {values!r}.")
        self._values = [reveal(value) for value in values]
        self._numbers = {_bound("OneOf", n) for n in (*values, *self._values) if type(n) in (int, float, Decimal)}
        self._texts = {_text(value) for value in self._values}
        self._data = [[_text(value) for value in self._values], sorted(map(str, self._numbers))]
        listed = ", ".join(json.dumps(value, ensure_ascii=False) for value in self._values)
        self.wanted = listed if len(values) == 1 else f"one of {listed}"

    def allows(self, value: Any) -> bool:
        if _text(value) in self._texts:
            return True
        # Lists stand only for themselves.
        return not all(isinstance(choice, list) for choice in self._values) and super().allows(value)

    def _allows(self, value: Any) -> bool:
        return to_number(value) in self._numbers

    def allows_outright(self, value: Any) -> bool:
        return _text(value) in self._texts or super().allows_outright(value)

    @classmethod
    def _restore(cls, data: list[Any]) -> Constraint:
        texts, numbers = data
        made = cls(list(map(json.loads, texts)))
        made._numbers, made._data = set(map(Decimal, numbers)), [list(texts), list(numbers)]
        return made

    def _keywords(self, kind: object) -> dict[str, Any]:
        own = {"string": str, "integer": int}.get(str(kind))
        return {"enum": self._values} if all(type(value) is own for value in self._values) else {}


class AtLeast(Constraint):
    """A number that is `n` or more."""

    pins = True

    def __init__(self, n: Number | str) -> None:
        self._least = _bound("AtLeast", n)
        self.wanted, self._data = f"a number of at least {n}", [str(self._least)]

    def _allows(self, value: Any) -> bool:
        return (number := to_number(value)) is not None and number >= self._least

    def _keywords(self, kind: object) -> dict[str, Any]:
        return {"minimum": _plain(self._least)} if kind in ("integer", "number") else {}


class AtMost(Constraint):
    """A number from 0 to `n`. A negative amount often moves money the other way, so it needs a lower `at_least`."""

    pins = True

    def __init__(self, n: Number | str, *, at_least: Number | str = 0) -> None:
        self._least, self._most = _bound("AtMost", at_least), _bound("AtMost", n)
        if self._least > self._most:
            raise UsageError(f"No number is from {at_least} to {n}. Give AtMost a lower at_least=.")
        self.wanted, self._data = f"a number from {at_least} to {n}", [str(self._most), str(self._least)]

    def _allows(self, value: Any) -> bool:
        return (number := to_number(value)) is not None and self._least <= number <= self._most

    @classmethod
    def _restore(cls, data: list[Any]) -> Constraint:
        most, least = data
        return cls(most, at_least=least)

    def _keywords(self, kind: object) -> dict[str, Any]:
        return {"minimum": _plain(self._least), "maximum": _plain(self._most)} if kind in ("integer", "number") else {}


class MaxItems(Constraint):
    """A list of at most `n` items. It says nothing of what they are."""

    bounds = False

    def __init__(self, n: int) -> None:
        if type(n) is not int or not 0 <= n < 2**63:
            raise UsageError(f"MaxItems takes a whole number of 0 or more, not {n!r}.")
        self._most, self.wanted, self._data = n, f"a list of at most {n} item{'' if n == 1 else 's'}", [n]

    def allows(self, value: Any) -> bool:
        return isinstance(value, list) and len(value) <= self._most

    def _keywords(self, kind: object) -> dict[str, Any]:
        return {"maxItems": self._most} if kind == "array" else {}


class Domain(Constraint):
    """One bare mail address at one of these domains. `*.example.com` stands for the subdomains."""

    def __init__(self, *domains: str) -> None:
        self._names = [_pattern(domain) for domain in domains]
        if not domains or not all(self._names):
            raise UsageError(f"Domain takes names such as 'example.com' or '*.example.com', not {domains!r}.")
        self.wanted, self._data = f"a bare mail address at {' or '.join(domains)}", list(domains)

    def _allows(self, value: Any) -> bool:
        address = _ADDRESS.fullmatch(value) if isinstance(value, str) else None
        return address is not None and any(_is_within(_name(address[1]), name) for name in self._names)


class Host(Constraint):
    """An http or https URL on one of these hosts, at its usual port unless one is given, as in `example.com:8443`."""

    def __init__(self, *hosts: str) -> None:
        parts = [_AUTHORITY.fullmatch(host) if isinstance(host, str) else None for host in hosts]
        self._hosts = [(_address(part[1]) or _pattern(part[1]), part[2]) if part else ("", "") for part in parts]
        if not hosts or not all(name for name, _ in self._hosts):
            raise UsageError(f"Host takes names such as 'example.com', '*.example.com' or 'db:8443', not {hosts!r}.")
        self.wanted, self._data = f"an http or https URL on {' or '.join(hosts)}", list(hosts)

    def _allows(self, value: Any) -> bool:
        url = _URL.fullmatch(value) if isinstance(value, str) and value.isprintable() else None
        if not url or not (authority := _AUTHORITY.fullmatch(url[2])):
            return False
        host, usual = _address(authority[1]) or _name(authority[1]), _PORTS[url[1].lower()]
        port = int(authority[2] or usual)
        return any(_is_within(host, name) and port == int(wanted or usual) for name, wanted in self._hosts)


class Under(Constraint):
    """A path in the folder `root`, once links are followed. A relative one starts at the working directory."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        if not isinstance(root, str | os.PathLike) or not os.fspath(root) or not os.fspath(root).isprintable():
            raise UsageError(f"Under takes the path of a folder, not {root!r}.")
        self._root = str(Path(root).expanduser().absolute())
        self.wanted, self._data = f"a path under {self._root}, with no '..'", [self._root]

    def _allows(self, value: Any) -> bool:
        if not isinstance(value, str) or not value or not value.isprintable() or value != value.strip():
            return False
        if _NOT_A_PLAIN_PATH.search(value):
            return False
        return all(map(self._holds, {value, value.replace("\\", "/")}))

    def _holds(self, path: str) -> bool:
        try:
            real = os.path.realpath(path)
            # At a loop of links `realpath` gives up, and leaves the links after it unfollowed.
            return os.path.realpath(real) == real and Path(real).is_relative_to(os.path.realpath(self._root))
        except (OSError, ValueError):
            return False


class _Pair(Constraint):
    _word: str

    def __init__(self, left: Constraint, right: Constraint) -> None:
        self._left, self._right, self._data = left, right, [left.to_data(), right.to_data()]
        self.wanted = f"{left.wanted}, {self._word} {right.wanted}"

    @classmethod
    def _restore(cls, data: list[Any]) -> Constraint:
        return cls(*map(Constraint.from_data, data))


class _Both(_Pair):
    _word = "and"

    def __init__(self, left: Constraint, right: Constraint) -> None:
        super().__init__(left, right)
        self.pins, self.bounds = left.pins or right.pins, left.bounds or right.bounds

    def allows(self, value: Any) -> bool:
        return self._left.allows(value) and self._right.allows(value)

    def allows_outright(self, value: Any) -> bool:
        return self._left.allows_outright(value) and self._right.allows_outright(value)

    def _shown_in(self, schema: dict[str, Any]) -> dict[str, Any]:
        return self._right._shown_in(self._left._shown_in(schema))


class _Either(_Pair):
    _word = "or"

    def __init__(self, left: Constraint, right: Constraint) -> None:
        super().__init__(left, right)
        self.pins, self.bounds = left.pins and right.pins, left.bounds and right.bounds

    def allows(self, value: Any) -> bool:
        return self._left.allows(value) or self._right.allows(value)

    def allows_outright(self, value: Any) -> bool:
        return self._left.allows_outright(value) or self._right.allows_outright(value)


def _has_empty_list(value: Any) -> bool:
    return isinstance(value, list) and (not value or any(map(_has_empty_list, value)))


def _bound(kind: str, value: object) -> Decimal:
    if (number := to_number(value)) is None:
        raise UsageError(f"{kind} takes finite numbers, not {value!r}.")
    return number


def _plain(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=repr)


def _name(text: str) -> str:
    """A DNS name in lower-case ASCII. Empty if it is none, or if the versions of IDNA could disagree on it."""
    text = re.sub("[A-Z]+", lambda upper: upper[0].lower(), text.removesuffix("."))
    if not text.isascii():
        try:
            encoded = text.encode("idna")
            text = encoded.decode() if encoded.decode("idna") == text else ""
        except UnicodeError:
            return ""
    return text if all(map(_LABEL.fullmatch, text.split("."))) else ""


def _pattern(text: object) -> str:
    """A name, or for `*.name` the name after a dot. Empty if it is neither."""
    if not isinstance(text, str):
        return ""
    name = _name(text.removeprefix("*."))
    return f".{name}" if name and text.startswith("*.") else name


def _address(text: str) -> str:
    """An IPv6 address in brackets, in its shortest form. Empty if it is none."""
    try:
        return f"[{ipaddress.IPv6Address(text[1:-1])}]" if text[0] + text[-1] == "[]" and "%" not in text else ""
    except ValueError:
        return ""


def _is_within(name: str, pattern: str) -> bool:
    return name.endswith(pattern) if pattern.startswith(".") else name == pattern
