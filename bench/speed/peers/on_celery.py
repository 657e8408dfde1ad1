"""Celery: the prefork pool, with the deep prefetch that its guide advises for short tasks."""

from __future__ import annotations

import os
from importlib import import_module

from .rounds import report, same

celery = import_module("celery")
app = celery.Celery(broker=os.environ["BROKER"], backend=os.environ["BACKEND"])
app.conf.update(worker_prefetch_multiplier=64, worker_disable_rate_limits=True)
task = app.task(same, name="same")


def compute(numbers: range) -> list[int]:
    results = [task.delay(number) for number in numbers]
    return [result.get(timeout=60) for result in results]


if __name__ == "__main__":
    report(compute)
