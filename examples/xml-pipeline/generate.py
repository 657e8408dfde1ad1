"""Writes seeded files of orders: inbox/, where a few have faults, and mended/, where none has.

Usage: generate.py DOCUMENTS ORDERS_IN_THE_LARGE_ONE
"""

from __future__ import annotations

import random
import sys
import xml.etree.ElementTree as ET
from datetime import date, timedelta
from pathlib import Path

GOODS = ["hex bolt", "washer  <8 mm>", 'pipe, 2" bore', "crème  paint", " nut & screw", "hinge "]
TRADES = ["Tools & Dies", "Café  Supplies", " Joinery", "Boatyard"]
LARGE, LATIN_1, EMPTY = 0, 1, 2
# The document, and the element and attribute that are spoilt in its middle order.
BAD_VALUES = {
    3: (".", "date", "30/02/2026"),
    5: ("line", "quantity", "a dozen"),
    LARGE: ("line", "price", "12,50"),
}
NO_BUYER, CUT_SHORT, HAS_DOCTYPE = 7, 9, 11


def orders(rng: random.Random, number: int, count: int) -> ET.Element:
    root = ET.Element("orders", seller=f"Depot {number}")
    for index in range(count):
        day = date(2026, 1, 1) + timedelta(rng.randrange(365))
        order = ET.SubElement(root, "order", id=f"{number}-{index}", date=f"{day:%d/%m/%Y}")
        ET.SubElement(order, "buyer").text = f"{rng.choice(TRADES)} {rng.randrange(1000)}"
        for _ in range(rng.randint(1, 8)):
            line = ET.SubElement(order, "line", code=f"ab-{rng.randrange(10_000)}")
            line.set("quantity", str(rng.randint(1, 40)))
            line.set("price", f"{rng.randrange(200)}.{rng.randrange(100):02}")
            line.text = rng.choice(GOODS)
    return root


def written(number: int, root: ET.Element) -> bytes:
    data: bytes = ET.tostring(root, encoding="iso-8859-1" if number == LATIN_1 else "utf-8")
    return data


def spoilt(number: int, root: ET.Element) -> bytes:
    if number in BAD_VALUES:
        path, attribute, value = BAD_VALUES[number]
        root[len(root) // 2].findall(path)[0].set(attribute, value)
    elif number == NO_BUYER:
        del root[-1][0]
    elif number == CUT_SHORT:
        return written(number, root)[:-20]
    elif number == HAS_DOCTYPE:
        return b'<!DOCTYPE orders [<!ENTITY terms SYSTEM "terms.txt">]>' + written(number, root)
    return written(number, root)


def main(documents: int, large: int) -> None:
    rng = random.Random(1)
    Path("inbox").mkdir()
    Path("mended").mkdir()
    for number in range(documents):
        root = orders(rng, number, {LARGE: large, EMPTY: 0}.get(number, rng.randint(5, 60)))
        name = f"orders-{number:04}.xml"
        Path("mended", name).write_bytes(written(number, root))
        Path("inbox", name).write_bytes(spoilt(number, root))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
