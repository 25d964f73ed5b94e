"""Primitives on arrays alone."""

from functools import partial

import numpy as np

import jax
import jax.numpy as jnp
from jax import lax
from jax._src import ops
from tests.samples import (
    EVERY,
    FLOATS,
    INEXACT,
    INTEGERS,
    MOVABLE,
    NUMBERS,
    ORDERED,
    add,
    index,
)

COMPARABLE = [*ORDERED, "complex64"]

for name in [
    "exp",
    "exp2",
    "expm1",
    "sin",
    "cos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "logistic",
]:
    add(name, getattr(lax, name), [(2, 3)], INEXACT)
for name in ["sqrt", "rsqrt", "log", "log1p", "log2"]:
    add(name, getattr(lax, name), [(2, 3)], INEXACT, low=0.2)
for name in ["tan", "asin", "acos", "atanh"]:
    add(name, getattr(lax, name), [(2, 3)], INEXACT, low=-0.9, high=0.9)
for name in ["cbrt", "erf", "erfc", "floor", "ceil", "round", "is_finite"]:
    add(name, getattr(lax, name), [(2, 3)], FLOATS)
add("round", partial(lax.round, rounding_method=lax.RoundingMethod.TO_NEAREST_EVEN), [(4,)], FLOATS)
for name in ["sinpi", "cospi", "atanpi", "exp2m1"]:
    add(name, getattr(lax, name), [(2, 3)], FLOATS)
for name in ["tanpi", "asinpi", "acospi", "log2p1"]:
    add(name, getattr(lax, name), [(2, 3)], FLOATS, low=-0.4, high=0.4)
add("atan2pi", lax.atan2pi, [(2, 3), (1, 3)], FLOATS)
add("atan2", lax.atan2, [(3,), (3,)], ["complex64"], low=0.7)
add("sech_squared", ops.sech_squared, [(2, 3)], INEXACT)
add("angle_slope", ops.trigonometric.angle_derivative_p.bind, [(2, 3), ()], INEXACT, low=0.7)
add("one_minus_square", lax.one_minus_square, [(2, 3)], NUMBERS)
add("tanh", partial(lax.tanh, accuracy=lax.AccuracyMode.HIGHEST), [(3,)], INEXACT)
add("nextafter", lax.nextafter, [(2, 3), ()], FLOATS)
add(
    "reduce_precision",
    lambda x: lax.reduce_precision(x, 3, 2),
    [(9,)],
    FLOATS,
    differentiable=False,
)
add("reduce_precision", lambda x: lax.reduce_precision(x, 11, 52), [(3,)], ["float32"])
for name in ["fma", "fmuladd"]:
    add(name, getattr(lax, name), [(2, 3), (), (2, 1)], FLOATS)
add("mulhi", lax.mulhi, [(2, 3), (1, 3)], [*INTEGERS, "int8"])
for name in ["clz", "population_count"]:
    add(name, getattr(lax, name), [(2, 3)], [*INTEGERS, "int8"])
add("acosh", lax.acosh, [(2, 3)], INEXACT, low=1.2, high=3.0)
add("erf_inv", lax.erf_inv, [(2, 3)], FLOATS, low=-0.9, high=0.9)
add("neg", lax.neg, [(2, 3)], NUMBERS)
add("abs", lax.abs, [(2, 3)], [*INEXACT, "int32"])
add("sign", lax.sign, [(2, 3)], [*INEXACT, "int32"])
add("not", lax.bitwise_not, [(2, 3)], [*INTEGERS, "bool"])
add("real", lax.real, [(2, 3)], ["complex64"])
add("conj", lax.conj, [(2, 3)], ["complex64"])
add("square", lax.square, [(2, 3)], NUMBERS)
add("imag", lax.imag, [(2, 3)], ["complex64"])
add("complex", lax.complex, [(2, 3), (1, 3)], ["float32"])
for power in (0, 1, 2, 5):
    add("integer_pow", partial(lax.integer_pow, y=power), [(4,)], ["float32", "complex64", "int32"])
