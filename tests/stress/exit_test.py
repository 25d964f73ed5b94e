"""A process that ends with work in flight keeps its status, its output and its exit handlers."""

import os
import subprocess
import sys

import pytest

from tests.support import each_seed

PRELUDE = """
import ctypes, itertools, os, signal, sys, threading, time

def at_exit(function, argument):
    libc.__cxa_atexit(function, ctypes.c_void_p(argument), None)

# The first handler runs last. The pause gives threads time to trip over what has been destroyed.
libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
at_exit(libc.puts, libc.strdup(b"handled"))
at_exit(libc.usleep, 100_000)

import jax, jax.numpy as jnp, numpy as np
from jax import lax

def for_ever(*actions):
    '''Repeats each in a daemon thread, and returns once all have been done.'''
    done = threading.Semaphore(0)
    def repeat(action):
        action()
        done.release()
        while True:
            action()
    for action in actions:
        threading.Thread(target=repeat, args=[action], daemon=True).start()
    for _ in actions:
        done.acquire()

class Lingers:
    '''Lets other threads ask for the GIL while the interpreter finalizes.'''
    def __del__(self, sleep=time.sleep):
        sleep(0.05)

sys.modules["lingers"] = Lingers()
"""

CASES = {
    "calls": """
step, eye = jax.jit(lambda x: jnp.tanh(x @ x)), jnp.eye(300)
for_ever(lambda: step(eye).item(0), lambda: eye @ eye, lambda: jnp.linalg.inv(eye))
""",
    "compilation": """
numbers = itertools.count()
for_ever(lambda: jax.jit(lambda x: jnp.cumsum(jnp.sin(x @ x)) + next(numbers))(jnp.eye(9)))
""",
    "callbacks": """
def slow(x):
    time.sleep(0.001)
    return x
step = jax.jit(lambda x: lax.fori_loop(0, 9, lambda _, y: jax.pure_callback(slow, y, y @ y), x))
for_ever(lambda: step(jnp.eye(99)), lambda: step(jnp.eye(2)))
""",
    "programs that nobody waits for": """
step = jax.jit(lambda x: jnp.fft.ifft2(jnp.fft.fft2(jnp.linalg.inv(x @ x))).real)
x = jnp.eye(400)
for _ in range(30):
    x = step(x)
""",
    "an endless loop of products": """
step = lambda x: jnp.tanh(x @ x)
endless = jax.jit(lambda x: lax.while_loop(lambda x: x[0, 0] < 2, step, x @ x)).lower(jnp.eye(400))
endless = endless.compile()
threading.Thread(target=endless, args=[jnp.eye(400)], daemon=True).start()
time.sleep(0.1)
""",
    "factorizations on all threads": """
x = jnp.asarray(np.random.rand(1500, 1500), "float32")
for_ever(lambda: jnp.linalg.slogdet(x))
jax.jit(lambda x: jnp.linalg.svd(x @ x))(x)
""",
    "a handled Ctrl-C": """
endless = jax.jit(lambda x: lax.while_loop(lambda x: x[0] < 2, jnp.sort, x)).lower(jnp.ones(9999))
endless = endless.compile()
try:
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    endless(jnp.ones(9999)).block_until_ready()
except KeyboardInterrupt:
    pass
""",
    "callbacks on several devices": """
step = lambda x: jax.pure_callback(abs, x, x) / lax.psum(x, "x")
endless = jax.pmap(lambda x: lax.while_loop(lambda x: lax.pmax(x, "x") < 9, step, x), "x")
endless(np.full(2, 9.0))
threading.Thread(target=endless, args=[np.ones(2)], daemon=True).start()
time.sleep(0.1)
""",
    "nothing": """
jax.jit(jnp.linalg.det)(jnp.eye(50)).item(), jnp.linalg.det(jnp.eye(50))
""",
    "programs on several devices": """
mesh = jax.sharding.Mesh(jax.devices("cpu"), "x")
x = jax.device_put(jnp.eye(400), jax.NamedSharding(mesh, jax.P("x")))
step = jax.jit(lambda x: x @ x / x.max())
for_ever(lambda: step(x))
step(x)
""",
    "Python that native code calls": """
class Pauses:
    def __hash__(self):
        time.sleep(0.001)
        return 0
    def __eq__(self, _):
        time.sleep(0.001)
        return True
    def __del__(self, sleep=time.sleep):
        sleep(0.001)

class Node:
    def __init__(self, *_):
        time.sleep(0.001)

jax.tree_util.register_pytree_node(Node, lambda _: (time.sleep(0.001) or [1.0], Pauses()), Node)
same, static = jax.jit(lambda x: x), jax.jit(lambda _: 0, static_argnums=0)
for_ever(
    lambda: same(Node()),
    lambda: static(Pauses()),
    lambda: jax.tree.structure(Node()),
    lambda: jax.tree.leaves_with_path([[Node()]], lambda _: time.sleep(0.001)),
)
""",
}


@each_seed(1)
@pytest.mark.parametrize("case", CASES)
def test_exit_is_clean(case, seed):
    ending = f"time.sleep({seed % 10} / 300)\nprint('done')\nsys.exit(7)"
    done = subprocess.run(
        [sys.executable, "-P", "-c", PRELUDE + CASES[case] + ending],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stdout, done.stderr) == (7, "done\nhandled\n", "")
