import keras
import numpy as np
from keras import layers
from numpy.testing import assert_allclose

import jax


def test_a_cnn_is_fitted_saved_and_loaded(tmp_path):
    keras.utils.set_random_seed(0)
    x = np.random.RandomState(0).randn(96, 8, 8, 1).astype("float32")
    y = (x[:, :4].sum((1, 2, 3)) > 0).astype("int32")
    features = [layers.Conv2D(4, 3, activation="relu"), layers.BatchNormalization()]
    head = [layers.MaxPooling2D(), layers.Flatten(), layers.Dropout(0.1), layers.Dense(2)]
    model = keras.Sequential([keras.Input((8, 8, 1)), *features, *head])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(1e-2), loss)
    losses = model.fit(x, y, batch_size=32, epochs=3, verbose=0, shuffle=False).history["loss"]
    assert_allclose([losses[0], losses[-1]], [1.164911, 0.7851259], 1e-3)

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_allclose(loaded.evaluate(x, y, verbose=0), 0.6192195, 1e-3)


def test_attention_does_without_cudnn():
    x = np.random.default_rng(0).normal(size=(1, 3, 1, 4)).astype("float32")
    rows = x[0, :, 0]
    attended = keras.ops.dot_product_attention(x, x, x)
    assert_allclose(attended[0, :, 0], jax.nn.softmax(rows @ rows.T / 2) @ rows, 1e-4)
