"""Results that must be exact, must not stall or overflow, or must be accurate in the tails."""

import functools
import math

import numpy as np
import pytest
import scipy.special

import jax
import jax.numpy as jnp
from tests.support import assert_close, compilations, random_array

both_engines = pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "compiled"])
both_widths = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def assert_same(got, want):
    """Also in the signs of zeros."""
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got)[~np.isnan(got)], np.signbit(want)[~np.isnan(got)])


@both_engines
@both_widths
def test_exactly_representable_results(run, dtype, x64):
    info = np.finfo(dtype)
    binary = np.arange(info.minexp, info.maxexp).astype(dtype)
    decimal, roots = np.arange(11 if dtype is np.float32 else 23), np.arange(-99, 100, dtype=dtype)
    triples = np.array([[3, 5, 8, 20, 0], [4, 12, 15, 21, 0], [5, 13, 17, 29, 0]], dtype)
    triples = triples[..., None] * dtype([2.0 ** (info.minexp + 2), 1, 2.0 ** (info.maxexp - 6)])
    is_exact = (np.cbrt(roots**3) == roots) | (dtype is np.float32)  # libm misses some in float64.
    checks = [
        (jnp.log2, [2**binary], binary),
        (jnp.exp2, [binary], 2**binary),
        (jnp.log10, [np.array([float(10 ** int(n)) for n in decimal], dtype)], decimal),
        (jnp.log10, [dtype([0.1, 0.01, 1e-3, 1e-9, 1e30])], [-1, -2, -3, -9, 30]),
        (jnp.cbrt, [roots[is_exact] ** 3], roots[is_exact]),
        (jnp.hypot, triples[:2], triples[2]),
        (jnp.logaddexp2, [roots, roots], roots + 1),
        (jnp.rad2deg, [dtype([np.pi, np.pi / 2])], [180, 90]),
        (jnp.sinc, [roots], roots == 0),
        (lambda x: jnp.round(x, 2), [roots / 100 + dtype(0.001)], roots / 100),
        (lambda x: jnp.stack([x[:n].mean() for n in (41, 47, 49)]), [np.ones(49, dtype)], [1] * 3),
        (lambda x: jnp.quantile(x, np.linspace(0, 1, 9)), [np.full(7, 0.1, dtype)], dtype(0.1)),
        (lambda x: jnp.histogram(x, 198)[1], [roots], roots),
    ]
    results = run(lambda inputs: [f(*xs) for (f, _, _), xs in zip(checks, inputs, strict=True)])(
        [list(inputs) for _, inputs, _ in checks]
    )
    matches = [
        np.all(got == np.asarray(check[2])) for got, check in zip(results, checks, strict=True)
    ]
    assert [i for i, is_equal in enumerate(matches) if not is_equal] == []


@both_engines
def test_interpolation_passes_through_its_knots(run):
    knots, values = np.sort(random_array((50,))), random_array((50,), seed=1) ** 9
    np.testing.assert_array_equal(run(jnp.interp)(knots, knots, values), values)


@both_engines
def test_signs_of_zeros(run):
    x, y = np.float32([[-4], [-0.0], [0], [0.5], [4]]), np.float32([[-2, 2, np.inf]])
    for name in ["remainder", "floor_divide", "fmod", "copysign"]:
        assert_same(run(getattr(jnp, name))(x, y), getattr(np, name)(x, y))
    for got, want in zip(run(jnp.modf)(-x), np.modf(-x), strict=True):
        assert_same(got, want)


@both_widths
def test_ldexp_and_frexp_over_the_whole_range(dtype, x64):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    exponents = rng.integers(info.minexp - info.nmant, info.maxexp, 2000, np.int32)
    x = np.ldexp(rng.uniform(-1, 1, 2000).astype(dtype), exponents)
    shifts = rng.integers(-3 * info.maxexp, 3 * info.maxexp, 2000, np.int32)
    with np.errstate(all="ignore"):
        scaled = np.ldexp(x, shifts)
    assert_same(jnp.ldexp(x, shifts), scaled)
    for got, want in zip(jnp.frexp(x), np.frexp(x), strict=True):
        assert_same(got, want)
    is_normal = (np.abs(x) >= info.tiny) & (np.abs(scaled) >= info.tiny)
    assert_same(jax.jit(jnp.ldexp)(x, shifts)[is_normal], scaled[is_normal])
    assert jax.jit(lambda x: jnp.ldexp(x, 2 * info.maxexp - 4))(info.tiny) == 2.0 ** (
        info.maxexp - 2
    )
    assert jnp.ldexp(dtype([0, 1]), 2**40).tolist() == [0, np.inf]


