"""Transformations in any nesting, and the five compositions likeliest to break a design."""

import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from tests.support import (
    assert_close,
    check_derivatives,
    each_seed,
    equations,
    looped,
    primitives_of,
    random_array,
)

pytestmark = pytest.mark.usefixtures("x64")

WRAPPERS = {
    "plain": lambda f: f,
    "jit": jax.jit,
    "checkpoint": jax.checkpoint,
    "scan": lambda f: (
        lambda *xs: jax.tree.map(lambda y: y[1], lax.map(lambda _: f(*xs), jnp.arange(2)))
    ),
    "cond": lambda f: lambda *xs: lax.cond(False, lambda: f(*xs), lambda: f(*xs)),
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


def doubles(*shape, seed=0):
    return random_array(shape, "float64", seed)


def recurrence(weight, xs):
    def step(state, x):
        state = jnp.tanh(state @ weight + x)
        return state, state.sum()

    last, sums = lax.scan(step, jnp.zeros(3), xs)
    return last @ last + sums.prod()


@each_wrapper
def test_grad_of_checkpoint_of_scan(wrap):
    args = doubles(3, 3), doubles(4, 3)
    function = wrap(jax.checkpoint(recurrence))
    assert_close(jax.grad(function, (0, 1))(*args), jax.grad(recurrence, (0, 1))(*args))
    check_derivatives(function, args, order=2)


def test_checkpoint_of_scan_saves_only_its_arguments():
    args = doubles(3, 3), doubles(4, 3)
    _, pull = jax.vjp(jax.checkpoint(recurrence), *args)
    assert sorted(x.shape for x in jax.tree.leaves(pull)) == [(3, 3), (4, 3)]
    assert len(jax.tree.leaves(jax.vjp(recurrence, *args)[1])) > 2


@jax.custom_jvp
def running_product(xs):
    return lax.scan(lambda total, x: (total * x, total * x), 1.0, xs)[1]


@running_product.defjvp
def _running_product_jvp(primals, tangents):
    """Primals and tangents share one loop, which reverse mode has to take apart."""

    def step(carry, pair):
        (total, slope), (x, dx) = carry, pair
        carry = total * x, slope * x + total * dx
        return carry, carry

    return lax.scan(step, (1.0, 0.0), (primals[0], tangents[0]))[1]


@each_wrapper
def test_custom_jvp_rule_that_contains_a_scan(wrap):
    function = wrap(running_product)
    check_derivatives(function, [doubles(4)], order=2)
    batch = doubles(2, 4)
    assert_close(jax.vmap(jax.jacrev(function))(batch), jax.vmap(jax.jacfwd(jnp.cumprod))(batch))
    assert_close(jax.jacrev(jax.vmap(function))(batch), jax.jacfwd(jax.vmap(jnp.cumprod))(batch))


def scaled_sine(x, scale, in_function):
    """Its gradient is `scale * cos(x)`, where `scale` reaches the rules only by closure."""

    @jax.custom_vjp
    def function(x):
        return jnp.sin(x) * scale if in_function else jnp.sin(x)

    function.defvjp(lambda x: (function(x), jnp.cos(x)), lambda cos, g: (g * cos * scale,))
    return function(x)


@each_wrapper
@pytest.mark.parametrize("in_function", [True, False])
@pytest.mark.parametrize("x_axis", [0, None])
def test_custom_vjp_that_closes_over_a_vmap_tracer(wrap, in_function, x_axis):
    x, scales = doubles(3) if x_axis == 0 else doubles(), doubles(3, seed=1)
    slopes = scales * np.cos(x)

    def function(x, scale):
        return scaled_sine(x, scale, in_function)

    def total(mapped):
        return lambda x: mapped(x, scales).sum()

    axes, summed = (x_axis, 0), slopes if x_axis == 0 else slopes.sum()
    assert_close(jax.vmap(jax.grad(wrap(function)), axes)(x, scales), slopes)
    assert_close(jax.vmap(wrap(jax.grad(function)), axes)(x, scales), slopes)
    assert_close(jax.grad(total(jax.vmap(wrap(function), axes)))(x), summed)
    assert_close(jax.grad(total(wrap(jax.vmap(function, axes))))(x), summed)


@each_wrapper
def test_refs_under_grad(wrap):
    def with_refs(xs, weight):
        state, history = jax.new_ref(jnp.ones(2)), jax.new_ref(jnp.zeros((4, 2)))

        @wrap
        def update(i):
            state[...] = jnp.sin(state[...] * weight + jnp.asarray(xs)[i])
            history[i] += state[::-1]

        lax.fori_loop(0, 4, lambda i, _: update(i), None)
        return (history[...] ** 2).sum() + jax.freeze(state)[0]

    def pure(xs, weight):
        state, history = jnp.ones(2), jnp.zeros((4, 2))
        for i in range(4):
            for _ in range(2 if wrap is WRAPPERS["scan"] else 1):
                state = jnp.sin(state * weight + xs[i])
                history = history.at[i].add(state[::-1])
        return (history**2).sum() + state[0]

    args = doubles(4, 2), doubles(2)
    expected = jax.value_and_grad(pure, (0, 1))(*args)
    assert_close(jax.value_and_grad(with_refs, (0, 1))(*args), expected)
    assert_close(jax.value_and_grad(jax.jit(with_refs), (0, 1))(*args), expected)
    assert_close(jax.hessian(with_refs, 1)(*args), jax.hessian(pure, 1)(*args))
    batch = doubles(3, 4, 2), args[1]
    assert_close(
        jax.vmap(jax.grad(with_refs), (0, None))(*batch), looped(jax.grad(pure), (0, None))(*batch)
    )


def foreign_multiply_add():
    """`x * y + z`, as another package would define it, with no rule for reverse mode."""
    primitive = Primitive("multiply_add")
    primitive.def_impl(lambda x, y, z: np.asarray(x) * np.asarray(y) + np.asarray(z))
    primitive.def_abstract_eval(lambda x, y, z: jax.core.ShapedArray(x.shape, x.dtype))

    def jvp(primals, tangents):
        (x, y, _), (dx, dy, dz) = primals, map(ad.instantiate_zeros, tangents)
        return primitive.bind(*primals), primitive.bind(dx, y, primitive.bind(x, dy, dz))

    def transpose(cotangent, x, y, z):
        zero = jnp.zeros_like(cotangent)
        if ad.is_undefined_primal(x):
            return primitive.bind(cotangent, y, zero), None, cotangent
        return None, primitive.bind(x, cotangent, zero), cotangent

    ad.primitive_jvps[primitive], ad.primitive_transposes[primitive] = jvp, transpose
    return primitive


def test_foreign_primitive_with_only_jvp_and_transpose_rules():
    primitive = foreign_multiply_add()
    assert jax.grad(lambda x: primitive.bind(x, x, 10.0))(2.0) == 4.0
    check_derivatives(
        lambda x, y: jnp.sin(primitive.bind(x, y, x)), [doubles(3), doubles(3, seed=1)], order=2
    )
    with pytest.raises(NotImplementedError, match="Batching rule for 'multiply_add'"):
        jax.vmap(primitive.bind)(*[doubles(2)] * 3)
    with pytest.raises(NotImplementedError, match="'multiply_add' cannot be compiled for cpu"):
        jax.jit(primitive.bind)(1.0, 2.0, 3.0)


@each_wrapper
def test_foreign_primitive_composes_once_it_can_be_lowered_and_batched(wrap):
    primitive = foreign_multiply_add()
    mlir.register_lowering(
        primitive, mlir.lower_fun(lambda x, y, z: x * y + z, multiple_results=False)
    )
    batching.primitive_batchers[primitive] = lambda args, dims: (
        primitive.bind(*jnp.broadcast_arrays(*args)),
        0,
    )
    x = doubles(3)
    assert_close(jax.vmap(jax.grad(wrap(lambda x: primitive.bind(x, x, x))))(x), 2 * x + 1)


# Each maps a function from scalars to scalars to another, and says how many derivatives it takes.
NESTABLE = {
    "jit": (jax.jit, 0),
    "checkpoint": (jax.checkpoint, 0),
    "vmap": (lambda f: lambda x: jax.vmap(f)(jnp.stack([x, x]))[1], 0),
    "jaxpr": (
        lambda f: lambda x: jax.core.eval_jaxpr(j := jax.make_jaxpr(f)(x), j.consts, x)[0],
        0,
    ),
    "scan": (WRAPPERS["scan"], 0),
    "grad": (jax.grad, 1),
    "jvp": (lambda f: lambda x: jax.jvp(f, (x,), (1.0,))[1], 1),
    "linearize": (lambda f: lambda x: jax.linearize(f, x)[1](1.0), 1),
    "vjp": (lambda f: lambda x: jax.vjp(f, x)[1](1.0)[0], 1),
}


@pytest.mark.parametrize("outer", NESTABLE)
def test_any_nesting(outer):
    rng = random.Random(outer)
    for inner in NESTABLE:
        for names in ([inner, outer], [*rng.choices(list(NESTABLE), k=2), inner, outer]):
            function, order = lambda x: jnp.sin(2 * x), 0
            for name in names:
                function, order = NESTABLE[name][0](function), order + NESTABLE[name][1]
            assert_close(function(0.3), 2**order * np.sin(0.6 + order * np.pi / 2))
            assert jax.eval_shape(function, 0.3).shape == ()


def test_perturbations_are_not_confused():
    assert jax.grad(lambda x: x * jax.grad(lambda y: x + y)(1.0))(1.0) == 1.0
    assert jax.grad(lambda x: x * jax.jit(jax.grad(lambda y: x * y))(1.0))(3.0) == 6.0


def random_program(rng, depth):
    """A smooth function of two vectors to one, made of control flow and calls at random."""
    if depth == 0:
        return rng.choice(
            [
                lambda x, y: jnp.sin(x) * y,
                lambda x, y: x,
                lambda x, y: jnp.tanh(y)[::-1],
                lambda x, y: jnp.ones(3),
                lambda x, y: x - y.mean(),
                lambda x, y: jnp.logaddexp(x, y),
            ]
        )
    f, g = random_program(rng, depth - 1), random_program(rng, rng.randrange(depth))
    options = {"reverse": rng.random() < 0.5, "unroll": rng.choice([1, 2])}
    policy = rng.choice([None, lambda primitive, *_, **params: primitive.name in ("sin", "mul")])

    def scan(x, y):
        (a, b), ys = lax.scan(
            lambda c, z: ((c[1], f(c[0], y * z)), g(c[0], x)),
            (x, jnp.zeros(3)),
            jnp.arange(3.0),
            **options,
        )
        return a + b * ys[1]

    def with_ref(x, y):
        ref = jax.new_ref(x)
        lax.cond(
            y[0] > 0,
            lambda: jax.ref.set(ref, ..., f(ref[...], y)),
            lambda: jax.ref.addupdate(ref, 1, y[2]),
        )
        return g(ref[...], x)

    return rng.choice(
        [
            scan,
            with_ref,
            lambda x, y: f(g(x, y), x),
            lambda x, y: jax.jit(lambda z: f(z, y))(g(y, x)),
            lambda x, y: jax.checkpoint(f, policy=policy)(g(x, y), y),
            lambda x, y: lax.cond(x[0] > 0.1, f, lambda a, _: g(a, y), x, y),
            lambda x, y: jax.vmap(f, (1, None))(jnp.stack([x, g(x, y)], 1), y).sum(0),
            lambda x, y: jax.grad(lambda z: jnp.sin(f(z, y)).sum())(g(x, y)),
        ]
    )


@each_seed(40)
def test_random_programs(seed):
    program = random_program(random.Random(seed), 3)

    def function(x, y):
        return program(jnp.asarray(x), jnp.asarray(y))

    x, y, batch = doubles(3, seed=seed), doubles(3, seed=seed + 1000), doubles(2, 3, seed=seed)
    with jax.disable_jit():
        expected = function(x, y)
    compiled = jax.jit(function)
    assert_close(compiled(x, y), expected)
    assert_close(
        jax.jit(jax.vmap(function, (0, None)))(batch, y), looped(compiled, (0, None))(batch, y)
    )
    check_derivatives(compiled, [x, y])


def test_nested_calls_are_transformed_once_each():
    function = jnp.sin
    for _ in range(12):
        function = jax.jit(lambda x, inner=function: inner(inner(x)))

    def distinct(jaxpr, seen):
        for inner in [j for eqn in jaxpr.eqns for j in eqn.subjaxprs() if j not in seen]:
            seen.add(inner)
            distinct(inner, seen)
        return len(seen)

    with jax.enable_checks(False):
        assert distinct(jax.make_jaxpr(jax.vmap(function))(doubles(2)), set()) == 12


def test_long_programs_need_no_recursion():
    def chain(x):
        for _ in range(3000):
            x = jnp.sin(x)
        return x

    assert primitives_of(jax.grad(chain), 1.0).count("cos") == 3000


def test_scan_stacks_only_residuals_that_vary():
    @jax.jit
    def layer(state, weight):
        return jnp.tanh(state @ (2 * weight))

    def loss(weight, start):
        return lax.scan(lambda state, _: (layer(state, weight), None), start, length=7)[0].sum()

    jaxpr = jax.make_jaxpr(jax.grad(loss))(doubles(5, 5), doubles(5))
    assert {
        var.aval.shape for eqn in equations(jaxpr) for var in eqn.outvars if 7 in var.aval.shape
    } == {(7, 5)}
