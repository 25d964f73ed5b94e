"""Ctrl-C."""

import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.compiled.durations import most_seconds
from tests.support import run_python

PRELUDE = """
import os, signal, threading
import jax, jax.numpy as jnp
from jax import lax

def forever(x):
    return lax.while_loop(lambda x: x.max() < 2, jnp.sin, x)

def on_mesh(x):
    mesh = jax.sharding.Mesh(jax.devices("cpu"), "x")
    return jax.device_put(x, jax.NamedSharding(mesh, jax.P("x")))

def interrupt_soon():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
"""


@pytest.mark.parametrize(
    ("prepared", "argument"),
    [
        ("forever", "jnp.ones(())"),
        ("jax.vmap(forever)", "jnp.ones((30, 300))"),
        (
            "jax.grad(lambda x: lax.fori_loop(0, 2**30, lambda _, y: jnp.sin(y), "
            "lax.stop_gradient(x)) * x)",
            "1.0",
        ),
        (
            "lambda x: lax.while_loop(lambda x: x < 2, lambda x: jax.pure_callback(abs, x, x), x)",
            "1.0",
        ),
        ("lambda x: lax.fori_loop(0, 9000, lambda _, x: jnp.sort(-x), x)", "jnp.arange(2e6)"),
        ("forever", "on_mesh(jnp.ones(4))"),
        (
            "lambda x: lax.while_loop(lambda x: x.sum() < 9, "
            "lambda x: jax.pure_callback(abs, x, x), x)",
            "on_mesh(jnp.ones(4))",
        ),
    ],
    ids=["inline", "on a worker", "counted", "callbacks", "kernels", "mesh", "callbacks on a mesh"],
)
def test_ctrl_c_ends_the_wait_for_a_loop_and_the_process_exits(prepared, argument):
    code = f"""
x = {argument}
run = jax.jit({prepared}).lower(x).compile()
square = jax.jit(lambda x: (x @ x)[0, 0]).lower(jnp.eye(200)).compile()
interrupt_soon()
try:
    run(x).block_until_ready()
except KeyboardInterrupt:
    print("interrupted", square(jnp.eye(200)), on_mesh(jnp.ones(2)).sum())
"""
    assert run_python(PRELUDE + code, JAX_NUM_CPU_DEVICES="2") == "interrupted 1.0 2.0"


def test_ctrl_c_ends_the_wait_for_the_compiler():
    code = """
def long(x):
    for i in range(3000):
        x = jnp.sin(x @ x) + i
    return x
lowered = jax.jit(long).lower(jnp.ones((3, 3)))
interrupt_soon()
try:
    lowered.compile()
except KeyboardInterrupt:
    print("interrupted", jax.jit(lambda x: x + 1)(1))
"""
    assert run_python(PRELUDE + code) == "interrupted 2"


def test_ctrl_c_ends_a_call_that_finds_the_queue_full():
    code = """
x = jnp.ones((300, 300))
run, step = (jax.jit(f).lower(x).compile() for f in (lambda x: forever(x @ x / 300), jnp.negative))
interrupt_soon()
try:
    y = run(x)
    while True:
        y = step(y)
except KeyboardInterrupt:
    print("interrupted", step(x)[0, 0])
"""
    assert run_python(PRELUDE + code) == "interrupted -1.0"


@pytest.mark.parametrize(
    ("step", "shape"),
    [
        (jnp.sort, (10**6,)),
        (jnp.linalg.inv, (1000, 1000)),
        (lambda x: jnp.linalg.eigh(x)[1], (500, 500)),
        (lambda x: jnp.fft.fft(x).real, (10**7,)),
        (lambda x: x @ x, (2000, 2000)),
        (lambda x: jnp.convolve(x, x, "same"), (10**5,)),
        (lambda x: lax.reduce_window(x, 0.0, lax.add, (10**4,), (1,), "SAME"), (10**5,)),
    ],
)
def test_a_few_heavy_steps_count_as_long_and_a_few_light_ones_do_not(step, shape):
    def seconds(function, shape):
        return most_seconds(jax.make_jaxpr(function)(jax.ShapeDtypeStruct(shape, "float32")))

    def looped(x):
        return lax.fori_loop(0, 9, lambda _, x: step(x), x)

    assert seconds(looped, shape) > 0.25 < seconds(lambda x: [step(x) for _ in range(9)], shape)
    assert seconds(looped, (4,) * len(shape)) < 0.25
