"""Banded systems, and the equations of Lyapunov and Riccati, against SciPy."""

import numpy as np
import pytest
import scipy.linalg

import jax
import jax.scipy.linalg as ours
from jax._src.scipy.linalg.banded import banded_solve_p
from tests.linalg.support import (
    adjoint,
    assert_near,
    each_dtype,
    normal,
    positive_definite,
    real_and_complex,
    well_conditioned,
)
from tests.scipy.transformed import check_everywhere
from tests.support import check_derivatives, each_seed

pytestmark = pytest.mark.usefixtures("x64")
each_lyapunov = pytest.mark.parametrize(
    "name", ["solve_continuous_lyapunov", "solve_discrete_lyapunov"]
)
each_riccati = pytest.mark.parametrize("name", ["solve_continuous_are", "solve_discrete_are"])


def in_double(*arrays):
    return [x.astype(np.result_type(x, float)) for x in arrays]


@each_seed(16)
def test_banded_systems(seed):
    rng = np.random.default_rng(seed)
    below, above = (1, 1) if seed % 5 == 0 else map(int, rng.choice([0, 1, 2, 5], 2))
    n, dtype = rng.choice([2, 4, 9]), ["float32", "float64", "complex64", "complex128"][seed % 4]
    bands, b = normal((below + above + 1, n), dtype, seed), normal((n, 2), dtype, seed)
    if below and above and n > 2:
        bands[above, 0] = 0  # Only a row exchange gets past this.
    wide_bands, wide_b = in_double(bands, b)
    want = scipy.linalg.solve_banded((below, above), wide_bands, wide_b)
    inverse = scipy.linalg.solve_banded((below, above), wide_bands, np.eye(n))
    rows = np.add.outer(np.arange(-above, below + 1), np.arange(n))
    bands[(rows < 0) | (rows >= n)] = np.nan
    got = [
        ours.solve_banded((below, above), bands, b),
        jax.jit(lambda *xs: banded_solve_p.expand(*xs, below=below))(bands, b),
    ]
    assert got[0].dtype == dtype
    assert_near(got, [want] * 2, 30 * max(abs(inverse).max(), 1))


@pytest.mark.parametrize("widths", [(1, 1), (2, 1)])
def test_banded_systems_under_transformations(widths):
    bands = normal((2, sum(widths) + 1, 5), "float32")
    bands[:, widths[1]] += 5
    for b in (normal((5,), "float32"), normal((3, 1, 5, 2), "float32")):
        check_everywhere(
            lambda *xs: ours.solve_banded(widths, *xs),
            lambda *xs: scipy.linalg.solve_banded(widths, *xs),
            bands,
            b,
        )
    assert np.isnan(ours.solve_banded(widths, 0 * bands[0], np.ones(5))).all()
    assert ours.solve_banded(widths, bands[0, :, :0], np.ones(0)).shape == (0,)


@each_lyapunov
@each_dtype
def test_lyapunov(name, dtype):
    shift = 2 * ("continuous" in name)
    for n in (1, 6, 110):  # The last takes LAPACK's blocked way.
        a = normal((n, n), dtype) / (3 * n**0.5) - shift * np.eye(n, dtype=dtype)
        q = normal((n, n), dtype, 1)
        got = getattr(ours, name)(a, q)
        assert got.dtype == dtype
        assert_near(got, getattr(scipy.linalg, name)(*in_double(a, q)), 300)


def test_a_discrete_lyapunov_equation_with_slow_modes_of_both_signs():
    basis = np.linalg.qr(normal((12, 12)))[0]
    a = basis * np.linspace(-1 + 1e-7, 1 - 1e-7, 12) @ basis.T
    x = np.asarray(ours.solve_discrete_lyapunov(a, np.eye(12)))
    assert abs(a @ x @ a.T + np.eye(12) - x).max() < 1e-14 * abs(x).max()


@each_lyapunov
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_lyapunov_under_transformations(name, dtype):
    a = normal((3, 3), dtype) / 5 - np.eye(3, dtype=dtype) * ("continuous" in name)
    check_everywhere(
        getattr(ours, name),
        lambda *xs: getattr(scipy.linalg, name)(*xs).astype(dtype),
        a,
        normal((2, 3, 3), dtype),
    )


def test_singular_and_empty_lyapunov_equations():
    assert np.isnan(ours.solve_continuous_lyapunov(np.diag([1.0, -1]), np.ones((2, 2)))).all()
    assert np.isnan(ours.solve_discrete_lyapunov(np.diag([1.0, 0.5]), np.eye(2))).all()
    for solve in (ours.solve_continuous_lyapunov, ours.solve_discrete_lyapunov):
        assert solve(np.ones((0, 0)), np.ones((0, 0))).shape == (0, 0)


