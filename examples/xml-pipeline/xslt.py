"""Makes a stage of any XSLT 1.0 stylesheet."""

from functools import lru_cache

from lxml import etree
from safe_xml import parse


@lru_cache
def compiled(stylesheet: bytes) -> etree.XSLT:
    return etree.XSLT(parse(stylesheet), access_control=etree.XSLTAccessControl.DENY_ALL)


def xslt(xml: str, stylesheet: bytes) -> str:
    return etree.tostring(compiled(stylesheet)(parse(xml)), encoding="unicode")
