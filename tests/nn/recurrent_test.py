import numpy as np
import pytest
from scipy.special import expit

import jax
from jax.experimental import rnn

LENGTHS = np.array([4, 2, 0])


def one_by_one(x, h, c, weights, layers, directions):
    """One sequence, step by step. The weights are read in the order in which they are stored."""
    widths = [2] * directions + [3 * directions] * directions * (layers - 1)
    sizes = [12 * extent for width in widths for extent in (width, 3)]
    *matrices, biases = np.split(weights, np.cumsum(sizes))
    biases, h, c = biases.reshape(-1, 2, 12).sum(1), h.copy(), c.copy()
    for layer in range(layers):
        y = np.zeros((len(x), directions, 3))
        for direction in range(directions):
            n = layer * directions + direction
            for_x, for_h = (matrix.reshape(12, -1) for matrix in matrices[2 * n : 2 * n + 2])
            for t in range(len(x))[:: -1 if direction else 1]:
                i, f, g, o = np.split(for_x @ x[t] + for_h @ h[n] + biases[n], 4)
                c[n] = expit(f) * c[n] + expit(i) * np.tanh(g)
                y[t, direction] = h[n] = expit(o) * np.tanh(c[n])
        x = y.reshape(len(x), 3 * directions)
    return x, h, c


@pytest.mark.parametrize(("layers", "directions"), [(1, 1), (2, 2)])
def test_each_sequence_stops_at_its_length(layers, directions):
    generator = np.random.default_rng(0)
    x, (h, c) = (
        generator.normal(size=(3, 4, 2)),
        generator.normal(size=(2, layers * directions, 3, 3)),
    )
    x[1, 2:] = np.nan
    weights = rnn.init_lstm_weight(jax.random.key(0), 2, 3, layers, directions == 2)

    def run(weights):
        return rnn.lstm(x, h, c, weights, LENGTHS, 2, 3, layers, 0.0, directions == 2)

    y, last_h, last_c = jax.jit(run)(weights)
    for i, length in enumerate(LENGTHS):
        wanted = one_by_one(
            x[i, :length], h[:, i], c[:, i], np.asarray(weights), layers, directions
        )
        for got, right in zip([y[i, :length], last_h[:, i], last_c[:, i]], wanted, strict=True):
            np.testing.assert_allclose(got, right, atol=1e-5)
        assert not y[i, length:].any()
    assert np.isfinite(jax.grad(lambda weights: run(weights)[0].sum())(weights)).all()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"weights": np.ones(5)}, ValueError, "84 weights"),
        ({"h_0": np.ones((3, 3))}, ValueError, r"h_0 and c_0 \[1, batch, 3\]"),
        ({"seq_lengths": LENGTHS[:2]}, ValueError, r"seq_lengths \[batch\]"),
        ({"dropout": 0.5}, NotImplementedError, "dropout"),
    ],
)
def test_bad_arguments(change, error, message):
    state = np.ones((1, 3, 3))
    arrays = {"x": np.ones((3, 4, 2)), "h_0": state, "c_0": state, "weights": np.ones(84)}
    sizes = {"seq_lengths": LENGTHS, "input_size": 2, "hidden_size": 3, "num_layers": 1}
    with pytest.raises(error, match=message):
        rnn.lstm(**arrays | sizes | {"dropout": 0, "bidirectional": False} | change)
