"""What every part measures with: timed processes, private brokers, and workers."""

from __future__ import annotations

import os
import platform
import re
import secrets
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .results import Results

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PROGRAMS = HERE / "programs"
WORKLOADS = HERE.parent / "workloads"
SLOTS = 2
# The seconds that any one process may take.
PATIENCE = 180


class MeasurementError(Exception):
    """Something could not be measured, or gave a wrong answer."""


def first_line(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True).splitlines()[0]


def field_of(file: str, name: str) -> str:
    found = re.search(rf'^{name}\s*[:=]\s*"?([^"\n]*)', Path(file).read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


class Lab:
    def __init__(self, gipsy: Path, folder: Path, repeats: int, cleanup: ExitStack) -> None:
        self.gipsy, self.folder, self.repeats, self.cleanup = gipsy, folder, repeats, cleanup
        self.urls = {"local": "local", "zmq": "zmq"}
        # None of the user's settings apply, and nothing is written outside the folder.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
            "GIPSY_KEY": secrets.token_hex(16),
        }
        self.results = Results(
            {
                "Date": time.strftime("%Y-%m-%d"),
                "Processor": field_of("/proc/cpuinfo", "model name"),
                "Cores": str(len(os.sched_getaffinity(0))),
                "System": field_of("/etc/os-release", "PRETTY_NAME"),
                "Load average at the start": f"{os.getloadavg()[0]:.1f}",
                "Repeats": str(repeats),
                "gipsy": first_line(gipsy, "--version").split()[-1],
                "Python": platform.python_version(),
            }
        )

    def record(self, figure: str, sample: float) -> None:
        if figure not in self.results.samples:
            print(f"{figure}: {sample:.6g}", file=sys.stderr)
        self.results.add(figure, sample)

    def run(self, command: Sequence[object], **variables: str) -> tuple[float, str]:
        """Return the seconds from a process's start to its end, and what it printed."""
        words = [str(word) for word in command]
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            files = [
                (os.POSIX_SPAWN_DUP2, file.fileno(), to) for file, to in [(output, 1), (errors, 2)]
            ]
            environment = {**self.environment, **variables}
            # The subprocess module would add much to the time of an empty program.
            began = time.perf_counter()
            pid = os.posix_spawnp(words[0], words, environment, file_actions=files, setpgroup=0)
            process = os.pidfd_open(pid)
            try:
                select.select([process], [], [], PATIENCE)
                seconds = time.perf_counter() - began
            finally:
                os.killpg(pid, signal.SIGKILL)
                status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                os.close(process)
            output.seek(0)
            errors.seek(0)
            if status != 0:
                how = "timed out" if seconds >= PATIENCE else f"ended with {status}"
                raise MeasurementError(f"`{shlex.join(words)}` {how}:\n{errors.read()[-3000:]}")
            return seconds, output.read()

    def time(self, command: Sequence[object], answer: object) -> float:
        """Return the seconds that a process takes to print the right answer."""
        seconds, printed = self.run(command)
        if printed.strip() != str(answer):
            words = shlex.join(map(str, command))
            raise MeasurementError(f"`{words}` printed {printed[:80]!r}, not {str(answer)[:80]!r}")
        return seconds

    @contextmanager
    def serving(self, command: Sequence[object], ready: str, **variables: str) -> Iterator[str]:
        """Keep a process running, from when it prints a match for `ready`. Yields the match."""
        words = [str(word) for word in command]
        with tempfile.NamedTemporaryFile(dir=self.folder) as log:
            process = subprocess.Popen(
                words,
                env={**self.environment, **variables},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                deadline = time.monotonic() + PATIENCE
                while not (found := re.search(ready, said := Path(log.name).read_text())):
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise MeasurementError(f"`{shlex.join(words)}` did not start:\n{said}")
                    time.sleep(0.02)
                yield found[0]
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=10)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def url(self, transport: str) -> str:
        """Return a transport's URL. A broker starts when first needed, and serves every part."""
        if transport not in self.urls:
            broker = self.serving([self.gipsy, "bench", "broker", transport], r"\w+://\S+(?=\n)")
            self.urls[transport] = self.cleanup.enter_context(broker)
        return self.urls[transport]

    @contextmanager
    def fleet(self, transport: str, slots: int = SLOTS) -> Iterator[list[object]]:
        """Keep a worker process for each slot, and yield the start of a command that uses them."""
        run: list[object] = [self.gipsy, "run", "--transport", self.url(transport), "--workers"]
        if transport == "local":
            yield [*run, slots]
            return
        worker = [self.gipsy, "worker", "--jobs", 1, "--transport", self.url(transport)]
        with ExitStack() as workers:
            for _ in range(slots):
                workers.enter_context(self.serving(worker, "is ready"))
            yield [*run, 0]
