"""The Python host: it loads one program's segments as a module, and calls their functions.

It follows docs/host-protocol.md, and needs only the standard library of Python 3.8 or later.
"""

from __future__ import annotations

import faulthandler
import io
import os
import struct
import sys
from os import fchdir, getpid, write
from time import perf_counter_ns
from types import CoroutineType

from gipsy_channel import (
    ERROR,
    HELD,
    LENGTH,
    LOADED,
    REPLY_HEAD,
    STOPPED,
    UNUSABLE,
    VALUE,
    Channel,
    message_reply,
    with_head,
)
from gipsy_process import HOST, exit_if_forked, flush_streams
from gipsy_unit import Unit, cause_of, trace_of
from gipsy_values import (
    FLOAT,
    INT,
    KEPT,
    NoValueError,
    after_call,
    decode,
    encode_result,
    keep,
    kept,
    reply_files,
    unpack_length,
)

# Importing typing would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # The seed of each call, and what to pass to the function that makes it.
    Calls = list[tuple[bytes, tuple[Any, ...]]]

VERSION = 3
SEED_SIZE = 8
# A reply of up to this length may go with the output. Longer ones would soon fill the pipe.
SHORT_REPLY = 256
INT_REPLY, FLOAT_REPLY = struct.Struct("<IBQBq"), struct.Struct("<IBQBd")
NUMBER_LENGTH = INT_REPLY.size - LENGTH.size
pack_int_reply, pack_float_reply = INT_REPLY.pack, FLOAT_REPLY.pack


class UnusableError(Exception):
    """The code did not load, or lacks the procedure."""


def read_calls(unit: Unit, name: str, batch: bytes, at: int) -> tuple[Callable[..., Any], Calls]:
    """Return the calls of a batch whose keywords start at `at`, and the function that makes one."""
    names, at = decode(batch, at)
    keywords = names.split(",") if names else []
    procedure = unit.procedure(name)

    def refuse(*_: Any) -> None:
        raise UnusableError(unit.failure or f"{unit.file_name} defines no Python function {name}")

    if not unpack_length(batch, at)[0]:
        # The module `pickle` has the same function, but takes longer to import.
        from _pickle import loads

        return refuse if procedure is None else procedure, loads(
            memoryview(batch)[at + LENGTH.size :]
        )

    def decode_and_call(at: int) -> Any:
        if procedure is None:
            return refuse()
        (count,) = unpack_length(batch, at + 1)
        at += 5
        arguments = []
        for index in range(count - len(keywords)):
            # A kept value is copied only if the procedure could change it.
            if batch[at] == KEPT and (number := unpack_length(batch, at + 1)[0]):
                argument, at = kept[number].for_call(procedure, index), at + 5
            else:
                argument, at = decode(batch, at)
            arguments.append(argument)
        named = {}
        for keyword in keywords:
            named[keyword], at = decode(batch, at)
        return procedure(*arguments, **named)

    calls: Calls = []
    while at < len(batch):
        start = at + LENGTH.size
        calls.append((batch[start : start + SEED_SIZE], (start + SEED_SIZE,)))
        at = start + unpack_length(batch, at)[0]
    return decode_and_call, calls


def value_reply(unit: Unit, value: Any, began: int) -> tuple[bytearray, bytes]:
    """Return the reply for a call's value, in two parts."""
    if type(value) is CoroutineType:
        value = unit.event_loop().finish(value)
    exit_if_forked()
    reply = bytearray(REPLY_HEAD.size)
    rest = encode_result(value, reply)
    return with_head(reply, HELD if rest else VALUE, perf_counter_ns() - began, len(rest)), rest


def error_reply(name: str, error: BaseException, began: int) -> bytearray:
    exit_if_forked(error)
    reply_files.clear()
    nanoseconds = perf_counter_ns() - began
    if isinstance(error, UnusableError):
        return message_reply(UNUSABLE, 0, str(error))
    if isinstance(error, NoValueError):
        return message_reply(ERROR, nanoseconds, f"{name} returned {error}", "")
    return message_reply(ERROR, nanoseconds, cause_of(error), trace_of(error))


def serve(channel: Channel, unit: Unit, mark: bytes, batch: bytes) -> None:
    """Carry out one request. The loop runs for every call, so it keeps what it needs in locals."""
    name, at = decode(batch, 0)
    if not name:
        keep(batch, at)
        return
    procedure, calls = read_calls(unit, name, batch, at)
    folder, randomness, generators = unit.folder, unit.randomness, unit.randomness.globals
    output, take_token, reversed_mark = channel.output, channel.tokens.read, mark[::-1]
    stdout, stderr = sys.__stdout__, sys.__stderr__
    left, is_short, rest = len(calls), True, b""
    reply: bytes | bytearray
    for seed, arguments in calls:
        began = perf_counter_ns()
        try:
            if folder is not None:
                fchdir(folder)
            randomness.call_seed = seed
            if generators:
                randomness.begin_call()
            value = procedure(*arguments)
            kind = type(value)
            if kind is int and -(1 << 63) <= value < 1 << 63 and getpid() == HOST:
                reply = pack_int_reply(NUMBER_LENGTH, VALUE, perf_counter_ns() - began, INT, value)
            elif kind is float and getpid() == HOST:
                took = perf_counter_ns() - began
                reply = pack_float_reply(NUMBER_LENGTH, VALUE, took, FLOAT, value)
            else:
                reply, rest = value_reply(unit, value, began)
                is_short = is_short and len(reply) <= SHORT_REPLY and not (rest or reply_files)
        except BaseException as error:
            reply, is_short = error_reply(name, error, began), False
        value = None
        # The original streams are unbuffered, but their replacements may not be.
        if sys.stdout is not stdout or sys.stderr is not stderr:
            flush_streams()
        left -= 1
        if is_short and left:
            write(output, reversed_mark + reply)
        else:
            write(output, mark)
            channel.send(reply, rest)
            rest = b""
        while after_call:
            after_call.pop()()
        if left and not take_token(1):
            channel.send(message_reply(STOPPED))
            return


def main() -> None:
    channel = Channel()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    faulthandler.enable()
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)

    requests = channel.requests()
    (version, mark, source, file_name), _ = decode(next(requests), 0)
    if version != VERSION:
        sys.exit(f"this host speaks version {VERSION} of the protocol, not {version}")
    unit = Unit(os.fsdecode(source), file_name)
    channel.send(message_reply(LOADED))
    for batch in requests:
        serve(channel, unit, mark, batch)
        # Its memory files must not stay open while the host waits.
        del batch
