"""Repeats a failed call of a Python stage, to give its message as a value."""

from __future__ import annotations

from typing import Callable

from parts import scatter
from tidy import tidy
from xslt import xslt

STAGES: dict[str, Callable[..., object]] = {"scatter": scatter, "tidy": tidy, "xslt": xslt}


def why(stage: str, arguments: list[object]) -> str:
    try:
        STAGES[stage](*arguments)
    except Exception as error:
        return str(error)
    return "it did not fail a second time"
