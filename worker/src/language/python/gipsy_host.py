"""The Python host: it loads one program's segments as a module, and calls their functions.

It follows docs/host-protocol.md, and needs only the standard library of Python 3.8 or later.
"""

from __future__ import annotations

import faulthandler
import importlib.util
import io
import os
import struct
import sys
import traceback
from time import perf_counter_ns
from types import BuiltinMethodType, CoroutineType, FrameType, MethodType, ModuleType

from gipsy_process import exit_if_forked, flush_streams, open_folder
from gipsy_random import Randomness
from gipsy_values import NoValueError, decode, decode_arguments, encode, encode_result, keep

# Importing typing would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from gipsy_async import EventLoop

VERSION = 3
TOKENS, SOCKET = 3, 4
LOADED, VALUE, HELD, ERROR, UNUSABLE, STOPPED = b"LVHEUS"
LENGTH = struct.Struct("<I")
REPLY_HEAD = struct.Struct("<IBQ")
SEED_SIZE = 8
MAX_CAUSE = 1000
MAX_TRACE = 64 << 10
IMPORTERS = {"importlib", "_frozen_importlib", "_frozen_importlib_external"}


class Channel:
    """The descriptors that lead to the worker, which no child process may use."""

    def __init__(self) -> None:
        # A copy, so that marks arrive wherever a procedure points its standard streams.
        self.output = os.dup(2)
        os.set_inheritable(TOKENS, False)
        os.set_inheritable(SOCKET, False)
        os.register_at_fork(after_in_child=self.disconnect)
        self.tokens = io.FileIO(TOKENS, closefd=False)

    def disconnect(self) -> None:
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (TOKENS, SOCKET, self.output):
            os.dup2(nothing, descriptor, inheritable=False)
        os.close(nothing)

    def requests(self) -> Iterator[bytes]:
        with open(SOCKET, "rb", closefd=False) as socket:
            while head := socket.read(LENGTH.size):
                yield socket.read(LENGTH.unpack(head)[0])


def send(kind: int, nanoseconds: int, reply: bytearray, rest: bytes | memoryview = b"") -> None:
    """Send `reply`, which starts with room for its head, and the rest of it."""
    REPLY_HEAD.pack_into(reply, 0, len(reply) + len(rest) - LENGTH.size, kind, nanoseconds)
    while reply:
        del reply[: os.write(SOCKET, reply)]
    while rest:
        rest = memoryview(rest)[os.write(SOCKET, rest) :]


def reply_with(*texts: str) -> bytearray:
    reply = bytearray(REPLY_HEAD.size)
    for text in texts:
        encode(text.encode(errors="backslashreplace"), reply)
    return reply


def cause_of(error: BaseException) -> str:
    try:
        message = str(error).strip().partition("\n")[0]
    except Exception:
        message = ""
    cause = f"{type(error).__name__}: {message}" if message else type(error).__name__
    return cause if len(cause) <= MAX_CAUSE else cause[:MAX_CAUSE] + "..."


def is_host_frame(frame: FrameType) -> bool:
    """Say whether a frame belongs to the host or to Python's import system."""
    module = str(frame.f_globals.get("__name__")).partition(".")[0]
    if module.startswith("gipsy_"):
        return module != "gipsy_program"
    return module == __name__ or module in IMPORTERS


def trace_of(error: BaseException) -> str:
    """Format a traceback, less the frames that lead from the host to the user's code."""
    frames = error.__traceback__
    while frames and is_host_frame(frames.tb_frame):
        frames = frames.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    if len(trace) > MAX_TRACE:
        return f"{trace[: MAX_TRACE // 2]}\n[...]\n{trace[-MAX_TRACE // 2 :]}"
    return trace


def field_of(receiver: object, name: str) -> object:
    value = getattr(receiver, name)
    if isinstance(value, (MethodType, BuiltinMethodType)):
        raise TypeError(f"{name} is a method; call it as .{name}()")
    return value


