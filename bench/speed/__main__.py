"""The command: it prepares a virtual environment and a network namespace, and runs in them."""

from __future__ import annotations

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import dispatch, distribute, engine, page, peers
from .lab import HERE, ROOT, Lab, MeasurementError
from .results import Results

PARTS = {
    "engine": engine.measure,
    "dispatch": dispatch.measure,
    "peers": peers.measure,
    "distribute": distribute.measure,
}
WORK = ROOT / "target" / "speed"
VENV = WORK / "venv"
REQUIREMENTS = HERE / "requirements.txt"
PUBLISHED = HERE / "results.json"
# Each program that the measurements run, and Debian's package for it.
TOOLS = {"cc": "gcc", "ip": "iproute2", "time": "time", "unshare": "util-linux"}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench.speed")
    parser.description = "Measure gipsy beside C, bare broker clients and other task queues."
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="measure only these parts")
    add("--repeats", type=int, default=3, metavar="N", help="runs behind a median (default: 3)")
    add("--gipsy", type=Path, metavar="FILE", help="the binary (default: a new release build)")
    add("--out", type=Path, default=WORK, metavar="DIR", help="where results and plots go")
    add("--show", type=Path, metavar="FILE", help="report these saved results, and measure nothing")
    add("--publish", action="store_true", help="put the results in docs/speed.md as well")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if options.publish and set(options.only) != set(PARTS):
        parser.error("--publish needs every part")
    return options


def install() -> None:
    installed = VENV / REQUIREMENTS.name
    if not installed.exists() or installed.read_text() != REQUIREMENTS.read_text():
        print(f"installing {REQUIREMENTS.name} in {VENV}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        subprocess.run([VENV / "bin/pip", "install", "--quiet", "-r", REQUIREMENTS], check=True)
        shutil.copy(REQUIREMENTS, installed)


def start_again(options: argparse.Namespace) -> None:
    """Become the same command on the environment's Python, with no network but loopback."""
    os.environ["PATH"] = os.pathsep.join([str(VENV / "bin"), os.environ["PATH"], "/usr/sbin"])
    missing = [package for tool, package in TOOLS.items() if not shutil.which(tool)]
    if missing:
        raise MeasurementError(f"first run: sudo apt-get install {' '.join(missing)}")
    install()
    if not options.gipsy and not options.show:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    command = [str(VENV / "bin/python"), "-m", __package__, *sys.argv[1:]]
    os.execvp("unshare", ["unshare", "--map-root-user", "--net", *command])


def is_confined() -> bool:
    return Path(sys.prefix) == VENV and [name for _, name in socket.if_nameindex()] == ["lo"]


def measure(options: argparse.Namespace) -> Results:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    gipsy = (options.gipsy or ROOT / "target/release/gipsy").resolve()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gipsy-speed-")))
        lab = Lab(gipsy, folder, options.repeats, cleanup)
        for name, part in PARTS.items():
            if name in options.only:
                part(lab)
                lab.results.save(options.out / "results.json")
    return lab.results


def main() -> None:
    options = parse()
    if not is_confined():
        start_again(options)
    options.out.mkdir(parents=True, exist_ok=True)
    results = Results.load(options.show) if options.show else measure(options)
    for section in page.sections(results, options.out).values():
        print(section, end="\n\n")
    if options.publish:
        page.publish(results, ROOT / "docs/speed.md")
        results.save(PUBLISHED)


try:
    main()
except (MeasurementError, OSError, ValueError, subprocess.SubprocessError) as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
