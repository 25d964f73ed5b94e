"""Recursive filters."""

from jax._src.scipy.signal.recursion import recursive_filter_p
from tests.samples import add

for sections, order in [(2, 2), (1, 3)]:
    rows = (2, sections, order + 1)
    add(
        "recursive_filter",
        recursive_filter_p.bind,
        [(2, 5), rows, rows, (2, sections, order)],
        ["float32", "complex64"],
        low=-0.5,
        high=0.5,
    )
