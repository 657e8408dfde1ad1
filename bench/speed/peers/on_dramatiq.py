"""Dramatiq: Redis as both broker and result backend."""

from __future__ import annotations

import os
from importlib import import_module

from .rounds import report, same

url = os.environ["BROKER"]
dramatiq = import_module("dramatiq")
backend = import_module("dramatiq.results.backends").RedisBackend(url=url)
broker = import_module("dramatiq.brokers.redis").RedisBroker(url=url)
broker.add_middleware(import_module("dramatiq.results").Results(backend=backend))
dramatiq.set_broker(broker)
task = dramatiq.actor(same, store_results=True)


def compute(numbers: range) -> list[int]:
    messages = [task.send(number) for number in numbers]
    return [message.get_result(block=True, timeout=60_000) for message in messages]


if __name__ == "__main__":
    report(compute)
