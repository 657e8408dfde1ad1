"""Checks runs against a plain computation: whole documents, whole cents, no lxml, Java or XSLT.

Usage: check.py results INPUTS RUN...    every file of each RUN folder
       check.py rerun INPUTS STATS       that a run did only what had failed in INPUTS
"""

from __future__ import annotations

import json
import re
import sys
import xml.etree.ElementTree as ET
from datetime import date
from pathlib import Path
from typing import NamedTuple

PART_SIZE = 100
STAGES = ["tidy", "price", "xslt"]


class Fault(NamedTuple):
    part: int | None
    stage: str
    cause: str
    """A pattern for the message."""


def require(holds: bool, complaint: str) -> None:
    if not holds:
        sys.exit(f"check.py: {complaint}")


def iso_date(order: ET.Element) -> str | None:
    try:
        day, month, year = map(int, order.attrib["date"].split("/"))
        return date(year, month, day).isoformat()
    except ValueError:
        return None


def faults(path: Path) -> list[Fault]:
    if b"<!DOCTYPE" in path.read_bytes():
        return [Fault(None, "scatter", "DOCTYPE")]
    try:
        root = ET.parse(path).getroot()
    except ET.ParseError as error:
        return [Fault(None, "scatter", f"line {error.position[0]}")]
    found = []
    for index, order in enumerate(root):
        wrong = []
        if iso_date(order) is None:
            wrong.append(("tidy", f"'{order.get('date')}' is not a date"))
        for line in order.iter("line"):
            for name, form in ("quantity", r"[1-9]\d*"), ("price", r"\d+\.\d\d"):
                if not re.fullmatch(form, line.attrib[name]):
                    wrong.append(("price", f"'{line.get(name)}' is not a {name}"))
        if not order.findtext("buyer", "").strip():
            wrong.append(("xslt", "no buyer"))
        for stage, cause in wrong:
            pattern = re.escape(f"order {order.get('id')}: {cause}")
            found.append(Fault(index // PART_SIZE, stage, pattern))
    return sorted(found, key=lambda fault: (fault.part, STAGES.index(fault.stage)))


def cents(line: ET.Element) -> int:
    return int(line.attrib["quantity"]) * int(line.attrib["price"].replace(".", ""))


def money(amount: int) -> str:
    return f"{amount // 100}.{amount % 100:02}"


def invoices(path: Path) -> str:
    orders = ET.parse(path).getroot()
    root = ET.Element("invoices", seller=orders.attrib["seller"])
    for order in orders:
        lines = sorted(order.iter("line"), key=cents, reverse=True)
        net = sum(map(cents, lines))
        tax = (net * 21 + 50) // 100
        invoice = ET.SubElement(root, "invoice", tax=money(tax), total=money(net + tax))
        invoice.attrib.update(order=order.attrib["id"], issued=str(iso_date(order)))
        ET.SubElement(invoice, "to").text = " ".join(order.findtext("buyer", "").split())
        for line in lines:
            item = ET.SubElement(invoice, "item", code=line.attrib["code"].upper())
            item.attrib.update(quantity=line.attrib["quantity"], amount=money(cents(line)))
            item.text = " ".join((line.text or "").split())
    return ET.canonicalize(ET.tostring(root, encoding="unicode"))


def check_error(report: Path, fault: Fault) -> None:
    said = json.loads(report.read_bytes())
    is_right = said["stage"] == fault.stage and re.search(fault.cause, said["cause"])
    require(bool(is_right), f"{report}: not {fault}")


def check_results(inputs: Path, runs: list[Path]) -> None:
    names = set()
    for path in sorted(inputs.iterdir()):
        found = faults(path)
        if not found:
            names.add(f"out/{path.name}")
            expected = invoices(path)
            for made in (run / "out" / path.name for run in runs):
                require(ET.canonicalize(from_file=made) == expected, f"{made} differs")
            continue
        names |= {f"errors/{path.name}", f"errors/{path.name}.json"}
        for run in runs:
            check_error(run / "errors" / f"{path.name}.json", found[0])
    for run in runs:
        present = {file.relative_to(run).as_posix() for file in run.glob("*/*")}
        require(present == names, f"{run} has or lacks {sorted(present ^ names)}")
        print(f"{run}: {len(names)} files are as expected")


def check_rerun(inputs: Path, stats: Path) -> None:
    documents = parts = 0
    for path in inputs.iterdir():
        failed = {fault.part for fault in faults(path)}
        documents += bool(failed)
        if None in failed:
            parts += -(-path.read_bytes().count(b"<order ") // PART_SIZE)
        else:
            parts += len(failed)
    owed = {"scatter": documents, "assemble": documents, **dict.fromkeys(STAGES, parts)}
    run = json.loads(stats.read_bytes())
    calls = {entry["name"]: entry["computed"] for entry in run["procedures"] if entry["computed"]}
    require(documents > 0 and calls == owed, f"the run computed {calls}, and owed {owed}")
    print(f"it computed {calls}, and took {run['store']['hits']} results from the store")


if __name__ == "__main__":
    if sys.argv[1] == "results":
        check_results(Path(sys.argv[2]), [Path(run) for run in sys.argv[3:]])
    else:
        check_rerun(Path(sys.argv[2]), Path(sys.argv[3]))
