import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import image
from tests.support import assert_close, check_derivatives, looped, random_array

ROW = np.float32([1, 4, 2, 8, 5, 7, 3])

# What JAX 0.12.1 makes of ROW with 3 pixels, with and without antialiasing, and of ROW[:2] with 3.
KNOWN = {
    "nearest": [[4.0, 8.0, 7.0], [4.0, 8.0, 7.0], [1.0, 4.0, 4.0]],
    "linear": [[2.5, 5.58824, 5.14286], [3.0, 8.0, 5.66667], [1.0, 2.5, 4.0]],
    "cubic": [[2.37903, 5.6569, 5.21371], [3.17857, 8.0, 5.85714], [0.80263, 2.5, 4.19737]],
    "cubic-pytorch": [[2.37903, 5.6569, 5.21371], [3.27778, 8.0, 5.96296], [0.73958, 2.5, 4.26042]],
    "lanczos3": [[2.22299, 5.78368, 5.25487], [3.32527, 8.0, 5.88491], [0.62755, 2.5, 4.37245]],
    "lanczos5": [[2.12739, 5.85577, 5.23919], [3.5223, 8.0, 6.07117], [0.54918, 2.5, 4.45082]],
    "area": [[2.42857, 5.42857, 5.0], [2.42857, 5.42857, 5.0], [1.0, 2.5, 4.0]],
}


@pytest.mark.parametrize("method", KNOWN)
def test_known_results(method):
    def resized(row):
        cases = [(row, True), (row, False), (row[:2], False)]
        return jnp.stack([image.resize(x, (3,), method, antialias) for x, antialias in cases])

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert_close(resized(ROW), np.array(KNOWN[method]))
        assert_close(jax.jit(resized)(ROW), np.array(KNOWN[method]))


def test_axes_are_resampled_independently():
    x = random_array((4, 6, 2))
    assert_close(image.resize(x, (2, 2, 2), "area"), x.reshape(2, 2, 2, 3, 2).mean((1, 3)))
    assert_close(image.resize(x, (8, 2, 2), "nearest"), x.repeat(2, 0)[:, 1::3])
    rows = image.resize(x, (9, 6, 2), image.ResizeMethod.CUBIC)
    assert_close(image.resize(x, (9, 3, 2), "bicubic"), image.resize(rows, (9, 3, 2), "cubic"))


def test_dtypes_and_empty_shapes():
    assert image.resize(np.uint8([1, 2]), (3,), "nearest").dtype == np.uint8
    assert image.resize(np.uint8([1, 2]), (2,), "linear").dtype == np.float32
    assert image.resize(ROW, (0,), "linear").shape == (0,)
    assert_close(image.resize(ROW * 1j, (3,), "linear"), image.resize(ROW, (3,), "linear") * 1j)
    ramp = jnp.arange(4000, dtype=jnp.float32) % 2
    assert image.resize(ramp.astype(jnp.bfloat16), (8,), "area").tolist() == [0.5] * 8


def moved(x, scale, translation, method="linear"):
    return image.scale_and_translate(x, x.shape, (0,), scale, translation, method)


def test_translation_and_mirroring():
    assert moved(ROW, np.ones(1), np.array([2.0])).tolist() == [0, 0, *ROW[:5]]
    assert moved(ROW, -np.ones(1), np.array([7.0])).tolist() == ROW[::-1].tolist()
    args = (random_array((3, 7)), random_array((3, 1), low=0.5), random_array((3, 1), seed=1))
    assert_close(jax.vmap(moved)(*args), looped(moved, [0, 0, 0])(*args))


@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos3", "area"])
def test_derivatives(method, x64):
    args = [ROW.astype(float), np.array([0.77]), np.array([0.31])]
    check_derivatives(lambda *xs: moved(*xs, method), args)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: image.resize(ROW, (3, 3), "linear"), "each axis"),
        (lambda: image.resize(ROW, (3,), "box"), "Unknown resize method"),
        (lambda: image.resize(ROW[:0], (3,), "nearest"), "empty image"),
        (lambda: moved(ROW, np.ones(1), np.ones(1), "nearest"), "nearest"),
        (lambda: moved(ROW, np.ones(2), np.ones(1)), "each of 1 axes"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()
