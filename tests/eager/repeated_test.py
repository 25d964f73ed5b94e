"""A call that comes again is recorded and then compiled, and gives the same bits throughout."""

import random
import threading
import warnings

import numpy as np
import pytest
from _javelin import native

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.base import source
from jax._src.core.primitive import REGISTRY
from jax._src.eager import fused, generated, repeated
from tests.numpy.tables import CASES
from tests.samples import SAMPLES
from tests.support import as_numpy, each_seed, random_array

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 1e-41, 3e38, 0.5]


@pytest.fixture(autouse=True)
def _hasty(monkeypatch):
    """The second call is replayed, and the third compiled. A backward pass is one call behind."""
    monkeypatch.setattr(repeated, "_CALLS_BEFORE_RECORDING", 1)
    monkeypatch.setattr(repeated, "_SECONDS_BEFORE_COMPILING", 0)
    monkeypatch.setattr(repeated, "_SECONDS_BEFORE_LOADING", 0)
    repeated.recall.__self__.cache_clear()


def library_function(function):
    """As if it were one of `jax.numpy`. Its attribute `calls` counts the runs of its Python."""

    def counted(*args, **kwargs):
        public.calls += 1
        return function(*args, **kwargs)

    counted.__module__ = "jax._src.numpy.sample"
    public = source.api_boundary(counted)
    public.calls = 0
    return public


def contents(result):
    """All that can tell two results apart, but for the bits inside a NaN."""
    leaves, structure = jax.tree.flatten(result)
    arrays = [np.atleast_1d(as_numpy(x)) for x in leaves]
    parts = [y for x in arrays for y in ((x.real, x.imag) if x.dtype.kind == "c" else (x,))]
    inexact = [jnp.issubdtype(x.dtype, jnp.floating) for x in parts]
    with np.errstate(invalid="ignore"):
        bits = [
            repr(x.astype(float).tolist()) if f else x.tolist()
            for x, f in zip(parts, inexact, strict=True)
        ]
    return structure, [jax.typeof(x) for x in leaves if isinstance(x, jax.Array)], bits


def assert_repeats(call, times=4, note=""):
    first = contents(call())
    for count in range(2, times + 1):
        assert contents(call()) == first, f"call {count} of {note}"


def assert_repeats_in_every_way(function, operands, rng, note, grad=True, vmap=True):
    assert_repeats(lambda: function(*operands), 3, note)
    varied = [i for i, x in enumerate(operands) if jnp.issubdtype(x.dtype, jnp.inexact)]

    def of_varied(*xs):
        given = dict(zip(varied, xs, strict=True))
        return jax.tree.leaves(function(*[given.get(i, x) for i, x in enumerate(operands)]))

    def pulled():
        results, pullback = jax.vjp(of_varied, *primals)
        zeros = [np.zeros(x.shape, jax.dtypes.float0) for x in results]
        pairs = zip(results, zeros, strict=True)
        return results, pullback(
            [x if jnp.issubdtype(x.dtype, jnp.inexact) else z for x, z in pairs]
        )

    def pushed():
        tangents = jax.jvp(of_varied, primals, primals)[1]
        return [x for x in tangents if x.dtype != jax.dtypes.float0]

    primals, stacks = [operands[i] for i in varied], [jnp.stack([x, x], -1) for x in operands]
    ways = [pulled, pulled, pushed] * bool(grad and varied)
    ways += [lambda: jax.vmap(function, -1)(*stacks)] * bool(vmap and operands)
    if ways:
        assert_repeats(rng.choice(ways), 4, note)


