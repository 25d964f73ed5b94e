"""A user's C++ handlers, built against `jax.ffi.include_dir()`."""

import ctypes
import functools
import gc
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp
from jax._src.options import config
from jax.errors import JaxRuntimeError
from jax.extend.core import Primitive
from jax.interpreters import mlir, xla


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    flags = [
        "-std=c++17",
        "-w",
        "-shared",
        "-fPIC",
        "-static-libstdc++",
        "-I",
        jax.ffi.include_dir(),
    ]
    source = Path(__file__).with_name("ffi_handlers.cc")
    subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", path], check=True)
    loaded = ctypes.CDLL(path)
    for name in ("affine", "count", "from_the_future", "later"):
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(getattr(loaded, name)))
    stages = {"instantiate": loaded.make_counter, "execute": loaded.next}
    jax.ffi.register_ffi_target("next", capsules(**stages))
    jax.ffi.register_ffi_target("next_without_state", capsules(execute=loaded.next))
    jax.ffi.register_ffi_target(
        "next_unregistered", capsules(**stages | {"instantiate": loaded.make_unregistered})
    )
    type_id = ctypes.c_void_p.in_dll(loaded, "counter_id")
    jax.ffi.register_ffi_type("counter", capsules(type_id=type_id, type_info=loaded.counter_info))
    return loaded


def capsules(**pointers):
    return {name: jax.ffi.pycapsule(pointer) for name, pointer in pointers.items()}


def affine(x, offsets=(1.0, 2.0, 3.0), label="x", **options):
    call = jax.ffi.ffi_call("affine", x, **options)
    return call(x, scale=np.float32(2), offsets=np.array(offsets), label=label)


X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_a_handler_runs_with_its_attributes(run):
    assert_array_equal(run(affine)(X), 2 * X + [1, 2, 3])
    assert_array_equal(run(lambda x: affine(x, input_output_aliases={0: 0}) - x)(X), X + [1, 2, 3])


@pytest.mark.parametrize("method", ["sequential", "expand_dims", "broadcast_all"])
def test_vmap(method):
    mapped = jax.vmap(lambda x: affine(x, vmap_method=method, input_layouts=[(0,)]), 1)
    assert_array_equal(mapped(X.T), 2 * X + [1, 2, 3])


def test_layouts_decide_the_order_in_memory():
    by_columns = affine(X, (0.0, 10.0), input_layouts=[(1, 0)], output_layouts=(1, 0))
    assert_array_equal(jax.jit(lambda x: x + 0)(by_columns), 2 * X + [[0], [10]])


def test_only_a_side_effect_keeps_an_unused_call(library):
    @jax.jit
    def f(x):
        jax.ffi.ffi_call("count", [x], has_side_effect=True)(amount=3)
        jax.ffi.ffi_call("count", x)(amount=100)
        return x + 1

    total = ctypes.c_int64.in_dll(library, "total")
    before = total.value
    f(jnp.float32(0)).block_until_ready()
    assert total.value - before == 3


def test_a_handlers_error_arrives_with_its_text():
    with pytest.raises(JaxRuntimeError, match='No offsets for "größe"}\\n'):
        affine(X, (), '"größe"}\n').block_until_ready()


def test_a_handler_may_finish_on_another_thread():
    def later(fails):
        call = jax.ffi.ffi_call("later", np.float32(0))
        return call(options={"value": np.float32(7), "unused": "x"}, fails=fails)

    assert jax.jit(lambda: later(False) + 1)() == 8
    with pytest.raises(JaxRuntimeError, match=r"INTERNAL.*Too late"):
        later(True).block_until_ready()


def test_effects_in_a_loop_all_happen(library):
    total = ctypes.c_int64.in_dll(library, "total")
    count, before = jax.ffi.ffi_call("count", np.float32(0), has_side_effect=True), total.value
    loop = jax.jit(lambda: jax.lax.fori_loop(0, 5, lambda i, x: (count(amount=2), x + 1)[1], 0))
    assert (loop().item(), total.value - before) == (5, 10)


def test_a_handler_that_cannot_be_called():
    with pytest.raises(JaxRuntimeError, match="unsupported FFI version"):
        jax.ffi.ffi_call("from_the_future", X)(X).block_until_ready()
    with pytest.raises(JaxRuntimeError, match="No FFI handler is registered for 'absent'"):
        jax.ffi.ffi_call("absent", X)(X).block_until_ready()


def next_from(start, target="next"):
    return jax.ffi.ffi_call(target, np.float32(0), has_side_effect=True)(start=np.float32(start))


