"""Starts a sweep, holds it after some fits, and kills it with SIGKILL once they are on disk.

Usage: interrupt.py FITS STORE COMMAND...
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory


def has_saved(store: str, fits: str) -> bool:
    """Looks into a copy, because the run has the store locked."""
    if not Path(store).exists():
        return False
    with TemporaryDirectory() as copy:
        shutil.copytree(store, copy, dirs_exist_ok=True)
        info = subprocess.run(["gipsy", "cache", "info", copy], capture_output=True, text=True)
    return any(line.split()[:2] == ["score", fits] for line in info.stdout.splitlines())


def main() -> None:
    fits, store, *command = sys.argv[1:]
    with TemporaryDirectory() as tickets:
        for ticket in range(int(fits)):
            Path(tickets, str(ticket)).touch()
        # With one call in each batch, no finished fit waits behind one that is held.
        stall = Path(__file__).with_name("stall")
        hold = {"PYTHONPATH": str(stall), "TICKETS": tickets, "GIPSY_BATCH": "1"}
        with subprocess.Popen(command, env={**os.environ, **hold}) as run:
            try:
                deadline = time.monotonic() + 120
                while not has_saved(store, fits):
                    if run.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"the sweep was not held at {fits} saved fits")
                    time.sleep(0.2)
            finally:
                run.kill()


if __name__ == "__main__":
    main()
