"""Making and rearranging arrays from arguments that are untidy, extreme or wrong."""

import math

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.numpy.tables import CASES
from tests.support import assert_close


class Wrapper:
    def __init__(self, values):
        self.values = values

    def __jax_array__(self):
        return jnp.asarray(self.values)


class Subclass(np.ndarray):
    pass


def untidy(x):
    """Big-endian, unaligned, read-only, in Fortran order, and of a subclass."""
    swapped = x.astype(x.dtype.newbyteorder(">")) if x.dtype.kind in "iufc" else x
    flat = np.frombuffer(b"\0" + swapped.tobytes("F"), swapped.dtype, x.size, offset=1)
    return flat.reshape(x.shape, order="F").view(Subclass)


@pytest.mark.parametrize("disguise", [untidy, Wrapper])
def test_every_function_takes_arrays_as_users_have_them(disguise):
    failures = []
    for case in {case.name: case for case in CASES if case.operands(case.dtypes[0])}.values():
        operands = case.operands(case.dtypes[0])
        try:
            results = [case.call(jnp, given) for given in (map(disguise, operands), operands)]
            assert_close(*jax.tree.map(jnp.asarray, results), 0)
        except Exception as error:
            failures.append(f"{case}: {error!r}"[:200])
    assert not failures, "\n".join(failures)


def test_wrapped_arrays_can_be_nested_and_traced():
    assert jnp.array([Wrapper([1, 2]), (3, 4)]).tolist() == [[1, 2], [3, 4]]
    assert jax.jit(lambda y: jnp.array([Wrapper(y), 2.0]))(1.0).tolist() == [1, 2]


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_integers_are_searched_for_by_value(run):
    small, wide = np.array([0, 44, 255], "uint8"), np.array([1, 3_000_000_000], "uint32")

    def uses(small, wide, signed):
        return [
            jnp.searchsorted(small, 300),
            jnp.searchsorted(small, -1, "right"),
            jnp.searchsorted(wide, signed),
            jnp.searchsorted(signed, wide, "right"),
            jnp.digitize(300, small[::-1]),
            jnp.isin(300, small),
            jnp.isin(small, 300),
            jnp.isin(wide, signed),
            jnp.isin(np.array([2**32 + 44]), small),
            jnp.setdiff1d(wide, signed, size=1),
        ]

    signed = np.array([3_000_000_000 - 2**32, 1], "int32")
    assert [x.tolist() for x in run(uses)(small, wide, signed)] == [
        *(3, 0, [0, 0], [2, 2], 0),
        *(False, [False] * 3, [True, False], [False], [3_000_000_000]),
    ]


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_points_that_can_be_exact_are(run):
    def spaced(low, high):
        return jnp.linspace(low, high, 50), jnp.linspace(low, high, 50, dtype=int)

    for points in [*run(spaced)(0.0, 49.0), *spaced(jnp.zeros(()), 49)]:
        assert points.tolist() == list(range(50))
    huge = run(lambda end: jnp.linspace(-end, end, 3))(np.float32(3e38))
    assert huge.tolist() == [np.float32(-3e38), 0, np.float32(3e38)]
    ends = run(lambda end: jnp.geomspace(end, 7 * end, 9)[::8])(np.float32(3))
    assert ends.tolist() == [3, 21]
    assert jnp.logspace(0, 7, 8).tolist() == [10**power for power in range(8)]


def test_a_long_range_is_not_a_constant():
    assert jax.make_jaxpr(lambda: jnp.arange(5, 10**6, 3))().jaxpr.constvars == []


def test_a_piece_that_is_not_chosen_leaves_the_gradient_finite():
    def total(x):
        return jnp.piecewise(x, [x > 0], [jnp.sqrt, lambda y: 3 * y]).sum()

    assert jax.grad(total)(jnp.array([-1.0, 0.0, 4.0])).tolist() == [3, 3, 0.25]


def test_minus_one_fills_an_unsigned_array_with_its_largest_value():
    one = jnp.ones(1, jnp.uint8)
    assert jnp.full(1, -1, jnp.uint8).tolist() == [255]
    assert jnp.pad(one, 1, constant_values=(-1, 2)).tolist() == [255, 1, 2]
    assert jnp.unique(one, size=2, fill_value=-1).tolist() == [1, 255]


def test_new_arrays_go_where_they_are_asked_to_or_where_their_model_is():
    device = jax.devices()[0]
    model = jnp.ones(2, device=device)
    made = [jnp.zeros_like(model), jnp.full_like(model, 2), jnp.empty_like(model, shape=3)]
    made += [jnp.array([model, model]), jnp.arange(2, device=device), jnp.eye(2, device=device)]
    assert [y.committed for y in made] == [True] * 6
    assert not jnp.ones_like(jnp.ones(2)).committed


