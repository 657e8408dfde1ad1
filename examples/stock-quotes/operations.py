"""What the workers do to documents. Every procedure is a function of its arguments alone.

A cell of the table of bindings is a list of items. An item is an element's place in its document
(an int), an element's source (`{"xml": …}`), text or a float. A subscriber's copy of a message is
its `xml` and the `places` that its elements had on arrival, with -1 for those inserted since.
"""

from __future__ import annotations

import operator
from copy import deepcopy
from statistics import fmean
from typing import Any, Callable, Mapping

from lxml import etree
from lxml.etree import _Element as Element

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "avg": fmean,
    "sum": lambda numbers: sum(numbers, 0.0),
    "min": min,
    "max": max,
}


def read(xml: str | bytes) -> Element:
    if isinstance(xml, bytes):
        return etree.fromstring(xml)
    return etree.fromstring(xml.encode(), etree.XMLParser(encoding="utf-8"))


def write(element: Element) -> str:
    return etree.tostring(element, encoding="unicode", with_tail=False)


def find(
    root: Element, elements: Mapping[int, Element], path: dict[str, Any], cells: list[list[Any]]
) -> list[Any]:
    """Runs a compiled path. Text is given to XPath as nodes, so that `=` means "any of these"."""
    variables: dict[str, Any] = {}
    for n, cell in enumerate(cells):
        if n == path["root"]:
            variables[f"v{n}"] = [elements[place] for place in cell if place in elements]
        elif cell and isinstance(cell[0], float):
            variables[f"v{n}"] = cell[0]
        else:
            variables[f"v{n}"] = [text_node(item) for item in cell if isinstance(item, str)]
    found = root.xpath(path["xpath"], smart_strings=False, **variables)
    return list(found)


def text_node(text: str) -> Element:
    node = etree.Element("text")
    node.text = text
    return node


def select(xml: str | bytes, query: dict[str, Any], rows: list[Any]) -> list[list[Any]]:
    """A path's results in a document, for each row of inputs."""
    root = read(xml)
    elements = dict(enumerate(root.iter("*")))
    places = {element: place for place, element in elements.items()}
    forms: dict[str, Callable[[Element], Any]] = {
        "place": places.__getitem__,
        "text": lambda element: str(element.xpath("string()")),
        "xml": lambda element: {"xml": write(element)},
    }
    form = forms[query["form"]]
    return [
        [item if isinstance(item, str) else form(item) for item in find(root, elements, query, row)]
        for row in rows
    ]


def look_up(xml: str | bytes, query: dict[str, Any], key: list[Any]) -> list[Any]:
    """A path's results in a static document, for one row of inputs."""
    return select(xml, query, [key])[0]


def calculate(query: dict[str, Any], rows: list[Any]) -> list[list[float]]:
    """A LET's arithmetic, for each row of inputs. A missing operand gives an empty cell."""
    function = query["function"]
    results = []
    for row in rows:
        terms = [
            [term["number"]] if "number" in term else [float(item) for item in row[term["input"]]]
            for term in query["terms"]
        ]
        numbers = [number for term in terms for number in term]
        if function in AGGREGATES:
            results.append([AGGREGATES[function](numbers)] if numbers or function == "sum" else [])
        elif any(len(term) > 1 for term in terms):
            raise ValueError(f"an operand of {function} has several values")
        else:
            results.append([ARITHMETIC[function](*numbers)] if all(terms) else [])
    return results


def extend(rows: list[Any], cells: list[list[Any]], each: bool) -> list[Any]:
    """Adds a column. FOR makes a row for `each` item, and LET keeps the items together."""
    if each:
        return [[*row, [item]] for row, cell in zip(rows, cells) for item in cell]
    return [[*row, cell] for row, cell in zip(rows, cells)]


def receive(xml: str | bytes) -> dict[str, Any]:
    """A message as a copy that nothing has changed yet."""
    root = read(xml)
    return {"xml": write(root), "places": [place for place, _ in enumerate(root.iter("*"))]}


def append(parent: Element, items: list[Any]) -> None:
    for item in items:
        if isinstance(item, (str, float)):
            add_text(parent, parent[-1] if len(parent) else None, item)
        else:
            child = read(item["xml"]) if isinstance(item, dict) else deepcopy(item)
            child.tail = None
            parent.append(child)


def add_text(parent: Element, after: Element | None, item: str | float) -> None:
    text = item if isinstance(item, str) else f"{item:.12g}"
    if after is None:
        parent.text = (parent.text or "") + text
    else:
        after.tail = (after.tail or "") + text


def apply(copy: dict[str, Any], action: dict[str, Any], rows: list[Any]) -> dict[str, Any]:
    """The copy after one INSERT, RENAME, DELETE or RETURN has been done for each row of inputs."""
    root = read(copy["xml"])
    places = {element: place for element, place in zip(root.iter("*"), copy["places"])}
    elements = {place: element for element, place in places.items()}

    def build(content: dict[str, Any], row: list[Any]) -> list[Any]:
        if "tag" in content:
            element = etree.Element(content["tag"])
            append(element, [item for child in content["children"] for item in build(child, row)])
            return [element]
        if "xpath" in content:
            return find(root, elements, content, row)
        return [content["text"]] if "text" in content else list(row[content["input"]])

    if action["kind"] == "return":
        results = etree.Element("results")
        append(results, [item for row in rows for item in build(action["content"], row)])
        return {"xml": write(results), "places": []}

    for row in rows:
        targets = find(root, elements, action["path"], row)
        content = deepcopy(build(action["content"], row)) if "content" in action else []
        for target in targets:
            if action["kind"] == "insert":
                append(target, content)
            elif action["kind"] == "rename":
                target.tag = action["name"]
            else:
                parent = target.getparent()
                if parent is None:
                    raise ValueError("DELETE cannot remove the root element")
                if target.tail:
                    add_text(parent, target.getprevious(), target.tail)
                parent.remove(target)
                for gone in target.iter("*"):
                    elements.pop(places.get(gone, -1), None)
    return {"xml": write(root), "places": [places.get(element, -1) for element in root.iter("*")]}
