"""Demands a second on each transport, beside the bare clients of `gipsy bench`."""

from __future__ import annotations

import csv
import json
import tempfile
from pathlib import Path

from .lab import PROGRAMS, SLOTS, WORKLOADS, Lab, MeasurementError

ECHOES, PYTHON_ECHOES, SPINS = 1_000_000, 200_000, 60_000
SPIN_MICROSECONDS = 100
# For each transport, how many demands go unbatched, and how many in a chain.
SIZES = {
    "amqp": (100_000, 10_000),
    "redis": (400_000, 30_000),
    "zmq": (1_000_000, 40_000),
    "local": (1_000_000, 40_000),
}


def measure(lab: Lab) -> None:
    for transport, (unbatched, chained) in SIZES.items():
        echo, spin = WORKLOADS / "echo.ipl", PROGRAMS / "spin.ipl"
        runs: dict[str, tuple[list[object], int, int]] = {
            "echo": ([echo], ECHOES, sum(range(ECHOES))),
            "python": ([WORKLOADS / "echo-python.ipl"], PYTHON_ECHOES, sum(range(PYTHON_ECHOES))),
            "unbatched": ([echo, "--batch", 1], unbatched, sum(range(unbatched))),
            "spin": (
                [spin, "--set", f"work={SPIN_MICROSECONDS}"],
                SPINS,
                SPIN_MICROSECONDS * SPINS,
            ),
            "chain": ([PROGRAMS / "chain.ipl"], chained, chained),
        }
        for _ in range(lab.repeats):
            with lab.fleet(transport) as run:
                for name, (program, size, answer) in runs.items():
                    seconds = lab.time([*run, *program, "--set", f"size={size}"], answer)
                    lab.record(f"dispatch/{transport}/{name}", size / seconds)
            lab.record(f"dispatch/{transport}/bare", bare_rate(lab, transport))
            lab.record(
                f"dispatch/{transport}/bare chain", bare_rate(lab, transport, "--in-flight=1")
            )


def bare_rate(lab: Lab, transport: str, *flags: str) -> float:
    """Return the round trips a second of a middleware's client alone, in one trial."""
    out = Path(tempfile.mkdtemp(dir=lab.folder))
    study = [lab.gipsy, "bench", "--transport", lab.url(transport), "--out", out, *flags]
    lab.run([*study, "--workload=noop", "--batch=1", f"--workers={SLOTS}", "--repeats=1"])
    for broker in json.loads((out / "study.json").read_text())["transports"]:
        if broker["version"]:
            lab.results.setting[transport] = broker["version"]
    with open(out / "results.csv", newline="") as table:
        for row in csv.DictReader(table):
            if row["raw"] == "true" and row["status"] == "ok":
                return float(row["throughput_per_s"])
    raise MeasurementError(f"`gipsy bench` did not measure the bare client of {transport}")
