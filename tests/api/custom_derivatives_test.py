import functools

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_derivatives import SymbolicZero, linear_call
from tests.support import assert_close


@jax.custom_jvp
def doubled_slope(x):
    return jnp.sin(x)


doubled_slope.defjvp(lambda xs, ts: (doubled_slope(*xs), 2 * jnp.cos(*xs) * ts[0]))


@jax.custom_vjp
def doubled_gradient(x):
    return jnp.sin(x)


doubled_gradient.defvjp(lambda x: (doubled_gradient(x), x), lambda x, g: (2 * jnp.cos(x) * g,))


@pytest.mark.parametrize("function", [doubled_slope, doubled_gradient])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: f,
        jax.jit,
        jax.checkpoint,
        lambda f: lambda x: lax.map(f, jnp.stack([x]))[0],
        lambda f: lambda x: jax.vmap(f)(jnp.stack([x]))[0],
    ],
)
def test_the_rule_survives_every_wrapper_and_order(function, wrap):
    assert_close(jax.value_and_grad(wrap(function))(1.0), (np.sin(1), 2 * np.cos(1)))
    assert_close(jax.grad(lambda x: jax.value_and_grad(wrap(function))(x)[0])(1.0), 2 * np.cos(1))
    assert_close(jax.grad(jax.grad(wrap(function)))(1.0), -2 * np.sin(1))


def test_rules_may_branch_on_values_under_plain_grad():
    @jax.custom_jvp
    def hinge(x):
        return x if x > 0 else 0 * x

    hinge.defjvp(lambda xs, ts: (hinge(*xs), ts[0] if xs[0] > 0 else 3 * ts[0]))

    @jax.custom_vjp
    def positive_gradient(x):
        return x

    positive_gradient.defvjp(lambda x: (x, None), lambda _, g: (g if g > 0 else -g,))
    assert [jax.grad(hinge)(x) for x in (1.0, -1.0)] == [1, 3]
    assert jax.grad(lambda x: -2 * positive_gradient(x))(1.0) == 2


def test_pytrees_defaults_keywords_and_fixed_arguments():
    @functools.partial(jax.custom_vjp, nondiff_argnums=[0])
    def apply(activation, inputs, shift=1.0):
        return {"y": activation(inputs["x"]) * inputs["n"] + shift}

    apply.defvjp(
        lambda activation, inputs, shift: (apply(activation, inputs, shift), inputs["n"]),
        lambda activation, n, g: ({"x": activation(g["y"]) * n, "n": None}, None),
    )
    for run in (lambda f: f, jax.jit):
        value, slope = jax.value_and_grad(
            run(lambda x: apply(jnp.exp, inputs={"x": x, "n": 3})["y"])
        )(0.0)
        assert_close((value, slope), (4.0, 3 * np.e))


def test_integer_arguments_get_float0_tangents():
    @jax.custom_jvp
    def times(x, n):
        return x * n, n

    @times.defjvp
    def rule(primals, tangents):
        assert tangents[1].dtype == jax.float0
        return times(*primals), (tangents[0] * primals[1], tangents[1])

    assert jax.grad(lambda x: jax.jit(times)(x, 3)[0])(1.0) == 3


def test_a_custom_function_may_be_applied_to_tangents():
    @jax.custom_jvp
    def triple(x):
        return 3 * x

    triple.defjvp(lambda xs, ts: (triple(*xs), triple(*ts)))
    assert jax.grad(triple)(1.0) == jax.grad(jax.jit(triple))(1.0) == 3


def test_a_shared_result_is_not_counted_for_each_point_of_a_vmap():
    @jax.custom_vjp
    def pair(x, w):
        return x * w, 2 * w

    pair.defvjp(
        lambda x, w: (pair(x, w), (x, w)), lambda xw, g: (g[0] * xw[1], g[0] * xw[0] + 2 * g[1])
    )
    x = jnp.array([1.0, 2.0, 4.0])
    assert jax.grad(lambda w: sum(jax.vmap(pair, (0, None))(x, w)).sum())(1.0) == 7 + 3 * 2


def test_custom_vjp_has_no_forward_mode():
    for function in (doubled_gradient, jax.jit(doubled_gradient)):
        with pytest.raises(TypeError, match="forward-mode autodiff"):
            jax.jvp(function, (1.0,), (1.0,))


def test_closing_over_a_differentiated_value_is_an_error():
    def outer(scale):
        inner = jax.custom_jvp(lambda x: x * scale)
        inner.defjvps(lambda t, y, x: t * scale)
        return inner(scale)

    for function in (outer, jax.jit(outer)):
        with pytest.raises(jax.errors.UnexpectedTracerError, match="custom derivative"):
            jax.grad(function)(2.0)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda xs, ts: xs[0], "must return a pair"),
        (lambda xs, ts: (xs[0], jnp.zeros(2)), r"must have type float32\[\]"),
        (lambda xs, ts: (jnp.zeros(2), jnp.zeros(2)), "must return the same result"),
    ],
)
def test_faulty_jvp_rules(rule, message):
    function = jax.custom_jvp(lambda x: x)
    function.defjvp(rule)
    with pytest.raises(TypeError, match=message):
        jax.grad(jax.jit(function))(1.0)


