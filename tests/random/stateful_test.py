"""`jax.experimental.random`."""

import pytest

import jax
import jax.numpy as jnp
from jax import lax, random
from jax.experimental.random import stateful_rng
from tests.support import assert_close, each_engine


def nth_key(count):
    return random.fold_in(random.key(42), count)


@each_engine
def test_each_draw_has_the_next_key(run):
    def draws(rng):
        return [rng.random(), rng.uniform(1, 2, 2), rng.normal(1, jnp.ones(2)), rng.integers(100)]

    rng = stateful_rng(42)
    want = [
        random.uniform(nth_key(0)),
        random.uniform(nth_key(1), (2,), minval=1, maxval=2),
        1 + random.normal(nth_key(2), (2,)),
        random.randint(nth_key(3), (), 0, 100),
    ]
    assert_close([run(draws)(rng), rng.key(2)], [want, random.split(nth_key(4))])


def test_it_goes_on_counting_in_a_loop_and_a_closure():
    rng = stateful_rng(42)
    draw = jax.jit(rng.key)
    with jax.debug_key_reuse():
        found = [*lax.scan(lambda *_: (None, rng.key()), None, length=2)[1], draw(), draw()]
    assert_close(found, list(map(nth_key, range(4))))


def test_split_and_spawned_generators_agree():
    mapped = jax.vmap(lambda rng: rng.random() + rng.random())(stateful_rng(42).split(2))
    assert_close(mapped, jnp.stack([x.random() + x.random() for x in stateful_rng(42).spawn(2)]))
    with pytest.raises(ValueError, match="split generator"):
        stateful_rng(42).split(2).key()


def test_a_seed_from_the_system_is_refused_under_jit():
    assert (stateful_rng().random(4) != stateful_rng().random(4)).any()
    with pytest.raises(TypeError, match="explicit seed"):
        jax.jit(lambda: stateful_rng().random())()
