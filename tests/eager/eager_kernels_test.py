"""What the eager engine works out once for each set of types changes no result."""

import itertools

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.core.primitive import Primitive
from jax._src.eager.composite import composite
from jax._src.ops.families import Elementwise
from tests.support import random_array

NAMES = [
    f"{x}_p"
    for x in [
        "add",
        "sub",
        "mul",
        "neg",
        "abs",
        "max",
        "min",
        "sin",
        "exp",
        "tanh",
        "sqrt",
        "lt",
        "eq",
        "is_finite",
    ]
]
DTYPES = ["bool", "int8", "uint32", "int64", "float32", "float64", "complex64", "bfloat16"]


def is_specialized_and_same(primitive, *operands, **params):
    types = [jax.typeof(x) for x in operands]
    try:
        result = primitive.infer(*types, **params)
    except TypeError:
        return False
    kernel = primitive.eager_for(result, *types, **params)
    if kernel is not None:
        with np.errstate(all="ignore"):
            got, want = np.asarray(kernel(*operands)), primitive.eager(*operands, **params)
        assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())
    return kernel is not None


def test_elementwise_kernels_give_the_same_bits(x64):
    primitives = [p for p in (getattr(lax, name) for name in NAMES) if isinstance(p, Elementwise)]
    count = 0
    for primitive, dtype, shape in itertools.product(primitives, DTYPES, [(), (0,), (3, 5)]):
        if isinstance(primitive.kernel, np.ufunc):
            operands = [random_array(shape, dtype, seed) for seed in range(primitive.kernel.nin)]
            count += is_specialized_and_same(primitive, *operands)
    assert count > 100


def test_only_quotients_of_floats_are_numpy_s_own():
    x = random_array((3, 4))
    assert is_specialized_and_same(lax.div_p, x, x[::-1])
    assert not is_specialized_and_same(lax.div_p, x.astype("int32"), x.astype("int32"))


class Scale(Primitive):
    def infer(self, x, *, by):
        return x

    def eager(self, x, *, by):
        return x * np.float32(np.ravel(by)[0])


def test_parameters_that_are_equal_or_have_no_hash_are_each_used():
    scale, x = Scale("scale"), jnp.ones(())
    results = [scale.bind(x, by=by) for by in (0.0, -0.0, [2.0], [3.0])]
    assert list(map(str, results)) == ["0.0", "-0.0", "2.0", "3.0"]
    assert jax.eval_shape(lambda: scale.bind(x, by=[2.0])).shape == ()


def test_an_error_is_raised_every_time_and_alone():
    for run in [lambda f: f, jax.jit] * 2:
        with pytest.raises(TypeError, match="incompatible shapes") as caught:
            run(lax.add)(jnp.ones(2), jnp.ones(3))
        assert caught.value.__context__ is None


def test_a_kept_constant_survives_the_donation_of_a_result():
    ramp = composite(lambda x: (lax.iota("float32", 4) * 2, x))
    for _ in range(2):
        result = ramp(jnp.ones(()))[0]
        assert result.tolist() == [0, 2, 4, 6]
        jax.jit(lambda x: x + 1, donate_argnums=0)(result).block_until_ready()


def test_random_numbers_are_not_kept_as_constants():
    draw = composite(lambda x: x + lax.rng_uniform(0.0, 1.0, (8,)))
    assert draw(jnp.zeros(8)).tolist() != draw(jnp.zeros(8)).tolist()
