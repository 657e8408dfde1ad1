"""What `--distribute` gains: more cores for pure Lucid, and fewer trips for a chain of calls."""

from __future__ import annotations

from .lab import PROGRAMS, Lab

SWEEP_ROWS, SWEEP_STEPS = 100, 3_000_000
DOCUMENTS, DOCUMENT_BYTES = 400, 1_000_000
STAMPS = "|received|checked|priced|approved|filed"


def measure(lab: Lab) -> None:
    sweep(lab)
    pipeline(lab)


def sweep(lab: Lab) -> None:
    # The closed form of the program's recurrence.
    rows = [
        f"{n}\t{n * pow(48271, SWEEP_STEPS, 2**31 - 1) % (2**31 - 1)}" for n in range(SWEEP_ROWS)
    ]
    program = [PROGRAMS / "sweep.ipl", "--over", f"n=0..{SWEEP_ROWS - 1}"]
    program += ["--set", f"steps={SWEEP_STEPS}"]
    answer = "\n".join(rows)
    for _ in range(lab.repeats):
        lab.record("distribute/sweep/0", lab.time([lab.gipsy, "run", *program], answer))
        for workers in (1, 2):
            with lab.fleet("redis", workers) as run:
                seconds = lab.time([*run, *program, "--distribute", "last"], answer)
            lab.record(f"distribute/sweep/{workers}", seconds)


def pipeline(lab: Lab) -> None:
    documents = [f"{number:09} " * (DOCUMENT_BYTES // 10) for number in range(DOCUMENTS)]
    folder = lab.folder / "documents"
    folder.mkdir()
    for number, document in enumerate(documents):
        (folder / f"{number:09}.txt").write_text(document)
    answer = "\n".join(f"{number}\t{text}{STAMPS}" for number, text in enumerate(documents))
    program = [PROGRAMS / "pipeline.ipl", "--input", f"document={folder}", "--over", "n=0.."]
    with lab.fleet("amqp") as run:
        for _ in range(lab.repeats):
            lab.record("distribute/pipeline/apart", lab.time([*run, *program], answer))
            fused = [*run, *program, "--distribute", "filed"]
            lab.record("distribute/pipeline/fused", lab.time(fused, answer))