@pytest.mark.parametrize("compiler", ["javelin", "xla"])
def test_each_call_in_a_program_has_state_for_as_long_as_the_program(library, compiler):
    def live():
        jax.effects_barrier()
        jax.clear_caches()
        gc.collect()
        return ctypes.c_int64.in_dll(library, "live_counters").value

    before = live()
    with config.cpu_compiler(compiler):
        both = (
            jax.jit(lambda: jnp.stack([next_from(0), next_from(0), next_from(10)]))
            .lower()
            .compile()
        )
        assert [both().tolist() for _ in range(3)] == [[0, 0, 10], [1, 1, 11], [2, 2, 12]]
        assert live() == before + 3
        assert both().tolist() == [3, 3, 13]
        loop = jax.jit(lambda: jax.lax.scan(lambda *_: (None, next_from(5)), None, length=3)[1])
        assert loop().tolist() == [5, 6, 7]
    del both, loop
    assert live() == before


@pytest.mark.parametrize("compiler", ["javelin", "xla"])
@pytest.mark.parametrize(
    ("target", "start", "message"),
    [
        ("next", -1, "A negative start"),
        ("next_without_state", 0, "(?i)state"),
        ("next_unregistered", 0, "(?i)type"),
    ],
)
def test_state_that_cannot_be_made(compiler, target, start, message):
    for _ in range(2):
        with config.cpu_compiler(compiler), pytest.raises(JaxRuntimeError, match=message):
            next_from(start, target).block_until_ready()


@config.cpu_compiler("xla")
def test_a_refused_type_of_state_spares_other_programs(library, monkeypatch):
    def refuse(*_):
        raise JaxRuntimeError("INTERNAL: The name is taken.")

    assert next_from(4) == 4
    monkeypatch.setattr(type(jax.devices()[0].client.handle), "register_state_type", refuse)
    type_id = ctypes.c_void_p.in_dll(library, "counter_id")
    jax.ffi.register_ffi_type("twin", capsules(type_id=type_id, type_info=library.counter_info))
    with pytest.warns(UserWarning, match="state 'twin': INTERNAL: The name is taken"):
        assert jax.jit(lambda x: x + 4.25)(1) == 5.25


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="needs the stage 'execute'"):
        jax.ffi.register_ffi_target("staged", {"run": None})
    with pytest.raises(TypeError, match="'type_id' and 'type_info'"):
        jax.ffi.register_ffi_type("state", {"type_id": None})
    with pytest.raises(TypeError, match="capsule"):
        jax.ffi.register_ffi_type("state", {"type_id": 1, "type_info": 2})
    with pytest.raises(TypeError, match="An attribute"):
        jax.ffi.ffi_call("affine", X)(X, scale=jnp.ones(()))
    with pytest.raises(ValueError, match="input_layouts"):
        affine(X, input_layouts=[(0,)])
    with pytest.raises(ValueError, match="input_output_aliases"):
        affine(X, input_output_aliases={1: 0})
    with pytest.raises(ValueError, match="does not support JVP"):
        jax.jvp(affine, [X], [X])
    with pytest.raises(TypeError, match="capsule"):
        jax.ffi.register_ffi_target("python", print)


@config.cpu_compiler("javelin")  # XLA moves the call out of the loop.
def test_a_loop_without_steps_calls_nothing():
    def loop(x, count):
        return jax.lax.fori_loop(0, count, lambda _, y: y + affine(x, ()), x)

    assert_array_equal(jax.jit(loop)(X, 0), X)


def test_ffi_lowering_makes_a_handler_the_lowering_of_a_primitive():
    primitive, seen = Primitive("affine"), []
    primitive.def_abstract_eval(lambda x, **_: x)
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))

    def rule(ctx, x, *, offsets):
        seen.extend(ctx.module_context.platforms)
        by_columns = {"operand_layouts": [(0, 1)], "result_layouts": [(0, 1)]}
        call = jax.ffi.ffi_lowering("affine", backend_config={"label": "x"}, **by_columns)
        return call(ctx, x, scale=np.float32(2), offsets=np.array(offsets))

    mlir.register_lowering(primitive, rule, platform="cpu")
    mlir.register_lowering(primitive, lambda *_, **__: pytest.fail("Not for here."), platform="tpu")
    apply = functools.partial(primitive.bind, offsets=(0.0, 10.0))
    assert_array_equal(apply(X), 2 * X + [[0], [10]])
    assert_array_equal(jax.jit(lambda x: apply(x) - x)(X), X + [[0], [10]])
    assert set(seen) == {"cpu"}
