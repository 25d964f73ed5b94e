"""The few primitives of sparse arrays. Most of their operations are written in terms of others."""

import functools

import numpy as np

from jax._src.sparse.capacity import check_count_p
from jax._src.sparse.matrix_products import sparse_product_p
from jax._src.sparse.solving import sparse_solve_p
from jax.experimental import sparse
from tests.samples import EVERY, add, index

add("todense", sparse.todense, [(2, 3)], EVERY)
add("check_count", functools.partial(check_count_p.bind, function="f", nse=1000), [(2,)], ["int32"])

PATTERN = [index(0, 2, 2, 1), index(1, 0, 3, 1), np.array([True, True, False, True])]
STACKED = [np.stack([x, x[::-1]]) for x in PATTERN]

for transposed, operands in [
    (False, [(4,), *PATTERN, (4, 2)]),
    (True, [(2, 4), *STACKED, (2, 3, 2)]),
    (False, [(2, 4), *STACKED, (4, 1)]),
]:
    product = functools.partial(sparse_product_p.bind, shape=(3, 4), transposed=transposed)
    add("sparse_product", product, operands, ["float32", "complex64"])

add(
    "sparse_solve",
    functools.partial(sparse_solve_p.bind, transposed=True, tol=1e-6, reorder=1),
    [(2,), index(0, 1), index(1, 0), np.ones(2, bool), (2,)],
    ["float32"],
    low=1.0,
    differentiable=False,
)
