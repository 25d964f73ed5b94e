"""What the compiler loads, repeats, copies and keeps."""

import cProfile
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding
import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.cpu import llvm
from tests.cpu.random_graphs import random_inputs, random_program
from tests.support import assert_close, run_python


def compiled(function, *args, **options):
    return jax.jit(function, **options).lower(*args).compile()


def test_a_program_on_one_device_does_not_load_xla():
    code = """
        import sys, jax, jax.numpy as jnp
        x = jnp.arange(6.0).reshape(2, 3)
        print("llvmlite" in sys.modules)
        def f(x):
            jax.debug.callback(lambda _: None, x)
            return jax.lax.scan(lambda c, row: (c + jnp.sort(row), c), x[0], x)[0].sum()
        stage = jax.jit(jax.grad(f), donate_argnums=0).lower(x).compile()
        stage.as_text(), stage.cost_analysis(), stage.memory_analysis(), stage(x)
        print("llvmlite" in sys.modules, "pjrt" in open("/proc/self/maps").read())
        jax.config.update("jax_cpu_compiler", "xla")
        jax.jit(jnp.sin)(1.0)
        print("pjrt" in open("/proc/self/maps").read())
    """
    assert run_python(code).split() == ["False", "True", "False", "True"]


@pytest.mark.parametrize(
    "processor",
    [
        llvm.Processor("x86_64-unknown-linux-gnu", "x86-64"),
        llvm.Processor("x86_64-unknown-linux-gnu", "x86-64", "+avx2,+fma"),
        llvm.Processor("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx512vl,+fma"),
        llvm.Processor("aarch64-unknown-linux-gnu", "generic"),
    ],
    ids=["SSE2", "AVX2", "AVX-512", "aarch64"],
)
def test_code_is_made_for_other_processors(processor, monkeypatch, x64):
    llvmlite.binding.initialize_all_targets()
    llvmlite.binding.initialize_all_asmprinters()
    machines, texts = set(), []

    class Unloaded:
        def __init__(self, file, numbers):
            machines.add(file[18])  # In an ELF header, the machine.
            self.addresses = dict.fromkeys(numbers, 0)

    def functions(x):
        return [f(x) for f in (lax.sin, lax.erf, lax.exp, lambda x: x**x, jnp.sum)]

    monkeypatch.setattr(llvm, "this_processor", lambda: processor)
    monkeypatch.setattr(llvm, "Library", Unloaded)
    jax.clear_caches()
    try:
        for seed in range(12):
            compiled(random_program(seed), *random_inputs(seed))
        compiled(functions, np.ones(10**7, np.float32))
        texts.append(compiled(lambda x: x[:, 0] + 1, np.ones((1000, 9), np.float32)).as_text())
    finally:
        jax.clear_caches()
    assert machines == {183 if processor.triple.startswith("aarch64") else 62}
    assert f"in vectors of {processor.vector_bytes // 4}]" in texts[0]


def test_equal_nests_are_compiled_once():
    def network(x, weights):
        for w in weights:
            x = jax.nn.softmax(x @ w)
        return x

    def count(depth):
        text = compiled(network, np.ones((32, 32)), [np.ones((32, 32))] * depth).as_text()
        return len(text.split("\n\n")[1].splitlines())

    assert count(2) == count(20)


