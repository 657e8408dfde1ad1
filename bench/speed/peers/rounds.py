"""The task, and the timing that every peer shares."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable

WARM_UP, TASKS = 500, 4000


def same(value: int) -> int:
    return value


def report(compute: Callable[[range], list[int]]) -> None:
    """Print the tasks a second of several rounds. Starting and warming up are not counted."""

    def rate(numbers: range) -> float:
        began = time.perf_counter()
        results = compute(numbers)
        seconds = time.perf_counter() - began
        if results != list(numbers):
            sys.exit("the tasks gave wrong results")
        return len(numbers) / seconds

    rate(range(WARM_UP))
    print(json.dumps([rate(range(TASKS)) for _ in range(int(sys.argv[1]))]))
