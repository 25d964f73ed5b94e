"""The arguments and results of grad, jvp, vjp, vmap, make_jaxpr and eval_shape."""

import collections
import dataclasses
import math

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.support import assert_close, equations, random_array


def test_grad_of_pytrees_by_several_arguments():
    def function(params, name, x, *, power):
        return (params["w"] * x).sum() ** power + len(name)

    args = {"w": jnp.ones(2), "unused": 1.0}, "abc", jnp.array([1.0, 2.0])
    value, gradients = jax.value_and_grad(function, (2, 0))(*args, power=2)
    assert_close(
        (value, gradients), (12.0, (np.full(2, 6.0), {"w": np.array([6.0, 12.0]), "unused": 0.0}))
    )


def test_aux_may_hold_anything_and_is_differentiated_from_outside():
    def function(x):
        return x**2, {"cube": x**3, "label": "text"}

    gradient, aux = jax.grad(function, has_aux=True)(2.0)
    assert (gradient, aux["cube"], aux["label"]) == (4, 8, "text")
    assert jax.grad(lambda x: jax.grad(function, has_aux=True)(x)[1]["cube"])(2.0) == 12
    assert jax.jvp(function, (2.0,), (1.0,), has_aux=True)[1] == 4
    assert jax.linearize(function, 2.0, has_aux=True)[2]["cube"] == 8


def test_python_control_flow_works_under_grad():
    assert [jax.grad(lambda x: x**2 if x > 0 else -x)(x) for x in (3.0, -3.0)] == [6, -1]


def test_integers_have_float0_tangents():
    gradient = jax.grad(lambda x, n: x * n, (0, 1), allow_int=True)
    for function in (gradient, jax.jit(gradient)):
        assert [x.dtype for x in function(2.0, 3)] == [np.float32, jax.float0]
    zero = np.zeros((), jax.float0)
    assert jax.jvp(lambda n: n + 1, (1,), (zero,))[1].dtype == jax.float0
    assert jax.vjp(lambda x: (x, 1), 1.0)[1]((5.0, zero)) == (5,)


def test_complex_conventions():
    assert jax.grad(lambda z: z**2, holomorphic=True)(1 + 2j) == 2 + 4j
    assert_close(jax.grad(lambda z: jnp.abs(z) ** 2)(3 + 4j), 6 - 8j)


def test_a_pullback_can_leave_jit():
    _, pull = jax.jit(lambda x: jax.vjp(jnp.sin, x))(0.0)
    assert jax.jit(lambda pull: pull(2.0))(pull) == (2,)


def test_jacobians_of_pytrees():
    def function(p):
        return {"sum": p["a"].sum() * p["b"], "square": p["a"] ** 2}

    point = {"a": jnp.array([1.0, 2.0]), "b": 3.0}
    expected = {
        "sum": {"a": np.full(2, 3.0), "b": 3.0},
        "square": {"a": np.diag([2.0, 4.0]), "b": np.zeros(2)},
    }
    assert_close(jax.jacfwd(function)(point), expected)
    assert_close(jax.jacrev(function)(point), expected)
    assert_close(jax.hessian(lambda x, y: x**2 * y, (0, 1))(1.0, 3.0), ((6.0, 2.0), (2.0, 0.0)))


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (jax.nn.sigmoid, 18.0, 0.25 / math.cosh(9) ** 2),
        (jax.nn.sigmoid, -18.0, 0.25 / math.cosh(9) ** 2),
        (jnp.tanh, 12.0, math.cosh(12) ** -2),
        (jnp.tanh, -200.0, 0.0),
        (jax.grad(jax.grad(jnp.tanh)), 0.0, -2.0),
        (jnp.expm1, -25.0, math.exp(-25)),
        (jax.grad(jax.nn.softplus), 50.0, math.exp(-50)),
        (jax.grad(jax.nn.softplus), 0.0, 0.25),
        (lambda x: x**0.0, 0.0, 0.0),
        (lambda x: 0.0**x, 2.0, 0.0),
        (lambda x: jnp.prod(jnp.array([x, 0.0, 3.0])), 2.0, 0.0),
        (lambda x: jnp.prod(jnp.array([x, 2.0, 3.0])), 0.0, 6.0),
        (jax.nn.relu, 0.0, 0.0),
        (lambda x: jnp.maximum(x, 0), 0.0, 0.5),
    ],
)
def test_slopes_in_tails_and_at_corners(function, x, slope):
    np.testing.assert_allclose(jax.grad(function)(x), slope, rtol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "count"), [("bfloat16", 1000), ("float16", 2**16), ("float32", 3)]
)
def test_ties_share_the_gradient(dtype, count):
    shares = jax.grad(jnp.max)(jnp.ones(count, dtype))
    np.testing.assert_allclose(np.asarray(shares, float), 1 / count, rtol=2**-8)