add("integer_pow", partial(lax.integer_pow, y=-3), [(4,)], INEXACT, low=0.5)

for shapes in [[(2, 3), (2, 3)], [(), (2, 3)], [(2, 1), (1, 3)], [(0, 2), ()]]:
    is_first = shapes[0] == shapes[1]
    for name, dtypes in {
        **dict.fromkeys(["add", "sub", "mul", "div"], NUMBERS),
        **dict.fromkeys(["max", "min", "lt", "le", "gt", "ge"], COMPARABLE),
        **dict.fromkeys(["eq", "ne"], EVERY),
        **dict.fromkeys(["shift_left", "shift_right_logical", "shift_right_arithmetic"], INTEGERS),
        "rem": [*FLOATS, *INTEGERS],
        "atan2": FLOATS,
    }.items():
        add(name, getattr(lax, name), shapes, dtypes if is_first else dtypes[:1])
    for name in ["and", "or", "xor"]:
        add(
            name,
            getattr(lax, f"bitwise_{name}"),
            shapes,
            [*INTEGERS, "bool"] if is_first else ["bool"],
        )
    add("pow", lax.pow, shapes, INEXACT if is_first else ["float32"], low=0.3)
add("clamp", lax.clamp, [(9,), (9,), (9,)], COMPARABLE)
add("clamp", lax.clamp, [(), (3, 3), ()], ["float32"])
add("select_n", lax.select, [np.array([True, False, True]), (3,), (3,)], MOVABLE)
add("select_n", lax.select_n, [index(0), (2, 3), (2, 3), (2, 3)], MOVABLE)
add("select_n", lax.select_n, [index(2, 0, 7, -1), (4,), (4,), (4,)], ["float32"])

for target in ["bool", "int8", "uint32", "bfloat16", "complex64", "float8_e4m3fn", "int4"]:
    convert = partial(lax.convert_element_type, new_dtype=target)
    add("convert_element_type", convert, [(2, 3)], ORDERED, differentiable=False)
add("convert_element_type", lambda x: jnp.astype(x, complex), [(3,)], ["float32"])
add("convert_element_type", lambda x: jnp.astype(x, bool), [(3,)], ["complex64"])
for shape, target in [((3,), "int32"), ((3,), "uint8")]:
    add(
        "bitcast_convert_type",
        partial(lax.bitcast_convert_type, new_dtype=target),
        [shape],
        ["float32"],
        differentiable=False,
    )
add(
    "bitcast_convert_type",
    partial(lax.bitcast_convert_type, new_dtype="uint32"),
    [(3, 4)],
    ["uint8"],
)
add("to_physical", jax.random.key_data, [(3,)], ["key"])
add("from_physical", jax.random.wrap_key_data, [(3, 2)], ["uint32"])
add("threefry_words", partial(ops.threefry2x32, length=5), [(3, 2), (3,)], ["uint32"])
add(
    "threefry_words",
    partial(ops.threefry2x32, length=3),
    [(2,), np.uint32(2**32 - 3)[...]],
    ["uint32"],
)
add("stop_gradient", ops.barriers.stop_gradient_p.bind, [(3,)], MOVABLE, differentiable=False)
add("optimization_barrier", lambda *xs: lax.optimization_barrier(xs), [(3,), ()], MOVABLE)
add("iota", lambda x: lax.add(x, lax.broadcasted_iota(x.dtype, (2, 3), 1)), [(2, 3)], NUMBERS)