def control_problem(n, m, dtype="float64", seed=0):
    """a, b, q, r, e and s."""
    costs = positive_definite((n + m, n + m), dtype, seed)
    a, b = normal((n, n), dtype, seed) / n**0.5, normal((n, m), dtype, seed + 1)
    costs = (costs + adjoint(costs)) / 2
    return a, b, costs[:n, :n], costs[n:, n:], well_conditioned((n, n), dtype, 2), costs[:n, n:]


@each_riccati
@each_dtype
def test_riccati(name, dtype):
    for problem, balanced in [
        (control_problem(9, 4, dtype)[:4], True),
        (control_problem(3, 2, dtype), False),
    ]:
        got = getattr(ours, name)(*problem, balanced=balanced)
        assert got.dtype == dtype
        assert_near(got, getattr(scipy.linalg, name)(*in_double(*problem)), 1000)


def polished(name, *problem):
    """SciPy's solution loses up to half of its digits, which Newton steps restore."""
    a, b, q, r = (np.longdouble(x) for x in problem)
    x = np.longdouble(getattr(scipy.linalg, name)(*problem))
    for _ in range(3):
        if "discrete" in name:
            gain = b.T @ x @ a / (r + b.T @ x @ b)
            residual = a.T @ x @ (a - b @ gain) - x + q
            x += scipy.linalg.solve_discrete_lyapunov(*map(np.double, [(a - b @ gain).T, residual]))
        else:
            closed = a - b @ b.T @ x / r
            residual = a.T @ x + x @ closed + q
            x -= scipy.linalg.solve_continuous_lyapunov(*map(np.double, [closed.T, residual]))
    return np.double(x)


@each_riccati
def test_hard_riccati_equations(name):
    a, b, q, r, _, _ = control_problem(3, 1)
    problems = [
        (2 * a, b, 0 * q, r),
        (a, b, 1e8 * q, r),
        (a, b, q, 1e8 * r),
        (np.eye(3, k=1), np.eye(3)[:, 2:], q, r),
        (a, b, q, 0 * r if "discrete" in name else r),
    ]
    stacks = [np.stack(column) for column in zip(*problems, strict=True)]
    solve = getattr(ours, name)
    for problem, got in zip(problems, solve(*stacks), strict=True):
        exact, scipys = polished(name, *problem), getattr(scipy.linalg, name)(*problem)
        assert abs(got - exact).max() <= 4 * abs(scipys - exact).max() + 1e-14 * abs(exact).max()
    units = np.array([1e-6, 1, 1e7])
    rows, outer = units[:, None], np.outer(units, units)
    stable = 0.2 * a - 0.5 * np.eye(3)
    scaled, zero, *impossible = solve(
        np.stack([a / rows * units, stable, 2 * np.eye(3), a * np.nan]),
        np.stack([b / rows, b, b, b]),
        np.stack([q * outer, 0 * q, q, q]),
        r,
    )
    assert_near(scaled / outer, getattr(scipy.linalg, name)(a, b, q, r), 1000)
    assert abs(zero).max() < 1e-20
    assert np.isnan(impossible).all()
    assert np.isnan(solve(-0.5, 1.0, -1.0, 1.0))  # Its quadratic has no real root.


@each_riccati
@real_and_complex
def test_derivatives_of_riccati(name, dtype):
    problem = control_problem(2, 1, dtype)
    check_derivatives(jax.jit(getattr(ours, name)), problem, order=1 + (dtype == "float64"))


@each_riccati
def test_riccati_under_vmap(name):
    a, b, q, r, _, _ = control_problem(3, 2)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        got = jax.vmap(getattr(ours, name), (None, None, None, 0))(a, b, q, np.stack([r, 2 * r]))
    assert_near(list(got), [getattr(scipy.linalg, name)(a, b, q, x) for x in (r, 2 * r)], 1000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: ours.solve_banded((1, 2), a, a), r"l \+ u \+ 1"),
        (lambda a: ours.solve_banded((-1, 3), a, a), "nonnegative"),
        (lambda a: ours.solve_banded((1, 1), a, a[:2]), "n = 3"),
        (lambda a: ours.solve_continuous_lyapunov(a, a[:2, :2]), "of one size"),
        (lambda a: ours.solve_discrete_lyapunov(a, a, "qz"), "method"),
        (lambda a: ours.solve_continuous_are(a, a[:, :1], a, a), r"`r` of shape \(1, 1\)"),
        (lambda a: ours.solve_discrete_are(a, a, a, a, s=a[:2]), r"`s` of shape \(3, 3\)"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.eye(3))
