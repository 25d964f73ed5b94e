"""Sparse Jacobians and Hessians, against dense ones."""

import numpy as np
import pytest
import scipy.sparse

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.sparse.jacobians import analysis
from jax._src.sparse.jacobians.coloring import color
from jax.experimental import sparse
from jax.extend.core import Primitive
from jax.interpreters import ad, batching
from tests.support import (
    assert_close,
    check_derivatives,
    each_engine,
    each_seed,
    equations,
    random_array,
)

N = 12
MASK = random_array((N, N), bool) & random_array((N, N), bool, 1)
PLACES = np.array([3, 3, 0, 11, 7, 20])
CROSS = np.float32([[0, 1, 0], [1, -4, 1], [0, 1, 0]])


def dense(tree):
    return jax.tree.map(sparse.todense, tree, is_leaf=lambda x: isinstance(x, sparse.BCOO))


def nonzeros(function, transformation=jax.jacrev):
    """Where the Jacobian is nonzero at any of a few points."""
    points = np.stack([random_array((N,), seed=seed) for seed in range(8)])
    return (jax.jit(jax.vmap(transformation(function)))(points) != 0).any(0).reshape(-1, N)


@jax.custom_jvp
def wider_than_its_value(x):
    return jnp.round(x)


wider_than_its_value.defjvp(lambda x, t: (wider_than_its_value(*x), t[0] + jnp.roll(t[0], 2)))


@jax.custom_vjp
def reverse_only(x):
    return x


reverse_only.defvjp(lambda x: (x, x), lambda x, g: (x * jnp.roll(g, 1),))

foreign_p = Primitive("rev")  # The name of one of ours.
foreign_p.def_impl(lambda x: jnp.roll(x, 1, -1))
foreign_p.def_abstract_eval(lambda x: x)
ad.deflinear(foreign_p, lambda g: [jnp.roll(g, -1, -1)])
batching.primitive_batchers[foreign_p] = lambda xs, dims: (
    jnp.roll(jnp.moveaxis(xs[0], dims[0], 0), 1, -1),
    0,
)


def neighbors(x):
    return x + jnp.sin(jnp.roll(x, 1)) / 2


def through_a_ref(x):
    ref = jax.new_ref(x)
    lax.fori_loop(0, 3, lambda i, _: ref.__setitem__(i, ref[i] * ref[i + 5]), None)
    return ref[...]


def convolution(x):
    kernel = np.float32([[[1, 0, 2]], [[3, 0, 1]]])
    options = {"lhs_dilation": [2], "rhs_dilation": [2], "feature_group_count": 2}
    return lax.conv_general_dilated(x.reshape(1, 2, 6), kernel, [2], [(2, -1)], **options)