@pytest.mark.parametrize(
    ("run", "dtype"),
    [(lambda f: f, jnp.float16), (lambda f: f, jnp.bfloat16), (jax.jit, jnp.float16)],
)
def test_nothing_stalls_or_overflows_in_half_precision(run, dtype):
    ones, large = jnp.ones(2**17, dtype), jnp.array([-512, 512] * 64, dtype)
    few = ones[:4096]

    def compute(ones, few, large):
        return {
            "mean": (ones.mean(), 1),
            "masked mean": (ones.mean(where=ones > 0), 1),
            "nanmean": (jnp.nanmean(ones), 1),
            "average": (jnp.average(ones, weights=ones), 1),
            "std": (large.std(), 512),
            "nanstd": (jnp.nanstd(large), 512),
            "corrcoef": (jnp.corrcoef(large, -large)[0, 1], -1),
            "cov": (jnp.cov(ones * jnp.tile(large, 1024) / 512, bias=True), 1),
            "initial": (ones.sum(initial=-(2.0**17)), 0),
            "cumsum": (few.cumsum()[-1], 4096),
            "reduceat": (jnp.add.reduceat(few, np.array([0]))[0], 4096),
            "logaddexp": (jnp.logaddexp2.reduce(few), 13),
            "bincount": (jnp.bincount(few.astype(int), few, length=2)[1], 4096),
            "density": (jnp.histogram(ones, 1, density=True)[0][0], 1),
            "trapezoid": (jnp.trapezoid(ones, dx=2.0**-10), 128),
            "einsum": (jnp.einsum("i,j->", ones, few[:1] / 1024), 128),
            "chain": (jnp.einsum("i,i,j->", large, large, few[:1] / 4096, optimize=False), 8192),
            "hypot": (jnp.hypot(large[0] * 3, large[1] * 4), 2560),
            "cross": (jnp.cross(large[:3], large[:3])[0], 0),
            "median": (jnp.median(large * 96), 0),
            "quantile": (jnp.quantile(ones.at[-8:].set(2), 1 - 2.0**-16), 2),
            "gradient": (jnp.gradient(large * 96, 4)[0], 24576),
            "divide": ((large * 64).at[np.array([1, 1])].divide(256)[1], 0.5),
            "round": (jnp.round(large[1], 3), 512),
        }

    for name, (got, want) in run(compute)(ones, few, large).items():
        assert got.dtype == dtype, name
        assert float(got) == pytest.approx(float(want), rel=1e-3), name


def test_counts_go_past_what_float32_can_count():
    size = 2**24 + 1000
    zeros = jnp.zeros(size, "float32")
    assert int(jnp.histogram(zeros, bins=1)[0][0]) == size
    assert jnp.nanmean(zeros + 1) == 1


@both_engines
def test_quantiles_with_infinite_elements(run):
    x = np.float32([-np.inf, 1, 3, np.inf, np.inf])
    levels = np.float32([0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.875, 1])
    want = [-np.inf, -np.inf, 1, 2, 3, np.inf, np.inf, np.inf]
    assert run(jnp.quantile)(x, levels).tolist() == jnp.quantile(x, levels).tolist() == want
    assert run(jnp.median)(np.float32([-3e38, 3e38])) == 0


def test_positions_among_nan_and_infinities():
    x = np.float32([[np.nan, -np.inf], [np.nan, np.nan]])
    assert jnp.nanargmax(x, 1).tolist() == jnp.nanargmin(-x, 1).tolist() == [1, -1]


@both_engines
def test_gradients_at_repeated_knots(run):
    knots, values = np.float32([0, 0, 1, 1, 2, 2]), np.float32([0, 1, 3, 4, 8, 9])
    x = np.float32([-np.inf, -1, 0, 0.5, 1, 1.5, 2, 3])
    gradients = run(jax.grad(lambda *args: jnp.interp(*args).sum(), (0, 1, 2)))(x, knots, values)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    assert gradients[0][1::2].tolist() == [0, 2, 4, 0]


@both_engines
def test_gradients_at_nearly_repeated_knots(run):
    differentiate = run(jax.value_and_grad(jnp.interp, (0, 1, 2)))
    for gap in (1e-10, 1e-20, 1e-30):
        knots, values = np.float32([0, gap, 1]), np.float32([0, 1, 2])
        value, gradients = differentiate(np.float32(gap / 4), knots, values)
        want = [0.25, 1 / gap, -0.75 / gap, -0.25 / gap, 0, 0.75, 0.25, 0]
        np.testing.assert_allclose(np.hstack([value, *gradients]), want, rtol=1e-5)
        far = differentiate(np.float32(-1e30), knots, values)[1]
        assert np.hstack(far).tolist() == [0, 0, 0, 0, 1, 0, 0]


