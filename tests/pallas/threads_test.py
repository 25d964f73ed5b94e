"""Which grids run on threads, and that they give what the loop over the grid gives."""

import re

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.pallas import primitive
from jax._src.pallas.ranges import Range, Ranges
from jax.experimental import pallas as pl
from tests.pallas.kernels import copy, differences, like, matmul
from tests.support import each_seed, random_array


def parallel_steps(function, *args):
    """The length of the loop on threads. The results must be those of the plain loop."""
    compiled = jax.jit(lambda *xs: function(*xs)).lower(*args).compile()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            primitive, "_run_on_cpu", lambda *xs, **params: pl.pallas_call_p.expand(*xs, **params)
        )
        want = jax.jit(lambda *xs: function(*xs))(*args)
    for _ in range(3):
        jax.tree.map(np.testing.assert_array_equal, compiled(*args), want)
    found = re.search(r"repeat (\d+) on threads", compiled.as_text())
    return found and int(found[1])


def test_a_product_is_parallel_but_for_its_sum():
    x, y = random_array((30, 16)), random_array((16, 20), seed=1)
    assert parallel_steps(matmul, x, y) == 8 * 5
    assert parallel_steps(jax.vmap(matmul, (0, None)), np.stack([x, -x]), y) == 2 * 8 * 5


def test_masked_windows_of_a_whole_array():
    assert parallel_steps(lambda x: differences(x, 64), random_array((1000,))) == 16


X = random_array((8, 64))
ROWS = pl.BlockSpec((None, 64), lambda i, j: (i, 0))


def accumulate(x_ref, out_ref):
    out_ref[...] = jnp.where(pl.program_id(1) == 0, 0, 2 * out_ref[...]) + x_ref[...]


def carry_scratch(reset):
    def kernel(x_ref, out_ref, total_ref):
        pl.when(reset(pl.program_id(0), pl.program_id(1)))(lambda: total_ref.set(0.0))
        total_ref[...] += x_ref[...]
        out_ref[...] = total_ref[...]

    return {
        "kernel": kernel,
        "scratch_shapes": [like((64,))],
        "in_specs": [ROWS],
        "out_specs": ROWS,
    }


def write_at(index):
    def kernel(x_ref, out_ref):
        i, j = pl.program_id(0), pl.program_id(1)
        out_ref[index(i, j, x_ref)] = x_ref[i, j]

    return {"kernel": kernel}


def read_a_neighbour(x_ref, out_ref):
    out_ref[pl.program_id(0)] = x_ref[jnp.maximum(pl.program_id(0) - 1, 0)] + 1


def write_in_a_loop(x_ref, out_ref):
    i = pl.program_id(0)
    pl.loop(0, 8 * i)(lambda k: out_ref.set(x_ref[i, k], (i, k)))


