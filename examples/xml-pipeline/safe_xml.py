"""Parses XML without letting it name a file or an address."""

from __future__ import annotations

from lxml import etree


def parse(document: str | bytes) -> etree._Element:
    # A string is decoded already, whatever its declaration says.
    encoding = "utf-8" if isinstance(document, str) else None
    data = document.encode() if isinstance(document, str) else document
    parser = etree.XMLParser(encoding=encoding, resolve_entities=False, no_network=True)
    root = etree.fromstring(data, parser)
    if root.getroottree().docinfo.internalDTD is not None:
        raise ValueError("a DOCTYPE is not allowed")
    return root
