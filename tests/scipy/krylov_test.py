from functools import partial

import numpy as np
import pytest
import scipy.sparse.linalg

import jax
import jax.numpy as jnp
from jax.scipy.sparse import linalg
from tests.support import assert_close, random_array

SOLVERS = {
    "cg": linalg.cg,
    "bicgstab": linalg.bicgstab,
    "gmres": partial(linalg.gmres, restart=4),
    "incremental gmres": partial(linalg.gmres, solve_method="incremental"),
}
each_solver = pytest.mark.parametrize("name", SOLVERS)


def system(name, dtype="float32"):
    a = random_array((7, 7), dtype)
    a = a @ a.conj().T if name == "cg" else a
    return a + np.diag(np.arange(5, 12)).astype(dtype), random_array((7,), dtype, 1)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("cg", "float64"), ("cg", "complex128"), ("bicgstab", "complex128"), ("gmres", "complex128")],
)
def test_solutions_and_their_derivatives(name, dtype, x64):
    a, b = system(name, dtype)
    solve = partial(SOLVERS[name], x0=b, tol=1e-12, M=np.diag(1 / a.diagonal()))

    def outcomes(solve):
        x, pull = jax.vjp(solve, a, b)
        return x, jax.jvp(solve, (a, b), (a.T, b[::-1]))[1], pull(b)

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        got = jax.jit(lambda: outcomes(lambda a, b: solve(a, b)[0]))()
    assert_close(got, outcomes(jnp.linalg.solve), 1e-8)


@pytest.mark.parametrize("name", ["cg", "bicgstab", "gmres"])
def test_the_first_steps_are_those_of_scipy(name):
    a, b = system(name)
    options = {"x0": b[::-1], "maxiter": 2} | ({"restart": 2} if name == "gmres" else {})
    expected, _ = getattr(scipy.sparse.linalg, name)(a, b, **options)
    assert_close(getattr(linalg, name)(a, b, **options)[0], expected)


@each_solver
def test_pytrees_and_degenerate_systems_under_vmap(name):
    a, b = system(name)

    def solve(a, b):
        def multiply(x):
            return dict(zip("pq", jnp.split(a @ jnp.append(x["p"], x["q"]), [3]), strict=True))

        x, _ = SOLVERS[name](multiply, {"p": b[:3], "q": b[3:]})
        return jnp.append(x["p"], x["q"])

    identity, scales = np.eye(7, dtype="float32"), np.float32([1, 1e-30, 1e30])[:, None]
    x = jax.vmap(solve)(
        np.stack([a] * 4 + [identity, a * np.nan]), np.stack([*b * scales, 0 * b, b, b])
    )
    assert_close(x[:3] / scales, np.stack([np.linalg.solve(a, b)] * 3))
    assert_close(x[3:], np.stack([0 * b, b, b * np.nan]))


@each_solver
@pytest.mark.parametrize("distance", [1e3, 1e10, 1e25])
def test_a_far_guess_is_where_it_starts_and_costs_no_accuracy(name, distance):
    a, b = (x.astype("float32") for x in system(name))
    guess = np.float32(distance) * b[::-1]
    assert_close(SOLVERS[name](a, b, guess, maxiter=0)[0], guess)
    assert_close(SOLVERS[name](a, b, guess)[0], np.linalg.solve(a, b), 1e-4)


def test_a_guess_chooses_among_the_solutions_of_a_singular_system():
    x, _ = linalg.cg(np.diag([2.0, 0]), np.array([2.0, 0]), np.array([1e4, 7]))
    assert_close(x, np.float32([1, 7]))


def test_a_guess_does_not_spoil_derivatives():
    a, b = system("cg")

    def solve(b):
        return linalg.cg(a, b, np.ones(7))[0]

    expected = np.linalg.solve(a, b)
    assert_close(jax.jvp(solve, (b,), (b * 1e-10,))[1] * 1e10, expected)
    assert_close(jax.linear_transpose(solve, b)(b)[0], expected)


@each_solver
def test_the_size_of_the_operator_does_not_matter(name):
    a, b = system(name)
    solve = jax.jit(lambda a, m: SOLVERS[name](a, b, M=m)[0])
    for size in map(np.float32, [1e-25, 1e25]):
        for preconditioner in [None, np.diag(1 / np.diag(size * a))]:
            assert_close(size * solve(size * a, preconditioner), np.linalg.solve(a, b), 1e-4)


def test_gmres_reports_nan_and_ends_on_a_singular_system():
    solve = jax.jit(linalg.gmres)
    assert solve(jnp.full((2, 2), np.nan), jnp.ones(2))[1] == -1
    x, info = solve(jnp.diag(jnp.array([2.0, 0.0])), jnp.ones(2))
    assert info == 0 and abs(x[0] - 0.5) < 1e-5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: linalg.cg([1], b), TypeError, "function or a matrix"),
        (lambda b: linalg.cg(np.ones((2, 3)), b), ValueError, "square"),
        (lambda b: linalg.bicgstab(np.eye(2), b, b[:1]), ValueError, "matching"),
        (lambda b: linalg.gmres(np.eye(2), b, solve_method="qr"), ValueError, "incremental"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(jnp.ones(2))
