"""Each operation that has a native kernel, on each shape with an extent of zero."""

import itertools
from functools import partial

import numpy as np
import pytest

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
from jax import lax
from jax.lax import linalg
from tests.support import assert_close, random_array


def eye(a, rows, columns):
    return np.broadcast_to(np.eye(rows, columns, dtype=a.dtype), (len(a), rows, columns))


def count(a, size):
    return np.broadcast_to(np.arange(size, dtype="int32"), (len(a), size))


def vectors(a, size, dtype=None):
    return np.zeros((len(a), max(size, 0)), dtype or a.dtype)


def lu(a):
    return [a, vectors(a, min(a.shape[1:]), "int32"), count(a, a.shape[1])]


def eig(a):
    return [vectors(a, a.shape[1], "complex64"), a.astype("complex64"), a.astype("complex64")]


def tridiagonal(a):
    n = a.shape[1]
    return [a, vectors(a, n, "float32"), vectors(a, n - 1, "float32"), vectors(a, n - 1)]


def last(*operands):
    return operands[-1]


def like_numpy(path, shapes, **options):
    def find(module):
        for name in path.split("."):
            module = getattr(module, name)
        return partial(module, **options)

    return find(jnp), shapes, find(np)


def cropped(multiply):
    """There are no more reflectors than rows and columns."""
    return lambda a, taus, *rest: multiply(a, taus[:, : min(a.shape[1:])], *rest)


def convolve(x, w):
    return lax.conv_general_dilated(x[..., None], w[..., None], (1, 1), "SAME")[..., 0]


# The function, a letter for each axis of each operand, and what it must give.
LINEAR_ALGEBRA = {
    "cholesky": (linalg.cholesky, "bnn", last),
    "lu": (linalg.lu, "bmn", lu),
    "pivots": (
        lambda a: linalg.lu_pivots_to_permutation(a.real.astype("int32"), a.shape[1] + 2),
        "bn",
        lambda a: count(a, a.shape[1] + 2),
    ),
    "det": like_numpy("linalg.det", "bnn"),
    "slogdet": like_numpy("linalg.slogdet", "bnn"),
    "inv": (jnp.linalg.inv, "bnn", last),
    "solve": (jnp.linalg.solve, "bnn bnk", last),
    "transposed solve": (lambda a, b: jsl.lu_solve(jsl.lu_factor(a), b, 1), "bnn bnk", last),
    "left triangular_solve": (partial(linalg.triangular_solve, left_side=True), "bnn bnk", last),
    "right triangular_solve": (linalg.triangular_solve, "bnn bkn", last),
    "tridiagonal_solve": (linalg.tridiagonal_solve, "bn bn bn bnk", last),
    "qr": like_numpy("linalg.qr", "bmn"),
    "complete qr": like_numpy("linalg.qr", "bmn", mode="complete"),
    "pivoted qr": (
        partial(linalg.qr, pivoting=True),
        "bmn",
        lambda a: [eye(a, a.shape[1], a.shape[1]), a, count(a, a.shape[2])],
    ),
    "householder_product": (
        linalg.householder_product,
        "bnn b0",
        lambda a, _: eye(a, *a.shape[1:]),
    ),
    "left ormqr": (cropped(linalg.ormqr), "bmk bk bmn", last),
    "right ormqr": (cropped(partial(linalg.ormqr, left=False)), "bnk bk bmn", last),
    "svd": like_numpy("linalg.svd", "bmn"),
    "thin svd": like_numpy("linalg.svd", "bmn", full_matrices=False),
    "singular values": like_numpy("linalg.svd", "bmn", compute_uv=False),
    "pinv": like_numpy("linalg.pinv", "bmn"),
    "eigh": like_numpy("linalg.eigh", "bnn"),
    "eigvalsh": like_numpy("linalg.eigvalsh", "bnn"),
    "eigh_tridiagonal": (
        jax.vmap(lambda d: jsl.eigh_tridiagonal(d.real, d.real[1:], eigvals_only=True)),
        "0n",
        lambda d: d.real,
    ),
    "eig": (linalg.eig, "bnn", eig),
    "schur": (linalg.schur, "bnn", lambda a: [a, a]),
    "sorted schur": (
        partial(linalg.schur, sort_eig_vals=True, select_callable=lambda x: x.real > 0),
        "bnn",
        lambda a: [a, a],
    ),
    "hessenberg": (linalg.hessenberg, "bnn", lambda a: [a, vectors(a, a.shape[1] - 1)]),
    "tridiagonal": (linalg.tridiagonal, "0nn", tridiagonal),
    "sqrtm": (jax.vmap(jsl.sqrtm), "bnn", lambda a: a.astype("complex64")),
    "solve_sylvester": (jax.vmap(jsl.solve_sylvester), "bmm bnn bmn", last),
    "fft": like_numpy("fft.fft", "bmn", n=4),
    "ifft2": like_numpy("fft.ifft2", "bmn", s=(2, 4)),
    "irfft": (partial(jnp.fft.irfft, n=4), "bn", lambda a: vectors(a, 4, "float32")),
    "fft of no points": (
        lambda a: lax.fft(a.astype("complex64"), "fft", a.shape[1:]),
        "bmn",
        lambda a: a.astype("complex64"),
    ),
    "matmul": like_numpy("matmul", "bmk bkn"),
    "norm": like_numpy("linalg.norm", "bn", axis=1),
}