@both_engines
def test_interpolation_between_infinite_knots(run):
    x = np.float32([-np.inf, -1, 0.5, 2, np.inf, np.nan])
    knots, values = np.float32([-np.inf, 0, 1, np.inf]), np.float32([1, 2, 4, 8])
    assert_same(run(jnp.interp)(x, knots, values), np.interp(x, knots, values))
    assert run(jax.vmap(jax.grad(jnp.interp), (0, None, None)))(x[1:4], knots, values).tolist() == [
        0,
        2,
        0,
    ]


def test_powers_and_their_slopes_in_half_precision():
    x = jnp.array([1 + 2**-7], jnp.bfloat16)
    assert float(jnp.vander(x, 200)[0, 0]) == pytest.approx((1 + 2**-7) ** 199, rel=2**-8)
    assert jax.grad(lambda x: x**300.0)(jnp.bfloat16(-1)) == -300
    assert jax.grad(lambda x: x**2.0**-10)(jnp.float16(2.0**-20)) == pytest.approx(1010, abs=1)
    assert jax.grad(jax.nn.sparse_sigmoid)(x[0]) == 0


def derivative(function, order=1):
    return derivative(jax.grad(function), order - 1) if order else function


@pytest.mark.parametrize(
    ("function", "order", "x", "want"),
    [
        (jnp.sinc, 1, 1e-5, -(np.pi**2) / 3 * 1e-5),
        (jnp.sinc, 2, 1e-4, -(np.pi**2) / 3),
        (jnp.sinc, 4, 0.0, np.pi**4 / 5),
        (jnp.sinc, 0, 1e6 + 0.5, 1 / (np.pi * (1e6 + 0.5))),
        (jnp.sinc, 1, 1e6, 1e-6),
        (jnp.sinc, 0, -np.inf, 0),
        (jnp.i0, 1, 1e-6, 5e-7),
        (jnp.i0, 2, 0.0, 0.5),
        (jnp.i0, 0, 90.0, scipy.special.i0(90.0)),
        (lambda x: jnp.logaddexp(x, 0), 1, -60.0, math.exp(-60)),
        (lambda x: jnp.logaddexp(x, 0), 2, 60.0, math.exp(-60)),
        (lambda x: jnp.logaddexp(x, 1e8), 1, 1e8, 0.5),
        (lambda x: jnp.logaddexp(x, -np.inf), 1, -np.inf, 0.5),
        (lambda x: jnp.logaddexp2(x, 0), 2, 60.0, math.log(2) * 2.0**-60),
        (lambda x: jnp.hypot(x, 4e30), 1, 3e30, 0.6),
        (lambda x: jnp.hypot(x, 4e-30), 1, 3e-30, 0.6),
        (lambda x: jnp.hypot(x, 0), 1, 0.0, 0),
        (lambda x: jnp.hypot(x, 1), 2, 1e4, 1e-12),
        (lambda x: jnp.hypot(3, x), 3, 4.0, -3 * 9 * 4 / 5**5),
        (lambda x: jnp.abs(x + 1j), 2, 1e4, 1e-12),
        (lambda x: jnp.ldexp(x, 4), 1, 0.0, 16),
        (lambda x: jnp.frexp(x)[0], 1, 12.0, 1 / 16),
        (lambda x: x % 2, 1, -4.0, 1),
        (lambda x: jnp.nanvar(jnp.array([x, np.nan, 1.0])), 1, 3.0, 1),
        (lambda x: jnp.nansum(jnp.nanmean(jnp.array([[x], [np.nan]]) + x, 1)), 1, 3.0, 2),
        (lambda x: jnp.kaiser(3, x)[0], 0, 50.0, 1 / scipy.special.i0(50.0)),
        (lambda x: jnp.kaiser(3, x)[1], 0, 500.0, 1),
    ],
)
def test_derivatives_at_special_points_and_in_the_tails(function, order, x, want):
    np.testing.assert_allclose(derivative(function, order)(x), want, rtol=2e-5)


def test_unwrapping_many_turns_does_not_drift():
    phase = np.arange(100_000) * 3.0
    assert_close(jnp.unwrap(phase % (2 * np.pi)), phase, 3e-7)


def test_linear_order_adds_one_term_after_another():
    x = np.float32([2**24, *[1] * 127])
    assert jnp.sum(x, reduction_order="linear") == 2**24 < jnp.sum(x)
    assert jnp.dot(x, np.ones_like(x), reduction_order="linear") == 2**24


def test_a_fit_whose_powers_overflow_when_they_are_squared():
    x = np.linspace(-1, 1, 9, dtype=np.float32)
    fit = jnp.polyfit(x * 1e8, x**3 + 2, 3)
    assert_close(fit * np.float32([1e24, 1e16, 1e8, 1]), np.float32([1, 0, 0, 2]), 1e-4)


