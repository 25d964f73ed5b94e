"""What programs pass in practice, beyond the annotated types."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax, random
from jax.experimental import checkify

KEY = random.key(0)


class Iterable:
    def __iter__(self):
        return iter((2, 3))


class Indexable:
    def __getitem__(self, i):
        return (2, 3)[i]


@pytest.mark.parametrize(
    "shape",
    [Iterable, Indexable, lambda: map(int, "23"), {2: 0, 3: 0}.keys, lambda: np.array([2, 3])],
)
@pytest.mark.parametrize(
    "make",
    [
        jnp.zeros,
        jnp.ones(6).reshape,
        lambda shape: jnp.broadcast_to(1.0, shape),
        lambda shape: jnp.resize(jnp.ones(4), shape),
        lambda shape: lax.full(shape, 1.0),
        lambda shape: lax.reshape(jnp.ones(6), shape),
        lambda shape: random.uniform(KEY, shape, maxval=2.0),
        lambda shape: random.categorical(KEY, jnp.ones(4), shape=shape),
        lambda shape: jax.ShapeDtypeStruct(shape, "float32"),
        lambda shape: jax.nn.initializers.normal()(KEY, shape),
        lambda shape: jax.image.resize(jnp.ones((3, 2)), shape, "nearest"),
    ],
)
def test_any_iterable_is_a_shape(make, shape):
    assert make(shape()).shape == (2, 3)


@pytest.mark.parametrize("shape", [{2, 3}, "23", [2.0], None, iter([[2]])])
def test_other_shapes_are_refused(shape):
    with pytest.raises(TypeError, match="A shape"):
        jnp.ones(6).reshape(shape)


@pytest.mark.parametrize("value", [None, 3, np.ones(2)], ids=repr)
@pytest.mark.parametrize("attribute", ["__name__", "__qualname__", "__annotations__", "__module__"])
@pytest.mark.parametrize(
    "transform",
    [
        jax.jit,
        jax.vmap,
        jax.checkpoint,
        jax.named_call,
        jnp.vectorize,
        jax.profiler.annotate_function,
        lambda f: lambda x: lax.map(f, x),
        lambda f: lambda x: x * jax.vmap(jax.grad(f))(x),
        lambda f: lambda x: x * jax.jacfwd(f)(x).diagonal(),
        lambda f: lambda x: checkify.checkify(f)(x)[1],
        lambda f: lambda x: jax.jit(f).lower(x).compile()(x),
    ],
)
def test_a_callable_may_have_anything_as_its_name(transform, attribute, value):
    class Doubling:
        def __call__(self, x):
            return 2 * x

    function = Doubling()
    vars(function)[attribute] = value
    assert transform(function)(jnp.arange(2.0)).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("shape", "bounds", "wanted"),
    [((), (1,), (1,)), ((), (3,), (3,)), ((4, 1), (3,), (4, 3)), ((3,), (1, 1), (1, 3))],
)
def test_bounds_may_broadcast_past_the_shape(shape, bounds, wanted):
    twos = np.full(bounds, 2.0)
    for sample in [
        lambda shape: random.uniform(KEY, shape, minval=twos, maxval=3.0),
        lambda shape: random.uniform(KEY, shape, maxval=twos),
        lambda shape: random.weibull_min(KEY, twos, 1.0, shape),
    ]:
        np.testing.assert_array_equal(sample(shape), sample(wanted), strict=True)
        assert np.unique(sample(shape)).size == np.prod(wanted)


def test_bounds_that_do_not_broadcast_are_refused():
    with pytest.raises(ValueError, match=r"do not broadcast to \(2,\)"):
        random.uniform(KEY, (2,), maxval=np.ones(3))