EXACT = {
    "elementwise": lambda x: jnp.exp(x) * x[::-1] + (x > 0) * lax.stop_gradient(x.sum()),
    "layout": lambda x: jnp.pad(jnp.concatenate(jnp.split(x.reshape(3, 4).T, 2), 1), 1)[::2],
    "reductions": lambda x: x.reshape(3, 4).mean(0) * jnp.linalg.norm(x.reshape(4, 3), axis=1),
    "running": lambda x: jnp.cumsum(x.reshape(3, 4), 1) + lax.cumsum(x.reshape(3, 4), 0, True),
    "gather": lambda x: jnp.take(x, PLACES, fill_value=0),
    "scatter": lambda x: x.at[PLACES[2:]].set(x[:4] ** 2).at[PLACES].add(x[6:]),
    "masks": lambda x: jnp.where(np.arange(N) % 3 == 0, x, x[0]) * MASK[1],
    "matrix": lambda x: jnp.tanh(MASK @ x) + x @ (MASK * jnp.tanh(lax.stop_gradient(x))),
    "batched product": lambda x: jnp.einsum(
        "bij,bj->ib", x[:8].reshape(2, 2, 2), x[8:].reshape(2, 2)
    ),
    "sparse matrix": lambda x: (
        sparse.BCOO((jnp.ones(MASK.sum()), np.argwhere(MASK)), shape=(N, N)) @ x
    ),
    "convolution": convolution,
    "stencil": lambda x: jax.scipy.signal.convolve2d(x.reshape(3, 4), CROSS, "same"),
    "windows": lambda x: lax.reduce_window(x, 0.0, lax.add, [3], [2], "SAME"),
    "solves": lambda x: jnp.linalg.inv(x.reshape(3, 2, 2)) + jnp.fft.fft(x.reshape(3, 2, 2)).real,
    "cond": lambda x: lax.cond(x[0] > 0, neighbors, jnp.flip, x),
    "known cond": lambda x: lax.switch(1, [jnp.cumsum, neighbors], x),
    "steps": lambda x: lax.fori_loop(0, 3, lambda i, y: neighbors(y).at[i].set(x[-i]), x),
    "scan": lambda x: lax.scan(lambda c, y: (y, c * y), 1.0, x, reverse=True)[1],
    "recurrence": lambda x: lax.scan(lambda c, y: (jnp.sin(c[::-1]) + y, c), x[:2], x[2:])[1],
    "squared matrix": lambda x: jnp.matmul(MASK * 0.5, MASK.T * 0.5) @ x,
    "grid": lambda x: jnp.where(jnp.sqrt(jnp.linspace(-1, 1, N) ** 2) < 0.5, x, x[0]),
    "map": lambda x: lax.map(lambda row: row * row[0] * x[1], x.reshape(4, 3)),
    "while": lambda x: lax.while_loop(lambda y: y.sum() < 60, lambda y: y * 1.1 + 3, x),
    "calls": jax.jit(jax.checkpoint(neighbors)),
    "ref": through_a_ref,
    "custom_jvp": wider_than_its_value,
    "custom_vjp": lambda x: lax.fori_loop(
        0, 2, lambda i, y: reverse_only(y).at[i].mul(x[5], unique_indices=True), x
    ),
    "constant": lambda x: jnp.ones(3),
}
BOUNDED = {
    "traced gather": lambda x: x.reshape(3, 4)[:, x[:4].argmax()],
    "traced take": lambda x: jnp.take_along_axis(x.reshape(3, 4), (x[:3, None] > 0) * 2, 1),
    "traced scatter": lambda x: jnp.zeros((3, 4)).at[:, (x[:2] > 0) * 3].set(x[:6].reshape(3, 2)),
    "traced update": lambda x: lax.dynamic_update_slice(
        x.reshape(3, 4), x[None, :4], (x[:3].argmax(), 0)
    ),
    "sort": lambda x: jnp.sort(x.reshape(3, 4)),
    "maximum": lambda x: x.reshape(3, 4).max(1),
    "spreading while": lambda x: lax.while_loop(
        lambda s: s[0] < 11, lambda s: (s[0] + 1, neighbors(s[1])), (0, x[:11])
    )[1],
}
DENSE = {
    "foreign": foreign_p.bind,
    "iterative solver": lambda x: jax.scipy.sparse.linalg.cg(lambda v: 3 * v + v[::-1], x)[0],
    "filter": lambda x: jnp.convolve(x[:8], x[8:]),
}


@pytest.mark.parametrize("name", [*EXACT, *BOUNDED, *DENSE])
def test_found_patterns(name):
    function, x = (EXACT | BOUNDED | DENSE)[name], jnp.asarray(random_array((N,), seed=9))
    pattern, true = sparse.jacobian_sparsity(function)(jnp.zeros(N)).toarray(), nonzeros(function)
    assert (pattern >= true).all()
    assert (pattern == true).all() or (name not in EXACT and (name in DENSE or not pattern.all()))
    assert_close(sparse.sparse_jacobian(function)(x).todense(), jax.jacrev(function)(x), 1e-4)


@pytest.mark.parametrize("name", ["steps", "scan", "recurrence", "map", "ref", "custom_vjp"])
def test_scans_that_are_too_long_to_follow(name, monkeypatch):
    monkeypatch.setattr(analysis, "_MOST_EQUATIONS", 0)
    pattern, true = (
        sparse.jacobian_sparsity(EXACT[name])(jnp.zeros(N)).toarray(),
        nonzeros(EXACT[name]),
    )
    assert (pattern >= true).all()
    assert name not in ("map", "scan") or (pattern == true).all()


