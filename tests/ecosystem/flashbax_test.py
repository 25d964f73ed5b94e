import flashbax

import jax
import jax.numpy as jnp


def test_a_replay_buffer_samples_by_priority():
    buffer = flashbax.make_prioritised_flat_buffer(64, 4, 8, priority_exponent=1.0)
    stored, _ = jax.lax.scan(
        lambda stored, x: (buffer.add(stored, x), None), buffer.init(jnp.int32(0)), jnp.arange(20)
    )
    stored = buffer.set_priorities(stored, jnp.arange(19), jnp.zeros(19).at[7].set(1))
    pairs = jax.jit(buffer.sample)(stored, jax.random.key(0)).experience
    assert (pairs.first.tolist(), pairs.second.tolist()) == ([7] * 8, [8] * 8)
