"""A small library of layers. A layer is a pair of pure functions.

`init(key, input_shape)` gives the output's shape and the parameters, and
`apply(params, inputs, rng=key)` gives the output. An extent of -1 stands for any batch size.

>>> from jax.example_libraries import stax
>>> init, apply = stax.serial(stax.Dense(4), stax.Relu, stax.Dense(2))
>>> shape, params = init(jax.random.key(0), (-1, 3))
>>> shape, apply(params, jnp.ones((5, 3))).shape
((-1, 2), (5, 2))
"""

# ruff: noqa: N802, N803

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.tracing import eval_shape
from jax._src.control.combining import reduce_window
from jax._src.core.values import Array
from jax._src.nn import activations, categorical, initializers
from jax._src.nn.initializers import Initializer
from jax._src.nn.normalization import standardize
from jax._src.numpy import creation, manipulation, products, ufuncs
from jax._src.numpy.ufuncs import where
from jax._src.random import keys
from jax._src.random.discrete import bernoulli
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ShapeDtypeStruct
from jax._src.types.shapes import Shape

Layer = tuple[Callable[..., tuple[Any, Any]], Callable[..., Any]]

_GLOROT = initializers.glorot_normal()
_SMALL, _TINY = initializers.normal(), initializers.normal(1e-6)


def _without_parameters(shape_of: Callable[[Any], Any], function: Callable[[Any], Any]) -> Layer:
    return (
        lambda rng, input_shape: (shape_of(input_shape), ()),
        lambda params, inputs, **kwargs: function(inputs),
    )


def _result_shape(function: Callable[[Array], Array], shape: Shape, batch_axis: int) -> Shape:
    """The shape of what `function` gives. The batch axis passes through, so it may be unknown."""
    example = ShapeDtypeStruct(shapes.replaced(shape, batch_axis, 1), dtypes.default("f"))
    return eval_shape(function, example).shape


def Dense(out_dim: int, W_init: Initializer = _GLOROT, b_init: Initializer = _SMALL) -> Layer:
    """An affine map of the last axis."""

    def init(rng: Array, input_shape: Shape) -> tuple[Shape, Any]:
        first, second = keys.split(rng)
        params = W_init(first, (input_shape[-1], out_dim)), b_init(second, (out_dim,))
        return (*input_shape[:-1], out_dim), params

    def apply(params: Any, inputs: Array, **kwargs: Any) -> Array:
        product = products.dot(inputs, params[0])
        return product + manipulation.broadcast_to(params[1], product.shape)

    return init, apply


def _convolution(name: str, convolve: Callable[..., Array], doc: str) -> Callable[..., Layer]:
    def layer(
        dimension_numbers: tuple[str, str, str],
        out_chan: int,
        filter_shape: Sequence[int],
        strides: Sequence[int] | None = None,
        padding: str = "VALID",
        W_init: Initializer | None = None,
        b_init: Initializer = _TINY,
    ) -> Layer:
        given, kernel, result = dimension_numbers
        steps = strides or (1,) * len(filter_shape)
        make_kernel = W_init or initializers.glorot_normal(kernel.index("I"), kernel.index("O"))

        def apply(params: Any, inputs: Array, **kwargs: Any) -> Array:
            weights, bias = params
            x = convolve(inputs, weights, steps, padding, dimension_numbers=dimension_numbers)
            return x + bias

        def init(rng: Array, input_shape: Shape) -> tuple[Shape, Any]:
            channels = {"O": out_chan, "I": input_shape[given.index("C")]}
            window = iter(filter_shape)
            first, second = keys.split(rng)
            params = (
                make_kernel(
                    first, [channels[c] if c in channels else next(window) for c in kernel]
                ),
                b_init(second, [out_chan if c == "C" else 1 for c in result]),
            )
            shape = _result_shape(functools.partial(apply, params), input_shape, given.index("N"))
            return shapes.replaced(shape, result.index("N"), input_shape[given.index("N")]), params

        return init, apply

    layer.__name__, layer.__doc__ = name, doc
    return layer


