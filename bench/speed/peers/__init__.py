"""Other task queues, each with two worker slots and a Python task that returns its argument.

Each has a module here that its workers import, and that prints its rates when it is run. They
import their libraries by name, so that they can be checked where those are not installed.
"""

from __future__ import annotations

import json
import sys
from importlib.metadata import version

from ..lab import ROOT, SLOTS, Lab


def measure(lab: Lab) -> None:
    for name in ("Ray", "Dramatiq", "Celery", "Dask"):
        lab.results.setting[name] = version(name.lower())

    def client(peer: str, module: str, **variables: str) -> None:
        command = [sys.executable, "-m", f"{__name__}.{module}", lab.repeats]
        for rate in json.loads(lab.run(command, **variables)[1].splitlines()[-1]):
            lab.record(f"peers/{peer}/rate", rate)

    path = str(ROOT)
    # Without this file Ray asks cloud metadata services where it runs, even with its reports off.
    (lab.folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    private = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    client("Ray", "on_ray", PYTHONPATH=path, **private)

    redis, amqp = lab.url("redis"), lab.url("amqp")
    variables = {"PYTHONPATH": path, "BROKER": redis}
    worker = ["dramatiq", f"{__name__}.on_dramatiq", "--processes", SLOTS, "--threads", 1]
    with lab.serving(worker, f"(?s)(Worker process is ready.*){{{SLOTS}}}", **variables):
        client("Dramatiq on Redis", "on_dramatiq", **variables)

    worker = ["celery", "--app", f"{__name__}.on_celery:app", "worker", "--concurrency", SLOTS]
    worker += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    for name, broker, backend in [("Redis", redis, redis), ("RabbitMQ", amqp, "rpc://")]:
        variables = {"PYTHONPATH": path, "BROKER": broker, "BACKEND": backend}
        with lab.serving(worker, r"\[queues\]", **variables):
            client(f"Celery on {name}", "on_celery", **variables)

    client("Dask", "on_dask", PYTHONPATH=path)
