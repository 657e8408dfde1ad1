"""Divides a document between its root's children, and puts it together again."""

from __future__ import annotations

from lxml import etree
from safe_xml import parse


def scatter(document: str | bytes, size: int) -> list[str]:
    """At least one document, each with a copy of the root and up to `size` of its children."""
    root = parse(document)
    children = root.findall("*")
    parts = []
    for start in range(0, max(len(children), 1), size):
        part = root.makeelement(root.tag, root.attrib, root.nsmap)
        part.extend(children[start : start + size])
        parts.append(etree.tostring(part, encoding="unicode"))
    return parts


def assemble(parts: list[str]) -> str:
    whole = parse(parts[0])
    for part in parts[1:]:
        whole.extend(parse(part))
    return etree.tostring(whole, encoding="unicode")
