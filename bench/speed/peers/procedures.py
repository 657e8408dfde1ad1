"""The procedures of echo-python.ipl, arrays.ipl and table.ipl, for the scripts of process pools.

NumPy is imported only where it is used, as in those programs.
"""

from __future__ import annotations

from typing import Any


def same(value: int) -> int:
    return value


def make(number: int) -> Any:
    import numpy

    return numpy.full(1_000_000, float(number))


def total(array: Any) -> int:
    return int(array.sum())


def table() -> Any:
    import numpy

    return numpy.arange(10_000_000)


def look(array: Any, index: int) -> int:
    return int(array[index])
