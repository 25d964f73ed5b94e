"""Memory stays flat, however many calls, shapes and functions there are."""

import functools
import gc
import weakref

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.base import caches
from jax._src.eager import composite
from tests.stress.support import resident_bytes
from tests.support import run_python


def growth(action, times):
    """In bytes, after a twentieth as many calls have filled the caches."""
    with jax.enable_checks(False):
        for i in range(times // 20):
            action(i)
        before = resident_bytes()
        for i in range(times):
            action(i)
        more = resident_bytes() - before
    print(f"{times} times: {more / 1e6:.2f} MB")
    return more


def test_a_million_eager_calls():
    """Five in each round, by each of the ways that an eager call can take."""
    x = jnp.ones(8)
    assert growth(lambda i: jnp.var(jnp.tanh(x * i + x)[1:]), 200_000) < 1 << 20


def test_a_million_jitted_calls():
    step = jax.jit(lambda state, i, n: {"x": state["x"] + i * n}, static_argnames="n")
    state = {"x": jnp.ones(8)}
    assert growth(lambda i: step(state, i, n=2), 1_000_000) < 1 << 20


def test_donations_callbacks_errors_and_views():
    step = jax.jit(lambda x: jax.pure_callback(np.negative, x, x), donate_argnums=0)

    def action(_):
        y = step(x := jnp.ones(500))
        with pytest.raises(RuntimeError):
            x + 1
        jnp.from_dlpack(np.from_dlpack(y, copy=True))

    assert growth(action, 2000) < 1 << 20


def test_thousands_of_discarded_functions():
    def action(i):
        table = jnp.full(2500, i, "float32")
        jax.jit(jax.grad(lambda x: (table * x).sum()))(1.0)

    assert growth(action, 3000) < 1 << 20


def test_ten_thousand_shapes_leave_memory_flat():
    code = """
        import gc, sys, jax.numpy as jnp
        for n in range(10_001):
            x = jnp.ones((n // 100 + 1, n % 100 + 1))
            (jnp.tanh(x) > 0).sum(1), x[1:, 0]
            if n in (0, 2500, 10_000):
                gc.collect()
                print(int(open("/proc/self/statm").read().split()[1]) * 4096)
    """
    start, warm, end = map(int, run_python(code).split())
    assert end - warm < 3 << 20
    assert end - start < 20 << 20


def test_a_composite_keeps_few_plans(monkeypatch):
    monkeypatch.setattr(composite, "_MOST_PLANS", 4)
    doubled = composite.composite(lambda x: x + x)
    for size in range(20):
        assert doubled(jnp.ones(size)).tolist() == [2] * size
        assert 1 <= doubled._cache_size() <= 4


def test_every_table_that_clear_caches_knows_has_a_bound():
    memoized = type(functools.lru_cache(print))
    tables = [cache() for cache in list(caches._caches) if isinstance(cache(), memoized)]
    assert len(tables) >= 2
    assert all(table.cache_parameters()["maxsize"] for table in tables)


def test_the_least_recently_used_entry_goes():
    table = caches.RecentlyUsed(2)
    table.put("a", 1)
    table.put("b", 2)
    table.get("a")
    table.put("c", 3)
    assert table.keys() == ["a", "c"]


def test_no_cache_keeps_a_traced_function_alive():
    def function(x):
        return jnp.sin(x).sum()

    jax.jit(jax.grad(function))(jnp.ones(3))
    reference = weakref.ref(function)
    del function
    gc.collect()
    assert reference() is None


RESIDENT = """
import resource, jax, jax.numpy as jnp, numpy as np
resident_mb = lambda: int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20
faults = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_minflt
jax.jit(lambda x: x + 1)(1.0).block_until_ready()
"""


def test_memory_that_another_library_frees_goes_back_to_the_system():
    code = """
before = resident_mb()
pairs = [(np.ones(40 << 20, "int8"), np.ones(1 << 20, "int8")) for _ in range(5)]
kept = [small for _, small in pairs]
del pairs
print(resident_mb() - before)
"""
    assert int(run_python(RESIDENT + code)) < 20


def test_retained_memory_is_bounded_and_reused():
    code = """
before = resident_mb()
arrays = [(jnp.asarray(np.ones(n << 16, "f")) + 1, jnp.ones(9)) for n in range(1, 41)]
kept = [small for _, small in arrays]
del arrays
print(resident_mb() - before)

x = jnp.arange(100_000.0)
work = lambda: jnp.sort(x + x)
work()
start = faults()
for _ in range(50):
    work()
print(faults() - start)

jax.config.update("jax_cpu_retained_memory_mb", 0)
print(resident_mb() - before)
"""
    output = run_python(RESIDENT + code, JAX_CPU_RETAINED_MEMORY_MB="64")
    retained, faults, left = map(int, output.split())
    assert 40 < retained - left <= 64
    assert left < 30  # Of the 205 MB. Some of it is NumPy's, and stays with malloc.
    assert faults < 100  # As many as one fresh result would take.
