"""multiprocessing.Pool, with `map`. usage: on_pool.py echo|arrays|table SIZE

As an argument, the table would be pickled for each chunk of calls. So the workers inherit it
through `fork`, which is quicker, but lets a call see what earlier calls wrote.
"""

import multiprocessing
import os
import sys

from procedures import look, make, same, table, total


def look_in_shared(index: int) -> int:
    return look(shared, index)


if __name__ == "__main__":
    workload, numbers = sys.argv[1], range(int(sys.argv[2]))
    shared = table() if workload == "table" else None
    with multiprocessing.get_context("fork").Pool(int(os.environ["GIPSY_WORKERS"])) as pool:
        if workload == "arrays":
            results = pool.map(total, pool.map(make, numbers))
        else:
            results = pool.map(look_in_shared if workload == "table" else same, numbers)
    print(sum(results))
