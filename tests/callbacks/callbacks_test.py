"""Calls of Python from transformed and compiled functions."""

import queue
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jax
import jax.numpy as jnp
from jax import lax
from jax.errors import JaxRuntimeError
from jax.experimental import io_callback
from tests.support import run_python

both_engines = pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "jit"])


def scalar(dtype):
    return jax.ShapeDtypeStruct((), dtype)


@both_engines
def test_pytrees_go_in_and_out(run):
    def host(pair, *, scale):
        assert isinstance(scale, jax.Array)
        return {"sum": np.add(*pair) * scale, "count": np.int32(2)}

    def f(x):
        types = {"sum": x, "count": scalar("int32")}
        return jax.pure_callback(host, types, (x, 2 * x), scale=2.0)

    result = run(f)(jnp.arange(3.0))
    assert (result["sum"].tolist(), result["count"]) == ([0, 6, 12], 2)


@both_engines
@pytest.mark.parametrize("dtype", ["bool", "int4", "uint8", "bfloat16", "float8_e5m2", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_values_cross_unchanged(run, dtype, shape):
    x = (np.arange(np.prod(shape, dtype=int)).reshape(shape) + 1).astype(jnp.dtype(dtype))
    assert_array_equal(run(lambda x: jax.pure_callback(lambda x: x.T, x.T, x))(x), x.T)


def test_keys_cross():
    key = jax.random.key(1)
    folded = jax.jit(lambda k: jax.pure_callback(lambda k: jax.random.fold_in(k, 2), k, k))(key)
    assert folded == jax.random.fold_in(key, 2)


@both_engines
@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.zeros(2, np.int32), "Incorrect output shape"),
        (np.float32(1), "Incorrect output dtype"),
        (np.int8(1), "Incorrect output dtype"),
        (np.int64(2**32 + 5), "does not fit"),
        (2**70, "Incorrect output dtype"),
        ((1, 2), "Mismatched number"),
        (None, "Mismatched number"),
    ],
)
def test_a_wrong_result_is_an_error(run, result, message):
    with pytest.raises(JaxRuntimeError, match=message):
        run(lambda: jax.pure_callback(lambda: result, scalar("int32")))()


def test_a_wide_result_that_fits_is_narrowed():
    assert jax.pure_callback(lambda: 7, scalar("int32")) == 7
    assert jax.pure_callback(lambda: 0.5, scalar("float32")).dtype == np.float32


def test_a_64_bit_result_needs_x64():
    def call():
        return jax.pure_callback(lambda x: np.float64(x) / 3, scalar("float64"), 1.0)

    with pytest.raises(ValueError, match="jax_enable_x64"):
        call()
    with jax.enable_x64(True):
        assert jax.jit(call)() == 1 / 3


@both_engines
@pytest.mark.parametrize("size", [1, 300])
def test_an_exception_reaches_the_caller_and_the_runtime_goes_on(run, size):
    def host(x):
        if x[0, 0] < 0:
            raise KeyError("negative")
        return x

    f, x = run(lambda x: jax.pure_callback(host, x, x @ x @ x) + 1), jnp.eye(size)
    with pytest.raises(JaxRuntimeError, match="KeyError: 'negative'") as caught:
        f(-x)
    assert isinstance(caught.value.__cause__, KeyError)
    assert f(x)[0, 0] == 2


def test_a_ref_keeps_its_value_when_a_callback_fails():
    ref = jax.new_ref(jax.jit(jnp.ones, static_argnums=0)(4))

    @jax.jit
    def update(divisor):
        ref[...] += io_callback(lambda d: np.float32(1 / int(d)), scalar("float32"), divisor)

    update(1)
    with pytest.raises(JaxRuntimeError, match="ZeroDivisionError"):
        update(0)
    assert ref[...].tolist() == [2] * 4


def test_only_a_pure_callback_is_dropped_when_unused():
    calls = []

    @jax.jit
    def f(x):
        jax.pure_callback(lambda x: calls.append("pure") or x, x, x)
        io_callback(lambda x: calls.append("io") or x, x, x)
        jax.debug.callback(calls.append, "debug")

    f(1.0)
    assert calls == ["io", "debug"]


@pytest.mark.parametrize("ordered", [False, True])
def test_calls_keep_their_order_through_control_flow(ordered):
    seen = []

    def note(label, x):
        io_callback(lambda x: seen.append((label, int(x))), None, x, ordered=ordered)

    def keeps_going(n):
        note("test", n)
        return n < 2

    @jax.jit
    def f(slow):
        note("first", (slow @ slow @ slow)[0, 0])
        lax.scan(lambda _, i: (None, note("scan", i)), None, jnp.arange(3), reverse=True)
        lax.while_loop(keeps_going, lambda n: n + 1, 0)
        lax.cond(slow[0, 0] > 0, lambda: note("taken", 1), lambda: note("skipped", 0))
        note("last", 0)

    for _ in range(2):
        f(jnp.eye(400))
    loops = [("scan", 2), ("scan", 1), ("scan", 0), ("test", 0), ("test", 1), ("test", 2)]
    assert seen == [("first", 1), *loops, ("taken", 1), ("last", 0)] * 2


