"""The data of NumPy's arrays in requests and replies. Large data goes in memory files."""

from __future__ import annotations

import errno
import os
import struct
from typing import Any

import numpy
from gipsy_mappings import MOST_OPEN, map_or_read, origin_of, write_file
from gipsy_values import (
    IN_FILE,
    LEAST_SHARED,
    PACKED,
    WITH_ARRAYS,
    RequestWithFiles,
    SplitState,
    check_size,
    decode,
    decode_python,
    pack_length,
    reply_files,
    unpack_length,
)

# The index of a memory file, and an offset in it.
PLACE = struct.Struct("<IQ")
# The most memory files of one reply. Linux passes 253 descriptors in a message.
MOST_IN_REPLY = min(253, MOST_OPEN // 4)


def encode_packed(array: Any, out: bytearray) -> None:
    check_size(array.nbytes, len(out))
    data = numpy.ascontiguousarray(array).reshape(-1).view("u1")
    if place := attach(data):
        out += pack_length(IN_FILE, len(data)) + place
    else:
        out += pack_length(PACKED, len(data))
        out += data.data
    kind, width, shape = array.dtype.kind.encode(), array.dtype.itemsize, array.shape
    out += struct.pack(f"<cBB{len(shape)}Q", kind, width, len(shape), *shape)


def attach(data: Any) -> bytes:
    """Add a memory file with `data` to the reply, and return its place there, or else nothing."""
    if len(data) < LEAST_SHARED or len(reply_files) == MOST_IN_REPLY:
        return b""
    check_size(0, sum(file.size() for file in reply_files))
    origin = origin_of(data)
    # A small part of an argument must not keep all of it in memory.
    if origin is None or 2 * len(data) < origin[0].size():
        origin = write_file(data)
    if origin is None:
        return b""
    file, offset = origin
    if file not in reply_files:
        reply_files.append(file)
    return PLACE.pack(reply_files.index(file), offset)


def encode_arrays_of(state: SplitState, out: bytearray) -> None:
    out += pack_length(WITH_ARRAYS, len(state.arrays))
    for position, data in state.arrays:
        out += position.to_bytes(4, "little")
        encode_packed(numpy.frombuffer(data, "u1"), out)


def decode_buffers(tag: int, frame: bytes, at: int, length: int) -> tuple[Any, int]:
    """Return the value whose tag and length end at `at`, and where it ends."""
    if tag == WITH_ARRAYS:
        return decode_with_arrays(frame, at, length)
    end = at + (length if tag == PACKED else PLACE.size)
    kind, width, axes = frame[end : end + 3]
    shape, dtype = struct.unpack_from(f"<{axes}Q", frame, end + 3), f"<{kind:c}{width}"
    if tag == PACKED:
        array = numpy.frombuffer(memoryview(frame)[at:end], dtype).reshape(shape).copy()
    else:
        index, offset = PLACE.unpack_from(frame, at)
        # The kernel drops the descriptors that this process has no room for.
        if not isinstance(frame, RequestWithFiles) or index >= len(frame.files):
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        array = map_or_read(frame.files[index], offset, shape, numpy.dtype(dtype))
    return array, end + 3 + 8 * axes


def decode_with_arrays(frame: bytes, at: int, count: int) -> tuple[Any, int]:
    arrays = []
    for _ in range(count):
        (position,) = unpack_length(frame, at)
        data, at = decode(frame, at + 4)
        arrays.append((position, data))
    end = at + 5 + unpack_length(frame, at + 1)[0]
    state = SplitState(frame[at + 5 : end])
    state.arrays = arrays
    return decode_python(frame[at], state, frame, end)
