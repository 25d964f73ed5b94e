import pickle

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax, random
from jax._src.ops import threefry_philox
from jax._src.options import config
from tests.random.streams import GENERATORS
from tests.support import assert_close, run_python


def test_the_cipher_matches_its_published_test_vector():
    words = jax._src.ops.threefry2x32(np.zeros(2, np.uint32), np.uint32(0), 1)
    assert [word.item() for word in words] == [0x6B200159, 0x99BA4EFE]


@pytest.mark.parametrize(
    ("cipher", "key_size", "expected"),
    [
        (threefry_philox.threefry, 4, [0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8]),
        (threefry_philox.philox, 1, [0xFF1DAE59, 0x6CD10DF2]),
        (threefry_philox.philox, 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ],
)
def test_the_other_ciphers_match_theirs(cipher, key_size, expected):
    zero = threefry_philox.word(0)
    assert [x.item() for x in cipher([zero] * key_size, [zero] * len(expected))] == expected


def test_seeds():
    assert random.PRNGKey(-1).tolist() == jax.jit(random.PRNGKey)(-1).tolist() == [0, 2**32 - 1]
    with jax.enable_x64(True):
        assert random.PRNGKey(2**40 + 3).tolist() == [256, 3]


def test_bits_do_not_depend_on_how_the_work_is_shared():
    def draw(keys):
        return jax.vmap(lambda key: random.bits(key, (70_001,)))(keys)

    keys = random.split(random.key(0), 3)
    assert np.array_equal(jax.jit(draw)(keys), draw(keys))


def test_keys_are_arrays_of_their_own_dtype():
    keys = random.split(random.key(0), (2, 3))
    assert (keys.shape, str(keys.dtype), random.key_data(keys).shape) == (
        (2, 3),
        "key<fry>",
        (2, 3, 2),
    )
    assert (keys.T[jnp.array([2, 0]), 1] == keys[1, 0]).tolist() == [False, True]
    assert (keys.at[0, ::2].set(keys[1, 1])[0] != keys[1, 1]).tolist() == [False, True, False]
    assert jax.grad(lambda x, key: x * random.uniform(key))(1.0, keys[0, 0]) == random.uniform(
        keys[0, 0]
    )
    with pytest.raises(ValueError, match="single key"):
        random.normal(keys)
    with pytest.raises(TypeError, match="key_data"):
        np.asarray(keys)


@pytest.mark.parametrize(("count", "length"), [(1, 1), (300, 1), (37, 7), (3, 129), (2, 0)])
def test_kernels_match_the_portable_cipher(count, length):
    keys = random.key_data(random.split(random.key(0), count))
    for primitive in (
        jax._src.ops.threefry.threefry_bits_p,
        jax._src.ops.threefry.threefry_normal_p,
    ):
        assert_close(primitive.bind(keys, length=length), primitive.expand(keys, length=length))
    starts, primitive = jnp.full(count, 2**32 - 2, "uint32"), jax._src.ops.threefry_p
    assert_close(
        list(primitive.bind(keys, starts, length=length)),
        primitive.expand(keys, starts, length=length),
    )


@pytest.mark.parametrize("name", GENERATORS)
def test_a_key_remembers_its_generator(name):
    key = random.key(3, impl=name)
    assert random.key_impl(random.split(key)) == name
    assert key.dtype == random.key_dtype(name) == random.key(3, dtype=key.dtype).dtype
    assert random.wrap_key_data(random.key_data(key), impl=name) == key == random.clone(key)
    assert pickle.loads(pickle.dumps(key)) == key
    with config.default_prng_impl(name):
        assert random.key(3) == key
        assert random.normal(random.PRNGKey(3)) == random.normal(key)


def test_pickled_keys_open_before_jax_random_is_used():
    code = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1])).dtype)"
    assert run_python(code, pickle.dumps(random.key(0, impl="rbg")).hex()) == "key<rbg>"


def test_the_policy_for_legacy_keys():
    legacy = random.PRNGKey(0)
    random.normal(legacy)
    with config.legacy_prng_key("warn"), pytest.warns(UserWarning, match="Legacy uint32 key"):
        random.normal(legacy)
    with config.legacy_prng_key("error"):
        random.gamma(random.wrap_key_data(legacy), 1.0, method="approximate")
        with pytest.raises(ValueError, match="Legacy uint32 key"):
            random.split(legacy)


def test_options_that_change_defaults():
    key = random.key(5)
    with config.random_seed_offset(3):
        assert random.key(2) == key
    with config.random_normal_mode("high"), config.high_dynamic_range_gumbel(True):
        drawn = random.normal(key), random.gumbel(key)
    assert drawn == (random.normal(key, mode="high"), random.gumbel(key, mode="high"))
    assert drawn[0] != random.normal(key)


def test_rng_bit_generator_under_vmap_draws_from_the_first_state():
    states = jnp.arange(8, dtype="uint32").reshape(2, 4)
    advanced, bits = jax.vmap(lambda state: lax.rng_bit_generator(state, (3,)))(states)
    first, expected = lax.rng_bit_generator(states[0], (2, 3))
    assert_close((advanced, bits), (states.at[0].set(first), expected))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_rng_uniform(dtype):
    def draw():
        return lax.rng_uniform(jnp.array(-3, dtype), jnp.array(5, dtype), (4000,))

    for function in (draw, jax.jit(draw)):
        first, second = function(), function()
        assert first.dtype == dtype and (first != second).any()
        assert np.unique(np.floor(first)).tolist() == list(range(-3, 5))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: random.key(0, impl="mt"), ValueError, "Unrecognized PRNG implementation"),
        (lambda: random.key(0, impl="rbg", dtype="rbg"), ValueError, "both"),
        (lambda: random.key(0.5), TypeError, "scalar integer seed"),
        (lambda: random.split(0), TypeError, "jax.random.key"),
        (lambda: random.wrap_key_data(np.zeros(2, "uint32"), impl="rbg"), TypeError, r"uint32\[4"),
        (lambda: random.fold_in(random.key(0), np.arange(2)), TypeError, "scalar"),
        (lambda: random.bits(random.key(0), num_streams=3), ValueError, "1, 2, or 4"),
        (lambda: lax.rng_bit_generator(random.PRNGKey(0), ()), TypeError, r"uint32\[4"),
        (lambda: lax.rng_uniform(0, 1.0, ()), ValueError, "one dtype"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_enable_custom_prng_makes_legacy_keys_typed():
    with jax.enable_custom_prng():
        assert_close(random.PRNGKey(3), random.key(3))
        assert random.PRNGKey(3).dtype == random.key(3).dtype
    assert random.PRNGKey(3).dtype == np.uint32
