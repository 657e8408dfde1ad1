"""The samples of one run, and the file that keeps them."""

from __future__ import annotations

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

FORMAT = 1


@dataclass
class Results:
    # The machine, and the version of everything measured.
    setting: dict[str, str] = field(default_factory=dict)
    # A figure's name is its part, its case and its quantity, joined by slashes.
    samples: dict[str, list[float]] = field(default_factory=dict)

    def add(self, figure: str, sample: float) -> None:
        self.samples.setdefault(figure, []).append(float(f"{sample:.5g}"))

    def median(self, figure: str) -> float:
        return statistics.median(self.samples[figure])

    def cases(self, part: str) -> list[str]:
        """The cases of a part, in the order in which they were measured."""
        names = (figure.split("/") for figure in self.samples)
        return list(dict.fromkeys(case for owner, case, _ in names if owner == part))

    def save(self, file: Path) -> None:
        file.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")

    @staticmethod
    def load(file: Path) -> Results:
        saved = json.loads(file.read_text())
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise ValueError(f"{file} does not hold speed results of format {FORMAT}")
        return Results(saved["setting"], saved["samples"])
