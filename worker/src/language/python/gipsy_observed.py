"""Helps the store's observer, which sees only the paths that a host gives to the system.

Imports ask for each file by name, and looking up an environment variable touches a path that names
the variable.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery

# Importing typing would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

VARIABLES = b"/gipsy-variable/"


class FolderNames:
    """Answers like the set of a folder's names, but never lists the folder."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def __contains__(self, name: str) -> bool:
        return os.path.lexists(os.path.join(self.folder, name))


class ProbingFinder(machinery.FileFinder):
    """Finds modules so that an unrelated file in a folder of `sys.path` is never seen."""

    def _fill_cache(self) -> None:
        self._path_cache = FolderNames(self.path)


def probe_for_imports() -> None:
    hook = ProbingFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.clear()


def report_lookups(environment: Any) -> None:
    """Make `os.environ` or `os.environb` report each name that is looked up, but not a copy."""
    plain = object.__new__(type(environment))
    plain.__dict__ = environment.__dict__
    reported: set[bytes] = set()
    # `dict(os.environ)` looks up the very objects that `keys()` gave, which tells it from a lookup.
    listed: dict[Any, Any] = {}

    class Keys(type(plain.keys())):  # type: ignore[misc]
        def __iter__(self) -> Iterator[Any]:
            for name in plain:
                # Python has only one object for each single letter.
                if len(name) > 1 or not name.isalpha():
                    listed[name] = name
                yield name

    class Reporting(type(plain)):  # type: ignore[misc]
        items, values, copy = plain.items, plain.values, plain.copy

        def keys(self) -> Keys:
            return Keys(self)

        def __getitem__(self, name: Any) -> Any:
            encoded = plain.encodekey(name)
            if encoded not in reported and listed.get(name) is not name and b"\0" not in encoded:
                reported.add(encoded)
                os.access(VARIABLES + encoded, os.F_OK)
            return plain[name]

    environment.__class__ = Reporting


def install() -> None:
    probe_for_imports()
    report_lookups(os.environ)
    report_lookups(os.environb)