def test_vmap_axes():
    x, y = random_array((2, 3)), random_array((3,))
    result = jax.vmap(
        lambda p, name, *, z: {"sum": p["x"] + p["y"] + z, "shared": (p["c"], name)},
        in_axes=({"x": -1, "y": 0, "c": None}, None),
        out_axes={"sum": 1, "shared": None},
    )({"x": x, "y": y, "c": 5}, "text", z=y)
    assert_close(result["sum"], x + y + y)
    assert result["shared"] == (5, "text")
    assert jax.vmap(lambda a, b: (a, b), [0, None], [0, None])(y, 2)[1] == 2
    assert jax.vmap(lambda: 1.0, axis_size=3)().tolist() == [1, 1, 1]


def test_make_jaxpr_prints_and_evaluates():
    jaxpr = jax.make_jaxpr(
        lambda x, n: jax.jit(jnp.sin)(x).sum() * n + np.ones(2), static_argnums=1
    )(jnp.ones(3), 2)
    assert str(jaxpr) == (
        "{ lambda a:f32[2]; b:f32[3]. let\n"
        "    c:f32[3] = jit[\n"
        "      jaxpr={ lambda ; d:f32[3]. let e:f32[3] = sin d in (e,) }\n"
        "      name=sin\n"
        "    ] b\n"
        "    f:f32[] = reduce_sum[axes=(0,)] c\n"
        "    g:f32[] = mul f 2.0:f32[]\n"
        "    h:f32[2] = add g a\n"
        "  in (h,) }"
    )
    assert jax.core.eval_jaxpr(jaxpr.jaxpr, jaxpr.consts, jnp.zeros(3))[0].tolist() == [1, 1]


def test_check_jaxpr_rejects_a_variable_that_is_never_assigned():
    jaxpr = jax.make_jaxpr(jnp.sin)(1.0)
    with pytest.raises(jax.errors.JaxprTypeError, match="used before"):
        jax._src.core.checking.check_jaxpr(jaxpr.replace(invars=[]))


def test_eval_shape_allocates_nothing():
    huge = jax.ShapeDtypeStruct((10**6, 10**6), jnp.bfloat16)
    assert jax.eval_shape(lambda x: {"y": (x @ x)[0]}, huge) == {
        "y": jax.ShapeDtypeStruct((10**6,), jnp.bfloat16)
    }


def test_jit_traces_constants_but_grad_and_vmap_do_not():
    seen = []

    def probe(x):
        seen.append((isinstance(x, jax.Array), isinstance(jnp.ones(()) + 1, jax.core.Tracer)))
        return x

    jax.jit(probe)(1.0), jax.grad(probe)(1.0), jax.vmap(probe)(jnp.ones(1))
    assert seen == [(True, True), (True, False), (True, False)]


