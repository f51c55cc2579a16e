"""An application's own checks, written as for LangGraph. They come after the server's, so they can only narrow."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.users import User

F = TypeVar("F", bound=Callable[..., Any])
Handler: TypeAlias = Callable[..., Any]

ACTIONS = {
    "threads": ("create", "create_run", "read", "search", "update", "delete"),
    "assistants": ("create", "read", "search", "update", "delete"),
    "crons": ("create", "read", "search", "update", "delete"),
    "store": ("put", "get", "search", "delete", "list_namespaces"),
}
REQUEST_PARTS = ("request", "scope", "path", "method", "path_params", "query_params", "headers", "authorization")


class HTTPException(Exception):
    """Raise it in a hook to refuse the request."""

    def __init__(self, status_code: int = 401, detail: str | None = None) -> None:
        super().__init__(detail)
        self.status_code, self.detail = status_code, detail


class AuthUser(Mapping[str, Any]):
    """What `authenticate` returned, by key or by attribute."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = {"permissions": [], "is_authenticated": True, "display_name": fields["identity"], **fields}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(name)
        return self._fields[name]

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def plain_profile(user: User) -> AuthUser:
    """What hooks and nodes see of a user whom no `authenticate` hook has described."""
    return AuthUser({"identity": user.id, "permissions": sorted(user.roles)})


@dataclass(frozen=True, slots=True)
class AuthContext:
    """What an `on` hook is asked about."""

    user: AuthUser
    permissions: Sequence[str]
    resource: str
    action: str


class Auth:
    """Collects an application's own access checks, which `lockgate serve --auth` runs after the server's.

    It takes one `@auth.authenticate`, and any of `@auth.on`, `@auth.on.threads`, `@auth.on.threads.read` and so on.
    Of the `on` hooks only the most specific is called, with `ctx` and `value`. It returns None or True to allow,
    False to refuse, or a filter on metadata. `langgraph_sdk.Auth` serves as well as this.
    """

    class exceptions:
        """Holds `HTTPException`, where LangGraph's programs look for it."""

        HTTPException = HTTPException

    class types:
        """Holds the types of a hook's arguments."""

        AuthContext = AuthContext
        BaseUser = AuthUser

    def __init__(self) -> None:
        self._authenticator: Handler | None = None
        self._handlers: dict[tuple[str, str], Handler] = {}
        self.on = _On(self)

    def authenticate(self, function: F) -> F:
        """Have each request checked by `function`, which returns the user, or raises to refuse.

        It may take any of `request`, `scope`, `path`, `method`, `path_params`, `query_params`, `headers` and
        `authorization`. The user is an id, or a mapping or an object that has an `identity`.
        """
        if self._authenticator is not None:
            raise UsageError("There is an `authenticate` hook already. Keep one.")
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in REQUEST_PARTS and parameter.default is parameter.empty:
                raise UsageError(
                    f"An `authenticate` hook cannot take {name!r}. It may take {', '.join(REQUEST_PARTS)}."
                )
        self._authenticator = function
        return function


class Hooks(NamedTuple):
    """What an `Auth` has collected."""

    authenticator: Handler | None
    handlers: Mapping[tuple[str, str], Handler]

    def handler_for(self, resource: str, action: str) -> Handler | None:
        """The most specific hook that covers an action."""
        keys = (resource, action), (resource, "*"), ("*", action), ("*", "*")
        return next((self.handlers[key] for key in keys if key in self.handlers), None)


class _On:
    """A decorator for everything, or by attribute or keyword for some resources and actions."""

    def __init__(self, auth: Auth, resource: str = "*", action: str = "*") -> None:
        self._auth, self._resource, self._action = auth, resource, action

    def __getattr__(self, name: str) -> _On:
        known = ACTIONS if self._resource == "*" else ACTIONS[self._resource] if self._action == "*" else ()
        if name not in known:
            raise AttributeError(f"There are no hooks on {name!r} here.{did_you_mean(name, known)}")
        return _On(self._auth, name) if self._resource == "*" else _On(self._auth, self._resource, name)

    def __call__(
        self, function: Handler | None = None, *, resources: str | Iterable[str] = (), actions: str | Iterable[str] = ()
    ) -> Any:
        keys = [(r, a) for r in _listed(resources, self._resource) for a in _listed(actions, self._action)]

        def register(function: F) -> F:
            for resource, action in keys:
                known = [one for name, some in ACTIONS.items() if resource in ("*", name) for one in ("*", *some)]
                if action not in known:
                    raise UsageError(f"There is no {resource}.{action} to hook. docs/access.md lists what there is.")
                if self._auth._handlers.setdefault((resource, action), function) is not function:
                    raise UsageError(f"There is a hook on {resource}.{action} already. Keep one.")
            return function

        return register if function is None else register(function)


def _listed(given: str | Iterable[str], otherwise: str) -> list[str]:
    return ([given] if isinstance(given, str) else list(given)) or [otherwise]


def hooks_of(found: Any) -> Hooks:
    """Those of an `Auth`, ours or `langgraph_sdk`'s."""
    if isinstance(found, Auth):
        return Hooks(found._authenticator, found._handlers)
    if not all(hasattr(found, name) for name in ("_authenticate_handler", "_handlers", "_global_handlers")):
        raise UsageError(f"The auth hooks are a {type(found).__name__}. Name an Auth, from lockgate.server.")
    authenticator = found._authenticate_handler and Auth().authenticate(found._authenticate_handler)
    listed = {**found._handlers, **({("*", "*"): found._global_handlers} if found._global_handlers else {})}
    return Hooks(authenticator, {key: handlers[-1] for key, handlers in listed.items() if handlers})


def profile_from(returned: Any) -> AuthUser | None:
    """What an `authenticate` hook returned, or None if that names nobody."""
    if isinstance(returned, str):
        returned = {"identity": returned}
    elif not isinstance(returned, Mapping):
        names = ("identity", "display_name", "permissions", "is_authenticated")
        known = {name: getattr(returned, name) for name in names if hasattr(returned, name)}
        returned = getattr(returned, "__dict__", {}) | known
    identity = returned.get("identity")
    is_someone = isinstance(identity, str) and identity and returned.get("is_authenticated", True)
    return AuthUser(returned) if is_someone else None


def passes(filter: Mapping[str, Any], metadata: Mapping[str, Any]) -> bool:
    """Whether metadata meets a hook's filter. An operator that is not known lets nothing pass."""
    return all(key in metadata and _meets(metadata[key], wanted) for key, wanted in filter.items())


def _meets(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict) or not any(str(key).startswith("$") for key in wanted):
        return bool(value == wanted)
    if wanted.keys() == {"$eq"}:
        return bool(value == wanted["$eq"])
    if wanted.keys() == {"$contains"} and isinstance(value, list):
        items = wanted["$contains"]
        return all(item in value for item in (items if isinstance(items, list) else [items]))
    return False
