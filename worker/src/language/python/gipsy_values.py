"""Python objects to and from the values of the host protocol."""

from __future__ import annotations

import struct
import sys

# Importing typing would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gipsy_kept import Kept

MAX_SIZE = 256 << 20
MAX_DEPTH = 256
# The worker measures a value exactly. No value within its limit has a longer encoding than this.
MAX_ENCODED = 2 * MAX_SIZE
# The lengths of a string or bytes that is worth holding, in case it is the next call's argument.
WORTH_HOLDING = range(16 << 10, 16 << 20)

INT, BIG, FLOAT, TRUE, FALSE, MISSING, TEXT, BYTES, ARRAY, RECORD, OBJECT, KEPT = b"iIfTFNsbarok"

# The large values that calls name by number.
kept: dict[int, Kept] = {}

pack_int = struct.Struct("<Bq").pack
pack_float = struct.Struct("<Bd").pack
pack_length = struct.Struct("<BI").pack
unpack_int = struct.Struct("<q").unpack_from
unpack_float = struct.Struct("<d").unpack_from
unpack_length = struct.Struct("<I").unpack_from


class Call:
    """What is known of the current call."""

    # An earlier result, which is kept value 0. No call can change it.
    held: str | bytes = ""


class NoValueError(Exception):
    """An object has no Lucid value. The message describes it, and follows "returned"."""


def decode(frame: bytes, at: int) -> tuple[Any, int]:
    """Return the value that starts at `at`, and where it ends."""
    tag = frame[at]
    if tag == INT:
        return unpack_int(frame, at + 1)[0], at + 9
    if tag == FLOAT:
        return unpack_float(frame, at + 1)[0], at + 9
    if tag in (TRUE, FALSE):
        return tag == TRUE, at + 1
    if tag == MISSING:
        return None, at + 1
    (length,) = unpack_length(frame, at + 1)
    at += 5
    if tag == ARRAY:
        items = []
        for _ in range(length):
            item, at = decode(frame, at)
            items.append(item)
        return items, at
    if tag == RECORD:
        fields = {}
        for _ in range(length):
            name, at = decode(frame, at)
            fields[name], at = decode(frame, at)
        return fields, at
    if tag == KEPT:
        return kept[length].give() if length else Call.held, at
    if tag == TEXT and length > 4096:
        return str(memoryview(frame)[at : at + length], "utf-8"), at + length
    content = frame[at : at + length]
    if tag == TEXT:
        return content.decode(), at + length
    if tag == BIG:
        return int.from_bytes(content, "little", signed=True), at + length
    if tag == OBJECT:
        from gipsy_objects import restore

        return restore(content), at + length
    return content, at + length


def keep(request: bytes, at: int) -> None:
    """Keep the value of a `keep` request, whose number starts at `at`."""
    # Importing ast would slow every start.
    from gipsy_kept import Kept

    number, at = decode(request, at)
    depth, at = decode(request, at)
    kept[number] = Kept(request, at, depth)


def decode_arguments(
    frame: bytes, at: int, procedure: object, keywords: list[str]
) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and the keyword arguments that start at `at`.

    A kept value is copied only if `procedure` could change it.
    """
    (count,) = unpack_length(frame, at + 1)
    at += 5
    arguments = []
    for index in range(count - len(keywords)):
        if frame[at] == KEPT and (number := unpack_length(frame, at + 1)[0]):
            argument, at = kept[number].give(procedure, index), at + 5
        else:
            argument, at = decode(frame, at)
        arguments.append(argument)
    named = {}
    for keyword in keywords:
        named[keyword], at = decode(frame, at)
    return arguments, named


def encode_result(
    value: Any, out: bytearray, name: str, procedure: object, arguments: list[Any]
) -> tuple[bool, bytes | memoryview]:
    """Append a call's result to `out`. Return whether it is held, and what must follow `out`."""
    kind = type(value)
    if (kind is str or kind is bytes) and len(value) in WORTH_HOLDING:
        rest = encode_head(value, out)
        Call.held = value
        return True, rest
    # A class may derive from a plain type, as a NamedTuple does, and still make objects.
    if kind is procedure or (name[0] == "." and kind is type(arguments[0])):
        encode_object(value, out)
    else:
        encode(value, out)
    return False, b""


