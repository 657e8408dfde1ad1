"""Works out the hits, one transaction at a time and without matching.py, and compares results.

Usage: check.py RESULT.csv...
"""

from __future__ import annotations

import csv
import math
import sqlite3
import sys
from contextlib import closing
from itertools import zip_longest
from typing import Iterator

from plain import LIMIT, Hit, Match, locate
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import extract


def matches() -> Iterator[Match]:
    with closing(sqlite3.connect("watchlist.db")) as database:
        ids, names = zip(*database.execute("SELECT id, name FROM watchlist"))
    with open("transactions.csv", newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            close = extract(
                row["name"], names, scorer=Levenshtein.distance, score_cutoff=LIMIT - 1, limit=None
            )
            yield from sorted(Match(int(row["id"]), ids[at], int(edits)) for _, edits, at in close)


def agrees(row: dict[str, str], hit: Hit) -> bool:
    return all(
        math.isclose(float(row[name]), value) if name in ("x", "y") else row[name] == str(value)
        for name, value in hit._asdict().items()
    )


def main() -> None:
    hits = locate(matches())
    for path in sys.argv[1:]:
        with open(path, newline="", encoding="utf-8") as file:
            for row, hit in zip_longest(csv.DictReader(file), hits):
                if row is None or hit is None or not agrees(row, hit):
                    sys.exit(f"{path} has {row}, but expected {hit}")
    print(f"ok: {len(hits):,} hits in {len({hit.cluster for hit in hits})} clusters, as expected")


if __name__ == "__main__":
    main()
