"""Checks the counts of calls, and the results against a plain loop that shares no code with them.

Usage: check.py FITS_BEFORE_THE_KILL GAMMAS PENALTIES
"""

from __future__ import annotations

import csv
import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FOLDS = 5


def read(path: str) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def expect(run: str, procedure: str, expected: int) -> None:
    stats = json.loads(Path(f"{run}.json").read_text(encoding="utf-8"))
    calls = sum(entry["computed"] for entry in stats["procedures"] if entry["name"] == procedure)
    print(f"the {run} run computed {procedure} {calls} times")
    if calls != expected:
        sys.exit(f"expected {expected}")


def fold_error(table: NDArray[np.float64], fold: int, gamma: float, penalty: float) -> float:
    test, train = table[fold::FOLDS], np.delete(table, np.s_[fold::FOLDS], axis=0)
    exponent = sum(
        np.subtract.outer(table[:, f], train[:, f]) ** 2 / train[:, f].var() for f in range(3)
    )
    kernel = np.exp(-gamma * exponent)
    system = np.delete(kernel, np.s_[fold::FOLDS], axis=0) + penalty * np.eye(len(train))
    residuals = kernel[fold::FOLDS] @ np.linalg.solve(system, train[:, -1]) - test[:, -1]
    return float(np.linalg.norm(residuals) / np.sqrt(len(test)))


def main() -> None:
    saved = int(sys.argv[1])
    grid = list(product(*(map(float, tags.split(",")) for tags in sys.argv[2:])))
    narrow, wide = read("resumed.csv"), read("results.csv")

    expect("resumed", "score", len(narrow) * FOLDS - saved)
    expect("widened", "score", (len(grid) - len(narrow)) * FOLDS)
    expect("widened", "prepare", 0)
    if [(float(row["gamma"]), float(row["penalty"])) for row in wide] != grid:
        sys.exit("results.csv does not have one row for each setting")
    if any(row not in wide for row in narrow):
        sys.exit("widening changed a row")

    table = np.loadtxt("samples.csv", delimiter=",", skiprows=1)
    for row, setting in zip(wide, grid):
        errors = [fold_error(table, fold, *setting) for fold in range(FOLDS)]
        expected = [sum(errors) / FOLDS, min(errors), max(errors)]
        found = [float(row[name]) for name in ("rmse", "best_fold", "worst_fold")]
        if not np.allclose(found, expected, rtol=1e-7):
            sys.exit(f"results.csv has {row}, but expected {expected}")
    print(f"ok: {len(grid)} settings agree with a plain loop, and no saved fit ran again")


if __name__ == "__main__":
    main()
