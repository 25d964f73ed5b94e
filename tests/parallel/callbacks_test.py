"""Callbacks of programs on several devices that fail, or that wait for other threads."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import P, lax
from jax.errors import JaxRuntimeError
from jax.experimental import io_callback
from tests.support import run_python


def divided(x, shape=(4,)):
    mesh = jax.sharding.Mesh(np.reshape(jax.devices()[:4], shape), ("a", "b")[: len(shape)])
    return jax.device_put(x, jax.NamedSharding(mesh, P(mesh.axis_names)))


def manual(function, shape, **options):
    def run(x):
        x = divided(x, shape)
        spec, mesh = x.sharding.spec, x.sharding.mesh
        return jax.jit(
            jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec, **options)
        )(x)

    return run


def across(x):
    return lax.psum(x.sum(), "a")


# Each runs `function(x, total)`, where `total` adds up over devices.
WAYS = {
    "automatic": lambda f: lambda x: jax.jit(lambda x: f(x, jnp.sum))(divided(x)),
    "shard_map": lambda f: manual(lambda x: f(x, across), (4,), check_vma=False),
    "shard_map without collectives": lambda f: manual(lambda x: f(x, jnp.sum), (4,)),
    "one of two axes": lambda f: manual(lambda x: f(x, across), (2, 2), check_vma=False),
    "pmap": lambda f: jax.pmap(lambda x: f(x, across), "a"),
}

# Each goes on for ever, or nearly, once `step` gives zeros.
LOOPS = {
    "while": lambda step, x, total: lax.while_loop(lambda x: total(x) < 1e30, step, x),
    "scan": lambda step, x, total: lax.fori_loop(0, 2**30, lambda _, x: step(x) + 0 * total(x), x),
    "nested": lambda step, x, total: lax.while_loop(
        lambda x: total(x) < 1e30, lambda x: lax.fori_loop(0, 2, lambda _, x: step(x), x), x
    ),
    "condition": lambda step, x, total: lax.while_loop(
        lambda x: total(step(x)) < 1e30, lambda x: x + 1, x
    ),
    "later": lambda step, x, total: lax.while_loop(
        lambda x: total(x) < 1e3, lambda x: 2 * x, step(step(step(step(x))))
    ),
}

CALLS = {
    "pure": lambda host, x: jax.pure_callback(host, x, x),
    "io": lambda host, x: io_callback(host, x, x),
}


@pytest.mark.parametrize(("way", "loop"), list(itertools.product(WAYS, LOOPS)))
def test_a_callback_that_fails_on_one_device_ends_the_loop_and_the_error_arrives(way, loop):
    call = CALLS["io" if (len(way) + len(loop)) % 2 else "pure"]

    def host(x):
        if (np.asarray(x) == 5).any() and (np.asarray(x) < 100).any():
            raise ValueError("boom")
        return x + 1

    run = WAYS[way](lambda x, total: LOOPS[loop](lambda x: call(host, x), x, total))
    with pytest.raises(JaxRuntimeError, match="boom"):
        run(np.array([100, 3, 100, 100], "float32")).block_until_ready()
    assert divided(jnp.ones(4)).sum() == 4


@pytest.mark.parametrize("way", WAYS)
def test_a_loop_whose_callbacks_succeed_takes_all_its_steps(way):
    def count(x, total):
        def step(_, x):
            return jax.pure_callback(lambda x: x + 1, x, x) + 0 * total(x)

        return lax.fori_loop(0, 5, step, x)

    assert WAYS[way](count)(np.arange(4.0)).tolist() == [5, 6, 7, 8]


def test_devices_may_take_different_numbers_of_steps():
    def step(x):
        return jax.pure_callback(lambda x: 2 * x, x, x)

    run = jax.pmap(lambda x: lax.while_loop(lambda x: x < 20, step, x))
    assert run(np.array([1, 3, 10, 50])).tolist() == [32, 24, 20, 50]


def test_a_device_whose_failed_callback_says_stop_follows_the_others():
    def goes_on(index, count):
        if index == 2 and count == 3:
            raise ValueError("boom")
        return np.True_

    def run(x):
        def step(state):
            count = lax.pmax(state[0], "a") + 1
            return count, io_callback(goes_on, state[1], lax.axis_index("a"), count)

        return lax.while_loop(lambda state: state[1], step, (x, x < 9))[0]

    mapped = jax.pmap(run, "a")
    for _ in range(10):
        with pytest.raises(JaxRuntimeError, match="boom"):
            mapped(np.zeros(4, "int32"))


@pytest.mark.parametrize("inner", [jnp.asarray, divided], ids=["one device", "mesh"])
@pytest.mark.parametrize("outer", [jnp.asarray, divided], ids=["one device", "mesh"])
def test_a_callback_may_wait_for_a_thread_that_runs_a_program(outer, inner):
    ones = np.ones((200, 200), "float32")
    product = jax.jit(lambda x: x @ x / x.max()).lower(inner(ones)).compile()
    with ThreadPoolExecutor(1) as loader:

        def load(_):
            return loader.submit(lambda: np.asarray(product(inner(ones)))).result(60)

        step = jax.jit(lambda x: x.sum() + io_callback(load, x, x @ x))
        assert step(outer(ones))[0, 0] == 40200


def test_a_device_may_be_late_for_a_collective(tmp_path):
    """The wait that would show it takes a minute, so this reads the options that XLA has."""
    code = "import jax; jax.jit(lambda x: x + 1)(1)"
    run_python(code, JAX_CPU_COMPILER="xla", XLA_FLAGS=f"--xla_dump_to={tmp_path}")
    dumped = "".join(path.read_text() for path in tmp_path.glob("*debug_options*"))
    assert "xla_cpu_collective_call_terminate_timeout_seconds: 2147483647" in dumped