def keep_the_old_array(x_ref, out_ref):
    """The compiler must not let each thread write back a copy of the whole."""
    i = pl.program_id(0)
    lax.fori_loop(0, 2, lambda k, c: out_ref.swap(c, i) + x_ref[i, k], x_ref[i])


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"kernel": accumulate, "in_specs": [ROWS], "out_specs": ROWS}, 8),
        ({"kernel": copy}, None),
        (carry_scratch(lambda i, j: j == 0), 8),
        (carry_scratch(lambda i, j: j % 2 == 0), 8),
        (carry_scratch(lambda i, j: j == 1), None),
        (carry_scratch(lambda i, j: (i == 0) & (j == 0)), None),
        (
            carry_scratch(lambda i, j: i == 0)
            | {"out_specs": pl.BlockSpec((None, 64), lambda i, j: (j, 0))},
            None,
        ),
        (write_at(lambda i, j, _: (i, pl.ds(16 * j, 16))), 32),
        (write_at(lambda i, j, _: (i, pl.ds(8 * j, 16))), 8),
        (write_at(lambda i, j, _: (i // 2, j)), 4),
        (write_at(lambda i, j, _: (0, 4 * i + j)), 32),
        (write_at(lambda i, j, _: (i + 1, j)), 4),
        (write_at(lambda i, j, x: (x[i, j].astype(int), 0)), None),
        (write_at(lambda i, j, x: (i, x[i, j].astype(int))), 8),
        ({"kernel": read_a_neighbour, "input_output_aliases": {0: 0}}, None),
        ({"kernel": read_a_neighbour}, 8),
        ({"kernel": write_in_a_loop}, 8),
        ({"kernel": keep_the_old_array, "input_output_aliases": {0: 0}}, None),
    ],
)
def test_what_runs_on_threads(options, steps):
    def function(x):
        return pl.pallas_call(out_shape=X, grid=(8, 4), **options)(x)

    assert parallel_steps(function, X) == steps


@jax.custom_jvp
def doubled(ref):
    ref[...] *= 2


doubled.defjvp(lambda primals, tangents: (doubled(*primals), doubled(*tangents)))


@pytest.mark.parametrize(
    "write",
    [
        lambda ref, x: pl.when(x[0] > 0)(lambda: ref.set(x, 0)),
        lambda ref, x: pl.loop(0, 3)(lambda k: ref.addupdate(ref[3] + x, k)),
        lambda ref, x: pl.loop(0, x[0].astype(int))(jax.jit(lambda k: ref.set(x, k))),
        lambda ref, x: pl.loop(0, 3)(lambda k, old=ref[0]: ref.set(old + k, (k, ...))),
        lambda ref, x: ref.set(x[:2, None], jnp.array([1, 3])),
    ],
)
@pytest.mark.parametrize("with_custom_call", [False, True])
def test_a_block_is_written_where_it_lies(write, with_custom_call):
    def kernel(x_ref, out_ref):
        out_ref[...] = jnp.ones_like(out_ref)
        write(out_ref, x_ref[pl.program_id(0)])
        if with_custom_call:
            doubled(out_ref)

    blocks = pl.BlockSpec((64, 64), lambda i: (i, 0))
    call = pl.pallas_call(kernel, like((512, 64)), grid=8, out_specs=blocks)
    assert parallel_steps(call, X) == 8
    text = jax.jit(call).lower(X).compile().as_text()
    assert with_custom_call or text.count("[4096 kept") == 1


def random_integer(rng, depth):
    """A function of two integers."""
    if depth == 0:
        choice, constant = rng.integers(3), int(rng.integers(-3, 9))
        return lambda *ids: jnp.int32((*ids, constant)[choice])
    a, b, c = (random_integer(rng, rng.integers(depth)) for _ in range(3))
    n = int(rng.integers(1, 5))
    return [
        lambda *ids: a(*ids) + b(*ids),
        lambda *ids: a(*ids) - b(*ids),
        lambda *ids: a(*ids) * b(*ids),
        lambda *ids: a(*ids) // n,
        lambda *ids: a(*ids) % n,
        lambda *ids: jnp.where((a(*ids) < b(*ids)) | (a(*ids) == n), b(*ids), c(*ids)),
        lambda *ids: jnp.clip(a(*ids), -n, b(*ids)),
        lambda *ids: a(*ids) * (b(*ids) >= n) + (a(*ids) << 30).astype("int8"),
        lambda *ids: (a(*ids) * 50).astype("int8").astype("int32"),
    ][rng.integers(9)]


@each_seed(60)
def test_ranges_hold_every_value(seed):
    rng = np.random.default_rng(seed)
    function, low = random_integer(rng, 4), rng.integers(-6, 6, (2, 20))
    high = low + rng.integers(0, 3, low.shape)
    (found,) = Ranges.of_results(
        jax.make_jaxpr(function)(*np.int32([0, 0])), list(map(Range, low, high))
    )
    values = jax.vmap(function)(*rng.integers(low, high + 1).astype("int32"))
    assert found is None or ((found.low <= values) & (values <= found.high)).all()


@each_seed(20)
def test_random_kernels_give_the_bits_of_the_loop(seed):
    rng = np.random.default_rng(seed)
    row, column, other, when = (random_integer(rng, rng.integers(3)) for _ in range(4))
    is_blocked, size = rng.random() < 0.5, int(rng.choice([1, 8, 24]))

    def kernel(x_ref, out_ref, scratch_ref):
        ids = pl.program_id(0), pl.program_id(1)
        pl.when(when(*ids) <= 0)(lambda: scratch_ref.set(1.0))
        scratch_ref[...] *= 1.5
        here = ... if is_blocked else (row(*ids), pl.ds(column(*ids) * 8, size))
        there = ... if is_blocked else (other(*ids) if seed % 3 else row(*ids), here[1])
        out_ref[here] = x_ref[there] + jnp.nan_to_num(scratch_ref[...] if seed % 2 else 1.0)

    blocks = pl.BlockSpec((None, size), lambda *ids: (row(*ids), column(*ids)))
    options = {"in_specs": [blocks], "out_specs": blocks} if is_blocked else {}
    options |= {"input_output_aliases": {0: 0}} if rng.random() < 0.5 else {}
    parallel_steps(pl.pallas_call(kernel, X, grid=(6, 5), scratch_shapes=[like(())], **options), X)


@each_seed(15)
def test_random_sequences_of_accesses(seed):
    """Blocks of two outputs and scratch memory are set, added to and read, under conditions."""
    rng = np.random.default_rng(seed)
    conditions = [
        lambda i, j, k: True,
        lambda i, j, k: k == 0,
        lambda i, j, k: k == 1,
        lambda i, j, k: j + k == 0,
        lambda i, j, k: j <= i,
    ]
    parts = [..., ..., ..., 0, (slice(None), slice(None, None, 2)), np.array([1, 0])]
    accesses = [
        (
            rng.choice(conditions),
            rng.integers(1, 4),
            rng.choice([0, 0, 1, 2, 3]),
            parts[rng.integers(len(parts))],
            rng.random() < 0.3,
        )
        for _ in range(rng.integers(2, 6))
    ]

    def kernel(*refs):
        ids = [pl.program_id(axis) for axis in range(3)]
        for condition, target, source, part, adds in accesses:
            write = refs[target].addupdate if adds else refs[target].set
            pl.when(condition(*ids))(lambda: write(refs[source][part] + sum(ids), part))  # noqa: B023

    def blocks():
        axes = rng.permutation(3)[:2] if rng.random() < 0.5 else (0, 1)
        return pl.BlockSpec((2, 8), lambda *ids: tuple(ids[axis] for axis in axes))

    x = rng.integers(-9, 9, (5, 22) if seed % 2 else (6, 24)).astype("int32")
    call = pl.pallas_call(
        kernel,
        [x, x],
        grid=(3, 3, 2),
        in_specs=[blocks()],
        out_specs=[blocks(), blocks()],
        scratch_shapes=[like((2, 8), "int32")],
        input_output_aliases={0: 1} if seed % 3 == 0 else {},
    )
    parallel_steps(*((jax.vmap(call), np.stack([x, -x])) if seed % 5 == 0 else (call, x)))
