"""Starts a sweep, and kills it with SIGKILL once this many fits are on disk.

Usage: interrupt.py FITS STORE COMMAND...
"""

import os
import subprocess
import sys
import time


def has_saved(store: str, fits: str) -> bool:
    info = subprocess.run(["gipsy", "cache", "info", store], capture_output=True, text=True)
    return any(line.split()[:2] == ["score", fits] for line in info.stdout.splitlines())


def main() -> None:
    fits, store, *command = sys.argv[1:]
    # With one call in each batch, no finished fit waits behind one that is held.
    with subprocess.Popen(command, env={**os.environ, "GIPSY_BATCH": "1"}) as run:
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
