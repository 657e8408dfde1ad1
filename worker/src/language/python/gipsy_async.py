"""The event loop that all of a host's calls share, so that clients and locks outlive a call."""

from __future__ import annotations

import asyncio
import warnings
from collections.abc import Coroutine
from typing import Any


class EventLoop:
    def __init__(self) -> None:
        """Take the current loop, to which the program's top level may have tied its objects."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            try:
                self.loop = asyncio.get_event_loop()
            except RuntimeError:
                self.loop = asyncio.new_event_loop()

    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        # The program may have closed the loop, and `asyncio.run` leaves no loop current.
        if self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)

        # An exit that reached the loop would stop it in the middle of a later call.
        async def caught() -> tuple[Any, BaseException | None]:
            try:
                return await coroutine, None
            except BaseException as error:
                return None, error

        value, error = self.loop.run_until_complete(caught())
        if error is not None:
            raise error
        return value
