"""NumPy's arrays and scalars. Only a program that has some imports this module."""

from __future__ import annotations

from typing import Any

import numpy
from gipsy_buffers import encode_packed
from gipsy_labels import duration, nanoseconds_in, numpy_prefix
from gipsy_natives import (
    MASKED_ROW,
    NUMPY_ARRAY,
    NUMPY_SCALAR,
    Labels,
    NativeParts,
    TaggedView,
    pickled,
)
from gipsy_values import check_size


class Packed(TaggedView):
    """An array of numbers or booleans, as one buffer."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def encode(self, out: bytearray, depth: int) -> None:
        encode_packed(self.array, out)

    def show(self, out: bytearray, member: object) -> bool:
        self.encode(out, 0)
        return True


def is_packable(dtype: Any) -> bool:
    is_number = isinstance(dtype, numpy.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8
    return is_number and dtype.str[0] != ">" and dtype.metadata is None


def split(value: Any) -> NativeParts:
    dtype, is_exact = value.dtype, type(value) in (numpy.ndarray, value.dtype.type)
    check_size(value.nbytes, 0)
    if is_exact and is_packable(dtype):
        if value.ndim:
            return NativeParts(b"", "", Packed(value))
        first = NUMPY_ARRAY if type(value) is numpy.ndarray else NUMPY_SCALAR
        return NativeParts(first + dtype.str.encode(), "", value.item())
    names = ",".join(dtype.names or ()) if value.ndim == 0 else ""
    form = pickled(value)
    return NativeParts(
        form, names if form else "", view_of(value) if value.ndim else only_element(value)
    )


def only_element(value: Any) -> Any:
    """Return the view of a scalar, or of an array without axes."""
    kind = value.dtype.kind
    if value.dtype.names:
        return list(numpy.asarray(value)[()])
    if numpy.any(getattr(value, "mask", False)) or (kind in "mM" and numpy.isnat(value)):
        return None
    if kind in "cmM":
        return numpy.asarray(value)[()]
    if kind == "O":
        # A view has no form of its own.
        return [value.item()]
    return float(value) if kind == "f" else value.item()


def view_of(array: Any) -> Any:
    """Return the view of an array that has axes."""
    dtype, data = array.dtype, numpy.asarray(array)
    is_masked = hasattr(array, "mask") and not dtype.names and numpy.any(array.mask)
    # The rows of a packed array are plain arrays, and those of a matrix have two axes.
    has_own_rows = data.ndim > 1 and type(array) not in (numpy.ndarray, numpy.memmap)
    has_own_rows &= not isinstance(array, numpy.matrix)
    if dtype.kind in "biuf" and not is_masked and not has_own_rows:
        return Packed(data.astype(f"<{dtype.kind}{min(dtype.itemsize, 8)}", copy=False))
    check_size(8 * max(data.size, len(data)), 0)
    if type(array).__name__ == "MaskedArray" and data.ndim == 2 and is_packable(dtype):
        # A pickle for each row would take ten times the time and room.
        head = (
            MASKED_ROW + dtype.str.encode() + numpy.array(array.fill_value).astype(dtype).tobytes()
        )
        return [
            NativeParts(head + row.tobytes(), "", cells) for row, cells in zip(data, array.tolist())
        ]
    if has_own_rows and all(row.ndim < data.ndim for row in array[:1]):
        return list(array)
    if data.ndim > 1 and data.size and (dtype.kind in "SU" or numpy_prefix(dtype)):
        # The view and the dtype are all that there is to such a row, so it needs no pickle.
        return [NativeParts(NUMPY_ARRAY + dtype.str.encode(), "", view_of(row)) for row in data]
    if data.ndim > 1:
        return list(data)
    if is_masked:
        items = data if dtype.kind in "cmM" or dtype.char == "g" else data.tolist()
        return [None if hidden else item for item, hidden in zip(items, array.mask)]
    if prefix := numpy_prefix(dtype):
        return Labels(prefix, labels_of(data))
    # As scalars, the rows of a structured array keep the names of their fields.
    return list(data) if dtype.kind in "cm" or dtype.names else data.tolist()


def labels_of(array: Any) -> list[Any]:
    """Return what `printed` gives for each element, and None for NaT."""
    if array.dtype.kind == "c":
        return [repr(number).strip("()") for number in array.tolist()]
    if array.dtype.kind == "M":
        return without(numpy.datetime_as_string(array).tolist(), numpy.isnat(array))
    unit = nanoseconds_in(array.dtype)
    texts = [duration(count * unit) for count in array.astype("i8").tolist()]
    return without(texts, numpy.isnat(array))


def without(items: list[Any], missing: Any) -> list[Any]:
    """Put None wherever the array `missing` is true."""
    for place in numpy.flatnonzero(missing).tolist():
        items[place] = None
    return items
