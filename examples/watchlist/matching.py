"""The two procedures. The threaded program calls the same ones."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from typing import TypedDict

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist


class Watchlist(TypedDict):
    ids: list[int]
    names: list[str]


def read_watchlist(image: bytes) -> Watchlist:
    """Reads the list from the bytes of a SQLite file, so a worker needs no copy of it."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(image)
        rows = database.execute("SELECT id, name FROM watchlist ORDER BY id").fetchall()
    return {"ids": [row[0] for row in rows], "names": [row[1] for row in rows]}


def close_pairs(names: list[str], listed: list[str], limit: int) -> list[dict[str, int]]:
    """The places in `names` and `listed` of each pair that is fewer than `limit` edits apart.

    It uses one core, and releases the GIL while it compares.
    """
    edits = cdist(
        names, listed, scorer=Levenshtein.distance, score_cutoff=limit - 1, dtype=np.uint8
    )
    pairs = (divmod(int(at), len(listed)) for at in np.flatnonzero(edits < limit))
    return [{"row": r, "entry": e, "edits": int(edits[r, e])} for r, e in pairs]
