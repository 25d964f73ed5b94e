"""`jax.sharding.no_collectives` refuses what would communicate along its axes."""

import pytest

import jax
import jax.numpy as jnp
from jax import P, lax
from jax.sharding import AxisType, no_collectives
from tests.parallel.support import counting, mesh_of, put
from tests.support import each_engine


def manual(function):
    return lambda x: jax.shard_map(function, in_specs=P("x"), out_specs=P("x"))(x)


COMMUNICATING = [
    lambda x: x.sum(0),
    lambda x: x.argmax(0),
    lambda x: jax.reshard(x, P()),
    lambda x: jax.reshard(x, P(None, "x")),
    lambda x: jnp.dot(x.T, x, out_sharding=P()),
    manual(lambda part: part + lax.psum(part, "x")),
    manual(lambda part: lax.ppermute(part, "x", [(0, 1)])),
]
LOCAL = [
    lambda x: jnp.sin(x).sum(1),
    lambda x: x @ jnp.ones((4, 4)),
    lambda x: x + jax.reshard(jnp.ones((4, 4)), P("x")),
    lambda x: lax.fori_loop(0, 2, lambda _, y: 2 * y, x),
    manual(lambda part: part + lax.axis_index("x")),
]


@pytest.fixture
def x():
    with jax.set_mesh(mesh := mesh_of(AxisType.Explicit, x=2, y=2)):
        yield put(counting(4, 4), mesh, "x")


@each_engine
@pytest.mark.parametrize("function", COMMUNICATING)
def test_communication_is_refused_along_the_named_axes(function, run, x):
    with no_collectives({"y"}):
        run(function)(x)
    with no_collectives({"x"}), pytest.raises(ValueError, match="across axis 'x' is forbidden"):
        run(function)(x)


@pytest.mark.parametrize("function", LOCAL)
def test_local_work_is_allowed(function, x):
    with no_collectives({"x"}):
        guarded = jax.eval_shape(function, x)
    assert guarded == jax.eval_shape(function, x)


def test_it_takes_a_set():
    with pytest.raises(TypeError, match="set of the names"):
        no_collectives("x")
