"""Dramatiq: Redis as both broker and result backend."""

from __future__ import annotations

import os
from importlib import import_module

from rounds import BROKER, SLOTS, report, same, workers

dramatiq = import_module("dramatiq")
backend = import_module("dramatiq.results.backends").RedisBackend(url=BROKER)
broker = import_module("dramatiq.brokers.redis").RedisBroker(url=BROKER)
broker.add_middleware(import_module("dramatiq.results").Results(backend=backend))
dramatiq.set_broker(broker)
task = dramatiq.actor(same, store_results=True)


def compute(numbers: range) -> list[int]:
    messages = [task.send(number) for number in numbers]
    return [message.get_result(block=True, timeout=60_000) for message in messages]


if __name__ == "__main__":
    # With its default of two for each thread, a worker sleeps between short tasks.
    os.environ["dramatiq_queue_prefetch"] = "1000"  # noqa: SIM112
    with workers(f"dramatiq on_dramatiq --processes {SLOTS} --threads 1"):
        report(compute)
