import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax


def test_reads_are_snapshots():
    start = jnp.arange(3.0)
    ref = jax.new_ref(start)
    before = ref[...]
    assert jax.ref.swap(ref, 1, 7.0) == 1
    jax.ref.addupdate(ref, jnp.array([0, 0]), 2.0)
    assert (start.tolist(), before.tolist(), jax.ref.get(ref).tolist()) == (
        [0, 1, 2],
        [0, 1, 2],
        [4, 7, 2],
    )


def test_jit_updates_a_ref_in_place_unless_its_value_is_held():
    ref, count = jax.new_ref(jnp.zeros(1000)), jax.new_ref(0)

    @jax.jit
    def bump(ref, amount):
        ref[0] += amount
        count[...] += 1

    bump(ref, 1.0)
    address = ref[...].unsafe_buffer_pointer()
    bump(ref, 1.0)
    held = ref[...]
    assert held.unsafe_buffer_pointer() == address
    bump(ref, 1.0)
    assert (held[0], ref[0], count[...]) == (2, 3, 3)


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_refs_in_loops_and_branches(run):
    log = jax.new_ref(jnp.zeros(4, int))

    @run
    def collatz(start):
        n = jax.new_ref(start)

        def step(count):
            lax.cond(
                n[...] % 2 == 0,
                lambda: jax.ref.set(n, (), n[...] // 2),
                lambda: jax.ref.set(n, (), 3 * n[...] + 1),
            )
            log[count] = n[...]
            return count + 1

        return lax.while_loop(lambda _: n[...] != 1, step, 0)

    assert collatz(3) == 7
    assert log[...].tolist() == [10, 5, 16, 8]


def test_vmap_over_a_ref():
    ref = jax.new_ref(jnp.zeros((2, 3)))
    jax.vmap(lambda column, x: jax.ref.set(column, 1, x), (1, 0))(ref, jnp.arange(3.0))
    assert ref[...].tolist() == [[0, 0, 0], [0, 1, 2]]


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.checkpoint])
def test_a_ref_from_outside_grad_is_written_once(wrap):
    calls = jax.new_ref(0.0)

    def function(x):
        def step(x, _):
            calls[...] += 1
            return x * calls[...], None

        return lax.scan(step, x, length=3)[0]

    assert jax.grad(wrap(function))(1.0) == 6
    assert calls[...] == 3


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_backward_rule_can_record_gradients(wrap):
    @jax.custom_vjp
    def recorded(ref, x):
        return x

    def backward(ref, g):
        ref[...] += g
        return None, g

    recorded.defvjp(lambda ref, x: (x, ref), backward)
    ref = jax.new_ref(0.0)
    jax.grad(wrap(lambda x: lax.fori_loop(0, 2, lambda _, x: 3 * recorded(ref, x), x)))(1.0)
    assert ref[...] == 3 + 9


def test_misuse():
    ref, leaked = jax.new_ref(jnp.zeros(2)), []
    with pytest.raises(TypeError, match="stop_gradient"):
        jax.grad(lambda x: (jax.ref.set(ref, 0, x), x)[1])(1.0)
    with pytest.raises(ValueError, match="batched value"):
        jax.vmap(lambda x: jax.ref.set(ref, 0, x))(jnp.ones(2))
    with pytest.raises(ValueError, match="returned a Ref"):
        jax.jit(jax.new_ref)(1.0)
    with pytest.raises(ValueError, match="same ref twice"):
        jax.jit(lambda other: jax.ref.set(ref, 0, other[1]))(ref)
    with pytest.raises(ValueError, match="Cannot write a value of dtype int32"):
        ref[0] = np.int32(1)
    with pytest.raises(TypeError, match=r"ref\[\.\.\.\]"):
        jnp.sin(ref)
    jax.jit(lambda x: leaked.append(jax.new_ref(x)))(1.0)
    with pytest.raises(jax.errors.UnexpectedTracerError):
        leaked[0][...]
    jax.freeze(ref)
    for use in (jax.ref.get, jax.jit(jax.ref.get)):
        with pytest.raises(ValueError, match="frozen"):
            use(ref)
