"""Every function of jax.numpy against NumPy, under the strict modes, with and without x64."""

import inspect
import math

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.support import assert_close, random_array

FLOAT, INEXACT, INTEGER = ["float32"], ["float32", "complex64"], ["int32", "uint8"]
REAL, EVERY = ["float32", "int32"], ["float32", "int32", "uint8", "bool", "complex64"]
ORDERED, NUMBER = EVERY[:-1], [*REAL, "complex64"]
MASK = np.array([[True, False, True], [False, True, True]])
CASES = []


def case(names, dtypes, shapes, *args, low=-2.0, high=2.0, packed=False, **kwargs):
    """Calls each function on random arrays of `shapes`, in a list if `packed`, and then `args`."""
    for name in names.split():
        CASES.append(pytest.param(name, dtypes, shapes, (low, high), packed, args, kwargs, id=name))


for shape in [(2, 3), (), (0, 2)]:
    case("exp exp2 expm1 sin cos arctan sinh cosh tanh arcsinh", NUMBER, [shape])
    case("sqrt log log2 log10 log1p arccosh reciprocal", INEXACT, [shape], low=1.1)
    case("tan arcsin arccos arctanh", INEXACT, [shape], low=-0.9, high=0.9)
    case("negative positive sign square round", NUMBER, [shape])
    case("cbrt floor ceil", REAL, [shape])
    case(
        "absolute real imag conjugate isnan isinf isfinite logical_not copy ravel transpose",
        EVERY,
        [shape],
    )
    case(
        "zeros_like ones_like array asarray flip squeeze sum prod all any cumsum cumprod",
        EVERY,
        [shape],
    )
    case("invert", [*INTEGER, "bool"], [shape])
for shapes in [[(2, 3), (2, 3)], [(2, 1), (1, 3)], [(), (4,)]]:
    case(
        "add multiply equal not_equal logical_and logical_or logical_xor isclose allclose "
        "array_equal",
        EVERY,
        shapes,
    )
    case("subtract", NUMBER, shapes)
    case("true_divide", INEXACT, shapes)
    case("maximum minimum less less_equal greater greater_equal", ORDERED, shapes)
    case("floor_divide remainder divmod", [*FLOAT, *INTEGER], shapes)
    case("arctan2 logaddexp", FLOAT, shapes)
    case("power", [*INEXACT, *INTEGER], shapes, low=0.1)
    case("bitwise_and bitwise_or bitwise_xor left_shift right_shift", INTEGER, shapes, low=0)
    case("broadcast_arrays", FLOAT, shapes)
case("power", NUMBER, [(4,)], 3)
case("round", FLOAT, [(9,)], 1)
case("clip", REAL, [(9,)], -1, 1)
case("clip", REAL, [(9,)], None, 1)
case("astype", REAL, [(9,)], np.int8)
case("full_like", REAL, [(2,)], 3, shape=(1, 2))

for options in [{}, {"axis": 1}, {"axis": -2, "keepdims": True}]:
    case("sum prod mean var std all any", EVERY, [(2, 3)], **options)
    case("max min argmax argmin", ORDERED, [(2, 3)], **options)
case("sum mean var all", FLOAT, [(2, 3)], axis=(1, 0), where=MASK)
case("sum prod max min", REAL, [(2, 3)], axis=0, where=MASK, initial=1)
case("var std", FLOAT, [(2, 3)], axis=1, ddof=1)
case("sum mean cumsum", ["int32"], [(2, 3)], axis=1, dtype=np.float32)
case("sort argsort", ORDERED, [(7, 2)], axis=0, stable=True)
case("sort", FLOAT, [(3, 2)], axis=None)

case("reshape", FLOAT, [(2, 3, 2)], (-1, 4))
case("reshape", FLOAT, [(2, 3, 2)], (3, 4), order="F")
case("transpose", FLOAT, [(2, 3, 4)], (1, -1, 0))
case("matrix_transpose diagonal trace tril triu unstack", REAL, [(2, 3, 4)])
case("swapaxes moveaxis", FLOAT, [(2, 3, 4)], 0, -1)
case("moveaxis", FLOAT, [(2, 3, 4)], (0, 1), (2, 0))
case("expand_dims flip", FLOAT, [(2, 3)], (0, -1))
case("squeeze", FLOAT, [(1, 3, 1)], -1)
case("broadcast_to", FLOAT, [(3, 1)], (2, 3, 4))
for shapes in [[(2, 3), (2, 3)], [(3,), (3,), (3,)]]:
    case("concatenate stack vstack hstack", ["float32", "bool"], shapes, packed=True)
    case("concatenate stack", FLOAT, shapes, -1, packed=True)
