"""Celery: the prefork pool, with the deep prefetch that its guide advises for short tasks."""

from __future__ import annotations

from importlib import import_module

from rounds import BROKER, SLOTS, report, same, workers

celery = import_module("celery")
app = celery.Celery(broker=BROKER, backend="rpc://" if BROKER.startswith("amqp") else BROKER)
app.conf.update(worker_prefetch_multiplier=64, worker_disable_rate_limits=True)
task = app.task(same, name="same")


def compute(numbers: range) -> list[int]:
    results = [task.delay(number) for number in numbers]
    return [result.get(timeout=60) for result in results]


if __name__ == "__main__":
    alone = "--without-gossip --without-mingle --without-heartbeat"
    with workers(f"celery --app on_celery:app worker --concurrency {SLOTS} {alone}"):
        report(compute)
