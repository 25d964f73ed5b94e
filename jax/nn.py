"""Activations and other parts of neural networks."""

from jax._src.nn.activations import relu, leaky_relu, elu, sigmoid, silu, softplus, log_sigmoid, gelu, silu as swish
from jax._src.nn.categorical import softmax, log_softmax, logsumexp, one_hot
from jax._src.numpy.ufuncs import tanh
from jax._src.base.source import publish as _publish


_publish(globals())
