# ruff: noqa: F401, as the samples use these names
import enum
import pickle
import sys
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd

Point = namedtuple("Point", "x y")
Level = enum.IntEnum("Level", "LOW HIGH")
Colour = enum.Enum("Colour", "RED")
Access = enum.Flag("Access", "READ WRITE")


class Outcome(namedtuple("Outcome", "low high")):
    def __new__(cls, low, width):
        self = super().__new__(cls, low, low + width)
        self.library = sys
        return self


class Name(str):
    pass


class Measured(np.ndarray):
    pass


class Box:
    def __init__(self, item):
        self.item = item


def measured():
    array = np.zeros(1).view(Measured)
    array.unit = "kg"
    return array


def cyclic():
    node = OrderedDict()
    node["self"] = node
    return node


def is_cyclic(node):
    return node["self"] is node


def share_memory(box):
    return np.shares_memory(*box.item)


def make(code):
    return eval(code)


def apply(x, code):
    return eval(code)


def same(x):
    return x


def is_intact(value, code):
    check(value, make(code))
    return True


def check(got, wanted):
    assert repr(type(got)) == repr(type(wanted)), (got, wanted)
    if isinstance(wanted, pd.DataFrame):
        pd.testing.assert_frame_equal(got, wanted, check_index_type=True, check_exact=True)
    elif isinstance(wanted, pd.Series):
        pd.testing.assert_series_equal(got, wanted, check_index_type=True, check_exact=True)
    elif isinstance(wanted, (list, tuple)):
        assert len(got) == len(wanted)
        for pair in zip(got, wanted):
            check(*pair)
    elif isinstance(wanted, Box):
        check(got.item, wanted.item)
    elif isinstance(wanted, set):
        assert got == wanted
    else:
        assert repr(got) == repr(wanted), (got, wanted)
        for name in ("dtype", "shape", "unit"):
            assert getattr(got, name, None) == getattr(wanted, name, None), name
        assert type(got) is not np.ndarray or got.flags.writeable
