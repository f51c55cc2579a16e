"""The kinds of field that several routes take, and the paging of their lists."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Header
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from lockgate.core.users import MAX_NAME
from lockgate.server.http.replies import AUDIENCE, Json

T = TypeVar("T")

MOST_PER_PAGE, MOST_IN_FILTER = 1000, 100

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
RunId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Limit = Annotated[int, Field(ge=1, le=MOST_PER_PAGE)]
Offset = Annotated[int, Field(ge=0, le=2**31)]
Audience = Annotated[str, Field(pattern=AUDIENCE)]
Object = dict[str, Any]
Once = Annotated[Name | None, Header(alias="Idempotency-Key", description="The same key gives the same run.")]


def _few(filter: Object) -> Object:
    """Each value of a filter may be compared with all of each thing that is searched."""
    values = list(islice(filter.values(), MOST_IN_FILTER + 1))
    for value in values:
        if len(values) > MOST_IN_FILTER:
            raise ValueError(f"A filter can have {MOST_IN_FILTER} values, at all depths together. Name fewer")
        if isinstance(value, dict | list):
            values += islice(value.values() if isinstance(value, dict) else value, MOST_IN_FILTER)
    return filter


Filter = Annotated[Object, AfterValidator(_few)]


class Strict(BaseModel):
    """A body in which a field that is misspelt must not pass unseen."""

    model_config = ConfigDict(extra="forbid")


class Page(BaseModel):
    """Which part of a list is wanted, and with `select` which fields."""

    limit: Limit = 10
    offset: Offset = 0
    sort_order: Literal["asc", "desc"] | None = None
    select: list[str] | None = None

    def cut(self, items: Iterable[T], *, skipped: int = 0) -> tuple[list[T], dict[str, str]]:
        """The page's items, and the header that says where the next begins. The first few may be `skipped` already."""
        end = self.offset + self.limit
        found = list(islice(items, self.offset - skipped, end + 1 - skipped))
        return found[: self.limit], {"X-Pagination-Next": str(end)} if len(found) > self.limit else {}

    def of(self, shapes: Sequence[Object], sort_by: str) -> Json:
        """The page of a short list."""
        ordered = sorted(shapes, key=lambda one: one[sort_by] or "", reverse=self.sort_order != "asc")
        found, headers = self.cut(ordered)
        return Json(
            [picked(one, self.select) for one in found], 200, headers | {"X-Pagination-Total": str(len(shapes))}
        )


class Shares(BaseModel):
    """Those in your tenant with whom something is shared. An empty list ends all sharing."""

    audiences: list[Audience] = Field(max_length=100)


def picked(shape: Object, select: Sequence[str] | None) -> Object:
    """Only the fields that were asked for, if any were."""
    return {key: value for key, value in shape.items() if key in select} if select else shape


def contains(whole: Any, part: Any) -> bool:
    """Whether a JSON value has all that a filter names."""
    if isinstance(part, Mapping):
        return isinstance(whole, Mapping) and all(k in whole and contains(whole[k], v) for k, v in part.items())
    if isinstance(part, list):
        if not isinstance(whole, list):
            return False
        plain = {(one, isinstance(one, bool)) for one in whole if not isinstance(one, Mapping | list)}
        nested = [one for one in whole if isinstance(one, Mapping | list)]
        return all(
            any(contains(one, item) for one in nested)
            if isinstance(item, Mapping | list)
            else (item, isinstance(item, bool)) in plain
            for item in part
        )
    return bool(whole == part) and isinstance(whole, bool) == isinstance(part, bool)
