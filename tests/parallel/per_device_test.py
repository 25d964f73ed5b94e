"""Fully manual programs run on our own compiler, and give what XLA gives."""

import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import P, lax
from jax._src.cpu import translation
from jax._src.options import config
from tests.cpu.random_graphs import STEPS, Program, converted
from tests.parallel.support import counting, mesh_of, put
from tests.support import assert_close, each_seed

MESHES = [{"a": 2}, {"a": 3}, {"a": 8}, {"a": 2, "b": 2}, {"a": 2, "b": 3}, {"a": 4, "b": 1}]


def is_ours(function, *args):
    return "nest0" in jax.jit(function).lower(*args).compile().as_text()


def by_xla(function, *args):
    """As the reference, XLA need not make fast code, which takes it three times as long."""
    options = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
    with config.cpu_compiler("xla"):
        compiled = jax.jit(function).lower(*args).compile(options)
    assert "nest0" not in compiled.as_text()
    return compiled(*args)


def random_collective(rng, x, names):
    name = rng.choice([*names, names])
    size, axis = lax.axis_size(name), rng.randrange(max(x.ndim, 1))
    x = converted(x, "int32") % 9
    x = x.astype(rng.choice(["int32", "float32", "uint8"]))
    tiled = jnp.concatenate([jnp.atleast_1d(x)] * size, axis) + lax.axis_index(name).astype(x.dtype)
    pairs = list(
        zip(*[rng.sample(range(size), size)[: rng.randint(1, size)] for _ in "ab"], strict=False)
    )
    choices = [
        lambda: lax.psum(x, name),
        lambda: lax.psum(tiled, name),
        lambda: lax.pmax(x, name),
        lambda: lax.all_gather(x, name, axis=rng.randint(0, x.ndim)),
        lambda: lax.psum_scatter(tiled, name, scatter_dimension=axis, tiled=True),
        lambda: lax.all_to_all(tiled, name, axis, rng.randrange(tiled.ndim), tiled=True),
        lambda: lax.ppermute(x, name, pairs),
    ]
    return rng.choice(choices)()


@each_seed(30)
def test_random_programs_with_collectives(seed, monkeypatch):
    monkeypatch.setattr(translation, "_FEWEST_DEALT", [0, 1 << 13][seed % 2])
    rng = random.Random(seed)
    mesh = mesh_of(**rng.choice(MESHES))
    names = mesh.axis_names
    specs = [P(), P(names), P(None, names[0]), P(*names), P(names[::-1])]
    placed, taken = rng.choices(specs, k=2), rng.choices(specs, k=2)

    def on_device(x, y):
        rng, program = random.Random(seed), Program(seed, [x, y], depth=1)

        def step(_, z):
            return z + converted(random_collective(random.Random(-seed), z, names), "int32").sum()

        for _ in range(3):
            program.pool += [random_collective(rng, program.run(2).pick().ravel()[:90], names)]
            program.pool += [random_collective(rng, program.like((3, 2), "int32"), names)]
        looped = lax.fori_loop(0, lax.pmax(x[0, 0] % 3, names), step, program.like((5,), "int32"))
        return [z[None] for z in (looped, *program.pool[-4:])]

    def run(x, y):
        mapped = jax.shard_map(
            on_device, mesh=mesh, in_specs=tuple(taken), out_specs=P(names), check_vma=False
        )
        first, *others = mapped(x + 1, y)
        return first * 2, others

    # The steps that call a kernel or sum are exact too, but XLA may round the others as it likes.
    monkeypatch.setattr("tests.cpu.random_graphs.DTYPES", ["int32", "uint8", "bool"])
    monkeypatch.setattr(
        "tests.cpu.random_graphs.STEPS", [x for x in STEPS if x.__name__ not in ("binary", "unary")]
    )
    args = [put(counting(24, 24, dtype="int32") * 7 % 31, mesh, *spec) for spec in placed]
    assert is_ours(run, *args)
    assert_close(jax.jit(run)(*args), by_xla(run, *args), 0)


@each_seed(12)
def test_random_loops_and_branches_around_manual_regions(seed):
    rng = random.Random(seed)
    mesh = mesh_of(**rng.choice(MESHES))
    names = mesh.axis_names
    specs = [P(), P(names), P(None, names[0]), P(*names), P(names[::-1])]

    def mapped(x):
        def on_device(x):
            return x * 3 + lax.psum(x, names) + lax.axis_index(names[0])

        spec = rng.choice(specs[1:])
        return jax.shard_map(on_device, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)(
            x
        )

    def scanned(x, y, inner):
        def step(carry, row):
            new = inner(carry[1], carry[0] + row)
            return new, new[0] - row

        (x, y), rows = lax.scan(step, (x, y), jnp.broadcast_to(y, (3, *y.shape)), reverse=seed % 2)
        return x + lax.dynamic_index_in_dim(rows, steps, keepdims=False), y

    def build(depth):
        if depth == 0:
            return lambda x, y: (mapped(x) % 101, y + x % 5)
        inner, other = build(depth - 1), build(0)
        return rng.choice(
            [
                lambda x, y: scanned(x, y, inner),
                lambda x, y: lax.fori_loop(0, steps + 1, lambda _, z: inner(*z), (x, y)),
                lambda x, y: lax.cond(steps == seed % 2, inner, lambda x, y: other(y, x), x, y),
            ]
        )

    def run(x, y, count):
        nonlocal steps
        steps = count
        rng.seed(seed)
        return build(1 + seed % 3)(x, y)

    steps = None
    values = counting(24, 24, dtype="int32") * 7 % 31
    args = [*(put(values + i, mesh, *rng.choice(specs)) for i in range(2)), 1]
    assert is_ours(run, *args)
    assert_close(jax.jit(run)(*args), by_xla(run, *args), 0)


