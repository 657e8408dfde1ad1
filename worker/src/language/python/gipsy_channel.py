"""The descriptors that lead to the worker, and the framing of requests and replies."""

from __future__ import annotations

import _socket
import errno
import mmap
import os
import struct
import time

from gipsy_values import MemoryFile, RequestWithFiles, encode, reply_files

# Importing typing would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

BOARD, SOCKET = 3, 4
LOADED, VALUE, QUICK, HELD, ERROR, UNUSABLE, STOPPED, FILES = b"LVQHEUSF"
# The indexes of the board's counters, and where its replies start.
STOP, BEGUN, FILLED, REPLIES = 0, 1, 2, 12
LENGTH = struct.Struct("<I")
REPLY_HEAD = struct.Struct("<IBQ")
# Room for the most descriptors that Linux passes in one message.
CONTROL_SPACE = _socket.CMSG_SPACE(253 * struct.calcsize("i"))


class Channel:
    """No child process may use these descriptors."""

    def __init__(self) -> None:
        # A copy, so that marks arrive wherever a procedure points its standard streams.
        self.output = os.dup(2)
        os.set_inheritable(BOARD, False)
        os.set_inheritable(SOCKET, False)
        os.register_at_fork(after_in_child=self.disconnect)
        # In the foreground there is one call, and no board.
        size = os.fstat(BOARD).st_size
        self.board = memoryview(mmap.mmap(BOARD, size) if size else bytearray(REPLIES))
        self.counters = self.board[:REPLIES].cast("I")
        self.socket = _socket.socket(fileno=SOCKET)

    def disconnect(self) -> None:
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (BOARD, SOCKET, self.output):
            os.dup2(nothing, descriptor, inheritable=False)
        os.close(nothing)

    def requests(self) -> Iterator[bytes]:
        while True:
            # A request's descriptors come with its first byte.
            head, control, _, _ = self.socket.recvmsg(
                LENGTH.size, CONTROL_SPACE, _socket.MSG_CMSG_CLOEXEC
            )
            if not head:
                self.socket.detach()
                return
            (length,) = LENGTH.unpack(self.completed(head, LENGTH.size))
            if not control:
                yield self.completed(b"", length)
                continue
            request = RequestWithFiles(self.completed(b"", length))
            request.files = [MemoryFile(each) for each in memoryview(control[0][2]).cast("i")]
            yield request
            del request

    def completed(self, start: bytes, length: int) -> bytes:
        """Read on after `start`, until there are `length` bytes."""
        while len(start) < length:
            more = self.socket.recv(length - len(start), _socket.MSG_WAITALL)
            if not more:
                raise SystemExit
            start += more
        return start

    def send(self, reply: bytes | bytearray, rest: bytes = b"") -> None:
        """Send a reply that may be in two parts, after any memory files that it has."""
        if reply_files:
            self.send_files()
        for part in (reply, rest):
            sent = 0
            while sent < len(part):
                sent += os.write(SOCKET, memoryview(part)[sent:] if sent else part)

    def send_files(self) -> None:
        count = len(reply_files)
        descriptors = struct.pack(f"{count}i", *(file.descriptor for file in reply_files))
        head = REPLY_HEAD.pack(REPLY_HEAD.size - LENGTH.size, FILES, count)
        while reply_files:
            try:
                self.socket.sendmsg([head], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
                reply_files.clear()
            except OSError as error:
                # Too many descriptors are on their way between the user's processes just now.
                if error.errno != errno.ETOOMANYREFS:
                    raise
                time.sleep(0.01)


def with_head(reply: bytearray, kind: int, nanoseconds: int, rest: int = 0) -> bytearray:
    """Fill the room at the start of a reply, which `rest` further bytes will follow."""
    REPLY_HEAD.pack_into(reply, 0, len(reply) + rest - LENGTH.size, kind, nanoseconds)
    return reply


def message_reply(kind: int, nanoseconds: int = 0, *texts: str) -> bytearray:
    reply = bytearray(REPLY_HEAD.size)
    for text in texts:
        encode(text.encode(errors="backslashreplace"), reply)
    return with_head(reply, kind, nanoseconds)
