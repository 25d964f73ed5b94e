"""Other packages' classes as arguments, and our arrays as those packages see them."""

import dataclasses
import importlib
import pickle

import numpy as np
import opt_einsum
import pytest

import jax
import jax.numpy as jnp
from jax._src.literals import TypedComplex, TypedFloat, TypedInt
from jax.interpreters import batching, xla
from tests.support import assert_close

X = np.float32([[1, 2, 3], [4, 5, 6]])


class Box:
    def __init__(self, contents):
        self.contents = contents


class Convertible(Box):
    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.contents)


class Proxy(Convertible):
    """It passes for what it holds, as those of the package wrapt do."""

    __class__ = property(lambda self: type(self.contents))

    def __getattr__(self, name):
        return getattr(self.contents, name)


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(jax.core.pytype_aval_mappings, Box, lambda x: jax.typeof(x.contents))


USES = {
    "jnp": jnp.sin,
    "lax": jax.lax.sin,
    "jit": jax.jit(jnp.sin),
    "closure": lambda x: jax.jit(lambda: jnp.sin(x))(),
    "vmap": jax.vmap(jnp.sin),
    "grad": lambda x: -jax.grad(lambda x: jnp.cos(x).sum())(x),
    "asarray": lambda x: jnp.sin(jnp.asarray(x)),
    "operator": lambda x: jnp.sin(jnp.zeros(3) + x),
}


@pytest.mark.usefixtures("registered")
@pytest.mark.parametrize("use", USES)
def test_a_registered_type_is_an_argument(use, monkeypatch):
    for value in (Convertible(X), Proxy(X), Proxy(jnp.asarray(X))):
        assert_close(USES[use](value), np.sin(X))
    monkeypatch.setitem(xla.canonicalize_dtype_handlers, Box, lambda x: x.contents)
    assert_close(USES[use](Box(X)), np.sin(X))


@pytest.mark.usefixtures("registered")
def test_a_type_without_elements_can_only_be_traced():
    assert jax.eval_shape(jnp.transpose, Box(X)).shape == (3, 2)
    with pytest.raises(TypeError, match="canonicalize_dtype_handlers"):
        jax.jit(jnp.sin)(Box(X))


def test_a_type_that_is_not_registered_is_refused():
    with pytest.raises(TypeError, match="not a valid JAX type"):
        jax.jit(jnp.sin)(Convertible(X))


def test_typed_numbers_are_numbers_with_a_dtype():
    numbers = TypedInt(2, "int32"), TypedFloat(2, "float32"), TypedComplex(2, "complex64")
    assert [(x + 1, jnp.asarray(x).dtype) for x in numbers] == [(3, x.dtype) for x in numbers]


@dataclasses.dataclass
class State:
    each: object
    shared: object


@dataclasses.dataclass
class Along:
    axis: int


@pytest.fixture
def vmappable():
    def axis_of(spec):
        return getattr(spec, "axis", spec)

    def to_elt(enter, index, state, spec):
        return State(enter(state.each, axis_of(spec)) + index(), state.shared)

    def from_elt(leave, size, state, spec):
        return State(leave(size, state.each, axis_of(spec)), leave(size, state.shared, None))

    batching.register_vmappable(State, Along, int, to_elt, from_elt, None)
    yield
    batching.unregister_vmappable(State)


@pytest.mark.usefixtures("vmappable")
def test_a_vmappable_type_decides_what_is_mapped():
    def scaled(state, factor):
        return {"new": State(state.each * factor, state.shared + 1)}

    state, factors = State(X, jnp.zeros(5)), jnp.float32([1, 10])
    result = jax.vmap(scaled, out_axes=Along(1))(state, factors)["new"]
    assert_close(
        (result.each, result.shared), (np.float32([[1, 50], [2, 60], [3, 70]]), jnp.ones(5))
    )
    columns = jax.vmap(lambda state: state.each.sum(), (Along(-1),), axis_size=3)(state)
    assert columns.tolist() == [5, 9, 13]
    nested = jax.vmap(jax.vmap(scaled))(state, jnp.ones((2, 3)))["new"]
    assert nested.each.tolist() == [[1, 3, 5], [5, 7, 9]]
    with pytest.raises(ValueError, match="axis 0 of a part of a State has 2"):
        jax.vmap(scaled)(state, jnp.ones(4))
    with pytest.raises(ValueError, match="part of a State differs"):
        jax.vmap(lambda x: State(x, x))(factors)


def test_opt_einsum_takes_our_arrays_for_those_of_jax():
    x = jnp.asarray(X)
    assert isinstance(opt_einsum.contract("ij,kj,kl->il", x, x, x), jax.Array)
    assert_close(jax.grad(lambda y: opt_einsum.contract("ij,ij,ij->", x, x, y))(x), X * X)


def test_the_class_of_arrays_is_pickled_under_either_name():
    cls = type(jnp.zeros(1))
    assert pickle.loads(pickle.dumps(cls)) is cls
    assert pickle.loads(b"c_javelin.native\nArrayImpl\n.") is cls


def test_members_are_on_the_class_and_placement_is_not_on_tracers():
    x = jnp.ones(1)
    assert (jax.Array.item(x), jax.Array.sharding.fget(x)) == (1, x.sharding)
    assert {"addressable_shards", "committed", "device", "copy_to_host_async"} < set(dir(jax.Array))
    assert not jax.jit(lambda x: hasattr(x, "addressable_shards") or hasattr(x, "committed"))(x)


def test_the_parts_of_threefry_are_where_quax_looks():
    threefry = importlib.import_module("jax._src.random.threefry2x32")
    words = threefry.threefry_split(threefry.threefry_seed(jnp.asarray(3)), (2,))[1]
    key = jax.random.split(jax.random.key(3))[1]
    assert_close(threefry.threefry_random_bits(words, 32, (4,)), jax.random.bits(key, (4,)))
