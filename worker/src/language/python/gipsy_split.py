"""Loads a pickle whose large arrays have their data in memory files, without copying that data."""

from __future__ import annotations

import io
import pickle
from typing import Any, NamedTuple

import numpy
from gipsy_values import SplitState


class ArrayData(NamedTuple):
    """Stands where the pickle has the bytes of an array."""

    data: Any


# Only the unpickler that is written in Python lets a subclass change what an opcode does.
Unpickler: Any = pickle._Unpickler


class SplitUnpickler(Unpickler):  # type: ignore[misc]
    """NumPy pickles an array as an empty one, which the opcode BUILD then fills from bytes."""

    dispatch = dict(Unpickler.dispatch)  # noqa: RUF012

    def __init__(self, state: SplitState) -> None:
        self.file = io.BytesIO(state)
        self.file.seek(1)
        self.arrays = dict(state.arrays)
        super().__init__(self.file)

    def load_binbytes(self) -> None:
        length = int.from_bytes(self.read(4), "little")
        data = self.arrays.pop(self.file.tell(), None)
        self.append(self.read(length) if data is None else ArrayData(data))

    def load_build(self) -> None:
        state = self.stack[-1]
        if not (type(state) is tuple and state and type(state[-1]) is ArrayData):
            super().load_build()
            return
        _, shape, dtype, is_fortran, (data,) = self.stack.pop()
        empty, array = (
            self.stack.pop(),
            numpy.ndarray(shape, dtype, data, order="F" if is_fortran else "C"),
        )
        self.append(array)
        self.memo[next(key for key in reversed(self.memo) if self.memo[key] is empty)] = array

    dispatch[pickle.BINBYTES[0]] = load_binbytes
    dispatch[pickle.BUILD[0]] = load_build
