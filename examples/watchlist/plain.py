"""The join and the clustering in ordinary Python, for the checker and the threaded program."""

from __future__ import annotations

import csv
from typing import Iterable, NamedTuple

import numpy as np
from numpy.typing import NDArray

LIMIT = 3
CLUSTERS = 5


class Match(NamedTuple):
    transaction: int
    person: int
    edits: int


class Hit(NamedTuple):
    transaction: int
    person: int
    edits: int
    zip: str
    cluster: int
    x: float
    y: float


def k_means(points: NDArray[np.float64]) -> tuple[list[int], list[list[float]]]:
    """Each point's cluster, and the centres: Lloyd's method from farthest-first seeds."""

    def gaps(centres: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(((points[:, None] - centres) ** 2).sum(axis=2))

    centres = points[:1].copy()
    while len(centres) < CLUSTERS:
        centres = np.vstack([centres, points[gaps(centres).min(axis=1).argmax()]])
    labels = np.full(len(points), -1)
    while not np.array_equal(labels, nearest := gaps(centres).argmin(axis=1)):
        labels = nearest
        for cluster in np.unique(labels):
            centres[cluster] = points[labels == cluster].mean(axis=0)
    return labels.tolist(), centres.tolist()


def locate(matches: Iterable[Match]) -> list[Hit]:
    """The matches that have an address, each with its cluster and that cluster's centre."""
    with open("addresses.csv", newline="", encoding="utf-8") as file:
        homes = {int(row["person"]): row for row in csv.DictReader(file)}
    joined = [(match, homes[match.person]) for match in matches if match.person in homes]
    labels, centres = k_means(np.array([[float(h["x"]), float(h["y"])] for _, h in joined]))
    return [Hit(*match, home["zip"], c, *centres[c]) for (match, home), c in zip(joined, labels)]