@pytest.mark.parametrize(
    ("method", "shapes"),
    [
        ("sequential", [((2,), ())] * 3),
        ("sequential_unrolled", [((2,), ())] * 3),
        ("expand_dims", [((3, 2), (1,))]),
        ("broadcast_all", [((3, 2), (3,))]),
        ("legacy_vectorized", [((3, 2), ())]),
    ],
)
@both_engines
def test_vmap_methods(run, method, shapes):
    seen = []

    def host(x, y):
        seen.append((x.shape, y.shape))
        return x * y[..., None]

    f = jax.vmap(lambda x, y: jax.pure_callback(host, x, x, y, vmap_method=method), (1, None))
    x = np.arange(6.0).reshape(2, 3)
    assert_allclose(run(f)(x, 2.0), 2 * x.T)
    assert seen == shapes


def test_what_cannot_be_transformed_says_so():
    x = jnp.ones(2)
    with pytest.raises(NotImplementedError, match="vmap_method"):
        jax.vmap(lambda x: jax.pure_callback(np.sin, x, x))(x)
    with pytest.raises(ValueError, match="vmap_method must be"):
        jax.pure_callback(np.sin, x, x, vmap_method="all")
    with pytest.raises(ValueError, match="ordered"):
        jax.vmap(lambda x: io_callback(np.sin, x, x, ordered=True))(x)
    for call in (jax.pure_callback, io_callback):
        with pytest.raises(ValueError, match="does not support JVP"):
            jax.grad(lambda x, call=call: call(np.sin, x, x))(1.0)


@both_engines
def test_callbacks_inside_custom_derivatives(run):
    seen = []

    @jax.custom_vjp
    def sine(x):
        return jax.pure_callback(np.sin, x, x, vmap_method="expand_dims")

    def backward(x, cotangent):
        jax.debug.callback(lambda g: seen.append(float(g)), cotangent, ordered=True)
        return (cotangent * jax.pure_callback(np.cos, x, x, vmap_method="expand_dims"),)

    sine.defvjp(lambda x: (sine(x), x), backward)
    x = jnp.arange(3.0)
    loss = jax.checkpoint(lambda x: lax.scan(lambda c, x: (c + x * sine(x), None), 0.0, x)[0])
    assert_allclose(run(jax.grad(loss))(x), np.sin(x) + x * np.cos(x), rtol=1e-6)
    assert seen == [2, 1, 0]


@both_engines
def test_a_debug_callback_sees_primals_and_each_example(run):
    seen = []

    def f(x):
        jax.debug.callback(lambda label, x: seen.append((label, float(x))), "x", x)
        return x * x

    assert run(jax.vmap(jax.grad(f)))(jnp.arange(2.0)).tolist() == [0, 2]
    jax.effects_barrier()
    assert seen == [("x", 0), ("x", 1)]


@pytest.mark.parametrize("size", [1, 300])
def test_a_callback_may_run_compiled_code(size):
    def host(x):
        return jax.jit(lambda x: x @ x @ x)(x).block_until_ready()

    f = jax.jit(lambda x: jax.pure_callback(host, x, x @ x @ x))
    assert f(2 * jnp.eye(size))[0, 0] == 512


@pytest.mark.parametrize("prints", [False, True])
def test_a_callback_may_wait_for_a_loader_that_never_pauses(prints):
    traces, batches, x = [], queue.Queue(1), jnp.ones((200, 200))

    @jax.jit
    def prepare(x, i):
        traces.append(i)
        if prints:
            jax.debug.callback(lambda _: None, i)
        return (x @ x)[0, 0] + i

    def load():
        for i in range(40):
            batches.put(np.asarray(prepare(x, i)), timeout=60)

    def take(_):
        return batches.get(timeout=60)

    step = jax.jit(lambda x: io_callback(take, scalar("float32"), x @ x, ordered=True))
    (loader := threading.Thread(target=load)).start()
    assert [step(x).item() for _ in range(40)] == list(range(200, 240))
    loader.join()
    assert len(traces) == 1


def test_a_callback_may_run_a_program_from_the_disk_cache(tmp_path):
    code = """
        import jax, jax.numpy as jnp
        inner = jax.jit(lambda x: jnp.sin(x @ x))
        print(jax.jit(lambda x: jax.pure_callback(inner, x, x))(jnp.zeros((9, 9))).sum())
    """
    cache = {"JAX_ENABLE_COMPILATION_CACHE": "true", "JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    assert [run_python(code, **cache) for _ in range(2)] == ["0.0"] * 2


def test_threads_get_their_own_results_and_options():
    f = jax.jit(lambda x: io_callback(lambda x: (x @ x)[0, 0] / 3, scalar(x.dtype), x @ x))
    results = {}

    def work(i):
        with jax.enable_x64(bool(i % 2)):
            results[i] = [f(jnp.eye(100) * i).item() for _ in range(5)]

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert results == {
        i: [i**4 / 3 if i % 2 else float(np.float32(i**4) / 3)] * 5 for i in range(4)
    }
