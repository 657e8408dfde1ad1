"""Finds and seeds the generators of `random` and of NumPy.

A seeder takes a call's seed, and sets one generator from that seed and a base. The base is drawn
from the generator when loading ends, so it is the same in every host if the program seeded it.
"""

from __future__ import annotations

import os
import sys

# Importing typing would slow the start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Seeder = Callable[[bytes], None]

MOST_SEQUENCES = 1000


def mixer(base: bytes) -> Callable[[bytes], bytes]:
    """Return a function from a call's seed to 256 bits that depend on `base` too."""
    from hashlib import blake2s

    return lambda seed: blake2s(base + seed).digest()


def python_seeder(generator: Any, base: bytes = b"") -> Seeder:
    # The methods in C, since a subclass may have replaced the others.
    native = sys.modules["_random"].Random
    mix = mixer(base or native.getrandbits(generator, 256).to_bytes(32, "little"))

    def seed_python(seed: bytes) -> None:
        native.seed(generator, int.from_bytes(mix(seed), "little"))
        generator.gauss_next = None

    return seed_python


def bit_generator_seeder(bits: Any, base: bytes = b"", is_legacy: bool = False) -> Seeder:
    """Seed a NumPy bit generator. One that `is_legacy` belongs to a RandomState."""
    numpy, library = sys.modules["numpy"], sys.modules["numpy.random"]
    mix = mixer(base or bits.random_raw(8).astype("<u8").tobytes())
    state = bits.state

    def seed_pcg(seed: bytes) -> None:
        state["state"]["state"] = int.from_bytes(mix(seed)[:16], "little")
        state["has_uint32"] = 0
        bits.state = state

    def seed_legacy(seed: bytes) -> None:
        bits._legacy_seeding(numpy.frombuffer(mix(seed), "<u4"))

    def seed_any(seed: bytes) -> None:
        bits.state = type(bits)(int.from_bytes(mix(seed), "little")).state

    # The two usual bit generators can be seeded in place, which is ten times quicker.
    if type(bits) is library.PCG64:
        return seed_pcg
    return seed_legacy if is_legacy and type(bits) is library.MT19937 else seed_any


def random_state_seeder(generator: Any, base: bytes = b"") -> Seeder:
    bits = generator._bit_generator
    seed_bits = bit_generator_seeder(bits, base, is_legacy=True)
    attach = sys.modules["numpy.random"].RandomState.__init__

    def seed_random_state(seed: bytes) -> None:
        seed_bits(seed)
        # This drops a normal deviate that an earlier call left over.
        attach(generator, bits)

    return seed_random_state


def sequence_seeder(sequence: Any) -> Seeder:
    """Give a SeedSequence other children in each call. As a seed, it stays what it was."""
    fields = (sequence.entropy, sequence.n_children_spawned, sequence.pool, sequence.pool_size)
    key = sequence.spawn_key
    return lambda seed: sequence.__setstate__((*fields, (*key, int.from_bytes(seed, "little"))))


class GlobalGenerator:
    """The generator behind a library's functions.

    The system seeds it differently in each host, so it is left alone until the program seeds it.
    """

    def __init__(self, generator: Any, make_seeder: Callable[[Any, bytes], Seeder]) -> None:
        self.generator, self.make_seeder = generator, make_seeder
        self.seeder: Seeder | None = None
        # Whether the seeder's base comes from a seed that was set while loading.
        self.is_repeatable = False
        # Whether the current call, or the code now loading, has set a seed.
        self.was_seeded = False
        # The state of a call that has seeded numbers, and its `was_seeded`, while it imports.
        self.suspended: tuple[Any, bool] | None = None

    def watch(self, name: str, module: Any, *others: Any) -> None:
        """Note each use of the function `name`, which `others` hold too."""
        plain = getattr(module, name)

        def noting(*arguments: Any, **named: Any) -> Any:
            self.was_seeded = True
            return plain(*arguments, **named)

        # With these, pickle finds the function, and help() describes it.
        noting.__module__, noting.__doc__ = module.__name__, plain.__doc__
        noting.__name__ = noting.__qualname__ = name
        for owner in (module, *others):
            setattr(owner, name, noting)

    def is_seeded(self) -> bool:
        return self.was_seeded

    def save(self) -> Any:
        return self.generator.getstate()

    def restore(self, state: Any) -> None:
        self.generator.setstate(state)

    def end_loading(self) -> None:
        if self.is_seeded():
            self.seeder, self.is_repeatable = self.make_seeder(self.generator, b""), True

    def begin_call(self, seed: bytes) -> None:
        if self.is_repeatable or self.is_seeded():
            if self.seeder is None:
                self.seeder = self.make_seeder(self.generator, os.urandom(32))
            self.seeder(seed)
            self.was_seeded = False

    def suspend_call(self, module: bytes) -> None:
        if self.is_repeatable or self.is_seeded():
            self.suspended = self.save(), self.was_seeded
            self.begin_call(module)

    def resume_call(self, seed: bytes) -> None:
        suspended, self.suspended = self.suspended, None
        # Only the first seed can be the base, since other hosts may never import this module.
        if self.was_seeded and not self.is_repeatable:
            self.end_loading()
            self.begin_call(seed)
            if suspended and not suspended[1]:
                return
        if suspended:
            self.restore(suspended[0])
            self.was_seeded = suspended[1]