class Program:
    """The user's segments, as a module that pickle and multiprocessing can import."""

    def __init__(self, source: str, file_name: str) -> None:
        self.file_name = file_name
        self.loop: EventLoop | None = None
        self.failure = ""
        folder, file = os.path.split(source)
        sys.path.insert(0, folder)
        # As for a script, the user's tokenize.py wins over one that only the host has imported.
        for entry in os.listdir(folder):
            sys.modules.pop(entry.partition(".")[0], None)
        sys.argv = [file_name]
        self.module = ModuleType(os.path.splitext(file)[0])
        self.randomness = Randomness()
        try:
            self.load(source)
            exit_if_forked()
            # Take the top level's loop now, since a call's `asyncio.run` would unset it.
            if "asyncio.events" in sys.modules:
                self.event_loop()
            self.randomness.end_loading()
        except BaseException as error:
            exit_if_forked(error)
            self.failure = trace_of(error)
        self.folder = open_folder()

    def load(self, source: str) -> None:
        spec = importlib.util.spec_from_file_location(self.module.__name__, source)
        assert spec is not None and spec.loader is not None
        self.module.__spec__ = spec
        # Data found through __file__ is then looked for in the worker's folder.
        self.module.__file__ = self.file_name
        sys.modules[spec.name] = self.module
        spec.loader.exec_module(self.module)

    def procedure(self, name: str) -> Callable[..., Any] | None:
        """Find a function, a class, `Class.function`, `.method()` or `.field`."""
        owner, dot, member = name.partition(".")
        if self.failure:
            return None
        if not owner and member.endswith("()"):
            method = member[:-2]
            return lambda receiver, /, *given, **named: getattr(receiver, method)(*given, **named)
        if not owner:
            return lambda receiver: field_of(receiver, member)
        found = vars(self.module).get(owner)
        if dot:
            found = getattr(found, member, None)
        return found if callable(found) else None

    def event_loop(self) -> EventLoop:
        if self.loop is None:
            # Importing asyncio would slow every start.
            from gipsy_async import EventLoop

            self.loop = EventLoop()
        return self.loop

    def call(
        self,
        name: str,
        procedure: Callable[..., Any] | None,
        keywords: list[str],
        batch: bytes,
        at: int,
    ) -> tuple[int, bytearray, bytes | memoryview]:
        if procedure is None:
            missing = f"{self.file_name} defines no Python function {name}"
            return UNUSABLE, reply_with(self.failure or missing), b""
        try:
            if self.folder is not None:
                os.fchdir(self.folder)
            self.randomness.begin_call(batch[at : at + SEED_SIZE])
            arguments, named = decode_arguments(batch, at + SEED_SIZE, procedure, keywords)
            value = procedure(*arguments, **named)
            if type(value) is CoroutineType:
                value = self.event_loop().finish(value)
            exit_if_forked()
            reply = bytearray(REPLY_HEAD.size)
            is_held, rest = encode_result(value, reply)
        except NoValueError as refusal:
            return ERROR, reply_with(f"{name} returned {refusal}", ""), b""
        except BaseException as error:
            exit_if_forked(error)
            return ERROR, reply_with(cause_of(error), trace_of(error)), b""
        return HELD if is_held else VALUE, reply, rest


def serve(channel: Channel, program: Program, mark: bytes, batch: bytes) -> None:
    name, at = decode(batch, 0)
    if not name:
        keep(batch, at)
        return
    names, at = decode(batch, at)
    keywords = names.split(",") if names else []
    procedure = program.procedure(name)
    while True:
        start = at + LENGTH.size
        at = start + LENGTH.unpack_from(batch, at)[0]
        began = perf_counter_ns()
        kind, reply, rest = program.call(name, procedure, keywords, batch, start)
        nanoseconds = perf_counter_ns() - began
        # The original streams are unbuffered, but their replacements may not be.
        if sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__:
            flush_streams()
        os.write(channel.output, mark)
        send(kind, nanoseconds, reply, rest)
        if at == len(batch):
            return
        if not channel.tokens.read(1):
            send(STOPPED, 0, reply_with())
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
    program = Program(os.fsdecode(source), file_name)
    send(LOADED, 0, reply_with())
    for batch in requests:
        serve(channel, program, mark, batch)


if __name__ == "__main__":
    main()
