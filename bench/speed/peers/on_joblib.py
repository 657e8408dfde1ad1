"""joblib, with its default back end. usage: on_joblib.py echo|arrays|table SIZE"""

import os
import sys
from importlib import import_module

from procedures import look, make, same, table, total

if __name__ == "__main__":
    joblib = import_module("joblib")
    parallel, delayed = joblib.Parallel(int(os.environ["GIPSY_WORKERS"])), joblib.delayed
    workload, numbers = sys.argv[1], range(int(sys.argv[2]))
    if workload == "arrays":
        arrays = parallel(delayed(make)(number) for number in numbers)
        results = parallel(delayed(total)(array) for array in arrays)
    elif workload == "table":
        shared = table()
        results = parallel(delayed(look)(shared, number) for number in numbers)
    else:
        results = parallel(delayed(same)(number) for number in numbers)
    print(sum(results))
