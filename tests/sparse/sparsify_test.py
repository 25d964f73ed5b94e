"""Functions of dense arrays, applied to sparse ones in every layout."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import sparse
from jax.experimental.sparse import BCOO, BCSR, sparsify
from tests.sparse.support import assert_same, layouts, untidy
from tests.support import assert_close

SHAPE = (3, 4, 2)
DENSE = np.arange(1.0, 25, dtype="float32").reshape(SHAPE)
ROWS = np.array([2, 0, 2, -1])

STAYS_SPARSE = {
    "neg": lambda x: -x,
    "abs": abs,
    "square": lambda x: x**2,
    "sign": jnp.sign,
    "positive": lambda x: x > 0,
    "relu": jax.nn.relu,
    "clip": lambda x: jnp.clip(x, -1, 2),
    "where": lambda x: jnp.where(x < 0, x, 0),
    "where_dense": lambda x: jnp.where(DENSE > 9, x, 0),
    "to_int": lambda x: (x / 2).astype(int),
    "to_bool_and_back": lambda x: x.astype(bool).astype("float32"),
    "to_complex": lambda x: x.astype("complex64").conj(),
    "times_scalar": lambda x: 2 * x,
    "times_dense": lambda x: x * DENSE,
    "times_column": lambda x: DENSE[:1, :, :1] * x,
    "times_larger": lambda x: x[:, :1] * DENSE,
    "plus_zero": lambda x: sum([x, x]),
    "transposed": lambda x: x.T,
    "first_two_swapped": lambda x: x.swapaxes(0, 1),
    "last_two_swapped": lambda x: x.swapaxes(1, 2),
    "flat": lambda x: x.ravel(),
    "regrouped": lambda x: x.reshape(2, 3, 4),
    "split_axis": lambda x: x.reshape(3, 2, 2, 1, 2),
    "new_axes": lambda x: x[None, :, None, :, :, None],
    "broadcast": lambda x: lax.broadcast_in_dim(x, (2, 3, 2, 4, 2, 2), (1, 3, 4)),
    "reversed": lambda x: x[::-1, :, ::-1],
    "sliced": lambda x: x[1:, 1::2, :1],
    "row": lambda x: x[1],
    "element": lambda x: x[2, -1, 0],
    "nothing": lambda x: lax.slice_in_dim(x, 2, 2, axis=1),
    "dynamic_slice": lambda x: lax.dynamic_slice(x, (jnp.int32(5), 1, -1), (2, 2, 1)),
    "rows": lambda x: x[ROWS],
    "columns": lambda x: x[:, ROWS.reshape(2, 2)],
    "points": lambda x: x[ROWS, ROWS[::-1], 1],
    "mask": lambda x: x[np.array([True, False, True])],
    "taken": lambda x: jnp.take(x, np.array([1, 7]), axis=1, fill_value=0),
    "windows": lambda x: jax.vmap(lambda i: lax.dynamic_slice_in_dim(x, i, 2, 1))(ROWS),
    "own_columns": lambda x: jax.vmap(lambda row, i: row[i])(x, ROWS[:3]),
    "split": lambda x: jnp.split(x, [1], axis=1)[1],
    "padded": lambda x: lax.pad(x, 0.0, [(1, 0, 0), (-1, 2, 1), (0, 0, 0)]),
    "joined_first": lambda x: jnp.concatenate([x, x[:1]]),
    "joined_last": lambda x: jnp.concatenate([x, DENSE, x], -1),
    "stacked": lambda x: jnp.stack([x, -x], 1),
    "sum_first": lambda x: x.sum(0),
    "sum_middle": lambda x: x.sum(1, keepdims=True),
    "sum_outer": lambda x: x.sum((0, 2)),
    "mean": lambda x: x.mean(1),
    "max": lambda x: x.max(2),
    "min": lambda x: x.min((0, 2)),
    "any": lambda x: x.any(1),
    "all": lambda x: x.all(2),
}


@pytest.mark.parametrize("name", STAYS_SPARSE)
def test_one_sparse_operand(name):
    function = STAYS_SPARSE[name]
    for layout in layouts(3):
        mat, dense = untidy(SHAPE, *layout)
        result, expected = sparsify(function)(mat), function(jnp.asarray(dense))
        assert isinstance(result, BCOO) and result.dtype == expected.dtype
        assert_same(result, expected)


@pytest.mark.parametrize("shape", [(3, 4, 2), (0, 4, 2), (3, 0, 2)])
def test_arrays_without_entries(shape):
    functions = ["abs", "transposed", "flat", "sliced", "sum_first", "joined_first", "reversed"]
    functions = STAYS_SPARSE if shape == SHAPE else functions
    for name in functions:
        mat, dense = untidy(shape, nse=0 if shape == SHAPE else 2)
        assert_same(sparsify(STAYS_SPARSE[name])(mat), STAYS_SPARSE[name](jnp.asarray(dense)))


def test_everything_compiles():
    mat, dense = untidy(SHAPE, 1)
    names = ["abs", "times_dense", "regrouped", "rows", "joined_last", "max"]
    results = jax.jit(sparsify(lambda x: [STAYS_SPARSE[name](x) for name in names]))(mat)
    for name, result in zip(names, results, strict=True):
        assert_same(result, STAYS_SPARSE[name](jnp.asarray(dense)))


@pytest.mark.parametrize("function", [jnp.add, jnp.subtract, jnp.multiply, jnp.maximum, jnp.less])
@pytest.mark.parametrize("other", [(3, 4), (1, 4), (4,), ()])
def test_two_sparse_operands(function, other):
    for i, layout in enumerate(layouts(2)):
        choices = layouts(len(other))
        a, x = untidy((3, 4) if i % 2 else (3, 1), *layout)
        b, y = untidy(other, *choices[(i * i + 1) % len(choices)], seed=1)
        with jax.numpy_rank_promotion("allow"):
            result = sparsify(function)(a, b)
            assert isinstance(result, BCOO)
            assert_same(result, function(x, y))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + DENSE,
        lambda x: DENSE - x,
        lambda x: x + jnp.zeros(SHAPE),
        lambda x: x.sum(),
        lambda x: x.max(),
        lambda x: sparse.todense(x) + 1,
        lambda x: x[0, 0, 0] + 1,
    ],
)
def test_dense_results(function):
    for layout in layouts(3)[::3]:
        mat, dense = untidy(SHAPE, *layout)
        result = sparsify(function)(mat)
        assert isinstance(result, jax.Array)
        assert_same(result, function(dense))


@pytest.mark.parametrize(
    "function",
    [
        jnp.cos,
        lambda x: x + 1,
        lambda x: x == 0,
        lambda x: x**0,
        lambda x: 1 / x,
        lambda x: x / x,
        lambda x: jnp.maximum(x, DENSE),
        lambda x: jnp.where(x > 0, x, 1),
        lambda x: jnp.pad(x, 1, constant_values=1),
        lambda x: jnp.take(x, ROWS, axis=0),
    ],
)
def test_what_would_be_dense_is_refused(function):
    with pytest.raises(NotImplementedError, match="would be dense"):
        sparsify(function)(untidy(SHAPE)[0])


def test_an_operation_without_a_rule_is_named():
    with pytest.raises(NotImplementedError, match="sparse rule for sort is not implemented"):
        sparsify(jnp.sort)(untidy(SHAPE)[0])


def test_layouts_and_sizes_are_those_of_jax():
    dense = np.array([[1, 0, 2, 0], [0, 0, 3, 0], [4, 5, 0, 0]], "float32")
    a, b = BCOO.fromdense(dense), BCOO.fromdense(dense, n_batch=1)
    cases = [
        (a + a, 0, 10),
        (a @ a.T, 0, 9),
        (b @ a.T, 1, 3),
        (a.sum(0, keepdims=True), 1, 5),
        (b.sum(0), 0, 6),
        (b.sum(1), 1, 2),
        (a[0], 0, 4),
        (a[0, 0], 0, 1),
        (a[None], 1, 5),
        (b[0], 0, 2),
        (b[:, 0], 1, 1),
        (a[ROWS[:2]], 1, 4),
        (a[:, ROWS[:2]], 0, 6),
        (a[ROWS[:2], ROWS[:2]], 1, 1),
        (b.reshape(3, 2, 2), 1, 2),
        (sparsify(jnp.stack)([a, a]), 1, 5),
    ]
    assert [(x.n_batch, x.nse) for x, *_ in cases] == [case[1:] for case in cases]


def test_operations_on_values_keep_the_indices():
    mat = BCOO.fromdense(untidy(SHAPE)[1], nse=9)
    for result in [mat * 2, mat / DENSE, -mat, abs(mat), mat**3, mat.astype(int)]:
        assert jax.tree.structure(result) == jax.tree.structure(mat)
        assert result.indices.tolist() == mat.indices.tolist()


def test_pytrees_and_keywords():
    mat, dense = untidy((3, 4))

    def function(pair, *, axis, other):
        return {"sum": (pair[0] * pair[1] + other).sum(axis), "dense": pair[1] + 1}

    result = sparsify(function)((mat, 2.0), axis=1, other=mat)
    assert_same(result["sum"], 3 * dense.sum(1))
    assert result["dense"] == 3


def test_compressed_rows_stay_so():
    dense = untidy((3, 4))[1]
    mat = BCSR.fromdense(dense)
    for result, expected in [(abs(mat), abs(dense)), (mat.T, dense.T), (mat + mat, 2 * dense)]:
        assert isinstance(result, BCSR)
        assert_same(result, expected)
    assert_same(mat[1], dense[1])


def test_with_tracers_dense_arguments_stay_concrete():
    mat, dense = untidy((3, 4))

    def function(x, scale):
        assert isinstance(x, sparse.SparseTracer)
        closing = jax.custom_jvp(lambda y: y * x)
        closing.defjvps(lambda t, *_: t * x)
        return jax.nn.relu(closing(scale)).T if scale > 0 else x

    assert_same(
        sparsify(function, use_tracer=True)(mat, jnp.float32(2)), np.maximum(2 * dense.T, 0)
    )


def looping(x):
    def step(carry, row):
        total, scaled = carry
        return (total + row, 2 * scaled.T.T), (row * 3, row.sum())

    return lax.scan(step, (jnp.zeros(4), x), x, reverse=True)


CONTROL = {
    "jit": lambda x: jax.jit(lambda y: (y.T, y @ jnp.ones(4)))(x),
    "checkpoint": jax.checkpoint(lambda x: abs(x).T),
    "scan": looping,
    "becomes_dense": lambda x: lax.fori_loop(0, 2, lambda _, y: y + jnp.ones((3, 4)), x),
    "while": lambda x: lax.while_loop(lambda y: abs(y).sum() < 99, lambda y: y * 2, x),
    "bounded_growth": lambda x: lax.fori_loop(0, 2, lambda _, y: jnp.maximum(y, -2 * x), x),
    "cond": lambda x: [lax.cond(flag, lambda: x + x, lambda: -x) for flag in (True, False)],
    "dense_branch": lambda x: lax.switch(0, [abs, jnp.ones_like], x),
}


@pytest.mark.parametrize("name", CONTROL)
@pytest.mark.parametrize("n_batch", [0, 1])
def test_control_flow(name, n_batch):
    mat, dense = untidy((3, 4), n_batch)
    results = jax.tree.leaves(sparsify(CONTROL[name])(mat), lambda x: isinstance(x, BCOO))
    for result, expected in zip(results, jax.tree.leaves(CONTROL[name](dense)), strict=True):
        assert_same(result, expected)


def test_a_carry_that_keeps_growing_is_refused():
    with pytest.raises(NotImplementedError, match="gains entries at every step"):
        sparsify(lambda x: lax.fori_loop(0, 3, lambda _, y: y + x, x))(untidy((3, 4))[0])


def test_custom_derivatives_are_kept():
    @jax.custom_jvp
    def rounded(x):
        return jnp.round(x / 2)

    rounded.defjvp(lambda xs, ts: (rounded(*xs), 5 * ts[0]))
    mat = BCOO.fromdense(untidy((3, 4))[1])
    gradient = sparse.grad(lambda a: sparsify(rounded)(a).sum())(mat)
    assert_close(gradient.data, np.full(mat.nse, 5, "float32"))
    gradient = sparse.grad(lambda a: sparsify(jax.nn.relu)(a + a).sum())(mat)
    assert_close(gradient.data, 2 * (mat.data > 0).astype("float32"))


def test_a_custom_vjp_runs_but_is_not_silently_dropped():
    doubled = jax.custom_vjp(lambda x: 2 * x)
    doubled.defvjp(lambda x: (2 * x, None), lambda _, g: (g,))
    mat, dense = untidy((3, 4))
    assert_same(sparsify(doubled)(mat), 2 * dense)
    with pytest.raises(NotImplementedError, match="custom_lin"):
        sparse.grad(lambda a: sparsify(doubled)(a).sum())(mat)
