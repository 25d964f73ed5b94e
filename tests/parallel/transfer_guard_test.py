"""`jax.transfer_guard` sees the user's data move, and not the constants of the library."""

import logging

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.errors import JaxRuntimeError, KeyReuseError
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
from tests.support import run_python

HOST = np.ones(4, np.float32)
double = jax.jit(lambda x: 2 * x)


def spread():
    return NamedSharding(Mesh(np.array(jax.devices()[:2]), ["d"]), P("d"))


@pytest.fixture
def arrays():
    """One on the first device, one on the second, and one in pieces on both."""
    return [jax.device_put(HOST, where) for where in (None, jax.devices()[1], spread())]


IMPLICIT = {
    "host_to_device": [
        lambda x, *_: x + 1,
        lambda x, *_: x * HOST,
        lambda x, *_: jnp.maximum(x, np.float32(0)),
        lambda x, *_: jax.vmap(jnp.sin)(HOST),
        lambda x, *_: double(HOST),
        lambda x, *_: double(1.0),
        lambda x, *_: double.lower(x).compile()(HOST),
        lambda *_: jnp.ones(2),
        lambda *_: jnp.array([1, 2]),
        lambda *_: jnp.asarray(HOST, "float16"),
        lambda *_: jax.random.key(np.int32(0)),
    ],
    "device_to_device": [
        lambda x, second, _: x + second,
        lambda x, _, pieces: x + pieces,
        lambda x, *_: jax.jit(jnp.sin, in_shardings=spread())(x),
        lambda x, *_: lax.with_sharding_constraint(x, spread()),
    ],
    "device_to_host": [lambda *xs: np.asarray(xs[2]), lambda *xs: xs[2].tolist()],
}
EXPLICIT = {
    "host_to_device": lambda *_: jax.device_put(HOST),
    "device_to_device": lambda x, *_: jax.device_put(x, spread()),
    "device_to_host": lambda *xs: jax.device_get(xs[2]),
}


@pytest.mark.parametrize("direction", IMPLICIT)
def test_implicit_transfers_are_refused_in_their_direction_alone(direction, arrays):
    guard = getattr(jax, f"transfer_guard_{direction}")
    for transfer in IMPLICIT[direction]:
        transfer(*arrays), transfer(*arrays)  # The fast paths know it from here on.
        with guard("disallow"), pytest.raises(JaxRuntimeError, match=direction.replace("_", "-")):
            transfer(*arrays)
        with jax.transfer_guard("disallow"), guard("allow"):
            transfer(*arrays)


@pytest.mark.parametrize("direction", EXPLICIT)
@pytest.mark.parametrize("suffix", ["", "_explicit"])
def test_levels(direction, suffix, arrays, caplog):
    implicit, explicit = IMPLICIT[direction][0], EXPLICIT[direction]
    with caplog.at_level(logging.WARNING, "jax"), jax.transfer_guard("log" + suffix):
        implicit(*arrays), explicit(*arrays)
    assert len(caplog.records) == 1 + bool(suffix)
    with jax.transfer_guard("disallow" + suffix):
        if suffix:
            with pytest.raises(JaxRuntimeError):
                explicit(*arrays)
        else:
            explicit(*arrays)


@pytest.mark.parametrize(
    "function",
    [
        double,
        jax.jit(lambda x: x + HOST + jnp.array([1.0]) + jnp.ones(4)),
        jax.grad(lambda x: jnp.sin(x).sum()),
        lambda x: x + x,
        lambda x: x**2,
        lambda x: x.reshape(2, 2).var(1, ddof=1),
        lambda x: jnp.mean(x, axis=0),
        lambda x: jnp.linalg.norm(x, 1),
        lambda x: jnp.round(x, 2),
        lambda x: jax.eval_shape(double, HOST),
        lambda x: jax.device_put(x, x.sharding),
    ],
)
def test_work_on_the_devices_is_allowed(function, arrays):
    with jax.transfer_guard("disallow_explicit"):
        for x in arrays:
            function(x)


def test_a_refused_call_donates_nothing(arrays):
    with jax.transfer_guard("disallow"), pytest.raises(JaxRuntimeError):
        jax.jit(jnp.add, donate_argnums=0)(arrays[1], arrays[0])
    assert not arrays[1].is_deleted()


def test_the_variable_sets_every_direction_that_has_none():
    code = """
        import jax
        print(jax.transfer_guard_host_to_device.value, jax.transfer_guard_device_to_host.value)
        jax.config.update("jax_transfer_guard", "allow")
        print(jax.transfer_guard_device_to_host.value)
    """
    output = run_python(
        code, JAX_TRANSFER_GUARD="disallow", JAX_TRANSFER_GUARD_DEVICE_TO_HOST="log"
    )
    assert output.split() == ["disallow", "log", "allow"]


def test_the_other_guards_hold_on_a_mesh():
    on = spread()
    draw = jax.shard_map(
        jax.vmap(jax.random.normal), mesh=on.mesh, in_specs=P("d"), out_specs=P("d")
    )
    mapped = jax.pmap(jnp.sin)
    mapped(np.ones(1))
    with jax.no_execution(), pytest.raises(RuntimeError, match="no_execution"):
        mapped(np.ones(1))
    for run in [draw, jax.jit(draw)]:
        with jax.debug_key_reuse():
            keys = jax.device_put(jax.random.split(jax.random.key(0), 4), on)
            run(jax.random.clone(keys)), run(keys)
            with pytest.raises(KeyReuseError):
                run(keys)
