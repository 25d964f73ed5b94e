from safetensors import flax

import jax
import jax.numpy as jnp


def test_arrays_are_stored_and_read_back(tmp_path):
    arrays = {name: jnp.arange(6).astype(name) for name in ("float32", "bfloat16", "int8")}
    flax.save_file(dict(arrays), tmp_path / "arrays.safetensors")
    for name, x in flax.load_file(tmp_path / "arrays.safetensors").items():
        assert isinstance(x, jax.Array) and x.dtype == name and x.tolist() == list(range(6))
