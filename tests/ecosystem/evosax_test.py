from evosax.algorithms import CMA_ES
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_cma_finds_a_minimum():
    strategy = CMA_ES(population_size=16, solution=jnp.zeros(3))
    params, target = strategy.default_params, jnp.array([1.0, -2.0, 0.5])

    def generation(state, key):
        population, state = strategy.ask(key, state, params)
        fitness = jnp.sum((population - target) ** 2, axis=1)
        return strategy.tell(key, population, fitness, state, params)[0], None

    start = strategy.init(jax.random.key(0), jnp.zeros(3), params)
    end, _ = jax.lax.scan(generation, start, jax.random.split(jax.random.key(1), 60))
    assert_allclose(end.best_solution, target, atol=1e-2)
