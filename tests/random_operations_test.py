"""Random programs on one device. tests/random_programs says how to run a longer search."""

import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.ops import convolution_kernels, cumulative, scattering
from tests.random_programs import formulas
from tests.random_programs.chains import (
    Setting,
    random_chain,
    random_counter,
    random_update_or_window,
)
from tests.random_programs.comparison import assert_chains_agree, whole_numbers
from tests.support import assert_close, each_seed, looped, random_array


@pytest.fixture
def thresholds(seed, monkeypatch):
    """Every third program takes the kernels that are meant for large arrays."""
    if seed % 3 == 0:
        for module, name, value in [
            (cumulative, "_FEWEST_NOT_FUSED", 1),
            (convolution_kernels, "_FEWEST_FEATURES", 1),
            (convolution_kernels, "_LEAST_WORK", 1),
            (scattering, "_FEWEST_UPDATES", 1),
        ]:
            monkeypatch.setattr(module, name, value)
    jax.clear_caches()


@each_seed(30)
def test_engines_agree_exactly(seed, thresholds):
    assert_chains_agree(seed, whole_numbers(random.Random(seed).choice([(3, 4), (6, 5)]), seed))


@each_seed(12)
def test_updates_and_windows_read_the_right_elements(seed):
    def program(x, index):
        setting = Setting(index, False, 0)
        return [random_update_or_window(100 * seed + i, x, setting) for i in range(20)]

    args = jnp.asarray(whole_numbers((6, 5), seed)), jnp.int32(seed % 3)
    assert_close(jax.jit(program)(*args), program(*args), 0)


@each_seed(30)
def test_each_step_of_a_formula_is_computed_as_written(seed, thresholds, x64):
    dtype = ["float32", "int8", "float32", "float64", "int32", "float32", "uint8"][seed % 7]
    steps = formulas.random_formula(seed, dtype, 24)
    x, y = (z.ravel() for z in np.meshgrid(*[formulas.special_values(dtype)] * 2))
    count = random.Random(seed).choice([40, x.size])  # Long arrays get other formulas.
    chosen = np.random.default_rng(seed).permutation(x.size)[:count]
    values = jax.jit(lambda x, y: formulas.evaluate(steps, x, y))(x[chosen], y[chosen])
    formulas.assert_each_step_is_right(steps, values)


@each_seed(8)
def test_loops_with_constant_bounds_take_each_step(seed):
    rng = random.Random(seed)
    counters = [random_counter(rng) for _ in range(6)]

    def count(x, start, goes_on, advanced):
        step = lambda state: (advanced(state[0]), state[1] + 1)  # noqa: E731
        return lax.while_loop(lambda state: goes_on(state[0]), step, (start, x))

    def program(x):
        return [count(x, *counter) for counter in counters]

    x = jnp.zeros([1, 5000][seed % 2])  # A loop over a small array is compiled in another way.
    with jax.disable_jit():
        want = program(x)
    assert_close(jax.jit(program)(x), want, 0)


@each_seed(16)
def test_transformations_of_a_smooth_program(seed, thresholds, x64):
    x, direction, other = (random_array((3, 4), "float64", 3 * seed + i) for i in range(3))
    index = np.int32(seed % 4)

    def program(x, index=index):
        return random_chain(seed, x, [], Setting(index, True, 2), 4)

    compiled, value = jax.jit(program), program(x)
    assert_close(compiled(x, index), value, 1e-8)

    axes = [(1, None), (None, 0), (0, 0)][seed % 3]
    args = [
        pair[0] if axis is None else np.stack(pair, axis)
        for pair, axis in zip([(x, other), (index, index + 1)], axes, strict=True)
    ]
    weights = random_array(value.shape, "float64", seed)

    def transformed(x, args):
        tangent = jax.jvp(program, (x,), (direction,))[1]
        return jax.vmap(program, axes)(*args), tangent, jax.vjp(program, x)[1](weights)[0]

    mapped, tangent, cotangent = (jax.jit(transformed) if seed % 2 else transformed)(x, args)
    assert_close(mapped, looped(compiled, axes)(*args), 1e-8)
    assert_close(np.vdot(cotangent, direction), np.vdot(weights, tangent), 1e-8)

    def error(step):
        ahead, behind = (compiled(x + h * direction, index) for h in (step, -step))
        return np.max(abs((ahead - behind) / (2 * step) - tangent) / (1 + abs(tangent)))

    # The longer step may cross a kink, as where a maximum changes hands.
    assert min(error(1e-6), error(1e-8)) < 1e-5
