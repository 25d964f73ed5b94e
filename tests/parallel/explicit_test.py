"""Shardings in types: what results get, what is refused, and what `vmap` keeps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jax
import jax.numpy as jnp
from jax import NamedSharding, P, lax
from jax.experimental.pjit import pjit
from jax.sharding import AbstractMesh, AxisType, auto_axes
from tests.parallel.support import counting, mesh_of, put


@pytest.fixture
def mesh():
    with jax.set_mesh(mesh := mesh_of(AxisType.Explicit, x=2, y=2)):
        yield mesh


def struct(shape, *spec):
    return jax.ShapeDtypeStruct(shape, "float32", sharding=P(*spec))


def traced_type(f, *args):
    return str(jax.make_jaxpr(f)(*args).out_avals[0]).removeprefix("float32")


MAPPED = {
    "constant": (lambda row: jnp.ones(3), "[6@x,3]"),
    "shard_map": (jax.shard_map(jnp.negative, in_specs=P("y"), out_specs=P("y")), "[6@x,4@y]"),
    "gradient": (jax.grad(lambda row: jax.reshard(row, P(None)).sum()), "[6@x,4@y]"),
    "loop": (lambda row: lax.fori_loop(0, 2, lambda _, c: c + row, jnp.zeros(4)), "[6@x,4@y]"),
    "scatter": (lambda row: jnp.zeros(5).at[row.astype(int) % 5].add(1), "[6@x,5]"),
    "random": (lambda row: jax.random.normal(jax.random.key(row.argmax()), (2,)), "[6@x,2]"),
}


@pytest.mark.parametrize("name", MAPPED)
def test_vmap_keeps_the_sharding_of_its_mapped_axis(mesh, name):
    f, expected = MAPPED[name]
    result = jax.jit(jax.vmap(f))(put(counting(6, 4), mesh, "x", "y"))
    assert str(jax.typeof(result)) == f"float32{expected}"
    assert_allclose(result[5], jax.jit(f)(put(counting(6, 4)[5], mesh, "y")), 1e-6)


@pytest.mark.parametrize("check_vma", [True, False])
@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=repr)
def test_each_device_takes_its_share_of_a_mapped_shard_map(kind, check_vma):
    mesh = mesh_of(kind, x=2, y=2)

    def body(w, row):
        total, _ = lax.scan(lambda c, _: (c + w * row, None), jnp.zeros(2), length=2)
        return lax.psum(total, "y")

    inner = jax.shard_map(
        body, mesh=mesh, in_specs=(P(), P("y")), out_specs=P(), check_vma=check_vma
    )
    mapped = jax.jit(jax.vmap(inner, (None, 0), spmd_axis_name="x"))
    x = put(counting(6, 4), mesh, "x", "y")
    assert_array_equal(mapped(3.0, x), 6 * counting(6, 2, 2).sum(1))
    assert (
        "all-gather"
        not in mapped.lower(3.0, x).compile({"xla_cpu_enable_fast_math": False}).as_text()
    )
    assert "f32[3,2]" in str(jax.make_jaxpr(mapped)(3.0, x))
    assert jax.grad(lambda w: mapped(w, x).sum())(3.0) == 2 * counting(24).sum()
    with pytest.raises(ValueError, match="cannot appear in the specs"):
        jax.vmap(inner, (None, 0), spmd_axis_name="y")(3.0, counting(6, 4))


def test_a_collective_over_the_mapped_axis_sees_all_of_it():
    centred = jax.shard_map(
        lambda row: row - lax.pmean(row, "i"), mesh=mesh_of(x=2), in_specs=P(), out_specs=P()
    )
    result = jax.vmap(centred, axis_name="i", spmd_axis_name="x")(counting(4, 2))
    assert_array_equal(result, counting(4, 2) - [3, 4])


INCONSISTENT = {
    "add": (TypeError, lambda x, y, whole: x + y),
    "one mesh axis twice": (TypeError, lambda x, y, whole: x * x.T),
    "where": (TypeError, lambda x, y, whole: jnp.where(x > 0, y, 0)),
    "concatenate": (TypeError, lambda x, y, whole: jnp.concatenate([x, y], 1)),
    "scan": (TypeError, lambda x, y, whole: lax.scan(lambda c, _: (y, None), x, length=2)),
    "while": (TypeError, lambda x, y, whole: lax.while_loop(jnp.any, lambda c: c + x, whole)),
    "fori": (TypeError, lambda x, y, whole: lax.fori_loop(0, 2, lambda _, c: whole, x)),
    "cond": (TypeError, lambda x, y, whole: lax.cond(True, lambda: x, lambda: whole)),
    "vmap": (ValueError, lambda x, y, whole: jax.vmap(lambda a, b: a)(x, y)),
    "spmd_axis_name": (ValueError, lambda x, y, whole: jax.vmap(jnp.sin, spmd_axis_name="y")(x)),
    "mapped twice": (ValueError, lambda x, y, whole: jax.vmap(lambda r: jax.reshard(r, P("x")))(x)),
    "cotangent": (ValueError, lambda x, y, whole: jax.vjp(jnp.sin, x)[1](y)),
    "in_specs": (ValueError, lambda x, *_: jax.shard_map(jnp.sin, in_specs=P(), out_specs=P())(x)),
    "constraint": (AssertionError, lambda x, y, whole: lax.with_sharding_constraint(x, P("y"))),
    "unconstrained": (ValueError, lambda *_: jnp.zeros(4, out_sharding=P(P.UNCONSTRAINED))),
}


@pytest.mark.parametrize("name", INCONSISTENT)
def test_inconsistent_shardings_are_refused(mesh, name):
    error, f = INCONSISTENT[name]
    with pytest.raises(error, match=r"shard|@x|cuts|compiler"):
        jax.eval_shape(f, struct((4, 4), "x"), struct((4, 4), "y"), struct((4, 4)))


def test_an_array_on_no_mesh_fits_any_sharding(mesh):
    x, zeros = struct((4, 4), "x"), np.zeros((4, 4), "float32")
    for f in [
        lambda x: lax.fori_loop(0, 2, lambda _, c: c + x, zeros),
        lambda x: lax.cond(True, lambda: zeros, lambda: x),
        lambda x: jax.vmap(lambda a, b: b)(x, zeros),
        lambda x: jax.vjp(jnp.sin, x)[1](zeros),
        lambda x: jax.jvp(jnp.negative, (x,), (zeros,))[1],
        lambda x: jnp.broadcast_arrays(zeros, x)[0],
        jax.grad(lambda x: 1.0),
    ]:
        assert traced_type(f, x) == "[4@x,4]"


def test_an_update_is_cut_like_the_array_that_it_changes(mesh):
    assert (
        traced_type(lambda x, y: x.at[:].add(y), struct((4, 4), "x"), struct((4, 4), "y"))
        == "[4@x,4]"
    )


def test_out_sharding_names_only_explicit_axes():
    with jax.set_mesh(mesh_of(x=2)):
        with pytest.raises(ValueError, match="only explicit"):
            jnp.einsum("i,i->i", jnp.ones(2), jnp.ones(2), out_sharding=P("x"))
        with pytest.raises(ValueError, match="only explicit"):
            jax.reshard(jnp.ones(2), P("x"))
        assert jnp.zeros(2, device=P("x")).sharding.spec == P("x")


def test_results_have_a_spec_entry_for_each_axis(mesh):
    x = put(counting(4, 4), mesh, "x")
    assert x.sharding.spec == P("x")
    for result in (x + 1, jnp.ones((4, 4), out_sharding=P("x")), jax.reshard(x, P("x"))):
        assert result.sharding.spec == P("x", None)
    assert {jnp.ones((2, 2)).sharding.spec, jnp.sin(jnp.ones((2, 2))).sharding.spec} == {
        P(None, None)
    }


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=repr)
def test_axes_of_size_one_stay_in_specs(kind):
    x = put(counting(4), mesh_of(kind, x=1), "x")
    assert {jax.jit(lambda x: x)(x).sharding, (x + 1).sharding} == {x.sharding}


def test_a_type_has_the_mesh_of_its_array():
    mesh, seen = mesh_of(x=2), []
    x = put(counting(4), mesh, "x")
    jax.jit(lambda x: seen.append(jax.typeof(jnp.sin(x).sum())))(x)
    assert {t.sharding.mesh for t in (jax.typeof(x), *seen)} == {mesh.abstract_mesh}
    assert jax.eval_shape(jnp.sin, x).sharding is None  # The compiler is yet to choose it.
    with jax.set_mesh(mesh):
        jax.jit(lambda x: seen.append(jax.typeof(x) == jax.typeof(jnp.zeros(4))))(x)
    assert seen[-1]


def test_a_convolution_keeps_the_cuts_of_its_image(mesh):
    def convolve(x):
        numbers = ("NHC", "HIO", "NHC")
        return lax.conv_general_dilated(
            x, np.ones((3, 1, 1), "f4"), (1,), "SAME", None, None, numbers
        )

    result = convolve(put(np.ones((2, 4, 1), "f4"), mesh, "x", "y"))
    assert (result.sharding.spec, result[1, :, 0].tolist()) == (P("x", "y", None), [2, 3, 3, 2])


def test_a_constraint_on_automatic_axes_leaves_explicit_ones():
    with jax.set_mesh(jax.make_mesh((2, 2), ("x", "y"), (AxisType.Explicit, AxisType.Auto))):
        x = jax.device_put(counting(4, 4), P("x"))
        result = jax.jit(lambda x: lax.with_sharding_constraint(x, P(None, "y")))(x)
    assert (str(jax.typeof(result)), result.sharding.spec) == ("float32[4@x,4]", P("x", "y"))


def test_auto_axes_takes_the_mesh_of_its_out_sharding():
    x = put(counting(4), mesh_of(AxisType.Explicit, x=2), "x")
    result = auto_axes(jnp.negative, out_sharding=x.sharding)(x)
    assert (result.sharding, result.tolist()) == (x.sharding, [0, -1, -2, -3])


def test_new_arrays_lie_where_their_models_do():
    sharding = NamedSharding(mesh_of(x=2), P("x"))
    assert jnp.zeros_like(jax.ShapeDtypeStruct((4,), "f4", sharding=sharding)).sharding == sharding
    x = jax.device_put(counting(3), jax.devices()[1])
    assert {x[x > 9].device, x[:0].device, x[False].device} == {x.device}
    assert jax.device_put(x, may_alias=True) is x is not jax.device_put(x)


def test_an_eager_slice_is_whole_along_the_axes_that_it_shortens():
    x = put(counting(8, 4), mesh_of(x=2, y=2), "x", "y")
    assert (x[:4].sharding.spec, x[0, :2].is_fully_replicated) == (P(None, "y"), True)
    assert_array_equal(x[2:6, 2:], counting(8, 4)[2:6, 2:])


def test_none_among_the_out_shardings_of_pjit_is_replicated():
    with mesh_of(x=2):
        assert pjit(jnp.negative, P("x"), None)(np.ones(4)).is_fully_replicated
        assert pjit(jnp.negative, P("x"))(np.ones(4)).sharding.spec == P("x")


def test_abstract_meshes_and_their_shardings():
    mesh = AbstractMesh((2,), ("x",)).update(axis_names=("y",))
    cut = NamedSharding(mesh, P("y"))
    assert cut.is_equivalent_to(NamedSharding(mesh, P("y", None)), 2)
    assert not cut.is_equivalent_to(NamedSharding(mesh, P()), 1)
    cut.check_compatible_aval((3,))
    with pytest.raises(ValueError, match="too long"):
        cut.check_compatible_aval(())


def test_a_function_lowered_for_an_abstract_mesh_compiles_for_given_devices():
    sharding = NamedSharding(AbstractMesh((2,), ("x",), (AxisType.Explicit,)), P("x"))
    lowered = jax.jit(jnp.negative).lower(jax.ShapeDtypeStruct((4,), "f4", sharding=sharding))
    compiled = lowered.compile(device_assignment=jax.devices()[2:4])
    assert compiled(counting(4)).devices() == set(jax.devices()[2:4])
    placed = jax.jit(jnp.negative).lower(put(counting(4), mesh_of(x=2), "x"))
    with pytest.raises(ValueError, match="devices"):
        placed.compile(device_assignment=jax.devices()[2:4])


def test_an_export_for_one_device_is_called_on_several():
    one = NamedSharding(mesh_of(x=1), P("x"))
    exported = jax.export.export(jax.jit(jnp.sum, in_shardings=one))(counting(4))
    assert exported.call(put(counting(4), mesh_of(x=4), "x")) == 6


def test_inspection_shows_what_the_compiler_chose():
    seen = []

    @jax.jit
    def f(x):
        jax.debug.inspect_array_sharding(jnp.sin(x).T, callback=seen.append)
        return x.sum()

    x = put(counting(4, 4), mesh_of(x=2), "x")
    assert f(x) == f(x) == f(counting(4, 4))
    assert [seen[0].spec, seen[1].device_set] == [P(None, "x"), {jax.devices()[0]}]
    assert len(seen) == 2


def test_python_may_branch_on_what_all_devices_agree_on():
    def f(x):
        return x if lax.psum(x.sum(), "x") > 0 else -x * int(lax.pmax(lax.axis_index("x"), "x") + 1)

    def mapped(f):
        return jax.shard_map(f, mesh=mesh_of(x=2), in_specs=P("x"), out_specs=P("x"))

    assert [mapped(f)(np.array(x)).tolist() for x in ([-1, 2], [1, -2])] == [[-1, 2], [-2, 4]]
    for refused in (jax.jit(mapped(f)), mapped(lambda x: x if x[0] else -x)):
        with pytest.raises(jax.errors.TracerBoolConversionError):
            refused(np.ones(2))


def test_a_backward_rule_must_vary_as_its_argument_does():
    total = jax.custom_vjp(lambda x: lax.psum(x, "x"))
    total.defvjp(lambda x: (total(x), None), lambda _, cotangent: (cotangent,))
    f = jax.shard_map(total, mesh=mesh_of(x=2), in_specs=P("x"), out_specs=P())
    with pytest.raises(ValueError, match="V:x"):
        jax.grad(lambda x: f(x).sum())(jnp.ones(2))


def test_a_backward_rule_gets_the_whole_cotangent_of_an_invariant_result():
    total = jax.custom_vjp(lambda x: lax.psum(x, "x"))
    total.defvjp(lambda x: (total(x), None), lambda _, t: (lax.pcast(t, "x", to="varying"),))
    f = jax.shard_map(lambda x: total(x) * x, mesh=mesh_of(x=2), in_specs=P("x"), out_specs=P("x"))
    assert jax.grad(lambda x: f(x).sum())(jnp.array([1.0, 2.0])).tolist() == [6, 6]


def test_pmap_donates_and_checks_the_structure_that_it_was_compiled_for():
    x = jax.pmap(jnp.negative)(jnp.ones((1, 4)))
    with pytest.raises(TypeError, match="structure"):
        jax.pmap(lambda t: t).lower(x).compile()([x])
    assert jax.pmap(jnp.negative, donate_argnums=0)(x).tolist() == [[1] * 4]
    assert x.is_deleted()


@pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_each_device_writes_its_part_of_a_ref(mesh, run):
    x = put(counting(4), mesh, "x")
    table, count = jax.new_ref(x), jax.new_ref(0.0)

    @jax.shard_map(in_specs=P("x"), out_specs=P("x"))
    def step(table, x):
        table[0] += 10 * x[1]
        count[...] += lax.psum(x.sum(), "x")
        return table[...] * x

    assert run(step)(table, x).tolist() == [0, 1, 64, 9]
    assert (table[...].tolist(), table.sharding.spec, count[...]) == ([10, 1, 32, 3], P("x"), 6)


def test_a_ref_in_shard_map_is_differentiated(mesh):
    def loss(x):
        @jax.shard_map(in_specs=P("x"), out_specs=None)
        def square(ref):
            ref[...] = ref[...] ** 2

        square(ref := jax.new_ref(x))
        return ref[...].sum()

    assert jax.jit(jax.grad(loss))(put(counting(4), mesh, "x")).tolist() == [0, 2, 4, 6]
