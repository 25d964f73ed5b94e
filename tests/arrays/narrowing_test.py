"""Data on its way in from NumPy: integers never wrap around, and each true boolean is alike."""

import array
import io
import pickle

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.numpy.tables import CASES

BIG = 2**40 + 5
REFUSAL = r"(?s)does not survive narrowing.*jax_enable_x64.*astype"


class Column:
    """Like a series of pandas."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


def saved_and_loaded(x):
    file = io.BytesIO()
    np.save(file, x)
    file.seek(0)
    return jnp.load(file)


def after_a_cache_hit(x):
    identity = jax.jit(lambda x: x)
    identity(np.zeros_like(x)), identity(np.zeros_like(x))
    return identity(x)


def on_one_device():
    return jax.sharding.SingleDeviceSharding(jax.devices()[0])


def zeros_like(x):
    return jnp.zeros(x.shape, jax.typeof(x).dtype)


WAYS_IN = {
    "asarray": jnp.asarray,
    "array": jnp.array,
    "list of scalars": lambda x: jnp.array(list(x)),
    "list of arrays": lambda x: jnp.array([x])[0],
    "list with a tracer": lambda x: jax.jit(lambda y: jnp.array([x, y])[0])(zeros_like(x)),
    "__array__": lambda x: jnp.asarray(Column(x)),
    "buffer": lambda x: jnp.asarray(memoryview(x)),
    "strided": lambda x: jnp.asarray(np.repeat(x, 2)[::2]),
    "byte order": lambda x: jnp.asarray(x.astype(x.dtype.newbyteorder())),
    "scalars": lambda x: jnp.stack([jnp.asarray(element) for element in x]),
    "own dtype": lambda x: jnp.asarray(x, x.dtype),
    "astype to its own dtype": lambda x: jnp.astype(x, x.dtype),
    "convert_element_type": lambda x: lax.convert_element_type(x, x.dtype),
    "operator": lambda x: zeros_like(x) | x,
    "reflected operator": lambda x: x | zeros_like(x),
    "where": lambda x: jnp.where(True, x, zeros_like(x)),
    "lax": lambda x: lax.rev(x[::-1], [0]),
    "update": lambda x: zeros_like(x).at[:].set(x),
    "full": lambda x: jnp.full(x.shape, x),
    "full_like": lambda x: jnp.full_like(zeros_like(x), x),
    "lax.full_like": lambda x: jnp.stack([lax.full_like(zeros_like(x)[0], y) for y in x]),
    "fill_value": lambda x: jnp.stack(
        [zeros_like(x).at[9].get(mode="fill", fill_value=y) for y in x]
    ),
    "jit": jax.jit(lambda x: x),
    "cache hit": after_a_cache_hit,
    "compiled": lambda x: jax.jit(lambda x: x).lower(x).compile()(x),
    "closure": lambda x: jax.jit(lambda y: y | x)(zeros_like(x)),
    "result": lambda x: jax.jit(lambda: x)(),
    "vmap": jax.vmap(lambda x: x),
    "scan": lambda x: lax.scan(lambda _, y: (None, y), None, x)[1],
    "carry": lambda x: lax.fori_loop(0, 1, lambda _, y: y, x),
    "cond": lambda x: lax.cond(True, lambda y: y, lambda y: y, x),
    "vjp": lambda x: jax.vjp(lambda y: y, x)[0],
    "shard_map": lambda x: jax.shard_map(
        lambda y: y, mesh=jax.make_mesh((1,), "a"), in_specs=jax.P(), out_specs=jax.P()
    )(x),
    "ref": lambda x: jax.new_ref(x)[...],
    "device_put": jax.device_put,
    "from callback": lambda x: jax.make_array_from_callback(x.shape, on_one_device(), lambda i: x),
    "from local data": lambda x: jax.make_array_from_process_local_data(on_one_device(), x),
    "dlpack": jnp.from_dlpack,
    "load": saved_and_loaded,
    "frombuffer": lambda x: jnp.frombuffer(x.tobytes(), x.dtype),
    "fromiter": lambda x: jnp.fromiter(x, x.dtype),
    "pickle": lambda x: pickle.loads(pickle.dumps(jnp.asarray(x))),
    "export": lambda x: jax.export.export(jax.jit(lambda y: y))(zeros_like(x)).call(x),
    "callback": lambda x: jax.pure_callback(lambda: x, zeros_like(x)),
    "compiled callback": lambda x: jax.jit(lambda: jax.pure_callback(lambda: x, zeros_like(x)))(),
}
each_way_in = pytest.mark.parametrize("way", WAYS_IN)


@each_way_in
@pytest.mark.filterwarnings("ignore:Explicitly requested dtype")
def test_integers_are_kept_or_refused(way):
    error = (
        jax.errors.JaxRuntimeError if way in ("callback", "compiled callback") else OverflowError
    )
    for dtype, fitting, others in [
        (np.int64, [-(2**31), 2**31 - 1], [2**31, -(2**31) - 1]),
        (np.uint64, [0, 2**32 - 1], [2**32]),
    ]:
        assert WAYS_IN[way](np.array(fitting, dtype)).tolist() == fitting
        for other in others:
            with pytest.raises(error, match=REFUSAL):
                WAYS_IN[way](np.array([1, other], dtype))


def test_the_message_names_the_argument_the_value_and_its_index():
    times = np.zeros((3, 20_000), np.int64).T
    times[17_000, 2] = BIG
    with pytest.raises(OverflowError, match=rf"argument t .* {BIG} at index \[17000, 2\]"):
        jax.jit(lambda t: t)(times)


def test_random_layouts_are_narrowed_by_value():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = rng.integers(1, 40, rng.integers(1, 4))
        x = rng.integers(-(2**31), 2**31, shape).astype(rng.choice(["<i8", ">i8", "q"]))
        x = x.transpose(rng.permutation(x.ndim))[:: rng.choice([1, -1, 2])]
        np.testing.assert_array_equal(jnp.asarray(x), x)
        x[tuple(rng.integers(x.shape))] += rng.choice([-1, 1]) << rng.integers(32, 63)
        with pytest.raises(OverflowError):
            jnp.asarray(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda: jnp.array([BIG]),
        lambda: jnp.array(range(BIG, BIG + 2)),
        lambda: jnp.array(array.array("q", [BIG])),
        lambda: jnp.array([np.uint64(2**64 - 1), np.int64(0)]),
        lambda: jnp.array(np.array([BIG]), int),
        lambda: jnp.array([np.array([BIG])], int),
        lambda: jnp.array(np.array([2**31], np.uint64), int),
        lambda: jnp.full(2, np.int64(BIG), int),
        lambda: jnp.zeros(1, "uint8").at[9].get(mode="fill", fill_value=np.int64(BIG)),
        lambda: jnp.arange(3) < np.array([BIG]),
        lambda: jnp.maximum(jnp.arange(3), np.int64(BIG)),
        lambda: jnp.clip(jnp.arange(3), max=np.int64(-BIG)),
        lambda: jnp.arange(3).max(initial=np.int64(BIG)),
        lambda: jnp.bitwise_xor.reduce(jnp.arange(3), initial=np.int64(BIG)),
        lambda: made_with_x64([BIG]).sum(),
        lambda: jnp.bitwise_or.reduce(made_with_x64([BIG])),
        lambda: jnp.arange(3).at[0].set(made_with_x64(BIG)),
        lambda: jnp.ones(1) * np.array([BIG]),
    ],
)
@pytest.mark.filterwarnings("ignore:Explicitly requested dtype")
def test_other_integers_that_do_not_fit_are_refused(make):
    with pytest.raises(OverflowError, match=REFUSAL):
        make()


@pytest.mark.parametrize(
    "cast",
    [
        jnp.asarray,
        jnp.astype,
        lax.convert_element_type,
        lambda x, dtype: jnp.array([x], dtype)[0],
        lambda x, dtype: jnp.full(1, x, dtype),
        lambda x, dtype: jnp.full_like(x, x, dtype),
        lambda x, dtype: lax.full(1, x[0], dtype),
        lambda x, dtype: jax.make_array_from_callback([1], on_one_device(), lambda i: x, dtype),
    ],
)
def test_an_explicit_cast_starts_from_the_whole_value(cast):
    for dtype in ["int32", "uint32", "int8", "float32", "bool"]:
        x = np.array([2**40 if dtype == "bool" else BIG])
        assert cast(x, dtype).tolist() == x.astype(dtype).tolist()


def test_indices_and_compared_scalars_are_taken_by_value():
    x = jnp.arange(3)
    assert x.at[np.array([2**32, 1])].get(mode="fill", fill_value=-1).tolist() == [-1, 1]
    assert (x < np.int64(2**32)).all()
    assert (x < made_with_x64(2**32)).all()
    assert jnp.clip(x, np.int64(-BIG), np.int64(BIG)).tolist() == [0, 1, 2]
    assert (jnp.array([2**32 - 1], "uint32") == np.array([2**32 - 1])).all()


def test_positions_to_edit_and_choices_are_taken_by_value():
    x, far = jnp.arange(3), np.array([2**32])
    assert jnp.insert(x, far, 7).tolist() == [0, 1, 2, 7]
    assert jnp.choose(far, [x[:1], x[1:2]], mode="clip").tolist() == [1]


@pytest.mark.parametrize("seed", [BIG, np.int64(BIG), np.array(BIG), np.uint64(BIG)])
def test_a_seed_is_its_low_half(seed):
    key = jax.random.key(5)
    assert jax.random.key(seed) == key
    assert (jax.random.PRNGKey(seed) == jax.random.PRNGKey(5)).all()
    if type(seed) is not int:
        assert jax.random.fold_in(key, seed) == jax.random.fold_in(key, 5)


def test_with_x64_nothing_is_narrowed(x64):
    assert jax.jit(lambda x: x + 1)(np.array([BIG])).tolist() == [BIG + 1]


def made_with_x64(values):
    with jax.enable_x64(True):
        return jnp.asarray(values)


@pytest.mark.parametrize(
    "transform", [lambda f: f, jax.jit, jax.vmap, lambda f: lambda x: lax.map(f, x)]
)
def test_an_array_that_was_made_with_x64_does_not_wrap_without_it(transform):
    for use in [lambda x: x + 1, lambda x: (x + 1).astype(int), lambda x: jnp.maximum(x, 0) + 1]:
        assert transform(use)(made_with_x64([1, 2])).tolist() == [2, 3]
        with pytest.raises(OverflowError, match=REFUSAL):
            transform(use)(made_with_x64([1, BIG]))
    wide = pickle.loads(pickle.dumps(made_with_x64([BIG])))
    assert transform(lambda x: x.astype("int32"))(wide).tolist() == [5]
    assert transform(lambda x: x.astype(float))(wide).tolist() == [2**40]


def integer_cases():
    return [case for case in CASES if "int32" in case.dtypes and case.operands("int32")]


def test_no_function_of_numpy_takes_an_integer_for_its_low_half():
    """A function whose result changes with the high half may not ignore that without x64."""
    wrapping = set()
    for case in integer_cases():
        small = case.operands("int32")
        for position, operand in enumerate(small):
            if operand.dtype != np.int32 or operand.size == 0:
                continue
            wide = operand.astype(np.int64)
            wide.reshape(-1)[0] += 2**32
            before, after = small[:position], small[position + 1 :]
            try:
                got = case.call(jnp, [*before, wide, *after])
            except (OverflowError, TypeError, ValueError, IndexError):
                continue
            if same(got, case.call(jnp, small)):
                with jax.enable_x64(True):
                    wanted = case.call(jnp, [*before, wide, *after])
                    if not same(
                        wanted, case.call(jnp, [*before, operand.astype(np.int64), *after])
                    ):
                        wrapping.add(str(case))
    assert not wrapping, sorted(wrapping)


def same(these, those):
    return all(np.array_equal(x, y, equal_nan=True) for x, y in zip(these, those, strict=True))


def dirty_mask():
    return np.array([255, 0, 2, 128, 1], np.uint8).view(bool)


@each_way_in
def test_every_true_byte_becomes_one(way):
    assert np.asarray(WAYS_IN[way](dirty_mask())).view(np.uint8).tolist() == [1, 0, 1, 1, 1]


@pytest.mark.parametrize("dtype", ["float32", "int8", "bfloat16", "int4", "float8_e4m3fn"])
def test_every_true_byte_is_cast_to_one(dtype):
    mask = dirty_mask()
    for result in [
        jnp.asarray(mask, dtype),
        jnp.array([mask], dtype)[0],
        jnp.astype(mask, dtype),
        lax.convert_element_type(mask, dtype),
        jax.jit(lambda x: x.astype(dtype))(mask),
        jax.jit(lambda x: x.view(bool).astype(dtype))(mask.view(np.uint8)),
    ]:
        assert result.tolist() == [1, 0, 1, 1, 1]


def test_functions_of_numpy_see_no_difference_between_true_bytes():
    for case in CASES:
        if "bool" in case.dtypes:
            clean = case.operands("bool")
            dirty = [
                np.asarray(x.view(np.uint8) * np.uint8(254)).view(bool) if x.dtype == bool else x
                for x in clean
            ]
            assert same(case.call(jnp, dirty), case.call(jnp, clean)), case
    assert jnp.arange(5)[dirty_mask()].tolist() == [0, 2, 3, 4]
    assert jnp.arange(5).at[dirty_mask()].add(10).tolist() == [10, 1, 12, 13, 14]


def test_dlpack_shares_only_a_clean_mask():
    assert jnp.from_dlpack(np.ones(3, bool), copy=False).all()
    with pytest.raises(ValueError, match="bytes are not 0 and 1"):
        jnp.from_dlpack(dirty_mask(), copy=False)
