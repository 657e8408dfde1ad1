"""Quick copies of a kept value, one for each call that could change it."""

from __future__ import annotations

import collections
import enum
import io
import pickle
import sys
from typing import TYPE_CHECKING, Any

from gipsy_labels import class_names, printed
from gipsy_pickle import Pickler, StateFile, dump
from gipsy_values import LEAST_SHARED

if TYPE_CHECKING:
    from collections.abc import Callable

# The depth given to a value that must be copied for every call, even one that only reads it.
NEVER_SHARED = 1 << 40
IMMUTABLE = {int, float, bool, str, bytes, type(None), range}
FLAT_COPIES = (set, bytearray, collections.Counter, collections.OrderedDict)


class Rebuilder:
    """Stands for a part of a kept value that is made anew for each call."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make


class TemplatePickler(Pickler):
    """Pickles a value without its large arrays, and lists a Rebuilder for each of those."""

    def __init__(self, file: StateFile, arrays: dict[int, tuple[Any, Rebuilder]]) -> None:
        super().__init__(file)
        self.arrays = arrays
        # The pickles of pandas itself load quicker, and copy no column.
        self.tables = []

    def persistent_id(self, obj: Any) -> int | None:
        if not is_large_array(obj):
            return None
        if id(obj) not in self.arrays:
            # The array is kept only so that no other gets its id.
            self.arrays[id(obj)] = obj, prepare(obj)[0]
        return id(obj)


class TemplateUnpickler(pickle.Unpickler):
    arrays: dict[int, Any]

    def persistent_load(self, key: Any) -> Any:
        return self.arrays[key]


def is_large_array(value: Any) -> bool:
    is_array = type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)
    return is_array and value.nbytes >= LEAST_SHARED and not value.dtype.hasobject


def prepare(value: Any) -> tuple[Any, int]:
    """Return what `copy` copies a value from, and how many levels down it has a changeable part."""
    kind = type(value)
    if kind in IMMUTABLE:
        return value, 0
    if kind in (list, dict) or is_tuple(value):
        members = value.values() if kind is dict else value
        if IMMUTABLE.issuperset(map(type, members)):
            prepared, depth = value, 0
        else:
            parts, depths = zip(*map(prepare, members))
            prepared, depth = refilled(value, parts), max(depths)
        if kind is dict and not all(prepare(key)[1] == 0 for key in value):
            return from_pickle(value), NEVER_SHARED
        return prepared, depth + 1 if depth or kind in (list, dict) else 0
    if kind in (*FLAT_COPIES, frozenset, collections.defaultdict) and is_flat(value):
        if kind is collections.defaultdict:
            # Looking a key up in it may add the key.
            return Rebuilder(value.copy), NEVER_SHARED
        return value, int(kind is not frozenset)
    is_number = not class_names(value).isdisjoint(("numpy.number", "numpy.bool", "numpy.bool_"))
    if is_number or isinstance(value, enum.Enum) or is_constant(value):
        return value, 0
    if is_large_array(value):
        from gipsy_mappings import copier

        return Rebuilder(copier(value)), NEVER_SHARED
    if kind is getattr(sys.modules.get("numpy"), "ndarray", None) and value.dtype.kind in "biufc":
        return Rebuilder(value.copy), NEVER_SHARED
    return from_pickle(value), NEVER_SHARED


def is_tuple(value: Any) -> bool:
    return type(value) is tuple or (
        isinstance(value, tuple) and hasattr(value, "_fields") and not hasattr(value, "__dict__")
    )


def is_flat(collection: Any) -> bool:
    members = collection.items() if isinstance(collection, dict) else collection
    return all(prepare(member)[1] == 0 for member in members)


def is_constant(value: Any) -> bool:
    """Say whether it is a date, a decimal or the like, with no room for attributes."""
    return not hasattr(value, "__dict__") and printed(value) is not None


def from_pickle(value: Any) -> Rebuilder:
    arrays: dict[int, tuple[Any, Rebuilder]] = {}
    template = dump(value, b"", lambda file: TemplatePickler(file, arrays))
    rebuilders = {key: rebuilder for key, (_, rebuilder) in arrays.items()}
    arrays.clear()

    def load() -> Any:
        unpickler = TemplateUnpickler(io.BytesIO(template))
        unpickler.arrays = {key: rebuilder.make() for key, rebuilder in rebuilders.items()}
        return unpickler.load()

    return Rebuilder(load if rebuilders else lambda: pickle.loads(template))


def refilled(container: Any, members: Any) -> Any:
    """Return a list, dict or tuple like `container`, with other members."""
    kind = type(container)
    if kind is list:
        return list(members)
    return dict(zip(container, members)) if kind is dict else tuple.__new__(kind, members)


def copy(value: Any, depth: int) -> Any:
    kind = type(value)
    if kind is Rebuilder:
        return value.make()
    if kind in FLAT_COPIES or (depth == 1 and kind in (list, dict)):
        return value.copy()
    if kind is list:
        return [copy(item, depth - 1) for item in value]
    if kind is dict:
        return {name: copy(field, depth - 1) for name, field in value.items()}
    if depth > 1 and isinstance(value, tuple) and is_tuple(value):
        return refilled(value, [copy(item, depth - 1) for item in value])
    return value