def unrolled(count, x):
    for i in range(count // 8):
        x = jnp.sin(x) * (1 + i) + jnp.roll(x, 1)
    return x


def updated(count, x):
    for i in range(count // 6):
        x = x.at[i % 60].set(2 * x[(i + 1) % 60])
    return x


def shuffled(count, x):
    for i in range(count // 3):
        x = x.reshape(-1, 6 if i % 2 else 4).T + 1
    return x


SHAPES_OF_PROGRAMS = {
    "unrolled": unrolled,
    "gradient": lambda count, x: jax.grad(lambda x: unrolled(count // 3, x).sum())(x),
    "updated": updated,
    "shuffled": shuffled,
    "wide": lambda count, x: [x[: 1 + i % 50] * i for i in range(count // 2)],
    "stacked": lambda count, x: jnp.stack([x * i for i in range(count // 2)]),
}


@pytest.mark.parametrize("name", SHAPES_OF_PROGRAMS)
def test_the_work_of_compiling_is_linear(name):
    def calls(count):
        traced = jax.jit(lambda x: SHAPES_OF_PROGRAMS[name](count, x)).trace(np.ones(60))
        with cProfile.Profile() as profile:
            traced.lower().compile()
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(4000) < 13 * calls(400)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "bool", "complex64"])
def test_a_loop_updates_its_carry_in_place_also_through_a_branch(dtype):
    def fill(table, rows):
        def step(table, i):
            row = rows[i] * table[i // 2]
            return lax.cond(i % 3 == 0, lambda: table, lambda: table.at[i].set(row)), row

        return lax.scan(step, table, jnp.arange(len(rows)))

    args = [np.ones((300, 50), dtype)] * 2
    stage = compiled(fill, *args)
    body = [line for line in stage.as_text().splitlines() if line.startswith(" ")]
    assert body
    assert not any("copy" in line for line in body)
    with jax.disable_jit():
        want = fill(*map(jnp.asarray, args))
    assert_close(stage(*args), want, 0)


def test_a_donated_array_is_updated_where_it_lies():
    update = compiled(lambda x: x.at[3].add(1) * 2, np.ones(9999), donate_argnums=0)
    x = jnp.ones(9999)
    address = x.unsafe_buffer_pointer()
    assert update(x).unsafe_buffer_pointer() == address
    assert update.memory_analysis().temp_size_in_bytes < 100


def test_what_is_only_summed_is_never_stored():
    def energy(x):
        return jnp.exp(-((x[:, None] - x) ** 2)).sum(0)

    assert compiled(energy, np.ones(200_000)).memory_analysis().temp_size_in_bytes < 1 << 25


def test_the_code_of_a_discarded_function_is_freed(monkeypatch):
    libraries, library = [], llvm.Library

    def recorded(*args):
        libraries.append(weakref.ref(made := library(*args)))
        return made

    monkeypatch.setattr(llvm, "Library", recorded)
    for size in range(1, 401):
        compiled(lambda x: x * 3 - 1, np.ones(size))
    gc.collect()
    gc.collect()
    assert len(libraries) >= 400
    assert sum(each() is not None for each in libraries) <= 130


def test_code_reaches_its_constants_when_free_pages_lie_far_apart():
    code = """
        import ctypes, mmap, jax, jax.numpy as jnp
        jax.jit(jnp.cos)(1.0)  # Loads LLVM.
        libc, size = ctypes.CDLL(None), ctypes.c_size_t
        libc.mmap.restype = size

        def reserve(count):
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
            return libc.mmap(None, size(count), 0, flags, -1, size(0))

        gap, count = 3 << 30, 20
        start = reserve(gap * count)
        assert start != size(-1).value
        while reserve(mmap.PAGESIZE) > start:  # Fills the holes that would be taken first.
            pass
        for i in range(1, count):
            libc.munmap(size(start + i * gap), size(mmap.PAGESIZE))
        print(jax.jit(lambda x: jnp.exp(x) * 2.5)(0.0))
    """
    assert run_python(code) == "2.5"


def test_threads_compile_and_run_side_by_side():
    shared = jax.jit(lambda x: jnp.tanh(x @ x).sum(0))
    x = jnp.eye(200)

    def work(i):
        own = jax.jit(lambda x: (x + i).sum())(x)
        return own.item(), {shared(x).tobytes() for _ in range(20)}

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(work, range(24)))
    assert results == [(200 + 40_000 * i, {shared(x).tobytes()}) for i in range(24)]


def test_a_profile_has_a_span_for_each_kernel():
    run = jax.jit(lambda x: lax.fori_loop(0, 3, lambda _, y: jnp.tanh(y @ y), x))
    run(jnp.eye(40))
    with jax.profiler.ProfileSession() as session:
        run(jnp.eye(40))
    lines = session.profile_data.planes[0].lines
    names = [event.name.split(" [")[0] for line in lines for event in line.events]
    assert (names.count("kernel matmul"), names.count("kernel nest0")) == (3, 3)


def test_a_long_first_run_is_optimized_while_it_lasts():
    code = """
        import os, jax, jax.numpy as jnp
        from jax._src.cpu import llvm
        compile_functions = llvm.compile_functions
        llvm.compile_functions = lambda *args: os._exit(0) if args[2] else compile_functions(*args)
        jax.jit(lambda x: jax.lax.while_loop(lambda x: x < 2, jnp.sin, x))(1.0)
    """
    assert run_python(code) == ""


def test_an_interrupted_program_stops():
    code = """
        import os, signal, threading, time, jax, jax.numpy as jnp
        def pairs(x):
            return jnp.sin(x[:, None] * x).max(1)
        for endless in pairs, lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x):
            run = jax.jit(endless).lower(x := jnp.ones(2_000_000)).compile()
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                run(x)
            except KeyboardInterrupt:
                before = -1
                while time.process_time() - before > 0.01:
                    before = time.process_time()
                    time.sleep(0.1)
                print("idle")
    """
    assert run_python(code).split() == ["idle", "idle"]
