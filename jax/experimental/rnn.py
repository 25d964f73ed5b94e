"""Stacked LSTMs whose weights are one flat vector, in cuDNN's order."""

from jax._src.base.source import publish as _publish
from jax._src.nn.recurrent import (
    get_num_params_in_lstm,
    init_lstm_weight,
    lstm,
    unpack_lstm_weights,
)

_publish(globals())
