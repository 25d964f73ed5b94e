"""Fourier and cosine transforms."""

import itertools

import numpy as np
import pytest
import scipy.fft

import jax
import jax.numpy as jnp
import jax.scipy.fft
from jax._src.host import cpu_kernels
from tests.linalg.support import assert_near, normal
from tests.support import check_derivatives

pytestmark = pytest.mark.usefixtures("x64")
NORMS = [None, "ortho", "forward"]


def input_for(name, shape, bits):
    is_real = name.startswith(("rfft", "ihfft"))
    return normal(shape, f"float{bits}" if is_real else f"complex{2 * bits}")


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_along_one_axis(name, bits):
    x = input_for(name, (6, 7), bits)
    for options in itertools.product([None, 1, 4, 11], [0, -1], NORMS):
        got, want = getattr(jnp.fft, name)(x, *options), getattr(scipy.fft, name)(x, *options)
        assert got.dtype == want.dtype
        assert_near(got, want, 10)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_along_several_axes(name):
    x = input_for(name, (2, 3, 4, 5, 3), 64)
    for suffix, s, axes, norm in [
        ("n", None, None, None),
        ("n", (3, 6), None, "ortho"),
        ("n", (4, 2, 3, 5), (4, 0, 2, 1), "forward"),
        ("2", None, (-2, -1), None),
        ("2", (5, 3), (2, 0), "ortho"),
    ]:
        assert_near(*[getattr(m.fft, name + suffix)(x, s, axes, norm) for m in (jnp, scipy)], 10)


@pytest.mark.parametrize(
    "shape", [(1009,), (2 * 3 * 5 * 7 * 11 * 13,), (131_101,), (3 * 2**17,), (2, 2**18), (300, 256)]
)
def test_any_length_on_both_engines(shape):
    x = normal(shape, "complex64")

    def run(fft, x):
        return fft.fft(x), fft.ifft(x), fft.rfft(x.real), fft.irfft(x, shape[-1])

    assert_near(run(jnp.fft, x), run(scipy.fft, x.astype(complex)), 10)
    assert_near(jax.jit(run, static_argnums=0)(jnp.fft, x), run(jnp.fft, x), 0)


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 5e-7), ("float64", 2e-15)])
def test_a_long_transform_is_accurate(dtype, bound):
    """The transform of a box is the Dirichlet kernel."""
    n, half = 2**20, 20
    k = np.fft.fftfreq(n, 1 / n)
    want = (2 * half + 1) * np.sinc((2 * half + 1) * k / n) / np.sinc(k / n)
    got = np.asarray(jnp.fft.fft((abs(k) <= half).astype(dtype)))
    assert np.linalg.norm(got - want) / np.linalg.norm(want) < bound


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("kind", jax.lax.FftType)
def test_the_code_for_processors_without_avx2(kind, bits):
    name = kind.name.lower()
    for shape in [(20, 34), (2**18,)]:
        x = input_for(name, shape, bits)
        want = getattr(scipy.fft, name)(x)
        assert_near(cpu_kernels.KernelCall("fft", (kind, 1, True)).run([want], x)[0], want, 20)


def test_dtypes_and_empty_arrays():
    for dtype, wanted in [("bool", "c8"), ("int32", "c8"), ("int64", "c16"), ("float16", "c8")]:
        assert jnp.fft.fft(np.ones(4, dtype)).dtype == wanted
    assert jnp.fft.rfft(np.ones(4, "int32")).tolist() == [4, 0, 0]
    assert [jnp.fft.fft(np.ones(s), norm="ortho").shape for s in [(0, 3), (3, 0)]] == [
        (0, 3),
        (3, 0),
    ]
    assert jnp.fft.fft(np.ones(0), 2).tolist() == [0, 0]


def test_frequencies_and_shifts():
    for n, name in itertools.product([1, 6, 7], ["fftfreq", "rfftfreq"]):
        assert_near(getattr(jnp.fft, name)(n, 0.3), getattr(np.fft, name)(n, 0.3), 2)
    assert jax.jit(lambda d: jnp.fft.rfftfreq(4, d, dtype="float32"))(0.5).tolist() == [0, 0.5, 1]
    for name, axes in itertools.product(["fftshift", "ifftshift"], [None, 0, (-1,)]):
        assert_near(*[getattr(m.fft, name)(normal((3, 4)), axes) for m in (jnp, np)], 0)


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["dct", "idct"])
def test_cosine_transforms(name, kind):
    for n, norm in itertools.product([1, 2, 5, 8][kind == 1 :], NORMS):
        assert_near(
            *[getattr(m.fft, name)(normal((6, 3)), kind, n, 0, norm) for m in (jax.scipy, scipy)]
        )
    x = normal((3, 4, 5), "complex64")
    assert_near(
        *[getattr(m.fft, name + "n")(x, kind, (6, 3), norm="ortho") for m in (jax.scipy, scipy)]
    )
    check_derivatives(lambda x: getattr(jax.scipy.fft, name)(x, kind), [normal((5,))])