def with_special_values(x, rng):
    if not (isinstance(x, np.ndarray) and jnp.issubdtype(x.dtype, jnp.floating) and x.size):
        return x
    x = x.copy()
    with np.errstate(over="ignore"):
        x.flat[rng.choices(range(x.size), k=x.size // 2)] = rng.choices(SPECIAL, k=x.size // 2)
    return x


@each_seed(120)
def test_the_functions_of_numpy(seed):
    rng, cases = random.Random(seed), [case for case in CASES if case.jit]
    case = cases[seed * 7919 % len(cases)]
    dtype = rng.choice(case.dtypes)
    operands = list(map(jnp.asarray, case.operands(dtype, seed)))
    function, note = (lambda *xs: case.call(jnp, xs)), f"{case} for {dtype}"
    assert_repeats_in_every_way(function, operands, rng, note, case.grad, case.vmap)


@each_seed(80)
def test_the_primitives(seed):
    rng, samples = random.Random(seed), [x for x in SAMPLES if is_first_order(x)]
    sample = samples[seed * 7919 % len(samples)]
    dtype = rng.choice(sample.dtypes)
    operands = sample.arguments(dtype, seed % 2)
    if primitive_of(sample).pointwise or sample.primitive.startswith(("reduce_", "arg", "cum")):
        operands = [with_special_values(x, rng) for x in operands]
    has_derivatives = sample.differentiable and sample.forward and sample.reverse
    function, note = library_function(sample.function), f"{sample.primitive} for {dtype}"
    operands = list(map(jnp.asarray, operands))
    assert_repeats_in_every_way(function, operands, rng, note, has_derivatives, dtype != "key")


def primitive_of(sample):
    return REGISTRY[sample.primitive]


def is_first_order(sample):
    primitive = primitive_of(sample)
    return (primitive.has_eager_rule or primitive.pointwise) and sample.primitive != "rng_uniform"


def model(params, x, labels):
    for w, b in params[:-1]:
        x = jax.nn.gelu(x @ w + b)
        x = x * x + x - jnp.tanh(x).mean(0) if x[0, 0] > 0 else jax.nn.relu(x) + jnp.sin(x)
    logits = jax.nn.log_softmax(x @ params[-1][0] + params[-1][1])
    return -jnp.take_along_axis(logits, labels[:, None], -1).mean()


def arguments_of_model(rows=8, width=16, seed=0):
    params = [
        (random_array((width, width), seed=seed + i) / 4, random_array((width,))) for i in range(3)
    ]
    return jax.device_put((params, random_array((rows, width), seed=seed), np.arange(rows) % width))


@pytest.mark.parametrize("rows", [8, 600, 20_000])
def test_a_gradient_with_python_control_flow(rows, monkeypatch):
    for seed in range(2 if rows < 1000 else 1):
        args = arguments_of_model(rows, seed=seed)
        with monkeypatch.context() as patch:
            patch.setattr(native, "read_call", lambda *_: None)
            want = jax.value_and_grad(model)(*args)
        for _ in range(4):
            got = jax.value_and_grad(model)(*args)
            assert all(jax.tree.leaves(jax.tree.map(np.array_equal, got, want)))


@pytest.mark.parametrize(
    "transform",
    [
        jax.hessian,
        jax.jacfwd,
        lambda f: jax.grad(lambda x: jax.grad(f)(x).sum()),
        lambda f: jax.vmap(jax.grad(f)),
        lambda f: lambda x: jax.linearize(f, x)[1](x),
        lambda f: lambda x: jax.jit(lambda g: g(1.0))(jax.vjp(f, x)[1]),
        lambda f: lambda x: jax.linear_transpose(jax.linearize(f, x)[1], x)(1.0),
    ],
)
def test_nested_transformations(transform):
    def f(x):
        return (jnp.logaddexp(x, x * x) * jnp.cumsum(jnp.hypot(x, 2.0)).reshape(x.shape) + x).sum()

    x = jnp.asarray(random_array((3, 4)))
    assert_repeats(lambda: transform(f)(x), 5)


@pytest.mark.parametrize("shape", [(12, 10), (90, 70), (900, 700)])
@pytest.mark.parametrize(
    "function",
    [
        jax.nn.standardize,
        jax.nn.softplus,
        jnp.gradient,
        jnp.arcsinh,
        lambda x: jax.scipy.special.polygamma(1, abs(x)),
        library_function(lambda x: jnp.cos(jnp.broadcast_to(x[0, 1], x.shape)) + x),
        jax.scipy.special.gammaln,
        lambda x: abs(x) ** 1.5 + jnp.logaddexp(x, x[0]),
        lambda x: jnp.cosh(x.astype("bfloat16")),
        jnp.logaddexp2.accumulate,
        lambda x: jnp.polyval(x[0, :5], x),
        lambda x: jnp.einsum("ij,ij->i", x, x),
        lambda x: jax.scipy.stats.t.logpdf(x, 3.0),
        lambda x: jax.scipy.special.logsumexp(x, 0),
        lambda x: jnp.linalg.norm(x.T, axis=1),
        lambda x: x.at[jnp.array([1, 1, 3])].add(x[:3]),
    ],
)
def test_at_each_size(function, shape):
    x = jnp.asarray(random_array(shape))
    first = jax.tree.leaves(function(x))
    for _ in range(2):
        assert [y.tobytes() for y in jax.tree.leaves(function(x))] == [y.tobytes() for y in first]


@each_seed(6)
def test_updates_whose_windows_overlap_are_added_in_one_order(seed):
    rng = np.random.default_rng(seed)
    numbers = lax.ScatterDimensionNumbers([(0, 1), (0, 2), (1, 2)][seed % 3], (), (0, 1))
    shape = np.insert([3, 4], 2 - seed % 3, 50)
    operands = rng.normal(size=(5, 6)), rng.integers(-1, 4, (50, 2)), rng.normal(size=shape)
    operands = jax.device_put(operands)
    assert_repeats(lambda: [lax.scatter_add, lax.scatter_mul][seed % 2](*operands, numbers))


def test_new_shapes_share_the_generated_code_of_a_slow_function(monkeypatch):
    jax.clear_caches()
    plans, own_plan = [], generated.own_plan
    monkeypatch.setattr(generated, "own_plan", lambda *args: plans.append(1) or own_plan(*args))
    for rows in range(100, 600, 7):
        x = random_array((rows, 20))
        np.testing.assert_allclose(jnp.arctan2(x, x[0]), np.arctan2(x, x[0]), rtol=5e-7)
    assert len(plans) == 3


def test_python_runs_only_until_the_call_is_recorded_and_then_it_is_compiled(monkeypatch):
    plans, fused_plan = [], fused.fused_plan
    monkeypatch.setattr(fused, "fused_plan", lambda x: plans.append(fused_plan(x)) or plans[-1])
    f, x = library_function(lambda x, k: jnp.exp(x * k).sum(0) + 1), jnp.ones((3, 2))
    ways = [lambda x: f(x, 2), jax.grad(lambda x: f(x, 2)[0]), jax.vmap(lambda x: f(x, 2))]
    for way in ways:
        f.calls = 0
        plans.clear()
        assert_repeats(lambda way=way: way(x), 6)
        assert f.calls == 2
        assert plans and None not in plans


def test_options_that_are_equal_but_not_alike_are_told_apart():
    x = jnp.arange(1, 4)
    for _ in range(3):
        assert [jnp.hypot(x, x).dtype, (x @ x).dtype] == [jnp.float32, jnp.int32]
        assert [jnp.where(x > 1, x, k).dtype for k in (1, 1.0)] == [jnp.int32, jnp.float32]
        assert [float(jnp.copysign(x, zero)[0]) for zero in (0.0, -0.0)] == [1, -1]
        assert jnp.median(jnp.ones((3, 2)), (0,)).shape == (2,)
        with pytest.raises(TypeError, match="integer"):
            jnp.median(jnp.ones((3, 2)), (0.0,))
        with jax.enable_x64(True):
            assert jnp.sum(x).dtype == jnp.int64
        assert jnp.sum(x).dtype == jnp.int32


def test_values_are_looked_at_every_time():
    x = jnp.arange(3.0)
    for count in range(1, 5):
        assert jnp.repeat(x, jnp.array(count)).size == 3 * count
        assert x[x < count].size == min(count, 3)
        assert jnp.repeat(x, jnp.array([1, 1, count]), total_repeat_length=4).size == 4
        assert jnp.pad(x, np.array(count)).size == 3 + 2 * count
    with pytest.raises(ValueError, match="negative"):
        jnp.repeat(x, jnp.array([1, 1, -1]), total_repeat_length=4)


def test_mistakes_and_warnings_come_every_time():
    x = jnp.arange(3)
    for _ in range(4):
        with pytest.raises(ValueError, match="out of bounds"):
            jnp.sort(x, 1)
        with warnings.catch_warnings(record=True, action="always") as found:
            x.at[0].set(0.5)
        assert len(found) == 1


def test_the_debugging_modes_see_a_call_that_was_recorded():
    x = jnp.array([-1.0, 2.0])
    assert_repeats(lambda: jnp.log2(x))
    with jax.debug_nans(True), pytest.raises(FloatingPointError):
        jnp.log2(x)


def test_an_operand_or_a_result_may_be_deleted_before_the_backward_pass():
    for _ in range(5):
        x = jnp.array([1.0, 2.0])
        y, pullback = jax.vjp(lambda x: lax.exp(x) * x, x)
        x.delete(), y.delete()
        np.testing.assert_allclose(pullback(jnp.ones(2))[0], np.exp([1, 2]) * [2, 3], rtol=1e-6)


def test_each_result_has_memory_that_may_be_donated():
    x, bump = jnp.ones(4), jax.jit(lambda x: x + 1, donate_argnums=0)
    for _ in range(5):
        assert bump(jnp.zeros_like(x)).tolist() == [1] * 4
        assert bump(jnp.ravel(x)).tolist() == [2] * 4


@pytest.mark.parametrize(
    "make", [lambda: jnp.zeros(3), lambda: jnp.hanning(300), lambda: jnp.eye(2)]
)
def test_new_arrays_share_no_memory(make, monkeypatch):
    monkeypatch.setattr(repeated, "_SECONDS_BEFORE_COMPILING", 1)
    monkeypatch.setattr(repeated, "_SECONDS_BEFORE_LOADING", 1)
    arrays = [make() for _ in range(5)]
    assert len({x.unsafe_buffer_pointer() for x in arrays}) == 5


def test_a_file_is_read_every_time(tmp_path):
    path = str(tmp_path / "x.npy")
    for i in range(4):
        jnp.save(path, jnp.arange(3) + i)
        assert jnp.load(path)[0] == i
        assert jnp.fromfile(path, jnp.int32)[-1] == i + 2


def test_a_pullback_that_is_given_other_residuals_computes_on_those():
    x = jnp.ones(4)
    for _ in range(5):
        pullback = jax.vjp(lambda x: x * x, x)[1]
        assert pullback.replace(args_res=[3 * x])(x)[0].tolist() == [6] * 4
    with pytest.raises(TypeError, match="shapes"):
        pullback.replace(args_res=[jnp.ones(2)])(x)


def test_the_table_stays_bounded(monkeypatch):
    monkeypatch.setattr(repeated, "_MOST_ENTRIES", 16)
    x = jnp.arange(3.0)
    for i in range(200):
        assert jnp.clip(x, max=i / 100)[2] == np.float32(i / 100)
    assert len(repeated.recall.__self__._entries) <= 16


def test_threads_share_the_recordings():
    args, results = arguments_of_model(), []
    want = contents(jax.grad(model)(*args))

    def work():
        results.extend(contents(jax.grad(model)(*args)) == want for _ in range(5))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [True] * 20
