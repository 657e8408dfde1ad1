"""Other task queues, each with two worker slots and a Python task that returns its argument.

Each has a module here that its workers import, and that prints its rates when it is run. They
import their libraries by name, so that they can be checked where those are not installed.
"""

from __future__ import annotations

import json
import sys
from importlib.metadata import version

from ..lab import ROOT, SLOTS, Lab

IMPORTS = {"PYTHONPATH": str(ROOT)}


def measure(lab: Lab) -> None:
    for name, peer in {"Ray": ray, "Dramatiq": dramatiq, "Celery": celery, "Dask": dask}.items():
        lab.results.setting[name] = version(name.lower())
        peer(lab)


def client(lab: Lab, peer: str, module: str, **variables: str) -> None:
    command = [sys.executable, "-m", f"{__name__}.{module}", lab.repeats]
    for rate in json.loads(lab.run(command, **IMPORTS, **variables)[1].splitlines()[-1]):
        lab.record(f"peers/{peer}/rate", rate)


def ray(lab: Lab) -> None:
    # Without this file Ray asks cloud metadata services where it runs, even with its reports off.
    (lab.folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    private = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    client(lab, "Ray", "on_ray", **private)


def dramatiq(lab: Lab) -> None:
    # With its default of two for each thread, a worker sleeps between short tasks.
    variables = {"BROKER": lab.url("redis"), "dramatiq_queue_prefetch": "1000"}
    worker = ["dramatiq", f"{__name__}.on_dramatiq", "--processes", SLOTS, "--threads", 1]
    with lab.serving(worker, f"(?s)(Worker process is ready.*){{{SLOTS}}}", **IMPORTS, **variables):
        client(lab, "Dramatiq on Redis", "on_dramatiq", **variables)


def celery(lab: Lab) -> None:
    worker = ["celery", "--app", f"{__name__}.on_celery:app", "worker", "--concurrency", SLOTS]
    worker += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    redis, amqp = lab.url("redis"), lab.url("amqp")
    for name, broker, backend in [("Redis", redis, redis), ("RabbitMQ", amqp, "rpc://")]:
        variables = {"BROKER": broker, "BACKEND": backend}
        with lab.serving(worker, r"\[queues\]", **IMPORTS, **variables):
            client(lab, f"Celery on {name}", "on_celery", **variables)


def dask(lab: Lab) -> None:
    client(lab, "Dask", "on_dask")
