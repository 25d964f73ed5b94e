"""The rules for platforms without our kernels, compiled for the CPU in their place."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jax._src.xla.passes.products import symmetrized
from jax.lax import linalg
from tests.linalg.support import (
    adjoint,
    assert_near,
    assert_orthonormal_columns,
    normal,
    positive_definite,
)


@pytest.fixture
def portably(x64):
    def run(function, *arguments):
        lowered = jax.jit(function).trace(*arguments).lower(lowering_platforms=["portable"])
        assert "javelin_" not in lowered.as_text()
        return jax.tree.map(np.asarray, lowered.compile()(*arguments))

    return run


def test_direct_methods_agree_with_the_kernels(portably):
    def run(a, positive):
        bands = a[:, 0], a[:, 1], a[:, 2]
        return (
            linalg.cholesky(positive),
            jnp.linalg.solve(a, positive),
            jnp.linalg.det(a),
            linalg.triangular_solve(positive, a, lower=True, transpose_a=True),
            linalg.qr(a[..., :4], pivoting=True),
            linalg.tridiagonal_solve(*bands, positive, perturb_singular=True),
            jnp.fft.irfft2(jnp.fft.fft(a) * jnp.fft.rfft(a.real)[..., :1], (6, 5)),
            jnp.fft.ifft(a),
        )

    arguments = normal((2, 6, 6), "complex128"), positive_definite((2, 6, 6), "complex128")
    assert_near(portably(run, *arguments), run(*arguments), 1000)


@pytest.mark.parametrize("lengths", [(1,), (2,), (7,), (8,), (1, 4), (4, 5), (3, 4, 6)])
def test_an_inverse_real_transform_is_given_the_spectrum_of_a_real_array(portably, lengths):
    x = normal((2, *lengths[:-1], lengths[-1] // 2 + 1), "complex128")
    axes = range(-len(lengths), 0)
    real = np.fft.irfftn(x, lengths, axes)
    assert_near(symmetrized(jnp.asarray(x), lengths=lengths), np.fft.rfftn(real, axes=axes))
    assert_near(portably(lambda x: jnp.fft.irfftn(x, lengths), x), real)


def hard_matrices(shape, dtype):
    a = normal(shape, dtype)
    low_rank = a[:, :2] @ a[:2]
    return np.stack([a, 1e-20 * a, low_rank, 0 * a, np.eye(*shape, dtype=dtype), np.nan * a])


@pytest.mark.parametrize(("n", "dtype"), [(2, "float64"), (7, "complex128"), (24, "float32")])
def test_eigh(portably, n, dtype):
    stack = hard_matrices((n, n), dtype)
    *finite, spoiled = zip(stack, *portably(jnp.linalg.eigh, stack), strict=True)
    for a, values, vectors in finite:
        hermitian = (a + adjoint(a)) / 2
        assert_orthonormal_columns(vectors)
        assert_near(
            (values, vectors * values @ adjoint(vectors)),
            (np.linalg.eigvalsh(hermitian), hermitian),
        )
    assert all(np.isnan(x).all() for x in spoiled)


@pytest.mark.parametrize(("shape", "dtype"), [((5, 8), "complex128"), ((30, 20), "float32")])
def test_svd(portably, shape, dtype):
    stack, k = hard_matrices(shape, dtype), min(shape)
    *finite, spoiled = zip(stack, *portably(jnp.linalg.svd, stack), strict=True)
    for a, u, s, vh in finite:
        assert_orthonormal_columns(u)
        assert_orthonormal_columns(vh)
        assert_near((s, u[:, :k] * s @ vh[:k]), (np.linalg.svdvals(a), a))
    assert all(np.isnan(x).all() for x in spoiled)


def test_values_alone(portably):
    def run(a):
        bands = a[0], a[1, 1:]
        return jnp.linalg.svdvals(a), jax.scipy.linalg.eigh_tridiagonal(*bands, eigvals_only=True)

    assert_near(portably(run, normal((2, 3))), run(normal((2, 3))))
