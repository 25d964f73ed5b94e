"""The same key gives JAX's bits exactly, and its floats to rounding."""

import json
from pathlib import Path

import numpy as np
import pytest

import jax
from jax import random
from tests.random.streams import COUNT, DRAWS, options_of, record

# What JAX 0.12.1 gives.
KNOWN = json.loads(Path(__file__).with_name("streams.json").read_text())

TOLERANCES = {"float64": 1e-10}


def check(name, results):
    for (dtype, shape, values), expected in zip(record(results), KNOWN[name], strict=True):
        assert [dtype, shape] == expected[:2]
        if "float" in dtype or "complex" in dtype:
            tolerance = TOLERANCES.get(dtype, 1e-5)
            np.testing.assert_allclose(values, expected[2], rtol=tolerance, atol=tolerance / 10)
        else:
            assert values == expected[2]


@pytest.mark.parametrize("name", DRAWS)
def test_eager_draws_from_a_legacy_key(name):
    with options_of(name), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        check(name, DRAWS[name](random.PRNGKey(42), COUNT))


# One of each kind of arithmetic. Samplers with loops are compiled outside `jit` too.
COMPILED = ["threefry2x32", "philox2x32", "rng_bit_generator 2 uint64 x64", "normal", "normal x64"]
COMPILED += ["normal highest", "uniform with bounds", "truncated_normal high", "gumbel high"]
COMPILED += ["randint", "categorical", "choice weighted", "permutation", "orthogonal", "he_normal"]


@pytest.mark.parametrize("name", COMPILED)
def test_compiled_draws_from_a_typed_key(name):
    with options_of(name):
        check(name, jax.jit(lambda key: DRAWS[name](key, COUNT))(random.key(42)))
