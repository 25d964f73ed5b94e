import concurrent.futures
import dataclasses
import functools
import gc
import inspect
import pickle
import sys
import types
import weakref

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.options import config
from tests.support import assert_close, compilations


@pytest.fixture(params=[True, False], ids=["native", "python"])
def either_path(request):
    with config.fast_paths(request.param):
        yield


def counted(function, **options):
    """The jitted function, and a list that grows whenever it is traced."""
    traces = []
    return jax.jit(
        lambda *args, **kwargs: traces.append(None) or function(*args, **kwargs), **options
    ), traces


def test_traces_once_for_each_signature(either_path):
    function, traces = counted(lambda x: jax.tree.map(jnp.negative, x))
    inputs = [
        1.0,
        1,
        np.float32(1),
        jnp.ones(2),
        jnp.ones(3),
        jnp.ones(3, int),
        [1.0],
        (1.0,),
        {"a": 1.0},
        {"b": 1.0},
        None,
    ]
    for x in inputs * 2:
        assert_close(function(x), jax.tree.map(np.negative, x))
    function(np.ones(2))
    assert len(traces) == len(inputs)
    with jax.enable_x64(True):
        assert function(1.0).dtype == np.float64
    with jax.log_compiles():
        function(1.0)
    assert len(traces) == len(inputs) + 1


def test_a_cache_hit_runs_no_python():
    ref = jax.new_ref(0.0)
    function = jax.jit(
        lambda tree, n, scale: (jax.ref.set(ref, (), scale), tree["x"] * n), static_argnums=1
    )
    args, calls = ({"x": jnp.ones(3), "y": (np.ones(2), 1)}, 2), []
    function(*args, scale=1.0)
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_code) if event == "call" else None)
    try:
        _, result = function(*args, scale=5.0)
    finally:
        sys.setprofile(None)
    assert (calls, result.tolist(), ref[...]) == ([], [2, 2, 2], 5)


def test_static_arguments(either_path):
    function = jax.jit(lambda x, n, *, name="": x * n + len(name), static_argnames=["n", "name"])
    assert function(2, 3) == function(2, n=3) == function(n=3, x=2) == 6
    assert function(2, 3, name="ab") == 8
    assert [function(2, n).dtype for n in (1, 1.0, True)] == [np.int32, np.float32, np.int32]
    assert jax.jit(lambda *xs: xs[0] * len(xs[-1]), static_argnums=-1)(2, "abc") == 6
    with pytest.raises(ValueError, match="Non-hashable static"):
        function(2, [3])


@pytest.mark.parametrize(
    "options",
    [
        {"static_argnums": 2},
        {"static_argnames": "z"},
        {"static_argnums": 0, "donate_argnames": "x"},
    ],
)
def test_options_are_checked_against_the_signature(options):
    with pytest.raises(ValueError, match=r"static"):
        jax.jit(lambda x, y: x, **options)


def test_donation_reuses_memory_and_deletes_the_argument(either_path):
    step = jax.jit(lambda state, x: {"w": state["w"] + x}, donate_argnames="state")
    first = {"w": jnp.zeros(1000)}
    second = step(first, 1.0)
    address = second["w"].unsafe_buffer_pointer()
    third = step(state=second, x=1.0)
    assert first["w"].is_deleted() and second["w"].is_deleted()
    assert (third["w"].unsafe_buffer_pointer(), third["w"][0]) == (address, 2)
    for use in (
        lambda: step(second, 1.0),
        lambda: second["w"] + 1,
        lambda: np.asarray(second["w"]),
    ):
        with pytest.raises(RuntimeError, match="has been deleted"):
            use()


@pytest.mark.parametrize(
    "hold", [np.asarray, jnp.array, jax.device_put, lambda x: x.reshape(10, 100)]
)
def test_donation_never_overwrites_memory_that_others_see(hold):
    x = jax.jit(lambda: jnp.ones(1000))()
    held = hold(x)
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(x)[0] == 2
    assert (np.asarray(held) == 1).all()


def test_donation_edge_cases():
    add = jax.jit(lambda x, y: x + y[::-1], donate_argnums=0)
    source, x = np.ones(100, np.float32), jax.jit(lambda: jnp.arange(100.0))()
    assert (add(source, source) == 2).all() and (source == 1).all()
    assert (add(x, x) == 99).all()
    with pytest.warns(UserWarning, match=r"not usable: float32\[3\]"):
        jax.jit(jnp.sum, donate_argnums=0)(kept := jnp.ones(3))
    assert not kept.is_deleted()


@config.cpu_compiler("xla")
def test_dispatch_to_xla_is_asynchronous():
    slow = jax.jit(lambda x, n: lax.fori_loop(0, n, lambda _, x: jnp.tanh(x @ x), x))
    x = jnp.eye(256)
    slow(x, 1).block_until_ready()
    result = slow(x, 1000)
    assert not result.is_ready()
    assert result.block_until_ready().is_ready()


