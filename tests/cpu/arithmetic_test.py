"""Compiled code computes what was written, with the same bits however it is run."""

import threading

import mpmath
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.cpu import formulas, llvm, machine_code
from jax._src.options import config
from tests.support import assert_close, random_array, run_python

each_float = pytest.mark.parametrize("dtype", ["float32", "float64"])


def every_kind(dtype, count=20_000):
    """Random bits, ordinary sizes, the edges of the exponential's range, and special values."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    bits = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
    edges = np.log([float(info.max), float(info.tiny), float(info.smallest_subnormal)])
    parts = [
        rng.uniform(0, 4, count),
        rng.uniform(0, 800, count),
        *(x + rng.normal(size=500) for x in edges),
    ]
    x = np.concatenate(
        [*parts, [0, 1, 2, np.inf, info.max, info.tiny, info.smallest_subnormal]]
    ).astype(dtype)
    return np.concatenate([bits[~np.isnan(bits)], x, -x, np.array([np.nan], dtype)])


def units_off(got, exact):
    got = np.asarray(got)
    rounded = exact.astype(got.dtype)
    is_finite = np.isfinite(rounded)
    assert_array_equal(got[~is_finite], rounded[~is_finite])
    assert_array_equal(np.signbit(got[is_finite]), np.signbit(rounded[is_finite]))
    spacing = np.spacing(np.minimum(abs(rounded), np.finfo(got.dtype).max / 2))
    return (abs(got - exact) / spacing)[is_finite].max()


@pytest.fixture(params=["this processor", "SSE2"])
def processor(request, monkeypatch):
    if request.param == "SSE2":
        oldest = llvm.Processor(llvm.this_processor().triple, "x86-64")
        monkeypatch.setattr(llvm, "this_processor", lambda: oldest)
    jax.clear_caches()
    with np.errstate(all="ignore"):
        yield
    jax.clear_caches()


@each_float
def test_each_operation_is_rounded_by_itself(dtype, x64, processor):
    def results(module, x, y):
        return x * y - y * x, x * y + x, x / module.sqrt(y), x / 3, x / 4, (x + y) - x, x * 0, x < y

    x = every_kind(dtype)
    y = np.random.default_rng(1).permutation(x)
    assert_close(jax.jit(lambda x, y: results(jnp, x, y))(x, y), results(np, x, y), 0)


FUNCTIONS = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "logistic": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x))),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "cbrt": np.cbrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "asinh": np.arcsinh,
    "cosh": np.cosh,
    "atan": np.arctan,
}


@each_float
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_within_four_units_over_their_whole_range(name, dtype, x64, processor):
    x = every_kind(dtype)
    assert units_off(jax.jit(getattr(lax, name))(x), FUNCTIONS[name](x.astype(np.longdouble))) <= 4


@each_float
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_waves_of_single_numbers_are_within_two_units(name, dtype, x64, processor):
    x = every_kind(dtype)
    got = lax.map(getattr(lax, name), x)
    assert units_off(got, FUNCTIONS[name](x.astype(np.longdouble))) <= 2
    assert np.nanmax(np.abs(got)) <= 1 and got[x == 0].tolist() == [name == "cos"] * 2


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_error_functions_are_within_six_units(name, x64, processor):
    x = every_kind("float32")
    assert (
        units_off(jax.jit(getattr(lax, name))(x), getattr(scipy.special, name)(x.astype(float)))
        <= 6
    )
    x = np.random.default_rng(0).normal(0, 3, 300)
    exact = np.array([getattr(mpmath, name)(z) for z in x], float)
    assert units_off(jax.jit(getattr(lax, name))(x), exact) <= 6


@each_float
def test_powers_are_within_three_units(dtype, x64, processor):
    x = every_kind(dtype, 4000)
    for exponent in (*formulas.SMALL_EXPONENTS, 0, 0.3, -7, 41, np.inf):
        y = np.array(exponent, dtype)
        exact = np.power(x.astype(np.longdouble), np.full(x.shape, y, np.longdouble))
        assert units_off(jax.jit(lambda x, y=y: lax.pow(x, y))(x), exact) <= 3
        assert units_off(jax.jit(lax.pow)(x, y), exact) <= 1


def test_subnormals_are_kept_unless_an_option_flushes_them():
    x, halve = np.full(100_000, 2e-38, np.float32), jax.jit(lambda x: x * 0.5)
    assert_array_equal(halve(x), x * 0.5)
    with config.cpu_flush_subnormals(True):
        assert not np.any(halve(x))
        assert jax.jit(lambda x: jax.pure_callback(lambda x: np.asarray(x) / 2, x, x))(x[0]).item()
    assert_array_equal(halve(x), x * 0.5)


def model(x, w):
    hidden = jnp.tanh(x @ w)
    sums = hidden.sum(), hidden.sum(0), jax.nn.softmax(hidden).std(1), hidden.T @ hidden[:, :2]
    return sums, jnp.cumsum(hidden, 0), jax.ops.segment_sum(hidden, hidden.argmax(1), 400)


def test_optimized_code_replaces_the_first_and_gives_its_bits(monkeypatch):
    monkeypatch.setattr(machine_code, "_GAIN", 0)
    tiers, compile_functions = [], llvm.compile_functions
    monkeypatch.setattr(
        llvm, "compile_functions", lambda *a: tiers.append(a[2]) or compile_functions(*a)
    )
    args, run = (random_array((700, 90)), random_array((90, 411))), jax.jit(model)
    first = run(*args)
    while True not in tiers:
        assert_close(run(*args), first, 0)
    for thread in threading.enumerate():
        if thread.name == "javelin-optimizer":
            thread.join()
    assert not tiers[0]
    assert_close(run(*args), first, 0)


def test_the_bits_do_not_depend_on_the_number_of_threads():
    code = """
        import hashlib, jax, numpy as np
        from tests.cpu.arithmetic_test import model, random_array
        for shapes in [((700, 90), (90, 411)), ((30, 20_000), (20_000, 9)), ((800, 400),) + ((400,
        400),)]:
            for x in jax.tree.leaves(jax.jit(model)(*map(random_array, shapes))):
                print(hashlib.sha1(np.asarray(x)).hexdigest())
    """
    assert run_python(code, JAX_NUM_THREADS="1") == run_python(code, JAX_NUM_THREADS="0")


@pytest.mark.parametrize("method", ["multiply", "max", "min", "add"])
def test_complex_updates_that_meet(method):
    x, updates = (np.rint(2 * random_array(shape, "complex64")) for shape in [(4, 3), (7, 3)])
    rows = np.array([0, 3, 0, 9, 1, 0, 3])

    def update(x, updates):
        return getattr(jnp.asarray(x).at[rows], method)(updates)

    assert_close(jax.jit(update)(x, updates), update(x, updates), 0)


def test_a_reduction_by_a_function_with_a_series():
    def reduce(x):
        return lax.reduce(x, np.float32(2), lambda a, b: lax.max(a, lax.igamma(b, b) + 2), (0,))

    x = np.float32([[3.0, 5.0]])
    assert_close(jax.jit(reduce)(x), 2 + scipy.special.gammainc(x[0], x[0]))


def test_a_nest_may_read_very_many_arrays():
    def choose(xs):
        return jnp.stack([sum(xs[i::12]) for i in range(12)]).reshape(3, 4)

    xs = list(np.arange(660, dtype=np.float32))
    assert_close(jax.jit(choose)(xs), choose(xs), 0)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_integers_are_divided_exactly(dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    edges = np.array([info.min, info.min + 1, -1, 0, 1, 2, 3, info.max - 1, info.max]).astype(dtype)
    drawn = rng.integers(info.min, info.max, 200, dtype) >> rng.integers(0, info.bits, 200, dtype)
    x, y = np.meshgrid(*[np.concatenate([edges, drawn])] * 2)
    with np.errstate(all="ignore"):
        rest = np.where(y == 0, x, np.fmod(np.int64(x), y))
        quotient = np.where(y == 0, -1, (x - rest) // np.int64(y))
    np.testing.assert_array_equal(jax.jit(lax.div)(x, y), quotient.astype(dtype))
    np.testing.assert_array_equal(jax.jit(lax.rem)(x, y), rest.astype(dtype))


def test_remainders_of_floats_are_exact():
    rng = np.random.default_rng(0)
    edges = [0, -0.0, 1e-45, 1e-38, 0.1, 1.5, 3, 2**24 - 1, 2**28, 3e38, np.inf, np.nan]
    drawn = rng.normal(size=300) * 2.0 ** rng.integers(-16, 16, 300)
    x, y = np.meshgrid(*[np.float32([*edges, *np.negative(edges), *drawn])] * 2)
    with np.errstate(all="ignore"):
        near_multiples = np.nextafter(y * np.rint(x), np.float32(0))
        for dividend in (x, near_multiples):
            got, want = np.asarray(jax.jit(lax.rem)(dividend, y)), np.fmod(dividend, y)
            np.testing.assert_array_equal(got, want)
            assert (np.signbit(got) == np.signbit(want))[want == want].all()


def test_every_float16_is_widened_and_rounded_as_in_numpy(processor):
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    wide = every.astype(np.float32)
    assert_array_equal(jax.jit(lambda x: x.astype("float32"))(every), wide)
    ties = (wide[:-1] + wide[1:]) / 2
    x = np.concatenate(
        [ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.float32([65520])]
    )
    for narrow in jax.jit(lambda x: x.astype("float16")), lambda x: lax.map(jnp.float16, x):
        assert_array_equal(narrow(x), x.astype(np.float16))