def test_linear_transpose():
    matrix, y = np.arange(6.0, dtype="float32").reshape(2, 3), jnp.array([1.0, -2.0])
    x = jax.ShapeDtypeStruct((3,), "float32")
    transposed = jax.linear_transpose(lambda x, unused: {"y": matrix @ x}, x, 1.0)
    assert_close(transposed({"y": y}), (matrix.T @ y, 0.0))
    assert jax.linear_transpose(lambda n: 2 * n, 1)(3) == (6,)
    assert jax.linear_transpose(lambda z: (1 + 2j) * z, 1j)(3 + 4j) == (-5 + 10j,)

    def weighted_totals(xs):
        return jax.lax.scan(lambda c, x: ((c[0] + 1, c[1] + c[0] * x), c[1]), (1.0, 0.0), xs)[1]

    assert jax.linear_transpose(weighted_totals, x)(jnp.ones(3))[0].tolist() == [2, 2, 0]
    with pytest.raises(TypeError, match="cotangent type does not match"):
        transposed({"y": y[:1]})
    with pytest.raises(ValueError, match="not linear"):
        jax.linear_transpose(lambda x: x * x, 1.0)(1.0)
    with pytest.raises(TypeError, match="only supports"):
        jax.linear_transpose(lambda n: 1.0 * n, 1)


def test_compile_time_evaluation():
    @jax.jit
    @jax.grad
    def function(x):
        with jax.ensure_compile_time_eval():
            table = jax.vmap(jax.nn.relu)(jax.jit(jnp.cumsum)(jnp.arange(3.0)))
            ref = jax.new_ref(x)
            ref[...] *= float(table[2])
        y = ref[...]
        assert isinstance(y, jax.core.Tracer)
        assert isinstance(table + 1, jax.core.Tracer)
        return y

    assert function(1.0) == 3


def test_a_pullback_shows_its_residuals():
    x, y = jnp.ones(2), 3 * jnp.ones(2)
    _, pull = jax.vjp(
        lambda x, y, z: x * y + jnp.exp(z), x, y, x * 0, saveable_args=(True, False, True)
    )
    assert [type(leaf).__name__ for leaf in pull.args_res[1:]] == ["NotSaveable", "NotNeeded"]
    assert len(jax.tree.leaves(pull)) == 2
    with pytest.raises(ValueError, match="before restoring"):
        pull(x)
    pull = pull.replace(args_res=[x, 2 * y, None])
    assert_close(jax.jit(lambda pull: pull(x))(pull), (2 * y, x, x))
    wanted = pull.with_refs(jax.ad.GradValue(), jax.ad.DontWant(), jax.ad.DontWant())(x)
    assert (wanted[0].tolist(), wanted[1]) == ([6, 6], jax.ad.DidntWant())


def test_arguments_that_count_as_constants():
    assert jax.vjp(jnp.multiply, 2.0, 3.0, in_nzs=(True, False))[1](1.0) == (3, 0)
    assert jax.linearize(jnp.multiply, 2.0, 3.0, in_nzs=(False, True))[1](1.0, 1.0) == 2
    with pytest.raises(ValueError, match="in_nzs must be a tree prefix"):
        jax.vjp(jnp.multiply, 2.0, 3.0, in_nzs=(True,))
    with pytest.raises(NotImplementedError, match="reduce_axes"):
        jax.grad(jnp.sin, reduce_axes=["i"])


@pytest.mark.parametrize("jitted", [False, True])
def test_fwd_and_bwd(jitted):
    forward, backward = jax.fwd_and_bwd(lambda x, y, z: (x * y * z, y), (0, 2), True, jitted)
    result, residuals, aux = forward(2.0, 3.0, 5.0)
    assert (result, aux, backward(residuals, 1.0)) == (30, 3, (15, 6))


def test_holomorphic_jacobians():
    z = jnp.array([1 + 2j, 3j])
    for jacobian in (jax.jacfwd, jax.jacrev):
        assert_close(jacobian(jnp.square, holomorphic=True)(z), np.diag(2 * z))
        with pytest.raises(TypeError, match="complex-valued outputs"):
            jacobian(jnp.real, holomorphic=True)(z)


