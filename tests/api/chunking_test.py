"""`chunk_size`, and Jacobians that come with their values."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax.experimental import io_callback, sparse
from tests.support import assert_close, check_derivatives, each_engine, random_array


def model(params, scale=2.0):
    hidden = jnp.tanh(params["w"] @ params["x"]) * scale
    return {"hidden": hidden, "loss": jax.nn.relu(hidden).sum()}, {"note": hidden[0]}


PARAMS = {"w": random_array((3, 2)), "x": random_array((2,))}


@each_engine
@pytest.mark.parametrize("chunk_size", [1, 3, 4, 7, 100])
def test_chunks_change_no_result(run, chunk_size):
    def example(x, shared, key, *, offset):
        return x @ shared + offset, shared.sum(), jax.random.split(key), 1.0, x.argmax()

    def mapped(**options):
        function = jax.vmap(example, (1, None, 0), (-1, None, 0, 0, 0), **options)
        keys = jax.random.split(jax.random.key(0), 7)
        return run(function)(random_array((2, 7)), random_array((2, 3)), keys, offset=np.arange(7))

    got, want = mapped(chunk_size=chunk_size), mapped()
    assert_close(got, want)
    assert list(map(jax.typeof, got)) == list(map(jax.typeof, want))


def test_the_function_is_traced_once_and_plain_results_pass():
    calls = []

    def example(x):
        calls.append(x.shape)
        return 2 * x, "label"

    doubled, label = jax.vmap(example, out_axes=(0, None), chunk_size=2)(jnp.arange(5))
    assert (doubled.tolist(), label, calls) == ([0, 2, 4, 6, 8], "label", [()])


def test_other_forms_of_vmap():
    assert jax.vmap(lambda: 3, axis_size=5, chunk_size=2)().tolist() == [3] * 5
    assert jax.vmap(jnp.sin, chunk_size=2)(jnp.zeros((0, 3))).shape == (0, 3)
    assert jax.vmap(jnp.square, out_axes=None, sum_match=True, chunk_size=2)(jnp.arange(5)) == 30
    x = random_array((5, 3, 4))
    nested = jax.vmap(jax.vmap(jnp.cumsum, chunk_size=2), chunk_size=np.int64(3))
    assert_close(nested(x), x.cumsum(-1))
    stack = sparse.BCOO.fromdense(x, n_batch=1)
    assert_close(jax.vmap(lambda a: a.T * 2, chunk_size=2)(stack).todense(), 2 * x.mT)


@each_engine
def test_mapped_refs_are_written_and_shared_ones_read(run):
    def add(row, shared):
        row[...] += shared[...]

    def program(x):
        rows = jax.new_ref(x)
        jax.vmap(add, (0, None), chunk_size=2)(rows, jax.new_ref(10.0))
        return rows[...]

    assert run(program)(jnp.arange(5.0)).tolist() == [10, 11, 12, 13, 14]


@pytest.mark.usefixtures("x64")
def test_derivatives_pass_through_chunks():
    def function(x, w):
        return jax.vmap(lambda row: jnp.log(row @ w), chunk_size=2)(x)

    check_derivatives(function, [random_array(s, float, low=1) for s in [(5, 3), (3,)]], order=2)
    tripled = jax.custom_vjp(lambda x: x)
    tripled.defvjp(lambda x: (x, None), lambda _, g: (3 * g,))
    gradient = jax.grad(lambda x: jax.vmap(tripled, chunk_size=2)(x).sum())
    assert gradient(jnp.ones(3)).tolist() == [3] * 3


def test_what_chunks_would_get_wrong_is_refused():
    x, count = jnp.ones(4), jax.new_ref(0)

    def counts(x):
        count[...] += 1
        return x

    with pytest.raises(ValueError, match="only one chunk"):
        jax.vmap(lambda x: jax.lax.psum(x, "i"), axis_name="i", chunk_size=2)(x)
    for function in [counts, lambda x: io_callback(print, None)]:
        with pytest.raises(ValueError, match="repeated for each chunk"):
            jax.vmap(function, chunk_size=2)(x)
    assert count[...] == 0


@pytest.mark.parametrize("transformation", [jax.vmap, jax.jacfwd, jax.jacrev, jax.hessian])
def test_bad_chunk_sizes(transformation):
    for size, error in [(0, ValueError), (-1, ValueError), (2.0, TypeError), (True, TypeError)]:
        with pytest.raises(error, match=f"{transformation.__name__} needs .*chunk_size"):
            transformation(jnp.sin, chunk_size=size)


@pytest.mark.parametrize("transformation", [jax.jacfwd, jax.jacrev, jax.hessian])
@pytest.mark.parametrize("chunk_size", [1, 3])
def test_chunked_derivatives(transformation, chunk_size):
    got = transformation(model, (0, 1), has_aux=True, chunk_size=chunk_size)(PARAMS, 3.0)
    assert_close(got, transformation(model, (0, 1), has_aux=True)(PARAMS, 3.0))


def test_chunked_rows_by_an_integer():
    rows = jax.jacrev(jnp.multiply, (0, 1), allow_int=True, chunk_size=2)(jnp.ones(3), 2)
    assert rows[0].tolist() == (2 * np.eye(3)).tolist()
    assert (rows[1].shape, rows[1].dtype) == ((3,), jax.dtypes.float0)


def wide(x):
    """Each pass holds intermediates that are 256 times as large as `x`."""
    hidden = jnp.sin(x[:, None] * jnp.arange(256.0))
    return jnp.tanh(hidden @ jnp.cos(hidden.T @ hidden)).sum(1)


def gradient_of_vmap(function, **options):
    return jax.grad(lambda x: vmap_of_scales(function, **options)(x).sum())


def vmap_of_scales(function, **options):
    return lambda x: jax.vmap(lambda scale: function(scale * x), **options)(x)


def hessian_of_sum(function, **options):
    return jax.hessian(lambda x: function(x).sum(), **options)


@pytest.mark.parametrize(
    "transformation", [vmap_of_scales, gradient_of_vmap, jax.jacfwd, jax.jacrev, hessian_of_sum]
)
def test_memory_follows_the_chunk_size(transformation):
    def memory(chunk_size):
        function = jax.jit(transformation(wide, chunk_size=chunk_size))
        return function.lower(jnp.ones(512)).compile().memory_analysis().temp_size_in_bytes

    whole = memory(None)
    assert memory(7) < 3 * 7 / 512 * whole
    assert memory(64) < 2 * 64 / 512 * whole


@pytest.mark.parametrize("transformation", [jax.jacfwd, jax.jacrev])
def test_chunks_hold_neither_the_whole_basis_nor_a_second_jacobian(transformation):
    compiled = jax.jit(transformation(jnp.cumsum, chunk_size=7)).lower(jnp.ones(4000)).compile()
    memory = compiled.memory_analysis()
    assert memory.temp_size_in_bytes < memory.output_size_in_bytes / 50


@each_engine
@pytest.mark.parametrize("name", ["jacfwd", "jacrev"])
def test_the_value_comes_from_the_same_evaluation(run, name):
    evaluations = []

    def observed(params):
        jax.debug.callback(lambda: evaluations.append(None))
        return model(params)

    both = getattr(jax, f"value_and_{name}")
    value, jacobian = run(both(observed, has_aux=True))(PARAMS)
    jax.effects_barrier()
    assert len(evaluations) == 1
    assert_close(value, model(PARAMS))
    assert_close(jacobian, getattr(jax, name)(model, has_aux=True)(PARAMS)[0])
    z = np.complex64([1j, 2, 3])
    assert_close(run(both(jnp.square, holomorphic=True, chunk_size=2))(z), (z**2, np.diag(2 * z)))
