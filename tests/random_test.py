import numpy as np
import pytest
import scipy.stats

import jax
import jax.numpy as jnp
from jax import random
from tests.support import assert_close, looped

LOGITS = np.arange(12.0).reshape(3, 4) % 5 / 3

# What JAX 0.12.1 gives for key(42), with x64 off unless the name says otherwise.
KNOWN = {
    "split": (
        lambda key: random.key_data(random.split(key, (2, 1))),
        [[[1832780943, 270669613]], [[64467757, 2916123636]]],
    ),
    "fold_in": (lambda key: random.key_data(random.fold_in(key, 7)), [2547012911, 1371500959]),
    "bits": (lambda key: random.bits(key, (3,)), [2098992034, 2919706841, 2646866425]),
    "bits of uint8": (lambda key: random.bits(key, (3,), "uint8"), [162, 217, 249]),
    "bits x64": (lambda key: random.bits(key, (2,)), [7871734211187709741, 276886910877598708]),
    "uniform": (
        lambda key: random.uniform(key, (3,), minval=-1, maxval=3),
        [0.9548383, 1.7191887, 1.465086],
    ),
    "uniform x64": (lambda key: random.uniform(key, (2,)), [0.4267276, 0.0150101]),
    "uniform of bfloat16": (
        lambda key: random.uniform(key, (3,), "bfloat16"),
        [0.6328125, 0.84375, 0.96875],
    ),
    "normal": (
        lambda key: random.normal(key, (2, 2)),
        [[-0.0283046, 0.4671318], [0.2957029, 0.1535459]],
    ),
    "normal x64": (lambda key: random.normal(key, (2,)), [-0.1847117, -2.1698246]),
    "exponential": (lambda key: random.exponential(key, (2,)), [0.6708175, 1.1388006]),
    "gumbel": (lambda key: random.gumbel(key, (2,)), [0.3340934, 0.9520195]),
    "bernoulli": (lambda key: random.bernoulli(key, 0.6, (4,)), [True, False, False, True]),
    "randint": (lambda key: random.randint(key, (3,), -5, 70_000), [61056, 33672, 25387]),
    "randint x64": (lambda key: random.randint(key, (2,), 0, 2**40), [1035216336437, 739902740158]),
    "randint of uint8": (lambda key: random.randint(key, (3,), 0, 256, "uint8"), [196, 18, 183]),
    "categorical": (
        lambda key: random.categorical(key, LOGITS, 0, (2, 4)),
        [[2, 2, 0, 2], [0, 0, 0, 0]],
    ),
    "permutation": (lambda key: random.permutation(key, 2000)[:4], [1474, 815, 539, 874]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_streams_are_those_of_jax(name):
    draw, expected = KNOWN[name]
    with jax.enable_x64("x64" in name):
        for result in (
            draw(random.key(42)),
            draw(random.PRNGKey(42)),
            jax.jit(draw)(random.key(42)),
        ):
            if jnp.issubdtype(result.dtype, jnp.floating):
                assert_close(
                    result,
                    np.array(expected),
                    same_dtype=False,
                    tolerance=2e-2 if "bfloat16" in name else 2e-6,
                )
            else:
                assert result.tolist() == expected


def test_the_cipher_matches_its_published_test_vector():
    words = jax._src.ops.threefry(np.zeros(2, np.uint32), np.uint32(0), 1)
    assert [word.item() for word in words] == [0x6B200159, 0x99BA4EFE]


def test_seeds():
    assert random.PRNGKey(-1).tolist() == jax.jit(random.PRNGKey)(-1).tolist() == [0, 2**32 - 1]
    with jax.enable_x64(True):
        assert random.PRNGKey(2**40 + 3).tolist() == [256, 3]


def test_bits_do_not_depend_on_how_the_work_is_shared():
    def draw(keys):
        return jax.vmap(lambda key: random.bits(key, (70_001,)))(keys)

    keys = random.split(random.key(0), 3)
    assert np.array_equal(jax.jit(draw)(keys), draw(keys))


@pytest.mark.parametrize(
    ("name", "law"),
    [("uniform", "uniform"), ("normal", "norm"), ("exponential", "expon"), ("gumbel", "gumbel_r")],
)
def test_continuous_distributions(name, law):
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        samples = getattr(random, name)(random.key(1), (20_000,))
    assert scipy.stats.kstest(np.asarray(samples), law).pvalue > 0.01


@pytest.mark.parametrize(
    ("draw", "chances"),
    [
        (lambda key: random.bernoulli(key, 0.2), [0.8, 0.2]),
        (lambda key: random.randint(key, (), 0, 5), [0.2] * 5),
        (lambda key: random.categorical(key, jnp.log(jnp.array([0.1, 0.6, 0.3]))), [0.1, 0.6, 0.3]),
        (lambda key: random.permutation(key, 4)[0], [0.25] * 4),
    ],
)
def test_discrete_distributions(draw, chances):
    keys = random.split(random.key(2), 10_000)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        samples = jax.vmap(draw)(keys)
    assert_close(samples[:5], looped(draw, [0])(keys[:5]))
    assert (
        scipy.stats.chisquare(
            np.bincount(np.asarray(samples, int)), 10_000 * np.array(chances)
        ).pvalue
        > 0.01
    )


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
