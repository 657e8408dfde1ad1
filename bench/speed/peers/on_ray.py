"""Ray: all tasks are submitted before one `ray.get` collects them."""

from importlib import import_module

from ..lab import SLOTS
from .rounds import report, same

if __name__ == "__main__":
    ray = import_module("ray")
    ray.init(address="local", num_cpus=SLOTS, include_dashboard=False)
    task = ray.remote(same)
    report(lambda numbers: ray.get([task.remote(number) for number in numbers]))
    ray.shutdown()