@each_seed(12)
def test_random_compositions_are_never_too_sparse(seed, monkeypatch):
    rng, parts = np.random.default_rng(seed), EXACT | BOUNDED
    chosen = [parts[name] for name in rng.choice(sorted(parts.keys() - {"while"}), 3)]
    monkeypatch.setattr(analysis, "_MOST_EQUATIONS", rng.choice([0, 10_000]))

    def function(x):
        for part in chosen:
            x = jnp.sin(jnp.resize(part(x), N)) + np.linspace(-1, 1, N)
        return x

    assert (sparse.jacobian_sparsity(function)(jnp.zeros(N)).toarray() >= nonzeros(function)).all()


def test_a_pattern_holds_for_other_floats_and_traced_indices():
    def function(x, strength, indices):
        return x + strength * x[indices]

    find, shift = sparse.jacobian_sparsity(function), np.roll(np.arange(4), 1)
    for strength in (0.0, np.zeros(4), jnp.zeros(4)):
        assert find(jnp.ones(4), strength, shift).nnz == 8
    jacobian = jax.jit(sparse.sparse_jacobian(function))(jnp.ones(4), 2.0, shift)
    assert_close(jacobian.todense(), np.eye(4) + 2 * np.eye(4)[shift])


def test_a_mask_that_depends_on_a_last_bit_counts_as_unknown():
    def function(x):
        return jnp.where(jnp.sin(jnp.arange(4.0)) > 0.9092974, x, x[::-1])

    assert sparse.jacobian_sparsity(function)(jnp.ones(4)).nnz == 8


def test_finding_a_pattern_runs_no_effect_and_no_endless_loop():
    def function(x):
        jax.debug.callback(pytest.fail, "It ran.")
        return lax.cond(x[0] > 0, lambda: x * lax.while_loop(lambda y: y > 0, abs, 1.0), lambda: x)

    assert sparse.jacobian_sparsity(function)(jnp.ones(3)).nnz == 3


@each_engine
@pytest.mark.parametrize("mode", ["auto", "fwd", "rev"])
def test_pytrees(run, mode):
    def function(params, scale):
        u = params["u"]
        return {"sum": (u**2).sum() * scale, "edges": u[1:] * u[:-1] * params["k"]}, u[0]

    args = {"u": random_array((6, 2)), "k": 2.0, "none": np.zeros(0)}, np.float32(3)
    both = sparse.value_and_sparse_jacobian(function, (0, 1), True, mode=mode, chunk_size=2)
    value, jacobian = run(both)(*args)
    assert_close(value, function(*args))
    assert_close(dense(jacobian), jax.jacfwd(function, (0, 1), True)(*args)[0])
    assert jacobian["edges"][0]["u"].nse == 20


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        scipy.sparse.csc_matrix,
        sparse.BCOO.fromdense,
        lambda m: sparse.BCOO.fromdense(m, n_batch=1),
    ],
)
def test_given_patterns(form):
    def function(x):
        return jnp.tanh(MASK @ x) if x[0] < 5 else x  # Nothing is traced.

    x, given = jnp.asarray(random_array((N,))), form(MASK)
    jacobian = sparse.sparse_jacobian(function, sparsity=given)(x)
    assert jacobian.nse == MASK.sum()
    assert_close(jacobian.todense(), jax.jacfwd(function)(x))
    compiled = jax.jit(sparse.sparse_jacobian(lambda x: jnp.tanh(MASK @ x), sparsity=given))
    assert_close(compiled(x).todense(), jacobian.todense())


def masked_energy(x):
    return (MASK * jnp.exp(-((x[:, None] - x) ** 2))).sum()


def hierarchical(x):
    return ((x[1:] - x[0]) ** 2 * jnp.exp(x[0])).sum()


