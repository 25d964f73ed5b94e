"""What all samplers share: checking arguments, and uniform numbers.

A sampler is a public function that checks, and a composite formula that takes a key, parameters of
the result's rank, and `shape` and `dtype`. Formulas compute in float32 or float64, and for one key
their samples are JAX's, to rounding.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import checked
from jax._src.random.keys import random_bits, sample_dtype, single_key
from jax._src.random.rounding import rounded
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape


def sample_shape(function: str, shape: Any, *parameters: Shape) -> Shape:
    """The requested shape, to which the parameters must broadcast, or else theirs."""
    if shape is None:
        return shapes.broadcast_shapes(*parameters)
    wanted = shapes.as_shape(shape)
    if any(parameters) and shapes.try_broadcast([wanted, *parameters]) != wanted:
        raise ValueError(
            f"The parameters of {function} have shapes {parameters}, which do not "
            f"broadcast to {wanted}."
        )
    return wanted


def widened_shape(function: str, shape: Any, parameters: Sequence[ArrayLike]) -> Shape:
    """The shape that the requested one and the parameters broadcast to."""
    wanted = () if shape is None else shapes.as_shape(shape)
    own = [getattr(checked(function, x, i), "shape", ()) for i, x in enumerate(parameters, 1)]
    # Where they do not broadcast, `sample_shape` says so.
    return shapes.try_broadcast([wanted, *own]) or wanted


def ranked(x: Array, rank: int) -> Array:
    """`x` with leading axes up to `rank`. A scalar needs none."""
    return ops.expand_dims(x, range(rank - x.ndim)) if 0 < x.ndim < rank else x


def draw(
    formula: Callable[..., Array],
    key: ArrayLike,
    parameters: Sequence[ArrayLike],
    shape: Sequence[int] | None,
    dtype: DTypeLike | None,
    out_sharding: Any = None,
    **options: Any,
) -> Array:
    """Checks the arguments of the sampler of floats that `formula` is named after, and calls it."""
    function = formula.__name__.lstrip("_")
    dtype = sample_dtype(function, dtype, "f")
    wide = dtypes.accumulator(dtype)
    arrays = [ops.convert(checked(function, x, i), wide) for i, x in enumerate(parameters, 1)]
    shape = sample_shape(function, shape, *[x.shape for x in arrays])
    arrays = [ranked(x, len(shape)) for x in arrays]
    result = formula(single_key(function, key), *arrays, shape=shape, dtype=wide, **options)
    return ops.placed(rounded(result, dtype), out_sharding)


def drawn_dtype(dtype: DType) -> DType:
    """The unsigned integers that floats of `dtype` are made from."""
    return dtypes.of_kind("u", dtypes.bits(dtype))


def fractions(key: Array, shape: Shape, dtype: DType) -> Array:
    """Uniform numbers in [0, 1), of float32 or float64."""
    return fractions_of(random_bits(key, shape, drawn_dtype(dtype)), dtype)


def fractions_of(words: Array, dtype: DType) -> Array:
    """The first bits of each word become the mantissa of a number between 1 and 2, less one."""
    mantissa = words >> (dtypes.bits(dtype) - dtypes.finfo(dtype).nmant)
    return ops.bitcast_convert_type(mantissa | np.ones((), dtype).view(words.dtype), dtype) - 1


def between(key: Array, shape: Shape, dtype: DType, low: ArrayLike, high: ArrayLike = 1.0) -> Array:
    """Uniform numbers from `low` up to `high`."""
    start, end = ops.convert(low, dtype), ops.convert(high, dtype)
    return ops.max(start, fractions(key, shape, dtype) * (end - start) + start)


def signed_fractions(key: Array, shape: Shape, dtype: DType) -> Array:
    """Uniform numbers strictly between -1 and 1."""
    return between(key, shape, dtype, float(dtypes.finfo(dtype).epsneg) - 1)


def positive_fractions(key: Array, shape: Shape, dtype: DType) -> Array:
    """Uniform numbers strictly between 0 and 1.

    Zero becomes the middle of the step that it stands for. The logarithm of anything much smaller
    would be an outlier.
    """
    u = fractions(key, shape, dtype)
    return ops.max(u, ops.constant(u, float(dtypes.finfo(dtype).eps) / 2))


def as_fraction(words: Sequence[Array], dtype: DType) -> Array:
    """The number below one whose binary digits are those of `words`, rounded to `dtype`."""
    scale = 2.0 ** -dtypes.bits(words[0].dtype)
    result = ops.convert(words[-1], dtype) * scale
    for word in reversed(words[:-1]):
        result = (ops.convert(word, dtype) + result) * scale
    return result