add("broadcast_in_dim", lambda x: lax.broadcast_in_dim(x, (2, 3, 4, 2), (1, 3)), [(1, 2)], MOVABLE)
add("broadcast_in_dim", lambda x: lax.broadcast(x, (0, 2)), [()], ["float32"])
add("reshape", lambda x: lax.reshape(x, (3, 4)), [(2, 3, 2)], MOVABLE)
add("reshape", lambda x: lax.reshape(x, ()), [(1, 1)], ["float32"])
add("transpose", lambda x: lax.transpose(x, (2, 0, 1)), [(2, 3, 4)], MOVABLE)
add("rev", lambda x: lax.rev(x, (0, 2)), [(2, 3, 4)], MOVABLE)
add("concatenate", lambda *xs: lax.concatenate(xs, 1), [(2, 1), (2, 0), (2, 3)], MOVABLE)
add("squeeze", lambda x: lax.squeeze(x, (2, 0)), [(1, 3, 1, 2)], MOVABLE)
for axis in (0, 1, 2):
    add("stack", lambda *xs, axis=axis: lax.stack(xs, axis), [(2, 4)] * 3, MOVABLE)
    add("unstack", partial(lax.unstack, axis=axis), [(2, 3, 1)], MOVABLE)
add("stack", lambda x: lax.stack([x]), [()], MOVABLE)
add("unstack", lax.unstack, [(2,)], MOVABLE)
add("tile", lambda x: lax.tile(x, (2, 1, 3)), [(2, 3, 1)], MOVABLE)
add("split", lambda x: lax.split(x, (1, 0, 3), 1), [(2, 4)], MOVABLE)
add("pad", lambda x, v: lax.pad(x, v, [(1, 2, 0), (0, 1, 2)]), [(2, 3), ()], MOVABLE)
add("pad", lambda x, v: lax.pad(x, v, [(-1, 2, 1), (1, -2, 0)]), [(2, 3), ()], ["float32"])
add("pad", lambda x, v: lax.pad(x, v, [(1, 1, 3)]), [(0,), ()], ["float32"])
add("slice", lambda x: lax.slice(x, (1, 0), (3, 5), (1, 3)), [(4, 5)], MOVABLE)
add("slice", lambda x: lax.slice(x, (2,), (2,), (2,)), [(4,)], ["float32"])
for starts in [(index(1), index(0)), (index(9), index(-2))]:
    add(
        "dynamic_slice", lambda x, *at: lax.dynamic_slice(x, at, (2, 3)), [(4, 5), *starts], MOVABLE
    )
    add(
        "dynamic_update_slice",
        lambda x, u, *at: lax.dynamic_update_slice(x, u, at),
        [(4, 5), (2, 3), *starts],
        MOVABLE,
    )

# The operand's shape, the indices, the dimension numbers, a window's shape, and that of all.
WINDOWS = [
    ((5,), index([0], [2], [2], [7], [-1]), ((), (0,), (0,)), (1,), (5,)),
    ((5, 3), index([[0], [3]], [[1], [4]]), ((1, 3), (), (0,)), (2, 2), (2, 2, 2, 2)),
    ((3, 4, 2), index([1, 2], [3, 0], [1, 2]), ((0,), (0, 1), (1, 0)), (1, 1, 2), (2, 3)),
    (
        (4, 2),
        index([[0], [3]], [[1], [1]], [[3], [5]]),
        ((), (0,), (0,), (1,), (1,)),
        (1, 1),
        (3, 2),
    ),
    ((4, 2), np.zeros((0, 1), np.int32), ((1,), (0,), (0,)), (1, 2), (0, 2)),
]
for shape, indices, numbers, sizes, updates in WINDOWS:
    for mode in ["clip", "fill"]:
        dtypes = MOVABLE if mode == "clip" else ["float32"]
        gather = partial(
            lax.gather, dimension_numbers=numbers, slice_sizes=sizes, mode=mode, fill_value=3
        )
        add("gather", gather, [shape, indices], dtypes)
        for name, kinds in {
            "": dtypes,
            "add": ["float32", "bfloat16"],
            "sub": ["float32", "uint8"],
            "min": ["float32", "complex64"],
            "max": ["int32", "float32"],
        }.items():
            scatter = partial(
                getattr(lax, f"scatter_{name}".strip("_")), dimension_numbers=numbers, mode=mode
            )
            # Of the writes that meet, a GPU keeps any.
            operands = [shape, indices, updates]
            add(f"scatter-{name}".strip("-"), scatter, operands, kinds, cpu_only=not name)
