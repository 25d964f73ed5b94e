"""Programs that XLA gets wrong on one device, unless a pass is off or the lowering avoids it."""

import itertools
import math

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal, assert_array_max_ulp

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, each_engine, random_array


@pytest.mark.parametrize("size", [1, 100_000])
@pytest.mark.parametrize(("start", "bound", "step"), [(0, 1, 4), (-100, 10, 7), (3, 9, 5)])
def test_a_counter_that_steps_past_its_bound_takes_every_step(start, bound, step, size):
    def count(x):
        return lax.while_loop(lambda s: s[0] < bound, lambda s: (s[0] + step, s[1] + 1), (start, x))

    assert jax.jit(count)(np.zeros(size, "float32"))[1][0] == len(range(start, bound, step))


FORMULAS = {
    "log of exp": (lambda x: jnp.log(jnp.exp(x)), [95.0], [np.inf]),
    "root of square": (lambda x: jnp.sqrt(x * x), [1e25], [np.inf]),
    "log of power": (lambda x: jnp.log(x ** (x + 4)), [-2.5, -2.0], [np.nan, math.log(4)]),
    "log of zero power": (lambda x: jnp.log(x**x), [0.0], [0]),
    "small factors": (lambda x: x * 6.6e-34 * 6.6e-34, [1e35], [1e35 * 6.6e-34**2]),
    "large factors": (lambda x: x * 2e30 * 2e30, [0.0], [0]),
    "terms": (lambda x: x + 1e10 - 1e10, [1.0], [0]),
    "quotient of quotient": (lambda x: x / x / x, [1e30], [1e-30]),
    "product of exponentials": (lambda x: jnp.exp(x) * jnp.exp(-x), [200.0], [np.nan]),
    "abs of wrapped square": (lambda x: jnp.abs(x.astype("int8") ** 2), [13.0, 3.0], [87, 9]),
    "atan2 of known zeros": (lambda x: jnp.arctan2(*[1.0 * ((x > 1) ^ (x > 1))] * 2), [1.0], [0]),
    "erf at its ends": (lax.erf, [np.inf, -np.inf, 4.0, -30.0], [1, -1, 1, -1]),
    "gelu far left": (lambda x: x * (1 + lax.erf(x / 2**0.5)) / 2, [-1e4], [0]),
}


@each_engine
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_computed_as_written(name, run):
    function, x, want = FORMULAS[name]
    assert_allclose(run(function)(jnp.array(x)), want, rtol=1e-6)


@pytest.mark.parametrize("function", [jnp.abs, jnp.exp, jnp.square, jax.nn.relu])
def test_nan_is_not_at_least_zero(function):
    assert jax.jit(lambda x: function(x) >= 0)(np.float32([np.nan, 1])).tolist() == [False, True]


@pytest.mark.parametrize("function", [jnp.exp, jnp.expm1, jnp.sinh, jnp.cosh, jax.nn.sigmoid])
def test_a_function_of_a_nan_that_the_compiler_knows_is_nan(function):
    def program(x):
        return function(x + np.nan), function(x * jnp.log(-1.0)), function(jnp.maximum(x, np.nan))

    assert np.isnan(jax.jit(program)(np.ones(40, "float32"))).all()


def test_a_division_by_a_constant_is_correctly_rounded():
    x = np.arange(1000, dtype="float32")
    assert_array_equal(jax.jit(lambda x: x / 7)(x), x / np.float32(7))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_atan2_goes_by_the_signs_of_zeros(dtype, x64):
    y, x = np.array(list(itertools.product([0.0, -0.0, 1.0], repeat=2)), dtype).T
    got = np.asarray(jax.jit(jnp.arctan2)(y, x))
    assert_close(got, np.arctan2(y, x))
    assert_array_equal(np.signbit(got), np.signbit(y))


@pytest.mark.parametrize("size", [10, 3000])
def test_erf_stays_between_its_limits(size):
    x = np.linspace(3.5, 4.5, 3000, dtype="float32").reshape(-1, size)
    got = np.asarray(jax.jit(lambda x: lax.map(lax.erf, x))(x))
    assert got.max() == 1
    assert_allclose(got, np.vectorize(math.erf)(x), rtol=5e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "reach"), [("sinh", 88), ("cosh", 88), ("arctanh", 0.99)])
