"""Ray: all tasks are submitted before one `ray.get` collects them."""

import os
import tempfile
from importlib import import_module
from pathlib import Path

from rounds import SLOTS, report, same

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks cloud metadata services where it runs, even with reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ.update(
            HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
        )
        ray = import_module("ray")
        ray.init(address="local", num_cpus=SLOTS, include_dashboard=False)
        task = ray.remote(same)
        report(lambda numbers: ray.get([task.remote(number) for number in numbers]))
        ray.shutdown()
