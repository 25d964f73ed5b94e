"""`jax.extend.random`."""

import pickle

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import random
from jax.extend import random as extension
from tests.support import assert_close, each_engine

THREEFRY = extension.threefry_prng_impl


def as_column(**changes):
    """The default generator, with its two words in a shape of two axes."""
    functions = {
        "seed": lambda number: THREEFRY.seed(number)[:, None],
        "split": lambda key, shape: THREEFRY.split(key[:, 0], shape)[..., None],
        "random_bits": lambda key, *wanted: THREEFRY.random_bits(key[:, 0], *wanted),
        "fold_in": lambda key, data: THREEFRY.fold_in(key[:, 0], data)[:, None],
    }
    return extension.define_prng_impl(
        key_shape=(2, 1), name="mine", tag="fry", **functions | changes
    )


@each_engine
def test_a_generator_of_one_s_own_serves_the_samplers(run):
    def draws(key):
        keys = random.split(random.fold_in(key, 3), (2, 2))
        return [
            jax.vmap(random.uniform)(keys[1]),
            random.normal(keys[0, 0], (3,)),
            random.randint(keys[0, 1], (3,), 0, 9),
            random.gamma(key, 2.0),
        ]

    assert_close(run(draws)(random.key(7, impl=as_column())), draws(random.key(7)))


def test_its_keys_know_it():
    impl = as_column()
    keys = extension.random_seed(jnp.arange(3), impl)
    assert random.key_impl(keys) is impl and keys.dtype != random.key(0).dtype
    assert (data := random.key_data(keys)).tolist() == [[[0], [i]] for i in range(3)]
    assert (random.wrap_key_data(data, impl=impl) == keys).all()
    assert pickle.loads(pickle.dumps(random.key(0))).dtype == random.key(0).dtype
    with pytest.raises(ValueError, match="Unrecognized"):
        random.key(0, impl="mine")


def test_what_its_functions_return_is_checked():
    key = random.key(0, impl=as_column(random_bits=lambda key, width, shape: jnp.zeros(shape)))
    with pytest.raises(
        TypeError, match=r"random_bits of the generator mine must return uint32\[2\]"
    ):
        random.bits(key, (2,))


def test_the_built_in_parts_give_the_words_that_jax_gives():
    words = extension.threefry_2x32(np.uint32([1, 2]), np.arange(5, dtype="uint32"))
    assert words.tolist() == [2052595727, 3504730591, 2527474599, 1880214352, 1914734168]
    high, _ = extension.threefry2x32_p.bind(*[np.uint32([i, i + 1]) for i in range(4)])
    assert high.tolist() == [2689575991, 1576285164]
    assert THREEFRY.random_bits(np.uint32([0, 3]), 16, (2,)).tolist() == [7550, 15045]
    assert extension.seed_with_impl(extension.rbg_prng_impl, 3) == random.key(3, impl="rbg")
