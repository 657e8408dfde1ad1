"""Instances of classes as Lucid objects: a state, and a view of the fields."""

from __future__ import annotations

from typing import Any

from gipsy_labels import SCALARS, class_names, fields_of, prefix_of, printed, short_repr
from gipsy_natives import PANDAS_BASES, TaggedView, is_native, split
from gipsy_pickle import dump
from gipsy_values import (
    ARRAY,
    RECORD,
    VERSIONED,
    NoValueError,
    SplitState,
    encode,
    encode_native_head,
    encode_state,
    pack_length,
    sized,
)

MAX_VIEW_DEPTH = 8
MAX_VIEW_MEMBERS = 4096
MAX_VIEW_TEXT = 64 << 10


def encode_object(value: Any, out: bytearray) -> None:
    prefix = prefix_of(value)
    state = f"{prefix}{printed(value)}".encode() if prefix else dump(value)
    ObjectWriter(out).instance(value, state, (id(value),))


class ObjectWriter:
    """Writes an object's fields. One that is too deep or large becomes an outline, as `list{…}`."""

    def __init__(self, out: bytearray) -> None:
        self.out = out
        self.members_left = MAX_VIEW_MEMBERS

    def instance(self, value: Any, state: bytes, path: tuple[int, ...]) -> None:
        label = printed(value)
        fields = fields_of(value) if label is None else {}
        if label is None:
            label = type(value).__name__ if fields else short_repr(value)
        self.head(state, label, len(fields))
        self.fields(fields, path)

    def head(self, state: bytes, label: str, fields: int) -> None:
        encode_state(VERSIONED, state, self.out)
        self.out += sized(label.encode(errors="backslashreplace")) + fields.to_bytes(4, "little")

    def fields(self, fields: dict[str, Any], path: tuple[int, ...]) -> None:
        self.members_left -= len(fields)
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
        kind = type(value)
        if isinstance(value, (str, bytes, bytearray)) and len(value) > MAX_VIEW_TEXT:
            return False
        if value is None or kind in SCALARS:
            encode(value, self.out)
            return True
        if id(value) in path or len(path) > MAX_VIEW_DEPTH or members_of(value) > self.members_left:
            return False
        inner = (*path, id(value))
        if kind is list:
            self.members_left -= len(value)
            self.out += pack_length(ARRAY, len(value))
            for item in value:
                self.member(item, inner)
        elif kind is dict and all(type(name) is str for name in value):
            self.out += pack_length(RECORD, len(value))
            self.fields(value, inner)
        elif is_native(value):
            return self.native(value, inner)
        else:
            self.instance(value, b"", inner)
        return True

    def native(self, value: Any, path: tuple[int, ...]) -> bool:
        form, names, view = split(value)
        if len(form) > MAX_VIEW_TEXT or isinstance(form, SplitState):
            return False
        encode_native_head(form, names, self.out)
        if not isinstance(view, TaggedView):
            return self.show(view, path)
        self.members_left -= members_of(value)
        return view.show(self.out, lambda member: self.member(member, path))


def members_of(value: Any) -> int:
    kinds = class_names(value)
    if "numpy.ndarray" in kinds or kinds & PANDAS_BASES:
        return int(value.size)
    if isinstance(value, range):
        return len(value[: MAX_VIEW_MEMBERS + 1])
    is_collection = isinstance(value, (list, tuple, dict, set, frozenset))
    return len(value) if is_collection or kinds & {"collections.deque", "array.array"} else 1
