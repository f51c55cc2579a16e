"""The interface of a long-term store: items that outlive a thread, filed by namespace and key."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from lockgate.core.errors import UsageError
from lockgate.core.labels import Labels

Namespace: TypeAlias = tuple[str, ...]
Fields: TypeAlias = Literal[False] | list[str] | None
Author: TypeAlias = Literal["user", "model", "application"]
_Json: TypeAlias = dict[str, Any]


class InvalidNamespaceError(UsageError):
    """A namespace is not a tuple of non-empty strings without periods."""


class NotGiven(Enum):
    """Tells an argument that was left out from one that is None."""

    NOT_GIVEN = "NOT_GIVEN"


NOT_GIVEN = NotGiven.NOT_GIVEN


@dataclass(frozen=True)
class Provenance:
    """Where one version of an item came from, and when it expires.

    `agent` is the one that wrote it, which may be a sub-agent of `run`. A version that `is_forgotten` has no value.
    """

    author: Author
    thread: str | None
    run: str | None
    agent: str | None
    labels: Labels
    version: int
    expires_at: datetime | None
    is_forgotten: bool = False


@dataclass(frozen=True)
class Item:
    """A stored value, with where it is filed and when it was written."""

    namespace: Namespace
    key: str
    value: _Json = field(hash=False)
    created_at: datetime
    updated_at: datetime
    provenance: Provenance | None = field(default=None, kw_only=True, compare=False, repr=False)

    def dict(self) -> _Json:
        """The fields but for `provenance`, with the namespace as a list and the times in ISO 8601."""
        times = {"created_at": self.created_at.isoformat(), "updated_at": self.updated_at.isoformat()}
        own = {name: value for name, value in vars(self).items() if name != "provenance"}
        return {**own, "namespace": list(self.namespace), **times}


@dataclass(frozen=True)
class SearchItem(Item):
    """An item that a search found. `score` is how well it fits the query, if it was ranked."""

    score: float | None = None


class GetOp(NamedTuple):
    """Reads one item. With `refresh_ttl` None, the store's setting decides."""

    namespace: Namespace
    key: str
    refresh_ttl: bool | None = None


class PutOp(NamedTuple):
    """Writes one item, or deletes it if `value` is None."""

    namespace: Namespace
    key: str
    value: Mapping[str, Any] | None
    index: Fields = None  # type: ignore[assignment]  # Hides tuple.index, as the name is fixed.
    ttl: float | NotGiven | None = NOT_GIVEN


class SearchOp(NamedTuple):
    """Finds the items under a namespace."""

    namespace_prefix: Namespace
    filter: Mapping[str, Any] | None = None
    limit: int = 10
    offset: int = 0
    query: str | None = None
    refresh_ttl: bool | None = None


class MatchCondition(NamedTuple):
    """How a namespace must start or end. A `"*"` in `path` stands for any one part."""

    match_type: Literal["prefix", "suffix"]
    path: Namespace


class ListNamespacesOp(NamedTuple):
    """Lists the namespaces that meet every condition."""

    match_conditions: tuple[MatchCondition, ...] | None = None
    max_depth: int | None = None
    limit: int = 100
    offset: int = 0


Op: TypeAlias = GetOp | PutOp | SearchOp | ListNamespacesOp
Result: TypeAlias = Item | list[SearchItem] | list[Namespace] | None


class BaseStore(ABC):
    """Memory that threads share. A store implements `batch` and `abatch`; each other method is a batch of one."""

    @abstractmethod
    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Carry out several operations, and return their results in order. Reads come before the writes."""

    @abstractmethod
    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, for async code."""

    def get(self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None) -> Item | None:
        """The item, or None if there is none."""
        return cast(Item | None, self.batch([GetOp(namespace, key, refresh_ttl)])[0])

    def put(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: Fields = None,
        ttl: float | NotGiven | None = NOT_GIVEN,
    ) -> None:
        """Add or replace an item. `index` names the fields to embed, and `ttl` is its life in minutes."""
        self.batch([PutOp(namespace, key, value, index, ttl)])

    def delete(self, namespace: Namespace, key: str) -> None:
        """Remove an item, if it is there."""
        self.batch([PutOp(namespace, key, None)])

    def search(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: Mapping[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        """The items under a namespace that pass `filter`, with those that best fit `query` first."""
        op = SearchOp(namespace_prefix, filter, limit, offset, query, refresh_ttl)
        return cast(list[SearchItem], self.batch([op])[0])

    def list_namespaces(
        self,
        *,
        prefix: Namespace | None = None,
        suffix: Namespace | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        """The namespaces that hold items, sorted, and cut to `max_depth` parts. `"*"` matches any one part."""
        op = ListNamespacesOp(_conditions(prefix, suffix), max_depth, limit, offset)
        return cast(list[Namespace], self.batch([op])[0])

    async def aget(self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None) -> Item | None:
        """`get`, for async code."""
        return cast(Item | None, (await self.abatch([GetOp(namespace, key, refresh_ttl)]))[0])

    async def aput(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: Fields = None,
        ttl: float | NotGiven | None = NOT_GIVEN,
    ) -> None:
        """`put`, for async code."""
        await self.abatch([PutOp(namespace, key, value, index, ttl)])

    async def adelete(self, namespace: Namespace, key: str) -> None:
        """`delete`, for async code."""
        await self.abatch([PutOp(namespace, key, None)])

    async def asearch(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: Mapping[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        """`search`, for async code."""
        op = SearchOp(namespace_prefix, filter, limit, offset, query, refresh_ttl)
        return cast(list[SearchItem], (await self.abatch([op]))[0])

    async def alist_namespaces(
        self,
        *,
        prefix: Namespace | None = None,
        suffix: Namespace | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        """`list_namespaces`, for async code."""
        op = ListNamespacesOp(_conditions(prefix, suffix), max_depth, limit, offset)
        return cast(list[Namespace], (await self.abatch([op]))[0])


def _conditions(prefix: Namespace | None, suffix: Namespace | None) -> tuple[MatchCondition, ...]:
    return MatchCondition("prefix", prefix or ()), MatchCondition("suffix", suffix or ())
