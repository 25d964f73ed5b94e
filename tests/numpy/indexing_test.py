import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.numpy.dynamic_slices import ds
from jax._src.options import config
from tests.support import assert_close, check_derivatives, looped, primitives_of, random_array

SHAPE = (4, 3, 5, 2)
UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": np.power,
    "min": np.minimum,
    "max": np.maximum,
}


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
        items.insert(rng.randint(0, len(items)), rng.choice([None, None, True]))
    return tuple(items)


@pytest.mark.parametrize("seed", range(35))
def test_random_indices_match_numpy(seed):
    rng, x = random.Random(seed), random_array(SHAPE, low=0.5)
    indices = [random_index(rng) for _ in range(12)]
    updates = [random_array(x[index].shape, seed=1, low=0.5, high=1.2) for index in indices]
    how, expected = list(UFUNCS)[seed % len(UFUNCS)], []
    for index, values in zip(indices, updates, strict=True):
        replaced, combined = x.copy(), x.copy()
        replaced[index] = 7
        UFUNCS[how].at(combined, index, values)
        expected.append((x[index], replaced, combined))

    def run(x):
        pairs = zip(indices, updates, strict=True)
        return [
            (x[index], x.at[index].set(7), getattr(x.at[index], how)(values))
            for index, values in pairs
        ]

    assert_close(run(jnp.asarray(x)), expected)
    with config.fast_paths(False):
        assert_close(run(jnp.asarray(x)), expected)
    if seed < len(UFUNCS):
        assert_close(jax.jit(run)(x), expected)


def test_integers_and_slices_do_not_gather():
    x = jnp.ones(SHAPE)
    assert set(primitives_of(lambda x: x[1, ::-2, None, 1:4], x)) == {
        "broadcast_in_dim",
        "rev",
        "slice",
        "squeeze",
    }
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


def test_elements_left_alone_are_not_rounded():
    x = jnp.array([2**24 + 1, 0, 5])
    with pytest.warns(FutureWarning):
        assert x.at[jnp.array([1])].add(2.0).tolist() == [2**24 + 1, 2, 5]
    weak = jnp.full(2, 0.1).at[jnp.array([0])].add(jnp.float16(1))
    assert weak.weak_type and weak[1] == np.float32(0.1)


def outcome(function, *args):
    try:
        result = function(*args)
    except Exception as error:
        return type(error)
    return result.aval, result.tobytes()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32", "uint8", "bool", "complex64"])
@pytest.mark.filterwarnings("ignore:Cannot safely cast")
def test_shortcuts_change_no_result(dtype):
    x = jnp.asarray(random_array((3, 2), dtype))
    indices = [1, 9, (-1, 0), ..., None, np.s_[::-1, 5:], np.s_[0.5:], (0, 0, 0), np.int64(2)]
    indices += [np.array([0, 0, -1]), jnp.array([7]), jnp.array([True, False, True]), np.ones(2)]
    values = [3, -1, 300, 2**40, 0.1, 1e300, True, x[0], x[:1], x[0, 0], x.T, jnp.asarray(2)]
    calls = [lambda index: x[index]] + [
        lambda index, how=how, value=value: getattr(x.at[index], how)(value)
        for how in ["set", "add", "multiply", "max"]
        for value in values
    ]
    with np.errstate(over="ignore"):
        quick = [[outcome(call, index) for call in calls] for index in indices]
        with config.fast_paths(False):
            assert quick == [[outcome(call, index) for call in calls] for index in indices]


def test_boolean_scalars_add_an_axis():
    x = random_array((2, 3))
    for index in [True, False, np.s_[0, np.True_], np.s_[:, True, [0, 2]], np.s_[True, ..., False]]:
        replaced = x.copy()
        replaced[index] = 7
        assert_close([jnp.asarray(x)[index], jnp.asarray(x).at[index].set(7)], [x[index], replaced])


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_negative_indices_need_not_wrap(run):
    x, off = jnp.arange(3.0), {"wrap_negative_indices": False}

    def uses(i):
        return [
            x.at[i].get(mode="fill", fill_value=9, **off),
            x.at[i].get(**off),
            x.at[-1].get(**off),
            x.at[i].add(5, **off),
            x.at[-2:].set(5, **off),
            jnp.take_along_axis(x, i, 0, fill_value=9, **off),
        ]

    results = [y.tolist() for y in run(uses)(jnp.array([-1, 1]))]
    assert results == [[9, 1], [0, 1], 0, [0, 6, 2], [0, 5, 5], [9, 1]]


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_apply_runs_once_for_each_selection(run):
    def uses(x, i):
        indices = [i, i[0], np.s_[1:], np.s_[:0]]
        return [x.at[index].apply(lambda y: 2 * y + 1) for index in indices]

    results = [y.tolist() for y in run(uses)(jnp.arange(3), jnp.array([1, 1, 9]))]
    assert results == [[0, 7, 2], [0, 3, 2], [0, 3, 5], [0, 1, 2]]


