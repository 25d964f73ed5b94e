import base64
import copy
import gc
import pickle
import sys
import weakref

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.types import dtypes
from tests.support import assert_close, random_array


def untidy_copies(x, folder):
    unaligned = np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    np.save(folder / "x.npy", x)
    mapped = np.load(folder / "x.npy", mmap_mode="r")
    return [
        np.asfortranarray(x),
        np.repeat(x, 2, 1)[:, ::2],
        x[::-1].copy()[::-1],
        x.astype(">f4"),
        unaligned,
        mapped,
    ]


@pytest.mark.parametrize(
    "function", [jnp.asarray, jax.device_put, jax.jit(jnp.positive), lambda x: jnp.zeros(()) + x]
)
def test_the_layout_of_an_input_does_not_matter(function, tmp_path):
    x = random_array((3, 4))
    for untidy in untidy_copies(x, tmp_path):
        assert_close(function(untidy), x, 0)


@pytest.mark.parametrize(
    "function",
    [
        jnp.asarray,
        jax.device_put,
        jax.jit(jnp.positive),
        jnp.ravel,
        lambda x: jnp.asarray(x, "float32"),
    ],
)
def test_an_array_never_changes_with_its_source(function):
    memory = np.zeros(1024 + 16, np.float32)
    aligned = memory[-memory.ctypes.data % 64 // 4 :][:1024]
    held = function(aligned)
    aligned[:] = 9
    assert not np.asarray(held).any()


@pytest.mark.parametrize("make", [jnp.arange, jax.jit(jnp.arange, static_argnums=0)])
def test_numpy_gets_a_read_only_view_that_outlives_the_array(make):
    x = make(1000)
    view = np.asarray(x)
    assert view.ctypes.data == x.unsafe_buffer_pointer() and view.ctypes.data % 64 == 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    assert np.array(x).flags.writeable
    x.delete()
    make(1000)
    assert view.tolist() == list(range(1000))


def test_a_slice_does_not_keep_its_source_alive():
    x = jnp.zeros(10_000)
    assert (
        x[:10].unsafe_buffer_pointer()
        != x.unsafe_buffer_pointer()
        == x.reshape(100, 100).unsafe_buffer_pointer()
    )


def test_python_protocols():
    x = jnp.array([[1.5, 2.5]])
    assert (
        len(x),
        x.size,
        x.nbytes,
        x.T.shape,
        x.mT.shape,
        x.reshape(2, 1).transpose(1, 0).shape,
    ) == (1, 2, 8, (2, 1), (2, 1), (1, 2))
    assert [float(item) for item in x[0]] == [1.5, 2.5]
    assert (int(x[0, 0]), round(x[0, 0]), complex(x[0, 1]), x.item(1), "abc"[jnp.int32(1)]) == (
        1,
        2,
        2.5,
        2.5,
        "b",
    )
    assert (f"{x[0, 0]:.2f}", f"{x}", repr(x)) == (
        "1.50",
        "[[1.5 2.5]]",
        "Array([[1.5, 2.5]], dtype=float32)",
    )
    assert all(
        isinstance(y, jax.Array) for y in (np.ones(2) + x, np.float32(2) * x, 2**x, np.ones(2) < x)
    )
    assert (x == None, x != "text") == (False, True)  # noqa: E711
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


def test_devices():
    (device,) = jax.devices()
    assert (jax.device_count(), jax.local_device_count(), jax.default_backend()) == (
        1,
        1,
        device.platform,
    )
    loose, committed = jnp.ones(2), jax.device_put(np.ones(2), device)
    assert loose.devices() == committed.sharding.device_set == {device}
    results = [
        loose + loose,
        loose + committed,
        jnp.sin(committed),
        jax.jit(jnp.add)(loose, committed),
    ]
    assert [x.committed for x in results] == [False, True, True, True]
    assert type(jax.device_get({"x": loose})["x"]) is np.ndarray
    with pytest.raises(RuntimeError, match="Unknown backend 'tpu'"):
        jax.devices("tpu")


def stored_values():
    return [
        jnp.arange(3),
        jnp.asarray(1.5),
        jnp.ones((0, 2), bool),
        jnp.bfloat16(3),
        jax.random.split(jax.random.key(7)),
    ]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_and_pickles(clone):
    for x in stored_values():
        twin = clone(x)
        assert_close(twin, x, 0)
        assert twin.aval is x.aval
        x.delete()
        assert not twin.is_deleted()


# `stored_values()` and the structure of a pytree, as the first release pickled them.
PICKLE_VERSION_1 = """
gASVoQIAAAAAAABdlCiMF2pheC5fc3JjLmV4ZWN1dGUuYXJyYXlzlIwOdW5waWNrbGVfYXJyYXmU
k5SMFm51bXB5Ll9jb3JlLm11bHRpYXJyYXmUjAxfcmVjb25zdHJ1Y3SUk5SMBW51bXB5lIwHbmRh
cnJheZSTlEsAhZRDAWKUh5RSlChLAUsDhZRoB4wFZHR5cGWUk5SMAmk0lImIh5RSlChLA4wBPJRO
Tk5K/////0r/////SwB0lGKJQwwAAAAAAQAAAAIAAACUdJRijAVpbnQzMpSJh5RSlGgDaAZoCUsA
hZRoC4eUUpQoSwEpaBCMAmY0lImIh5RSlChLA2gUTk5OSv////9K/////0sAdJRiiUMEAADAP5R0
lGKMB2Zsb2F0MzKUiIeUUpRoA2gGaAlLAIWUaAuHlFKUKEsBSwBLAoaUaBCMAmIxlImIh5RSlChL
A4wBfJROTk5K/////0r/////SwB0lGKJQwCUdJRijARib29slImHlFKUaANoBmgJSwCFlGgLh5RS
lChLASloEIwJbWxfZHR5cGVzlIwIYmZsb2F0MTaUk5SJiIeUUpQoSwNoFE5OTksCSwJLQHSUYolD
AkBAlHSUYmg5iYeUUpRoA2gGaAlLAIWUaAuHlFKUKEsBSwJLAoaUaBCMAnU0lImIh5RSlChLA2gU
Tk5OSv////9K/////0sAdJRiiUMQi2QX2IBNhnS/KKALv1Yg8pR0lGKMCGtleTxmcnk+lImHlFKU
ZYwPX2phdmVsaW4ubmF0aXZllIwQdW5waWNrbGVfdHJlZWRlZpSTlF2UKChLAEsATk50lChLAUsA
Tk50lChLA0sCTk50lChLAEsATk50lChLAksBTk50lChLBEsCTowBYZSMAWKUhpR0lGWFlFKUhpQu
"""


def test_pickles_of_version_1_open():
    values, structure = pickle.loads(base64.b64decode(PICKLE_VERSION_1))
    assert_close(values, stored_values(), 0)
    assert [x.aval for x in values] == [x.aval for x in stored_values()]
    assert structure == jax.tree.structure({"a": [0, None], "b": (0,)})


def test_calls_leak_no_references():
    x, step = jnp.ones(3), jax.jit(lambda tree, n: tree["x"] * n, static_argnums=1)
    watched = [x, x.aval, x.dtype, step, type(x)]

    def counts_after(calls):
        for _ in range(calls):
            np.asarray(jnp.tanh(step({"x": x + 1}, 2))[1:])
        gc.collect()
        return list(map(sys.getrefcount, watched))

    assert counts_after(5) == counts_after(200)
    discarded = weakref.ref(x + 1)
    assert discarded() is None


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_a_scalar_formats_as_numpy_formats_its_value(dtype, x64):
    scalar = np.asarray(0.3 if dtypes.is_inexact(dtype) else 1).astype(dtype)[()]
    # What NumPy does not have itself must format like the dtype that holds it exactly.
    model = scalar if dtype.isbuiltin == 1 else scalar.astype(dtypes.working(dtype))
    for spec in ["", ">24", ".3f", "+.2e", "g"]:
        assert format(jnp.asarray(scalar), spec) == format(model, spec)


def test_other_arrays_format_as_they_print():
    deleted = jnp.float32(1)
    deleted.delete()
    for x in [jnp.full(1, 0.3), jax.random.key(0), deleted]:
        assert f"{x}" == str(x)
    with pytest.raises(TypeError):
        f"{jnp.ones(2):.2f}"
