"""`jax.debug_key_reuse` finds a key that is consumed twice, and nothing else."""

import inspect
import random as python_random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax, random
from jax._src.eager import guards
from jax.errors import KeyReuseError
from jax.random import normal
from tests.support import assert_close, each_engine, each_seed


@pytest.fixture(autouse=True)
def _guarded():
    with jax.debug_key_reuse():
        yield


def advance(key, _):
    key, now = random.split(key)
    return key, normal(now)


def noisy_walk(key, x):
    def step(state):
        key, noise = advance(state[0], None)
        return key, state[1] * noise, state[2] + 1

    return lax.while_loop(lambda state: state[2] < 3, step, (key, x, 0))[1]


noise = jax.custom_jvp(lambda x, key: x + normal(key))
noise.defjvp(lambda primals, tangents: (noise(*primals), tangents[0]))

# Each gets one key, and three others.
REUSES = {
    "two draws": lambda k, _: normal(k) + random.uniform(k),
    "split": lambda k, _: (random.split(k), normal(k)),
    "after jit": lambda k, _: (jax.jit(normal)(k), normal(k)),
    "before jit": lambda k, _: (normal(k), jax.jit(normal)(k)),
    "through jit": lambda k, _: (normal(jax.jit(lambda x: x)(k)), normal(k)),
    "two arguments": lambda k, _: jax.jit(lambda a, b: normal(a) + normal(b))(k, k),
    "closure": lambda k, _: (jax.jit(lambda: normal(k))(), normal(k)),
    "copy": lambda k, _: (normal(k), normal(jax.device_put(k.copy()))),
    "stack": lambda k, ks: (normal(k), normal(jnp.stack([ks[0], k])[1])),
    "index": lambda _, ks: (normal(ks[1]), normal(ks[::-1][1])),
    "iteration": lambda _, ks: [normal(k) for k in [*ks, *ks]],
    "vmap": lambda _, ks: (normal(ks[2]), jax.vmap(normal)(ks)),
    "scanned": lambda _, ks: (lax.map(normal, ks), normal(ks[2])),
    "scan's closure": lambda k, _: lax.scan(lambda c, _: (c, normal(k)), 0, length=3),
    "scan's carry": lambda k, _: lax.scan(lambda c, _: (c, normal(c)), k, length=3),
    "after scan": lambda k, _: (lax.scan(advance, k, length=3), normal(k)),
    "while": lambda k, _: lax.while_loop(lambda x: x < -9, lambda x: x + normal(k), 0.0),
    "one branch": lambda k, _: (lax.cond(jnp.array(True), normal, lambda _: 0.0, k), normal(k)),
    "checkpoint": lambda k, _: (jax.checkpoint(normal)(k), normal(k)),
    "custom_jvp": lambda k, _: (noise(1.0, k), normal(k)),
    "grad": lambda k, _: (jax.grad(lambda x: x * normal(k))(1.0), normal(k)),
}
SOUND = {
    "returned": lambda k, _: (normal(k), k),
    "fold_in": lambda k, _: [normal(random.fold_in(k, i)) for i in range(2)] + [normal(k)],
    "clone": lambda k, _: (normal(random.clone(k)), normal(k), normal(random.clone(k))),
    "key_data": lambda k, _: (normal(k), normal(random.wrap_key_data(random.key_data(k)))),
    "legacy": lambda k, _: [normal(data) for data in [random.key_data(k)] * 2],
    "elements": lambda _, ks: (normal(ks[0]), jax.vmap(normal)(ks[1:])),
    "shared by lanes": lambda k, _: jax.vmap(normal)(jnp.broadcast_to(k, (3,))),
    "scan": lambda k, ks: (lax.scan(advance, k, length=3), lax.map(normal, ks)),
    "one step": lambda k, _: lax.scan(lambda c, _: (c, normal(k)), 0, length=1),
    "fori_loop": lambda k, _: lax.fori_loop(0, 3, lambda i, _: normal(random.fold_in(k, i)), 0.0),
    "traced index": lambda _, ks: lax.fori_loop(0, 3, lambda i, _: normal(ks[i]), 0.0),
    "branches": lambda k, _: lax.cond(jnp.array(True), normal, random.uniform, k),
    "recomputed": lambda k, _: jax.grad(jax.checkpoint(lambda x: normal(k) * x * x))(1.0),
    "reversed while": lambda k, _: jax.grad(noisy_walk, 1)(k, 1.0),
    "custom_jvp": lambda k, _: jax.grad(noise)(1.0, k),
}


