"""Evaluates every request on its own, and compares the deliveries and the counts of a run.

It has only the grammar in common with the broker. It walks the syntax tree, binds variables to
live elements, and changes a freshly parsed message in place. It reuses no result.
"""

from __future__ import annotations

import html
import json
import sys
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, List

from lark import Token, Tree
from lxml import etree
from syntax import parse

INCOMING = "stockQuotes.xml"
Bindings = Dict[str, List[Any]]


@dataclass
class Tally:
    """How often a kind of work was done, and its distinct instances."""

    plain: int = 0
    distinct: set[Any] = field(default_factory=set)

    def add(self, *instance: Any) -> None:
        self.plain += 1
        self.distinct.add(instance)


def text_of(item: Any) -> Any:
    return item if isinstance(item, (str, float)) else "".join(item.itertext())


def source_of(item: Any) -> Any:
    return item if isinstance(item, (str, float)) else etree.tostring(item, with_tail=False)


class Evaluation:
    """One request over one message."""

    def __init__(
        self, message: Path, static: dict[str, Any], operations: Tally, paths: Tally
    ) -> None:
        self.operations, self.paths = operations, paths
        self.documents = {**static, INCOMING: etree.parse(message).getroot()}
        self.copy = etree.parse(message).getroot()
        self.twins = dict(zip(self.documents[INCOMING].iter(), self.copy.iter()))
        self.places = {twin: place for place, twin in enumerate(self.copy.iter("*"))}
        self.homes: dict[str, str | None] = {}

    def home(self, path: Any) -> str | None:
        start = path.children[0]
        return self.homes[start] if start.type == "VARIABLE" else str(start[1:-1])

    def spell(self, parts: list[Any], row: Bindings, values: list[Any]) -> str:
        """Steps and predicates as XPath, with the text of the paths in them put into `values`."""
        words = []
        for part in parts:
            if isinstance(part, Token):
                words.append(part.replace(" ", "") if part.type == "STEP" else part)
            elif part.data == "predicate":
                words.append(f"[{self.spell(part.children, row, values)}]")
            else:
                words.append(f"$p{len(values)}")
                values.append(tuple(map(text_of, self.follow(part, row, "text"))))
        return " ".join(words)

    def follow(self, path: Any, row: Bindings, purpose: str, reads: Any = None) -> list[Any]:
        """A path's results. Given `reads`, it is in the copy, and notes there what it was given."""
        start, *steps = path.children
        home = self.home(path)
        if home is None:
            return row[start]
        values: list[Any] = []
        spelt = self.spell(steps, row, values)
        roots = row.get(start, [])
        origin = tuple(root.getroottree().getpath(root) for root in roots)
        given = (start.type, spelt, origin, tuple(values))
        context = self.documents[home]
        if home != INCOMING:
            self.paths.add(home, purpose, given)
        elif reads is not None:
            reads.append((*given[:2], tuple(self.places[self.twins[r]] for r in roots), given[3]))
            context, present = self.copy, set(self.copy.iter())
            roots = [self.twins[root] for root in roots if self.twins[root] in present]
        variables: dict[str, Any] = {}
        for n, value in enumerate(values):
            number = value and isinstance(value[0], float)
            variables[f"p{n}"] = value[0] if number else [wrap("p", [text]) for text in value]
        prefix = "$roots" if start.type == "VARIABLE" else ""
        return list(context.xpath(prefix + spelt, roots=roots, smart_strings=False, **variables))

    def numbers(self, operand: Any, row: Bindings) -> list[float]:
        if isinstance(operand, Token):
            return [float(operand)]
        return [float(text_of(item)) for item in self.follow(operand, row, "text")]

    def value(self, tree: Any, row: Bindings) -> list[Any]:
        if isinstance(tree, Token):
            return self.numbers(tree, row)
        if tree.data == "path":
            return self.follow(tree, row, "binding")
        if tree.data == "arithmetic":
            left, sign, right = tree.children
            lefts, rights = self.numbers(left, row), self.numbers(right, row)
            return [
                a / b if sign == "/" else {"+": a + b, "-": a - b, "*": a * b}[sign]
                for a in lefts
                for b in rights
            ]
        name, *operands = tree.children
        terms = [number for operand in operands for number in self.numbers(operand, row)]
        if not terms:
            return [0.0] if name == "sum" else []
        total = sum(terms)
        return [
            {"sum": total, "avg": total / len(terms), "min": min(terms), "max": max(terms)}[name]
        ]

    def content(self, tree: Any, row: Bindings, reads: list[Any]) -> list[Any]:
        if isinstance(tree, Token):
            reads.append(html.unescape(tree.strip()))
            return [reads[-1]]
        if tree.data == "element":
            start, *children, end = tree.children
            reads.append(str(start))
            items = [item for child in children for item in self.content(child, row, reads)]
            reads.append(str(end))
            return [wrap(start[1:-1], items)]
        items = self.follow(tree, row, "content", reads)
        if self.home(tree) != INCOMING:
            reads.append(tuple(map(source_of, items)))
        return deepcopy(items)

    def change(self, target: Token, tree: Any, row: Bindings, reads: list[Any]) -> None:
        subject = tree.children[0]
        if tree.data == "insert":
            items = self.content(subject, row, reads)
            for element in self.follow(Tree("path", [target]), row, "target", reads):
                fill(element, items)
            return
        for element in self.follow(subject, row, "target", reads):
            element.tag = tree.children[1].strip("'\"") if tree.data == "rename" else "{gone}gone"
        etree.strip_elements(self.copy, "{gone}gone", with_tail=False)

    def state(self) -> tuple[bytes, tuple[int | None, ...]]:
        return etree.tostring(self.copy), tuple(map(self.places.get, self.copy.iter("*")))

    def count(self, state: Any, tree: Any, rows: list[Bindings], reads: list[Any]) -> None:
        """Operations are alike if they do the same, with the same values, to equal copies."""
        name = tree.children[1].strip("'\"") if tree.data == "rename" else None
        self.operations.add(state, tree.data, name, tuple(reads) if rows else self.outline(tree))

    def outline(self, tree: Any) -> str:
        """What an operation says, which is all that there is to one that has no rows."""
        if isinstance(tree, Token):
            return "$" if tree.type == "VARIABLE" else "".join(tree.strip("'\"").split())
        if tree.data == "path" and self.home(tree) != INCOMING:
            return "value"
        if tree.data == "predicate":
            parts = ["value" if getattr(p, "data", "") == "path" else p for p in tree.children]
            return str([p if isinstance(p, str) else self.outline(p) for p in parts])
        return str([self.outline(child) for child in tree.children])

    def run(self, request: Any) -> Any:
        rows: list[Bindings] = [{}]
        for part in request.children:
            if part.data in ("for_clause", "let"):
                for binding in part.children if part.data == "for_clause" else [part]:
                    rows = self.bind(binding, rows)
            elif part.data == "update":
                for change in part.children[1:]:
                    before = self.state()
                    reads: list[Any] = []
                    for row in rows:
                        self.change(part.children[0], change, row, reads)
                    self.count(before, change, rows, reads)
            else:
                reads = []
                items = [self.content(part.children[0], row, reads)[0] for row in rows]
                self.count(self.state(), part, rows, reads)
                return wrap("results", items)
        return self.copy

    def bind(self, binding: Any, rows: list[Bindings]) -> list[Bindings]:
        name, tree = binding.children
        is_path = getattr(tree, "data", "") == "path"
        is_text = is_path and any(str(step).endswith("text()") for step in tree.children)
        self.homes[name] = self.home(tree) if is_path and not is_text else None
        if binding.data == "let":
            return [{**row, name: self.value(tree, row)} for row in rows]
        return [{**row, name: [item]} for row in rows for item in self.value(tree, row)]


