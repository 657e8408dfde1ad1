"""Draws the sweep's CSV as a heat map, with the best setting outlined.

Usage: plot.py RESULTS.csv PLOT.png
"""

import sys

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle


def main() -> None:
    rows = np.genfromtxt(sys.argv[1], delimiter=",", names=True)
    gammas, x = np.unique(rows["gamma"], return_inverse=True)
    penalties, y = np.unique(rows["penalty"], return_inverse=True)
    rmse = np.full((len(penalties), len(gammas)), np.nan)
    rmse[y, x] = rows["rmse"]

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    shade = LogNorm(rows["rmse"].min(), rows["rmse"].max())
    axes.imshow(rmse, origin="lower", aspect="auto", cmap="Blues", norm=shade)
    for column, row, error in zip(x, y, rows["rmse"]):
        colour = "white" if shade(error) > 0.6 else "black"
        axes.text(column, row, f"{error:.3f}", ha="center", va="center", color=colour)
    best = rows["rmse"].argmin()
    axes.add_patch(Rectangle((x[best] - 0.5, y[best] - 0.5), 1, 1, fill=False, color="C1", lw=3))
    axes.set_xticks(range(len(gammas)), [f"{gamma:g}" for gamma in gammas])
    axes.set_yticks(range(len(penalties)), [f"{penalty:g}" for penalty in penalties])
    axes.set(xlabel="gamma", ylabel="penalty", title="Cross-validated RMSE (lowest outlined)")
    figure.savefig(sys.argv[2], dpi=110)


if __name__ == "__main__":
    main()