@pytest.mark.parametrize(
    ("backward", "error"),
    [
        (lambda _, g: g, TypeError),
        (lambda _, g: (g, g), TypeError),
        (lambda _, g: (jnp.zeros(2),), ValueError),
    ],
)
def test_faulty_backward_rules(backward, error):
    function = jax.custom_vjp(lambda x: x)
    function.defvjp(lambda x: (x, None), backward)
    with pytest.raises(error, match="The backward rule"):
        jax.grad(function)(1.0)


WRAPPERS = [
    lambda f: f,
    jax.jit,
    jax.checkpoint,
    lambda f: lambda *xs: jax.tree.map(jnp.sum, jax.vmap(f)(*[jnp.stack([x]) for x in xs])),
    lambda f: lambda *xs: lax.cond(True, f, f, *xs),
]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_symbolic_zeros_in_a_jvp_rule_are_exact(wrap):
    seen = set()
    pair = jax.custom_jvp(lambda x, y: (2 * x, y))

    def rule(primals, tangents):
        seen.add(tuple(isinstance(t, SymbolicZero) for t in tangents))
        return pair(*primals), (3 * tangents[0], tangents[1])

    pair.defjvp(rule, symbolic_zeros=True)
    assert jax.grad(lambda x: sum(wrap(lambda x, y: pair(*pair(x, y)))(x, 1.0)))(1.0) == 9
    assert seen == {(False, True)}


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_symbolic_zeros_in_vjp_rules_are_exact(wrap):
    seen = set()
    pair = jax.custom_vjp(lambda x, y: (2 * x, y))

    def forward(x, y):
        seen.add(("perturbed", x.perturbed, y.perturbed))
        return pair(*jax.custom_derivatives.custom_vjp_primal_tree_values((x, y))), None

    def backward(_, cotangents):
        seen.add(("zero", *[isinstance(t, SymbolicZero) for t in cotangents]))
        return 3 * cotangents[0], cotangents[1]

    pair.defvjp(forward, backward, symbolic_zeros=True)
    assert jax.grad(lambda x: wrap(pair)(x, 1.0)[0])(1.0) == 3
    assert seen == {("perturbed", True, False), ("zero", False, True)}


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_closure_convert_lets_a_rule_cover_a_closure(wrap):
    @functools.partial(jax.custom_vjp, nondiff_argnums=[0])
    def apply(function, x, *closed_over):
        return function(x, *closed_over)

    apply.defvjp(
        lambda function, *args: (function(*args), args),
        lambda function, args, g: jax.vjp(function, *args)[1](10 * g),
    )

    def outer(scale, x):
        count, offset = (x > 0).astype(int), np.ones(2, "float32")
        converted, values = jax.closure_convert(lambda x: (scale * x * count + offset).sum(), x)
        with pytest.raises(TypeError, match="structured like"):
            converted([x], *values)
        return apply(converted, x, *values)

    assert jax.grad(wrap(outer), (0, 1))(2.0, 3.0) == (60, 40)


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_custom_gradient(wrap):
    product = jax.custom_gradient(lambda x, y: (x * y, lambda g: (10 * g * y, None)))
    cube = jax.custom_gradient(lambda x: (x**3, lambda g: g * x**2))
    assert jax.value_and_grad(wrap(product), (0, 1))(2.0, 3.0) == (6, (30, 0))
    assert jax.grad(jax.grad(wrap(cube)))(5.0) == 10


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_linear_call_alternates_with_its_transpose(wrap):
    def function(scale, x):
        return linear_call(lambda r, x: r * scale * x, lambda r, g: (r + scale) * g, 3.0, x)

    def transposed(f):
        return lambda g: jax.linear_transpose(f, 1.0)(g)[0]

    once = transposed(lambda x: wrap(function)(5.0, x))
    assert (once(1.0), transposed(once)(1.0)) == (8, 15)
    assert jax.grad(wrap(function), (0, 1))(5.0, 2.0) == (6, 8)


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_optimize_remat_skips_the_forward_rule_where_it_can(wrap):
    function = jax.custom_vjp(lambda x: 2 * x)
    function.defvjp(lambda x: (3 * x, jnp.exp(x)), lambda r, g: (r * g,), optimize_remat=True)
    assert jax.value_and_grad(function)(1.0)[0] == 3
    assert_close(jax.value_and_grad(jax.checkpoint(wrap(function)))(1.0), (2.0, np.e))