def test_ahead_of_time():
    function = jax.jit(lambda x, n, scale: {"y": (x @ x) * n * scale}, static_argnums=1)
    lowered = function.lower(jax.ShapeDtypeStruct((2, 2), "float32"), 3, scale=1.0)
    compiled = lowered.compile()
    assert "stablehlo.dot_general" in lowered.as_text()
    assert lowered.out_info == {"y": jax.ShapeDtypeStruct((2, 2), "float32")}
    assert compiled(np.eye(2), scale=2.0)["y"].tolist() == [[6, 0], [0, 6]]
    assert compiled.cost_analysis()["flops"] > 0
    assert compiled.memory_analysis().argument_size_in_bytes == 20
    with pytest.raises(TypeError, match=r"was float32\[2,2\], and is int32\[2,2\]"):
        compiled(np.eye(2, dtype=int), scale=2.0)
    with pytest.raises(TypeError, match="Static arguments must be left out"):
        compiled(np.eye(2), 3, scale=2.0)
    with pytest.raises(TypeError, match="cannot be transformed"):
        jax.vmap(lambda x: compiled(x, scale=2.0))(np.ones((1, 2, 2)))


def test_constants_are_snapshots_and_large_ones_stay_out_of_the_text():
    table, kept = np.arange(100_000, dtype=np.float32), jnp.ones(2)
    function = jax.jit(lambda i: jnp.asarray(table)[i] + kept)
    assert len(function.lower(0).as_text()) < 3000
    table[:] = 0
    kept.delete()
    assert function(7).tolist() == [8, 8]


@pytest.mark.parametrize(
    "dtype", ["bool", "int4", "uint32", "float8_e4m3fn", "bfloat16", "float32", "complex64"]
)
def test_constants_are_exact(dtype):
    values = np.array([0, 1, 1 / 3, 3.9]).astype(dtype)
    got = jax.jit(lambda: (jnp.asarray(values), *map(jnp.asarray, values)))()
    assert [np.asarray(x).tobytes() for x in got] == [x.tobytes() for x in (values, *values)]


def test_functions_without_inputs_or_outputs(either_path):
    assert jax.jit(lambda: None)() is None
    assert jax.jit(lambda x: ())(1.0) == ()
    assert jax.jit(lambda x, unused: (x, x, 3), keep_unused=True)(1.0, 2.0) == (1, 1, 3)
    assert jax.jit(lambda x: x + 1)(jnp.zeros((0, 2))).shape == (0, 2)


def test_names_stay_text():
    def function(x):
        return x + 1

    function.__name__ = 'a "b"\n} ü'
    assert jax.jit(function)(1) == 2


def test_a_new_wrapper_of_the_same_function_compiles_nothing():
    def function(x):
        return x * 1.25

    jax.jit(function)(1.0)
    with compilations() as compiled:
        jax.jit(function)(1.0)
    assert compiled == []


def test_clearing_caches():
    function, traces = counted(jnp.sin)
    for clear in (function.clear_cache, jax.clear_caches, lambda: None):
        function(1.0)
        clear()
    assert len(traces) == 3


def test_discarded_functions_are_freed():
    @dataclasses.dataclass
    class Model:
        weight: jax.Array

        def __call__(self, x):
            return x @ self.weight

    model = Model(jnp.ones((100, 100)))
    model.compiled = jax.jit(model)
    jax.grad(lambda x, model=model: model.compiled(x).sum())(jnp.ones(100))
    model.compiled(jnp.ones(100))
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


@jax.jit
def decorated(x):
    """Its docstring."""
    return x + 1


def test_behaves_as_a_function():
    class Counter:
        @jax.jit(static_argnums=0)
        def plus(self, x):
            return x + 2

    assert Counter().plus(1) == 3
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "Its docstring.")
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    assert pickle.loads(pickle.dumps(jax.jit(jnp.negative)))(1) == -1


def test_inline_and_disable():
    assert [e.primitive.name for e in jax.make_jaxpr(jax.jit(jnp.sin, inline=True))(1.0).eqns] == [
        "sin"
    ]
    with jax.disable_jit():
        assert jax.jit(lambda x: 1 if x > 0 else 2)(jnp.ones(())) == 1


def test_threads_keep_their_own_traces_and_options():
    function = jax.jit(jax.grad(lambda x: (x**2).sum()))

    def work(number):
        with jax.enable_x64(number % 2 == 1):
            results = [function(jnp.full(size, float(number), float)) for size in [1, 2, 3] * 20]
            return {(x.dtype.name, float(x[0])) for x in results}

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [
            {(f"float{32 << n % 2}", 2.0 * n)} for n in range(4)
        ]


def test_a_jitted_function_has_the_signature_of_its_function():
    specification = inspect.getfullargspec(jax.jit(lambda x, y=1: x))
    assert (specification.args, specification.defaults) == (["x", "y"], (1,))