def test_pad_takes_a_function():
    def ends(line, widths, axis, options):
        return line.at[: widths[0]].set(options["first"] + axis)

    assert jnp.pad(jnp.ones((1, 1)), (1, 0), ends, first=7).tolist() == [[8, 7], [8, 1]]


def test_vectorize_passes_none_and_maps_keywords():
    shifted = jnp.vectorize(lambda x, scale, by=0: x + by if scale is None else math.nan)
    assert shifted(jnp.arange(2), None, by=jnp.array([10, 20])).tolist() == [10, 21]


def test_keys_can_be_rearranged():
    keys = jax.random.split(jax.random.key(0), 4)
    order = np.array([2, 0])
    for move in [
        lambda x: jnp.concatenate([x, x[order]]),
        lambda x: jnp.roll(jnp.repeat(jnp.flip(x, 0), 2, 0), 1, 0),
        lambda x: jnp.delete(x, 1, 0).at[order].set(x[:2]),
        lambda x: jnp.take(jnp.stack([x, x], 1), order, 0),
    ]:
        assert_close(jax.random.key_data(move(keys)), move(jax.random.key_data(keys)))
    assert_close(jax.random.key_data(keys[..., None, 1:]), jax.random.key_data(keys)[None, 1:])
    with pytest.raises(IndexError, match="Too many indices"):
        keys[0, 0]


x, m = np.arange(4.0, dtype="float32"), np.ones((2, 3), "int32")
CONCRETE = jax.errors.ConcretizationTypeError
MISTAKES = [
    (lambda: jnp.array("12"), TypeError, "numbers first"),
    (lambda: jnp.array(["1"], float), TypeError, "numbers first"),
    (lambda: jnp.asarray(np.array([1, None])), TypeError, "numbers first"),
    (lambda: jnp.array({1, 2}), TypeError, "numbers first"),
    (lambda: jnp.array([1, None]), ValueError, "None"),
    (lambda: jnp.array([[1], [1, 2]]), ValueError, "inhomogeneous"),
    (lambda: jnp.array([2**31]), OverflowError, "int32"),
    (lambda: jnp.array(np.ma.masked_equal(x, 1)), TypeError, "filled"),
    (lambda: jnp.sort([2, 1]), TypeError, "jnp.array"),
    (lambda: jnp.take(x, [1]), TypeError, "jnp.array"),
    (lambda: jnp.concatenate(y for y in m), TypeError, "list or a tuple"),
    (lambda: jnp.zeros(2, 3), TypeError, r"zeros\(\(2, 3\)\)"),
    (lambda: jnp.zeros(2, device=0, out_sharding=0), ValueError, "not both"),
    (lambda: jnp.arange(2**31 - 1, 2**31 + 1), OverflowError, "int32"),
    (lambda: jnp.arange(x), ValueError, "scalars"),
    (lambda: jnp.eye(-1), ValueError, "nonnegative"),
    (lambda: jnp.tile(x, -1), ValueError, "nonnegative"),
    (lambda: jnp.repeat(x, -1), ValueError, "nonnegative"),
    (lambda: jnp.repeat(x, m[0]), ValueError, "one count or 4"),
    (lambda: jnp.repeat(x, 1.5), TypeError, "integer"),
    (lambda: jax.jit(jnp.repeat)(x, 2), CONCRETE, "total_repeat_length"),
    (lambda: jax.jit(jnp.nonzero)(x), CONCRETE, "size="),
    (lambda: jax.jit(jnp.unique)(x), CONCRETE, "size="),
    (lambda: jax.jit(jnp.delete)(x, 1), CONCRETE, "assume_unique_indices"),
    (lambda: jnp.nonzero(x, size=-1), ValueError, "nonnegative"),
    (lambda: jnp.nonzero(1), ValueError, "atleast_1d"),
    (lambda: jnp.unique(x[:0], size=1), ValueError, "fill_value"),
    (lambda: jnp.pad(x, -1), ValueError, "nonnegative"),
    (lambda: jnp.pad(x, 1.0), TypeError, "integral"),
    (lambda: jnp.pad(x, (1, 2, 3)), ValueError, "a pair"),
    (lambda: jnp.pad(x, 1, "mirror"), NotImplementedError, "reflect"),
    (lambda: jnp.pad(x, 1, "edge", end_values=1), ValueError, "end_values"),
    (lambda: jnp.pad(x[:0], 1, "wrap"), ValueError, "empty axis"),
    (lambda: jnp.block([[x], x]), ValueError, "equally deep"),
    (lambda: jnp.block((x, x)), ValueError, "not tuples"),
    (lambda: jnp.meshgrid(m), ValueError, "vectors"),
    (lambda: jnp.r_[1, "r"], ValueError, "come first"),
    (lambda: jnp.mgrid[1:], TypeError, "a stop"),
    (lambda: jnp.delete(x, 4), ValueError, "out of bounds"),
    (lambda: jnp.delete(x, np.array([4])), IndexError, "out of bounds"),
    (lambda: jnp.put(x, 0, 1), ValueError, "inplace=False"),
    (lambda: jnp.take(x, 0, mode="raise"), NotImplementedError, "jax.checked"),
    (lambda: jnp.take(x[:0], 0), IndexError, "empty axis"),
    (lambda: jnp.choose(2, m), ValueError, "invalid entry"),
    (lambda: jnp.compress(np.ones(5), x), ValueError, "out of bounds"),
    (lambda: jnp.ravel_multi_index((2, 0), (2, 2)), ValueError, "invalid entry"),
    (lambda: jnp.ravel_multi_index((0, 0), (2**20, 2**20)), ValueError, "cannot hold"),
    (lambda: jnp.sort(x, kind="stable"), TypeError, "stable=True"),
    (lambda: jnp.argsort(np.zeros(300), dtype="uint8"), ValueError, "cannot hold"),
    (lambda: jnp.partition(x, 4), ValueError, "out of bounds"),
    (lambda: jnp.searchsorted(m, 1), ValueError, "vector"),
    (lambda: jnp.packbits(x), TypeError, "integers"),
    (lambda: jnp.asarray(m).view("complex64"), ValueError, "multiple"),
    (lambda: jnp.isdtype(int, "real"), ValueError, "real floating"),
    (lambda: jnp.vectorize(abs, signature="n->n"), ValueError, "gufunc signature"),
    (lambda: jnp.vectorize(jnp.dot, signature="(n),(n)->()")(x, m), ValueError, "inconsistent"),
    (lambda: jnp.vectorize(jnp.atleast_1d, signature="()->()")(x), ValueError, "core dimensions"),
    (lambda: jnp.asarray(x).at[0].apply(jnp.isnan), ValueError, "float32 scalars"),
    (lambda: jnp.asarray(x).at[0].get(fill_value=x), ValueError, "scalar"),
]


