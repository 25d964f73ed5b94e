"""Derivatives of the library's functions. Those of the primitives are checked on their samples."""

import math

import numpy as np
import pytest

import jax
import jax.numpy as jnp
import jax.scipy.linalg as scipy_linalg
from jax.lax import linalg
from tests.linalg.support import normal, real_and_complex, well_conditioned
from tests.support import check_derivatives, primitives_of

pytestmark = pytest.mark.usefixtures("x64")


def positive(a):
    return a @ a.conj().T


FUNCTIONS = {
    "inv": (jnp.linalg.inv, [(2, 3, 3)]),
    "solve_broadcast": (jnp.linalg.solve, [(3, 3), (2, 3, 2)]),
    "solve_positive": (
        lambda a, b: scipy_linalg.solve(positive(a), b, assume_a="pos"),
        [(3, 3), (3, 2)],
    ),
    "cho_solve": (
        lambda a, b: scipy_linalg.cho_solve(scipy_linalg.cho_factor(positive(a)), b),
        [(3, 3), (3, 1)],
    ),
    "lu_solve": (
        lambda a, b: scipy_linalg.lu_solve(scipy_linalg.lu_factor(a[::-1]), b, 2),
        [(5, 5), (5, 1)],
    ),
    "slogdet": (lambda a: tuple(jnp.linalg.slogdet(a)), [(2, 3, 3)]),
    "det_2": (jnp.linalg.det, [(2, 2, 2)]),
    "det_3": (jnp.linalg.det, [(3, 3)]),
    "det_5": (lambda a: jnp.linalg.det(a[:, ::-1]), [(2, 5, 5)]),
    "eigvalsh": (jnp.linalg.eigvalsh, [(3, 3)]),
    "eigvals": (jnp.linalg.eigvals, [(3, 3)]),
    "nuclear_norm": (lambda a: jnp.linalg.norm(a, "nuc"), [(4, 3)]),
    "third_norm": (lambda a: jnp.linalg.norm(a, 3, axis=0), [(4, 3)]),
    "pinv_tall": (jnp.linalg.pinv, [(4, 3)]),
    "pinv_wide": (jnp.linalg.pinv, [(2, 2, 3)]),
    "lstsq": (lambda a, b: jnp.linalg.lstsq(a, b)[:2], [(5, 3), (5, 2)]),
    "polar": (scipy_linalg.polar, [(4, 3)]),
    "sqrtm": (scipy_linalg.sqrtm, [(3, 3)]),
    "sylvester": (scipy_linalg.solve_sylvester, [(3, 3), (2, 2), (3, 2)]),
    "generalized_eigh": (
        lambda a, b: scipy_linalg.eigh(a, positive(b), eigvals_only=True),
        [(3, 3), (3, 3)],
    ),
}


