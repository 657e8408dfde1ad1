#!/usr/bin/env python3
"""Prints the licence texts of the locked crates that build `gipsy` for this machine.

It fails if a crate's licence is not known to be permissive and THIRD-PARTY.md does not name it.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PERMISSIVE = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "ISC",
    "LLVM-exception",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}
# For a crate that is published without its text. Of a choice of licences, the first here is taken.
STANDARD_TEXTS = {
    "Apache-2.0": ROOT / "LICENSE-APACHE",
    "MIT": ROOT / "scripts/licences/MIT.txt",
    "MPL-2.0": ROOT / "scripts/licences/MPL-2.0.txt",
}
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice|authors", re.IGNORECASE)
# Parts of libzmq's source tree that are not compiled on Linux.
NOT_BUILT = re.compile(r"vendor/(packaging|external/(unity|wepoll))/")
RULE = "=" * 80


@dataclass(frozen=True)
class Crate:
    name: str
    version: str
    licence: str
    authors: list[str]
    folder: Path

    def licence_names(self) -> set[str]:
        return set(re.findall(r"[\w.+-]+", self.licence)) - {"AND", "OR", "WITH"}

    def texts(self) -> dict[str, str]:
        """Its licence files by their paths, with those of any code that it bundles."""
        found = {}
        for file in sorted(self.folder.rglob("*")):
            path = file.relative_to(self.folder).as_posix()
            if LICENCE_FILE.match(file.name) and file.is_file() and not NOT_BUILT.match(path):
                found[path] = file.read_text("utf-8", "replace")
        return found or self.standard_text()

    def standard_text(self) -> dict[str, str]:
        for name, file in STANDARD_TEXTS.items():
            if name in self.licence_names() and " AND " not in self.licence:
                return {f"the standard text of {name}": file.read_text("utf-8")}
        sys.exit(f"{self.name} has no licence file, and there is no text here of {self.licence}")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, encoding="utf-8")


def dependencies() -> list[Crate]:
    """`cargo metadata` alone would add those of tests, other systems and unused features."""
    tree = cargo("tree", "--package=gipsy", "--edges=normal,build", "--prefix=none")
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    return [
        Crate(
            it["name"],
            it["version"],
            it["license"] or "unstated",
            it["authors"],
            Path(it["manifest_path"]).parent,
        )
        for it in json.loads(cargo("metadata", "--format-version=1"))["packages"]
        if it["source"] and (it["name"], f"v{it['version']}") in used
    ]


def main() -> None:
    summary = (ROOT / "THIRD-PARTY.md").read_text("utf-8")
    lines = ["The crates that gipsy is built from, and then their licence texts."]
    users: dict[str, list[str]] = defaultdict(list)
    for crate in dependencies():
        if not crate.licence_names() <= PERMISSIVE and f"`{crate.name}`" not in summary:
            sys.exit(f"{crate.name} is under {crate.licence}; say in THIRD-PARTY.md what that asks")
        lines += ["", f"{crate.name} {crate.version}", f"  Licence: {crate.licence}"]
        if crate.authors:
            lines.append(f"  Authors: {', '.join(crate.authors)}")
        lines.append(f"  Source:  https://crates.io/crates/{crate.name}/{crate.version}")
        for path, text in crate.texts().items():
            users[text.strip("\n")].append(f"{crate.name} {crate.version}: {path}")
    for text, places in users.items():
        lines += ["", RULE, *places, RULE, "", text]
    sys.stdout.buffer.write("\n".join([*lines, ""]).encode())


if __name__ == "__main__":
    main()
