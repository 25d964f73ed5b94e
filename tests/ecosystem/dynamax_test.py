import numpy as np
from dynamax.hidden_markov_model import hmm_smoother
from dynamax.linear_gaussian_ssm import LinearGaussianSSM, parallel_lgssm_smoother
from numpy.testing import assert_allclose

import jax


def test_smoothing_a_hidden_markov_model():
    start, moves = np.array([0.3, 0.7]), np.array([[0.9, 0.1], [0.4, 0.6]])
    likelihoods = np.array([[0.2, 0.5], [0.7, 0.1], [0.3, 0.4]])
    joint = np.einsum("a,ab,bc,a,b,c->abc", start, moves, moves, *likelihoods)
    posterior = hmm_smoother(start, moves, np.log(likelihoods))
    assert_allclose(posterior.marginal_loglik, np.log(joint.sum()), 1e-5)
    assert_allclose(posterior.smoothed_probs[1], joint.sum((0, 2)) / joint.sum(), 1e-5)


def test_the_parallel_kalman_smoother_matches_the_sequential_one():
    model = LinearGaussianSSM(2, 3)
    params, _ = model.initialize(jax.random.key(0))
    _, emissions = model.sample(params, jax.random.key(1), 8)
    parallel = jax.jit(parallel_lgssm_smoother)(params, emissions)
    assert_allclose(
        parallel.smoothed_means, model.smoother(params, emissions).smoothed_means, atol=1e-3
    )
