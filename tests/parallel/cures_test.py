"""Programs that XLA gets wrong on a mesh, unless a pass is off or the lowering avoids it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp
from jax import P, lax
from jax._src.options import config
from jax.sharding import AxisType
from tests.parallel.support import counting, mesh_of, put
from tests.support import assert_close, random_array

both_kinds = pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=repr)


def assert_partitions_agree(function, mesh, operands, result_spec):
    """`operands` are pairs of an array and its spec, which need not divide it."""

    def placed(x, spec):
        return lax.with_sharding_constraint(x, jax.NamedSharding(mesh, spec))

    arrays, specs = zip(*operands, strict=True)
    got = jax.jit(lambda *xs: placed(function(*map(placed, xs, specs)), result_spec))(*arrays)
    assert_close(got, function(*map(jnp.asarray, arrays)), 0)


@pytest.mark.parametrize("join", [lambda x: jnp.pad(x, 1), lambda x: jnp.concatenate([x, x + 10])])
def test_a_traced_update_changes_one_shard(join):
    update, x = jax.jit(lambda x, i: join(x).at[i].set(-1)), np.arange(8)
    for i in (2, 7):
        assert_array_equal(update(put(x, mesh_of(a=2), "a"), i), join(x).at[i].set(-1))


def test_an_update_of_a_sharded_array_reads_the_old_values():
    def shift(x):
        y = jnp.sort(x)
        return y[:, None].at[:, 0, 1:].set(y[:, :-1])

    x = random_array((4, 9))
    got = jax.jit(shift)(put(x, mesh_of(a=2), "a"))
    assert_close(got, shift(x), 0)
    assert got.sharding.spec == P("a")


def test_a_convolution_of_vectors_leaves_an_axis_of_the_mesh_unused():
    x, kernel = (put(np.ones(n, "float32"), mesh_of(a=2, b=2), "a") for n in (16, 4))
    assert jax.jit(lambda x, k: jnp.convolve(x, k, "valid"))(x, kernel).tolist() == [4] * 13


def test_a_convolution_that_is_cut_along_space_counts_each_term_once():
    def convolve(x, kernel):
        return lax.conv_general_dilated(x, kernel, (2,), [(1, 2)])

    operands = (counting(1, 8, 6), P(None, None, "a")), (counting(2, 8, 2), P(None, "b"))
    assert_partitions_agree(convolve, mesh_of(a=2, b=2), operands, P(None, None, "a"))


def test_a_depthwise_convolution_that_is_cut_between_groups_keeps_them_all():
    def convolve(x, kernel):
        return lax.conv_general_dilated(
            x, kernel, (3, 2), [(0, 2), (1, 0)], (2, 1), (1, 2), None, 8
        )

    features = P(None, ("a", "b"))
    operands = (counting(1, 8, 3, 8), features), (counting(8, 1, 3, 1), P())
    assert_partitions_agree(convolve, mesh_of(a=2, b=2), operands, features)


def test_a_convolution_keeps_the_sharding_of_its_batch():
    x, kernel = counting(4, 2, 6), counting(3, 2, 2)
    convolve = jax.jit(lambda x: lax.conv(x, kernel, (1,), "SAME"))
    got = convolve(put(x, mesh_of(a=2, b=2), "a"))
    assert_close(got, convolve(x), 0)
    assert got.sharding.spec == P("a")


@pytest.mark.parametrize("padding", [(1, 5, 1), (0, 5, 2), (5, 2, 2)])
def test_padding_between_elements_goes_to_its_places(padding):
    operands = [(1 + counting(8), P())]
    assert_partitions_agree(lambda x: lax.pad(x, -1.0, [padding]), mesh_of(a=3), operands, P("a"))


@pytest.mark.parametrize("amounts", [(1, -1), (-1, 1), (3, -3), (2, -1)])
def test_a_pad_and_a_slice_shift_a_sharded_axis(amounts):
    operands = [(1 + counting(8, 2), P("a"))]
    padding = [(*amounts, 0), (0, 0, 0)]
    assert_partitions_agree(lambda x: lax.pad(x, 0.0, padding), mesh_of(a=2), operands, P("a"))


@pytest.mark.parametrize("window", [3, 17])
def test_each_padding_of_one_array_has_its_own_filler(window):
    def paddings(x):
        pads = [jnp.pad(x, window // 2, constant_values=value) for value in (0, 1, x[0])]
        pools = [
            lax.reduce_window(x, identity, combine, (window,), (1,), "SAME")
            for identity, combine in [(0.0, lax.add), (-np.inf, lax.max), (np.inf, lax.min)]
        ]
        return pads, pools

    assert_partitions_agree(paddings, mesh_of(a=2), [(-1 - counting(80), P("a"))], P("a"))


@pytest.mark.parametrize("method", ["add", "set", "max", "multiply"])
@pytest.mark.parametrize("count", [1, 5])
def test_a_scatter_applies_only_its_own_updates_where_devices_have_uneven_shares(method, count):
    def scatter(x, indices, updates):
        return getattr(x.at[indices], method)(updates + 7)

    operands = [(np.ones(8), P()), (1 + np.arange(count), P("a")), (counting(count), P("a"))]
    assert_partitions_agree(scatter, mesh_of(a=2, b=2), operands, P())


@both_kinds
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "complex64"])
def test_nan_wins_an_extreme_on_any_device(kind, dtype, x64):
    x = np.array([[1, -2, 3, 0], [-np.inf, -1, -3, -2], [np.inf, 0, 1, 2], *[[1, 2, -3, 4]] * 4])
    x[3:][np.diag_indices(4)] = np.nan, -np.nan, np.nan, -np.nan
    x = x.astype(dtype)
    extremes = jax.jit(lambda x: (x.max(1), x.min(1)))
    assert_close(extremes(put(x, mesh_of(kind, a=4), None, "a")), extremes(x), 0)


@pytest.mark.parametrize("method", ["max", "min"])
def test_nan_wins_a_scatter_from_any_device(method):
    updates, mesh = np.float32([np.nan, 1, 2, -3, 4, np.nan, -5, 6]), mesh_of(a=2)
    segments = np.array([0, 1, 2, 3] * 2)
    scatter = jax.jit(lambda i, u: getattr(jnp.zeros(4).at[i], method)(u))
    assert_close(
        scatter(put(segments, mesh, "a"), put(updates, mesh, "a")), scatter(segments, updates), 0
    )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("collective", "reduce"), [(lax.pmax, np.max), (lax.pmin, np.min)])
def test_nan_wins_a_collective_from_any_device(collective, reduce, dtype, x64):
    x = random_array((4, 6), dtype)
    x[np.diag_indices(4)] = np.nan
    extreme = jax.shard_map(
        lambda x: collective(x, "a"), mesh=mesh_of(a=4), in_specs=P("a"), out_specs=P()
    )
    assert_close(extreme(x), reduce(x, 0, keepdims=True), 0)


@both_kinds
def test_reductions_that_no_collective_does_take_a_sharded_axis(kind):
    def reductions(x):
        last_nonzero = lax.reduce(x, 0, lambda a, b: jnp.where(b == 0, a, b), [0])
        bitwise = [f(x, [0]) for f in (lax.reduce_and, lax.reduce_or, lax.reduce_xor)]
        total = lax.reduce(x * 1j, 0j, lambda a, b: b + a + 0, [0])
        return last_nonzero, total, bitwise, lax.reduce_xor(x > 0, [0])

    x = random_array((8, 4), "int32")
    assert_close(jax.jit(reductions)(put(x, mesh_of(kind, a=2, b=2), "a", "b")), reductions(x), 0)


@pytest.mark.parametrize(
    "native",
    [
        lambda x: jnp.sort(x, 1),
        lambda x: jnp.linalg.cholesky(x.T @ x + 50 * jnp.eye(6)),
        lambda x: jax.pure_callback(np.negative, jax.ShapeDtypeStruct(x.shape, x.dtype), x),
    ],
    ids=["sort", "cholesky", "callback"],
)
@pytest.mark.parametrize(
    "collective",
    [
        lambda x: lax.all_gather(x, "a", axis=1, tiled=True),
        lambda x: lax.psum_scatter(x, "a", scatter_dimension=1, tiled=True),
    ],
    ids=["all_gather", "psum_scatter"],
)
def test_a_collective_along_columns_leaves_native_code_its_row_major_arrays(native, collective):
    def mapped(f):
        return jax.shard_map(f, mesh=mesh_of(a=2), in_specs=P("a"), out_specs=P("a"))

    x = random_array((16, 6))
    expected = mapped(collective)(np.concatenate([native(part) for part in np.split(x, 2)]))
    with config.cpu_compiler("xla"):
        assert_close(jax.jit(mapped(lambda x: collective(native(x))))(x), expected)
