"""A class of each kind that the codec stores, and a codec that knows them."""

from collections import deque
from dataclasses import dataclass, field
from enum import Enum, Flag, IntEnum
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, PrivateAttr, RootModel

from lockgate.journal.codec import Codec

T = TypeVar("T")


class Colour(Enum):
    RED = "red"


class Level(IntEnum):
    LOW = 1


class Access(Flag):
    READ = 1
    WRITE = 2


@dataclass(frozen=True)
class Box(Generic[T]):
    item: T


class Pair(NamedTuple):
    left: Any
    right: Any = None


class Form(BaseModel):
    model_config = ConfigDict(extra="allow")
    value: Any = None
    _note: str = PrivateAttr("")


class Numbers(RootModel[list[int]]):
    pass


@dataclass
class Basket(list):
    name: str = ""


@dataclass
class Late:
    value: int = field(init=False)


class Strict(BaseModel):
    value: int


CODEC = Codec([Colour, Level, Access, Box, Pair, Form, Numbers, Basket, Late, Strict])


def through(value, writer=CODEC, reader=CODEC):
    return reader.decode(writer.encode(value, "the field"), "the field")


def exactly(value):
    """Something that is equal only for values of the same types throughout, with sets in any order."""
    match value:
        case set() | frozenset():
            parts = sorted(map(exactly, value), key=repr)
        case dict():
            parts = [*map(exactly, value.items()), getattr(value, "default_factory", None)]
        case list() | tuple() | deque():
            parts = [*map(exactly, value), getattr(value, "maxlen", None)]
        case Box() | Form():
            parts = exactly(vars(value))
        case _:
            parts = repr(value)
    return type(value), parts
