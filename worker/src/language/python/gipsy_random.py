"""Gives each call random numbers of its own, as docs/random-numbers.md describes.

This module decides when generators are found and seeded. gipsy_generators.py knows how, and is
imported only if the program imports `random` or `numpy.random`.
"""

from __future__ import annotations

import gc
import sys
from _thread import get_ident

# Importing typing would slow every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from gipsy_generators import GlobalGenerator, Seeder

LIBRARIES = ("random", "numpy.random")


class Randomness:
    """The generators that outlive a call. Make it before the program loads."""

    def __init__(self) -> None:
        self.globals: list[GlobalGenerator] = []
        self.seeders: list[Seeder] = []
        self.call_seed = b""
        self.thread = get_ident()
        self.is_loading = True
        for name in LIBRARIES:
            if name in sys.modules:
                self.add_library(name)
        self.intercept_imports()
        # The collector does not list frozen objects, so freezing would hide generators.
        self.freeze = gc.freeze
        gc.freeze = lambda: None if self.is_loading else self.freeze()

    def intercept_imports(self) -> None:
        """Wrap the function that runs a module's top level. Python has no public hook for that."""
        importer: Any = sys.modules["_frozen_importlib"]
        plain = importer._load_unlocked

        def load(spec: ModuleSpec) -> ModuleType:
            is_late = not self.is_loading and get_ident() == self.thread
            finish = self.begin_late_import(spec.name) if is_late else None
            try:
                module: ModuleType = plain(spec)
                if spec.name in LIBRARIES:
                    self.add_library(spec.name)
                return module
            finally:
                if finish:
                    finish()

        # Tracebacks and warnings pass over the frames that have the importer's file name.
        load.__code__ = load.__code__.replace(co_filename=plain.__code__.co_filename)
        importer._load_unlocked = load

    def add_library(self, name: str) -> None:
        from gipsy_generators import global_generator

        if generator := global_generator(name):
            self.globals.append(generator)

    def end_loading(self) -> None:
        self.is_loading = False
        for generator in self.globals:
            generator.end_loading()
        self.seeders = self.find_seeders()

    def find_seeders(self) -> list[Seeder]:
        if not self.globals:
            return []
        from gipsy_generators import seeders_among

        return seeders_among(gc.get_objects(), self.globals)

    def begin_call(self) -> None:
        """Seed the generators from `call_seed`. There are none unless `globals` has some."""
        seed = self.call_seed
        for generator in self.globals:
            generator.begin_call(seed)
        for seeder in self.seeders:
            seeder(seed)

    def begin_late_import(self, name: str) -> Callable[[], None]:
        """Set the call aside while it imports a module, and return what resumes it.

        Only the first such call in each host runs the module's top level, so nothing that the
        module draws or seeds there may depend on the call, or change the call's own numbers.
        """
        self.is_loading = True
        for generator in self.globals:
            generator.suspend_call(name.encode(errors="replace"))
        # The collector now lists only new objects, which leaves out the call's own generators.
        self.freeze()

        def finish() -> None:
            try:
                seeders = self.find_seeders()
            finally:
                gc.unfreeze()
                self.is_loading = False
            for generator in self.globals:
                generator.resume_call(self.call_seed)
            for seeder in seeders:
                seeder(self.call_seed)
            self.seeders += seeders

        return finish