def test_hyperbolic_functions_of_a_few_elements_are_accurate(name, reach, dtype, x64):
    x = np.linspace(-reach, reach, 200, dtype=dtype)
    want = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
    assert_array_max_ulp(np.asarray(jax.jit(getattr(jnp, name))(x)), want, 4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erf_inv_of_a_few_elements_is_accurate_near_one(dtype, x64):
    x = (1 - np.logspace(-1, -np.finfo(dtype).precision, 200)).astype(dtype)
    want = scipy.special.erfinv(x.astype("float64")).astype(dtype)
    assert_array_max_ulp(np.asarray(jax.jit(lax.erf_inv)(x)), want, 8)


SOURCES = {
    "argument": lambda x, i: x,
    "doubled": lambda x, i: 2 * x,
    "row": lambda x, i: x[i],
    "row sums": lambda x, i: x.sum(1, keepdims=True),
    "product": lambda x, i: x @ x[0][:, None],
    "sort": lambda x, i: jnp.sort(x.ravel()).reshape(-1, 2),
    "branch": lambda x, i: lax.cond(jnp.int32(1) > 0, jnp.sort, jnp.negative, x),
}
SHIFTS = {
    "plain": lambda y: y.at[1:].set(y[:-1]),
    "then a new axis": lambda y: y.at[1:].set(y[:-1])[None],
    "written flat": lambda y: y.ravel().at[y[0].size :].set(y[:-1].ravel()),
    "read flat": lambda y: y.at[1:].set(y.ravel()[: y[1:].size].reshape(y[1:].shape)),
    "reversed": lambda y: y[None].at[0, 1:].set(y[:0:-1]),
    "in a loop": lambda y: lax.fori_loop(0, 3, lambda _, z: z[None].at[0, 1:].set(z[:-1])[0], y),
}


@pytest.mark.parametrize("source", SOURCES)
def test_an_update_reads_the_old_values(source):
    x = random_array((64, 64), "int32").astype("float32")
    for name, shift in SHIFTS.items():

        def program(x, i, shift=shift):
            return shift(SOURCES[source](x, i))

        with jax.disable_jit():
            want = program(jnp.asarray(x), 1)
        assert_array_equal(jax.jit(program)(x, 1), want, name)


def test_an_update_of_a_donated_array_reads_the_old_values():
    shift = jax.jit(
        lambda x: x.reshape(-1, 2).at[1:].set(x[:-2].reshape(-1, 2)).ravel(), donate_argnums=0
    )
    assert shift(jax.jit(lambda: jnp.arange(8))()).tolist() == [0, 1, 0, 1, 2, 3, 4, 5]


def test_the_results_of_a_scan_are_not_stored_twice():
    def running(xs):
        return lax.scan(lambda c, x: (c + x, lax.cond(c[0] > 0, jnp.sin, jnp.cos, x)), xs[0], xs)

    assert "add_dependency" not in jax.jit(running).lower(np.ones((8, 8), "float32")).as_text()


@pytest.mark.parametrize("features", [1, 8])
@pytest.mark.parametrize("padding", [(-4, 2), (2, -4), (-1, -1), (-6, 6)])
def test_a_convolution_that_crops_reads_zeros_beyond_the_edge(padding, features):
    x = np.arange(1, 1 + 2 * 9 * 7 * features, dtype="float32").reshape(2, 9, 7, features)
    identity = np.eye(features, dtype="float32")[None, None]

    def convolve(x):
        layouts = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(x, identity, (1, 1), [(0, 0), padding], None, None, layouts)

    def crop(x):
        return lax.pad(x, 0.0, [(0, 0, 0), (0, 0, 0), (*padding, 0), (0, 0, 0)])

    def with_gradient(function):
        result, pull = jax.vjp(function, x)
        return result, pull(result)

    assert_close(jax.jit(lambda: with_gradient(convolve))(), with_gradient(crop), 0)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("mode", ["valid", "full"])
def test_nan_in_one_example_of_a_convolution_stays_there(mode, dtype, x64):
    x, kernels = random_array((3, 9), dtype), random_array((3, 2), dtype)
    x[0, 4] = np.nan
    got = jax.jit(jax.vmap(lambda *pair: jnp.convolve(*pair, mode)))(x, kernels)
    assert_close(
        got[1:], np.array([np.convolve(*pair, mode) for pair in zip(x, kernels, strict=True)])[1:]
    )


@pytest.mark.parametrize("dtype", ["bool", "int32", "bfloat16", "float32", "complex64"])
def test_operations_take_empty_operands(dtype):
    def program(x, vector, rows, nowhere):
        products = vector @ vector, rows.T @ rows, rows @ x, jax.vmap(jnp.vdot, 1)(rows, rows)
        reductions = rows.sum(0), rows.any(0), rows.max(0, initial=0), rows.sum(1), vector.prod()
        joined = jnp.pad(rows, 1), jnp.concatenate([rows, x]), jnp.concatenate([vector, vector])
        updates = x.at[nowhere].set(rows), lax.dynamic_update_slice(x, rows, (1, 0))
        reads = x[nowhere], lax.dynamic_slice(x, (1, 1), (0, 2)), jnp.sort(rows, 0), rows.cumsum(0)
        return products, reductions, joined, updates, reads

    args = [jnp.ones(shape, dtype) for shape in [(3, 3), (0,), (0, 3)]] + [jnp.zeros(0, int)]
    assert_close(jax.jit(program)(*args), program(*args), 0)


def test_scatters_and_products_take_scalars():
    nowhere = lax.ScatterDimensionNumbers((), (), ())

    def program(s, v, i):
        outer = [jnp.tensordot(*pair, 0) for pair in [(s + 1, v), (v, s + 1), (s + 1, s)]]
        summed = lax.scatter_add(s, jnp.zeros((4, 0), int), v, nowhere)
        return outer, summed, v.at[i].set(-1), v.at[i].max(s + 1)

    args = jnp.float32(2), jnp.arange(4.0), jnp.int32(1)
    assert_close(jax.jit(program)(*args), program(*args), 0)