case("concatenate", FLOAT, [(2, 2), ()], None, packed=True)
case("split", FLOAT, [(2, 6)], 3, -1)
case("split", FLOAT, [(6,)], [1, -2, 9])
for args in [(1,), (-4, 1), ((1, 2), (0, 1)), (7, (0, 1))]:
    case("roll", FLOAT, [(2, 3)], *args)
for repeats in [2, (2, 1, 3), 0]:
    case("tile", FLOAT, [(2, 3)], repeats)
    case("repeat", FLOAT, [(2, 3)], repeats, 1)
case("pad", REAL, [(2, 3)], ((1, 0), (2, 1)), constant_values=4)
case("pad", FLOAT, [(2, 3)], 1)
for offset in [-4, -1, 0, 2]:
    case("diagonal trace tril triu diag", FLOAT, [(3, 4)], offset)
    case("diag", FLOAT, [(3,)], offset)
case("take", FLOAT, [(4, 3)], np.array([[0, -1], [2, 2]]), 1)
for mode in ["wrap", "clip"]:
    case("take", FLOAT, [(4, 3)], np.array([-20, -1, 5, 30]), mode=mode)
case("take_along_axis", FLOAT, [(3, 4)], np.array([[3, -4]]), 1)
case("take_along_axis", FLOAT, [(1, 4)], np.array([[3], [0]]), 1)

for shapes in [
    [(3,), (3,)],
    [(2, 3), (3,)],
    [(3,), (2, 3, 4)],
    [(2, 4, 3), (3, 5)],
    [(4, 3), (2, 3, 5)],
    [(2, 1, 4, 3), (5, 3, 1)],
]:
    case("dot matmul", [*NUMBER, "bool"], shapes)
case("dot outer", FLOAT, [(), (2, 3)])
case("vdot outer", INEXACT, [(2, 3), (6,)])
case("tensordot", FLOAT, [(2, 3, 4), (3, 4, 2)])
case("tensordot", FLOAT, [(2, 3, 4), (4, 2)], ([0, -1], [1, 0]))


@pytest.mark.parametrize(("name", "dtypes", "shapes", "bounds", "packed", "args", "kwargs"), CASES)
def test_against_numpy(name, dtypes, shapes, bounds, packed, args, kwargs):
    def call(module, inputs):
        function = getattr(module, name)
        results = [function(*([xs] if packed else xs), *args, **kwargs) for xs in inputs]
        return [list(result) if isinstance(result, tuple) else result for result in results]

    inputs = [
        [random_array(shape, dtype, i, *bounds) for i, shape in enumerate(shapes)]
        for dtype in dtypes
    ]
    with np.errstate(all="ignore"):
        expected = call(np, inputs)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        eager = call(jnp, inputs)
        assert_close(eager, expected, same_dtype=False)
        assert_close(jax.jit(lambda inputs: call(jnp, inputs))(inputs), eager)
        with jax.enable_x64(True):
            assert_close(call(jnp, inputs), expected, 2e-5, same_dtype=False)
    for got, want in zip(jax.tree.leaves(eager), jax.tree.leaves(expected), strict=True):
        assert got.dtype.kind == np.asarray(want).dtype.kind or name == "conjugate"


CREATIONS = [
    ("zeros", [(2, 0)], {}),
    ("ones", [3], {"dtype": "int8"}),
    ("full", [(2, 3), np.arange(3)], {}),
    ("full", [2, 1.5], {"dtype": int}),
    ("arange", [4], {}),
    ("arange", [2.5], {}),
    ("arange", [-1], {}),
    ("arange", [5, -3, -2], {}),
    ("arange", [0, 1, 0.25], {}),
    ("linspace", [0, 1, 5], {}),
    ("linspace", [np.zeros(2), 3.0, 3], {"endpoint": False, "axis": 1, "retstep": True}),
    ("linspace", [2, 9, 1], {}),
    ("linspace", [0, 7, 8], {"dtype": int}),
    ("eye", [2, 3, 1], {}),
    ("identity", [2], {"dtype": bool}),
    ("tri", [3, 2, -1], {}),
    ("array", [[[1, 2.5], [True, 3]]], {}),
    ("array", [[np.ones(2), (1, 2)]], {"ndmin": 3}),
    ("array", [[]], {}),
    ("array", [range(3)], {}),
    ("array", [2**31], {"dtype": "uint32"}),
    ("where", [MASK, 1, np.ones((1, 3), np.float32)], {}),
]


