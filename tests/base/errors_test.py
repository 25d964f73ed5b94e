"""Each mistake raises JAX's exception type, and names its cause and the user's line."""

import pickle
import traceback

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import errors, lax

THREE, FOUR = jnp.ones(3), jnp.ones(4)

# fmt: off
MISTAKES = [
    (lambda: THREE + FOUR, TypeError, r"incompatible shapes for broadcasting: \(3,\), \(4,\)"),
    (lambda: THREE * jnp.ones((2, 4)), ValueError, "Incompatible shapes"),
    (lambda: jax.vmap(lambda x: x + FOUR)(jnp.ones((7, 3))), TypeError, r"\(3,\), \(4,\)"),
    (lambda: jax.jit(jax.grad(lambda x: x @ FOUR))(THREE), TypeError, "contracting dimensions"),
    (lambda: lax.add(THREE, jnp.arange(3)), TypeError, "same dtypes, got float32, int32"),
    (lambda: lax.sin(1), TypeError, "does not accept dtype int32"),
    (lambda: THREE.reshape(2, -1), TypeError, "cannot reshape"),
    (lambda: THREE.sum(1), ValueError, "axis 1 is out of bounds"),
    (lambda: THREE[:0].max(), ValueError, "zero-size array"),
    (lambda: jnp.concatenate([THREE, jnp.ones((2, 2))]), TypeError, "Cannot concatenate"),
    (lambda: jnp.zeros((2, -1)), TypeError, "nonnegative"),
    (lambda: jnp.zeros((2**40, 2**40)), ValueError, "too large"),
    (lambda: jnp.zeros(2.5), TypeError, "integer type"),
    (lambda: jnp.sin([1.0]), TypeError, r"jnp\.array"),
    (lambda: jnp.array(["a"]), TypeError, "not a valid JAX array type"),
    (lambda: jnp.array([1, None]), ValueError, "None is not"),
    (lambda: jnp.asarray(np.ma.masked_array([1], [1])), TypeError, "MaskedArray"),
    (lambda: jnp.arange(3) + 2**40, OverflowError, "too large"),
    (lambda: THREE[0, 0], IndexError, "Too many indices"),
    (lambda: THREE[1.0], TypeError, "integer or boolean"),
    (lambda: THREE.__setitem__(0, 1), TypeError, r"x\.at\[index\]\.set"),
    (lambda: bool(THREE), ValueError, "ambiguous"),
    (lambda: jax.random.key(0) + 1, TypeError, "no part in arithmetic"),
    (lambda: jax.random.normal(0), TypeError, "Expected a PRNG key"),
    (lambda: jax.jit(lambda p: p)({"w": "text"}), TypeError, r"argument p\['w'\]"),
    (lambda: jax.jit(lambda: {"y": "text"})(), TypeError, r"result\['y'\]"),
    (lambda: jax.jit(lambda flag: 1 if flag else 2)(True), errors.TracerBoolConversionError,
     "the argument flag"),
    (lambda: jax.jit(lambda a, b: (b > 0) and a)(1, 2), errors.TracerBoolConversionError,
     "argument b, and was"),
    (lambda: jax.vmap(lambda x: x or 1)(THREE), errors.TracerBoolConversionError, "axis of a vmap"),
    (lambda: jax.jit(lambda n: range(n))(3), errors.TracerIntegerConversionError, "static_argnums"),
    (lambda: jax.jit(lambda x: np.sin(x))(1.0), errors.TracerArrayConversionError, r"jax\.numpy"),
    (lambda: jax.jit(lambda n: jnp.arange(n))(3), errors.ConcretizationTypeError, "arange"),
    (lambda: jax.grad(lambda x: float(x))(1.0), errors.ConcretizationTypeError,
     "lose its derivative"),
    (lambda: jax.jit(lambda x: x[x > 0])(THREE), errors.NonConcreteBooleanIndexError,
     r"jnp\.where"),
    (lambda: jax.jit(lambda n: THREE[:n])(1), IndexError, "dynamic_slice"),
    (lambda: jax.jit(lambda n: jnp.ones(n))(1), TypeError, "make the argument static"),
    (lambda: jax.grad(jnp.sin)(THREE), TypeError, "scalar-output"),
    (lambda: jax.grad(jnp.sin)(1), TypeError, "real- or complex-valued inputs"),
    (lambda: jax.grad(jnp.sin, 1)(1.0), TypeError, "argnums"),
    (lambda: jax.jvp(jnp.sin, (1.0,), (1,)), TypeError, r"must have type float32\[\]"),
    (lambda: jax.vjp(jnp.sin, THREE)[1](FOUR), ValueError, r"must have type float32\[3\]"),
    (lambda: jax.vmap(lambda a, b: a)(THREE, FOUR), ValueError, r"b is float32\[4\]"),
    (lambda: jax.vmap(jnp.sin)(1.0), ValueError, "along axis 0"),
    (lambda: jax.vmap(jnp.add, (0,))(THREE, THREE), ValueError, "tree prefix"),
    (lambda: jax.vmap(jnp.sin, out_axes=None)(THREE), ValueError, "out_axes is None"),
    (lambda: lax.scan(lambda c, x: ({"m": c["m"][:, None]}, x), {"m": THREE}, FOUR), TypeError,
     r"carry\['m'\] enters as float32\[3\] and leaves as float32\[3,1\]"),
    (lambda: lax.scan(lambda c, x: c, 0.0, FOUR), TypeError, "must be a pair"),
    (lambda: lax.scan(lambda c, x: (c, x), 0, (THREE, FOUR)), ValueError, "sizes: 3, 4"),
    (lambda: lax.while_loop(lambda x: x, lambda x: x, 1.0), TypeError, "boolean scalar"),
    (lambda: lax.while_loop(lambda x: True, lambda x: [x], 1.0), TypeError, "pytree structure"),
    (lambda: lax.cond(True, lambda: 1.0, lambda: 1), TypeError, r"int32\[\] in false_fun"),
    (lambda: lax.dynamic_slice(THREE, (0,), (4,)), TypeError, "cannot fit"),
    (lambda: lax.gather(THREE, jnp.zeros((1, 1), int), ((), (0,), (0,)), (2,)), TypeError,
     "cannot take"),
]
# fmt: on


