import flax.linen as nn
import qwix
from numpy.testing import assert_allclose

import jax


class MLP(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(2)(nn.relu(nn.Dense(16)(x)))


def test_a_model_is_quantized_to_int8():
    key = jax.random.key(0)
    x = jax.random.normal(key, (4, 8))
    rule = qwix.QuantizationRule(module_path=".*", weight_qtype="int8", act_qtype="int8")
    model = qwix.quantize_model(MLP(), qwix.PtqProvider([rule]))
    shapes = jax.eval_shape(model.init, key, x)["params"]
    params = qwix.quantize_params(MLP().init(key, x)["params"], shapes)
    # It is -7.109 without quantization.
    assert_allclose(jax.jit(model.apply)({"params": params}, x).sum(), -7.071266, 1e-3)
