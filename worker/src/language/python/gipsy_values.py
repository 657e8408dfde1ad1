"""Python objects to and from the values of the host protocol."""

from __future__ import annotations

import os
import struct
import sys

# Importing typing would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from gipsy_kept import KeptValue

MAX_SIZE = 256 << 20
MAX_DEPTH = 256
# The worker measures a value exactly. No value within its limit has a longer encoding than this.
MAX_ENCODED = 2 * MAX_SIZE
# A smaller array is quicker copied than mapped.
LEAST_SHARED = 256 << 10
# The lengths of a string or bytes that is worth holding, in case it is the next call's argument.
WORTH_HOLDING = range(16 << 10, 16 << 20)

INT, BIG, FLOAT, TRUE, FALSE, MISSING, TEXT, BYTES, ARRAY, RECORD, OBJECT, KEPT = b"iIfTFNsbarok"
# The tags that only this host uses.
VERSIONED, NATIVE, PACKED, IN_FILE, WITH_ARRAYS, JOINED, ENTRIES, TABLE, LABELS = b"Onpqxjdtl"
# The form of a tuple. Those of other native values are in gipsy_natives.
TUPLE = b"t"
# The version of Python, which goes with every state and form.
WRITER = bytes(sys.version_info[:2])
# An array of this many strings is quicker to join than to write one by one.
MANY_STRINGS = 16
ONLY_STRINGS = {str}

# The large values that calls name by number.
kept: dict[int, KeptValue] = {}
# The memory files that go with the reply that is being written.
reply_files: list[MemoryFile] = []
# What must be done once the running call has let go of its arguments.
after_call: list[Callable[[], None]] = []
# Shortcuts for long lists of small native values, which gipsy_natives adds to as it meets them:
# what comes before the view of each NumPy scalar type, and the type to call on each form's view.
scalar_heads: dict[type, bytes] = {}
types_of_forms: dict[bytes, type] = {TUPLE: tuple}

pack_int = struct.Struct("<Bq").pack
pack_float = struct.Struct("<Bd").pack
pack_length = struct.Struct("<BI").pack
unpack_int = struct.Struct("<q").unpack_from
unpack_float = struct.Struct("<d").unpack_from
unpack_length = struct.Struct("<I").unpack_from


class HeldResult:
    """The last large string or bytes that a call returned, which the worker calls kept value 0."""

    value: str | bytes = ""


class MemoryFile:
    """An open, sealed file in memory, which holds the data of an array."""

    # How many are open.
    count = 0

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        MemoryFile.count += 1

    def size(self) -> int:
        return os.lseek(self.descriptor, 0, os.SEEK_END)

    # The default keeps the function at hand while the interpreter shuts down.
    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        type(self).count -= 1
        close(self.descriptor)


class RequestWithFiles(bytes):
    files: list[MemoryFile]


class SplitState(bytes):
    """A state or form without the data of its large arrays, which is listed with its positions."""

    arrays: list[tuple[int, Any]]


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
        return kept[length].for_call() if length else HeldResult.value, at
    if tag in (PACKED, IN_FILE, WITH_ARRAYS):
        import gipsy_buffers

        return gipsy_buffers.decode_buffers(tag, frame, at, length)
    if tag == TEXT and length > 4096:
        return str(memoryview(frame)[at : at + length], "utf-8"), at + length
    content = frame[at : at + length]
    if tag == TEXT:
        return content.decode(), at + length
    if tag == BIG:
        return int.from_bytes(content, "little", signed=True), at + length
    if tag == BYTES:
        return content, at + length
    if tag == JOINED:
        return content.decode().split("\0"), at + length
    return decode_python(tag, content, frame, at + length)


