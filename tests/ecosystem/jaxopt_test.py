import jaxopt
import numpy as np
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp

X = np.random.default_rng(0).normal(size=(30, 5)).astype(np.float32)
Y = X @ np.arange(5, dtype=np.float32)


def ridge(weights, penalty):
    return jnp.mean((X @ weights - Y) ** 2) + penalty * weights @ weights


def exact(penalty):
    return jnp.linalg.solve(X.T @ X / 30 + penalty * jnp.eye(5), X.T @ Y / 30).sum()


def test_a_minimum_has_an_implicit_derivative():
    def solved(penalty):
        return jaxopt.LBFGS(ridge, tol=1e-5, maxiter=60).run(jnp.zeros(5), penalty).params.sum()

    assert_allclose(jax.jit(jax.value_and_grad(solved))(0.5), jax.value_and_grad(exact)(0.5), 2e-3)


def test_scipys_minimizer():
    found = jaxopt.ScipyMinimize(fun=ridge, method="L-BFGS-B").run(jnp.zeros(5), 0.5)
    assert_allclose(found.params.sum(), exact(0.5), 2e-3)
