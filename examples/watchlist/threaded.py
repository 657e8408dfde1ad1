"""The same job without gipsy: a thread for each core matches blocks while this one reads."""

from __future__ import annotations

import csv
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from matching import close_pairs, read_watchlist
from plain import LIMIT, Hit, Match, locate

SIZE = 2000


def main() -> None:
    watchlist = read_watchlist(Path("watchlist.db").read_bytes())

    def match(block: list[list[str]]) -> list[Match]:
        pairs = close_pairs([row[1] for row in block], watchlist["names"], LIMIT)
        return [
            Match(int(block[p["row"]][0]), watchlist["ids"][p["entry"]], p["edits"]) for p in pairs
        ]

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    with pool, open("transactions.csv", newline="", encoding="utf-8") as file:
        rows = islice(csv.reader(file), 1, None)
        blocks = iter(lambda: list(islice(rows, SIZE)), [])
        hits = locate(found for block in pool.map(match, blocks) for found in block)
    csv.writer(sys.stdout).writerows([Hit._fields, *hits])


if __name__ == "__main__":
    main()
