import numpy as np
import pytest
import scipy.optimize

import jax
import jax.numpy as jnp
from jax.scipy.optimize import minimize
from tests.support import assert_close, random_array

LIMITED = "l-bfgs-experimental-do-not-rely-on-this"
each_method = pytest.mark.parametrize("method", ["BFGS", LIMITED])


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


@each_method
def test_rosenbrock_takes_about_as_long_as_in_scipy(method, x64):
    starts = random_array((8, 3), "float64")
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        found = jax.vmap(lambda x: minimize(rosenbrock, x, method=method))(starts)
    assert found.success.all() and (found.status == 0).all()
    assert_close(found.x, np.ones((8, 3)), 1e-3)
    assert_close(found.jac, np.stack([scipy.optimize.rosen_der(x) for x in np.asarray(found.x)]))
    theirs = [scipy.optimize.minimize(rosenbrock, x, jac=scipy.optimize.rosen_der) for x in starts]
    assert found.nfev.sum() < 1.3 * sum(result.nfev for result in theirs)


@each_method
def test_float32_converges_where_values_are_all_rounding(method):
    def offset_bowl(x):
        return 1000 + (jnp.arange(1.0, 6.0) * (jnp.exp(x) - 2 * x)).sum()

    options = {"ftol": -np.inf} if method == LIMITED else None
    found = minimize(offset_bowl, jnp.zeros(5), method=method, options=options)
    assert found.success
    assert_close(found.x, np.full(5, np.log(2)))


def squashed_bowl(x):
    return (np.array([1e3, 1, 1e-3], x.dtype) * (3 * x - 3) ** 2).sum()


@each_method
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", [rosenbrock, squashed_bowl, lambda x: (x - 1) @ (x - 1)])
def test_the_scale_of_the_function_does_not_matter(method, dtype, function, x64):
    def solve(x, scale):
        return minimize(lambda x: scale * function(x), x, method=method)

    scales = np.array([1e-25, 1e-10, 1e-4, 1, 5e7, 1e20], dtype)
    found = jax.vmap(solve)(random_array((6, 3), dtype), scales)
    assert found.success.all()
    assert_close(found.x, np.ones((6, 3), dtype), 1e-3)


@each_method
def test_a_steep_bowl(method):
    found = minimize(lambda v: 5e7 * (v @ v), jnp.ones(2), method=method)
    assert found.success and abs(found.x).max() < 1e-10


@each_method
def test_success_is_not_reported_away_from_a_minimum(method):
    assert not minimize(lambda x: 1e-10 * x.sum(), jnp.ones(2), method=method).success
    starts = 1000 * random_array((40, 3))
    found = jax.vmap(lambda x: minimize(rosenbrock, x, method=method))(starts)
    assert found.success.mean() > 0.8
    assert abs(found.x[found.success] - 1).max() < 1e-3


@each_method
def test_a_fit_succeeds_and_so_does_a_start_from_its_result(method):
    inputs, labels = random_array((200, 20)), np.sign(random_array((200,), seed=1))

    def loss(w):
        return jax.nn.softplus(-labels * (inputs @ w)).mean()

    fit = jax.jit(lambda w: minimize(loss, w, method=method))
    first = fit(jnp.zeros(20))
    assert first.success and first.nfev < 60 and fit(first.x).success


def test_a_given_tolerance_is_absolute():
    found = minimize(lambda x: 1e-10 * (x @ x), jnp.ones(2), method="BFGS", tol=1e-5)
    assert (found.success, found.nit) == (True, 0)


def test_outcomes():
    @jax.jit
    def run(x, slope, steps):
        def barrier(x):
            return (slope * x - jnp.log(x)).sum()

        return minimize(barrier, x, method="bfgs", options={"maxiter": steps})

    found = run(jnp.array([0.5]), 100.0, 99)  # The first step leaves the domain.
    assert_close(found.x, np.array([0.01]))
    assert 0.9e-4 < found.hess_inv[0, 0] < 1.1e-4  # A secant of the last step.
    assert [found.status, run(jnp.array([1.0]), 1.0, 99).nit] == [0, 0]
    assert run(jnp.array([9.0]), 1.0, 1).status == 1
    assert run(jnp.array([-1.0]), 1.0, 99).status == 3
    assert not run(jnp.array([1.0]), -1.0, 99).success


