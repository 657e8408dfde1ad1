"""Pickles that have the same bytes in every process, and the loading of states."""

from __future__ import annotations

import collections
import copyreg
import enum
import functools
import importlib
import io
import pickle
import sys
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from gipsy_labels import SCALARS, TEXT_STATE, class_names, fields_of, from_text, short_repr
from gipsy_values import LEAST_SHARED, WRITER, NoValueError, SplitState

if TYPE_CHECKING:
    from collections.abc import Callable

# The first byte of a pickled state, which tells it from a Java object's.
PICKLED = b"P"
# Pickling takes about nine frames for each link of a chain of objects.
MAX_FRAMES = 10_000
# NumPy copies data that is shorter than this when it loads an array.
COPIED_DATA = 256
# A split state loads slowly. That pays if its large arrays are this many times the rest.
SLOWER_LOADING = 16
# The types whose contents are fixed by `__new__`, and the other types that Lucid has views of.
FIXED = (int, float, str, bytes, tuple)
COLLECTIONS = (list, dict, set, frozenset, collections.deque)


class StateFile(io.BytesIO):
    """Collects a pickle, and sets aside the data of its large arrays."""

    def __init__(self) -> None:
        super().__init__()
        # The ids of the data to set aside. The pickler writes such long bytes on their own.
        self.large: set[int] = set()
        self.arrays: list[tuple[int, Any]] = []

    def write(self, data: Any) -> int:
        if id(data) not in self.large:
            return super().write(data)
        self.arrays.append((self.tell(), data))
        return len(data)

    def state(self, array_bytes: int) -> bytes:
        """Return the state, of which `array_bytes` are the data of arrays, large or not."""
        if not self.arrays:
            return self.getvalue()
        state = SplitState(self.getvalue())
        state.arrays = self.arrays
        large = sum(len(data) for _, data in self.arrays)
        if (len(state) + large - array_bytes) * SLOWER_LOADING < large:
            return state
        ends = [position for position, _ in self.arrays]
        parts = [state[start:end] for start, end in zip([0, *ends], [*ends, len(state)])]
        pairs = zip(parts, [*(data for _, data in self.arrays), b""])
        return b"".join(piece for pair in pairs for piece in pair)


class Pickler(pickle._Pickler):
    """Writes the same bytes for equal values. The C pickler's depend on which equal strings and
    dtypes are one object, on the order of arrays in memory, and on the order of sets, which Python
    varies from run to run."""

    def __init__(self, file: StateFile) -> None:
        super().__init__(file, protocol=4)
        self.file = file
        self.numpy: Any = sys.modules.get("numpy")
        self.dtype: Any = getattr(self.numpy, "dtype", ())
        self.array: Any = getattr(self.numpy, "ndarray", ())
        self.pandas: Any = sys.modules.get("pandas")
        self.tables = [getattr(self.pandas, name, None) for name in ("DataFrame", "Series")]
        self.references = global_generators()
        # The first of each group of equal strings, bytes or dtypes. It is written for them all.
        self.firsts: dict[tuple[Any, Any], Any] = {}
        # The data of arrays, by id. It is never merged, or equal arrays would share their memory.
        self.data: dict[int, bytes] = {}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        kind = type(obj)
        if kind is str or (kind is bytes and id(obj) not in self.data):
            obj = self.firsts.setdefault((kind, obj), obj)
        elif isinstance(obj, self.dtype):
            obj = self.firsts.setdefault((repr((obj, obj.metadata)), obj), obj)
        elif isinstance(obj, self.array) and self.loses_attributes(obj):
            super().save(obj, save_persistent_id)  # type: ignore[misc]
            self.save_reduce(setattr, (obj, "__dict__", vars(obj)))  # type: ignore[attr-defined]
            self.write(pickle.POP)  # type: ignore[attr-defined]
            return
        super().save(obj, save_persistent_id)  # type: ignore[misc]

    def loses_attributes(self, array: Any) -> bool:
        """Say whether an array is yet to be written, and has attributes that NumPy would drop."""
        kind = type(array)
        return (
            kind.__reduce__ is self.numpy.ndarray.__reduce__
            and kind.__module__.partition(".")[0] != "numpy"
            and bool(getattr(array, "__dict__", None))
            and id(array) not in self.memo  # type: ignore[attr-defined]
        )

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if id(obj) in self.references:
            return getattr, self.references[id(obj)]
        if kind is ModuleType and obj.__name__ in sys.modules:
            return importlib.import_module, (obj.__name__,)
        if isinstance(obj, type):
            return self.reduce_class(obj)
        if kind in self.tables and obj.flags.allows_duplicate_labels:
            import gipsy_pandas

            return gipsy_pandas.reduce(obj)
        if self.pandas and class_names(obj) & {"pandas.ExtensionDtype", "pandas.ExtensionArray"}:
            getattr(obj, "__dict__", {}).pop("_cache", None)
        if isinstance(obj, FIXED) and kind not in FIXED and pickles_like(kind, object):
            # A subclass's own `__new__` may not take the contents as they are.
            base: Any = next(it for it in FIXED if isinstance(obj, it))
            if kind.__new__ is base.__new__ or type(kind.__new__) is FunctionType:
                contents = (kind, base, *base.__getnewargs__(obj))
                return copyreg._reconstructor, contents, obj.__reduce_ex__(4)[2]  # type: ignore[attr-defined]
        if kind is frozenset:
            return frozenset, (sorted(obj, key=sort_key),)
        if kind is set:
            # Filled once it exists, since its members may refer to it.
            return set, (), sorted(obj, key=sort_key), None, None, set.update
        if isinstance(obj, (set, frozenset)) and kind.__reduce__ in SET_REDUCERS:
            return kind, (sorted(obj, key=sort_key),), obj.__reduce__()[2]
        if isinstance(obj, self.array):
            return self.reduce_array(obj)
        return NotImplemented

    def reduce_class(self, kind: type) -> Any:
        """Name a subclass of a data type so that a host which lacks it can use its base."""
        base = next(it for it in kind.__mro__ if it.__module__ in BASE_MODULES)
        if base is kind or not issubclass(base, (FIXED, COLLECTIONS, self.array)):
            return NotImplemented
        names = ",".join(getattr(kind, "_fields", ())) if base is tuple else ""
        reference: Any = (kind.__module__, kind.__qualname__, base, names)
        is_found = names or find_class(*reference) is kind
        is_plain = pickles_like(kind, base) or issubclass(kind, enum.Enum)
        return (find_class, reference) if is_found and is_plain else NotImplemented

    def reduce_array(self, array: Any) -> Any:
        if type(array) is self.array and not array.dtype.isnative:
            # NumPy would load it in this machine's byte order.
            return self.array.astype, (array.astype(array.dtype.newbyteorder("=")), array.dtype)
        reduced = (array.copy(order="C") if array.flags.fnc else array).__reduce_ex__(4)
        for part in reduced[2] if len(reduced) > 2 and type(reduced[2]) is tuple else ():
            if type(part) is bytes and len(part) >= COPIED_DATA:
                self.data[id(part)] = part
                if type(array) is self.array and len(part) >= LEAST_SHARED:
                    self.file.large.add(id(part))
        return reduced


