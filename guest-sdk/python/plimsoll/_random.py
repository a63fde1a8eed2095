"""Seeds anew, for each instance, the generators that were made while the component was built."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Those that the author gave no seed, by their ids.
_unseeded: dict[int, random.Random] = {}


@contextmanager
def noting_generators() -> Iterator[None]:
    original = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            _unseeded[id(self)] = self
        else:
            _unseeded.pop(id(self), None)
        original(self, a, version)

    setattr(random.Random, "seed", seed)  # noqa: B010
    try:
        yield
    finally:
        setattr(random.Random, "seed", original)  # noqa: B010


def seed_generators(seed: bytes) -> None:
    """componentize-py itself seeds the functions of the module `random`."""
    for index, generator in enumerate(_unseeded.values()):
        generator.seed(seed + index.to_bytes(8))
