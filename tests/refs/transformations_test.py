"""Refs under barriers, `checkpoint`, `vmap` and custom derivatives, and checks for aliases."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close

each_engine = pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])


@each_engine
def test_a_barrier_takes_a_ref(wrap):
    def function(ref, x):
        same, x = lax.optimization_barrier((ref, x))
        same[0] = x
        return ref[0] * x

    ref = jax.new_ref(jnp.ones(2))
    assert (wrap(function)(ref, 3.0), ref[0]) == (9, 3)
    assert jax.grad(wrap(lambda x: function(jax.new_ref(jnp.ones(2)), x)))(3.0) == 6


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.checkpoint])
def test_derivatives_do_not_pass_through_a_ref_for_logs(wrap):
    @wrap
    def loss(x, log):
        log[...] += 3 * x
        return x * x * log[...]

    log = jax.new_ref(1.0, kind="no_grad_no_remat")
    assert (jax.grad(loss)(2.0, log), log[...]) == (28, 7)
    assert jax.grad(lambda x: loss(x, jax.new_ref(x - 1, kind="no_grad_no_remat")))(2.0) == 28
    logs = jax.new_ref(jnp.ones(2), kind="no_grad_no_remat")
    assert jax.grad(lambda x: jax.vmap(loss)(x, logs).sum())(jnp.full(2, 2.0)).tolist() == [28, 28]
    assert logs[...].tolist() == [7, 7]


@each_engine
def test_checkpoint_recomputes_with_the_values_that_a_ref_had(wrap):
    def loss(x):
        state = jax.new_ref(1.0)

        @jax.checkpoint
        def step(x):
            state[...] += 3 * x
            return x * x * state[...]

        return step(x)

    assert jax.grad(wrap(loss))(2.0) == 40


def test_the_type_of_a_ref():
    ref = jax.new_ref(jnp.ones((2, 3)), kind="mine")
    aval = jax.typeof(ref)
    assert (aval.ndim, aval.size, aval.kind, aval.weak_type) == (2, 6, "mine", False)
    assert aval.sharding == jax.typeof(ref[...]).sharding
    assert not ref.committed


def bump(a, b):
    a[...] += b[...]


@pytest.mark.parametrize(
    "call",
    [
        lambda ref: jax.vmap(bump)(ref, ref),
        lambda ref: jax.vmap(jax.jit(lambda a: a.set(ref[0])))(ref),
        lambda ref: jax.vmap(lambda a: lax.cond(a[...] > 0, lambda: a.set(ref[0]), lambda: None))(
            ref
        ),
        lambda ref: jax.checkpoint(bump)(ref, ref),
        lambda ref: lax.cond(True, bump, bump, ref, ref),
        lambda ref: lax.scan(lambda *_: (bump(ref, ref), None), None, ref),
        lambda ref: jax.vjp(bump, ref, ref),
        lambda ref: recorded((ref, ref), 1.0),
        lambda ref: jax.grad(lambda x: recorded((ref, ref), x))(1.0),
        lambda ref: jax.vjp(lambda a: bump(a, ref), ref),
        lambda ref: jax.jvp(lambda a: ref.set(0.0), (ref,), (jax.new_ref(jnp.ones(3)),)),
    ],
)
@each_engine
def test_two_names_for_one_ref_are_refused(call, wrap):
    ref = jax.new_ref(jnp.ones(3))
    with pytest.raises(ValueError, match="same ref twice"):
        wrap(call)(ref)
    assert ref[...].tolist() == [1, 1, 1]


@each_engine
def test_a_mapped_ref_is_the_ref_itself(wrap):
    def function(ref):
        def double(row):
            row[...] *= 2
            ref[0] += 10
            return row[...]

        return jax.vmap(double)(ref)

    ref = jax.new_ref(jnp.arange(3))
    assert wrap(function)(ref).tolist() == ref[...].tolist() == [10, 2, 4]


@each_engine
def test_vmap_over_a_view(wrap):
    ref = jax.new_ref(jnp.zeros((2, 3), int))
    wrap(lambda ref: jax.vmap(lambda item, x: item.set(x))(ref.at[1], jnp.arange(3)))(ref)
    assert ref[...].tolist() == [[0, 0, 0], [0, 1, 2]]


@each_engine
def test_mapped_refs_in_batched_branches_and_loops(wrap):
    @wrap
    def collatz(n, steps):
        def step(_):
            lax.cond(n[...] % 2, lambda: n.set(3 * n[...] + 1), lambda: n.set(n[...] // 2))
            steps.addupdate(1)

        lax.while_loop(lambda _: n[...] != 1, step, None)

    starts, steps = jax.new_ref(jnp.array([[1, 3], [4, 6]])), jax.new_ref(jnp.zeros((2, 2), int))
    jax.vmap(jax.vmap(collatz), 1)(starts, steps)
    assert (steps[...].tolist(), starts[...].max()) == ([[0, 7], [2, 8]], 1)


@jax.custom_vjp
def recorded(ref, x):
    """Its backward rule adds the cotangent to `ref`."""
    return x


recorded.defvjp(lambda ref, x: (x, ref), lambda ref, g: (ref.addupdate(g), g))


def layers(ref, x):
    return lax.scan(lambda x, row: (2 * recorded(row, x), None), x, ref)[0]


@pytest.mark.parametrize("inner", [lambda f: f, jax.jit, jax.checkpoint])
@each_engine
def test_a_backward_rule_writes_to_rows_of_a_ref(inner, wrap):
    weights = jnp.arange(3.0)

    def gradients(function, *shape):
        ref = jax.new_ref(jnp.zeros(shape))
        wrap(jax.grad(lambda x, ref: inner(function)(ref, x)))(1.0, ref)
        return ref[...]

    assert_close(
        gradients(lambda ref, x: jax.vmap(recorded, (0, None))(ref, x) @ weights, 3), weights
    )
    assert gradients(layers, 3).tolist() == [8, 4, 2]
    branch = jax.vmap(lambda row, x: lax.cond(True, recorded, recorded, row, x), (0, None))
    assert_close(gradients(lambda ref, x: branch(ref, x) @ weights, 3), weights)
    both = gradients(lambda ref, x: jax.vmap(layers, (1, None))(ref, x) @ weights, 2, 3)
    assert_close(both, np.float32([[0, 4, 8], [0, 2, 4]]))


@each_engine
def test_where_a_ref_cannot_go(wrap):
    saves_a_new_ref = jax.custom_vjp(lambda x: x)
    saves_a_new_ref.defvjp(lambda x: (x, jax.new_ref(x)), lambda ref, g: (ref[...] * g,))
    with pytest.raises(ValueError, match="returned a Ref that it made"):
        jax.grad(wrap(saves_a_new_ref))(1.0)
    ref = jax.new_ref(jnp.zeros(2))
    with pytest.raises(ValueError, match="carry cannot hold a Ref"):
        wrap(lambda: lax.fori_loop(0, 2, lambda _, ref: ref, ref))()
    with pytest.raises(TypeError, match=r"jnp\.array"):
        wrap(lambda: ref.set([1.0, 2.0]))()
