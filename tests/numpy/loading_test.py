import io

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.types import dtypes
from tests.support import assert_close, random_array


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)], ids=str)
def test_saved_arrays_load(dtype, shape, tmp_path, x64):
    def contents(x):
        return x.dtype, x.shape, np.asarray(x).tobytes()

    x = jnp.asarray(random_array(shape, low=0.5, high=3)).astype(dtype)
    for saved in (x, np.asarray(x).T):
        jnp.save(tmp_path / "x.npy", saved)
        assert contents(np.load(tmp_path / "x.npy"))[1:] == contents(saved)[1:]
        for options in [{}, {"mmap_mode": "r"}]:
            loaded = jnp.load(tmp_path / "x.npy", **options)
            assert isinstance(loaded, jax.Array)
            assert contents(loaded) == contents(saved)
    jnp.savez(tmp_path / "x.npz", x, named=x)
    with jnp.load(tmp_path / "x.npz") as archive:
        assert list(map(contents, archive.values())) == [contents(x)] * 2


def test_what_numpy_saved_as_raw_bytes(tmp_path):
    """Two bytes can only be bfloat16, but many dtypes have one."""
    x = jnp.array([1, 2.5], jnp.bfloat16)
    np.save(tmp_path / "x.npy", x)
    np.savez_compressed(tmp_path / "x.npz", x=x, bytes=x.astype(jnp.float8_e4m3fn))
    assert_close(jnp.load(tmp_path / "x.npy"), x, 0)
    with jnp.load(tmp_path / "x.npz") as archive:
        assert_close(archive["x"], x, 0)
        assert archive["bytes"].view(jnp.float8_e4m3fn).tolist() == [1, 2.5]


def test_keys_are_refused_before_a_file_is_overwritten(tmp_path):
    jnp.save(tmp_path / "x.npy", jnp.arange(3))
    with pytest.raises(TypeError, match="key_data"):
        jnp.save(tmp_path / "x.npy", jax.random.key(0))
    assert jnp.load(tmp_path / "x.npy").tolist() == [0, 1, 2]


def test_archives_and_text_stay_as_numpy_loads_them(tmp_path):
    jnp.savez(tmp_path / "x.npz", counts=jnp.arange(3))
    with jnp.load(tmp_path / "x.npz") as archive:
        assert archive["counts"].tolist() == [0, 1, 2]
    np.save(tmp_path / "words.npy", np.array(["007", "zwölf"]))
    assert jnp.load(tmp_path / "words.npy").tolist() == ["007", "zwölf"]


def test_files_of_other_layouts(tmp_path):
    x = random_array((2, 3))
    np.save(tmp_path / "x.npy", np.asfortranarray(x.astype(">f4")))
    assert_close(jnp.load(tmp_path / "x.npy"), x, 0)
    x.astype(">f4").tofile(tmp_path / "x.raw")
    assert_close(jnp.fromfile(tmp_path / "x.raw", ">f4", 4, offset=4), x.ravel()[1:5], 0)


def test_damaged_and_pickled_files_are_refused():
    whole, pickled = io.BytesIO(), io.BytesIO()
    jnp.save(whole, jnp.arange(9))
    np.save(pickled, np.array([None]))
    for contents in [whole.getvalue()[:-4], pickled.getvalue()]:
        with pytest.raises(ValueError, match=r"EOF|allow_pickle"):
            jnp.load(io.BytesIO(contents))


def test_what_consumes_its_input_is_not_traced():
    with pytest.raises(NotImplementedError, match="pass the array in"):
        jax.jit(lambda: jnp.fromiter(iter([1]), int))()