def new_keys():
    return random.key(0), random.split(random.key(1), 3)


@pytest.mark.parametrize("run", [lambda f: f, jax.jit, jax.make_jaxpr])
@pytest.mark.parametrize("name", REUSES)
def test_reuse_is_refused(name, run):
    with pytest.raises(KeyReuseError, match="previously-consumed key"):
        run(REUSES[name])(*new_keys())


@each_engine
@pytest.mark.parametrize("name", SOUND)
def test_sound_programs_give_what_they_give_unguarded(name, run):
    got = run(SOUND[name])(*new_keys())
    with jax.debug_key_reuse(False):
        assert_close(got, SOUND[name](*new_keys()))


def test_the_error_names_both_lines():
    key = random.key(0)
    normal(key)
    with pytest.raises(KeyReuseError, match=r"(?s)normal\(key\).*random\.bits\(key\)"):
        random.bits(key)


def test_a_known_program_consumes_its_argument_at_each_call():
    jitted = jax.jit(normal)
    for call in [jitted, jitted.lower(random.key(0)).compile()]:
        call(random.key(0)), call(key := random.key(0))
        with pytest.raises(KeyReuseError):
            call(key)


def test_a_refused_call_consumes_nothing():
    first, second = random.split(random.key(0))
    normal(second)
    with pytest.raises(KeyReuseError):
        jax.jit(lambda a, b: normal(a) + normal(b))(first, second)
    normal(first)


def test_every_sampler_consumes_its_key_once():
    values = {"shape": (2,), "minval": 0, "maxval": 3, "n": 3, "d": 2, "p": 0.5, "x": 3, "lower": 0}
    special = {
        "categorical": [np.ones(3)],
        "choice": [3],
        "dirichlet": [np.ones(3)],
        "multinomial": [3, np.ones(2) / 2],
        "multivariate_normal": [np.zeros(2), np.eye(2)],
        "triangular": [0.0, 1.0, 2.0],
    }
    for name, sampler in vars(random).items():
        parameters = (
            list(inspect.signature(sampler).parameters.values())
            if inspect.isfunction(sampler)
            else []
        )
        if parameters and parameters[0].name == "key" and name not in ("clone", "fold_in"):
            required = [values.get(p.name, 2.0) for p in parameters[1:] if p.default is p.empty]
            key = random.key(0)
            jax.eval_shape(lambda: sampler(key, *special.get(name, required)))  # noqa: B023
            with pytest.raises(KeyReuseError):
                jax.eval_shape(lambda: (sampler(key, *special.get(name, required)), normal(key)))  # noqa: B023


@each_seed(10)
def test_elements_are_followed_through_any_movement(seed):
    rng = python_random.Random(seed)
    moves = [
        lambda x: x.T,
        lambda x: x[::-1],
        lambda x: x.reshape(x.shape[::-1]),
        lambda x: jnp.concatenate([x[1:], x[:1]]),
        lambda x: x[np.arange(len(x))[::-1]],
    ]
    moved, positions = (keys := random.split(random.key(seed), (2, 3))), jnp.arange(6).reshape(2, 3)
    for move in rng.choices(moves, k=4):
        moved, positions = move(moved), move(positions)
    normal(keys.ravel()[used := rng.randrange(6)])
    for key, position in zip(moved.ravel(), positions.ravel().tolist(), strict=True):
        if position == used:
            with pytest.raises(KeyReuseError):
                normal(key)
        else:
            normal(key)


def test_keys_that_are_gone_are_forgotten():
    key = random.key(0)
    for _ in range(400):
        key, _ = random.split(key)
    assert len(guards._ledger) < 600