def test_backward_rules_can_log():
    triple = jax.custom_gradient(lambda x: (3 * x, lambda g: (3 * g, {"g": g})), with_logs=True)

    def run(function, x=1.0):
        return jax.tree.map(lambda x: x.tolist(), jax.grad(function, with_logs=True)(x))

    assert jax.jit(jax.grad(triple))(1.0) == 3
    assert run(jnp.negative) == (-1, {})
    assert run(jax.checkpoint(jax.jit(triple))) == (3, {"g": 1})
    assert run(lambda x: lax.fori_loop(0, 2, lambda _, x: triple(x), x)) == (9, {"g": [3, 1]})
    assert run(lambda x: jax.vmap(triple)(x) @ jnp.arange(2.0), jnp.ones(2))[1] == {"g": [0, 1]}
    entry = run(lambda x: lax.cond(True, triple, jnp.sin, x))[1]["g"]
    assert (entry.index, entry.branches) == (1, [None, 1])
    assert jax.vjp(triple, 1.0)[1].with_logs(2.0) == ((6,), {"g": 2})
    with pytest.raises(ValueError, match="Duplicate"):
        run(lambda x: triple(triple(x)))


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_python_numbers_among_the_residuals_stay_such(wrap):
    total = jax.custom_vjp(lambda x: x.sum())
    total.defvjp(
        lambda x: (x.sum(), (x.shape, True)), lambda r, g: (r[1] and jnp.full(r[0], 5 * g),)
    )
    assert jax.grad(wrap(lambda x: total(x * jnp.ones(2))))(1.0) == 10


def _in_a_while_loop(f):
    def step(state):
        return state[0] + 1, f(*state[2]), state[2]

    def run(*xs):
        first = jax.tree.map(jnp.zeros_like, jax.eval_shape(f, *xs))
        return lax.while_loop(lambda state: state[0] < 1, step, (0, first, xs))[1]

    return run


def _in_shard_map(f):
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("i",))
    return jax.shard_map(f, mesh=mesh, in_specs=jax.P(), out_specs=jax.P())


BOUNDARIES = {
    "none": lambda f: f,
    "jit": jax.jit,
    "checkpoint": jax.checkpoint,
    "scan": lambda f: lambda *xs: jax.tree.map(jnp.sum, lax.map(lambda _: f(*xs), jnp.ones(1))),
    "cond": lambda f: lambda *xs: lax.cond(jnp.ones(()) > 0, f, f, *xs),
    "while": _in_a_while_loop,
    "shard_map": _in_shard_map,
    "nested": lambda f: jax.jit(jax.checkpoint(jax.jit(f))),
}


@pytest.mark.parametrize("place", ["rule", "between", "blocker", "all"])
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_backward_rule_runs_even_if_a_later_one_gave_it_none(boundary, place):
    """Training in float8 passes statistics out this way, in the place of a gradient."""
    recorded = jax.custom_vjp(lambda x, statistic: x)
    recorded.defvjp(lambda x, statistic: (x, 10 * x), lambda saved, _: (None, saved))
    blocked = jax.custom_vjp(lambda x: x)
    blocked.defvjp(lambda x: (x, None), lambda _, cotangent: (None,))

    def at(name):
        return BOUNDARIES[boundary if name == place else "none"]

    def loss(used, unused):
        x, _ = at("rule")(lambda a, b: (recorded(3.0, a), recorded(1.0, b)))(used, unused)
        return at("blocker")(blocked)(at("between")(lambda x: 2 * x)(x))

    for run in (lambda f: f, jax.jit):
        assert run(jax.grad(at("all")(loss), (0, 1)))(0.0, 0.0) == (30, 0)


@pytest.mark.parametrize("wrap", [jax.jit, jax.checkpoint, lambda f: jax.jit(jax.jit(f))])
def test_unmapped_custom_calls_can_name_a_vmap_axis(wrap):
    def mapped(function, x):
        return jax.vmap(lambda y: wrap(function)(x) * y, axis_name="i")(jnp.ones(3))

    def scaled(x):
        return x * lax.axis_index("i")

    with_jvp, with_vmap = jax.custom_jvp(scaled), jax.custom_batching.custom_vmap(scaled)
    with_jvp.defjvps(lambda tangent, _, x: 2 * scaled(tangent))
    with_vmap.def_vmap(lambda size, batched, x: (x * jnp.arange(size), True))
    assert mapped(with_jvp, 2.0).tolist() == mapped(with_vmap, 2.0).tolist() == [0, 2, 4]
    assert jax.grad(lambda x: mapped(with_jvp, x).sum())(2.0) == 6

    summed = jax.custom_vjp(lambda x: x)
    summed.defvjp(lambda x: (x, None), lambda _, cotangent: (lax.psum(cotangent, "i"),))
    assert jax.grad(lambda x: mapped(summed, x).sum())(2.0) == 9
