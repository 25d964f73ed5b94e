"""Large arrays take other ways through both engines, and must give what NumPy gives."""

import itertools
import random

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.ops import convolution_kernels
from tests.support import each_engine, random_array, random_window, run_python

FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "logistic": scipy.special.expit,
    "erf": scipy.special.erf,
    "sin": np.sin,
    "cos": np.cos,
}
EDGES = [0, 1, np.inf, np.nan, 1e-45, 1e-38, 3.4e38, 88.72, 88.73, 103.9, 104, np.pi, 2**20]


def every_kind_of_float32():
    """Random bits, ordinary sizes, multiples of pi / 2, and edges, all with both signs."""
    rng = np.random.default_rng(0)
    bits = np.frombuffer(rng.bytes(400_000), np.float32)
    parts = [rng.uniform(0, 5, 100_000), rng.uniform(0, 110, 20_000), EDGES]
    x = np.concatenate([*parts, rng.integers(1, 700_000, 50_000) * (np.pi / 2)]).astype(np.float32)
    return np.concatenate([bits[~np.isnan(bits)], x, -x])


def assert_within_units(got, exact, units):
    got = np.asarray(got)
    with np.errstate(all="ignore"):
        rounded = exact.astype(got.dtype)
        is_finite = np.isfinite(rounded)
        errors = abs(got - exact) / np.spacing(abs(rounded))
    assert_array_equal(got[~is_finite], rounded[~is_finite])
    assert_array_equal(np.signbit(got[is_finite]), np.signbit(rounded[is_finite]))
    assert errors[is_finite].max() <= units


def calls_of(function, *args):
    return jax.jit(function).lower(*args).as_text().count("javelin_")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_native_functions_are_within_three_units(name):
    x = every_kind_of_float32()
    with np.errstate(all="ignore"):
        exact = FUNCTIONS[name](x.astype(np.float64))
    assert_within_units(getattr(lax, name)(x), exact, 3)
    assert_within_units(jax.jit(getattr(lax, name))(x), exact, 3)


WRITTEN_OUT = {
    "log": np.log,
    "log1p": np.log1p,
    "sinh": np.sinh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
}


