"""Lets run.sh hold a sweep part-way. Python loads this from PYTHONPATH as it starts.

Each fit waits for one byte from the named pipe `tickets`. The store does not observe what passes
through a pipe, so the results of a run that was held are good for later runs.
"""

from typing import Any

import numpy as np

solve = np.linalg.solve


def solve_with_ticket(*arguments: Any) -> Any:
    with open("tickets", "rb", buffering=0) as tickets:
        tickets.read(1)
    return solve(*arguments)


np.linalg.solve = solve_with_ticket  # type: ignore[assignment]
