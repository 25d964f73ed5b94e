"""Eigenvalues and singular values on a GPU, against NumPy and SciPy."""

import functools

import numpy as np
import pytest
import scipy.linalg

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jax.lax import linalg
from tests.gpu.support import PLATFORM, compiled, each_dtype, faults, needs_kernels, needs_stand_in
from tests.linalg.support import (
    adjoint,
    assert_near,
    assert_orthonormal_columns,
    normal,
    well_conditioned,
)

pytestmark = [needs_kernels, pytest.mark.usefixtures("x64")]

by_qr = functools.partial(linalg.svd, algorithm=linalg.SvdAlgorithm.QR)


def check_eigh(a, values, vectors):
    hermitian = a / 2 + adjoint(a) / 2
    assert_orthonormal_columns(vectors)
    assert_near(values, np.linalg.eigvalsh(hermitian))
    assert_near(vectors * values[..., None, :] @ adjoint(vectors), hermitian)


def check_svd(a, u, s, vh):
    k = min(a.shape[-2:])
    assert_orthonormal_columns(u)
    assert_orthonormal_columns(adjoint(vh))
    assert_near(s, np.linalg.svdvals(a))
    assert_near(u[..., :k] * s[..., None, :] @ vh[..., :k, :], a)


@each_dtype
def test_eigh(dtype):
    stacks = [normal(shape, dtype) for shape in [(7, 7), (2, 3, 32, 32), (2, 33, 33)]]

    def run(stacks):
        return [(jnp.linalg.eigh(a), jnp.linalg.eigvalsh(a)) for a in stacks]

    for a, (both, alone) in zip(stacks, compiled("eigh", run, stacks), strict=True):
        check_eigh(a, *both)
        assert_near(alone, both[0])


@needs_stand_in
@pytest.mark.skipif(PLATFORM != "cuda", reason="ROCm has no such routine")
def test_a_batch_of_larger_matrices_is_one_call():
    a = normal((3, 40, 40), "float32")
    with faults() as called:
        check_eigh(a, *compiled("eigh", jnp.linalg.eigh, a))
    assert "cusolverDnXsyevBatched" in called and "cusolverDnXsyevd" not in called


def test_eigh_of_one_triangle_and_of_bands():
    a = normal((6, 6), "complex128")
    middle, beside = a.real[0], a.real[1, 1:]

    def run(a, middle, beside):
        upper = linalg.eigh(a, lower=False, symmetrize_input=False)[1]
        return upper, jax.scipy.linalg.eigh_tridiagonal(middle, beside, eigvals_only=True)

    expected = np.linalg.eigvalsh(a, "U"), scipy.linalg.eigvalsh_tridiagonal(middle, beside)
    assert_near(compiled("eigh", run, a, middle, beside), expected)


@each_dtype
@pytest.mark.parametrize(
    ("svd", "kernels", "shapes"),
    [
        (linalg.svd, "jacobi_svd svd", [(5, 8), (3, 32, 5), (2, 33, 4)]),
        (by_qr, "svd", [(2, 8, 5), (5, 8)]),
    ],
)
def test_svd(dtype, svd, kernels, shapes):
    stacks = [normal(shape, dtype) for shape in shapes]

    def run(stacks):
        return [(svd(a), svd(a, full_matrices=False), svd(a, compute_uv=False)) for a in stacks]

    for a, (full, thin, alone) in zip(stacks, compiled(kernels, run, stacks), strict=True):
        check_svd(a, *full)
        check_svd(a, *thin)
        assert_near(alone, thin[1])


def test_a_large_svd_is_not_by_jacobi():
    a = normal((1025, 3), "float32")
    check_svd(a, *compiled("svd", functools.partial(linalg.svd, full_matrices=False), a))


def test_hard_matrices_and_those_that_are_not_finite():
    a = normal((6, 6), "float32")
    finite = [1e-30 * a, 1e30 * a, a[:, :2] @ a[:2], 0 * a, np.eye(6, dtype=a.dtype)]
    stack = np.stack([*finite, np.where(np.eye(6), np.nan, a), np.inf * a])
    results = compiled(
        "eigh jacobi_svd svd", lambda a: (*jnp.linalg.eigh(a), *linalg.svd(a)), stack
    )
    for i, matrix in enumerate(finite):
        check_eigh(matrix, *[x[i] for x in results[:2]])
        check_svd(matrix, *[x[i] for x in results[2:]])
    assert all(np.isnan(x[len(finite) :]).all() for x in results)


def test_a_batch_is_cut_to_fit_the_grid():
    a = normal((70_000, 2, 2), "float64")
    pairs, triples = compiled(
        "eigh jacobi_svd svd", lambda a: (jnp.linalg.eigh(a), linalg.svd(a)), a
    )
    check_eigh(a, *pairs)
    check_svd(a, *triples)


@needs_stand_in
@pytest.mark.parametrize("shape", [(6, 6), (2, 6, 6)])
def test_an_iteration_that_does_not_converge(shape):
    a = normal(shape, "float64")
    run = jax.jit(lambda a: (*jnp.linalg.eigh(a), *linalg.svd(a)))
    with faults(diverging="gesvdj"):
        check_svd(a, *map(np.asarray, run(a)[2:]))
    with faults(diverging="solver"):
        assert all(np.isnan(np.asarray(x)).all() for x in run(a))


def test_general_eigenproblems_go_by_way_of_the_host():
    a = normal((2, 5, 5), "float64")

    def run(a):
        chosen = linalg.schur(a, sort_eig_vals=True, select_callable=lambda x: x.real > 0)
        slope = jax.grad(lambda a: jnp.linalg.eigvals(a).real.max())(a)
        return jnp.linalg.eig(a), chosen, slope

    with jax.default_device("cpu"):
        expected = jax.jit(run)(a)
    results = jax.jit(run)(a)
    assert results[2].device.platform == jnp.linalg.eigvals(a).device.platform == "gpu"
    assert_near(results, expected, 1000)


def test_functions_of_a_schur_form_go_by_way_of_the_host():
    a, c = well_conditioned((4, 4)), normal((4, 4))

    def run(a, c):
        root, change = jax.jvp(jax.scipy.linalg.sqrtm, (a,), (c,))
        x = jax.scipy.linalg.solve_sylvester(a, a.T, c)
        return root @ root, root @ change + change @ root, a @ x + x @ a.T

    assert_near(compiled("", run, a, c), (a, c, c), 1000)
