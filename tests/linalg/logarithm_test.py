"""Logarithms and powers of matrices, against SciPy and closed forms."""

import mpmath
import numpy as np
import pytest
import scipy.linalg

import jax
import jax.numpy as jnp
import jax.scipy.linalg as ours
from tests.linalg.support import assert_near, each_dtype, normal, real_and_complex, well_conditioned
from tests.scipy.transformed import check_everywhere
from tests.support import check_derivatives

pytestmark = [
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore:logm result may be inaccurate"),
]


def kinds_of_matrices(dtype):
    a, basis = normal((5, 5), dtype), well_conditioned((5, 5), dtype)
    jordan = 2 * np.eye(5) + np.eye(5, k=1)
    hump = np.triu(a, 1) * 100 + np.diag([1, 1, 1.001, 3, 0.5])
    graded = np.triu(a, 1) + np.diag([1e-6, 1e-2, 1, 1e3, 1e6])
    similar = basis @ jordan @ np.linalg.inv(basis)
    return np.stack([a, 1e-12 * a, 1e12 * a, jordan, -jordan, similar, hump, graded]).astype(dtype)


def exact_power(a, t):
    with mpmath.workdps(50):
        values, vectors = mpmath.eig(mpmath.matrix(a.tolist()))
        power = vectors * mpmath.diag([value**t for value in values]) * vectors**-1
        return np.array(power.tolist(), complex)


@each_dtype
def test_logm_and_powers(dtype):
    stack = kinds_of_matrices(dtype)
    wide = stack.astype(np.result_type(dtype, float)) + 0  # No zero has a sign.
    got = ours.logm(stack)
    assert got.dtype == np.result_type(dtype, "complex64")
    assert_near(list(got), list(map(scipy.linalg.logm, wide)), 100)
    for t in (0.25, -0.5, 2.75):
        *powers, graded = ours.fractional_matrix_power(stack[3:], t)
        assert_near(powers, [scipy.linalg.fractional_matrix_power(a, t) for a in wide[3:-1]], 300)
        assert_near(graded, exact_power(wide[-1], t), 30)  # SciPy loses four digits here.


def test_special_logarithms():
    tiny, angle = np.array([[0, 1e-12], [0, 0]]), 3.1
    turn = np.array([[0, angle], [-angle, 0]])
    stack = np.stack([np.eye(2) + tiny, scipy.linalg.expm(turn), -np.eye(2), np.eye(2)])
    got, error = ours.logm(stack, disp=False)
    assert_near(list(got), [tiny, turn, np.pi * 1j * np.eye(2), np.zeros((2, 2))], 300)
    assert (error < 1e-14).all() and not got[1].imag.any()
    for a in (np.diag([1.0, 0]), np.diag([1, np.inf]), np.full((2, 2), np.nan)):
        assert np.isnan(ours.logm(a)).any()
    assert ours.logm(np.ones((0, 0))).shape == (0, 0)


def test_whole_powers_and_those_of_singular_matrices():
    power = jax.jit(ours.fractional_matrix_power)
    a, shift = normal((3, 3)), np.eye(3, k=1)
    for function in (power, ours.fractional_matrix_power):
        for matrix, t in [(a, 0.0), (a, -3.0), (a, 5.0), (shift, 2.0), (shift, 0.0)]:
            assert_near(function(matrix, t), np.linalg.matrix_power(matrix, int(t)))
    projector = np.array([[0.0, 2, 0], [0, 1, 0], [0, 0, 0]])
    assert_near(power(4 * projector, 0.5), 2 * projector)
    assert_near(power(4 * projector, 1.5), 8 * projector)
    for matrix, t in [(shift, 0.5), (projector, -0.5), (a, np.inf), (a, np.nan)]:
        assert np.isnan(power(matrix, t)).all()
    with pytest.raises(ValueError, match="real scalar"):
        power(a, np.ones(2))


def test_transformations():
    a = 3 * well_conditioned((3, 3), "float32")
    check_everywhere(ours.logm, lambda a: np.complex64(scipy.linalg.logm(a)), a)
    check_everywhere(
        ours.fractional_matrix_power,
        lambda a, t: np.complex64(scipy.linalg.fractional_matrix_power(a, t)),
        a,
        np.float32(1.3),
    )


@real_and_complex
def test_derivatives_at_repeated_eigenvalues(dtype):
    a = np.array([[3, 1], [0, 3]], dtype) * (1 + 2j if dtype == "complex128" else 1)
    check_derivatives(jax.jit(ours.logm), [a], order=2)


def test_the_gradient_of_the_trace_of_the_logarithm_is_the_inverse():
    a = normal((6, 6))
    assert_near(jax.grad(lambda a: jnp.trace(ours.logm(a)).real)(a), np.linalg.inv(a).T, 300)