GeneralConv = _convolution(
    "GeneralConv", ops.conv_general_dilated, "A convolution with a bias, in any layout."
)
GeneralConvTranspose = _convolution(
    "GeneralConvTranspose",
    ops.conv_transpose,
    "A transposed convolution with a bias, in any layout.",
)
Conv = functools.partial(GeneralConv, ("NHWC", "HWIO", "NHWC"))
ConvTranspose = functools.partial(GeneralConvTranspose, ("NHWC", "HWIO", "NHWC"))
Conv1DTranspose = functools.partial(GeneralConvTranspose, ("NHC", "HIO", "NHC"))


def BatchNorm(
    axis: int | Sequence[int] = (0, 1, 2),
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    beta_init: Initializer = initializers.zeros,
    gamma_init: Initializer = initializers.ones,
) -> Layer:
    """Standardizes over `axis`, then scales and shifts. It keeps no running statistics."""

    def init(rng: Array, input_shape: Shape) -> tuple[Shape, Any]:
        shape = shapes.without(input_shape, shapes.as_axes(axis, len(input_shape)))
        first, second = keys.split(rng)
        params = (
            beta_init(first, shape) if center else (),
            gamma_init(second, shape) if scale else (),
        )
        return input_shape, params

    def apply(params: Any, x: Array, **kwargs: Any) -> Array:
        (beta, gamma), result = params, standardize(x, axis, epsilon=epsilon)
        axes = shapes.as_axes(axis, result.ndim)
        result = result * ops.expand_dims(gamma, axes) if scale else result
        return result + ops.expand_dims(beta, axes) if center else result

    return init, apply


def elementwise(fun: Callable[..., Array], **fun_kwargs: Any) -> Layer:
    """A layer that applies a function which keeps the shape."""
    return _without_parameters(lambda shape: shape, functools.partial(fun, **fun_kwargs))


Identity = elementwise(lambda x: x)
Elu = elementwise(activations.elu)
Exp = elementwise(ufuncs.exp)
Gelu = elementwise(activations.gelu)
LeakyRelu = elementwise(activations.leaky_relu)
LogSoftmax = elementwise(categorical.log_softmax)
Relu = elementwise(activations.relu)
Selu = elementwise(activations.selu)
Sigmoid = elementwise(activations.sigmoid)
Softmax = elementwise(categorical.softmax)
Softplus = elementwise(activations.softplus)
Tanh = elementwise(ufuncs.tanh)


def _pooling(name: str, pool: Callable[..., Array], doc: str) -> Callable[..., Layer]:
    def layer(
        window_shape: Sequence[int],
        strides: Sequence[int] | None = None,
        padding: str = "VALID",
        spec: str | None = None,
    ) -> Layer:
        spec = spec or f"N{'S' * len(window_shape)}C"
        batch_axis = spec.index("N")

        def in_layout(extents: Sequence[int]) -> list[int]:
            remaining = iter(extents)
            return [1 if letter in "NC" else next(remaining) for letter in spec]

        windows = in_layout(window_shape), in_layout(strides or [1] * len(window_shape)), padding

        def apply(x: Array) -> Array:
            return pool(x, *windows)

        def shape_of(shape: Shape) -> Shape:
            pooled = _result_shape(apply, shape, batch_axis)
            return shapes.replaced(pooled, batch_axis, shape[batch_axis])

        return _without_parameters(shape_of, apply)

    layer.__name__ = name
    layer.__doc__ = f"{doc} `spec` is a layout such as 'NCHW'. By default channels come last."
    return layer


def _window_maxima(x: Array, *windows: Any) -> Array:
    return reduce_window(x, ops.convert(dtypes.lowest(x.dtype), x.dtype), ops.max, *windows)


def _window_sums(x: Array, *windows: Any) -> Array:
    return reduce_window(x, ops.convert(0, x.dtype), ops.add, *windows)