class NumpyGlobalGenerator(GlobalGenerator):
    def is_seeded(self) -> bool:
        # SciPy and scikit-learn hand out the generator itself, whose `seed` drops the sequence.
        return self.was_seeded or self.generator._bit_generator._seed_seq is None

    def save(self) -> Any:
        return self.generator._bit_generator, self.generator.get_state(legacy=False)

    def restore(self, state: Any) -> None:
        self.generator.__init__(state[0])
        self.generator.set_state(state[1])


def global_generator(name: str) -> GlobalGenerator | None:
    """Watch the library `random` or `numpy.random`, unless it is a module of the user's."""
    module = sys.modules[name]
    if hasattr(module, "_inst"):
        found = GlobalGenerator(module._inst, python_seeder)
        for function in ("seed", "setstate"):
            found.watch(function, module, module._inst)
        return found
    if hasattr(module, "mtrand"):
        found = NumpyGlobalGenerator(module.mtrand._rand, random_state_seeder)
        for function in ("seed", "set_state", "set_bit_generator"):
            if hasattr(module, function):
                found.watch(function, module, module.mtrand)
        return found
    return None


def with_subclasses(kind: type) -> set[type]:
    return {kind}.union(*map(with_subclasses, type.__subclasses__(kind)))


def seeders_among(objects: list[Any], known: list[GlobalGenerator]) -> list[Seeder]:
    """Return seeders for the generators among `objects`, other than the global ones."""
    skipped = {id(each.generator) for each in known}

    def instances(kinds: set[type]) -> list[Any]:
        return [each for each in objects if type(each) in kinds and id(each) not in skipped]

    python: set[type] = set()
    legacy: set[type] = set()
    bit_generators: set[type] = set()
    sequences: set[type] = set()
    for source in known:
        if isinstance(source, NumpyGlobalGenerator):
            library, bits = sys.modules["numpy.random"], source.generator._bit_generator
            skipped |= {id(bits), id(bits._seed_seq)}
            legacy = with_subclasses(library.RandomState)
            bit_generators = with_subclasses(library.BitGenerator)
            sequences = {library.SeedSequence}
        else:
            library = sys.modules["random"]
            python = with_subclasses(library.Random) - with_subclasses(library.SystemRandom)
    objects = instances(python | legacy | bit_generators | sequences)

    seeders = [python_seeder(each) for each in instances(python)]
    for each in instances(legacy):
        seeders.append(random_state_seeder(each))
        skipped |= {id(each._bit_generator), id(each._bit_generator._seed_seq)}
    owned = set()
    for bits in instances(bit_generators):
        seeders.append(bit_generator_seeder(bits))
        owned.add(id(bits._seed_seq))
    spawning = instances(sequences)
    # So many spawned sequences are seeds that each wait for one call, and would slow every call.
    if len(spawning) > MOST_SEQUENCES:
        spawning = [each for each in spawning if id(each) in owned or not each.spawn_key]
    return seeders + [sequence_seeder(each) for each in spawning]
