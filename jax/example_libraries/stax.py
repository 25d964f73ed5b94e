"""A small library of layers for neural networks."""

from jax._src.base.source import publish as _publish
from jax._src.example_libraries.stax import (
    AvgPool,
    BatchNorm,
    Conv,
    Conv1DTranspose,
    ConvTranspose,
    Dense,
    Dropout,
    Elu,
    Exp,
    FanInConcat,
    FanInSum,
    FanOut,
    Flatten,
    Gelu,
    GeneralConv,
    GeneralConvTranspose,
    Identity,
    LeakyRelu,
    LogSoftmax,
    MaxPool,
    Relu,
    Selu,
    Sigmoid,
    Softmax,
    Softplus,
    SumPool,
    Tanh,
    elementwise,
    parallel,
    serial,
    shape_dependent,
)
from jax._src.nn.categorical import log_softmax as logsoftmax
from jax.nn import (
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    relu,
    selu,
    sigmoid,
    softmax,
    softplus,
    standardize,
)
from jax.nn.initializers import (
    glorot_normal,
    glorot_normal as glorot,
    normal,
    normal as randn,
    ones,
    zeros,
)

_publish(globals())
