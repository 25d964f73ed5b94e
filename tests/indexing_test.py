import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.support import assert_close, primitives_of, random_array

SHAPE = (4, 3, 5, 2)


def random_index(rng):
    """Any mixture of integers, slices, None, an ellipsis, index arrays and masks."""

    def item(extent):
        def bound():
            return rng.choice([None, rng.randint(-6, 6)])

        def positions(*shape):
            return np.array([rng.randrange(-extent, extent) for _ in range(2)]).reshape(shape)

        mask = np.isin(np.arange(extent), rng.sample(range(extent), 2))
        options = [
            rng.randrange(-extent, extent),
            slice(bound(), bound(), rng.choice([None, 2, -1, -3])),
        ]
        return rng.choice(
            [
                *options,
                *options,
                slice(None),
                positions(2),
                positions(2, 1),
                np.array(options[0]),
                mask,
            ]
        )

    items = [item(extent) for extent in SHAPE]
    start = rng.randint(0, 4)
    if rng.random() < 0.5:
        items[start : start + rng.randint(0, 2)] = [...]
    else:
        del items[start:]
    for _ in range(rng.choice([0, 0, 1, 2])):
        items.insert(rng.randint(0, len(items)), None)
    return tuple(items)


@pytest.mark.parametrize("seed", range(30))
def test_random_indices_match_numpy(seed):
    rng, x = random.Random(seed), random_array(SHAPE)
    indices = [random_index(rng) for _ in range(12)]
    updates = [random_array(x[index].shape, seed=1) for index in indices]
    ufuncs = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}
    how, expected = rng.choice(list(ufuncs)), []
    for index, values in zip(indices, updates, strict=True):
        replaced, combined = x.copy(), x.copy()
        replaced[index] = 7
        ufuncs[how].at(combined, index, values)
        expected.append((x[index], replaced, combined))

    def run(x):
        pairs = zip(indices, updates, strict=True)
        return [
            (x[index], x.at[index].set(7), getattr(x.at[index], how)(values))
            for index, values in pairs
        ]

    assert_close(run(jnp.asarray(x)), expected)
    if seed < 5:
        assert_close(jax.jit(run)(x), expected)


def test_integers_and_slices_do_not_gather():
    x = jnp.ones(SHAPE)
    assert set(primitives_of(lambda x: x[1, ::-2, None, 1:4], x)) == {"slice", "rev", "reshape"}
    assert "gather" not in primitives_of(lambda x, i: x[i, :, 2], x, 1)


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_out_of_bounds(run):
    x, index = jnp.arange(4.0), jnp.array([-9, -1, 4])
    assert run(lambda i: x[i])(index).tolist() == [0, 3, 3]
    assert (x[9], x[-9], x[2**70]) == (3, 0, 3)
    assert run(lambda i: x.at[i].get(mode="fill", fill_value=-1))(index).tolist() == [-1, 3, -1]
    assert np.isnan(run(jnp.take)(x, index)).tolist() == [True, False, True]
    assert run(lambda i: x.at[i].add(10))(index).tolist() == [0, 1, 2, 13]
    assert run(lambda i: x.at[i].add(10, mode="clip"))(index).tolist() == [10, 1, 2, 23]
    assert run(lambda i: x.at[i].set(10))(4).tolist() == x.at[4].set(10).tolist() == [0, 1, 2, 3]


def test_narrow_and_mixed_index_dtypes():
    x = jnp.arange(900).reshape(300, 3)
    assert x[jnp.array([-1], jnp.int8), jnp.array([2], jnp.uint32)].tolist() == [899]
    assert x[jnp.array([255], jnp.uint8), 0].tolist() == [765]


def test_empty_axes():
    assert jnp.zeros((0, 2))[jnp.zeros(0, int)].shape == (0, 2)
    with pytest.raises(IndexError, match="empty axis"):
        jnp.zeros((0, 2))[0]


def test_only_the_surviving_write_gets_a_gradient():
    gradient = jax.grad(lambda values: jnp.zeros(2).at[jnp.array([0, 0, 1])].set(values).sum())(
        jnp.ones(3)
    )
    assert gradient.tolist() == [0, 1, 1]


def test_an_update_that_loses_information_warns():
    with pytest.warns(FutureWarning, match="Cannot safely cast"):
        assert jnp.zeros(2, int).at[0].set(1.5).dtype == np.int32
