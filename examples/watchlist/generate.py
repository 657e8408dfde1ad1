"""Writes seeded transactions.csv, watchlist.db and addresses.csv. Every name is made up.

Usage: generate.py TRANSACTIONS NAMES
"""

from __future__ import annotations

import csv
import random
import sqlite3
import string
import sys
from contextlib import closing

SYLLABLES = [c + v for c in "bdfghklmnprstvz" for v in "aeiou"]
TOWNS = [(20, 25), (75, 20), (50, 55), (15, 80), (85, 85)]


def invent(rng: random.Random) -> str:
    words = ("".join(rng.choices(SYLLABLES, k=rng.randint(n, n + 1))) for n in (2, 3))
    return " ".join(words).title()


def misspell(rng: random.Random, name: str, edits: int) -> str:
    for _ in range(edits):
        at, letter = rng.randrange(1, len(name) - 1), rng.choice(string.ascii_lowercase + "éñ")
        name = name[:at] + rng.choice(["", letter, letter + name[at]]) + name[at + 1 :]
    return name


def main() -> None:
    transactions, names = map(int, sys.argv[1:])
    rng = random.Random(1)

    # One entry in ten is nearly the one before it, so that a transaction can match both.
    listed: list[str] = []
    for n in range(names):
        listed.append(misspell(rng, listed[-1], 1) if n % 10 == 9 else invent(rng))
    ids = rng.sample(range(10 * names), names)
    with closing(sqlite3.connect("watchlist.db")) as database, database:
        database.execute("CREATE TABLE watchlist (id INTEGER PRIMARY KEY, name TEXT NOT NULL)")
        database.executemany("INSERT INTO watchlist VALUES (?, ?)", zip(ids, listed))

    # One entry in twenty has no known address.
    with open("addresses.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["person", "zip", "x", "y"])
        for person in rng.sample(ids, names - names // 20):
            x, y = (round(rng.gauss(centre, 7), 2) for centre in rng.choice(TOWNS))
            table.writerow([person, f"{rng.randrange(100_000):05}", x, y])

    # As many transactions as twice the list are 0 to 4 edits from a listed name.
    suspects = set(rng.sample(range(transactions), 2 * names))
    with open("transactions.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["id", "name", "amount"])
        for n in range(transactions):
            near = n in suspects
            name = misspell(rng, rng.choice(listed), rng.randint(0, 4)) if near else invent(rng)
            table.writerow([n + 1, name, f"{rng.lognormvariate(4, 1):.2f}"])


if __name__ == "__main__":
    main()
