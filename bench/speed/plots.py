"""Bar charts as SVG."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

# Colours that readers with any colour vision can tell apart.
OURS, UNBATCHED, OTHERS = "#0072b2", "#56b4e9", "#999999"


class Bar(NamedTuple):
    name: str
    value: float
    label: str
    colour: str


def draw(file: Path, axis: str, bars: list[Bar], *, logarithmic: bool = False) -> None:
    # Text stays text, and the same bars give the same file.
    import_module("matplotlib").rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gipsy"})
    size = (8, 0.8 + 0.27 * len(bars))
    figure = import_module("matplotlib.figure").Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    names, values, labels, colours = zip(*bars)
    axes.bar_label(axes.barh(names, values, color=colours, log=logarithmic), labels, padding=3)
    axes.margins(x=0.15, y=0.02)
    axes.invert_yaxis()
    axes.set_xlabel(axis + (" (logarithmic)" if logarithmic else ""))
    axes.spines[["top", "right"]].set_visible(False)
    file.parent.mkdir(exist_ok=True)
    figure.savefig(file, metadata={"Date": None, "Creator": None})
