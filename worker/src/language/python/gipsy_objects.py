"""Instances of classes as Lucid objects: a repeatable pickle, and a view of the fields."""

from __future__ import annotations

import enum
import io
import os
import pickle
import sys
from typing import Any

from gipsy_values import (
    ARRAY,
    OBJECT,
    RECORD,
    NoValueError,
    encode,
    encode_content,
    from_numpy,
    is_numpy,
    pack_length,
)

# The first byte of a state, which tells it from a Java object's.
PYTHON = b"P"
# Pickling takes about nine frames for each link of a chain of objects.
MAX_FRAMES = 10_000
MAX_VIEW_DEPTH = 8
MAX_VIEW_MEMBERS = 4096
MAX_VIEW_TEXT = 64 << 10
MAX_LABEL = 200
SCALARS = (bool, int, float, str, bytes, bytearray)


class Pickler(pickle._Pickler):
    """Writes the same bytes in every process. The C pickler's depend on which equal strings are
    one object, and on the order of sets, which Python varies from run to run."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.texts: dict[tuple[type, Any], Any] = {}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        kind = type(obj)
        if kind in (str, bytes):
            obj = self.texts.setdefault((kind, obj), obj)
        super().save(obj, save_persistent_id)  # type: ignore[misc]

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is frozenset:
            return frozenset, (sorted(obj, key=rank),)
        if type(obj) is set:
            # Filled once it exists, since its members may refer to it.
            return set, (), sorted(obj, key=rank), None, None, set.update
        return NotImplemented


def rank(member: Any) -> str:
    """Order a set's members by what they hold, and never by their addresses."""
    if isinstance(member, tuple):
        return repr([rank(part) for part in member])
    if isinstance(member, frozenset):
        return repr(sorted(map(rank, member)))
    if fields := fields_of(member):
        plain = [value for value in fields.values() if isinstance(value, SCALARS)]
        return f"{type(member).__name__}{plain}"
    return label_of(member)


def restore(state: bytes) -> Any:
    if not state.startswith(PYTHON):
        raise TypeError("a Java object cannot be passed to Python; pass its fields")
    return pickle.loads(memoryview(state)[1:])


def save(value: Any, out: bytearray) -> None:
    state = io.BytesIO()
    state.write(PYTHON)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_FRAMES))
    try:
        Pickler(state).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        name = type(value).__name__
        raise NoValueError(f"an object of type {name} that cannot be copied: {error}") from None
    finally:
        sys.setrecursionlimit(limit)
    View(out).instance(value, state.getvalue(), (id(value),))


def fields_of(value: Any) -> dict[str, Any]:
    if isinstance(value, (enum.Enum, type, os.PathLike)) or type(value).__module__ == "builtins":
        return {}
    names = [*getattr(value, "_fields", ())] if isinstance(value, tuple) else []
    for kind in reversed(type(value).__mro__):
        slots = vars(kind).get("__slots__", ())
        names += [slots] if isinstance(slots, str) else slots
    slotted = {name: getattr(value, name) for name in names if hasattr(value, name)}
    fields = {**slotted, **getattr(value, "__dict__", {})}
    return {name: field for name, field in fields.items() if not name.startswith("__")}


def label_of(value: Any) -> str:
    """The printed form of something that shows no fields."""
    name = type(value).__name__
    if isinstance(value, enum.Enum):
        return f"{name}.{value.name}"
    if isinstance(value, (set, frozenset)):
        text = "{" + ", ".join(sorted(map(rank, value))) + "}"
    else:
        text = repr(value)
    return name if " at 0x" in text or "\n" in text or len(text) > MAX_LABEL else text


class View:
    """Writes an object's fields, with outlines for what is nested, missing or large."""

    def __init__(self, out: bytearray) -> None:
        self.out = out
        self.room = MAX_VIEW_MEMBERS

    def instance(self, value: Any, state: bytes, path: tuple[int, ...]) -> None:
        fields = fields_of(value)
        self.head(state, type(value).__name__ if fields else label_of(value), len(fields))
        self.fields(fields, path)

    def head(self, state: bytes, label: str, fields: int) -> None:
        text = label.encode(errors="backslashreplace")
        encode_content(OBJECT, state, self.out)
        self.out += len(text).to_bytes(4, "little") + text + fields.to_bytes(4, "little")

    def fields(self, fields: dict[str, Any], path: tuple[int, ...]) -> None:
        self.room -= len(fields)
        for name, field in fields.items():
            encode(name, self.out)
            self.member(field, path)

    def member(self, value: Any, path: tuple[int, ...]) -> None:
        start = len(self.out)
        try:
            shown = self.show(value, path)
        except NoValueError:
            shown = False
        if not shown:
            del self.out[start:]
            self.head(b"", f"{type(value).__name__}{{…}}", 0)

    def show(self, value: Any, path: tuple[int, ...]) -> bool:
        if is_numpy(value):
            return (value.ndim == 0 or value.size <= self.room) and self.show(
                from_numpy(value), path
            )
        if isinstance(value, (str, bytes, bytearray)) and len(value) > MAX_VIEW_TEXT:
            return False
        if isinstance(value, SCALARS):
            encode(value, self.out)
            return True
        if value is None:
            self.head(b"", "None", 0)
            return True
        size = len(value) if isinstance(value, (list, tuple, dict, set, frozenset)) else 1
        if id(value) in path or len(path) > MAX_VIEW_DEPTH or size > self.room:
            return False
        path += (id(value),)
        if isinstance(value, (list, tuple)):
            self.room -= size
            self.out += pack_length(ARRAY, size)
            for item in value:
                self.member(item, path)
        elif isinstance(value, dict) and all(isinstance(name, str) for name in value):
            self.out += pack_length(RECORD, size)
            self.fields(value, path)
        else:
            self.instance(value, b"", path)
        return True