def encode(value: Any, out: bytearray, depth: int = 0) -> None:
    """Append `value`, which `depth` arrays and records enclose, to `out`."""
    if value is None:
        out.append(MISSING)
    elif value is True:
        out.append(TRUE)
    elif value is False:
        out.append(FALSE)
    elif isinstance(value, int):
        if -(1 << 63) <= value < 1 << 63:
            out += pack_int(INT, value)
        else:
            length = value.bit_length() // 8 + 1
            encode_content(BIG, value.to_bytes(length, "little", signed=True), out)
    elif isinstance(value, float):
        out += pack_float(FLOAT, value)
    elif isinstance(value, str):
        encode_content(TEXT, utf8(value), out)
    elif isinstance(value, (list, tuple)):
        encode_array(value, out, depth + 1)
    elif isinstance(value, dict):
        encode_record(value, out, depth + 1)
    elif isinstance(value, (bytes, bytearray)):
        encode_content(BYTES, value, out)
    elif is_numpy(value):
        encode(from_numpy(value), out, depth)
    elif type(value).__module__ == "builtins":
        raise NoValueError(
            f"an object of type {type(value).__name__}, but only None, bool, int, float, str, "
            "bytes, list, tuple, dict, NumPy values and instances of classes can be returned"
        )
    else:
        encode_object(value, out)


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise NoValueError(f"a string that is not valid Unicode ({error.reason})") from None


def encode_head(value: str | bytes, out: bytearray) -> bytes:
    """Append the start of `value`, and return the rest, which saves a copy of a long one."""
    tag, content = (TEXT, utf8(value)) if isinstance(value, str) else (BYTES, value)
    out += pack_length(tag, len(content))
    return content


def encode_object(value: Any, out: bytearray) -> None:
    # Importing pickle would slow every start.
    from gipsy_objects import save

    save(value, out)


def encode_content(tag: int, content: bytes | bytearray, out: bytearray) -> None:
    check_size(len(content), len(out))
    out += pack_length(tag, len(content))
    out += content


def encode_array(items: list[Any] | tuple[Any, ...], out: bytearray, depth: int) -> None:
    open_container(ARRAY, len(items), out, depth)
    previous, start, end = None, 0, 0
    for item in items:
        # Copying repeats keeps `[row] * n` quick, whether it is sent or refused.
        if item is previous and end:
            check_size(0, len(out))
            out += out[start:end]
        else:
            previous, start = item, len(out)
            encode(item, out, depth)
            end = len(out)


def encode_record(fields: dict[Any, Any], out: bytearray, depth: int) -> None:
    open_container(RECORD, len(fields), out, depth)
    for name, value in fields.items():
        if not isinstance(name, str):
            kind = type(name).__name__
            raise NoValueError(f"a dict with a key of type {kind}, but keys must be strings")
        encode(name, out)
        encode(value, out, depth)


def open_container(tag: int, members: int, out: bytearray, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise NoValueError(
            f"a value that contains itself or is nested deeper than the limit of {MAX_DEPTH}"
        )
    check_size(8 * members, len(out))
    out += pack_length(tag, members)


def check_size(part: int, encoded: int) -> None:
    if part > MAX_SIZE or encoded > MAX_ENCODED:
        raise NoValueError(f"a value larger than the limit of {MAX_SIZE >> 20} MiB")


def is_numpy(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic))


def from_numpy(value: Any) -> object:
    """Return the plain form of a NumPy scalar or array."""
    numpy = sys.modules["numpy"]
    # tolist() would turn some dates into integers, and masked elements into None, which is true.
    if value.dtype.kind in "cmM":
        raise NoValueError(f"NumPy {value.dtype.name} data, which has no Lucid value")
    if numpy.any(getattr(value, "mask", False)):
        raise NoValueError("a NumPy array with masked elements; fill them first")
    check_size(8 * value.size, 0)
    return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
