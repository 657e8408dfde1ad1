"""Values of the types that Lucid lacks. Each is split into a view, which is what Lucid sees, and a
form, which has the rest. The first byte of a form says how to put the two together again."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

from gipsy_labels import class_names, printed
from gipsy_pickle import MAX_FRAMES, dump, find_class, load, sort_key
from gipsy_values import (
    ENTRIES,
    JOINED,
    LABELS,
    TUPLE,
    NoValueError,
    check_size,
    encode,
    encode_content,
    encode_native_head,
    open_container,
    pack_length,
    scalar_heads,
    sized,
    types_of_forms,
)

if TYPE_CHECKING:
    from collections.abc import Callable

NAMED_TUPLE, INTEGER_KEYS, OTHER_KEYS = b"n", b"i", b"d"
NUMPY_SCALAR, NUMPY_ARRAY, MASKED_ROW, FRAME, SERIES = b"g", b"0", b"m", b"D", b"S"
# The types that are rebuilt by calling them on the view.
FORMS: dict[type, bytes] = {tuple: TUPLE, set: b"s", frozenset: b"z", bytearray: b"y"}
TYPES = {form: kind for kind, form in FORMS.items()}
BASES = (int, float, str, bytes, bytearray, list, tuple, dict, set, frozenset, range)
MISSING_VALUES = {"pandas.NAType", "pandas.NaTType"}
PANDAS_BASES = {"pandas.NDFrame", "pandas.Index", "pandas.ExtensionArray"}
OTHER_BASES = {"collections.deque", "array.array", "numpy.ndarray", *PANDAS_BASES}

# The ids of the values whose views are being written.
enclosing: set[int] = set()


class NativeParts(NamedTuple):
    # Empty if the view is all that there is.
    form: bytes
    # The names of the view's elements, with commas between them.
    names: str
    view: Any


class TaggedView:
    """A view that has a tag of its own."""

    def encode(self, out: bytearray, depth: int) -> None:
        raise NotImplementedError

    def show(self, out: bytearray, member: Callable[[Any], None]) -> bool:
        """Write it as a field of an object, whose members `member` writes, if that is possible."""
        return False


class Entries(TaggedView):
    """A record, or the columns of a table. The worker names each value as its key prints."""

    def __init__(self, pairs: list[tuple[Any, Any]], tag: int = ENTRIES) -> None:
        self.pairs, self.tag = pairs, tag

    def encode(self, out: bytearray, depth: int) -> None:
        open_container(self.tag, len(self.pairs), out, depth + 1)
        for key, value in self.pairs:
            encode(key.__name__ if isinstance(key, type) else key, out, depth + 1)
            encode(value, out, depth + 1)

    def show(self, out: bytearray, member: Callable[[Any], None]) -> bool:
        if self.tag != ENTRIES:
            return False
        out += pack_length(ENTRIES, len(self.pairs))
        for key, value in self.pairs:
            member(key)
            member(value)
        return True


class Labels(TaggedView):
    """An array of objects, each with its label for the end of its state. `None` is null.

    The labels are a list, or bytes with a NUL between each two."""

    def __init__(self, prefix: str, texts: list[Any] | memoryview) -> None:
        self.prefix, self.texts = prefix, texts

    def encode(self, out: bytearray, depth: int) -> None:
        out += bytes([LABELS]) + sized(self.prefix.encode())
        if isinstance(self.texts, list):
            encode(self.texts, out, depth)
        else:
            encode_content(JOINED, self.texts, out)


def is_native(value: Any) -> bool:
    """Say whether a value that is of none of the plain types has a view."""
    kinds = class_names(value)
    if "numpy.generic" in kinds:
        return value.dtype.kind not in "cmM" or str(value) == "NaT"
    return isinstance(value, BASES) or bool(kinds & OTHER_BASES or kinds & MISSING_VALUES)


def encode_other(value: Any, out: bytearray, depth: int) -> None:
    """Append a value that is of none of the plain types."""
    if isinstance(value, TaggedView):
        value.encode(out, depth)
    elif not (is_native(value) and encode_native(value, out, depth)):
        if type(value).__module__ == "builtins" and not isinstance(value, (complex, range)):
            raise NoValueError(
                f"an object of type {type(value).__name__}, which is neither data nor an instance "
                "of a class"
            )
        # The view of an object's fields needs this module.
        from gipsy_objects import encode_object

        encode_object(value, out)


def encode_native(value: Any, out: bytearray, depth: int) -> bool:
    """Append a value with its view, unless it is of a class and must be an object: it may contain
    itself, or something that has no value."""
    is_of_class = type(value).__module__ not in ("builtins", "numpy") or type(value) is range
    if is_of_class and id(value) in enclosing:
        return False
    start = len(out)
    enclosing.add(id(value))
    # Each level of a native value takes several frames.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, MAX_FRAMES))
    try:
        form, names, view = split(value)
        encode_native_head(form, names, out)
        if form.startswith(NUMPY_SCALAR):
            scalar_heads[type(value)] = bytes(out[start:])
        encode(view, out, depth)
    except NoValueError:
        if not is_of_class:
            raise
        del out[start:]
        return False
    finally:
        enclosing.discard(id(value))
        sys.setrecursionlimit(limit)
    return True


def split(value: Any) -> NativeParts:
    kind = type(value)
    kinds = class_names(value)
    if isinstance(value, NativeParts):
        return value
    if "numpy.ndarray" in kinds or "numpy.generic" in kinds:
        import gipsy_numpy

        return gipsy_numpy.split(value)
    if kinds & PANDAS_BASES:
        import gipsy_pandas

        return gipsy_pandas.split(value)
    view = None if kinds & MISSING_VALUES else view_of(value)
    names = ",".join(getattr(kind, "_fields", ())) if isinstance(value, tuple) else ""
    is_plain = kind in FORMS or kind is dict or (names and not getattr(value, "__dict__", None))
    return NativeParts(
        (b"" if is_plain else pickled(value)) or plain_form(value, names), names, view
    )


def plain_form(value: Any, names: str) -> bytes:
    """Return the form of a named tuple without its attributes, or else of a value's base type."""
    if names:
        return NAMED_TUPLE + f"{type(value).__module__} {type(value).__qualname__} {names}".encode()
    if isinstance(value, dict) and (keys := set(map(type, value))) - {str}:
        return INTEGER_KEYS if keys == {int} else dump(list(value), OTHER_KEYS)
    return next((form for kind, form in FORMS.items() if isinstance(value, kind)), b"")


