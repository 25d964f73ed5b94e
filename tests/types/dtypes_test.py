import enum

import numpy as np
import pytest

import jax
import jax.numpy as jnp

# A lower-case name is a Python scalar as an operand, and a weak type as a result.
NAMES = {
    "B": "bool", "U8": "uint8", "U32": "uint32", "U64": "uint64",
    "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "BF": "bfloat16", "F16": "float16", "F32": "float32", "F64": "float64",
    "C64": "complex64", "C128": "complex128", "i": "int64", "f": "float64", "c": "complex128",
}  # fmt: skip
TABLE = """
     B    U8   U32  U64  I8   I32  BF   F16  F32  F64  C64  i    f    c
B    B    U8   U32  U64  I8   I32  BF   F16  F32  F64  C64  i    f    c
U8   U8   U8   U32  U64  I16  I32  BF   F16  F32  F64  C64  U8   f    c
U32  U32  U32  U32  U64  I64  I64  BF   F16  F32  F64  C64  U32  f    c
U64  U64  U64  U64  U64  f    f    BF   F16  F32  F64  C64  U64  f    c
I8   I8   I16  I64  f    I8   I32  BF   F16  F32  F64  C64  I8   f    c
BF   BF   BF   BF   BF   BF   BF   BF   F32  F32  F64  C64  BF   BF   C64
F32  F32  F32  F32  F32  F32  F32  F32  F32  F32  F64  C64  F32  F32  C64
F64  F64  F64  F64  F64  F64  F64  F64  F64  F64  F64  C128 F64  F64  C128
i    i    U8   U32  U64  I8   I32  BF   F16  F32  F64  C64  i    f    c
f    f    f    f    f    f    f    BF   F16  F32  F64  C64  f    f    c
"""


def example(name):
    return {"i": 1, "f": 1.0, "c": 1j}.get(name) or jnp.ones(2, NAMES[name])


@pytest.mark.parametrize("wide", [True, False])
def test_promotion_table(wide):
    columns, *rows = map(str.split, TABLE.strip().splitlines())
    with jax.enable_x64(wide):
        for left, *results in rows:
            for right, result in zip(columns, results, strict=True):
                if wide or not {left, right} & {"U64", "F64"}:
                    expected = jax.dtypes.canonicalize_dtype(NAMES[result]), result.islower()
                    operands = example(left), example(right)
                    for total in (jnp.add(*operands), jax.eval_shape(jnp.add, *operands[::-1])):
                        assert (total.dtype, total.weak_type) == expected, (left, right)
                    assert jnp.result_type(*operands) == expected[0]


def test_strict_promotion():
    with jax.numpy_dtype_promotion("strict"):
        assert (jnp.ones(1, "float16") * 2).dtype == np.float16
        for other in (jnp.ones(1, "int32"), jnp.ones(1, "float16"), True):
            with pytest.raises(jax.dtypes.TypePromotionError, match="strict"):
                jnp.ones(1) + other


def test_fp8_and_4_bit_integers_never_promote_implicitly():
    for dtype in (jnp.float8_e4m3fn, jnp.int4):
        assert (
            (jnp.ones(3, dtype) + 1).tolist()
            == jax.jit(lambda x: x + 1)(jnp.ones(3, dtype)).tolist()
            == [2] * 3
        )
    with pytest.raises(jax.dtypes.TypePromotionError):
        jnp.ones(1, jnp.float8_e4m3fn) + jnp.ones(1)


def test_rank_promotion():
    with jax.numpy_rank_promotion("raise"), pytest.raises(ValueError, match="rank_promotion"):
        jnp.ones((2, 3)) + jnp.ones(3)
    with (
        jax.numpy_rank_promotion("warn"),
        pytest.warns(UserWarning, match="rank promotion") as warnings,
    ):
        jnp.ones((2, 3)) + jnp.ones(3)
    assert warnings[0].filename == __file__


def test_64_bits_are_narrowed_unless_enabled():
    assert jnp.asarray(np.ones(1)).dtype == jnp.zeros(1, float).dtype == np.float32
    with pytest.warns(UserWarning, match="jax_enable_x64"):
        assert jnp.zeros(1, "int64").dtype == np.int32
    assert jnp.promote_types("uint32", "int8") == np.int32
    assert jnp.promote_types("uint32", "int64") == np.int64
    with jax.enable_x64(True):
        assert jnp.promote_types("uint32", "int8") == np.int64
        assert (jnp.ones(1) * 0.1).tolist() == [0.1]


def test_weak_types():
    weak = [
        jnp.asarray(1.0),
        jnp.full(2, 1),
        jnp.sin(1),
        jnp.zeros_like(1.0),
        jax.jit(lambda x: 2 * x)(1),
    ]
    strong = [
        jnp.array([1.0]),
        jnp.float32(1),
        jnp.asarray(1.0).astype(float),
        jnp.sum(1.0),
        jnp.asarray(True),
    ]
    assert [x.weak_type for x in weak + strong] == [True] * 5 + [False] * 5


def test_scalar_types_and_their_hierarchy():
    assert np.dtype(jnp.float32) == jnp.float32 == np.float32
    assert {np.int8: "found"}[jnp.int8] == "found"
    assert jnp.issubdtype(jnp.bfloat16, jnp.floating) and jnp.issubdtype(jnp.int4, jnp.integer)
    assert not jnp.issubdtype(bool, jnp.number) and jnp.issubdtype(jnp.floating, jnp.inexact)
    key = jax.random.key(0).dtype
    assert jnp.issubdtype(key, jax.dtypes.prng_key) and not jnp.issubdtype(key, jnp.integer)
    assert jnp.finfo(jnp.bfloat16).eps == 2**-7


def test_types_are_interned():
    assert (
        jax.core.ShapedArray([np.int64(2)], "float32") is jax.typeof(np.ones(2)) is jnp.ones(2).aval
    )
    with pytest.raises(TypeError):
        jax.core.ShapedArray((2.0,), "float32")


def test_none_names_the_default_float():
    assert jax.dtypes.canonicalize_dtype(None) == np.float32
    assert jnp.result_type(None) == jnp.result_type(None, jnp.float16) == np.float32
    assert jnp.promote_types(None, "int8") == np.float64


def test_a_subclass_of_a_python_number_promotes_as_that_does():
    assert jnp.result_type(enum.IntEnum("Mode", "FAST").FAST, jnp.int8) == jnp.int8
    assert jnp.result_type(type("Rate", (float,), {})(0.5), jnp.float16) == jnp.float16
