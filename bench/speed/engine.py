"""The engine beside C: time, peak memory, and the cost of starting."""

from __future__ import annotations

from collections.abc import Sequence

from .lab import PROGRAMS, WORKLOADS, Lab, first_line

# Each case's workload and size.
CASES = {
    "recurrence": ("recurrence", 10_000_000),
    "recurrence, ten times the size": ("recurrence", 100_000_000),
    "primes": ("primes", 50_000),
    "lattice": ("lattice", 3_000),
    "calls": ("calls", 32),
    "sieve": ("sieve", 2_000),
}
ROWS = (1_000_000, 10_000_000)
# These runs are short, so each repeat is several of them.
RUNS, STARTS = 3, 100


def measure(lab: Lab) -> None:
    lab.results.setting["C compiler"] = first_line("cc", "--version")
    native, empty = lab.folder / "native", lab.folder / "empty"
    lab.run(["cc", "-O2", "-o", native, WORKLOADS / "native.c"])
    lab.run(["cc", "-O2", "-o", empty, PROGRAMS / "empty.c"])

    for case, (name, size) in CASES.items():
        in_c = [native, name, size]
        in_lucid = [lab.gipsy, "run", WORKLOADS / f"{name}.ipl", "--set", f"size={size}"]
        answer = int(lab.run(in_c)[1])
        lab.record(f"engine/{case}/bytes", peak_memory(lab, in_lucid, answer))
        for _ in range(RUNS * lab.repeats):
            lab.record(f"engine/{case}/c", lab.time(in_c, answer))
            lab.record(f"engine/{case}/gipsy", lab.time(in_lucid, answer))

    for rows in ROWS:
        stream = [lab.gipsy, "run", PROGRAMS / "endless.ipl", "--take", rows]
        answer = int(lab.run([native, "recurrence", rows - 1])[1])
        last_row = ["sh", "-c", '"$@" | tail -n 1', "sh", *stream]
        lab.record(f"stream/{rows}/bytes", peak_memory(lab, last_row, answer))

    for _ in range(STARTS * lab.repeats):
        lab.record("start/sum/c", lab.time([empty], ""))
        lab.record("start/sum/gipsy", lab.time([lab.gipsy, "run", "-e", "1 + 1"], 2))


def peak_memory(lab: Lab, command: Sequence[object], answer: int) -> int:
    # A child of this process would count Python's own memory in its peak.
    report = lab.folder / "memory"
    lab.time(["time", "--format=%M", f"--output={report}", *command], answer)
    return 1024 * int(report.read_text())
