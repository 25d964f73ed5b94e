"""Masked loads and stores, atomic updates, and the rest of the kernels' language."""

import operator

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax.experimental import checkify, pallas as pl
from jax.experimental.pallas import triton
from tests.pallas.kernels import differences, run_kernel
from tests.support import assert_close, check_derivatives, each_seed, random_array


@pytest.mark.parametrize("block", [1, 4, 5, 16])
def test_masked_windows_may_reach_over_the_ends(block):
    x = random_array((10,))
    want = x**2 - np.concatenate([[1], x[:-1]], dtype="float32")
    assert_close(differences(x, block), want)
    assert_close(jax.vmap(differences, (0, None))(np.stack([x, x]), block)[1], want)


def test_derivatives_of_masked_accesses(x64):
    check_derivatives(lambda x: differences(x, 4), [random_array((10,), "float64")], reverse=False)


def test_what_is_masked_out_is_no_mistake():
    x = random_array((10,))
    with jax.checked():
        differences(x, 4)
    ref = jax.new_ref(x)
    load = checkify.checkify(
        lambda i: triton.load(ref.at[pl.ds(i, 3)], mask=jnp.arange(3) < 1), checkify.index_checks
    )
    error, value = load(9)
    assert (error.get(), value.tolist()) == (None, [x[9], 0, 0])


def test_masks_on_two_axes():
    def kernel(x_ref, out_ref):
        rows, columns = (2 * pl.program_id(axis) + jnp.arange(2) for axis in (0, 1))
        mask = (rows[:, None] < 3) & (columns < 5)
        tile = triton.load(x_ref.at[pl.ds(rows[0], 2), pl.ds(columns[0], 2)], mask=mask)
        triton.store(out_ref.at[columns[:, None], rows], tile.T, mask=mask.T)

    x = random_array((3, 5))
    assert_close(run_kernel(kernel, x.T, x, grid=(2, 3)), x.T)


ATOMICS = {
    "add": operator.add,
    "max": max,
    "min": min,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "xchg": lambda old, new: new,
}


@pytest.mark.parametrize("name", ATOMICS)
@each_seed(2)
def test_atomics_take_repeated_indices_in_turn(name, seed):
    rng = np.random.default_rng(seed)
    start, values = (rng.integers(-50, 50, shape).astype("int32") for shape in [(4,), (3, 7)])
    indices, mask = rng.integers(0, 4, (3, 7)), rng.random((3, 7)) < (1, 0.7)[seed % 2]

    def kernel(index_ref, value_ref, mask_ref, _, total_ref, old_ref):
        i, atomic = pl.program_id(0), getattr(triton, f"atomic_{name}")
        flags = mask_ref[i] if seed % 2 else None
        old_ref[i] = atomic(total_ref, index_ref[i], value_ref[i], mask=flags)

    total, old = run_kernel(
        kernel, (start, values), indices, values, mask, start, grid=3, input_output_aliases={3: 0}
    )
    want, seen = start.copy(), []
    for index, value in zip(indices[mask], values[mask], strict=True):
        seen.append(want[index])
        want[index] = ATOMICS[name](want[index], value)
    assert (total.tolist(), old[mask].tolist()) == (want.tolist(), seen)


def test_atomics_on_windows_and_scalars():
    def kernel(x_ref, out_ref):
        i = pl.program_id(0)
        triton.atomic_add(out_ref, pl.ds(i + 2, 2), 1, mask=i + jnp.arange(2) < 2)
        triton.atomic_max(out_ref, 1, triton.atomic_cas(out_ref.at[0], i, 10 + i))

    zeros = np.zeros(4, "int32")
    assert run_kernel(kernel, zeros, zeros, grid=2, input_output_aliases={0: 0}).tolist() == [
        10,
        10,
        1,
        2,
    ]


def test_mistakes_with_masks():
    ref = jax.new_ref(jnp.zeros(2))
    with pytest.raises(TypeError, match="dtype bool"):
        triton.store(ref, 1.0, mask=jnp.ones(2))
    with pytest.raises(ValueError, match="broadcast"):
        triton.load(ref, mask=jnp.ones(3, bool))
    with pytest.raises(ValueError, match="no mask"):
        triton.load(ref, other=1.0)


@pytest.mark.parametrize(("narrow", "wide"), [("bfloat16", "float32"), ("int8", "int32")])
def test_dot_accumulates_in_32_bits(narrow, wide):
    x = np.full((3, 2), 100, "float32")
    got = triton.dot(jnp.asarray(x, narrow), jnp.asarray(x, narrow), trans_b=True)
    assert_close(got, (x @ x.T).astype(wide))


def test_a_padded_ref():
    def kernel(x_ref, out_ref):
        pl.pad_ref(out_ref, (6,))[...] = pl.pad_ref(x_ref, (6,))[...] + 1

    assert run_kernel(kernel, np.zeros(4, "int32"), np.int32([5, 6])).tolist() == [6, 7, 1, 1]


def test_debug_checks():
    def kernel(x_ref, _):
        pl.debug_check(x_ref[...] > 0, "not positive")

    check = pl.pallas_call(kernel, np.float32(0))
    check(-1.0)
    with pl.enable_debug_checks(True):
        check(1.0)
        with pytest.raises(Exception, match="not positive"):
            check(-1.0)


def test_estimate_cost():
    def function(a, b, *, steps):
        return jax.lax.fori_loop(0, steps, lambda _, x: jnp.exp(x), a @ b) + 1

    cost = pl.estimate_cost(
        function, jax.ShapeDtypeStruct((4, 8), "float32"), jnp.ones((8, 2)), steps=3
    )
    assert cost == pl.CostEstimate(128 + 3 + 8, 3 * 8, 4 * (32 + 16 + 8))
