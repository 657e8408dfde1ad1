"""Files the pipeline's rows, read from standard input, in FOLDER/out and FOLDER/errors."""

import json
import sys
from pathlib import Path


def main(folder: Path) -> None:
    out, errors = folder / "out", folder / "errors"
    out.mkdir(parents=True)
    errors.mkdir()
    for row in map(json.loads, sys.stdin.buffer):
        name, outcome = row["name"], row["outcome"]
        if "xml" in outcome:
            (out / name).write_text(outcome["xml"], encoding="utf-8")
            continue
        if "given" in outcome:
            (errors / name).write_text(outcome.pop("given"), encoding="utf-8")
        (errors / f"{name}.json").write_text(json.dumps(outcome) + "\n", encoding="utf-8")
        print(f"{name} failed in {outcome['stage']}: {outcome['cause']}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
