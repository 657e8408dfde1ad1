"""The task and the timing that the scripts for other task queues share.

`gipsy bench` runs each script as a command. The scripts import their libraries by name, so that
they can be type-checked where those are not installed.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

BROKER = os.environ["GIPSY_TRANSPORT"]
SLOTS = int(os.environ["GIPSY_WORKERS"])
WARM_UP, TASKS = 500, 4000


def same(value: int) -> int:
    return value


@contextmanager
def workers(command: str) -> Iterator[None]:
    """Keep `python -m COMMAND` running in this folder, where it can import the scripts."""
    words = [sys.executable, "-m", *command.split()]
    with subprocess.Popen(words, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def report(compute: Callable[[range], list[int]]) -> None:
    """Time one round of tasks after a round of warming up, and give `gipsy bench` the figures."""

    def timed(numbers: range) -> float:
        began = time.perf_counter()
        results = compute(numbers)
        seconds = time.perf_counter() - began
        if results != list(numbers):
            sys.exit("the tasks gave wrong results")
        return seconds

    timed(range(WARM_UP))
    seconds = timed(range(TASKS))
    stats = {"evaluation_seconds": seconds, "demands_per_second": TASKS / seconds}
    Path(os.environ["GIPSY_BENCH_STATS"]).write_text(json.dumps(stats))