OTHERS = {
    "rfft": like_numpy("fft.rfft", "bmn", n=4),
    "sort": like_numpy("sort", "bn"),
    "argsort": like_numpy("argsort", "bn"),
    "searchsorted": like_numpy("searchsorted", "n bk"),
    "cumsum": like_numpy("cumsum", "bmn", axis=1),
    "sum": like_numpy("sum", "bmn", axis=1),
    "argmax": like_numpy("argmax", "b3n", axis=1),
    "median": (partial(jnp.median, axis=1), "b3n", lambda x: x[:, 0]),
    "sin": like_numpy("sin", "bn"),
    "transpose": like_numpy("transpose", "bmn"),
    "where": (lambda x: jnp.where(x > 0, x, 1), "bn", last),
    "rows added to": (
        lambda x, y: jnp.asarray(x).at[jnp.zeros(len(y), int)].add(y),
        "3n kn",
        lambda x, _: x,
    ),
    "convolution": (convolve, "bkn mk3", lambda x, w: np.zeros((len(x), len(w), x.shape[2]), "f")),
    "convolution's gradients": (
        jax.grad(lambda x, w: convolve(x, w).sum(), (0, 1)),
        "bkn mk3",
        lambda x, w: [0 * x, 0 * w],
    ),
    "random numbers": (
        lambda x: jax.vmap(lambda key: jax.random.normal(key, x.shape[1:]))(
            jax.random.split(jax.random.key(0), len(x))
        ),
        "bn",
        last,
    ),
}


def operand_lists(shapes, dtype):
    """Small matrices have loops of their own, and those of order 14 go to LAPACK."""
    letters = sorted(filter(str.isalpha, set(shapes)))
    found = {}
    for size, extents in itertools.product((3, 14), itertools.product((0, 1), repeat=len(letters))):
        chosen = {letter: size * extent for letter, extent in zip(letters, extents, strict=True)}
        if "0" in shapes[0] and not all(extents):
            continue  # These functions refuse an empty matrix.
        each = [tuple(chosen[x] if x in chosen else int(x) for x in s) for s in shapes.split()]
        if any(0 in shape for shape in each):
            found[tuple(each)] = [random_array(shape, dtype) for shape in each]
    return list(found.values())


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *itertools.product(LINEAR_ALGEBRA, ["float32", "complex64"]),
        *((x, "float32") for x in OTHERS),
    ],
)
def test_empty_operands(name, dtype):
    function, shapes, reference = (LINEAR_ALGEBRA | OTHERS)[name]
    lists = operand_lists(shapes, dtype)
    assert lists

    def on_each(function, lists):
        return [jax.tree.leaves(function(*operands)) for operands in lists]

    want = on_each(reference, lists)
    assert_close(on_each(function, lists), want)
    assert_close(jax.jit(partial(on_each, function))(lists), want)
