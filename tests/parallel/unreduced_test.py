"""Arrays whose devices hold the terms of a sum, and those whose gradients are such."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp
from jax import NamedSharding, P, lax
from jax.sharding import AxisType, UnreducedKind
from tests.parallel.support import counting, mesh_of, put
from tests.support import assert_close, random_array

X, W = counting(4, 4), counting(4, 4) - 5
TERMS, REDUCED = P(unreduced={"y"}), P(reduced={"y"})


@pytest.fixture(autouse=True)
def mesh():
    with jax.set_mesh(mesh := mesh_of(AxisType.Explicit, x=2, y=2)):
        yield mesh


def parts(x):
    return np.array([shard.data for shard in x.addressable_shards])


def collectives(f, *args):
    text = jax.jit(f).lower(*args).compile({"xla_cpu_enable_fast_math": False}).as_text()
    names = "all-reduce all-gather all-to-all reduce-scatter collective-permute"
    return [name for name in names.split() if name in text]


def product(x, w):
    return jnp.dot(x, w, out_sharding=TERMS)


@pytest.fixture
def factors(mesh):
    return put(X, mesh, None, "y"), put(W, mesh, "y")


def test_specs(mesh):
    spec = P("x", unreduced={"y"})
    assert (spec == P("x"), spec.to_ct_spec()) == (False, P("x", reduced={"y"}))
    assert pickle.loads(pickle.dumps(spec)) == spec
    assert not NamedSharding(mesh, TERMS).is_fully_replicated
    for bad in (
        lambda: P("x", unreduced={"x"}),
        lambda: P(unreduced={"x"}, reduced={"x"}),
        lambda: NamedSharding(mesh_of(y=2), TERMS),
        lambda: [*spec],
    ):
        with pytest.raises(ValueError, match="reduced"):
            bad()


def test_a_product_leaves_each_device_its_term(factors):
    terms = jax.jit(product)(*factors)
    assert (str(jax.typeof(terms)), collectives(product, *factors)) == ("float32[4,4]{U:y}", [])
    assert_array_equal(parts(terms), [X[:, :2] @ W[:2], X[:, 2:] @ W[2:]] * 2)
    for result in (
        jax.reshard(terms, P("y")),
        jax.jit(lambda u: jax.reshard(u, P()))(terms),
        terms,
    ):
        assert_array_equal(result, X @ W)
    assert_array_equal(product(*factors), X @ W)
    assert_array_equal(jax.jit(lambda: jax.reshard(terms + terms, P()))(), 2 * X @ W)


def test_reductions_leave_each_device_its_part(mesh):
    x, greatest = (
        put(X, mesh, ("x", "y")),
        P(unreduced={"x", "y"}, unreduced_kind=UnreducedKind.max),
    )
    sums = jax.jit(lambda x: jnp.sum(x, 0, out_sharding=TERMS))(x)
    assert_array_equal(parts(sums), [X[0] + X[2], X[1] + X[3]] * 2)
    maxima = jax.jit(lambda x: lax.reduce_max(x, (0,), out_sharding=greatest))(x)
    assert_array_equal(parts(maxima), X)
    assert_array_equal(jax.jit(lambda m: jax.reshard(m[::-1], P()))(maxima), X[3, ::-1])


def test_an_ordinary_array_becomes_terms(mesh):
    assert parts(jax.device_put(np.arange(1, 3), TERMS)).tolist() == [[1, 2], [0, 0]] * 2
    assert (
        parts(jax.reshard(put(np.arange(1, 3), mesh, "y"), TERMS)).tolist() == [[1, 0], [0, 2]] * 2
    )


LINEAR = {
    "arithmetic": lambda u: (u + u - (-u) * 3) / 2,
    "layout": lambda u: jnp.concatenate([u.T, u[::-1]]).reshape(2, 16)[:, 1::2],
    "sums": lambda u: u.astype("float16").cumsum(0).astype("float32").mean(1).sum(),
    "fillers": lambda u: jnp.pad(u, 1, constant_values=7)[np.array([0, 3])].at[0].set(2),
    "loop": lambda u: lax.scan(lambda c, row: (c + row, c), jnp.zeros_like(u[0]), u),
    "branch": lambda u: lax.cond(jnp.ones(()) > 0, jnp.negative, jax.checkpoint(jnp.flip), u),
    "while": lambda u: lax.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, 2 * s[1]), (0, u))[
        1
    ],
    "mapped": jax.vmap(lambda row: row[1:] - row[:-1], 1),
}


@pytest.mark.parametrize("name", LINEAR)
def test_linear_operations_need_no_communication(factors, name):
    terms, f = jax.jit(product)(*factors), jax.jit(LINEAR[name])
    results = f(terms)
    assert all(x.sharding.spec.unreduced == {"y"} for x in jax.tree.leaves(results))
    assert_close(jax.tree.map(np.asarray, results), f(X @ W), 1e-6)
    assert collectives(f, terms) == []


@pytest.mark.parametrize(
    "f",
    [
        jnp.sin,
        jnp.max,
        jnp.sort,
        lambda u: u * u,
        lambda u: u + 1,
        lambda u: 1 / u,
        lambda u: u.astype(int),
    ],
)
def test_what_is_not_linear_is_refused(f):
    with pytest.raises(TypeError, match="unreduced"):
        jax.eval_shape(f, jax.ShapeDtypeStruct((4,), "float32", sharding=TERMS))


def test_only_what_cuts_the_sum_can_be_unreduced(mesh):
    with pytest.raises(TypeError, match="only along the mesh axes that cut"):
        jax.eval_shape(product, put(X, mesh, None, "y"), put(W, mesh))


@pytest.mark.parametrize("seed", range(4))
def test_any_chain_of_reshardings_keeps_values_and_gradients(seed):
    rng = np.random.default_rng(seed)

    def random_spec():
        roles = dict(zip("xy", rng.integers(0, 5, 2), strict=True))
        first, second, unreduced, reduced = ([n for n in "xy" if roles[n] == i] for i in range(4))
        return P(first, second, unreduced={*unreduced}, reduced={*reduced})

    specs = [random_spec() for _ in range(5)]

    def chain(x):
        for spec in specs[1:]:
            x = jax.reshard(2 * x, spec).T
        return x

    @jax.jit
    def run(x):
        return chain(x), jax.grad(lambda x: (jax.reshard(chain(x), P()) * W).sum())(x)

    result, gradient = run(jax.reshard(X, specs[0]))
    assert_array_equal(result, 16 * X)
    assert_array_equal(gradient, 16 * W)
    assert gradient.sharding.spec == specs[0].to_ct_spec()


def layers(weights, x):
    w, b = weights

    def layer(x, w):
        return jnp.tanh(x @ w.T + b[1:]), None

    return (lax.scan(layer, x, jax.nn.relu(w) * 0.5)[0] @ w[0]).sum()


def test_gradients_by_reduced_weights_accumulate_without_communication(mesh):
    weights, x = (
        (random_array((2, 4, 4), seed=1), random_array((5,), seed=2)),
        random_array((3, 4, 4)),
    )

    def accumulate(weights, batches):
        zeros = jax.grad(lambda weights: 0.0)(weights)

        def step(total, x):
            return jax.tree.map(jnp.add, total, jax.grad(layers)(weights, x)), None

        return lax.scan(step, zeros, batches)[0]

    operands = jax.reshard(weights, REDUCED), put(x, mesh, None, "y")
    gradients = jax.jit(accumulate)(*operands)
    assert [str(jax.typeof(g)) for g in gradients] == ["float32[2,4,4]{U:y}", "float32[5]{U:y}"]
    assert_close(jax.reshard(gradients, P()), jax.jit(accumulate)(weights, x), 1e-4)
    assert collectives(accumulate, *operands) == []


def test_the_gradient_by_terms_is_reduced(factors):
    def loss(u):
        return (jax.reshard(2 * u, P()) ** 2).sum()

    gradient = jax.jit(jax.grad(loss))(jax.jit(product)(*factors))
    assert str(jax.typeof(gradient)) == "float32[4,4]{R:y}"
    assert_array_equal(gradient, 8 * X @ W)
    assert_array_equal(
        jax.jit(jax.grad(lambda x, w: loss(product(x, w))))(*factors), 8 * X @ W @ W.T
    )


@pytest.mark.parametrize("check_vma", [True, False])
def test_shard_map_gives_and_takes_terms(factors, check_vma):
    @jax.shard_map(out_specs=TERMS, check_vma=check_vma)
    def multiply(x, w):
        return lax.pcast(x @ w, "y", to="unreduced")

    @jax.shard_map(out_specs=(P(), P("y")), check_vma=check_vma)
    def total(u):
        assert jax.typeof(u).mat.unreduced == ({"y"} if check_vma else set())
        return lax.psum(u + u, "y"), lax.psum_scatter(u, "y", tiled=True)

    terms = multiply(*factors)
    assert_array_equal(parts(terms)[1], X[:, 2:] @ W[2:])
    assert_close(total(terms), (2 * X @ W, X @ W), 0)
    gradient = jax.jit(jax.grad(lambda *xs: sum(y.sum() for y in total(multiply(*xs)))))
    assert_array_equal(gradient(*factors), np.full((4, 4), 3) @ W.T)


@pytest.mark.parametrize("check_vma", [True, False])
def test_shard_map_leaves_the_gradient_by_a_reduced_value_unsummed(mesh, check_vma):
    @jax.shard_map(out_specs=P("y"), check_vma=check_vma)
    def apply(w, x):
        return x * jnp.square(w)[1:]

    gradient = jax.jit(jax.grad(lambda w, x: apply(w, x).sum()))
    result = gradient(jax.reshard(counting(5), REDUCED), put(X, mesh, "y"))
    assert_array_equal(parts(result)[:2, 1:], 2 * counting(5)[1:] * X.reshape(2, 2, 4).sum(1))


def test_casts_inside_shard_map(mesh):
    @jax.shard_map(out_specs=P())
    def f(w, x):
        gathered, scale = (
            lax.all_gather(x, "y", tiled=True, to="reduced"),
            lax.pcast(w, "y", to="reduced"),
        )
        assert str(jax.typeof(gathered * scale)) == "float32[4]{R:y}"
        with pytest.raises(ValueError, match="Unsupported pcast"):
            lax.pcast(w, "y", to="unreduced")
        return lax.psum((gathered * scale).sum() * x.sum(), "y")

    gradients = jax.jit(jax.grad(f, (0, 1)))(2.0, put(counting(4), mesh, "y"))
    assert (gradients[0], gradients[1].tolist()) == (36, [24] * 4)


def test_terms_are_exported(factors):
    exported = jax.export.deserialize(jax.export.export(jax.jit(product))(*factors).serialize())
    assert_array_equal(parts(exported.call(*factors))[1], X[:, 2:] @ W[2:])
