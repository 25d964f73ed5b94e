import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax.example_libraries import optimizers, stax
from tests.support import assert_close, random_array

KEY = jax.random.key(0)

# Where JAX 0.12.1 is after three steps of 0.01 down `x ** 4 / 4`, from [[1, 2], [3, -1]].
KNOWN = {
    "sgd": [0.970877, 1.785985, 2.365257, -0.970877],
    "momentum": [0.945301, 1.592586, 1.762642, -0.945301],
    "nesterov": [0.923479, 1.46642, 1.508003, -0.923479],
    "adagrad": [0.995374, 1.995371, 2.995371, -0.995374],
    "rmsprop": [0.928718, 1.927452, 2.927039, -0.928718],
    "rmsprop_momentum": [0.856072, 1.853742, 2.852984, -0.856072],
    "adam": [0.970033, 1.970016, 2.97001, -0.970033],
    "adamax": [0.970441, 1.970208, 2.970129, -0.970441],
    "sm3": [0.996967, 1.995371, 2.995371, -0.996967],
}


@pytest.mark.parametrize("name", KNOWN)
def test_optimizers(name):
    mass = [0.9] if name in ("momentum", "nesterov") else []
    init, update, get_params = getattr(optimizers, name)(0.01, *mass)

    def step(i, state):
        return update(i, jax.tree.map(lambda x: x**3, get_params(state)), state)

    start = init({"w": jnp.array([[1.0, 2], [3, -1]]), "idle": jnp.zeros(())})
    expected = {"w": np.reshape(KNOWN[name], (2, 2)), "idle": np.zeros(())}
    assert_close(get_params(step(2, step(1, step(0, start)))), expected, 2e-6)
    assert_close(get_params(jax.lax.fori_loop(0, 3, step, start)), expected, 2e-6)


def test_states_unpack_and_check_their_structure():
    init, update, _ = optimizers.adam(0.1)
    state = init({"a": jnp.ones(2), "b": [jnp.ones(())]})
    unpacked = optimizers.unpack_optimizer_state(state)
    assert len(unpacked["b"][0].subtree) == 3
    assert_close(optimizers.pack_optimizer_state(unpacked), state)
    with pytest.raises(TypeError, match="gradients of the structure"):
        update(0, {"a": jnp.ones(2)}, state)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (optimizers.make_schedule(0.5), [0.5] * 4),
        (optimizers.exponential_decay(1, 2, 0.25), [1, 0.25, 0.125, 2**-8]),
        (optimizers.inverse_time_decay(1, 2, 1), [1, 0.5, 0.4, 0.2]),
        (optimizers.inverse_time_decay(1, 2, 1, staircase=True), [1, 0.5, 0.5, 0.2]),
        (optimizers.polynomial_decay(17, 4, 1, 2), [17, 5, 2, 1]),
        (optimizers.piecewise_constant([2, 4], [1.0, 2.0, 3.0]), [1, 1, 2, 3]),
    ],
)
def test_schedules(schedule, expected):
    np.testing.assert_allclose([schedule(i) for i in (0, 2, 3, 8)], expected, rtol=1e-6)


def test_clipping():
    grads = [jnp.float16([300]), jnp.float16(400)]
    assert optimizers.l2_norm(grads) == 500
    assert_close(optimizers.clip_grads(grads, 5), [np.float16([3]), np.float16(4)])
    assert_close(optimizers.clip_grads(grads, 600), grads)


@pytest.mark.parametrize(
    ("layer", "given", "result"),
    [
        (stax.Dense(5), (4, 3), (4, 5)),
        (stax.Conv(5, (2, 3), (2, 1), "SAME"), (4, 4, 3), (2, 4, 5)),
        (stax.GeneralConv(("NCH", "OIH", "NCH"), 5, (2,)), (3, 4), (5, 3)),
        (stax.ConvTranspose(5, (2, 2), (2, 2)), (4, 4, 3), (8, 8, 5)),
        (stax.Conv1DTranspose(5, (2,)), (4, 3), (5, 5)),
        (stax.MaxPool((2, 2), (2, 2)), (4, 4, 3), (2, 2, 3)),
        (stax.SumPool((2,), spec="NCH"), (4, 3), (4, 2)),
        (stax.serial(stax.BatchNorm(), stax.Gelu, stax.Flatten), (4, 4, 3), (48,)),
        (stax.shape_dependent(lambda shape: stax.Dense(shape[1])), (4, 3), (4, 4)),
        (
            stax.serial(
                stax.FanOut(2), stax.parallel(stax.Dense(2), stax.Relu), stax.FanInConcat()
            ),
            (3,),
            (5,),
        ),
    ],
)
def test_layers_give_the_shape_that_they_announce(layer, given, result):
    shape, params = layer[0](KEY, (-1, *given))
    assert shape == (-1, *result)
    with jax.numpy_rank_promotion("raise"):
        assert layer[1](params, random_array((2, *given))).shape == (2, *result)


def test_values_of_layers():
    x = jnp.array([1.0, 3.0, 8.0]).reshape(1, 3, 1)
    assert stax.AvgPool((2,), padding="SAME")[1]((), x).ravel().tolist() == [2, 5.5, 8]
    assert stax.MaxPool((2,))[1]((), -x).ravel().tolist() == [-1, -3]
    normalized = stax.BatchNorm(1, scale=False)[1]((jnp.ones((1, 1)), ()), x)
    assert_close(normalized, (x - 4) / x.std() + 1)
    dropped = stax.Dropout(0.8)[1]((), jnp.ones(2000), rng=KEY)
    assert set(dropped.tolist()) == {0, 1.25} and abs(dropped.mean() - 1) < 0.05
    assert stax.Dropout(0.8, "test")[1]((), x) is x
    with pytest.raises(ValueError, match="needs a key"):
        stax.Dropout(0.8)[1]((), x)


def test_a_residual_network_learns_exclusive_or():
    block = stax.serial(stax.Dense(8), stax.Tanh, stax.Dropout(0.99))
    residual = stax.serial(stax.FanOut(2), stax.parallel(block, stax.Identity), stax.FanInSum)
    init, apply = stax.serial(stax.Dense(8), residual, stax.Dense(2), stax.LogSoftmax)
    x, labels = np.float32([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    start, update, get_params = optimizers.adam(0.05)

    def step(i, state):
        key = jax.random.fold_in(KEY, i)
        grads = jax.grad(lambda p: -apply(p, x, rng=key)[np.arange(4), labels].sum())
        return update(i, grads(get_params(state)), state)

    params = get_params(jax.lax.fori_loop(0, 200, step, start(init(KEY, (-1, 2))[1])))
    assert apply(params, x, rng=KEY).argmax(1).tolist() == labels.tolist()
