"""A loop's few random draws are written as arithmetic, and give what the kernels give."""

import numpy as np
import pytest

import jax
from jax import lax, random
from tests.support import assert_close


def draws(key, shape):
    key, first, second = random.split(key, 3)
    folded = random.fold_in(second, np.uint32(2**32 - 1))
    return key, (random.key_data(folded), random.bits(first, shape), random.normal(second, shape))


def loop(key, shape):
    return lax.scan(lambda key, _: draws(key, shape), key, length=5)[1]


@pytest.mark.parametrize("shape", [(), (7,), (4, 16), (0,), (65,)])
def test_a_loop_draws_what_single_calls_draw(shape):
    key, steps = random.key(7), []
    for _ in range(5):
        key, drawn = draws(key, shape)
        steps.append(drawn)
    keys, bits, normals = map(np.stack, zip(*steps, strict=True))
    got = loop(random.key(7), shape)
    assert_close(got[:2], (keys, bits), 0)
    assert_close(got[2], normals)


def test_mapped_loops_draw_what_each_draws():
    keys = random.split(random.key(1), 4)
    each = [loop(key, (3,)) for key in keys]
    assert_close(
        jax.vmap(lambda key: loop(key, (3,)))(keys), tuple(map(np.stack, zip(*each, strict=True)))
    )


@pytest.mark.parametrize(("shape", "is_called"), [((16,), False), ((17,), True)])
def test_few_draws_are_fused(shape, is_called):
    compiled = jax.jit(loop, static_argnums=1).lower(random.key(0), shape).compile()
    assert ("threefry" in compiled.as_text()) == is_called


def test_fused_normals_have_the_bits_of_the_kernel():
    keys = random.split(random.key(3), 3000)
    draw = lambda key: random.normal(key, (16,))  # noqa: E731
    assert_close(lax.map(draw, keys), jax.vmap(draw)(keys), 0)
