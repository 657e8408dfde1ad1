"""Dask: a local cluster of processes, with one `map` and one `gather`."""

from importlib import import_module

from rounds import SLOTS, report, same

if __name__ == "__main__":
    with import_module("distributed").Client(
        n_workers=SLOTS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        report(lambda numbers: client.gather(client.map(same, numbers, pure=False)))
