"""What a call may do to the host's process: change its folder, or fork it."""

from __future__ import annotations

import os
import sys

HOST = os.getpid()


def open_folder() -> int | None:
    """Open the current folder, if that is allowed. The store watches paths, but not `fchdir`."""
    try:
        return os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    except OSError:
        return None


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105, as contextlib would slow every start
            stream.flush()
        except Exception:
            pass


def exit_if_forked(error: BaseException | None = None) -> None:
    """End a child that has left the user's code, with the status that a script would have.

    The exit handlers are the parent's, so they do not run.
    """
    if os.getpid() == HOST:
        return
    status = 1
    try:
        if error is None:
            status = 0
        elif not isinstance(error, SystemExit):
            # The first frame is the host's.
            frames = error.__traceback__ and error.__traceback__.tb_next
            sys.excepthook(type(error), error.with_traceback(frames), frames)
        elif error.code is None or isinstance(error.code, int):
            status = (error.code or 0) & 255
        else:
            print(error.code, file=sys.stderr)
        flush_streams()
    finally:
        os._exit(status)
