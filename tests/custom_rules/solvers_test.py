"""`custom_linear_solve` and `custom_root`."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, check_derivatives, looped, random_array


def cramer(matvec, b):
    """Solves two equations, in a way that cannot be differentiated."""
    (p, q), (r, s) = jax.vmap(matvec, 1, 1)(jnp.eye(2, dtype=b.dtype))
    return lax.stop_gradient(
        jnp.stack([s * b[0] - q * b[1], p * b[1] - r * b[0]]) / (p * s - q * r)
    )


def solve(a, b, **options):
    return lax.custom_linear_solve(lambda x: a @ x, b, cramer, **options)


def system(*batch, dtype="float64"):
    return random_array((*batch, 2, 2), dtype) + 5 * np.eye(2, dtype=dtype), random_array(
        (*batch, 2), dtype
    )


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_linear_solve_has_the_derivatives_of_its_system(x64, dtype):
    a, b = system(dtype=dtype)
    assert_close(solve(a, b), np.linalg.solve(a, b))
    check_derivatives(lambda a, b: solve(a, b, transpose_solve=cramer), (a, b), order=2)
    check_derivatives(lambda a, b: solve(a + a.T, b, symmetric=True), (a, b), order=2)


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
def test_a_mapped_linear_solve(x64, axes):
    args = [x if axis == 0 else x[0] for x, axis in zip(system(3), axes, strict=True)]
    mapped = jax.vmap(lambda a, b: solve(a, b, transpose_solve=cramer), axes)
    assert_close(jax.jit(mapped)(*args), looped(solve, axes)(*args))
    check_derivatives(mapped, args)


def test_a_linear_solve_of_pytrees_with_aux():
    def solution(a, b):
        def divide(matvec, b):
            return jax.tree.map(jnp.divide, b, matvec({"x": 1.0, "y": 1.0})), {"steps": 7}

        return lax.custom_linear_solve(
            lambda v: {"x": a * v["x"], "y": 4 * v["y"]}, b, divide, divide, has_aux=True
        )

    b = {"x": 8.0, "y": 2.0}
    assert jax.grad(lambda a: solution(a, b)[0]["x"])(2.0) == -2
    x, aux = jax.vmap(solution, (0, None), ({"x": 0, "y": None}, None))(jnp.array([1.0, 2.0]), b)
    assert (x["x"].tolist(), x["y"], aux) == ([8, 4], 0.5, {"steps": 7})


def test_mistakes_in_a_linear_solve():
    a, b = system(dtype="float32")
    with pytest.raises(TypeError, match="transpose_solve required"):
        jax.grad(lambda b: solve(a, b)[0])(b)
    with pytest.raises(TypeError, match=r"solve\(\) output pytree"):
        lax.custom_linear_solve(lambda x: x, b, lambda f, b: [b])
    with pytest.raises(ValueError, match=r"matvec\(\) output shapes"):
        lax.custom_linear_solve(jnp.sum, b, lambda f, b: b)
    with pytest.raises(ValueError, match="must return a pair"):
        solve(a, b, has_aux=True)


def cube_root(a):
    def newton(f, x):
        def step(state):
            return state[0] - f(state[0]) / (3 * state[0] ** 2), state[1] + 1

        return lax.while_loop(lambda state: abs(f(state[0])) > 1e-13, step, (x, 0))

    return lax.custom_root(lambda x: x**3 - a, a, newton, lambda g, y: y / g(1.0), has_aux=True)


def test_a_root_has_implicit_derivatives(x64):
    def derivatives(a):
        slope = jax.grad(lambda a: cube_root(a)[0])
        return cube_root(a)[0], slope(a), jax.grad(slope)(a)

    a = np.array([8.0, 2.0])
    want = a ** (1 / 3), a ** (-2 / 3) / 3, -2 / 9 * a ** (-5 / 3)
    assert_close(jax.jit(jax.vmap(derivatives))(a), want)
    assert_close(jax.grad(lambda a: jax.vmap(cube_root)(a)[0].sum())(a), want[1])


def test_a_root_of_a_vector(x64):
    def root(a, b):
        def tangent_solve(g, y):
            return lax.custom_linear_solve(g, y, cramer, cramer)

        return lax.custom_root(lambda x: a @ x - b, b, lambda f, _: solve(a, b), tangent_solve)

    check_derivatives(root, system(), order=2)


def test_mistakes_in_a_root():
    with pytest.raises(TypeError, match=r"f\(\) output pytree"):
        lax.custom_root(lambda x: (x, x), 0.0, lambda f, x: x, lambda g, y: y)
    with pytest.raises(TypeError, match=r"tangent_solve\(\) output pytree"):
        lax.custom_root(lambda x: x, 0.0, lambda f, x: x, lambda g, y: (y, y))