def test_a_scan_over_batches_keeps_its_rows_cut():
    mesh = mesh_of(data=4)

    @jax.shard_map(mesh=mesh, in_specs=(P(), P("data"), P("data")), out_specs=(P(), P("data")))
    def step(w, x, key):
        noisy = x + jax.random.uniform(key[0], x.shape)
        return w + lax.pmean(noisy.sum(0), "data"), noisy * w

    def train(w, batches, keys):
        return lax.scan(lambda w, row: step(w, *row), w, (batches, keys))

    keys = jax.random.split(jax.random.key(0), (5, 4))
    args = counting(3), put(counting(5, 8, 3), mesh, None, "data"), put(keys, mesh, None, "data")
    text = jax.jit(train).lower(*args).compile().as_text()
    assert text.count("exchange") == 1
    got = jax.jit(train)(*args)
    assert got[1].sharding == args[1].sharding
    with config.cpu_compiler("xla"):
        assert_close(got, jax.jit(train)(*args))


def test_a_training_step_with_its_update_is_one_program_that_keeps_its_shardings():
    mesh = mesh_of(data=4)

    @jax.shard_map(mesh=mesh, in_specs=(P(), P("data")), out_specs=P())
    def loss(w, x):
        return lax.pmean(jnp.mean((x @ w) ** 2), "data")

    def step(w, x):
        grad = jax.grad(loss)(w, x)
        return w - grad / jnp.sqrt(jnp.sum(grad**2)), x * 2

    values = counting(3, 5), counting(8, 3)
    args = put(values[0], mesh), put(values[1], mesh, "data")
    assert is_ours(step, *args)
    with config.cpu_compiler("xla"):
        want = jax.jit(step)(*args)
    shardings, got = [x.sharding for x in args], jax.jit(step, donate_argnums=(0, 1))(*args)
    assert_close(got, want)
    assert [x.sharding for x in got] == shardings
    assert all(x.is_deleted() for x in args)


def test_work_that_needs_a_partitioner_is_left_to_xla():
    mesh = mesh_of(a=2, b=2)
    x, double = put(counting(4, 4), mesh, "a"), lambda x: 2 * x
    whole = jax.shard_map(double, mesh=mesh, in_specs=P("a"), out_specs=P("a"))
    partial = jax.shard_map(double, mesh=mesh, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})
    found = [is_ours(f, x) for f in (whole, partial, double, lambda x: whole(x) @ x)]
    assert found == [True, False, False, False]


def test_groups_may_take_different_branches_but_their_members_may_not():
    def run(decides, summed):
        def on_device(x):
            return lax.cond(lax.axis_index(decides) == 0, lambda: lax.psum(x, summed), lambda: x)

        specs = {"in_specs": P("a", "b"), "out_specs": P("a", "b"), "check_vma": False}
        return jax.jit(jax.shard_map(on_device, mesh=mesh_of(a=2, b=2), **specs))(counting(2, 2))

    assert run("a", "b").tolist() == [[1, 1], [2, 3]]
    with pytest.raises(ValueError, match="only some of the devices"):
        run("a", "a")


def test_keys_are_cut_and_complex_numbers_are_summed():
    def draw(key):
        z = jax.random.normal(key[0], (3,), "complex64")
        return z[None], lax.psum(z, "a")

    mapped = jax.shard_map(draw, mesh=mesh_of(a=4), in_specs=P("a"), out_specs=(P("a"), P()))
    keys = jax.random.split(jax.random.key(0), 4)
    assert is_ours(mapped, keys)
    each, total = jax.jit(mapped)(keys)
    assert_close(each, jax.vmap(lambda key: jax.random.normal(key, (3,), "complex64"))(keys))
    assert_close(total, np.sum(np.asarray(each), 0))


def test_programs_that_differ_only_in_their_groups_are_told_apart():
    def total(axes):
        specs = {"in_specs": P("a", "b"), "out_specs": P("a", "b"), "check_vma": False}
        mapped = jax.shard_map(lambda x: lax.psum(x, axes), mesh=mesh_of(a=2, b=2), **specs)
        return jax.jit(mapped)(counting(2, 2)).tolist()

    assert (total("b"), total(("a", "b"))) == ([[1, 1], [5, 5]], [[6, 6], [6, 6]])