def normal_numbers(dtype):
    """XLA flushes subnormals, so these keep away from them."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    steps = 2.0 ** rng.uniform(-info.nmant, 0, 5000)
    overflow = np.log(info.max) + rng.uniform(-2, 1, 2000)
    sizes = 2.0 ** rng.uniform(info.minexp, info.maxexp, 10_000)
    parts = [rng.uniform(0, 1, 20_000), rng.uniform(0, 5, 20_000), 1 - steps, 1 + steps]
    x = np.concatenate([*parts, overflow, sizes, [0, 0.5, 1, 2, np.inf, info.max]]).astype(dtype)
    return np.concatenate([x, -x, np.array([np.nan], dtype)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", WRITTEN_OUT)
def test_compiled_functions_are_within_four_units(x64, name, dtype):
    x = normal_numbers(dtype)
    with np.errstate(all="ignore"):
        exact = WRITTEN_OUT[name](x.astype(np.longdouble))
    assert_within_units(jax.jit(getattr(lax, name))(x), exact, 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compiled_log1p_of_short_arrays_is_within_three_units(x64, dtype):
    x = normal_numbers(dtype)[1:].reshape(-1, 4)
    with np.errstate(all="ignore"):
        exact = np.log1p(x.astype(np.longdouble))
    assert_within_units(lax.map(lax.log1p, x), exact, 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compiled_atan2_is_within_four_units(x64, dtype):
    x = normal_numbers(dtype)
    x = np.concatenate([x[::300], np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan], dtype)])
    exact = np.arctan2(x[:, None].astype(np.longdouble), x)
    is_normal = ~(abs(exact) < np.finfo(dtype).tiny) | (exact == 0)
    assert_within_units(jax.jit(lax.atan2)(x[:, None], x[None])[is_normal], exact[is_normal], 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compiled_erf_inv(x64, dtype):
    x = normal_numbers(dtype)
    x = x[~(abs(x) < 4 * np.finfo(dtype).tiny) | (x == 0)]
    exact = scipy.special.erfinv(x.astype(np.float64))
    assert_allclose(jax.jit(lax.erf_inv)(x), exact, rtol=6 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_compiled_functions_of_half_precision_are_rounded_once(dtype):
    x = jnp.linspace(-0.99, 0.99, 1000).astype(dtype)
    for function in (lax.asin, lax.atanh, lax.sinh):
        exact = function(x.astype("float32"))
        assert_allclose(jax.jit(function)(x), exact, rtol=0.51 * float(jnp.finfo(dtype).eps))


SHAPES = [(150_001,), (500, 33), (3, 70_001), (70_001, 3), (300, 1100), (7, 1, 45, 65), (40, 9, 50)]


def with_ties_and_nans(shape, dtype):
    x = np.random.default_rng(0).integers(-1000, 1000, shape).astype(dtype)
    if x.dtype.kind == "f" and x.ndim > 1:
        x.flat[[17, x.size // 2, -1]] = np.nan
    return x


@each_engine
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint64"])
def test_reductions_over_any_axes(x64, run, dtype):
    def results(module, x):
        axes = [*itertools.combinations(range(x.ndim), 2), *range(x.ndim), None]
        totals = [(x.sum(a, dtype), x.max(a), x.min(a)) for a in axes]
        return totals, [(module.argmax(x, a), module.argmin(x, a)) for a in range(x.ndim)]

    for shape in SHAPES:
        x = with_ties_and_nans(shape, dtype)
        got = run(lambda x: results(jnp, x))(jnp.asarray(x))
        jax.tree.map(assert_array_equal, got, results(np, x))


@each_engine
def test_positions_as_int32(run):
    for shape in SHAPES:
        x = with_ties_and_nans(shape, "float32")
        got = run(lambda x: [(x.argmax(a), x.argmin(a)) for a in range(x.ndim)])(jnp.asarray(x))
        jax.tree.map(assert_array_equal, got, [(x.argmax(a), x.argmin(a)) for a in range(x.ndim)])


@each_engine
@pytest.mark.parametrize("shape", [(3_000_000,), (1_000_000, 3), (1200, 1000), (1009, 1051)])
def test_long_sums_of_computed_terms_do_not_drift(run, shape):
    x = np.full(shape, 0.1, np.float32)
    got = run(lambda x: [(x * 3).sum(axis) for axis in range(x.ndim)])(jnp.asarray(x))
    for total, extent in zip(got, shape, strict=True):
        assert_allclose(total, extent * float(x.flat[0] * 3), rtol=5e-7)


def test_a_huge_operand_of_argmin_is_not_stored():
    def nearest(x, y):
        return abs(x[:, None] - y).argmin(1)

    points = jax.ShapeDtypeStruct((10_000,), "float32")
    assert (
        jax.jit(nearest).lower(points, points).compile().memory_analysis().temp_size_in_bytes < 1e6
    )


def test_a_sum_does_not_depend_on_the_number_of_threads():
    program = (
        "import jax, sys; jax.config.update('jax_num_threads', int(sys.argv[1]));"
        "x = jax.random.normal(jax.random.key(0), (100_000, 4));"
        "print(x.sum().tobytes(), x.sum(0).tobytes())"
    )
    outputs = {run_python(program, n) for n in "12"}
    assert len(outputs) == 1


@each_engine
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint64"])
def test_running_forms(x64, run, dtype):
    forms = {lax.cumsum: np.add, lax.cumprod: np.multiply, lax.cummax: np.maximum}
    forms[lax.cummin] = np.minimum
    for shape in [(100_000,), (3, 600), (257, 5, 2), (1, 2000, 1), (203, 17)]:
        x = with_ties_and_nans(shape, dtype)
        x, wide = (1 + x / 4096, "float64") if "float" in dtype else (x | 1, dtype)
        cases = list(itertools.product(forms, range(x.ndim), [False, True]))
        results = run(lambda x: [form(x, *rest) for form, *rest in cases])(x)  # noqa: B023
        for got, (form, axis, reverse) in zip(results, cases, strict=True):
            flipped = (axis,) if reverse else ()
            want = forms[form].accumulate(np.flip(x, flipped), axis, wide).astype(dtype)
            assert_array_equal(got, np.flip(want, flipped))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
def test_transposing_and_selecting(x64, dtype):
    for shape in [(700, 401), (33, 65, 7), (3, 1, 64, 32)]:
        x, y = random_array(shape, dtype), random_array(shape, dtype, 1)
        assert_array_equal(lax.select(x > y, x, y), np.maximum(x, y))
        for order in itertools.permutations(range(x.ndim)):
            assert_array_equal(lax.transpose(x, order), x.transpose(order))


@pytest.mark.parametrize("formula", ["bij,bjk->bik", "jab,kjba->abk", "bi,bi->b", "ibjl,ljbk->kib"])
def test_many_tiny_products(formula):
    extents = {"a": 5, "b": 40, "i": 3, "j": 4, "k": 2, "l": 3}
    x, y = (random_array([extents[c] for c in term]) for term in formula.split("->")[0].split(","))
    product = jax.jit(lambda x, y: jnp.einsum(formula, x, y))
    assert_allclose(product(x, y), np.einsum(formula, x, y), atol=1e-5)


@each_engine
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint64"])
@pytest.mark.parametrize(("batch", "row"), [((700_001,), ()), ((300, 90), (7, 3)), ((50,), (400,))])
def test_sums_of_rows_drop_those_out_of_bounds(x64, run, dtype, batch, row):
    rng = np.random.default_rng(0)
    table, updates = (rng.integers(0, 9, (*lead, *row)).astype(dtype) for lead in [(40,), batch])
    ids = rng.integers(-3, 43, batch, dtype="int64" if "64" in dtype else "int32")
    want, fits = table.copy(), (ids >= 0) & (ids < 40)
    np.add.at(want, ids[fits], updates[fits])

    def add(table, ids, updates):
        return jnp.asarray(table).at[ids].add(updates, wrap_negative_indices=False)

    assert_array_equal(run(add)(table, ids, updates), want)


@pytest.mark.parametrize("seed", range(12))
def test_depthwise_convolutions_and_their_gradients(seed):
    rng = random.Random(seed)
    extents = [rng.randint(3, 7) for _ in range(1 + seed % 2)]
    sizes, strides, *window = random_window(rng, extents)
    layouts = [rng.sample(range(len(extents) + 2), len(extents) + 2) for _ in range(3)]
    x, kernel = (
        random_array(shape, "int32", seed).astype("float32").transpose(np.argsort(layout))
        for shape, layout in zip([(3, 8, *extents), (8, 1, *sizes)], layouts, strict=False)
    )

    def results(x, kernel):
        numbers = lax.ConvDimensionNumbers(*layouts)
        y, pull = jax.vjp(
            lambda *xs: lax.conv_general_dilated(*xs, strides, *window, numbers, 8), x, kernel
        )
        return y, pull(y)

    jax.tree.map(assert_array_equal, jax.jit(results)(x, kernel), results(x, kernel))


@pytest.mark.parametrize("seed", range(24))
def test_convolutions_and_their_gradients(x64, monkeypatch, seed):
    monkeypatch.setattr(convolution_kernels, "_LEAST_WORK", 1)
    rng, dtype = random.Random(seed), ["float32", "float64"][seed % 3 == 0]
    extents = [rng.randint(5, 40) for _ in range(1 + seed % 2)]
    sizes, strides, *window = random_window(rng, extents)
    layouts = [rng.sample(range(len(extents) + 2), len(extents) + 2) for _ in range(3)]
    shapes = (rng.randint(2, 5), 9, *extents), (11, 9, *sizes)
    x, kernel = (
        random_array(shape, "int32", seed).astype(dtype).transpose(np.argsort(layout))
        for shape, layout in zip(shapes, layouts, strict=False)
    )

    def results(x, kernel):
        numbers = lax.ConvDimensionNumbers(*layouts)
        y, pull = jax.vjp(
            lambda *xs: lax.conv_general_dilated(*xs, strides, *window, numbers), x, kernel
        )
        return y, pull(y % 3)

    if max(window[1]) == 1:
        assert calls_of(results, x, kernel) == 3
    jax.tree.map(assert_array_equal, jax.jit(results)(x, kernel), results(x, kernel))


@pytest.mark.parametrize("seed", range(8))
def test_transposed_convolutions_and_their_gradients(monkeypatch, seed):
    monkeypatch.setattr(convolution_kernels, "_LEAST_WORK", 1)
    rng, rank = random.Random(seed), 1 + seed % 2
    extents, sizes, strides = (
        [rng.randint(*r) for _ in range(rank)] for r in [(4, 9), (1, 4), (2, 3)]
    )
    padding = rng.choice(["SAME", "VALID", [(-1, 3)] * rank])
    shapes = (3, *extents, rng.choice([2, 9])), (*sizes, 1, rng.choice([3, 8]))
    x, kernel = (random_array(shape, "int32", seed).astype("float32") for shape in shapes)
    kernel = kernel * np.arange(x.shape[-1], dtype="float32")[:, None]

    def results(x, kernel):
        y, pull = jax.vjp(lambda *xs: lax.conv_transpose(*xs, strides, padding), x, kernel)
        return y, pull(y % 3)

    jax.tree.map(assert_array_equal, jax.jit(results)(x, kernel), results(x, kernel))


def test_only_slow_operations_on_large_arrays_are_compiled(caplog):
    x = np.linspace(-2, 2, 200_001, dtype=np.float32)
    with jax.log_compiles():
        quick = jnp.where(x > 0, x * 2, x / 3 + 1).sum(), jnp.sign(x[:1000]), jnp.tanh(x[:100_000])
        assert not caplog.records
        slow = jnp.sign(x)
        assert len(caplog.records) == 1
    assert_allclose(quick[0], np.where(x > 0, x * 2, x / 3 + 1).sum(), rtol=1e-6)
    assert_array_equal(slow, np.sign(x))


@pytest.mark.parametrize("length", [4096, 4099])
def test_a_running_sum_is_rounded_once_and_never_falls(length):
    rng = np.random.default_rng(0)
    x = (2.0 ** rng.uniform(-40, 10, (2, length)) * rng.integers(0, 2, length)).astype(np.float32)
    for run in (jnp.cumsum, jax.jit(jnp.cumsum, static_argnums=1)):
        sums = np.asarray(run(x, 1))
        assert_within_units(sums, np.cumsum(x, 1, np.longdouble), 0.51)
        assert (np.diff(sums) >= 0).all()
    assert np.signbit(jnp.cumsum(np.full(length, -0.0, np.float32))).all()


def residual_network(weights, x):
    for w in weights:
        x = x + (x * lax.rsqrt((x * x).mean(1, keepdims=True))) @ w
    return x.sum()


def test_the_gradient_of_a_residual_network_reads_memory_in_proportion_to_its_depth():
    def bytes_read(depth):
        types = [jax.ShapeDtypeStruct(shape, "float32") for shape in [(16, 16), (512, 16)]]
        lowered = jax.jit(jax.grad(residual_network)).lower(types[:1] * depth, types[1])
        return lowered.compile().cost_analysis()["bytes accessed"]

    assert bytes_read(16) < 2.3 * bytes_read(8)


def test_launches_that_take_much_memory_do_not_pile_up():
    step = jax.jit(lambda x: jnp.sin(x).sum(0) + x)
    x = jnp.ones((2048, 2048))
    results = [step(x) for _ in range(5)]
    assert all(result.is_ready() for result in results[:-2])


@pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("length", [1, 3, 10, 24, 100])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_the_first_extreme_of_many_short_rows(name, length, run):
    values = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 3e38, -3e38, 1e-30])
    rng, count = np.random.default_rng(0), 2**18 // length
    first = rng.integers(len(values), size=(count, 1))
    x = values[np.minimum(first + rng.integers(3, size=(count, length)), len(values) - 1)]
    got = run(lambda x: getattr(jnp, name)(x, 1))(x)
    np.testing.assert_array_equal(got, getattr(np, name)(x, 1))