def test_scopes_follow_operations_through_transformations():
    @jax.jit
    def inner(x):
        return jax.named_call(jnp.sin)(x)

    def function(x):
        with jax.named_scope("a"), jax.named_scope("b"):
            return jax.named_call(inner, name="c")(x)

    jaxpr = jax.make_jaxpr(jax.vmap(jax.grad(function)))(jnp.ones(2))
    scopes = [(eqn.primitive.name, eqn.scope) for eqn in equations(jaxpr)]
    assert [scope for name, scope in scopes if name == "jit"] == [("a", "b", "c")] * 2
    assert {scope for name, scope in scopes if name in ("cos", "mul")} == {("sin",)}
    for name in (7, None, b"layer"):
        with pytest.raises(TypeError, match="must be a string"):
            jax.named_scope(name)


def test_stage_and_dce_sink():
    def function(x):
        assert isinstance(jax.lax.stage(1.0), jax.core.Tracer)
        assert isinstance(jax.lax.stop_gradient(jnp.array(1.0)), jax.core.Tracer)
        jax.lax.dce_sink({"kept": jnp.sin(x)})
        jnp.cos(x)

    text = jax.jit(jax.vmap(function)).lower(jnp.ones(2)).as_text()
    assert ("stablehlo.sine" in text, "cosine" in text) == (True, False)


TRANSFORMATIONS = {
    "jit": jax.jit,
    "jit of vmap": lambda f: jax.jit(lambda x: jax.vmap(f)(x[None])),
    "scan": lambda f: lambda x: jax.lax.scan(lambda x, _: (f(x), None), x, length=2),
    "grad": jax.grad,
    "jvp": lambda f: lambda x: jax.jvp(f, (x,), (x,)),
    "vjp": lambda f: lambda x: jax.vjp(f, x),
    "linearize": lambda f: lambda x: jax.linearize(f, x),
}


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_leaks_are_found_on_request(name):
    def innocent(x):
        shifted = jax.custom_jvp(lambda y: y + count)
        shifted.defjvps(lambda t, *_: t * count)
        count = (x > 0).astype(x.dtype)
        return jax.jit(shifted)(jax.new_ref(x)[...])

    kept = []
    with jax.checking_leaks():
        TRANSFORMATIONS[name](innocent)(1.0)
        with pytest.raises(jax.errors.UnexpectedTracerError, match="Leaked tracer"):
            TRANSFORMATIONS[name](lambda x: kept.append(x) or x)(1.0)
    TRANSFORMATIONS[name](lambda x: kept.append(x) or x)(1.0)


def test_make_jaxpr_with_named_axes():
    def function(x):
        return jax.lax.psum(x, "i") / jax.lax.axis_size("i")

    jaxpr = jax.make_jaxpr(function, axis_env=[("i", 2)])(1.0)
    mean = jax.vmap(lambda x: jax.core.eval_jaxpr(jaxpr, [], x)[0], axis_name="i")
    assert mean(jnp.array([1.0, 3.0])).tolist() == [2, 2]


def test_eval_shape_takes_and_returns_descriptions():
    described = jax.ShapeDtypeStruct((2,), "int8")

    def function(x):
        return x, described

    assert jax.eval_shape(function, jax.typeof(described)) == (described, described)
    with pytest.raises(TypeError, match="has no value"):
        jax.jit(function)(jnp.zeros(2, "int8"))


def test_the_cotangent_of_an_integer_needs_only_its_shape():
    result, pull = jax.vjp(lambda x: (2 * x, jnp.arange(2), x > 0), 1.0)
    assert pull(result) == pull((2.0, np.ones(2), 0.0)) == (4,)
    with pytest.raises(ValueError, match=r"cotangent\[1\] must have type float0\[2\]"):
        pull((2.0, 1, True))