SET_REDUCERS: tuple[object, ...] = (set.__reduce__, frozenset.__reduce__)
BASE_MODULES = ("builtins", "collections", "numpy")


def pickles_like(kind: type, base: type) -> bool:
    return kind.__reduce__ is base.__reduce__ and kind.__reduce_ex__ is base.__reduce_ex__


def global_generators() -> dict[int, tuple[Any, str]]:
    """Give the owner and name of each global generator, by id. A copy would repeat its numbers."""
    numpy = sys.modules.get("numpy.random.mtrand")
    places = [(sys.modules.get("random"), "_inst"), (numpy, "_rand")]
    places.append((getattr(numpy, "_rand", None), "_bit_generator"))
    return {id(getattr(*place)): place for place in places if hasattr(*place)}


@functools.lru_cache(maxsize=None)
def find_class(module: str, path: str, base: type, names: str) -> Any:
    """Find a subclass of `base` that has these field names, or else make one with no methods."""
    try:
        found: Any = functools.reduce(getattr, path.split("."), importlib.import_module(module))
        if issubclass(found, base) and (not names or ",".join(found._fields) == names):
            return found
    except (ImportError, AttributeError, TypeError):
        pass
    name = path.rpartition(".")[2]
    bases = (collections.namedtuple(name, names, rename=True) if names else base,)
    return type(name, bases, {"__module__": module, "__qualname__": path})


def sort_key(member: Any) -> str:
    """Order a set's members by what they hold, and never by their addresses."""
    if isinstance(member, tuple):
        return repr([sort_key(part) for part in member])
    if isinstance(member, frozenset):
        return repr(sorted(map(sort_key, member)))
    if fields := fields_of(member):
        plain = [value for value in fields.values() if isinstance(value, SCALARS)]
        return f"{type(member).__name__}{plain}"
    return short_repr(member)


def dump(
    value: Any, first: bytes = PICKLED, make_pickler: Callable[[StateFile], Pickler] = Pickler
) -> bytes:
    """Return the byte `first`, and then the pickle of `value`."""
    file = StateFile()
    file.write(first)
    pickler = make_pickler(file)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_FRAMES))
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        name = type(value).__name__
        raise NoValueError(f"an object of type {name} that cannot be copied: {error}") from None
    finally:
        sys.setrecursionlimit(limit)
    return file.state(sum(map(len, pickler.data.values())))


def load(state: bytes, writer: bytes) -> Any:
    """Undo `dump`. `writer` is the version of Python that made the state, if that is known."""
    try:
        if isinstance(state, SplitState):
            from gipsy_split import SplitUnpickler

            return SplitUnpickler(state).load()
        return pickle.loads(memoryview(state)[1:])
    except Exception as error:
        if writer == WRITER or not any(writer):
            raise
        raise pickle.UnpicklingError(
            f"Python {WRITER[0]}.{WRITER[1]} cannot load a value that Python "
            f"{writer[0]}.{writer[1]} pickled: {type(error).__name__}: {error}"
        ) from error


def restore(state: bytes, writer: bytes) -> Any:
    """Return the object that has this state."""
    if state.startswith(TEXT_STATE):
        return from_text(state)
    if not state.startswith(PICKLED):
        raise TypeError("a Java object cannot be passed to Python; pass its fields")
    return load(state, writer)
