"""Turns one request into clauses, which build a table of bindings, and operations, which use it.

Each clause adds a column. A clause or an operation lists the columns that it `uses`, and refers to
them by their places in that list, so nothing in it depends on the names of the variables.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from xml.sax.saxutils import unescape

from lark import ParseTree, Token
from lxml import etree
from syntax import BadRequest, parse


@dataclass
class Variable:
    column: int
    document: str | None  # that of its elements; None if it holds text or a number
    within: set[str]  # the variables that its path went through, and itself


class Compiler:
    def __init__(self, incoming: str, static: list[str]) -> None:
        self.incoming = incoming
        self.documents = [incoming, *static]
        self.variables: dict[str, Variable] = {}
        self.clauses: list[dict[str, Any]] = []
        self.operations: list[dict[str, Any]] = []

    def request(self, tree: Any) -> None:
        for part in tree.children:
            if part.data == "for_clause":
                for each in part.children:
                    self.bind(*each.children, each=True)
            elif part.data == "let":
                self.bind(*part.children, each=False)
            elif part.data == "update":
                for change in part.children[1:]:
                    self.change(part.children[0], change)
            else:
                uses: list[int] = []
                action = {"kind": "return", "content": self.content(part.children[0], uses)}
                self.operations.append({"action": action, "uses": uses})

    def variable(self, name: Token) -> Variable:
        if name not in self.variables:
            raise BadRequest(name, f"{name} is not bound by an earlier FOR or LET")
        return self.variables[name]

    def document(self, path: Any) -> str | None:
        """The document that a path starts in; None for a variable with text or a number."""
        root = path.children[0]
        if root.type == "VARIABLE":
            document = self.variable(root).document
            if document is None and path.children[1:]:
                raise BadRequest(root, f"{root} holds no elements, so a path cannot start there")
            return document
        if root[1:-1] not in self.documents:
            raise BadRequest(root, f"no document {root}; there are {', '.join(self.documents)}")
        return str(root[1:-1])

    def holds_elements(self, path: Any) -> bool:
        steps = [step for step in path.children[1:] if isinstance(step, Token)]
        return self.document(path) is not None and not (steps and steps[-1].endswith("text()"))

    def xpath(self, path: Any, uses: list[int]) -> dict[str, Any]:
        """A path as XPath, in which `$vN` is the Nth column used. `root` is the N it starts at."""
        root, *steps = path.children
        start, text = -1, ""
        if root.type == "VARIABLE":
            start = use(uses, self.variable(root).column)
            text = f"$v{start}"
        elif not steps or not isinstance(steps[0], Token):
            raise BadRequest(root, f"document({root}) must be followed by a /step")
        for step in steps:
            if isinstance(step, Token):
                text += "".join(step.split())
            else:
                predicate = self.predicate(step, uses)
                check_predicate(step, predicate, len(uses))
                text += predicate
        return {"xpath": text, "root": start}

    def predicate(self, tree: Any, uses: list[int]) -> str:
        words = []
        for part in tree.children:
            if isinstance(part, Token):
                words.append(str(part))
            elif part.data == "path":
                words.append(f"$v{use(uses, self.column(part, 'text'))}")
            else:
                words.append(self.predicate(part, uses))
        return f"[{' '.join(words)}]"

    def clause(
        self, source: str, query: dict[str, Any], uses: list[int], each: bool = False
    ) -> int:
        self.clauses.append({"source": source, "query": query, "uses": uses, "each": each})
        return len(self.clauses) - 1

    def column(self, path: Any, form: str, each: bool = False) -> int:
        """The column with a path's results, as their `place`, `text` or `xml`."""
        document = self.document(path)
        if document is None:
            if each:
                raise BadRequest(path, "FOR needs a path in a document")
            return self.variable(path.children[0]).column
        uses: list[int] = []
        return self.clause(document, {**self.xpath(path, uses), "form": form}, uses, each)

    def bind(self, name: Token, value: Any, *, each: bool) -> None:
        if name in self.variables:
            raise BadRequest(name, f"{name} is bound twice")
        if isinstance(value, Token):
            variable = Variable(self.calculation("sum", [value]), None, set())
        elif value.data == "arithmetic":
            left, operator, right = value.children
            variable = Variable(self.calculation(operator, [left, right]), None, set())
        elif value.data == "aggregate":
            variable = Variable(
                self.calculation(value.children[0], value.children[1:]), None, set()
            )
        else:
            document = self.document(value) if self.holds_elements(value) else None
            start = self.variables.get(value.children[0])
            within = {str(name), *(start.within if start else ())}
            variable = Variable(self.column(value, "place", each), document, within)
        self.variables[name] = variable

    def calculation(self, function: str, operands: list[Any]) -> int:
        uses: list[int] = []
        terms = [
            {"number": float(term)}
            if isinstance(term, Token)
            else {"input": use(uses, self.column(term, "text"))}
            for term in operands
        ]
        return self.clause("", {"function": str(function), "terms": terms}, uses)

    def content(self, tree: Any, uses: list[int]) -> dict[str, Any]:
        if isinstance(tree, Token):
            return {"text": unescape(tree.strip(), {"&quot;": '"', "&apos;": "'"})}
        if tree.data == "element":
            start, *children, end = tree.children
            if start[1:] != end[2:]:
                raise BadRequest(end, f"{start} is closed by {end}")
            parts = [self.content(child, uses) for child in children]
            return {"tag": tag(start, start[1:-1]), "children": parts}
        if self.document(tree) == self.incoming:
            return self.xpath(tree, uses)
        return {"input": use(uses, self.column(tree, "xml"))}

    def change(self, target: Token, tree: Any) -> None:
        if self.variable(target).document != self.incoming:
            raise BadRequest(target, f"UPDATE needs elements of {self.incoming}; {target} has none")
        uses: list[int] = []
        action: dict[str, Any] = {"kind": str(tree.data)}
        subject = tree.children[0]
        if tree.data == "insert":
            action["path"] = {"xpath": "$v0", "root": use(uses, self.variable(target).column)}
            action["content"] = self.content(subject, uses)
        else:
            root = subject.children[0]
            inside = root.type == "VARIABLE" and target in self.variable(root).within
            if not inside or not self.holds_elements(subject):
                raise BadRequest(root, f"{tree.data.upper()} needs elements reached from {target}")
            action["path"] = self.xpath(subject, uses)
        if tree.data == "rename":
            action["name"] = tag(tree.children[1], tree.children[1].strip("'\""))
        self.operations.append({"action": action, "uses": uses})


def use(uses: list[int], column: int) -> int:
    uses.append(column)
    return len(uses) - 1


def tag(where: Token, name: str) -> str:
    try:
        etree.Element("{}" + name)
    except ValueError:
        raise BadRequest(where, f"{where} is not a name for an element") from None
    return name


def check_predicate(where: ParseTree, predicate: str, inputs: int) -> None:
    """Tries a predicate on an empty element, which finds bad syntax and unknown functions."""
    empty: dict[str, Any] = {f"v{n}": [] for n in range(inputs)}
    try:
        etree.Element("probe").xpath("self::*" + predicate, **empty)
    except etree.XPathError as error:
        raise BadRequest(where, f"the predicate is not XPath 1.0: {error}") from None


def compile_request(name: str, text: str, incoming: str, static: list[str]) -> dict[str, Any]:
    compiler = Compiler(incoming, static)
    try:
        compiler.request(parse(text))
    except BadRequest as error:
        raise ValueError(f"{name}, {error}") from None
    return {"clauses": compiler.clauses, "operations": compiler.operations}
