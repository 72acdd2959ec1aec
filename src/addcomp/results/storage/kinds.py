"""The kinds of value in a file. Each writes itself in JSON's types, and refuses to read anything else."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isnan, prod
from typing import Any, Protocol

import numpy as np

from addcomp.arrays import Floats
from addcomp.results.storage.consistency import check_part, require

REQUIRED = object()
"""The default of an entry that every file has."""


class UnknownEntryError(Exception):
    """The file has an entry that a later addcomp added. To skip it could change what the rest means."""


class Numbers:
    """The one vector that holds a file's arrays, each distinct one once."""

    def __init__(self) -> None:
        self.content = bytearray()
        self._starts: dict[bytes, int] = {}

    def place(self, array: Floats) -> int:
        """Add `array` in C order, and return where it starts."""
        content = array.astype("<f8").tobytes()
        if content not in self._starts:
            self._starts[content] = len(self.content) // 8
            self.content += content
        return self._starts[content]


class Kind(Protocol):
    """A way to store a value."""

    def write(self, value: Any, numbers: Numbers, /) -> Any:
        """Return `value` in JSON's types, with its arrays placed in `numbers`."""

    def read(self, node: Any, numbers: Floats, /) -> Any:
        """Return the value that `node` stands for, or raise an error if it is of another kind."""


class Plain:
    """Text, a flag or a whole number, as `types` allows. A whole number is a count or a position."""

    def __init__(self, *types: type) -> None:
        self.types = types

    def write(self, value: Any, numbers: Numbers) -> Any:
        return value.item() if isinstance(value, np.generic) else value

    def read(self, node: Any, numbers: Floats) -> Any:
        subject = f"a value of type {self.types[0].__name__}"
        require(type(node) in self.types and (type(node) is not int or node >= 0), subject)
        return node


class Number:
    """A real number, or "inf"."""

    def write(self, value: float, numbers: Numbers) -> float | str:
        return "inf" if value == inf else float(value)

    def read(self, node: Any, numbers: Floats) -> float:
        require(node == "inf" or (type(node) in (int, float) and not isnan(node)), "a number")
        return float(node)


class Array:
    """An array of floats, as its start in the vector of numbers and its shape."""

    def write(self, value: Floats, numbers: Numbers) -> dict[str, Any]:
        return {"start": numbers.place(value), "shape": value.shape}

    def read(self, node: Any, numbers: Floats) -> Floats:
        start, shape = COUNT.read(node["start"], numbers), ListOf(COUNT).read(node["shape"], numbers)
        return numbers[start : start + prod(shape)].reshape(shape)


TEXT, FLAG, COUNT, NUMBER, ARRAY = Plain(str), Plain(bool), Plain(int), Number(), Array()


@dataclass(frozen=True)
class NoneOr:
    """None, or a value of `kind`."""

    kind: Kind

    def write(self, value: Any, numbers: Numbers) -> Any:
        return None if value is None else self.kind.write(value, numbers)

    def read(self, node: Any, numbers: Floats) -> Any:
        return None if node is None else self.kind.read(node, numbers)


@dataclass(frozen=True)
class ArrayOr:
    """An array, or a value of a `kind` that is not written as a JSON object."""

    kind: Kind

    def write(self, value: Any, numbers: Numbers) -> Any:
        return (ARRAY if isinstance(value, np.ndarray) else self.kind).write(value, numbers)

    def read(self, node: Any, numbers: Floats) -> Any:
        return (ARRAY if isinstance(node, dict) else self.kind).read(node, numbers)


@dataclass(frozen=True)
class ListOf:
    """A tuple of any length, with items of one `kind`."""

    kind: Kind

    def write(self, value: Any, numbers: Numbers) -> list[Any]:
        return [self.kind.write(item, numbers) for item in value]

    def read(self, node: Any, numbers: Floats) -> tuple[Any, ...]:
        require(type(node) is list, "a list")
        return tuple(self.kind.read(item, numbers) for item in node)


class TupleOf:
    """A tuple with one item of each of `kinds`."""

    def __init__(self, *kinds: Kind) -> None:
        self.kinds = kinds

    def write(self, value: Any, numbers: Numbers) -> list[Any]:
        return [kind.write(item, numbers) for kind, item in zip(self.kinds, value, strict=True)]

    def read(self, node: Any, numbers: Floats) -> tuple[Any, ...]:
        require(type(node) is list and len(node) == len(self.kinds), "a list")
        return tuple(kind.read(item, numbers) for kind, item in zip(self.kinds, node, strict=True))


@dataclass(frozen=True)
class Entry:
    """What a key in the file holds: the object's `attribute`, stored as `kind`.

    A file that lacks the key is read as if it held `default`, which is in JSON's types.
    """

    attribute: str
    kind: Kind
    default: Any = REQUIRED


class Record:
    """An object, with an `Entry` for each key. `build` takes the attributes by name, and makes it."""

    def __init__(self, build: Callable[..., Any], /, **entries: Entry) -> None:
        self.build, self.entries = build, entries

    def write(self, value: Any, numbers: Numbers) -> dict[str, Any]:
        return {
            key: entry.kind.write(getattr(value, entry.attribute), numbers)
            for key, entry in self.entries.items()
        }

    def read(self, node: Any, numbers: Floats) -> Any:
        require(type(node) is dict, "a record")
        if unknown := node.keys() - self.entries.keys():
            raise UnknownEntryError(min(unknown))
        attributes = {}
        for key, entry in self.entries.items():
            require(key in node or entry.default is not REQUIRED, f"the entry {key!r}")
            attributes[entry.attribute] = entry.kind.read(node.get(key, entry.default), numbers)
        part = self.build(**attributes)
        check_part(part)
        return part