def test_hlo_is_the_program_before_xla_optimizes_it():
    lowered = jax.jit(lambda x: jnp.sin(x / 2).sum(0)).lower(jnp.ones((2, 3)))
    module = lowered.compiler_ir("hlo")
    assert lowered.as_text("hlo") == module.as_hlo_text()
    assert all(x in module.as_hlo_text() for x in ("ENTRY", "divide(", "dimensions={0}"))
    assert module.as_hlo_dot_graph().startswith("digraph")
    assert module.name() == "jit__lambda_" and b"sine" in module.as_serialized_hlo_module_proto()
    with pytest.raises(ValueError, match="dialects are"):
        lowered.as_text("mhlo")


@pytest.mark.parametrize("name", ["layer", 'a") loc("b\n\\ 層'])
def test_named_scopes_label_the_operations(name):
    def f(x):
        with jax.named_scope(name):
            y = jax.lax.map(jax.named_call(jnp.sin, name="inner"), x)
        return jnp.cos(y)

    x = jnp.arange(3.0)
    lowered = jax.jit(f).lower(x)
    lines = lowered.as_text(debug_info=True).splitlines()
    assert [line.endswith('/inner/sin")') for line in lines if "stablehlo.sine" in line] == [True]
    assert ["loc(" in line for line in lines if "stablehlo.cosine" in line] == [False]
    assert "loc(" not in lowered.as_text()
    assert name != "layer" or "layer/inner/sin" in lowered.compile().as_text()
    np.testing.assert_allclose(lowered.compile()(x), np.cos(np.sin(x)), rtol=1e-6)


def test_eval_shape_of_a_jitted_function_knows_its_static_arguments():
    assert jax.eval_shape(jax.jit(jnp.zeros, static_argnums=0), 3).shape == (3,)


@pytest.mark.parametrize("make", [jnp.array, jnp.float32, jnp.ones_like, lambda x: jnp.full((), x)])
def test_a_closure_has_the_same_constants_over_a_fresh_scalar_as_over_a_traced_one(make):
    def closure(scale):
        return jax.make_jaxpr(lambda x: lax.fori_loop(0, 2, lambda _, y: y * scale + 1, x))(
            np.float32(2)
        )

    @jax.jit
    def exchanged(scale):
        fresh, traced = closure(make(1.0)), closure(scale)
        return jax.core.eval_jaxpr(fresh.jaxpr, traced.consts, np.float32(2))[0]

    assert exchanged(np.float32(3)) == (2 * 3 + 1) * 3 + 1


def test_reshaping_a_numpy_array_leaves_its_values_known():
    columns = jax.jit(lambda: jnp.ones(jnp.reshape(np.arange(6), (2, -1), "F")[0].tolist()[1:]))
    assert columns().shape == (2, 4)


def test_a_negative_static_position_counts_from_the_last_parameter(either_path):
    scaled = jax.jit(lambda x, text="ab": x * len(text), static_argnums=-1)
    x = jnp.int32(5)
    assert (scaled(x), scaled(x, "abc"), scaled(x, text="a")) == (10, 15, 5)
    assert jax.jit(lambda x, *rest: x * len(rest[-1]), static_argnums=-1)(x, x, "abc") == 15


def test_a_position_among_the_static_names_is_refused():
    with pytest.raises(TypeError, match="Use static_argnums"):
        jax.jit(lambda **kwargs: 0, static_argnames=[0])


def test_anything_with_a_shape_and_a_dtype_can_be_lowered():
    x, double = jnp.arange(3.0), jax.jit(lambda x: 2 * x)
    for description in [jax.typeof(x), types.SimpleNamespace(shape=(3,), dtype=x.dtype)]:
        assert_close(double.lower(description).compile()(x), 2 * x)
        assert jax.eval_shape(double, description).shape == (3,)


@pytest.mark.parametrize(
    "transform", [jax.jit, jax.grad, jax.vmap, jax.pmap, jax.checkpoint, jax.custom_jvp]
)
def test_a_transformed_function_keeps_its_name_and_attributes(transform):
    def tagged(x):
        return x

    tagged.tag = "kept"
    assert transform(tagged).tag == "kept"
    assert transform(functools.partial(tagged)).__name__ == "tagged"


def test_device_get_passes_tracers_on():
    assert jax.jit(jax.device_get)(2) == 2


def test_device_put_may_donate_an_array_that_it_gets_twice():
    x = jnp.arange(2.0)
    assert_close(jax.device_put([x, x], donate=True), [np.arange(2.0)] * 2)
    assert x.is_deleted()


def test_other_transformations_do_not_take_the_stale_trace_of_jit():
    scale, x = 1.0, jnp.float32(1)

    def scaled(x):
        return scale * x

    assert jax.jit(scaled)(x) == jax.linear_transpose(scaled, x)(x)[0] == 1
    scale = 2.0
    assert jax.checkpoint(scaled)(x) == lax.cond(True, scaled, scaled, x) == 2
    assert jax.linear_transpose(scaled, x)(x)[0] == 2


def test_a_function_with_a_stated_signature_keeps_it():
    def f(*args):
        return args[0]

    f.__signature__ = inspect.signature(lambda x: x)
    assert inspect.signature(jax.jit(f)) == f.__signature__
    assert jax.jit(f)(2) == 2
