"""Kernel ridge regression. It is ordinary Python, and knows nothing of gipsy."""

from __future__ import annotations

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass
class Split:
    """One fold: the targets, and each sample's squared distance to each training sample."""

    train_distances: NDArray[np.float64]
    train_y: NDArray[np.float64]
    test_distances: NDArray[np.float64]
    test_y: NDArray[np.float64]


def prepare(csv: bytes, fold: int, folds: int) -> Split:
    """Holds out one fold, and scales the features by the rest. The last column is the target."""
    table = np.loadtxt(io.BytesIO(csv), delimiter=",", skiprows=1)
    x, y = table[:, :-1], table[:, -1]
    test = np.arange(len(y)) % folds == fold
    x = x / x[~test].std(axis=0)
    distances = ((x[:, None] - x[~test]) ** 2).sum(axis=2)
    return Split(distances[~test], y[~test], distances[test], y[test])


def score(split: Split, gamma: float, penalty: float) -> float:
    """Trains one model, and gives its root-mean-square error on the held-out fold."""
    kernel = np.exp(-gamma * split.train_distances)
    weights = np.linalg.solve(kernel + penalty * np.eye(len(kernel)), split.train_y)
    predicted = np.exp(-gamma * split.test_distances) @ weights
    return float(np.sqrt(np.mean((predicted - split.test_y) ** 2)))