@pytest.mark.parametrize(
    "aux_of",
    [
        lambda f: jax.grad(f, has_aux=True)(1.0)[1],
        lambda f: jax.jvp(f, (1.0,), (1.0,), has_aux=True)[2],
        lambda f: jax.vjp(f, 1.0, has_aux=True)[2],
        lambda f: jax.linearize(f, 1.0, has_aux=True)[2],
        lambda f: jax.jacfwd(f, has_aux=True)(1.0)[1],
        lambda f: jax.jacrev(f, has_aux=True)(1.0)[1],
    ],
)
def test_an_auxiliary_result_is_put_together_outside_the_transformation(aux_of):
    """A variable of flax can be changed only under the transformation in which it was made."""

    class Node:
        def __init__(self, value):
            self.value, self.place = value, jax.extend.core.get_opaque_trace_state()

    jax.tree_util.register_pytree_node(Node, lambda x: ([x.value], None), lambda _, xs: Node(*xs))
    aux = aux_of(lambda x: (x, Node(3 * x)))
    assert (aux.value, aux.place) == (3, jax.extend.core.get_opaque_trace_state())


def test_a_mapped_result_without_an_axis_is_named():
    with pytest.raises(ValueError, match=r"out_axes\['b'\], got axis spec None"):
        jax.vmap(lambda x: {"a": 1, "b": x}, out_axes=None)(jnp.ones(2))


def test_einsum_tells_a_foreign_product_the_dtype_of_the_result():
    def narrowing(x, y, axes, precision, preferred_element_type):
        x, y = (z.astype(jnp.float8_e4m3fn) for z in (x, y))
        return jax.lax.dot_general(x, y, {axes: axes}[axes], precision, preferred_element_type)

    x = jnp.full(3, 256.0)
    assert_close(jnp.einsum("i,i", x, x, _dot_general=narrowing), np.float32(3 * 256**2))


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Point:
    """A node that can be made only of arrays."""

    x: jax.Array
    y: jax.Array

    def __post_init__(self):
        self.x, self.y = jnp.asarray(self.x), jnp.asarray(self.y)


def test_a_node_is_never_made_of_placeholders():
    point = Point(jnp.arange(2.0), jnp.full(2, 3.0))

    def area(p, scale=1.0):
        return scale * p.x * p.y

    assert_close(jax.vmap(area, (0, None))(point, 2.0), np.array([0.0, 6.0]))
    assert_close(jax.vjp(area, point)[1](jnp.ones(2)), (Point(point.y, point.x),))
    _, pull = jax.vjp(area, point, 1.0, saveable_args=(False, True))
    pull = pull.replace(args_res=[point, pull.args_res[1]])
    assert_close(pull(jnp.ones(2))[0], Point(point.y, point.x))

    compiled = jax.jit(area, static_argnames="scale").lower(point, scale=2).compile()
    assert_close(compiled(point), np.array([0.0, 6.0]))
    with pytest.raises(jax.errors.TracerBoolConversionError, match=r"argument p\[<flat index 1>"):
        jax.jit(lambda p: 1 if p.y[0] else 0)(point)

    swapped = jax.custom_vjp(area)
    swapped.defvjp(lambda p, s: (area(p, s), p), lambda p, g: (p, None))
    assert_close(jax.grad(lambda p: swapped(p).sum())(point), point)


def test_vmap_matches_axes_to_nodes_by_position():
    x, named = jnp.arange(2.0), collections.namedtuple("Named", "x y")
    for node in [[x, 1.0], named(x, 1.0), {"x": x, "y": 1.0}, Point(x, 1.0)]:
        assert_close(jax.vmap(lambda n: sum(jax.tree.leaves(n)), ((0, None),))(node), x + 1)
    assert_close(jax.vmap(lambda y: [y, x], out_axes=(0, None))(x), [x, x])
    for axes in [({"a": 0, "b": None},), ((0, None, 0),), ()]:
        with pytest.raises(ValueError, match="must be a tree prefix"):
            jax.vmap(lambda n: n["x"], axes)({"x": x, "y": 1.0})


def test_a_jacobian_is_as_weak_as_what_it_varies():
    def strong(x):
        return x * jnp.float32(2)

    assert jax.hessian(lambda x: x**3)(1.0).weak_type
    assert jax.jacrev(strong)(1.0).weak_type
    assert not jax.jacfwd(strong)(1.0).weak_type
    assert jax.jacrev(strong, allow_int=True)(1).dtype == jax.float0