@real_and_complex
@pytest.mark.parametrize("name", FUNCTIONS)
def test_against_differences(name, dtype):
    function, shapes = FUNCTIONS[name]
    arguments = [well_conditioned(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    check_derivatives(function, arguments, order=2)


def cofactors(a):
    n = len(a)
    minors = [[np.delete(np.delete(a, i, 0), j, 1) for j in range(n)] for i in range(n)]
    return np.linalg.det(np.array(minors)) * (-1) ** np.add.outer(range(n), range(n))


@pytest.mark.parametrize("n", [1, 2, 3, 4, 6])
def test_gradient_of_det_is_the_cofactors_wherever_pivots_vanish(n):
    rng = np.random.default_rng(n)
    sparse = rng.integers(-2, 3, (40, n, n)) * (rng.random((40, n, n)) < 0.45)
    triangular = np.triu(rng.integers(1, 4, (40, n, n)), 1) + np.eye(n) * rng.integers(
        0, 2, (40, n, 1)
    )
    special = [np.zeros((n, n)), np.ones((n, n)), np.eye(n, k=1), np.eye(n)]
    stack = np.concatenate([sparse, triangular, special])
    got = jax.vmap(jax.grad(jnp.linalg.det))(stack)
    np.testing.assert_allclose(got, [cofactors(a) for a in stack], atol=1e-10)


@real_and_complex
@pytest.mark.parametrize("rank", [0, 2, 3])
def test_second_derivative_of_det_at_singular_matrices(rank, dtype):
    a = normal((4, rank), dtype) @ normal((rank, 4), dtype)
    check_derivatives(jnp.linalg.det, [a], order=2)


@real_and_complex
@pytest.mark.parametrize("n", [4, 6])
def test_higher_derivatives_of_det_at_any_rank(n, dtype):
    stack = [normal((n, rank), dtype) @ normal((rank, n), dtype) for rank in range(n + 1)]
    stack = np.stack([*stack, np.eye(n), np.diag(np.arange(n) % 2), np.diag(0.01 ** np.arange(n))])
    direction = normal((n, n), dtype, seed=1)
    # Along a line the determinant is a polynomial, whose coefficients are a Fourier transform.
    circle = np.exp(2j * np.pi * np.arange(n + 1) / (n + 1))[:, None, None, None]
    coefficients = np.fft.fft(np.linalg.det(stack + circle * direction), axis=0) / (n + 1)

    def derivative(t, a):
        return jnp.linalg.det(a + t * direction)

    for order, transform in enumerate([jax.jacrev, jax.jacrev, jax.jacrev, jax.jacfwd], 1):
        derivative = transform(derivative, holomorphic=dtype == "complex128")
        got = jax.vmap(derivative, (None, 0))(np.zeros((), dtype), stack)
        np.testing.assert_allclose(got, math.factorial(order) * coefficients[order], 1e-8, 1e-8)


@pytest.mark.parametrize("factor", [0, 1, 0.3])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_without_full_rank_has_derivatives_up_to_the_dependent_column(factor, mode):
    a = normal((5, 4))
    a[:, 2] = factor * a[:, 0]

    def leading(a):
        q, r = jnp.linalg.qr(a, mode)
        return q[:, :2], r[:2]

    check_derivatives(leading, [a])
    assert np.isnan(jax.grad(lambda a: jnp.linalg.qr(a, mode)[0][0, 2])(a)).any()
    assert np.isnan(jax.grad(lambda a: jnp.linalg.qr(a, mode)[1][2, 3])(a)).any()


def test_qr_of_a_square_matrix_whose_last_column_is_dependent():
    a = normal((3, 3))
    a[:, 2] = a[:, 0] - a[:, 1]
    check_derivatives(jnp.linalg.qr, [a])


@pytest.mark.parametrize(
    "function",
    [jnp.linalg.pinv, lambda a: jnp.linalg.lstsq(a, jnp.arange(4.0))[0], scipy_linalg.polar],
    ids=["pinv", "lstsq", "polar"],
)
def test_equal_singular_values_do_no_harm(function):
    check_derivatives(function, [np.eye(4, 3)])


@real_and_complex
def test_truncated_pseudo_inverse(dtype):
    a = well_conditioned((4, 3), dtype) * [1, 1, 0.2]
    check_derivatives(lambda x: (jnp.linalg.pinv(x, 0.4), jnp.linalg.lstsq(x, a, 0.4)[0]), [a])


def test_lu_of_a_matrix_whose_last_pivot_is_zero():
    check_derivatives(lambda a: linalg.lu(a)[0], [np.array([[1.0, 2.0], [2.0, 4.0]])])


def test_complete_qr_of_a_matrix_that_needs_no_reflector():
    gradient = jax.grad(lambda a: (linalg.qr(a)[0] ** 3).sum())(jnp.eye(3, 2))
    assert np.isfinite(gradient).all()


def test_cholesky_update():
    check_derivatives(linalg.cholesky_update, [well_conditioned((3, 3)), normal((3,))])


def test_a_solve_is_differentiated_with_one_factorization():
    names = primitives_of(jax.hessian(lambda a: jnp.linalg.solve(a, jnp.ones(3)).sum()), jnp.eye(3))
    assert names.count("lu") == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (jnp.linalg.eig, "enable_eigvec_derivs"),
        (lambda a: jnp.linalg.svd(a[:2]), "full_matrices=False"),
        (scipy_linalg.schur, "not unique"),
    ],
)
def test_what_has_no_derivative_says_so(function, message):
    with pytest.raises(NotImplementedError, match=message):
        jax.jvp(function, [normal((3, 3))], [normal((3, 3))])
