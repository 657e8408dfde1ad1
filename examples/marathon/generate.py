"""Writes contenders.db, and prints a race's passes in order of time. Usage: generate.py RUNNERS"""

import json
import random
import sqlite3
import sys
from contextlib import closing

KILOMETRES = [*map(float, range(1, 43)), 42.195]
NATIONS = ["KEN", "ETH", "ITA", "ITA", "ITA", "FRA", "GER", "POL", "ESP", "GBR"]
CLUBS = 100


def main(runners: int) -> None:
    rng = random.Random(2008)
    contenders, passes = [], []
    for bib in range(1, runners + 1):
        sex, age = rng.choice(["men", "men", "women"]), rng.randrange(20, 75, 5)
        club = f"Club {bib % CLUBS}"
        contenders.append((bib, f"Runner {bib}", rng.choice(NATIONS), club, sex, f"{sex} {age}"))
        pace, seconds, behind = 175 + rng.gammavariate(4, 35) + age / 2, 0.0, 0.0
        for sensor, km in enumerate(KILOMETRES):
            seconds += (km - behind) * pace * rng.uniform(0.93, 1.07)
            behind = km
            passes.append((round(seconds), sensor, bib))
    with closing(sqlite3.connect("contenders.db")) as database, database:
        database.execute(
            "CREATE TABLE contenders (bib INTEGER PRIMARY KEY, name, nation, club, sex, category)"
        )
        database.executemany("INSERT INTO contenders VALUES (?, ?, ?, ?, ?, ?)", contenders)
    for time, sensor, bib in sorted(passes):
        print(json.dumps({"sensor": sensor, "km": KILOMETRES[sensor], "bib": bib, "seconds": time}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
