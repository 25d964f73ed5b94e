"""Programs that XLA partitions, on automatic and on explicit axes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jax
import jax.numpy as jnp
from jax import NamedSharding, P, lax
from jax.errors import JaxRuntimeError
from jax.experimental import io_callback
from jax.experimental.pjit import pjit
from jax.sharding import AxisType, auto_axes, explicit_axes
from tests.parallel.support import counting, mesh_of, put
from tests.support import assert_close, compilations, random_array

both_kinds = pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=repr)


def _loop(x, y):
    return lax.scan(lambda c, row: (jnp.tanh(c + row), c), y[0], x)


FUNCTIONS = {
    "elementwise": lambda x, y: jnp.where(x > y, jnp.sin(x), y * 2),
    "product": lambda x, y: x @ y.T,
    "reductions": lambda x, y: (x.sum(0), y.max(1), x.argmax(0), jnp.cumsum(y, 0)),
    "layout": lambda x, y: jnp.concatenate([x.reshape(4, 16), x[::-1].reshape(4, 16)])[1::2, ::-1],
    "transposition": lambda x, y: y.T.reshape(4, 16),
    "indexing": lambda x, y: x[np.array([7, 0, 3])] + y.at[np.array([1, 1])].add(x[:2])[:3],
    "sort": lambda x, y: (jnp.sort(x, 0), jnp.argsort(y)),
    "random": lambda x, y: x + jax.random.normal(jax.random.key(0), x.shape),
    "loop": _loop,
    "branch": lambda x, y: lax.cond(x.sum() > 0, lambda: x * y, lambda: x - y),
    "gradient": jax.grad(lambda x, y: (_loop(x @ y, y)[1] ** 2).mean(), (0, 1)),
    "mapped": lambda x, y: jax.vmap(lambda x, y: (x * y[::-1]).cumsum(), (0, 1))(x, x.T),
}


@both_kinds
def test_sharded_results_equal_those_of_one_device(kind):
    mesh, x, y = mesh_of(kind, x=2, y=4), random_array((8, 8), seed=1), random_array((8, 8), seed=2)
    groups = [["indexing"], [name for name in FUNCTIONS if name != "indexing"]]
    together = [jax.jit(lambda x, y, g=g: [FUNCTIONS[name](x, y) for name in g]) for g in groups]
    unlike = (("y", "x") if kind is AxisType.Auto else "x",), (None, "y")
    for x_spec, y_spec in [(("x", "y"), ("x", "y")), unlike]:
        for f in together:
            got = f(put(x, mesh, *x_spec), put(y, mesh, *y_spec))
            assert_close(got, f(x, y), 1e-4)
            assert {leaf.sharding.mesh for leaf in jax.tree.leaves(got)} == {mesh}


def test_a_program_that_the_partitioner_fails_on_still_runs():
    mesh, x, y = mesh_of(x=2, y=4), random_array((8, 8), seed=1), random_array((8, 8), seed=2)
    f = jax.jit(lambda x, y: {name: FUNCTIONS[name](x, y) for name in ("indexing", "gradient")})
    with pytest.warns(UserWarning, match="failed to partition"):
        got = f(put(x, mesh, ("y", "x")), put(y, mesh, None, "y"))
    assert_close(got, f(x, y), 1e-4)


@both_kinds
@pytest.mark.parametrize("name", ["elementwise", "product", "indexing", "loop"])
def test_eager_operations_on_sharded_arrays(kind, name):
    mesh, x, y = mesh_of(kind, x=2, y=2), random_array((8, 8), seed=1), random_array((8, 8), seed=2)
    got = FUNCTIONS[name](put(x, mesh, "x"), put(y, mesh, None, "y"))
    assert_close(got, FUNCTIONS[name](jnp.asarray(x), jnp.asarray(y)), 1e-4)


def test_replicated_arrays_compute_without_a_compiler():
    x = put(counting(4), mesh_of(x=4))
    with compilations() as compiled:
        result = jnp.tanh(x * 2).mean()
    assert (compiled, result.sharding) == ([], x.sharding)


@pytest.mark.parametrize("spec", [("x",), ("y", "x"), (None, ("y", "x")), ()])
def test_the_compilers_choice_of_sharding_is_read_back(spec):
    x = put(counting(8, 8), mesh_of(x=2, y=4), *spec)
    same, flipped, total = jax.jit(lambda x: (x + 1, x.T, x.sum()))(x)
    assert same.sharding == x.sharding
    assert flipped.sharding.spec.spec_axes(2) == P(*spec).spec_axes(2)[::-1]
    assert total.sharding.spec == P()
    assert_array_equal(flipped, counting(8, 8).T)


def test_a_result_that_no_spec_describes_is_still_right():
    x = put(counting(16), mesh_of(x=8), "x")
    assert_array_equal(jax.jit(lambda x: x.reshape(2, 8))(x), counting(2, 8))


@both_kinds
def test_jit_takes_and_gives_shardings(kind):
    mesh = mesh_of(kind, x=2, y=4)
    rows, columns = NamedSharding(mesh, P("x")), NamedSharding(mesh, P(None, "y"))
    f = jax.jit(
        lambda x, n, y: {"sum": x + n * y},
        in_shardings=(rows, None),
        out_shardings=columns,
        static_argnums=1,
    )
    x = counting(4, 4)
    for run in (f, jax.jit(f, static_argnums=1)):
        result = run(x, 2, x)["sum"]
        assert result.sharding.is_equivalent_to(columns, 2)
        assert_array_equal(result, 3 * x)
    assert_array_equal(jax.grad(lambda x: f(x, 2, x)["sum"].sum())(x), np.full((4, 4), 3))
    compiled = f.lower(x, 2, x).compile()
    assert (compiled.input_shardings[0][0], compiled.output_shardings) == (rows, {"sum": columns})
    assert_array_equal(compiled(x, x)["sum"], 3 * x)


def test_bare_specs_refer_to_the_current_mesh():
    mesh = mesh_of(x=4)
    f = jax.jit(lambda x: lax.with_sharding_constraint(2 * x, P("x")))
    with mesh:
        assert pjit(jnp.sin, P("x"), P("x"))(counting(8)).sharding == NamedSharding(mesh, P("x"))
    with jax.set_mesh(mesh):
        assert jax.get_mesh() == mesh
        assert (f(counting(8)).sharding.spec, jnp.ones(2).sharding.spec) == (P("x"), P())
    assert (jax.get_mesh().empty, jnp.ones(2).committed) == (True, False)
    with jax.use_abstract_mesh(mesh.abstract_mesh):
        assert f(put(counting(8), mesh)).sharding == NamedSharding(mesh, P("x"))
    with pytest.raises(ValueError, match="there is no mesh"):
        f(counting(8))


def test_a_constraint_composes_with_vmap_and_grad():
    mesh = mesh_of(x=2, y=4)

    def f(row):
        return lax.with_sharding_constraint(row * row, NamedSharding(mesh, P("y")))

    x = counting(2, 4)
    assert jax.jit(jax.vmap(f, spmd_axis_name="x"))(x).sharding.spec == P("x", "y")
    odd = counting(3, 4)
    assert_array_equal(jax.jit(jax.vmap(f, spmd_axis_name="x"))(odd), odd * odd)
    assert_array_equal(jax.jit(jax.vmap(jax.grad(lambda row: f(row).sum())))(x), 2 * x)


def test_explicit_shardings_are_in_types():
    mesh, seen = jax.make_mesh((2, 4), ("x", "y")), []

    @jax.jit
    def f(x, w):
        product = x @ w
        results = [product, product.T, product.sum(1), product.reshape(2, 2, 8), jnp.zeros_like(x)]
        results += [jnp.dot(product, w.T, out_sharding=P("y")), jax.reshard(x, P())]
        seen.extend(str(jax.typeof(result)).removeprefix("float32") for result in results)
        return results

    with jax.set_mesh(mesh):
        x, w = jax.device_put((counting(4, 2), counting(2, 8)), (P("x"), P(None, "y")))
        results = f(x, w)
        gradients = jax.grad(lambda x, w: (x @ w).sum(), (0, 1))(x, w)
        assert jnp.zeros((4, 4), out_sharding=P("y")).sharding.spec == P("y", None)
    assert seen == ["[4@x,8@y]", "[8@y,4@x]", "[4@x]", "[2@x,2,8@y]", "[4@x,2]", "[4@y,2]", "[4,2]"]
    assert [str(jax.typeof(result)).removeprefix("float32") for result in results] == seen
    assert list(map(jax.typeof, gradients)) == [jax.typeof(x), jax.typeof(w)]
    assert jax.typeof(1.0).sharding.mesh.empty


def test_whole_arrays_on_a_mesh_have_one_type_and_sharding():
    with jax.set_mesh(jax.make_mesh((8,), ("x",))):
        count = jnp.zeros((), int)
        arrays = [count, count + 1, jax.jit(jnp.negative)(count), jnp.array(np.int32(1))]
        assert len({(jax.typeof(x), x.sharding) for x in arrays}) == 1
        assert jax.typeof(count).sharding.mesh.are_all_axes_explicit


def test_axes_change_type_for_a_function():
    def is_cut(x):
        seen.append(any(jax.typeof(x).sharding.spec))
        return 2 * x

    seen = []
    with jax.set_mesh(jax.make_mesh((4,), ("x",))):
        x = jax.device_put(counting(8), P("x"))
        result = jax.jit(auto_axes(is_cut, out_sharding=P()))(x)
    with jax.set_mesh(mesh_of(x=4)):
        assert_array_equal(jax.jit(explicit_axes(is_cut, in_sharding=P("x")))(counting(8)), result)
    assert (seen, result.is_fully_replicated) == ([False, True], True)


def test_explicit_meshes_must_match():
    x = put(counting(8), jax.make_mesh((8,), ("x",)), "x")
    with pytest.raises(ValueError, match="different meshes"):
        x + put(counting(8), jax.make_mesh((2, 4), ("a", "b")), "a")


def test_donation_refs_and_closed_over_arrays():
    mesh = mesh_of(x=4)
    table, ref = put(counting(400), mesh, "x"), jax.new_ref(put(counting(400), mesh, "x"))

    @jax.jit(donate_argnums=0)
    def step(x):
        ref[...] += table
        return x + table

    x = first = table * 0
    for _ in range(3):
        x = step(x)
    assert (first.is_deleted(), ref[...].sharding, x.sharding) == (
        True,
        table.sharding,
        table.sharding,
    )
    assert_array_equal(x, 3 * counting(400))
    assert_array_equal(ref[...], 4 * counting(400))
    assert jax.jit(lambda: table + 1)().sharding.is_equivalent_to(table.sharding, 1)


def test_many_launches_may_be_made_without_waiting():
    x, step = put(np.ones((8, 8), "f4"), mesh_of(x=2, y=4), "x", "y"), jax.jit(lambda x: x @ x / 8)
    for _ in range(300):
        x = step(x)
    assert_array_equal(x, np.ones((8, 8)))


def test_a_callback_runs_once_on_whole_arrays():
    seen = []

    def host(x):
        seen.append(x.tolist())
        return np.float32(1 / int(x[1])) * x

    @jax.jit
    def f(x):
        return lax.fori_loop(0, 2, lambda _, x: io_callback(host, x, x + x[::-1].sum() * 0) * 2, x)

    x = put(counting(4), mesh_of(x=2, y=2), "x")
    assert (f(x).tolist(), seen) == ([0, 2, 4, 6], [[0, 1, 2, 3], [0, 2, 4, 6]])
    with pytest.raises(JaxRuntimeError, match="ZeroDivisionError"):
        f(x * 0)


def test_memory_per_device_falls_and_collectives_show():
    def compiled(count):
        x = jax.ShapeDtypeStruct(
            (512, 64), "float32", sharding=NamedSharding(mesh_of(x=count), P("x"))
        )
        return jax.jit(lambda x: x.T @ jnp.tanh(x)).lower(x).compile()

    sizes = [compiled(n).memory_analysis().argument_size_in_bytes for n in (1, 2, 8)]
    assert sizes == [512 * 64 * 4 // n for n in (1, 2, 8)]
    assert ("all-reduce" in compiled(1).as_text(), "all-reduce" in compiled(8).as_text()) == (
        False,
        True,
    )


def test_kernels_run_batch_by_batch():
    matrices = random_array((8, 40, 40)) + 40 * np.eye(40, dtype=np.float32)
    f = jax.jit(lambda a: (jnp.linalg.inv(a), jnp.linalg.eigvalsh(a), jnp.fft.rfft(a)))
    mesh = mesh_of(x=2, y=2)
    batched = put(matrices, mesh, ("x", "y"))
    assert "all-gather" not in f.lower(batched).compile().as_text()
    assert_close(f(batched), f(matrices), 1e-4)
    assert_close(f(put(matrices[0], mesh, "x", "y")), f(matrices[0]), 1e-4)


def test_odd_axis_names_stay_text():
    names = ('a"b\n', 7)
    x = put(counting(2, 2), jax.make_mesh((2, 2), names), *names)
    assert_allclose(jax.jit(lambda x: x @ x)(x), counting(2, 2) @ counting(2, 2))


def test_eval_shape_gives_the_shardings_that_jit_was_asked_for():
    sharding = NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), P("x"))
    assert (
        jax.eval_shape(jax.jit(jnp.sin, out_shardings=sharding), jnp.ones(8)).sharding == sharding
    )


def test_a_traced_constraint_need_not_divide_an_automatic_axis():
    x, mesh = counting(2, 3), mesh_of(x=2, y=2)

    def constrained(x):
        return lax.with_sharding_constraint(x, NamedSharding(mesh, P("x", "y")))

    assert jax.jit(constrained)(x).sharding.spec == P("x")
    assert_array_equal(jax.jit(jax.grad(lambda x: (constrained(x) ** 2).sum()))(x), 2 * x)
    with pytest.raises(ValueError, match="not divisible"):
        constrained(x)
    with jax.set_mesh(mesh_of(AxisType.Explicit, y=2)), pytest.raises(ValueError, match="not div"):
        jax.jit(lambda x: jax.reshard(x, P(None, "y")))(x)


@pytest.mark.parametrize(
    ("shape", "spec", "new_shape", "new_spec"),
    [
        ((8, 8, 3), ("x", "y"), (64, 3), P(("x", "y"), None)),
        ((32, 3), (("x", "y"),), (4, 8, 3), P("x", "y", None)),
        ((64, 3), (("x", "y"),), (8, 8, 3), P(("x", "y"), None, None)),
        ((4, 6), ("x", "y"), (12, 2), P("x", None)),
    ],
)
def test_reshape_merges_and_parts_explicit_axes(shape, spec, new_shape, new_spec):
    result = put(counting(*shape), mesh_of(AxisType.Explicit, x=4, y=2), *spec).reshape(new_shape)
    assert jax.typeof(result).sharding.spec == new_spec
    assert_array_equal(result, counting(*new_shape))