def decode_python(tag: int, state: bytes, frame: bytes, at: int) -> tuple[Any, int]:
    """Return an object or a native value, whose state or form ends at `at`, and where it ends."""
    writer = b"" if tag == OBJECT else frame[at : at + len(WRITER)]
    at += len(writer)
    if tag != NATIVE:
        # Importing pickle would slow every start.
        import gipsy_pickle

        return gipsy_pickle.restore(state, writer), at
    view, at = decode(frame, at)
    if state in types_of_forms:
        return types_of_forms[state](view), at
    import gipsy_natives

    return gipsy_natives.rebuild(state, writer, view), at


def keep(request: bytes, at: int) -> None:
    """Keep the value of a `keep` request, whose number starts at `at`."""
    # Importing ast would slow every start.
    from gipsy_kept import KeptValue

    number, at = decode(request, at)
    depth, at = decode(request, at)
    kept[number] = KeptValue(request, at, depth)


def encode_result(value: Any, out: bytearray) -> bytes:
    """Append a call's result to `out`. If it is held, return its contents, which must follow."""
    kind = type(value)
    if (kind is str or kind is bytes) and len(value) in WORTH_HOLDING:
        rest = encode_head(value, out)
        HeldResult.value = value
        return rest
    encode(value, out)
    return b""


def encode(value: Any, out: bytearray, depth: int = 0) -> None:
    """Append `value`, which `depth` arrays and records enclose, to `out`."""
    kind = type(value)
    if value is None:
        out.append(MISSING)
    elif kind is bool:
        out.append(TRUE if value else FALSE)
    elif kind is int:
        if -(1 << 63) <= value < 1 << 63:
            out += pack_int(INT, value)
        else:
            length = value.bit_length() // 8 + 1
            encode_content(BIG, value.to_bytes(length, "little", signed=True), out)
    elif kind is float:
        out += pack_float(FLOAT, value)
    elif kind is str:
        encode_content(TEXT, utf8(value), out)
    elif kind is list:
        encode_array(value, out, depth + 1)
    elif kind is tuple:
        out += TUPLE_HEAD
        encode_array(value, out, depth + 1)
    elif kind is dict and ONLY_STRINGS.issuperset(map(type, value)):
        encode_record(value, out, depth + 1)
    elif kind is bytes:
        encode_content(BYTES, value, out)
    elif kind in scalar_heads:
        out += scalar_heads[kind]
        encode(float(value) if isinstance(value, float) else value.item(), out)
    else:
        # Importing pickle would slow every start.
        import gipsy_natives

        gipsy_natives.encode_other(value, out, depth)


def sized(content: bytes) -> bytes:
    return len(content).to_bytes(4, "little") + content


def encode_state(tag: int, state: bytes, out: bytearray) -> None:
    """Append the start of an object or native value, up to the end of its state or form."""
    check_size(len(state), len(out))
    if isinstance(state, SplitState):
        import gipsy_buffers

        gipsy_buffers.encode_arrays_of(state, out)
    out.append(tag)
    out += WRITER + len(state).to_bytes(4, "little")
    out += state


def encode_native_head(form: bytes, names: str, out: bytearray) -> None:
    """Append what comes before the view of a native value. Without a form, that is nothing."""
    if form:
        encode_state(NATIVE, form, out)
        out += sized(names.encode())


TUPLE_HEAD = bytes([NATIVE]) + WRITER + sized(TUPLE) + sized(b"")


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


def encode_content(tag: int, content: bytes | memoryview, out: bytearray) -> None:
    check_size(len(content), len(out))
    out += pack_length(tag, len(content))
    out += content


def encode_array(items: list[Any] | tuple[Any, ...], out: bytearray, depth: int) -> None:
    if (
        len(items) >= MANY_STRINGS
        and depth <= MAX_DEPTH
        and ONLY_STRINGS.issuperset(map(type, items))
    ):
        check_size(sum(map(len, items)), len(out))
        joined = "\0".join(items)
        if joined.count("\0") == len(items) - 1:
            content = utf8(joined)
            out += pack_length(JOINED, len(content)) + content
            return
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
