"""The Python stage: ISO dates, upper-case product codes, single spaces."""

from datetime import datetime

from lxml import etree
from safe_xml import parse


def tidy(xml: str) -> str:
    root = parse(xml)
    for order in root.iter("order"):
        written = order.get("date", "")
        try:
            order.set("date", datetime.strptime(written, "%d/%m/%Y").date().isoformat())
        except ValueError:
            raise ValueError(f"order {order.get('id')}: {written!r} is not a date") from None
    for line in root.iter("line"):
        line.set("code", line.get("code", "").upper())
    for element in root.iter("buyer", "line"):
        element.text = " ".join((element.text or "").split())
    return etree.tostring(root, encoding="unicode")
