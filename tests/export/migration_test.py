"""Exports of version 1 still run, although their primitives have JAX's parameters by now."""

import base64
import json
import zlib
from pathlib import Path

import pytest

import jax
import jax.numpy as jnp
from jax import export
from tests.export.changed_primitives import FUNCTIONS, WITHOUT_DERIVATIVE
from tests.support import assert_close, random_array

STORED = json.loads((Path(__file__).parent / "changed_primitives.json").read_text())


def gradient(function, x):
    def total(x):
        return sum(jnp.sum(y**2) for y in jax.tree.leaves(function(x)) if y.dtype == x.dtype)

    return jax.grad(total)(x)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_old_export_runs_and_can_be_stored_again(name):
    x, function = jnp.asarray(random_array((4, 4))), FUNCTIONS[name]
    loaded = export.deserialize(zlib.decompress(base64.b64decode(STORED[name])))
    again = export.deserialize(export.export(jax.jit(loaded.call))(x).serialize())
    assert_close(loaded.call(x), function(x))
    assert_close(again.call(x), function(x))
    if name not in WITHOUT_DERIVATIVE:
        assert_close(gradient(loaded.call, x), gradient(function, x))
