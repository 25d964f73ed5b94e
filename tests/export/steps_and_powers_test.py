"""Symbolic steps, exponents and divisors, and functions whose work depends on two sizes."""

import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import export, lax
from jax._src.export.expressions import evaluate
from tests.support import assert_close, each_seed, random_array


def old_stream(shape):
    with jax.threefry_partitionable(False):
        return [jax.random.bits(jax.random.key(1), shape, x) for x in ("uint8", "uint32")]


def slices(x, a, b):
    parts = np.s_[::b, ::-b, 1::b, -b::-b, b:0:-b, : -1 : b + 1, ::-2]

    def uses(part):
        return x[part], x.at[part].multiply(3), jax.grad(lambda y: (y[part] ** 2).sum())(x)

    return list(map(uses, parts))


# Each takes an array of shape (a, b), and those two sizes.
FUNCTIONS = {
    "slices": slices,
    "both directions": lambda x, a, b: x[::b] + x[::-b],
    "powers": lambda x, a, b: [x * 2**b, x * a**b, x * 0.5**a, x**b, x * np.int32(2) ** b],
    "padding": lambda x, a, b: [lax.pad(x, 0.0, [(b - 2, 1, 1), (0, 0, 0)]), jnp.pad(x, 1, "mean")],
    "to a multiple": lambda x, a, b: [
        jnp.pad(x[:, 0], (0, a % 2)).reshape(2, -1),
        jnp.pad(x[:, 0], (0, -a % 4)).reshape(-1, 4),
        jnp.pad(x[:, 0], (0, -a % b)).reshape(-1, b),
    ],
    "old stream": lambda x, a, b: old_stream((a, b)),
    "images": lambda x, a, b: [
        jax.image.resize(x, (2 * a, 3), how) for how in ("nearest", "linear")
    ],
    "factorizations": lambda x, a, b: [
        jnp.matmul(*jnp.linalg.qr(x)),
        jnp.linalg.svd(x, compute_uv=False),
        jax.scipy.linalg.lu(x),
    ],
    "ufuncs": lambda x, a, b: [
        jnp.subtract.reduce(x),
        jnp.logaddexp.reduce(x),
        jnp.logaddexp.accumulate(x),
        jnp.add.reduceat(x, jnp.array([0])),
    ],
    "others": lambda x, a, b: [
        jnp.unique(x.round(), size=3, return_counts=True),
        jnp.polyadd(x[0], x[:, 0]),
        jnp.digitize(x, jnp.sort(x[0])),
        [f(x) for f in (jnp.concatenate, jnp.vstack, jnp.hstack, jnp.dstack, jnp.column_stack)],
        lax.integer_pow(x, b),
        jnp.resize(x, (3, 5)),
        jnp.zeros((), jnp.result_type(a)) + (np.array(2) + a),
    ],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_export_serves_every_size(name):
    def function(x):
        return jax.tree.map(jnp.asarray, FUNCTIONS[name](x, *x.shape))

    spec = jax.ShapeDtypeStruct(export.symbolic_shape("a, b"), "float32")
    loaded = export.deserialize(export.export(jax.jit(function))(spec).serialize())
    for shape in [(1, 1), (2, 3), (7, 2), (6, 3)]:
        x = jnp.asarray(random_array(shape))
        with jax.disable_jit():
            assert_close(loaded.call(x), function(x))


@each_seed(20)
def test_simplified_divisions_keep_their_values_and_bounds(seed):
    rng, scope = random.Random(seed), export.SymbolicScope()

    def expression(depth):
        if depth == 0:
            return f"({rng.randint(-5, 5)}*a + {rng.randint(-3, 3)}*b + {rng.randint(-4, 4)})"
        left, divisor = expression(depth - 1), rng.choice(["2", "-2", "4", "-3", "b", "(-b)"])
        divided = f"{rng.choice(['mod', 'floordiv'])}({left}, {divisor})"
        return rng.choice([divided, f"({left} - {divided})", f"({divisor} * {divided})"])

    for text in [expression(2) for _ in range(5)]:
        simplified = evaluate(text, scope.variable)
        low, high = export.symbolic_dim_bounds(simplified)
        for values in [{"a": a, "b": b} for a in range(1, 7) for b in range(1, 5)]:
            assert (
                low <= evaluate(text, values.get) == evaluate(str(simplified), values.get) <= high
            )


@pytest.mark.parametrize(
    "constraints",
    [
        ["mod(n, -2) == 0"],
        ["mod(n, 2) == 0", "-2*floordiv(n + mod(n, 2), -2) == n + mod(n, 2)"],
    ],
)
def test_constraints_may_divide_by_negative_numbers(constraints):
    spec = jax.ShapeDtypeStruct(export.symbolic_shape("n", constraints=constraints), "float32")
    assert jax.eval_shape(lambda x: x.reshape(2, -1).ravel(), spec).ndim == 1


def test_an_equality_may_fix_a_quotient_by_a_negative_number():
    n, k = export.symbolic_shape("n, k", constraints=["floordiv(n + 1, -2) == -k"])
    assert n // 2 == k - 1


def test_a_negative_power_is_refused():
    with pytest.raises(ValueError, match="no negative power"):
        export.symbolic_shape("n")[0] ** -1


def test_a_function_of_numpy_needs_no_jit():
    assert export.export(jnp.tanh)(np.float32(0)).call(np.float32(0)) == 0
    with pytest.raises(ValueError, match="takes a jitted function"):
        export.export(lambda x: x)