@pytest.mark.parametrize("function", [masked_energy, hierarchical])
def test_hessians(function):
    x = random_array((N,))
    pattern = sparse.hessian_sparsity(function)(x)
    assert (pattern.toarray() == nonzeros(function, jax.hessian)).all()
    for sparsity in (None, scipy.sparse.triu(pattern)):
        hessian = jax.jit(sparse.sparse_hessian(function, sparsity=sparsity))(x)
        assert_close(hessian.todense(), jax.hessian(function)(x))


def test_under_vmap_and_grad_and_of_complex_functions():
    xs = random_array((3, N))
    stack = jax.vmap(sparse.sparse_jacobian(neighbors))(xs)
    assert_close(stack.todense(), jax.vmap(jax.jacfwd(neighbors))(xs))
    z = random_array((N,), "complex64")
    got = sparse.sparse_jacobian(neighbors, holomorphic=True, mode="rev")(z)
    assert_close(got.todense(), jax.jacfwd(neighbors, holomorphic=True)(z))
    with jax.enable_x64(True):
        check_derivatives(
            lambda x: sparse.sparse_hessian(hierarchical)(x).data, [np.float64(xs[0])]
        )


@each_seed(20)
def test_colorings_keep_entries_apart(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(0, 40, 2)) < rng.choice([0, 0.05, 0.2, 0.9])
    mask[: seed % 3], mask[:, : seed % 2] = True, True
    matrix = mask * rng.integers(1, 1000, mask.shape)
    for mode in ("auto", "fwd", "rev"):
        coloring = color(scipy.sparse.csr_array(mask), mode)
        forward = [matrix @ (coloring.column_colors == i) for i in range(coloring.forward_passes)]
        reverse = [(coloring.row_colors == i) @ matrix for i in range(coloring.reverse_passes)]
        compressed = np.concatenate([[], *forward, *reverse])
        assert compressed[coloring.places(*mask.nonzero())].tolist() == matrix[mask].tolist()


def test_a_dense_row_and_column_cost_one_pass_each():
    coloring = color(sparse.hessian_sparsity(hierarchical)(jnp.ones(5000)), "auto")
    assert (coloring.forward_passes, coloring.reverse_passes) == (2, 1)


def five_point(u):
    padded = jnp.pad(u, 1)
    return padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2] - u**4


def test_a_stencil_with_a_million_unknowns():
    u = jnp.asarray(random_array((1000, 1000)))
    traced = jax.jit(sparse.sparse_jacobian(five_point)).trace(u)
    padded = [eqn.outvars[0].aval for eqn in equations(traced.jaxpr) if eqn.primitive.name == "pad"]
    passes = sum(aval.size // 1002**2 for aval in padded) - 1  # One is for the value.
    compiled = traced.lower().compile()
    jacobian = compiled(u)
    assert jacobian.nse == 5 * 1000**2 - 4 * 1000
    assert 5 <= passes < 10
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * jacobian.data.nbytes
    rows, columns = np.asarray(jacobian.indices).T.reshape(2, 2, -1)
    want = np.where((rows == columns).all(0), -4 * np.asarray(u)[*rows] ** 3, 1)
    assert (abs(rows - columns).sum(0) <= 1).all() and np.allclose(jacobian.data, want)


def test_mistakes():
    x = jnp.ones(3)
    with pytest.raises(MemoryError, match="pass its pattern"):
        sparse.jacobian_sparsity(lambda x: x - x.mean())(jnp.ones(10**5))
    with pytest.raises(ValueError, match=r"must have the shape \(3, 3\)"):
        sparse.sparse_jacobian(jnp.sin, sparsity=np.eye(2))(x)
    with pytest.raises(jax.errors.ConcretizationTypeError, match="`sparsity`"):
        jax.jit(lambda mask: sparse.sparse_jacobian(jnp.sin, sparsity=mask)(x))(np.eye(3))
    with pytest.raises(ValueError, match="mode"):
        sparse.sparse_jacobian(jnp.sin, mode="both")
    with pytest.raises(TypeError, match="real-valued inputs"):
        sparse.sparse_jacobian(jnp.sin)(jnp.arange(3))