@pytest.mark.parametrize(("mistake", "error", "cause"), MISTAKES)
def test_mistakes(mistake, error, cause):
    with pytest.raises(error, match=cause) as caught:
        mistake()
    line = mistake.__code__.co_firstlineno
    assert caught.type is error
    assert f"at {mistake.__code__.co_filename}:{line} " in str(caught.value)
    frames = traceback.extract_tb(caught.tb)
    assert frames[-1].lineno == line
    assert {frame.filename for frame in frames} == {mistake.__code__.co_filename}


@pytest.mark.parametrize(
    "transform", [jax.jit, jax.grad, lambda f: lambda x: jax.vmap(f)(jnp.stack([x]))]
)
@pytest.mark.parametrize(
    "use",
    [
        jnp.sin,
        lambda x: THREE + x,
        jax.jit(jnp.sin),
        lambda x: jax.jit(lambda: x + 1)(),
        jax.grad(jnp.sin),
    ],
)
def test_escaped_tracers(transform, use):
    escaped = []
    transform(lambda x: escaped.append(x * 2) or x)(1.0)
    with pytest.raises(errors.UnexpectedTracerError, match=r"float32\[\] escaped") as caught:
        use(escaped[0])
    assert "base/errors_test.py" in str(caught.value)


def test_an_escaped_tracer_names_the_line_that_made_it():
    escaped = []

    @jax.jit
    def leaky(x):
        escaped.append(jnp.cos(x))

    leaky(1.0)
    with pytest.raises(
        errors.UnexpectedTracerError, match=r"(?s)jit of leaky.*escaped\.append\(jnp\.cos\(x\)\)"
    ):
        escaped[0] + 1


def test_a_users_own_error_passes_through_unchanged():
    def failing(x):
        raise ValueError("mine")

    with pytest.raises(ValueError, match=r"^mine$"):
        jax.jit(jax.grad(jax.vmap(failing)))(THREE)
    assert jax.jit(jnp.sum)(THREE) == 3


def test_traceback_filtering_can_be_turned_off():
    with jax._src.options.config.traceback_filtering("off"), pytest.raises(TypeError) as caught:
        THREE + FOUR
    assert traceback.extract_tb(caught.tb)[-1].filename.endswith("families.py")


def test_libraries_can_raise_errors_about_tracers():
    def refuse(x):
        raise jax.errors.ConcretizationTypeError(x, "The size must be known.")

    with pytest.raises(TypeError, match=r"(?s)the argument x\..*The size must be known") as caught:
        jax.jit(refuse)(1)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert issubclass(jax.errors.KeyReuseError, jax.errors.JAXTypeError)
