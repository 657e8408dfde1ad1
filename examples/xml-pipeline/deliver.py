"""Files the rows on standard input in FOLDER/out and FOLDER/errors: deliver.py INBOX FOLDER"""

import json
import shutil
import sys
from pathlib import Path


def main(inbox: Path, folder: Path) -> None:
    out, errors = folder / "out", folder / "errors"
    out.mkdir(parents=True)
    errors.mkdir()
    for row in map(json.loads, sys.stdin.buffer):
        name, outcome = row["name"], row["outcome"]
        if "xml" in outcome:
            (out / name).write_text(outcome["xml"], encoding="utf-8")
            continue
        shutil.copy(inbox / name, errors)
        (errors / f"{name}.json").write_text(json.dumps(outcome) + "\n", encoding="utf-8")
        print(f"{name} failed in {outcome['stage']}: {outcome['cause']}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