def test_the_minimum_is_differentiable():
    def solution(target, weight):
        found = minimize(
            lambda x, t: ((x - t) ** 2 + weight * x**2).sum(),
            jnp.zeros(2),
            (target,),
            method="BFGS",
        )
        return found.x.sum() + found.fun

    def exact(target, weight):
        return ((target + weight * target**2) / (1 + weight)).sum()

    args = jnp.array([1.0, -3.0]), 0.5
    assert_close(jax.jit(jax.grad(solution, (0, 1)))(*args), jax.grad(exact, (0, 1))(*args))


def test_complex_variables():
    found = minimize(lambda z: (abs(z - 2j) ** 2).sum(), jnp.ones(1, complex), method=LIMITED)
    assert_close(found.x, np.array([2j]))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"method": "CG"}, ValueError, "not recognized"),
        ({"args": 1.0}, TypeError, "tuple"),
        ({"x0": np.ones((2, 2))}, ValueError, "vector"),
        ({"options": {"maxcor": 3}}, TypeError, "maxcor"),
    ],
)
def test_mistakes(change, error, message):
    with pytest.raises(error, match=message):
        minimize(**{"fun": rosenbrock, "x0": np.ones(2), "method": "BFGS"} | change)


def test_limited_bfgs_does_not_stop_in_a_flat_valley(x64):
    rng = np.random.default_rng(0)
    bases, centres = np.linalg.qr(rng.normal(size=(4, 10, 10)))[0], rng.normal(size=(4, 10))

    def search(basis, centre):
        def quadratic(x):
            return 1e-6 * jnp.logspace(-6, 0, 10) @ ((x - centre) @ basis) ** 2

        return minimize(quadratic, jnp.zeros(10), method=LIMITED, options={"maxiter": 20_000})

    found = jax.jit(jax.vmap(search))(bases, centres)
    assert found.success.all()
    assert abs(found.x - centres).max() < 5e-4


@each_method
@pytest.mark.parametrize(("dtype", "condition"), [("float32", 1e6), ("float64", 1e12)])
@pytest.mark.parametrize("size", [2, 10])
def test_the_floor_of_a_narrow_valley_does_not_pass_for_its_end(
    method, dtype, condition, size, x64
):
    rng = np.random.default_rng(0)
    bases, centres = np.linalg.qr(rng.normal(size=(30, size, size)))[0], rng.normal(size=(30, size))
    hessians = (bases * np.geomspace(1e-2 / condition, 1e-2, size)) @ bases.mT

    def search(hessian, centre):
        start = jnp.zeros(size, dtype)
        return minimize(lambda x: (x - centre) @ hessian @ (x - centre), start, method=method)

    found = jax.jit(jax.vmap(search))(hessians.astype(dtype), centres.astype(dtype))
    assert found.success.any()
    assert abs(np.asarray(found.x) - centres)[found.success].max() < 1e-3


def test_a_plane_of_minima_is_not_wandered_along():
    inputs, targets = random_array((50, 2)) @ random_array((2, 4), seed=1), random_array((50,))
    found = minimize(lambda w: ((inputs @ w - targets) ** 2).mean(), jnp.zeros(4), method="BFGS")
    assert found.success
    assert_close(found.x, np.linalg.lstsq(inputs, targets, rcond=1e-5)[0], 1e-3)


@pytest.mark.parametrize("is_on_host", [False, True])
def test_a_function_needs_only_a_first_derivative_in_reverse_mode(is_on_host):
    @jax.custom_vjp
    def bowl(x):
        return jnp.cosh(x - 1).sum()

    def backward(x, weight):
        return (weight * (jax.pure_callback(np.sinh, x, x - 1) if is_on_host else jnp.sinh(x - 1)),)

    bowl.defvjp(lambda x: (bowl(x), x), backward)
    found = minimize(bowl, jnp.array([0.0, 3.0]), method="BFGS")
    assert found.success
    assert_close(found.x, np.ones(2), 1e-4)
