"""The eager engine and XLA agree where NumPy and XLA do not, and known miscompiles are avoided."""

import itertools
from functools import partial

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, compilations, each_engine, random_array

INTEGERS = ["int4", "uint4", "int8", "uint8", "int32", "uint32", "int64", "uint64"]
SPECIAL_FLOATS = [
    0.0,
    -0.0,
    0.5,
    -0.5,
    1.0,
    -1.0,
    1.5,
    2.5,
    -2.5,
    300.0,
    3e9,
    -3e9,
    1e30,
    np.inf,
    -np.inf,
    np.nan,
]


def special_values(dtype):
    if dtype not in INTEGERS:
        with np.errstate(over="ignore"):
            return np.array(SPECIAL_FLOATS).astype(dtype)
    info = jnp.iinfo(dtype)
    values = {info.min, info.min + 1, -2, -1, 0, 1, 2, 3, info.bits - 1, info.bits, info.max}
    return np.array(sorted(x for x in values if info.min <= x <= info.max), dtype)


def assert_engines_agree(function, *args, tolerance=0.0):
    eager = function(*args)
    assert_close(eager, jax.jit(function)(*args), tolerance)
    # As constants, few enough to stand in the text, they are folded by the compiler.
    for part in np.array_split(np.arange(args[0].size), args[0].size // 60 + 1):
        constants = [x.ravel()[part] for x in args]
        assert_close(function(*constants), jax.jit(lambda xs=constants: function(*xs))(), tolerance)
    # So are scalars, by other rules again.
    scalars = [[x.ravel()[i] for x in args] for i in range(0, args[0].size, args[0].size // 20 + 1)]
    assert_close(
        [function(*xs) for xs in scalars],
        jax.jit(lambda: [function(*xs) for xs in scalars])(),
        tolerance,
    )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_is_exactly_equal(dtype, x64):
    x, y = np.meshgrid(special_values(dtype), special_values(dtype))
    names = "add sub mul div rem max min lt shift_left shift_right_logical shift_right_arithmetic"
    assert_engines_agree(
        lambda x, y: {name: getattr(lax, name)(x, y) for name in names.split()}, x, y
    )


@pytest.mark.parametrize("source", [*INTEGERS, "bfloat16", "float16", "float32", "float64"])
def test_casts_are_exactly_equal(source, x64):
    targets = [*INTEGERS, "bool", "float16", "bfloat16", "float32", "float64", "float8_e5m2"]
    assert_engines_agree(
        lambda x: {t: lax.convert_element_type(x, t) for t in targets}, special_values(source)
    )


def test_constants_that_the_compiler_derives_itself():
    def function(x):
        zero = x - x
        return lax.div(zero + 1, zero), lax.rem(zero + 1, zero), zero - 1 < zero

    assert jax.jit(function)(5) == (-1, 1, True)
    assert np.isnan(jax.jit(lambda: jnp.maximum(jnp.full(1000, np.nan), 0))()).all()


@pytest.mark.parametrize("disabled", [None, "", "cse", np.str_("cse,dce")])
def test_a_gather_of_constants_keeps_its_order(disabled):
    table, columns = random_array((5, 3)), np.array([2, 0])
    numbers = lax.GatherDimensionNumbers((0,), (1,), (1,))

    @jax.jit(compiler_options={} if disabled is None else {"xla_disable_hlo_passes": disabled})
    def gathered():
        return lax.gather(table, columns[:, None], numbers, (5, 1)) + 1

    assert_close(gathered(), table[:, columns] + 1)


def test_casts_saturate():
    assert jnp.array([np.nan, 300.0, -300.0, 1.9]).astype("int8").tolist() == [0, 127, -128, 1]


def test_special_floats():
    unary = (
        "neg abs sign floor ceil round sqrt rsqrt cbrt exp expm1 log log1p tanh logistic "
        "erf is_finite"
    )
    binary = "add sub mul div rem max min pow atan2 eq ne lt ge"

    def everything(x, y):
        return {n: getattr(lax, n)(x) for n in unary.split()} | {
            n: getattr(lax, n)(x, y) for n in binary.split()
        }

    assert_engines_agree(everything, *np.meshgrid(*[special_values("float32")] * 2), tolerance=2e-5)


@pytest.mark.parametrize("size", [4, 10_000])
def test_nan_wins_in_extremes_and_sorts_last(size):
    x = random_array((size,))
    x[[1, 3]] = np.nan, -np.nan
    for run in (lambda f: f, jax.jit):
        assert np.isnan(run(jnp.max)(x)) and np.isnan(run(jnp.min)(x))
        assert run(jnp.argmax)(x) == run(jnp.argmin)(x) == 1
        assert run(jnp.argsort)(x)[-2:].tolist() == [1, 3]


def test_cropped_elements_do_not_come_back_through_a_window():
    def running_sum_of_cropped(x):
        return lax.cumsum(lax.pad(x, 0.0, [(0, 0, 1), (-2, 0, 0)]), 1)

    assert jax.jit(running_sum_of_cropped)(np.float32([[1, 2, 3, 4, 5, 6]])).tolist() == [
        [3, 7, 12, 18]
    ]


def test_a_gather_from_a_dynamic_slice_clamps_to_the_slice():
    f = jax.jit(lambda x, i, j: lax.dynamic_slice(x, (0, i), (2, 3))[:, j])
    assert f(np.arange(12).reshape(2, 6), 1, np.array([4])).tolist() == [[3], [9]]


def test_nested_dynamic_slices_clamp_to_the_inner_one():
    f = jax.jit(lambda x, i, j: lax.dynamic_slice(lax.dynamic_slice(x, (i,), (5,)), (j,), (2,)))
    for i, j in itertools.product([0, 3, 30], [1, 9]):
        assert (
            f(np.arange(20), i, j).tolist()
            == np.arange(20)[min(i, 15) :][:5][min(j, 3) :][:2].tolist()
        )


def test_nested_loops_read_zeros_in_the_padding():
    def tiles(padded, i):
        rows = lax.dynamic_slice(padded, (6 * i, 0), (10, 6))
        return lax.map(lambda j: lax.dynamic_slice(rows, (0, 3 * j), (10, 3)), jnp.arange(2))

    x, amounts = random_array((20, 6)), ((0, 2), (0, 0))
    got = jax.jit(lambda x: lax.map(partial(tiles, jnp.pad(x, amounts)), jnp.arange(3)))(x)
    want = [np.split(np.pad(x, amounts)[6 * i :][:10], 2, 1) for i in range(3)]
    assert_close(got, np.array(want), 0)


def test_sums_of_products_in_a_large_batch_and_of_high_rank():
    x, scales = random_array((40001, 3)), np.float32([1, 2, 3])
    got = jax.jit(jax.vmap(lambda row: jnp.square(jnp.diag(scales) @ row).sum()))(x)
    assert_close(got, np.square(x * scales).sum(1))
    y = random_array((2, 1, 3, 4, 8, 8, 8))
    assert_close(jax.jit(lambda a, b: (a * b).sum(3))(y, 2 * y), (2 * y * y).sum(3))


@each_engine
def test_sums_do_not_stall(run):
    assert run(jnp.sum)(jnp.ones(4096, jnp.bfloat16)) == 4096
    assert run(jnp.cumsum)(jnp.ones(1024, jnp.bfloat16))[-1] == 1024
    assert run(jnp.mean)(jnp.full(1000, 100, jnp.float16)) == 100
    assert run(lambda x: x @ x)(jnp.ones(1024, jnp.bfloat16)) == 1024
    assert run(lambda x: x.at[jnp.zeros(1024, int)].add(1))(jnp.zeros(1, jnp.bfloat16)) == 1024
    columns = run(lambda x: x.sum(0))(jnp.full((500_000, 2), 0.1))
    np.testing.assert_allclose(columns, 50_000, rtol=1e-5)


def test_small_eager_operations_never_compile():
    jax.clear_caches()
    with compilations() as compiled:
        first, second = jax.random.split(jax.random.key(0))
        x = jax.random.normal(first, (7, 5))
        picks = jax.random.randint(second, (3,), 0, 7)
        jax.nn.softmax(jnp.einsum("ij,kj->ik", x, x))[picks, 1:].at[0].add(1.0).std()
        jax.grad(lambda x: jax.nn.gelu(jnp.sort(x)).var() + jax.nn.relu(x).max())(x)
        jax.vmap(lambda row: lax.cond(True, jnp.cumsum, jnp.negative, row))(x)
    assert compiled == []


def test_large_composites_are_compiled_and_agree():
    x = random_array((1100, 1000))
    jax.clear_caches()
    with compilations() as compiled:
        whole = jax.nn.softmax(x)
    assert len(compiled) == 1
    assert_close(whole[:3], jax.nn.softmax(x[:3]))


@pytest.mark.parametrize("shapes", [[(2, 3, 8), (8, 16)], [(2, 6, 8), (2, 6, 16)]])
def test_dots_over_several_axes_are_one_product_of_matrices(shapes):
    x, y = map(random_array, shapes)
    axes = 1 if y.ndim == 2 else [(0, 1), (0, 1)]
    product = jax.jit(lambda x, y: jnp.tensordot(x, y, axes))
    assert_close(product(x, y), np.tensordot(x, y, axes))
    (step,) = product.lower(x, y).compile().as_text().strip().splitlines()
    assert "matmul" in step


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint32", "int64", "bfloat16"])
@pytest.mark.parametrize("wide", [False, True])
def test_native_operators_match_the_python_ones(dtype, wide):
    with jax.enable_x64(True):
        # Without x64, 64-bit integers are narrowed, and must fit.
        values = special_values("int32" if dtype == "int64" and not wide else dtype)
        array = jnp.asarray(values, dtype)
    with jax.enable_x64(wide):
        operands = [
            array,
            array[3],
            array[None],
            jnp.asarray(2),
            jnp.asarray(2.5),
            jnp.full(array.shape, 3.0),
        ]
        operands += [3, -1, 0.1, True, 2**31 - 1, np.float32(2)]
        for x, y in itertools.product(operands, operands):
            if not isinstance(x, jax.Array) and not isinstance(y, jax.Array):
                continue
            fast = x + y, x - y, x * y, x / y
            with jax._src.options.config.fast_paths(False):
                slow = x + y, x - y, x * y, x / y
            assert list(map(jax.typeof, fast)) == list(map(jax.typeof, slow))
            for a, b in zip(fast, slow, strict=True):
                np.testing.assert_array_equal(np.asarray(a, float), np.asarray(b, float))