def _window_means(x: Array, window: Sequence[int], strides: Sequence[int], padding: str) -> Array:
    shape = [n if max(k, s) > 1 else 1 for n, k, s in zip(x.shape, window, strides, strict=True)]
    counts = _window_sums(creation.ones(shape, x.dtype), window, strides, padding)
    return _window_sums(x, window, strides, padding) / counts


MaxPool = _pooling("MaxPool", _window_maxima, "The maximum of each window.")
SumPool = _pooling("SumPool", _window_sums, "The sum of each window.")
AvgPool = _pooling("AvgPool", _window_means, "The mean of each window, not counting padding.")

Flatten = _without_parameters(
    lambda shape: (shape[0], math.prod(shape[1:])),
    lambda x: manipulation.reshape(x, (x.shape[0], math.prod(x.shape[1:]))),
)
FanInSum = _without_parameters(operator.itemgetter(0), sum)


def FanOut(num: int) -> Layer:
    """Gives a list of `num` copies, for `parallel`."""
    return _without_parameters(lambda shape: [shape] * num, lambda x: [x] * num)


def FanInConcat(axis: int = -1) -> Layer:
    """Joins a list of inputs along `axis`."""

    def shape_of(given: Sequence[Shape]) -> Shape:
        position = shapes.as_axis(axis, len(given[0]))
        return shapes.replaced(given[0], position, sum(shape[position] for shape in given))

    return _without_parameters(shape_of, lambda inputs: manipulation.concatenate(inputs, axis))


def Dropout(rate: float, mode: str = "train") -> Layer:
    """In the `mode` "train", keeps each element with probability `rate`, and divides by that."""

    def apply(params: Any, inputs: Array, rng: Array | None = None, **kwargs: Any) -> Array:
        if mode != "train":
            return inputs
        if rng is None:
            raise ValueError("Dropout needs a key: call `apply(params, inputs, rng=key)`.")
        return where(bernoulli(rng, rate, inputs.shape), inputs / rate, 0)

    return Identity[0], apply


def _keys_for(layers: Sequence[Layer], rng: Array | None) -> Sequence[Any]:
    return [None] * len(layers) if rng is None else list(keys.split(rng, len(layers)))


def serial(*layers: Layer) -> Layer:
    """The layers, each applied to the output of the one before."""

    def init(rng: Array, input_shape: Any) -> tuple[Any, Any]:
        params = []
        for make, _ in layers:
            rng, key = keys.split(rng)
            input_shape, own = make(key, input_shape)
            params.append(own)
        return input_shape, params

    def apply(params: Any, inputs: Any, rng: Array | None = None, **kwargs: Any) -> Any:
        for (_, layer), own, key in zip(layers, params, _keys_for(layers, rng), strict=True):
            inputs = layer(own, inputs, rng=key, **kwargs)
        return inputs

    return init, apply


def parallel(*layers: Layer) -> Layer:
    """The layers, each applied to its own entry of a list of inputs."""

    def init(rng: Array, input_shape: Sequence[Any]) -> tuple[Any, Any]:
        entries = zip(layers, _keys_for(layers, rng), input_shape, strict=True)
        made = [make(key, shape) for (make, _), key, shape in entries]
        return tuple(shape for shape, _ in made), tuple(params for _, params in made)

    def apply(params: Any, inputs: Sequence[Any], rng: Array | None = None, **kwargs: Any) -> Any:
        entries = zip(layers, params, inputs, _keys_for(layers, rng), strict=True)
        return [layer(own, x, rng=key, **kwargs) for (_, layer), own, x, key in entries]

    return init, apply


def shape_dependent(make_layer: Callable[[Shape], Layer]) -> Layer:
    """The layer that `make_layer` gives for the shape of its input."""
    return (
        lambda rng, input_shape: make_layer(input_shape)[0](rng, input_shape),
        lambda params, inputs, **kwargs: make_layer(inputs.shape)[1](params, inputs, **kwargs),
    )
