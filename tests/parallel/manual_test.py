"""`shard_map`, `pmap` and the collectives."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jax
import jax.numpy as jnp
from jax import P, lax
from jax.experimental import io_callback
from jax.experimental.shard_map import shard_map as old_shard_map
from jax.sharding import AxisType
from tests.parallel.support import counting, mesh_of, put
from tests.support import assert_close, random_array

GROUPS = [[0, 3], [2, 1]]
GROUP_OF = [[0, 3], [2, 1], [2, 1], [0, 3]]
RANK_OF = [0, 1, 0, 1]

# Each collective, and what position i gets from the stacked operands x.
COLLECTIVES = {
    "psum": (lax.psum, lambda x, i: x.sum(0)),
    "pmean": (lax.pmean, lambda x, i: x.mean(0)),
    "pmax": (lax.pmax, lambda x, i: x.max(0)),
    "pmin in groups": (
        partial(lax.pmin, axis_index_groups=GROUPS),
        lambda x, i: x[np.array(GROUP_OF[i])].min(0),
    ),
    "psum in groups": (
        partial(lax.psum, axis_index_groups=GROUPS),
        lambda x, i: x[np.array(GROUP_OF[i])].sum(0),
    ),
    "gather": (partial(lax.all_gather, axis=1), lambda x, i: x.swapaxes(0, 1)),
    "gather tiled": (
        partial(lax.all_gather, axis=-1, tiled=True, to="invarying"),
        lambda x, i: jnp.concatenate(list(x), 1),
    ),
    "gather in groups": (
        partial(lax.all_gather, axis_index_groups=GROUPS),
        lambda x, i: x[np.array(GROUP_OF[i])],
    ),
    "scatter": (lax.psum_scatter, lambda x, i: x.sum(0)[i]),
    "scatter in groups": (
        partial(lax.psum_scatter, scatter_dimension=1, tiled=True, axis_index_groups=GROUPS),
        lambda x, i: jnp.split(x[np.array(GROUP_OF[i])].sum(0), 2, 1)[RANK_OF[i]],
    ),
    "all to all": (partial(lax.all_to_all, split_axis=0, concat_axis=1), lambda x, i: x[:, i].T),
    "all to all tiled": (
        partial(lax.all_to_all, split_axis=1, concat_axis=0, tiled=True),
        lambda x, i: x[:, :, 2 * i : 2 * i + 2].reshape(16, 2),
    ),
    "all to all in groups": (
        partial(lax.all_to_all, split_axis=0, concat_axis=1, tiled=True, axis_index_groups=GROUPS),
        lambda x, i: jnp.concatenate([jnp.split(x[j], 2)[RANK_OF[i]] for j in GROUP_OF[i]], 1),
    ),
    "swap": (partial(lax.pswapaxes, axis=0), lambda x, i: x[:, i]),
    "permute": (
        partial(lax.ppermute, perm=[(0, 1), (1, 3), (3, 0)]),
        lambda x, i: x[[3, 0, 2, 1][i]] * (i != 2),
    ),
    "shuffle": (partial(lax.pshuffle, perm=[2, 0, 3, 1]), lambda x, i: x[[2, 0, 3, 1][i]]),
    "broadcast": (partial(lax.pbroadcast, source=2), lambda x, i: x[2]),
    "index": (
        lambda x, name: x * lax.axis_index(name) / lax.axis_size(name),
        lambda x, i: x[i] * i / 4,
    ),
}


def sharded(function, name, mesh, check_vma=True):
    def body(x):
        return jax.tree.map(lambda y: y[None], function(x[0]))

    return jax.shard_map(body, mesh=mesh, in_specs=P(name), out_specs=P(name), check_vma=check_vma)


MAPS = {
    "vmap": lambda f: jax.vmap(partial(f, "i"), axis_name="i"),
    "pmap": lambda f: jax.pmap(partial(f, "i"), "i"),
    "shard_map": lambda f: sharded(partial(f, "y"), "y", mesh_of(x=2, y=4)),
    "unchecked": lambda f: sharded(partial(f, "x"), "x", mesh_of(x=4, y=2), False),
    "two axes": lambda f: sharded(partial(f, ("y", "x")), ("y", "x"), mesh_of(x=2, y=2)),
    "explicit": lambda f: sharded(partial(f, "x"), "x", mesh_of(AxisType.Explicit, x=4)),
}


def with_gradients(functions):
    def run(function, x):
        result, pullback = jax.vjp(function, x)
        return result, pullback(jnp.cos(result))

    return jax.jit(lambda x: {name: run(function, x) for name, function in functions.items()})


@pytest.mark.parametrize("kind", MAPS)
def test_collectives_and_their_transposes(kind):
    def stacked(at):
        return lambda x: jnp.stack([at(x, i) for i in range(4)])

    mapped = {k: MAPS[kind](lambda name, x, f=f: f(x, name)) for k, (f, _) in COLLECTIVES.items()}
    expected = {k: stacked(at) for k, (_, at) in COLLECTIVES.items()}
    x = random_array((4, 4, 8))
    assert_close(with_gradients(mapped)(x), with_gradients(expected)(x), 1e-4)


def test_collectives_under_another_vmap():
    def every(name, x):
        return {k: f(x, name) for k, (f, _) in COLLECTIVES.items()}

    x = random_array((4, 4, 3, 8))
    want = jax.jit(jax.vmap(MAPS["vmap"](every), 2, 1))(x)
    assert_close(jax.jit(jax.vmap(MAPS["shard_map"](every), 2, 1))(x), want)
    inside = MAPS["pmap"](lambda name, x: jax.vmap(partial(every, name), 1)(x))
    assert_close(inside(x), want)


def test_a_named_vmap_reaches_through_jit_and_loops():
    count = jax.jit(
        lambda: lax.fori_loop(0, 2, lambda _, n: n + lax.psum(jnp.ones((), int), "i"), 0)
    )
    index = jax.jit(lambda: lax.axis_index(("i", "j")))
    for size in (2, 3):
        inner = jax.vmap(lambda: (count(), index()), axis_name="j", axis_size=2)
        counts, indices = jax.vmap(inner, axis_name="i", axis_size=size)()
        assert (set(counts.ravel().tolist()), indices.ravel().tolist()) == (
            {2 * size},
            list(range(2 * size)),
        )


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "complex64"])
def test_sums_of_other_dtypes(dtype):
    total = jax.pmap(lambda x: lax.psum(x, "i"), "i")(np.ones(8, jnp.dtype(dtype)))
    assert total.tolist() == [8] * 8


def test_extrema_keep_nan_and_share_ties():
    largest = jax.pmap(lambda x: lax.pmax(x, "i"), "i", out_axes=None)
    assert_array_equal(largest(np.diag(np.float32([np.nan, np.nan, 1]))), [np.nan, np.nan, 1])
    assert jax.grad(largest)(jnp.array([1.0, 2.0, 2.0, 0.0])).tolist() == [0, 0.5, 0.5, 0]


@jax.custom_vjp
def doubling_gradient(x):
    return x


doubling_gradient.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))


def _model(w, x):
    def step(h, _):
        h = lax.cond(True, lambda: jax.nn.softplus(h @ w), lambda: h)
        return h + w[0], None

    start = jax.checkpoint(lambda: jnp.sin(x @ doubling_gradient(w)))()
    return (lax.scan(step, start, length=2)[0] ** 2).mean() + w.sum()


@pytest.mark.parametrize("check_vma", [True, False])
@pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_derivatives_from_outside(run, check_vma):
    w, x = random_array((3, 3), seed=1) / 3, random_array((8, 3), seed=2)

    def loss(w, x):
        return jax.shard_map(
            lambda x: lax.pmean(_model(w, x), "x"),
            mesh=mesh_of(x=4, y=2),
            in_specs=P("x"),
            out_specs=P(),
            check_vma=check_vma,
        )(x)

    def second(f):
        return jax.grad(lambda w, x: (jax.grad(f)(w, x) ** 2).sum(), (0, 1))

    assert_close(
        run(jax.value_and_grad(loss, (0, 1)))(w, x), jax.value_and_grad(_model, (0, 1))(w, x), 1e-4
    )
    assert_close(run(second(loss))(w, x), jax.jit(second(_model))(w, x), 1e-3)


def test_a_gradient_inside_is_summed_for_what_does_not_vary():
    w, x = random_array((3, 3), seed=1) / 3, random_array((8, 3), seed=2)

    @jax.shard_map(mesh=mesh_of(x=4), in_specs=(P(), P("x")), out_specs=(P(), P(), P("x")))
    def gradients(w, x):
        assert (jax.typeof(w).vma, str(jax.typeof(x))) == (frozenset(), "float32[2,3]{V:x}")
        own = jax.grad(_model)(lax.pcast(w, "x", to="varying"), x)
        return (
            jax.grad(lambda w: lax.pmean(_model(w, x), "x"))(w),
            jax.grad(lambda w: (w[0] + x).sum())(w),
            own[None],
        )

    mean, shifts, each = gradients(w, x)
    assert_close([mean, each.mean(0)], [jax.grad(_model)(w, x)] * 2, 1e-4)
    assert shifts[0].tolist() == [8, 8, 8]


def test_a_ref_that_varies_is_differentiated():
    @jax.shard_map(mesh=mesh_of(x=2), in_specs=(P(), P("x")), out_specs=P())
    def f(w, x):
        total = jax.new_ref(lax.pcast(0.0, "x", to="varying"))
        lax.fori_loop(0, 4, lambda i, _: jax.ref.addupdate(total, ..., w * x[i]), None)
        return lax.psum(total[...], "x")

    assert jax.grad(f)(1.0, counting(8)) == 28


def test_a_repeated_result_sums_its_cotangents():
    tile = jax.shard_map(lambda w: 2 * w, mesh=mesh_of(x=4), in_specs=P(), out_specs=P("x"))
    assert jax.grad(lambda w: tile(w) @ counting(4))(jnp.ones(1)).tolist() == [12]


def test_devices_may_branch_and_loop_differently():
    @jax.shard_map(mesh=mesh_of(x=4), in_specs=P(), out_specs=P("x"))
    def f(w):
        i = lax.axis_index("x")
        steps = lax.while_loop(lambda n: n < i, lambda n: n + 1, 0)
        return lax.cond(i % 2 == 0, lambda: w * w, lambda: w) * steps

    assert f(jnp.full(1, 3.0)).tolist() == [0, 3, 18, 9]
    assert jax.grad(lambda w: f(w).sum())(jnp.full(1, 3.0)).tolist() == [1 + 12 + 3]


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=repr)
def test_some_axes_manual_and_nested(kind):
    table = counting(100)

    def inner(x):
        return (
            x
            + 10 * lax.axis_index("x")
            + lax.axis_index("y")
            + jnp.asarray(table)[lax.axis_index("y") * 0]
        )

    def outer(x):
        assert jax.sharding.get_abstract_mesh().manual_axes == ("x",)
        cut = jax.reshard if kind is AxisType.Explicit else lax.with_sharding_constraint
        x = cut(lax.psum(x, "x") * 0 + x, P(None, "y"))
        return jax.smap(inner, in_axes=1, out_axes=1, axis_name="y")(x)

    with jax.set_mesh(mesh_of(kind, x=2, y=4)):
        result = jax.shard_map(outer, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})(
            jnp.zeros((2, 4), device=P("x"))
        )
    assert result.tolist() == [[0, 1, 2, 3], [10, 11, 12, 13]]


def test_specs_may_be_inferred_left_out_or_positional():
    mesh = jax.make_mesh((4,), ("x",))
    x = put(counting(8), mesh, "x")
    assert jax.shard_map(lambda x: x[:1], mesh=mesh, out_specs=P("x"))(x).tolist() == [0, 2, 4, 6]
    named = jax.shard_map(
        lambda op, x: getattr(jnp, op)(x), mesh=mesh, in_specs=(None, P("x")), out_specs=P("x")
    )
    assert_array_equal(named("square", x), counting(8) ** 2)
    assert old_shard_map(lambda x: x[1:], mesh, P("x"), P(), check_rep=False)(x).tolist() == [1]


def test_each_device_draws_and_calls_back_for_itself():
    keys, seen = jax.random.split(jax.random.key(0), 4), []

    def f(key):
        io_callback(lambda i: seen.append(int(i)), None, lax.axis_index("i"))
        return jax.random.normal(key, (3,)), lax.ppermute(
            key, "i", [(i, (i + 1) % 4) for i in range(4)]
        )

    draws, passed = jax.pmap(f, "i")(keys)
    assert_allclose(draws, jax.vmap(lambda key: jax.random.normal(key, (3,)))(keys), rtol=1e-6)
    assert (sorted(seen), bool(passed[1] == keys[0])) == ([0, 1, 2, 3], True)


def test_pmap_arguments():
    x = counting(3, 2)
    f = jax.pmap(
        lambda x, power, y, *, shift: (x**power + y + shift, lax.psum(1, "i")),
        "i",
        in_axes=(1, None, None),
        out_axes=(-1, None),
        static_broadcasted_argnums=1,
        devices=jax.devices()[2:4],
    )
    result, count = f(x, 2, 1.0, shift=counting(2))
    assert_array_equal(result, x**2 + 1 + counting(2))
    assert (count, result.devices()) == (2, set(jax.devices()[2:4]))
    double = jax.pmap(lambda x: 2 * x, donate_argnums=0)
    first = double(x)
    assert_array_equal(double(first), 4 * x)
    assert first.is_deleted()
    assert jax.pmap(lambda x: lax.psum(x, "i") + lax.axis_index("i"), "i")(np.ones(1)).tolist() == [
        1
    ]


def _on_mesh(f, x, in_specs, out_specs):
    return jax.shard_map(f, mesh=mesh_of(x=4), in_specs=in_specs, out_specs=out_specs)(x)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: _on_mesh(abs, x[:6], P("x"), P("x")), ValueError, "6 is not divisible"),
        (lambda x: _on_mesh(abs, x, P("x"), P()), ValueError, "may vary"),
        (lambda x: _on_mesh(abs, x, P("z"), P()), ValueError, "not found in the mesh"),
        (lambda x: _on_mesh(jnp.sum, x, P("x"), P("x")), ValueError, "too long"),
        (lambda x: _on_mesh(abs, x, "x", P()), TypeError, "PartitionSpecs"),
        (lambda x: _on_mesh(abs, x, (P(), P()), P()), ValueError, "tree prefix"),
        (
            lambda x: _on_mesh(abs, put(x, mesh_of(x=2)), P(), P()),
            ValueError,
            "incompatible devices",
        ),
        (
            lambda x: _on_mesh(lambda x: lax.psum(x, "y"), x, P(), P()),
            NameError,
            "unbound axis name: y",
        ),
        (lambda x: lax.axis_index("i"), NameError, "unbound axis name: i"),
        (
            lambda x: _on_mesh(lambda x: lax.psum_scatter(x, "x", tiled=True), x, P("x"), P("x")),
            ValueError,
            "divisible",
        ),
        (
            lambda x: _on_mesh(lambda x: lax.ppermute(x, "x", [(0, 1), (2, 1)]), x, P(), P()),
            ValueError,
            "unique",
        ),
        (
            lambda x: _on_mesh(lambda x: lax.psum(x, "x", axis_index_groups=[[0, 1]]), x, P(), P()),
            ValueError,
            "cover all",
        ),
        (lambda x: jax.pmap(jax.pmap(abs))(np.ones((2, 2))), NotImplementedError, "inside pmap"),
        (
            lambda x: _on_mesh(
                lambda x: jax.ref.set(jax.new_ref(np.ones(2)), ..., x), x, P("x"), P()
            ),
            TypeError,
            "pcast",
        ),
        (lambda x: jax.pmap(abs)(np.ones(9)), ValueError, "9 examples"),
        (lambda x: jax.shard_map(abs, in_specs=P(), out_specs=P())(x), ValueError, "needs a mesh"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(jnp.arange(8.0))


def test_a_compiled_pmap_takes_the_dynamic_arguments():
    mapped = jax.pmap(lambda n, x, y: lax.psum(x, "i") * n + y, "i", static_broadcasted_argnums=0)
    x = np.arange(8.0)
    compiled = mapped.lower(3, x, y=x).compile()
    assert compiled(x + 1, y=x).tolist() == list(108 + x)
    assert (
        "exchange"
        if jax.config.jax_cpu_compiler != "xla" and jax.default_backend() == "cpu"
        else "all-reduce"
    ) in compiled.as_text()


def test_pmap_decorates_a_method():
    class Model:
        scale = 2

        @partial(jax.pmap, static_broadcasted_argnums=0)
        def apply(self, x):
            return self.scale * x

    assert_array_equal(Model().apply(counting(4)), 2 * counting(4))


def test_pmap_lowers_for_structs():
    structs = jax.ShapeDtypeStruct((3, 4), "float32"), jax.ShapeDtypeStruct((3,), "float32")
    compiled = jax.pmap(jnp.dot, in_axes=(1, None)).lower(*structs).compile()
    assert_array_equal(compiled(counting(3, 4), counting(3)), counting(3) @ counting(3, 4))


def test_smap_takes_negative_axes():
    x = counting(2, 4)
    with jax.set_mesh(mesh_of(data=2)):
        summed = jax.smap(lambda x: x.sum(0), in_axes=-1, out_axes=-1, axis_name="data")
        assert_array_equal(summed(x), x.sum(0))
        with pytest.raises(ValueError, match="too long"):
            jax.smap(jnp.sin, in_axes=-3, out_axes=0, axis_name="data")(x)


def test_collectives_over_no_axes():
    assert_array_equal(lax.all_gather(counting(3), ()), counting(3), strict=True)
    assert lax.axis_index(()) == 0


def test_shard_map_sees_its_closure_as_it_is_now():
    weights = jnp.ones(2)
    scaled = jax.shard_map(lambda x: weights * x, mesh=mesh_of(i=2), in_specs=P(), out_specs=P())
    assert_array_equal(scaled(3.0), [3, 3])
    weights = 2 * weights
    assert_array_equal(scaled(3.0), [6, 6])


def test_pmaps_of_one_function_share_their_traces():
    traces = []

    def total(x):
        traces.append(None)
        return x + lax.psum(x, "i")

    x = counting(2, 3)
    for _ in range(2):
        assert_array_equal(jax.pmap(total, "i")(x), x + x.sum(0))
        assert_array_equal(jax.pmap(total, "i", out_axes=1)(x), (x + x.sum(0)).T)
        assert jax.pmap(total, "i", devices=jax.devices()[2:4])(x).devices() == {
            *jax.devices()[2:4]
        }
    assert len(traces) == 3
    with pytest.raises(NameError, match="unbound axis name"):
        jax.pmap(total, "j")(x)


def test_the_rows_of_a_divided_array_may_go_to_any_device():
    elsewhere = jax.device_put(1.0, jax.devices()[5])
    assert [float(row + elsewhere) for row in jax.pmap(abs)(counting(3))] == [1, 2, 3]
