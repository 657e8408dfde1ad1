"""Turns results into the tables and plots of docs/speed.md."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .dispatch import SPIN_MICROSECONDS
from .lab import SLOTS
from .plots import OTHERS, OURS, UNBATCHED, Bar, draw
from .results import Results

# The folder of plots, beside the page.
PLOTS = "speed"
TIMES = "\N{MULTIPLICATION SIGN}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def rounded(value: float) -> str:
    """Three digits, which is as many as repeats agree on."""
    return f"{float(f'{value:.3g}'):,.10g}"


def times(ratio: float) -> str:
    return f"{ratio:.1f} {TIMES}" if ratio < 20 else f"{ratio:,.0f} {TIMES}"


def megabytes(count: float) -> str:
    return f"{count / 1e6:.0f} MB"


def engine(results: Results, folder: Path) -> str:
    rows, bars = [], []
    for case in results.cases("engine"):
        c, ours, memory = (results.median(f"engine/{case}/{of}") for of in ("c", "gipsy", "bytes"))
        ratio = times(ours / c)
        rows.append([case, rounded(c * 1e3), rounded(ours * 1e3), ratio, megabytes(memory)])
        bars.append(Bar(case, ours / c, ratio, OURS))
    draw(folder / PLOTS / "engine.svg", "time, as a multiple of C's", bars)
    stream = " and ".join(
        f"{megabytes(results.median(f'stream/{count}/bytes'))} over {int(count):,} rows"
        for count in results.cases("stream")
    )
    c, ours = (results.median(f"start/sum/{of}") for of in ("c", "gipsy"))
    return (
        table(["Workload", "C, ms", "gipsy, ms", "Against C", "Peak memory"], rows)
        + f"\n\n![The engine's time as a multiple of C's]({PLOTS}/engine.svg)\n\n"
        + f"- An endless stream peaks at {stream}.\n"
        + f"- `gipsy run -e '1 + 1'` takes {ours * 1e3:.2f} ms, which is {times(ours / c)} the "
        + f"{c * 1e3:.2f} ms of an empty C program."
    )


def peers(results: Results, folder: Path) -> str:
    rates = {peer: results.median(f"peers/{peer}/rate") for peer in results.cases("peers")}
    rows = [[peer, rounded(rate)] for peer, rate in sorted(rates.items(), key=lambda it: -it[1])]
    return table(["Task queue", "Tasks a second"], rows)


def throughput(results: Results, folder: Path) -> str:
    rates = {peer: results.median(f"peers/{peer}/rate") for peer in results.cases("peers")}
    kinds = {"echo": "echo.ipl", "python": "echo-python.ipl", "unbatched": "echo.ipl --batch 1"}
    bars = [Bar(peer, rate, rounded(rate), OTHERS) for peer, rate in rates.items()]
    rows = []
    for transport in results.cases("dispatch"):
        rows.append([f"`{transport}`"])
        for kind, name in kinds.items():
            rate = results.median(f"dispatch/{transport}/{kind}")
            gain = f" ({times(rate / max(rates.values()))})" if rates else ""
            rows[-1].append(rounded(rate) + gain)
            colour = UNBATCHED if kind == "unbatched" else OURS
            bars.append(Bar(f"{transport}: {name}", rate, rounded(rate), colour))
        batched, alone = (
            results.median(f"dispatch/{transport}/{of}") for of in ("echo", "unbatched")
        )
        rows[-1].append(times(batched / alone))
    bars.sort(key=lambda bar: -bar.value)
    draw(folder / PLOTS / "throughput.svg", "calls a second", bars, logarithmic=True)
    header = ["Transport", *(f"`{name}`" for name in kinds.values()), "Gain from batching"]
    return table(header, rows) + f"\n\n![Calls a second]({PLOTS}/throughput.svg)"


def overhead(results: Results, folder: Path) -> str:
    rows, bars = [], []
    for transport in results.cases("dispatch"):
        alone, bare, chain, bare_chain, spin = (
            results.median(f"dispatch/{transport}/{of}")
            for of in ("unbatched", "bare", "chain", "bare chain", "spin")
        )
        step, trip = 1e6 / chain, 1e6 / bare_chain
        rates = [rounded(bare), f"{rounded(alone)} ({alone / bare:.0%})"]
        waits = [f"{trip:.0f} µs", f"{step:.0f} µs ({times(step / trip)})"]
        efficiency = spin * SPIN_MICROSECONDS / 1e6 / SLOTS
        rows.append([f"`{transport}`", *rates, *waits, f"{efficiency:.0%}"])
        bars.append(Bar(f"{transport}: bare client", trip, f"{trip:.0f}", OTHERS))
        bars.append(Bar(f"{transport}: gipsy", step, f"{step:.0f}", OURS))
    draw(folder / PLOTS / "chain.svg", "microseconds for each dependent round trip", bars)
    header = ["Transport", "Bare client, a second", "`--batch 1`, a second", "Bare round trip"]
    header += ["Step of a chain", f"Efficiency at {SPIN_MICROSECONDS} µs"]
    return table(header, rows) + f"\n\n![The time of one round trip]({PLOTS}/chain.svg)"


def distribute(results: Results, folder: Path) -> str:
    def row(name: str, figure: str, baseline: str) -> list[str]:
        seconds, before = (results.median(f"distribute/{it}") for it in (figure, baseline))
        return [name, f"{seconds:.2f}", times(before / seconds)]

    rows = [
        row("Sweep, not distributed", "sweep/0", "sweep/1"),
        row("Sweep, one worker", "sweep/1", "sweep/1"),
        row("Sweep, two workers", "sweep/2", "sweep/1"),
        row("Pipeline, call by call", "pipeline/apart", "pipeline/apart"),
        row("Pipeline, fused", "pipeline/fused", "pipeline/apart"),
    ]
    return table(["Run", "Seconds", "Speed"], rows)


def sections(results: Results, folder: Path) -> dict[str, str]:
    """Return the Markdown for the parts that were measured, and draw their plots in `folder`."""
    needs = {
        engine: "engine",
        peers: "peers",
        throughput: "dispatch",
        overhead: "dispatch",
        distribute: "distribute",
    }
    made = {it.__name__: it(results, folder) for it, part in needs.items() if results.cases(part)}
    return {**made, "setting": table(["Setting", "Value"], results.setting.items())}


def publish(results: Results, page: Path) -> None:
    """Put each section between the page's `<!-- speed: NAME -->` and `<!-- end -->`."""
    made = sections(results, page.parent)

    def filled(place: re.Match[str]) -> str:
        if place[1] not in made:
            raise ValueError(f"these results lack the figures for the section `{place[1]}`")
        return f"<!-- speed: {place[1]} -->\n{made[place[1]]}\n<!-- end -->"

    page.write_text(re.sub(r"(?s)<!-- speed: (\w+) -->.*?<!-- end -->", filled, page.read_text()))
