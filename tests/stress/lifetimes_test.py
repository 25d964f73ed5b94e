"""No cache keeps an object alive, and no collection takes a trace that can still be used."""

import dataclasses
import functools
import gc
import weakref

import pytest

import jax
import jax.numpy as jnp
from jax import lax


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Tagged:
    value: jax.Array
    tag: object = dataclasses.field(metadata={"static": True})


def square(x):
    return jnp.sin(x) * x


class Model:
    """Each method leaves something in its trace that refers to the object."""

    def __init__(self):
        self.weight = jnp.float32(2)

    def __call__(self, x):
        return self.callback(x)

    def note(self, *_, **__):
        return False

    def callback(self, x):
        jax.debug.callback(self.note, x)
        return x

    def custom_jvp(self, x):
        scaled = jax.custom_jvp(lambda x: x * self.weight)
        scaled.defjvp(lambda xs, ts: (scaled(*xs), ts[0] * self.weight))
        return scaled(x)

    def custom_vjp(self, x):
        scaled = jax.custom_vjp(lambda x: x * self.weight)
        scaled.defvjp(lambda x: (scaled(x), None), lambda _, ct: (ct * self.weight,))
        return scaled(x)

    def custom_vmap(self, x):
        scaled = jax.custom_batching.custom_vmap(lambda x: x * self.weight)
        scaled.def_vmap(lambda size, batched, x: (x * self.weight, True))
        return scaled(x)

    def policy(self, x):
        return jax.checkpoint(square, policy=self.note)(x)

    def structure(self, x):
        return untag(jax.jit(lambda y: Tagged(y, self))(x))

    def static(self, x):
        return with_static(self, x)

    @functools.partial(jax.jit, static_argnums=0)
    def jitted_in_the_class(self, x):
        return self.callback(x)


untag = jax.jit(lambda tagged: tagged.value)
with_static = jax.jit(lambda model, x: model.custom_jvp(x), static_argnums=0)

METHODS = ["callback", "custom_jvp", "custom_vjp", "custom_vmap", "policy", "structure", "static"]


def loop(f):
    def body(x, _):
        return f(x), None

    return lambda x: lax.scan(body, x, length=2)[0]


def counted_loop(f):
    def body(_, x):
        return f(x)

    return lambda x: lax.fori_loop(0, jnp.int32(2), body, x)


def on_a_row(f):
    return lambda x: f(x[None])


USES = {
    "jit": jax.jit,
    "grad of jit": lambda f: jax.grad(jax.jit(f)),
    "jit of grad": lambda f: jax.jit(jax.grad(f)),
    "vmap of jit": lambda f: on_a_row(jax.vmap(jax.jit(f))),
    "scan": loop,
    "grad of scan": lambda f: jax.grad(loop(f)),
    "fori_loop": counted_loop,
    "cond": lambda f: lambda x: lax.cond(x > 0, square, f, x),
    "checkpoint": lambda f: jax.grad(jax.checkpoint(f)),
    "compiled": lambda f: jax.jit(f).lower(jnp.float32(1)).compile(),
    "pmap": lambda f: on_a_row(jax.pmap(f)),
}


def is_freed(use):
    model = Model()
    use(model)
    reference = weakref.ref(model)
    del model
    gc.collect()
    return reference() is None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("use", USES)
def test_an_object_that_its_traces_refer_to_is_freed(use, method):
    def step_twice(model):
        model.step = USES[use](getattr(model, method))
        jax.block_until_ready([model.step(jnp.float32(1)) for _ in range(2)])

    assert is_freed(step_twice)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: jax.jit(model)(1.0),
        lambda model: lax.cond(jnp.array(True), model, model, 1.0),
        lambda model: model.jitted_in_the_class(1.0),
        lambda model: model.static(1.0),
        lambda model: untag(Tagged(1.0, model)),
        lambda model: jax.jit(functools.partial(Model.callback, model))(1.0),
        lambda model: jax.eval_shape(model, 1.0),
        lambda model: lax.reduce(jnp.ones(3), 0.0, lambda x, y: model.custom_jvp(x) + y, [0]),
        lambda model: jnp.ones(3).at[0].apply(model.custom_jvp),
        lambda model: jnp.piecewise(jnp.ones(3), [jnp.ones(3, bool)], [model.custom_jvp]),
    ],
)
def test_an_object_that_is_called_or_static_is_freed(use):
    assert is_freed(use)


def test_a_collection_keeps_the_traces_of_whatever_lives():
    traces = []

    class Counting(Model):
        def callback(self, x):
            traces.append(x.shape)
            return super().callback(x)

    # Only the model holds its method, and only the cached trace of `outer` holds the tag.
    models = [Counting()]
    models[0].method = models[0].callback

    def outer(x):
        return Tagged(x, Counting())

    def use_all():
        jax.jit(models[0])(1.0), jax.jit(models[0].method)(1.0), models[0].jitted_in_the_class(1.0)
        jax.jit(jax.jit(outer)(1.0).tag)(1.0)

    use_all()
    assert len(traces) == 4
    gc.collect()
    use_all()
    assert len(traces) == 4


def test_a_collection_keeps_the_plans_of_living_statics():
    call = jax.jit(lambda model, x: model.callback(x), static_argnums=0)
    kept = Model()
    call(kept, 1.0), call(Model(), 1.0)
    assert call._cache_size() == 2
    gc.collect()
    assert call._cache_size() == 1
    with jax.no_tracing(True):
        assert call(kept, 1.0) == 1
