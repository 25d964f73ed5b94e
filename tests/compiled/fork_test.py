"""Processes that are forked."""

import pytest

from tests.support import run_python

PRELUDE = """
import ctypes, faulthandler, itertools, os, signal, sys, threading, time
import jax, jax.numpy as jnp, numpy as np
from jax import lax

def in_child(work):
    if (child := os.fork()) == 0:
        try:
            print(work(), flush=True)
        except RuntimeError as error:
            print("'spawn'" in str(error), flush=True)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize("compiler", ["javelin", "xla"])
def test_a_forked_child_works_or_is_told_the_cure(compiler):
    code = """
double = jax.jit(jax.vmap(jax.grad(lambda x: x * x)))
jnp.linalg.inv(jnp.ones((64, 50, 50)) + jnp.eye(50))
in_child(lambda: double(jnp.ones(2)))
x = double(jnp.ones(2)).block_until_ready()
in_child(lambda: jax.grad(lambda x: (x @ x))(x + 1))
in_child(lambda: jnp.linalg.inv(jnp.broadcast_to(jnp.eye(50), (64, 50, 50))).sum())
lax.sign(jnp.ones(10**6)).block_until_ready()
in_child(lambda: int(lax.sign(jnp.ones(10**6)).sum()))
in_child(lambda: double(x))
in_child(lambda: jax.jit(jnp.sign)(x))
slow = jax.jit(lambda x: lax.fori_loop(0, 30, lambda _, y: jnp.sin(y @ y), x))
pending = slow(jnp.ones((900, 900)))
in_child(lambda: pending.sum().size == 1)
print(double(x))
"""
    lines = run_python(
        PRELUDE + code, PYTHONWARNINGS="ignore", JAX_CPU_COMPILER=compiler
    ).splitlines()
    compiled = ["True", "True"] if compiler == "xla" else ["[4. 4.]", "[1. 1.]"]
    assert lines == ["[2. 2.]", "[6. 6.]", "3200.0", "1000000", *compiled, "True", "[4. 4.]"]


BUSY = {
    "LAPACK in a program": """
inverses = jax.jit(lambda a: lax.fori_loop(0, 3, lambda _, a: jnp.linalg.inv(a), a @ a))
work = lambda: inverses(a).block_until_ready()
""",
    "eager LAPACK": "work = lambda: jnp.linalg.inv(a)",
    "eager products": "work = lambda: a @ a",
    "FFT": """
sizes = itertools.cycle(range(200, 250))
work = lambda: jnp.fft.fft2(a[: next(sizes)])
""",
    "compilation": """
numbers = itertools.count()
work = lambda: jax.jit(lambda x: jnp.sin(x @ x) + next(numbers))(jnp.eye(9))
""",
}


def test_llvm_is_only_entered_under_the_lock_that_a_fork_waits_for():
    code = """
import gc
from llvmlite.binding import ffi
from jax._src.base import locks

jax.jit(jnp.sin)(1.0)
calls = []
ffi.register_lock_callback(lambda: calls.append(locks.compiler._is_owned()), lambda: None)
for number in range(70):  # More than one linker takes.
    jax.jit(lambda x: x * x + number)(1.0)
    if number % 10 == 0:
        gc.collect()
compiling = len(calls)
jax.clear_caches()
gc.collect()
print(all(calls), 0 < compiling < len(calls))
"""
    assert run_python(PRELUDE + code) == "True True"


@pytest.mark.parametrize("case", BUSY)
def test_a_fork_while_another_thread_computes_hangs_neither_process(case):
    code = f"""
a = jnp.asarray(np.random.rand(250, 250) + 250 * np.eye(250), "float32")
{BUSY[case]}
def repeat():
    while True:
        work()
work()
threading.Thread(target=repeat, daemon=True).start()
for _ in range(4):
    time.sleep(0.02)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        part = a[:99, :99]
        right = jnp.fft.ifft2(jnp.fft.fft2(jnp.linalg.inv(part) @ part)).real.trace().round() == 99
        try:
            jax.jit(jnp.cos)(1.0)
        except RuntimeError as error:
            assert "'spawn'" in str(error)
        sys.exit(0 if right else 1)
    print(os.waitpid(child, 0)[1], flush=True)
"""
    assert run_python(PRELUDE + code, PYTHONWARNINGS="ignore").split() == ["0"] * 4


def test_a_fork_from_c_while_a_program_is_in_lapack():
    code = """
a = jnp.asarray(np.random.rand(500, 500) + 500 * np.eye(500), "float32")
inverses = jax.jit(lambda a: lax.fori_loop(0, 5, lambda _, a: jnp.linalg.inv(a), a @ a))
inverses(a).block_until_ready()
libc = ctypes.PyDLL(None)
for _ in range(4):
    result = inverses(a)
    time.sleep(0.02)
    if (child := libc.fork()) == 0:
        os._exit(0)
    print(os.waitpid(child, 0)[1], result.block_until_ready().ndim)
"""
    assert run_python(PRELUDE + code).split() == ["0", "2"] * 4
