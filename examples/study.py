"""Runs a small study with `gipsy bench`, and ranks the transports from its results.csv.

Usage: python3 examples/study.py [FLAGS FOR gipsy bench]
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        study = ["gipsy", "bench", "--workload=noop", "--workers=1", "--batch=1", f"--out={folder}"]
        subprocess.run([*study, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
        with Path(folder, "results.csv").open(newline="", encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["status"] == "ok"]

    rates = {(row["transport"], row["raw"]): float(row["throughput_per_s"]) for row in rows}
    for (transport, raw), rate in sorted(rates.items(), key=lambda item: -item[1]):
        if raw == "false":
            bare = rates.get((transport, "true"))
            share = f", {rate / bare:.0%} of its client alone" if bare else ""
            print(f"{transport}: {rate:,.0f} demands a second{share}")


if __name__ == "__main__":
    main()
