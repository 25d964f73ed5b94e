"""Under vmap, code that a lane should not run can neither hang nor fail for it."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, compilations, each_seed, looped, primitives_of

XS = np.float32([0, 3, -2, 40])


def grow(x):
    """It ends only for a positive number."""
    return lax.while_loop(lambda y: y < 100, lambda y: 2 * y, x)


def if_positive(function):
    return lambda x: lax.cond(x > 0, function, jnp.sin, x)


def checked_root(x):
    def root(values):
        if (np.asarray(values) <= 0).any():
            raise ValueError("not positive")
        return np.sqrt(values)

    return lambda method: jax.pure_callback(root, x, x, vmap_method=method)


@jax.custom_jvp
def loops_in_jvp(x):
    return 2 * x


loops_in_jvp.defjvps(lambda t, _, x: t * grow(x))


@jax.custom_vjp
def loops_in_backward(x):
    return 2 * x


loops_in_backward.defvjp(lambda x: (2 * x, x), lambda x, g: (g * grow(x),))


def inside_loop(function):
    """A lane that has finished holds a number that is not positive."""

    def step(state):
        return state[0] - 15, state[1] + function(state[0])

    return lambda x: lax.while_loop(lambda s: s[0] > 0, step, (x, 0 * x))[1]


def counted(x):
    steps = jnp.where(x > 0, 3, 2**31 - 1)
    return lax.fori_loop(0, steps, lambda _, y: jnp.sin(y) + x, x)


HAZARDS = {
    "while": grow,
    "fori": counted,
    "jit": jax.jit(lambda x: jnp.log(x) + jax.jit(grow)(x)),
    "scan": lambda x: lax.scan(lambda c, _: (grow(c) / 64, None), x, length=2)[0],
    "checkpoint": jax.checkpoint(grow),
    "cond": lambda x: lax.cond(x < 10, grow, jnp.sqrt, x),
    "jvp rule": loops_in_jvp,
    "backward rule": loops_in_backward,
}


@pytest.mark.parametrize("name", HAZARDS)
@pytest.mark.parametrize("place", [if_positive, inside_loop])
def test_values_and_gradients_are_those_of_each_lane_alone(name, place):
    function = place(HAZARDS[name])
    alone = jax.jit(jax.value_and_grad(function))
    summed = jax.jit(jax.grad(lambda xs: jax.vmap(function)(xs).sum()))
    mapped = jax.jit(jax.vmap(alone))
    for xs in (XS, -abs(XS)):
        values, slopes = looped(alone, [0])(xs)
        assert_close(jax.vmap(function)(xs), values)
        assert_close(mapped(xs), (values, slopes))
        assert_close(summed(xs), slopes)


def test_forward_mode_and_switch():
    def function(x):
        return lax.switch(jnp.sign(x).astype(int) + 1, [lambda x: grow(-x), jnp.cos, grow], x)

    want = looped(lambda x: jax.jvp(function, [x], [x]), [0])(XS)
    assert_close(jax.jvp(jax.vmap(function), [XS], [XS]), want)
    assert_close(jax.vmap(lambda x: jax.jvp(function, [x], [x]))(XS), want)


def test_a_shared_loop_is_skipped_if_no_lane_takes_it():
    def function(takes, count):
        return lax.cond(takes, lambda: grow(count), lambda: 7)

    mapped = jax.vmap(function, (0, None))
    assert mapped(np.array([False, False]), 0).tolist() == [7, 7]
    assert mapped(np.array([False, True]), 25).tolist() == [7, 100]
    assert mapped(np.zeros(0, bool), 0).shape == (0,)

    def nested(a, b):
        return lax.cond(a, lambda: function(b, 0), lambda: 8)

    assert jax.vmap(nested)(np.array([True, False]), np.array([False, True])).tolist() == [7, 8]


@each_seed(3)
@pytest.mark.parametrize("place", [if_positive, inside_loop])
def test_nested_vmaps(seed, place):
    def function(a, b):
        return place(lambda x: grow(x) * b)(a - b)

    a, b = np.random.default_rng(seed).integers(-30, 30, (2, 4)).astype("f")
    a[seed], b[seed] = -40, 40  # A whole row and a whole column are idle.
    grid = jax.vmap(jax.vmap(function, (None, 0)), (0, None))
    values, slopes = looped(looped(jax.jit(jax.value_and_grad(function, 1)), [None, 0]), [0, None])(
        a, b
    )
    assert_close(grid(a, b), values)
    assert_close(jax.grad(lambda b: grid(a, b).sum())(b), slopes.sum(0))


@pytest.mark.parametrize("method", ["sequential", "expand_dims", "broadcast_all"])
@pytest.mark.parametrize("place", [if_positive, inside_loop])
def test_a_callback_sees_only_values_that_reach_it(method, place):
    function = place(lambda x: checked_root(x)(method))
    for xs in (XS, -abs(XS)):
        assert_close(jax.jit(jax.vmap(function))(xs), looped(function, [0])(xs))


def test_keys_and_refs_pass_into_a_guarded_loop():
    limit = jax.new_ref(5.0)

    def draw(key, x):
        def step(state):
            key, other = jax.random.split(state[0])
            return key, state[1] + x * jax.random.uniform(other)

        return lax.while_loop(lambda s: s[1] < limit[...], step, (key, 0.0))[1]

    def function(key, x):
        return lax.cond(x > 0, draw, lambda _, x: x, key, x)

    keys = jax.random.split(jax.random.key(0), 4)
    assert_close(jax.vmap(function)(keys, XS), looped(function, [0, 0])(keys, XS))


@pytest.mark.parametrize("place", [if_positive, inside_loop])
@pytest.mark.parametrize("holder", [jnp.asarray, jax.new_ref])
def test_an_idle_lane_adds_no_nan_to_a_shared_gradient(place, holder):
    def loss(weight, mapping):
        held = holder(weight)
        return mapping(place(lambda x: jnp.log(grow(x) * x) * held[...]))(XS).sum()

    want = jax.grad(loss)(2.0, lambda f: lambda xs: lax.map(f, xs))
    assert_close(jax.grad(loss)(2.0, jax.vmap), want)


def test_plain_branches_stay_plain_and_eager_calls_compile_once():
    plain = jax.vmap(if_positive(lambda x: jax.nn.relu(x) + jnp.logaddexp(x, 1) + jnp.hypot(x, 1)))
    assert not {"cond", "argmax"} & set(primitives_of(plain, XS))
    function = jax.vmap(if_positive(grow))
    function(XS)
    with compilations() as compiled:
        function(XS)
    assert not compiled
