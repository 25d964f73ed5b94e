import gpjax as gpx
import optax
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_a_fitted_process_predicts(x64):
    x = jnp.linspace(-3, 3, 30)[:, None]
    data = gpx.Dataset(x, jnp.sin(2 * x) + 0.1 * jax.random.normal(jax.random.key(0), x.shape))
    prior = gpx.gps.Prior(mean_function=gpx.mean_functions.Zero(), kernel=gpx.kernels.Matern52())
    model, losses = gpx.fit(
        model=prior * gpx.likelihoods.Gaussian(),
        objective=lambda model, data: -gpx.objectives.conjugate_mll(model, data),
        train_data=data,
        optim=optax.adam(0.05),
        num_iters=40,
        verbose=False,
    )
    prediction = model.predict(jnp.array([[0.5]]), train_data=data)
    assert_allclose([losses[0], losses[-1]], [35.37887, 6.1074], 1e-3)
    assert_allclose([prediction.mean[0], prediction.variance[0]], [0.8128019, 0.01493608], 1e-3)