@pytest.mark.parametrize(("name", "args", "kwargs"), CREATIONS)
@pytest.mark.parametrize("wide", [False, True])
def test_creation(name, args, kwargs, wide):
    with jax.enable_x64(wide):
        assert_close(getattr(jnp, name)(*args, **kwargs), getattr(np, name)(*args, **kwargs))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk->ki", [(2, 3), (3, 4)]),
        ("bqhd,bkhd->bhqk", [(2, 3, 2, 4), (2, 5, 2, 4)]),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("iij,jk,kl,l->i", [(2, 2, 3), (3, 4), (4, 2), (2,)]),
        ("ij,ij->", [(2, 1), (2, 3)]),
        ("ii", [(3, 3)]),
        ("ijk->kj", [(2, 3, 4)]),
        (",i->i", [(), (3,)]),
    ],
)
@pytest.mark.parametrize("optimize", ["auto", False])
def test_einsum(subscripts, shapes, optimize):
    arrays = [random_array(shape, seed=i) for i, shape in enumerate(shapes)]
    assert_close(jnp.einsum(subscripts, *arrays, optimize=optimize), np.einsum(subscripts, *arrays))


def test_descriptions_of_arrays():
    x = jnp.empty((2, 3))
    assert (jnp.shape(x), jnp.ndim(1), jnp.size(x, 1), jnp.empty_like(x).shape) == (
        (2, 3),
        0,
        3,
        (2, 3),
    )
    assert jnp.broadcast_shapes((2, 1), (3,), ()) == (2, 3)


def test_every_function_is_tested():
    functions = {
        f.__name__ for name, f in vars(jnp).items() if inspect.isfunction(f) and name[0] != "_"
    }
    tested = {case.values[0] for case in CASES} | {name for name, _, _ in CREATIONS}
    elsewhere = (
        "einsum empty empty_like shape ndim size broadcast_shapes issubdtype "
        "promote_types result_type"
    )
    assert functions == tested | set(elsewhere.split())


def test_arrays_from_traced_and_mixed_items():
    assert jax.grad(lambda x: jnp.array([[x, 1], [2 * x, x]]).sum())(1.0) == 4
    assert jnp.array([jnp.bfloat16(1), 2.0]).dtype == jnp.bfloat16
    assert jax.jit(jnp.roll)(jnp.arange(4), -5).tolist() == [1, 2, 3, 0]


def test_integer_edge_cases():
    x, y = np.int32([7, -7, -(2**31), 5]), np.int32([0, 0, -1, -3])
    assert (jnp.asarray(x) // y).tolist() == [0, 0, -(2**31), -2]
    assert (jnp.asarray(x) % y).tolist() == [0, 0, 0, -1]
    assert jnp.power(np.uint32([3, 2]), np.uint32([100, 128])).tolist() == [pow(3, 100, 2**32), 0]
    assert jnp.power(np.int32([1, -1, 2]), np.int32([-3] * 3)).tolist() == [1, -1, 0]


def test_special_values():
    assert jnp.logaddexp(
        jnp.array([-np.inf, np.inf, 1000]), jnp.array([-np.inf, np.inf, 0])
    ).tolist() == [-np.inf, np.inf, 1000]
    assert jnp.isclose(
        jnp.array([np.inf, 1, np.nan]), jnp.array([np.inf, np.inf, np.nan])
    ).tolist() == [True, False, False]
    assert math.isnan(jnp.mean(jnp.zeros(0)))
    assert jnp.argsort(jnp.array([1, 2, 1, 2]), descending=True).tolist() == [1, 3, 0, 2]
    assert jnp.sort(jnp.array([1, 3, 2]), descending=True).tolist() == [3, 2, 1]
