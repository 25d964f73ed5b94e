"""Thousands of different programs.

This file's name keeps pytest from collecting it unasked.
"""

import jax
from tests.stress.support import resident_bytes


def test_memory_is_flat_once_the_cache_of_executables_is_full():
    sizes = []
    for i in range(3001):
        assert jax.jit(lambda x, i=i: x + i)(1) == i + 1
        if i in (0, 1500, 3000):
            sizes.append(resident_bytes())
    print([f"{size / 1e6:.0f} MB" for size in sizes])
    assert sizes[2] - sizes[1] < 2e6
