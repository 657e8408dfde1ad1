"""The procedures of the fleet tests. Each call leaves a line in the file `calls`."""

import os
import signal
import time


def note(n):
    with open("calls", "a") as calls:
        calls.write(f"{n} {os.getppid()} {os.getpid()}\n")


def job(n):
    note(n)
    while os.path.exists(f"hold-{n}"):
        time.sleep(0.02)
    return n * n


def nap(n):
    time.sleep(0.01)
    return job(n)


def tick(n):
    time.sleep(0.001)
    return job(n)


def burn(n):
    note(n)
    while os.path.exists(f"hold-{n}"):
        sum(range(10_000_000))
    return n * n


def fail(n):
    note(n)
    raise ValueError(f"no luck with {n}")


def kill_host(n, fatal):
    note(n)
    if n == fatal:
        os._exit(7)
    return n * n


def kill_worker(n, fatal):
    note(n)
    if n == fatal:
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(60)
    return n * n


def blob(n, size):
    note(n)
    return bytes(range(n, n + 100)) * (size // 100)


def is_blob(data, n, size):
    return data == bytes(range(n, n + 100)) * (size // 100)


def nested(depth):
    return [nested(depth - 1)] if depth else 0
