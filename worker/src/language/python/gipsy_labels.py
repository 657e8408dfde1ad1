"""How objects print, and the objects that their printed forms describe in full.

Such an object needs no pickle. Its state is a prefix that names its class, a space, and its label,
so that a column of a million dates can travel as one prefix and a million strings.
"""

from __future__ import annotations

import enum
import functools
import os
import re
import sys
from typing import Any

TEXT_STATE = b"T"
MAX_LABEL = 200
SCALARS = (bool, int, float, str, bytes, bytearray)
SECOND = 10**9
# The nanoseconds in each of NumPy's units.
UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
UNITS.update(D=24 * UNITS["h"], W=7 * 24 * UNITS["h"])
DURATION = r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)\.?(\d*)S)?"
# The classes that `str` prints as people write them, each with its package.
PRINTED_BY_STR = {"decimal.Decimal", "fractions.Fraction", "uuid.UUID", "pathlib.PurePath"}
PRINTED_BY_STR |= {"pandas.Period", "pandas.Interval", "numpy.datetime64", "numpy.timedelta64"}
PRINTED_BY_STR |= {"ipaddress._IPAddressBase", "numpy.complexfloating", "numpy.dtype"}
PRINTED_BY_STR |= {"pandas.ExtensionDtype"}


def class_names(value: object) -> frozenset[str]:
    """Name a value's class and its bases, as in `numpy.ndarray`."""
    kind: Any = type(value)
    return names_of_bases(kind)


@functools.lru_cache(maxsize=256)
def names_of_bases(kind: type) -> frozenset[str]:
    return frozenset(f"{str(it.__module__).partition('.')[0]}.{it.__name__}" for it in kind.__mro__)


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


def short_repr(value: Any) -> str:
    """Return a `repr`, or the name of the class if that is long or holds an address."""
    name = type(value).__name__
    if isinstance(value, enum.Flag) and value.name is None:
        parts = [
            str(it.name) for it in type(value) if bin(it.value).count("1") == 1 and it in value
        ]
        return f"{name}.{'|'.join(parts)}" if parts else f"{name}({value.value})"
    if isinstance(value, enum.Enum):
        return f"{name}.{value.name}"
    text = repr(value)
    return name if " at 0x" in text or "\n" in text or len(text) > MAX_LABEL else text


def printed(value: Any) -> str | None:
    """Return the usual written form of a date, a decimal or the like."""
    kinds = class_names(value)
    if "datetime.date" in kinds or "datetime.time" in kinds:
        return str(value.isoformat())
    if "datetime.timedelta" in kinds:
        microseconds = (value.days * 86400 + value.seconds) * 10**6 + value.microseconds
        return duration(microseconds * 1000 + getattr(value, "nanoseconds", 0))
    if "numpy.timedelta64" in kinds and (unit := nanoseconds_in(value.dtype)):
        return duration(int(value.view("i8")) * unit)
    if "numpy.timedelta64" in kinds and value.dtype.str[-2] in "YM":
        letter, step = sys.modules["numpy"].datetime_data(value.dtype)
        count = int(value.view("i8")) * step
        return f"{'-' * (count < 0)}P{abs(count)}{letter}"
    if "builtins.complex" in kinds or "numpy.complex64" in kinds:
        return repr(complex(value)).strip("()")
    if "decimal.Decimal" in kinds and value.is_finite() and abs(value.adjusted()) < MAX_LABEL:
        return f"{value:f}"
    return None if kinds.isdisjoint(PRINTED_BY_STR) else str(value)


def duration(nanoseconds: int) -> str:
    """Write a length of time as ISO 8601 does, such as `P1DT2H0.5S`."""
    seconds, fraction = divmod(abs(nanoseconds), SECOND)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    time = (f"{hours}H" if hours else "") + (f"{minutes}M" if minutes else "")
    if seconds or fraction or not nanoseconds:
        time += f"{seconds}.{fraction:09}".rstrip("0").rstrip(".") + "S"
    return f"{'-' * (nanoseconds < 0)}P{f'{days}D' if days else ''}{'T' if time else ''}{time}"


def parse_duration(text: str) -> int:
    found = re.fullmatch(DURATION, text)
    assert found is not None
    sign, *counts, fraction = found.groups("")
    whole = sum(int(count or 0) * UNITS[unit] for count, unit in zip(counts, "Dhms"))
    return (whole + int(fraction.ljust(9, "0"))) * (-1 if sign else 1)


def nanoseconds_in(dtype: Any) -> int:
    """Return the length of a `timedelta64`'s unit, or 0 for one such as a month."""
    unit, step = sys.modules["numpy"].datetime_data(dtype)
    return UNITS.get(unit, 0) * int(step)


def prefix_of(value: Any) -> str | None:
    """Return the start of the state of an object that its label describes in full."""
    kind = type(value)
    name = f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}"
    if kind is complex:
        return "Tcomplex "
    if name in ("numpy.complex64", "numpy.complex128", "numpy.datetime64", "numpy.timedelta64"):
        return numpy_prefix(value.dtype)
    if name == "pandas.Timedelta" and hasattr(value, "unit"):
        return f"TTimedelta:{value.unit} "
    if name == "pandas.Timestamp" and hasattr(value, "unit") and 1000 <= value.year <= 9999:
        is_utc = value.tz is sys.modules["datetime"].timezone.utc
        zone = "" if value.tz is None else "Z" if is_utc else getattr(value.tz, "key", None)
        return None if zone is None else f"TTimestamp:{value.unit}:{zone} "
    return None


def numpy_prefix(dtype: Any) -> str | None:
    is_exact = dtype.char in "FDM" or (dtype.char == "m" and nanoseconds_in(dtype))
    return f"Tnumpy:{dtype.str[1:]} " if is_exact else None


def from_text(state: bytes) -> Any:
    prefix, _, label = state[1:].decode().partition(" ")
    kind, *details = prefix.split(":")
    if kind == "complex":
        return complex(label)
    import numpy

    if kind == "numpy":
        dtype = numpy.dtype(details[0])
        if dtype.kind == "m":
            return numpy.array(parse_duration(label) // nanoseconds_in(dtype), dtype)[()]
        return numpy.array(complex(label) if dtype.kind == "c" else label, dtype)[()]
    import pandas

    if kind == "Timedelta":
        count = parse_duration(label) // UNITS[details[0]]
        return pandas.Timedelta(numpy.array(count, f"m8[{details[0]}]")[()])
    unit, zone = details
    moment = pandas.Timestamp(label).as_unit(unit)
    if zone in ("", "Z"):
        return moment
    return moment.tz_convert(__import__("zoneinfo").ZoneInfo(zone))