def fill(element: Any, items: list[Any]) -> None:
    for item in items:
        if isinstance(item, (str, float)):
            text = item if isinstance(item, str) else format(item, ".12g")
            etree.SubElement(element, "{loose}text").text = text
        else:
            element.append(deepcopy(item))
            element[-1].tail = None
    etree.strip_tags(element, "{loose}text")


def wrap(tag: str, items: list[Any]) -> Any:
    element = etree.Element(tag)
    fill(element, items)
    return element


def main(folder: Path) -> None:
    static = {path.name: etree.parse(path).getroot() for path in (folder / "static").iterdir()}
    requests = {
        p.name: parse(p.read_text("utf-8")) for p in sorted((folder / "requests").iterdir())
    }
    messages = sorted((folder / "messages").iterdir())
    deliveries = [json.loads(line) for line in (folder / "deliveries.jsonl").open(encoding="utf-8")]
    addresses = [(delivery["message"], delivery["subscriber"]) for delivery in deliveries]
    if not addresses or addresses != [(m.name, name) for m in messages for name in requests]:
        sys.exit("there is not exactly one delivery for each message and subscriber, in order")

    operations, paths = Tally(), Tally()
    for delivery, (message, name) in zip(deliveries, addresses):
        evaluation = Evaluation(folder / "messages" / message, static, operations, paths)
        expected = etree.tostring(evaluation.run(requests[name]), encoding="unicode")
        if etree.canonicalize(expected) != etree.canonicalize(delivery["xml"]):
            sys.exit(f"{name} on {message}: expected\n{expected}\nbut got\n{delivery['xml']}")

    stats = json.loads((folder / "stats.json").read_text("utf-8"))
    computed = {procedure["name"]: procedure["computed"] for procedure in stats["procedures"]}
    columns = []
    for procedure, tally in ("apply", operations), ("look_up", paths):
        run = computed.get(f"operations.py:{procedure}", 0)
        if run != len(tally.distinct):
            sys.exit(f"{procedure} ran {run} times, for {len(tally.distinct)} distinct cases")
        columns.append(f"{tally.plain:10,} {run:7,} {1 - run / max(tally.plain, 1):6.1%}")
    print(f"{folder.name:12}", *columns, f"{stats['wall_seconds']:8.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