def test_another_level_of_a_large_quantile_compiles_nothing():
    x = jnp.arange(2**20 + 2, dtype="float32")
    assert jnp.quantile(x, 0.5) == 2**19 + 0.5
    with compilations() as compiled:
        assert jnp.quantile(x, 0.25) == 2**18 + 0.25
    assert not compiled


@both_engines
def test_long_float32_scatters_do_not_drift(run):
    size = 2**20 + 1
    places, tenths = jnp.zeros(size, "int32"), jnp.full(size, 0.1, "float32")

    def totals(places, tenths):
        return [
            jnp.zeros(1).at[places].add(tenths),
            -jnp.zeros(1).at[places].subtract(0.1),
            jnp.bincount(places, tenths, length=1),
            jax.ops.segment_sum(tenths, places, 1),
            jax.grad(lambda table: (table[places] * tenths).sum())(jnp.ones(1)),
        ]

    np.testing.assert_allclose(np.hstack(run(totals)(places, tenths)), size / 10, rtol=1e-6)


def test_long_compiled_products_do_not_drift():
    size = 2**19 + 3
    vector, matrix = np.full(size, 0.1, "float32"), np.ones((size, 2), "float32")
    products = jax.jit(lambda v, m: [v @ m[:, 0], v @ m, m.T @ v, jnp.vecdot(m, m * 0.1, axis=0)])
    np.testing.assert_allclose(np.hstack(products(vector, matrix)), size / 10, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_long_products_keep_their_axes_and_dtype(dtype):
    size = 2**17 + 5
    x, v = ((random_array(shape) / 16).astype(dtype) for shape in [(2, size, 3), (size,)])

    def products(x, v):
        along = functools.partial(
            jax.lax.dot_general, dimension_numbers=(((1,), (1,)), ((0, 2),) * 2)
        )
        return jnp.tensordot(x, v, (1, 0)), jnp.tensordot(v, x, (0, 1)), along(x, x[::-1])

    assert_close(jax.jit(products)(x, v), products(x, v), 1e-4 if dtype == "float32" else None)


@both_engines
def test_a_long_difference_in_half_precision(run):
    def differences(x):
        subtract = jnp.subtract
        return subtract.reduce(x), subtract.accumulate(x)[-1], subtract.reduceat(x, np.array([0]))

    assert np.hstack(run(differences)(jnp.ones(514, jnp.bfloat16))).tolist() == [-512] * 3


@both_engines
def test_a_high_power_is_rounded_once(run):
    x = np.float32([1.00001, -1.00001, 0])
    assert_close(run(lambda x: x ** (10**6 + 1))(x), np.float64(x) ** (10**6 + 1), 1e-6)


@both_engines
@pytest.mark.parametrize("name", ["sin", "cos", "sinh", "cosh"])
def test_both_parts_of_a_complex_wave_keep_their_digits(run, name):
    parts = np.float32([0, 1e-10, -1e-3, 2, -30])
    z = (parts[:, None] + 1j * parts).astype(np.complex64)
    got, want = np.asarray(run(getattr(jnp, name))(z)), getattr(np, name)(z.astype(complex))
    np.testing.assert_allclose([got.real, got.imag], [want.real, want.imag], rtol=2e-6)
    axis = np.complex64(100 if name.endswith("h") else 100j)
    assert not np.isnan(run(getattr(jnp, name))(axis))


@pytest.mark.parametrize(
    ("function", "order", "x", "want"),
    [
        (lambda x: jax.nn.logsumexp(jnp.array([0, x])), 0, -60.0, math.exp(-60)),
        (lambda x: jax.nn.logsumexp(jnp.array([0, 0, x])), 1, 0.0, 1 / 3),
        (jax.nn.soft_sign, 0, -np.inf, -1),
        (jax.nn.log1mexp, 2, 200.0, 0),
        (jax.nn.squareplus, 2, 1e5, 2e-15),
        (jax.nn.squareplus, 1, 0.0, 0.5),
    ],
)
@both_engines
def test_tails_of_activations(run, function, order, x, want):
    np.testing.assert_allclose(run(derivative(function, order))(x), want, rtol=2e-5)


def test_a_grid_with_repeated_points_has_finite_gradients():
    def total(grid):
        interpolator = jax.scipy.interpolate.RegularGridInterpolator([grid], jnp.arange(4.0))
        return interpolator(jnp.array([[0.0], [0.5], [1.0]])).sum()

    assert np.isfinite(jax.grad(total)(jnp.array([0.0, 0.0, 1.0, 1.0]))).all()
