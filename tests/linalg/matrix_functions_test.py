"""Functions of matrices, against mpmath and SciPy."""

import functools
import math

import mpmath
import numpy as np
import pytest
import scipy.linalg

import jax
import jax.numpy as jnp
import jax.scipy.linalg as ours
from tests.linalg.support import (
    adjoint,
    assert_near,
    each_dtype,
    normal,
    real_and_complex,
    well_conditioned,
)

pytestmark = pytest.mark.usefixtures("x64")


def exact_exponential(a):
    with mpmath.workdps(50):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), complex)


def kinds_of_exponents(a):
    generator = abs(a) - np.diag(abs(a).sum(1))
    hump = np.triu(a, 1) * 1e4 - np.eye(4)
    stiff = np.triu(a, 1) - np.diag([3e6, 40, 0.5, 1e-3])
    kinds = [1e-6 * a, a, 8 * a, 30 * (a - adjoint(a)), 100 * generator, hump, stiff]
    return np.stack([*kinds, a - 30 * np.eye(4)]).astype(a.dtype)


@each_dtype
def test_expm_is_as_accurate_as_scipys(dtype):
    """One matrix's error is mostly luck, so this compares the worst of several of each kind."""
    stacks = np.stack([kinds_of_exponents(a) for a in normal((6, 4, 4), dtype)], 1)
    for stack, got in zip(stacks, np.asarray(ours.expm(stacks)), strict=True):
        exact = np.stack(list(map(exact_exponential, stack)))
        sizes = abs(exact).max((1, 2), keepdims=True)
        error, scipys = (abs((x - exact) / sizes).max() for x in (got, scipy.linalg.expm(stack)))
        assert error <= np.fmax(4 * scipys, 30 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_expm_keeps_slow_and_decayed_modes_beside_fast_ones(dtype):
    rates = np.array([[-3e6, -0.5], [-3e30, -1e-3], [-60, 2]], dtype)
    got = ours.expm(rates[:, None] * np.eye(2, dtype=dtype)).diagonal(0, 1, 2)
    np.testing.assert_allclose(got, np.exp(rates), rtol=300 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("coupling", [1e2, 1e6])
def test_expm_of_nearly_triangular_matrices_in_any_order(coupling, dtype):
    rng = np.random.default_rng(0)
    for corner in (0, 1e-3 / coupling**4):
        a = np.triu(rng.normal(size=(5, 5)), 1) * coupling + np.diag(rng.normal(size=5))
        a = (a + corner * np.eye(5, k=-4)).astype(dtype)
        orders = [
            np.ix_(order, order)
            for order in [range(4, -1, -1), *rng.permuted([range(5)] * 20, axis=1)]
        ]
        exact = exact_exponential(a)
        assert_near(
            list(ours.expm(np.stack([a[i] for i in orders]))), [exact[i] for i in orders], 30
        )


def test_expm_of_a_rotation():
    t = 7.75
    want = [[math.cos(t), math.sin(t)], [-math.sin(t), math.cos(t)]]
    np.testing.assert_allclose(ours.expm(np.float32([[0, t], [-t, 0]])), want, atol=3e-6)


def test_options_and_edges_of_expm():
    a = np.float32([[1, 2], [np.nan, -900]])
    assert (
        np.isnan(ours.expm(a)).all()
        and np.isnan(ours.expm(np.float32([[np.inf, 0], [0, 0]]))).all()
    )
    assert_near(ours.expm(a, upper_triangular=True), exact_exponential(np.triu(a)).real)
    assert np.isnan(ours.expm(np.triu(a), max_squarings=2)).all()
    assert np.isfinite(ours.expm(np.triu(a), max_squarings=16)).all()
    assert ours.expm(np.zeros((0, 0))).shape == (0, 0)


@real_and_complex
def test_expm_frechet(dtype):
    a, direction = 3 * normal((2, 4, 4), dtype)
    assert_near(ours.expm_frechet(a, direction), scipy.linalg.expm_frechet(a, direction), 1000)


def test_gradient_of_expm_after_many_squarings():
    gradient = jax.grad(lambda a: jnp.trace(ours.expm(a)))(np.diag([-3e6, -0.5]))
    assert_near(gradient, np.diag([0, math.exp(-0.5)]))


@each_dtype
def test_sqrtm(dtype):
    for n in [1, 2, 9, 40]:
        a = normal((n, n), dtype)
        assert_near(ours.sqrtm(a), scipy.linalg.sqrtm(a.astype(np.result_type(a, "float64"))), 1000)


def test_sqrtm_of_special_matrices():
    stack = np.array([np.diag([-4.0, 9]), np.zeros((2, 2)), [[4, 1], [0, 4]], [[0, 1], [0, 0]]])
    *roots, missing = ours.sqrtm(stack)
    assert_near(roots, [np.diag([2j, 3]), np.zeros((2, 2)), np.array([[2, 0.25], [0, 2]])])
    assert not np.isfinite(missing).all()


@real_and_complex
def test_funm(dtype):
    a = normal((6, 6), dtype)
    assert_near(ours.funm(a, jnp.cos), scipy.linalg.cosm(a), 1000)
    assert_near(ours.funm(2 * np.eye(3), jnp.exp), math.exp(2) * np.eye(3))
    assert ours.funm(a, jnp.cos, disp=False)[1] < 1e-13


def jordan_block(size, value):
    return value * np.eye(size) + np.eye(size, k=1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("function", "reference"),
    [(jnp.exp, ours.expm), (jnp.log, scipy.linalg.logm), (jnp.sqrt, scipy.linalg.sqrtm)],
)
@pytest.mark.filterwarnings("ignore:logm result may be inaccurate")
def test_funm_of_defective_matrices(function, reference, dtype):
    forms = [
        jordan_block(4, 2),
        scipy.linalg.block_diag(jordan_block(2, 1), jordan_block(2, 3)),
        scipy.linalg.block_diag(jordan_block(3, 1), 0.1),
        scipy.linalg.block_diag(jordan_block(2, 0.5), 0.5, 0.5),
        jordan_block(4, 1) + np.diag(1e-5 * np.arange(4)),
        np.diag([1.0, 1, 2, 2]),
    ]
    basis = well_conditioned((4, 4))
    stack = np.stack([*forms, *(basis @ form @ np.linalg.inv(basis) for form in forms)])
    stack = stack.astype(dtype)
    compiled = jax.jit(jax.vmap(lambda a: ours.funm(a, function)))(stack)
    for a, *results in zip(stack, ours.funm(stack, function), compiled, strict=True):
        assert_near(results, [reference(a.astype(float))] * 2, 100)


def test_funm_raises_where_it_cannot_be_right():
    for a, function in [
        (jordan_block(2, 0), jnp.sqrt),
        (jordan_block(2, 1), jnp.abs),
        (jordan_block(2, 1), jnp.conj),
    ]:
        with pytest.raises(ValueError, match="not analytic"):
            ours.funm(a, function)
        traced = functools.partial(ours.funm, func=function)
        with pytest.raises(jax.errors.JaxRuntimeError, match="not analytic"):
            jax.jit(traced)(a).block_until_ready()
        with pytest.raises(ValueError, match="not analytic"):
            jax.vmap(traced)(np.stack([np.diag([1.0, 2.0]), a]))
        assert np.isnan(jax.export.export(jax.jit(traced))(a).call(a)).all()
        assert ours.funm(a, function, disp=False)[1] > 1e-3


def test_funm_does_not_raise_in_a_branch_that_is_not_taken():
    def root_or_same(is_wanted, a):
        return jax.lax.cond(is_wanted, lambda: ours.funm(a, jnp.sqrt).real, lambda: a)

    stack = np.stack([4 * np.eye(2), jordan_block(2, 0)])
    found = jax.jit(jax.vmap(root_or_same))(np.array([True, False]), stack)
    assert_near(found, np.stack([2 * np.eye(2), stack[1]]))


def test_funm_of_special_cases():
    assert np.isnan(ours.funm(np.full((2, 2), np.nan), jnp.exp)).all()
    assert abs(ours.funm(jordan_block(2, 0), jnp.square)).max() < 1e-15
    assert_near(ours.funm(jordan_block(2, 0), np.exp), jordan_block(2, 1))
    assert_near(ours.funm(np.ones((5, 5)) - 2 * np.eye(5), jnp.abs), 0.2 + 2 * np.eye(5))
    assert_near(ours.funm(jordan_block(2, 0), jnp.sin), jordan_block(2, 0))
    assert ours.funm(np.zeros((0, 0)), jnp.exp).shape == (0, 0)


@each_dtype
def test_solve_sylvester(dtype):
    a, b, c = (
        normal((5, 5), dtype),
        normal((3, 3), dtype) + 9 * np.eye(3, dtype=dtype),
        normal((2, 5, 3), dtype),
    )
    x = np.asarray(ours.solve_sylvester(a, b, c, method="eigen"))
    assert x.dtype == dtype
    assert_near(a @ x + x @ b, c)
    assert np.isnan(ours.solve_sylvester(a, -a, a, tol=1e-4)).all()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[
            (name, (normal((n,)),))
            for name in ["companion", "fiedler_companion"]
            for n in range(2, 9)
        ],
        *[
            (name, (normal((4,), "complex128"),))
            for name in ["toeplitz", "hankel", "circulant", "fiedler"]
        ],
        *[(name, (normal((4,)), normal((3,)))) for name in ["toeplitz", "hankel", "leslie"]],
        *[
            ("convolution_matrix", (normal((m,)), n, mode))
            for m, n in [(2, 5), (4, 3), (5, 4), (1, 1)]
            for mode in ["full", "same", "valid"]
        ],
        *[
            (name, (6, kind))
            for name in ["pascal", "invpascal"]
            for kind in ["symmetric", "lower", "upper"]
        ],
        *[("dft", (5, scale)) for scale in [None, "n", "sqrtn"]],
        *[
            (name, (n,))
            for name in ["hadamard", "helmert", "hilbert", "invhilbert"]
            for n in [1, 16]
        ],
        ("helmert", (3, True)),
        ("block_diag", (normal((2, 3)), np.ones(2), 5.0, np.ones((0, 1)))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_structured_matrices(name, arguments):
    assert_near(getattr(ours, name)(*arguments), getattr(scipy.linalg, name)(*arguments), 30)


@pytest.mark.parametrize(
    "name", ["toeplitz", "hankel", "circulant", "companion", "fiedler", "fiedler_companion"]
)
def test_structured_matrices_take_batches(name):
    function, vectors = getattr(ours, name), normal((2, 4))
    assert_near(function(vectors), np.stack([function(v) for v in vectors]), 0)


def test_distances_between_unsigned_integers_do_not_wrap():
    assert ours.fiedler(np.uint8([1, 4])).tolist() == [[0, 3], [3, 0]]
