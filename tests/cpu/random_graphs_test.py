"""Random programs give the bits of the eager engine, however the compiler is set."""

import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.cpu import (
    concurrency,
    contractions,
    fusion,
    llvm,
    loops,
    machine_code,
    schedule,
    steps,
)
from tests.cpu.guards import guard_buffers
from tests.cpu.random_graphs import random_inputs, random_program
from tests.support import each_seed, run_python

SSE2 = llvm.Processor(llvm.this_processor().triple, "x86-64")

# With these, small programs go the ways that are meant for large ones.
SETTINGS = [
    (llvm, "this_processor", lambda: SSE2),
    (loops, "_SECONDS_PER_TASK", 1e-8),
    (concurrency, "_LEAST_SECONDS", 0),
    (machine_code, "_GAIN", 1e9),
    (fusion, "_MOST_COST", 8),
    (fusion, "_MANY_VALUES", 0),
    (fusion, "_FEW_ROWS", 1),
    (fusion, "_MANY_ROWS", 8),
    (loops, "_SECONDS_WORTH_MORE_CODE", 0),
    (steps, "_MANY_ROWS", 1),
    (schedule, "_MOST_BYTES_COPIED", 0),
    (contractions, "_FEWEST_FOR_PARTS", 64),
    (contractions, "_ROWS_PER_PART", 3),
    (contractions, "_TERMS_PER_PART", 20),
    (contractions, "_LEAST_WORK", 1),
    (contractions, "_TERMS_PER_BLOCK", 6),
]


@pytest.fixture
def settings(seed, monkeypatch):
    rng = random.Random(seed)
    for setting in SETTINGS:
        if rng.random() < 0.25:
            monkeypatch.setattr(*setting)
    if seed % 3:
        guard_buffers(monkeypatch, at_end=seed % 3 == 1)
    yield
    jax.clear_caches()


def assert_same_bits(got, want):
    """But any NaN stands for any other."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    got, want = (np.where(np.asarray(x != x), np.zeros((), x.dtype), x) for x in (got, want))
    np.testing.assert_array_equal(got, want)
    assert got.tobytes() == want.tobytes()


@each_seed(150)
def test_compiled_programs_give_the_eager_bits(seed, settings, x64):
    program, inputs = random_program(seed), random_inputs(seed)
    with jax.disable_jit():
        want = program(*map(jnp.asarray, inputs))
    arrays, donated = list(map(jnp.array, inputs)), [0] * (seed % 2)
    got = jax.jit(program, donate_argnums=donated)(*arrays)
    for a, b in zip(got, want, strict=True):
        np.testing.assert_array_equal(a != a, b != b)
        assert_same_bits(a, b)
    for array, original in list(zip(arrays, inputs, strict=True))[len(donated) :]:
        assert_same_bits(array, original)


@pytest.mark.parametrize("at_end", [False, True])
def test_the_guards_notice_a_load_that_goes_too_far(at_end):
    code = f"""
        import os, signal, pytest, numpy as np, jax
        from jax._src.cpu.memory_access import Memory
        from tests.cpu.guards import guard_buffers
        guard_buffers(pytest.MonkeyPatch(), {at_end})
        print(jax.jit(lambda x: -x)(np.ones(50)).sum(), flush=True)
        load = Memory.load
        Memory.load = lambda self, array, dtype, address, *rest: load(
            self, array, dtype, (address[0] + {1 if at_end else -1}, *address[1:]), *rest)
        if os.fork() == 0:
            signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # A sanitizer would catch it.
            jax.jit(lambda x: -x)(np.ones(51))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code, PYTHONWARNINGS="ignore").split() == ["-50.0", "-11"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_choice_between_scalars_reads_no_more_than_those(dtype, monkeypatch, x64):
    guard_buffers(monkeypatch, at_end=True)
    choose = jax.jit(lambda a, b, c: jnp.where(a < b, c, a))
    assert choose(*np.arange(3, dtype=dtype)) == 2
    jax.clear_caches()
