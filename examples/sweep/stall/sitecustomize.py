"""Holds a sweep part-way, for interrupt.py. Python loads this from PYTHONPATH as it starts.

Each fit uses up one file of the folder $TICKETS. When none is left, it waits to be killed.
"""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

solve = np.linalg.solve


def solve_with_ticket(*arguments: Any) -> Any:
    for ticket in Path(os.environ["TICKETS"]).iterdir():
        with suppress(FileNotFoundError):
            ticket.unlink()
            return solve(*arguments)
    signal.pause()


np.linalg.solve = solve_with_ticket  # type: ignore[assignment]
