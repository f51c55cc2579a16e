"""A tool's parameters: which the model chooses and how they are checked, and which Lockgate fills in."""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import re
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, Generic, NamedTuple, TypeAlias, TypeVar

from lockgate.core.errors import CallRefused, UsageError, describe, did_you_mean
from lockgate.core.users import User
from lockgate.gate.constraints import Constraint
from lockgate.gate.reveal import given_fields, reveal
from lockgate.gate.scope import Scope
from lockgate.gate.secrets.injection import Secret, secret_in
from lockgate.journal.catalog import field_hints, is_model

T = TypeVar("T")

_DESTINATION = "lockgate:destination"
_MAX_PROBLEMS = 10
_CONTEXT_BY_NAME = re.compile(r"(lockgate\.)?Context\[.*\]( \| None)?")

To: TypeAlias = Annotated[T, _DESTINATION]
"""Marks the argument that says where a call's data goes, as in `to: To[str]`."""

Injector: TypeAlias = Callable[[Scope], Any]


@dataclass(frozen=True)  # With slots, `Context[Shop](...)` would fail on Python 3.11.
class Context(Generic[T]):
    """A tool's parameter of this type is filled in by Lockgate, and hidden from the model.

    `deps` is the run's `context`. `idempotency_key` is the same on every attempt at one call.
    """

    deps: T
    user: User
    thread: str
    idempotency_key: str


def _context(scope: Scope) -> Context[Any]:
    run, place = scope.run, scope.place
    assert run.log.thread is not None
    key = hashlib.blake2b(f"{place.ns}\0{place.key}".encode(), key=run.log.thread.genesis, digest_size=16)
    return Context(scope.deps, run.user, run.thread, key.hexdigest())


def _context_injector(name: str, hint: Any) -> Injector | None:
    if isinstance(hint, str):  # The type of its `deps` is local, or imported only for type checkers.
        return _context if _CONTEXT_BY_NAME.fullmatch(hint) else None
    is_context = any(typing.get_origin(h) is Context or h is Context for h in (hint, *typing.get_args(hint)))
    return _context if is_context else None


injector_finders: list[Callable[[str, Any], Injector | None]] = [_context_injector]
"""Each looks at a parameter's name and annotation, and says how to fill it if it is one of theirs."""


def is_injected(name: str, hint: Any) -> bool:
    """Whether Lockgate fills in a tool's parameter of this name and annotation."""
    return secret_in(hint) is not None or any(find(name, hint) for find in injector_finders)


class Arguments(NamedTuple):
    """Valid arguments: as the function takes them, and as JSON values for people and the journal."""

    values: dict[str, Any]
    shown: dict[str, Any]