def test_indices_are_used_by_value():
    x, far = jnp.arange(3.0), np.array([2**32 + 1, -(2**32) + 1])
    assert x[far].tolist() == x[..., far.tolist()].tolist() == [2, 0]
    assert x[np.array([2**64 - 2], np.uint64)].tolist() == x[(([2**70]),)].tolist() == [2]
    assert x.at[far].set(9).tolist() == [0, 1, 2]
    assert np.isnan([jnp.take(x, far), jnp.take_along_axis(x, far, 0)]).all()
    assert jnp.take(x, far, mode="wrap").tolist() == (far % 3).tolist()
    assert jnp.put(x, far, 9, inplace=False).tolist() == [9, 1, 9]
    assert jnp.unravel_index(far, (2, 3))[1].tolist() == [2, 0]
    assert not jnp.eye(2, k=2**32).any()
    assert jnp.ones((2, 2))[jnp.uint32(2**32 - 1), jnp.int32(0)] == 1
    small = jnp.array([100, 200], jnp.uint8)
    assert small.at[:].min(300).tolist() == small.at[:].max(-1).tolist() == [100, 200]


def test_a_dynamic_slice_moves_as_a_whole():
    x = jnp.arange(5.0)

    def uses(start):
        return [
            x[ds(start, 2)],
            x[ds(start, 2, 2)],
            x.at[ds(start, 2)].get(mode="fill", fill_value=9),
            x.at[ds(start, 2)].add(10),
            x.at[ds(start, 2)].set(9, mode="clip"),
            jnp.stack([x, -x])[jnp.array([1]), ds(start, 2)][0],
        ]

    inside = [[1, 2], [1, 3], [1, 2], [0, 11, 12, 3, 4], [0, 9, 9, 3, 4], [-1, -2]]
    beyond = [[3, 4], [2, 4], [9, 9], [0, 1, 2, 3, 4], [0, 1, 2, 9, 9], [-3, -4]]
    for run in (uses, jax.jit(uses)):
        assert [[y.tolist() for y in run(start)] for start in (1, -4, 4)] == [
            inside,
            inside,
            beyond,
        ]
    assert_close(jax.vmap(uses)(jnp.array([1, 4])), looped(uses, [0])(jnp.array([1, 4])))
    assert (x[ds(2)].tolist(), x[ds(None)].shape) == ([0, 1], (5,))
    assert jax.jit(lambda part: x[part])(ds(jnp.int32(3), 2)).tolist() == [3, 4]


@pytest.mark.parametrize("how", ["set", *UFUNCS])
def test_derivatives_of_updates(how, x64):
    def update(x, values):
        x = jnp.asarray(x)
        indices = [np.s_[::-2, 1], np.s_[np.array([2, 0]), 0], np.s_[1, ds(1, 2)]]
        return [getattr(x.at[index], how)(values, unique_indices=True) for index in indices]

    args = [random_array(shape, "float64", low=0.5) for shape in [(3, 3), (2,)]]
    check_derivatives(update, args)


def test_checked_mode_objects_unless_a_mode_is_named():
    x, i = jnp.arange(3.0), jnp.array([5])
    uses = [
        lambda **mode: x.at[5].get(**mode),
        lambda **mode: x.at[i].get(**mode),
        lambda **mode: x.at[i].add(1, **mode),
        lambda **mode: x.at[ds(2, 2)].get(**mode),
        lambda **mode: x.at[ds(2, 2)].set(1, **mode),
        lambda **mode: jnp.take(x, i, **mode),
        lambda **mode: jnp.take_along_axis(x, i, 0, **mode),
        lambda **mode: jnp.put(x, i, 1, inplace=False, **mode),
        lambda **mode: jnp.put_along_axis(x, i, 1, 0, False, **mode),
    ]
    with config.checked(True):
        for use in uses:
            with pytest.raises(IndexError, match="out of bounds"):
                use()
            assert np.isfinite(use(mode="clip")).all()
        assert jnp.nonzero(x, size=1)[0] == jnp.unique(x[1:], size=4)[3] == 1
        assert jnp.repeat(x, i, total_repeat_length=2).tolist() == [0, 0]
        assert jnp.isin(99, jnp.arange(20)).tolist() is False
        with pytest.raises(OverflowError, match="narrowing"):
            jnp.array([1e300])
        with pytest.raises(OverflowError, match="narrowing"):
            jnp.asarray(np.array([2**40]))