def pickled(value: Any) -> bytes:
    """Return the form that is a pickle of the whole value. What cannot be pickled, such as a
    `defaultdict` with a lambda, has none."""
    try:
        return dump(value)
    except NoValueError:
        return b""


def view_of(value: Any) -> Any:
    if isinstance(value, int):
        return int.__add__(value, 0)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (bytes, bytearray)):
        return bytes(memoryview(value))
    if isinstance(value, dict):
        return Entries(list(value.items()))
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=set_order_key)
    check_size(8 * len(value[: 1 << 40] if isinstance(value, range) else value), 0)
    return list(value)


def set_order_key(member: Any) -> tuple[int, Any]:
    """Order numbers first, then strings, then tuples, then the rest."""
    if isinstance(member, str):
        return 1, str.__str__(member)
    if isinstance(member, tuple):
        return 2, [set_order_key(part) for part in member]
    kinds = class_names(member)
    is_numpy = kinds & {"numpy.integer", "numpy.floating"} and "numpy.timedelta64" not in kinds
    if (isinstance(member, (int, float)) or is_numpy) and member == member:
        return 0, member
    return 3, (printed(member) or "", sort_key(member))


def rebuild(form: bytes, writer: bytes, view: Any) -> Any:
    """Undo `split`, for any form but a pickle of the whole value."""
    first = form[:1]
    if first in TYPES:
        return TYPES[first](view)
    if first == NAMED_TUPLE:
        module, path, names = form[1:].decode().split(" ")
        return tuple.__new__(find_class(module, path, tuple, names), view)
    if first == INTEGER_KEYS:
        return dict(zip(map(int, view), view.values()))
    if first == OTHER_KEYS:
        return dict(zip(load(form, writer), view.values()))
    if first in (FRAME, SERIES):
        import gipsy_pandas

        return gipsy_pandas.rebuild(first, load(form, writer), view)
    import numpy

    if first == MASKED_ROW:
        data = numpy.frombuffer(form[4:], form[1:4].decode()).copy()
        return numpy.ma.array(data[1:], mask=[cell is None for cell in view], fill_value=data[0])
    array = numpy.array(view, form[1:].decode())
    if first == NUMPY_ARRAY:
        return array
    types_of_forms[form] = array.dtype.type
    return array[()]