class Parameters:
    """The parameters of `fn`. A `schema`, a Pydantic model or JSON Schema, replaces its annotations."""

    def __init__(self, tool: str, fn: Callable[..., Any], schema: Any, to: Iterable[str]) -> None:
        self._tool = tool
        inner, bound = unwrap_partial(fn)
        self.hints = field_hints(_annotated_part(inner))
        # To Python, a partial's keywords are defaults. To its author they are settled, and often secret.
        declared = [p for p in inspect.signature(fn).parameters.values() if p.name not in bound]
        for p in declared:
            _check_guards(tool, p, self.hints.get(p.name))
        self.injected = {
            p.name: injector
            for p in declared
            for find in injector_finders
            if (injector := find(p.name, self.hints.get(p.name)))
        }
        self.secrets = {p.name: secret for p in declared if (secret := secret_in(self.hints.get(p.name)))}
        self.injected |= {name: secret.injector for name, secret in self.secrets.items()}
        self._positional_only = [p for p in declared if p.kind is p.POSITIONAL_ONLY]
        self._chosen = inspect.Signature([p for p in declared if p.name not in self.injected])
        self._checker = self._checker_for(schema)
        self.schema = self._checker.schema()
        if offered := self.secrets.keys() & self.schema.get("properties", {}).keys():
            raise UsageError(f"The schema of tool {tool!r} offers the secret {min(offered)!r}. Take it out of there.")
        self._withheld = bound | self._left_out_of_schema()
        marked = (
            name
            for name, hint in self.hints.items()
            if name not in bound and any(part is _DESTINATION for part in _parts(hint))
        )
        self.destinations = tuple(dict.fromkeys([*to, *marked]))
        if unknown := [name for name in self.destinations if name not in self.schema.get("properties", {})]:
            raise UsageError(f"Tool {tool!r} has no argument {unknown[0]!r} to be a destination. Fix `to`.")

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """A direct call's arguments by name. Any given for injected parameters are dropped."""
        args = tuple(arg for arg in args if not isinstance(arg, Context))
        return {**self._chosen.bind_partial(*args).arguments, **kwargs}

    def validate(self, given: Mapping[str, Any], text: str | None = None) -> Arguments:
        """Check arguments, or raise `CallRefused`. `text` is their JSON, if they came as that."""
        if any(name in given for name in self.injected):
            given = {name: value for name, value in given.items() if name not in self.injected}
            text = text and json.dumps(given)
        try:
            checked: Arguments | list[str] = [f"{name}: no such argument" for name in given if name in self._withheld]
            checked = checked or self._checker.check(dict(given), text)
        except Exception as error:  # A validator of the application's raised something of its own.
            checked = [describe(error)]
        if isinstance(checked, Arguments):
            return checked
        raise CallRefused(
            f"The arguments for {self._tool} are invalid ({'; '.join(checked[:_MAX_PROBLEMS])}). "
            "It did not run. Correct them and call it again."
        )

    def invoke(self, fn: Callable[..., T], values: Mapping[str, Any], scope: Scope) -> T:
        """Call `fn` with valid arguments and the injected ones."""
        kwargs = self._with_injected(values, scope)
        return fn(*[kwargs.pop(p.name, p.default) for p in self._positional_only], **kwargs)

    def check_undo(self, hook: Callable[..., Any]) -> None:
        """Raise if an `undo` needs an argument that it will not be given."""
        known = [*self.schema.get("properties", ()), *self.injected, "result"]
        for p in inspect.signature(hook).parameters.values():
            if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name not in known:
                raise UsageError(
                    f"The undo of tool {self._tool!r} takes {p.name!r}, which is none of: {', '.join(known)}."
                    f"{did_you_mean(p.name, known)}"
                )

    def for_preview(self, preview: Callable[..., Any], values: Mapping[str, Any], scope: Scope) -> dict[str, Any]:
        """Those of a call's arguments that `preview` takes."""
        taken = inspect.signature(preview).parameters
        takes_all = any(p.kind is p.VAR_KEYWORD for p in taken.values())
        offered = self._with_injected(values, scope).items()
        return {name: value for name, value in offered if name in taken or (takes_all and name in values)}

    def _with_injected(self, values: Mapping[str, Any], scope: Scope) -> dict[str, Any]:
        return {**values, **{name: inject(scope) for name, inject in self.injected.items()}}

    def _left_out_of_schema(self) -> set[str]:
        """The function's parameters that its schema does not offer. Most schemas let unlisted names through."""
        if "properties" not in self.schema or not self.schema.keys().isdisjoint(("allOf", "anyOf", "oneOf", "$ref")):
            return set()
        named = {p.name for p in self._chosen.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        return named.difference(self.schema["properties"])

    def _checker_for(self, schema: Any) -> _Checker:
        if isinstance(schema, Mapping):
            return _SchemaChecker(self._tool, schema)
        if is_model(schema):
            self.hints = {**self.hints, **field_hints(schema)}
            return _ModelChecker(schema, {name: name for name in schema.model_fields})
        if schema is not None:
            raise UsageError(f"The schema of tool {self._tool!r} must be a Pydantic model or a JSON Schema dict.")
        return self._checker_from_annotations()

    def _checker_from_annotations(self) -> _Checker:
        import pydantic

        fields: dict[str, Any] = {}
        # Fields are numbered and aliased, since a parameter may have a name that Pydantic reserves.
        names = {f"p{index}": name for index, name in enumerate(self._chosen.parameters)}
        for field, p in zip(names, self._chosen.parameters.values(), strict=True):
            hint = self.hints.get(p.name, Any)
            if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
                raise UsageError(f"Tool {self._tool!r} takes {p}. Name each parameter, or give it a `schema`.")
            if isinstance(hint, str):
                raise UsageError(
                    f"Tool {self._tool!r} annotates {p.name} with {hint}, which is not defined at the top of "
                    "its module. Define or import it there."
                )
            default = ... if p.default is p.empty else p.default
            fields[field] = (Annotated[hint, pydantic.Field(alias=p.name)], default)
        config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
        try:
            checker = _ModelChecker(pydantic.create_model(self._tool, __config__=config, **fields), names)
            checker.schema()
        except pydantic.PydanticUserError as error:
            raise UsageError(
                f"A parameter of tool {self._tool!r} has a type that a model cannot write as JSON. Change it, "
                f"or pass the object as the run's `context`. ({error.message.partition('. ')[0]})"
            ) from None
        return checker


class _Checker(ABC):
    @abstractmethod
    def schema(self) -> dict[str, Any]: ...

    @abstractmethod
    def check(self, given: dict[str, Any], text: str | None) -> Arguments | list[str]:
        """The valid arguments, or what is wrong with them."""


class _ModelChecker(_Checker):
    def __init__(self, model: Any, names: Mapping[str, str]) -> None:
        from pydantic import ValidationError

        self._model, self._names, self._invalid = model, names, ValidationError

    def schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = self._model.model_json_schema()
        for part in (schema, *schema.get("properties", {}).values()):
            part.pop("title", None)
        return schema

    def check(self, given: dict[str, Any], text: str | None) -> Arguments | list[str]:
        try:
            valid = self._model.model_validate_json(text) if text else self._model.model_validate(given)
        except self._invalid as error:
            return [_problem(e["loc"], e["msg"]) for e in error.errors(include_input=False)]
        values = {name: getattr(valid, field) for field, name in self._names.items()}
        # An `Iterable` is validated lazily, and can be read only once.
        chosen = {name: given.get(name) if _is_lazy(value) else value for name, value in given_fields(valid).items()}
        return Arguments(values | (valid.model_extra or {}), reveal(chosen))


class _SchemaChecker(_Checker):
    def __init__(self, tool: str, schema: Mapping[str, Any]) -> None:
        import jsonschema_rs

        self._schema = {"type": "object", **schema}
        try:
            # Offline, so that a `$ref` in someone else's schema cannot make us fetch a URL or read a file.
            self._validator = jsonschema_rs.validator_for(self._schema, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).partition("\n")[0]
            raise UsageError(f"The JSON Schema of tool {tool!r} cannot be used ({cause}). Correct it.") from None

    def schema(self) -> dict[str, Any]:
        return self._schema

    def check(self, given: dict[str, Any], text: str | None) -> Arguments | list[str]:
        try:
            shown = json.loads(json.dumps(given, allow_nan=False))
            problems = [_problem(e.instance_path, e.message) for e in self._validator.iter_errors(shown)]
        except (TypeError, ValueError) as error:
            return [str(error)]
        return problems or Arguments(given, shown)


def _check_guards(tool: str, parameter: inspect.Parameter, hint: object) -> None:
    """Refuse a guard that is written where it would guard nothing."""
    name, default = parameter.name, parameter.default
    if isinstance(default, Constraint | Secret):
        raise UsageError(
            f"Tool {tool!r} has a {type(default).__name__} as the default of {name}, where it does nothing. "
            f"Write {name}: Annotated[TYPE, {type(default).__name__}(...)]."
        )
    for part in _parts(hint):
        if isinstance(part, type) and issubclass(part, Constraint):
            raise UsageError(f"Tool {tool!r} annotates {name} with a class. Call it, as in {part.__name__}(...).")


def _parts(hint: object) -> Iterator[object]:
    yield hint
    for arg in typing.get_args(hint):
        yield from _parts(arg)


def _problem(path: Iterable[object], message: str) -> str:
    where = ".".join(map(str, path))
    return f"{where}: {message}" if where else message


def _is_lazy(value: object) -> bool:
    if type(value) in (str, int):
        return False
    if isinstance(value, Iterator):
        return True
    if is_model(type(value)) or is_dataclass(value):
        value = getattr(value, "__dict__", None)
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return any(map(_is_lazy, parts))


def unwrap_partial(fn: Callable[..., Any]) -> tuple[Callable[..., Any], set[str]]:
    """The callable inside any `functools.partial`, and the keywords that were bound on the way."""
    bound: set[str] = set()
    while isinstance(fn, functools.partial):
        bound.update(fn.keywords)
        fn = fn.func
    return fn, bound


def _annotated_part(fn: Any) -> Any:
    """The function that carries a callable's annotations."""
    fn = inspect.unwrap(fn, stop=inspect.isroutine)
    return fn if inspect.isroutine(fn) or inspect.isclass(fn) else type(fn).__call__