add(
    "scatter",
    partial(lax.scatter, dimension_numbers=((1,), (0,), (0,))),
    [(4, 2), index([2], [0], [9]), (3, 2)],
    MOVABLE,
)
add(
    "scatter-mul",
    lambda x, i, u: jnp.asarray(x).at[i].multiply(u, unique_indices=True),
    [(4,), index(2, 0, 9), (3,)],
    NUMBERS,
)

for name, dtypes in {
    "sum": NUMBERS,
    "prod": NUMBERS,
    "max": COMPARABLE,
    "min": COMPARABLE,
    "and": [*INTEGERS, "bool"],
    "or": [*INTEGERS, "bool"],
    "xor": [*INTEGERS, "bool"],
}.items():
    reduce = getattr(lax, f"reduce_{name}")
    add(f"reduce_{name}", partial(reduce, axes=(0, 2)), [(2, 3, 2)], dtypes)
    add(
        f"reduce_{name}",
        partial(reduce, axes=(1,)),
        [(2, 0)],
        dtypes[:1],
        differentiable=name in ("sum", "prod"),
    )
for name in ["argmax", "argmin"]:
    add(name, partial(getattr(lax, name), axis=1, index_dtype="int32"), [(2, 9, 2)], COMPARABLE)
for name, dtypes in {
    "cumsum": NUMBERS,
    "cumprod": NUMBERS,
    "cummax": COMPARABLE,
    "cummin": COMPARABLE,
    "cumlogsumexp": FLOATS,
}.items():
    add(name, partial(getattr(lax, name), axis=1), [(2, 5)], dtypes)
    add(name, partial(getattr(lax, name), reverse=True), [(3, 2)], ["float32"])
    add(name, getattr(lax, name), [(0,)], ["float32"])
add("sort", partial(lax.sort, dimension=0), [(6, 2)], COMPARABLE)
add(
    "sort",
    lambda *xs: lax.sort(xs, num_keys=2),
    [index(1, 0, 1, 0, 1), (5,), (5,)],
    ["float32", "int32"],
)
add("sort", lax.sort, [(2, 0)], ["float32"])
add("top_k", partial(lax.top_k, k=3), [(2, 7)], ORDERED)
add("top_k", partial(lax.top_k, k=2, axis=0), [(4, 3)], ["float32"])
add("top_k", partial(lax.top_k, k=0), [(3,)], ["float32"])


def sum_and_product(a, b):
    return lax.add(a[0], b[0]), lax.mul(a[1], b[1])


for shape in [(3, 2, 3), (0, 2, 1)]:
    add(
        "reduce",
        lambda x, y, a, b: lax.reduce((x, y), (a, b), sum_and_product, (0, 2)),
        [shape, shape, (), ()],
        ["float32", "complex64", "int8"],
    )

for left, right, numbers in [
    ((3, 4), (4, 2), (((1,), (0,)), ((), ()))),
    ((2, 3, 4), (2, 3, 5), (((0, 1), (0, 1)), ((), ()))),
    ((2, 3, 4), (5, 4), (((2,), (1,)), ((), ()))),
    ((2, 3, 4, 5), (5, 2, 3, 2), (((3, 0), (0, 3)), ((1,), (2,)))),
    ((2, 3), (4,), (((), ()), ((), ()))),
    ((2, 0), (0, 3), (((1,), (0,)), ((), ()))),
]:
    add("dot_general", partial(lax.dot_general, dimension_numbers=numbers), [left, right], EVERY)
widening_dot = partial(lax.dot, precision="highest", preferred_element_type="float32")
add("dot_general", widening_dot, [(3, 4), (4,)], ["bfloat16", "int8"], differentiable=False)