@pytest.mark.parametrize(("mistake", "error", "words"), MISTAKES)
def test_a_mistake_is_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_the_offset_of_a_trace_may_be_traced():
    x, offsets = np.arange(24.0).reshape(3, 2, 4), np.arange(-5, 5)
    x[0, 0, 0] = np.nan
    got = jax.vmap(lambda offset: jnp.trace(x, offset, 2, 0))(offsets)
    np.testing.assert_array_equal(got, [np.trace(x, offset, 2, 0) for offset in offsets])


def test_loose_arguments_that_numpy_takes():
    x = jnp.arange(4)
    assert np.take(x, [3, 1]).tolist() == [3, 1]
    assert jnp.take(x, jnp.array([])).shape == (0,)
    assert x.transpose(np.int64(0)).shape == (4,)
    assert jnp.repeat(7, 2, axis=0).tolist() == [7, 7]
    assert len(jnp.split(x, 4 / 2)) == len(jnp.array_split(x, np.float32(2))) == 2
    with pytest.raises(TypeError, match="integer"):
        jnp.split(x, 2.5)


def test_diagonals_of_a_symbolic_number_of_rows():
    offsets, spec = range(-3, 4), jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 2"), "int32")
    diagonals = jax.export.export(jax.jit(lambda x: [x.diagonal(k) for k in offsets]))(spec)
    for rows in (1, 4):
        x = np.arange(2 * rows, dtype=np.int32).reshape(rows, 2)
        assert [d.tolist() for d in diagonals.call(x)] == [x.diagonal(k).tolist() for k in offsets]


@pytest.mark.parametrize("name", ["sum", "var", "flip", "squeeze", "expand_dims"])
def test_any_iterable_may_hold_the_axes(name):
    x, function = jnp.arange(3.0).reshape(1, 3, 1), getattr(jnp, name)
    for axes in ({0, 2}, iter([0, 2]), dict.fromkeys([0, 2]).keys()):
        assert_close(function(x, axes), function(x, (0, 2)), 0)


@pytest.mark.parametrize(
    "function",
    [
        jnp.hanning,
        jnp.fft.fftfreq,
        lambda n: jnp.kaiser(n, 2),
        lambda n: jnp.rot90(jnp.eye(2, 3), n),
        lambda n: jnp.polyfit(jnp.arange(5.0), jnp.arange(5.0) ** 3, n),
        lambda n: jax.lax.integer_pow(2.0, n),
    ],
)
def test_some_counts_may_be_whole_floats(function):
    assert_close(function(3.0), function(3), 0)
    with pytest.raises(TypeError, match="integer"):
        function(2.5)
