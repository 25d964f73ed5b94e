"""Scaled dot-product attention."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.nn import fused_attention
from jax._src.nn.categorical import logsumexp, softmax
from jax._src.numpy import by_value, creation, manipulation, ufuncs
from jax._src.numpy.index_values import index_array
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Shape

_NAME = "dot_product_attention"


class _Inputs(NamedTuple):
    """Each has four axes, but for the lengths, which have one."""

    query: Array
    key: Array
    value: Array
    bias: Array | None
    mask: Array | None
    query_lengths: Array | None
    key_lengths: Array | None


def dot_product_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    bias: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    query_seq_lengths: ArrayLike | None = None,
    key_value_seq_lengths: ArrayLike | None = None,
    local_window_size: int | tuple[int, int] | None = None,
    implementation: str | None = None,
    return_residual: bool = False,
) -> Any:
    """Computes the attention of a transformer: for each query, a weighted mean of the values.

    For each head, that is `softmax(scale * query @ key.T + bias) @ value`. The scores are computed
    in at least float32.

    Args:
      query: an array of shape `[batch, targets, heads, features]`. The batch axis may be left out
        everywhere.
      key: an array of shape `[batch, sources, groups, features]`. With fewer groups than heads,
        consecutive heads share a group.
      value: an array of the same shape as `key`.
      bias: is added to the scores. It broadcasts to `[batch, heads, targets, sources]`.
      mask: booleans that broadcast likewise, true where a target may see a source. A target that
        may see none gets the mean of all values.
      scale: the factor for the scores, by default `1 / sqrt(features)`.
      is_causal: hides the sources after each target's own position.
      query_seq_lengths: the number of real targets in each example. The others get zeros.
      key_value_seq_lengths: the number of real sources in each example.
      local_window_size: how many positions a target sees before and after its own.
      implementation: None or "xla", or "cudnn" for flash attention on an NVIDIA card from Ampere
        on, which never stores the scores. It takes float16 and bfloat16, and has no forward or
        second derivative. Other platforms compute it in plain operations.
      return_residual: whether to return the `logsumexp` of the scores too, which has the shape
        `[batch, targets, heads]` and carries no derivative.

    Returns:
      An array of the shape of `query`, or with `return_residual`, a pair of it and the residual.

    Examples:
      With equal scores, each position gets the mean of the values that it may see:

      >>> zeros, value = jnp.zeros((3, 1, 1)), jnp.array([2.0, 4.0, 9.0]).reshape(3, 1, 1)
      >>> jax.nn.dot_product_attention(zeros, zeros, value, is_causal=True).ravel().round(3)
      Array([2., 3., 5.], dtype=float32)
    """
    if implementation not in (None, "xla", "cudnn"):
        raise ValueError(f"Unsupported implementation option of {_NAME}: {implementation!r}.")
    query = creation.asarray(query)
    inputs = _Inputs(
        *map(_with_four_axes, (query, key, value, bias, mask)),
        *[
            x if x is None else creation.asarray(x)
            for x in (query_seq_lengths, key_value_seq_lengths)
        ],
    )
    _check(inputs)
    scale = 1 / math.sqrt(max(inputs.query.shape[-1], 1)) if scale is None else scale
    window = None if local_window_size is None else _window(local_window_size)
    options = {"is_causal": bool(is_causal), "with_residual": bool(return_residual)}
    if implementation == "cudnn":
        result, residual = _attend_fused(inputs, scale, local_window_size, **options)
    else:
        factor = ops.convert(scale, dtypes.accumulator(query.dtype))
        result, residual = _attend(inputs, factor, window, **options)
    result = ops.reshape(result, query.shape)
    return result if residual is None else (result, ops.reshape(residual, query.shape[:-1]))


def _window(size: Any) -> list[Array]:
    """How far a target sees backwards and forwards, or one distance for both."""
    sides = size if isinstance(size, Sequence) or manipulation.ndim(size) else [size]
    window = [by_value.saturated(index_array(_NAME, side), dtypes.int32) for side in sides]
    if len(window) not in (1, 2) or any(side.shape for side in window):
        raise ValueError(f"{_NAME}: local_window_size is one or two integers, got {size}.")
    return window


def _with_four_axes(x: ArrayLike | None) -> Any:
    if x is None:
        return None
    array = creation.asarray(x)
    if array.ndim > 4:
        raise ValueError(f"{_NAME} takes arrays of at most four axes, got shape {array.shape}.")
    return ops.expand_dims(array, range(4 - array.ndim))


def _check(inputs: _Inputs) -> None:
    def require(holds: bool, name: str, x: Array, expected: Any) -> None:
        if not holds:
            raise ValueError(f"{_NAME}: {name} should be {expected}, got {x.aval.str_short()}.")

    query, key, value, bias, mask, *lengths = inputs
    batch, sources, groups, features = key.shape
    require(dtypes.is_inexact(key.dtype), "key", key, "floating or complex")
    require(key.aval.matches(value.aval), "value", value, f"like the key, {key.aval.str_short()}")
    require(
        (query.dtype, query.shape[::3]) == (key.dtype, (batch, features)),
        "query",
        query,
        f"{key.dtype}[{batch},targets,heads,{features}]",
    )
    require(
        groups > 0 and query.shape[2] % groups == 0,
        "query",
        query,
        f"of a number of heads that is a multiple of the key's {groups}",
    )
    scores = (batch, query.shape[2], query.shape[1], sources)
    for name, x in (("bias", bias), ("mask", mask)):
        if x is not None:
            fits = shapes.try_broadcast([x.shape, scores]) == scores
            require(fits, name, x, f"broadcastable to {scores}")
    if mask is not None:
        require(mask.dtype == dtypes.bool_, "mask", mask, "boolean")
    for name, x in zip(("query_seq_lengths", "key_value_seq_lengths"), lengths, strict=True):
        if x is not None:
            require(dtypes.is_integer(x.dtype) and x.shape == (batch,), name, x, f"int32[{batch}]")


def _positions(shape: Shape, axis: int) -> Array:
    return ops.broadcasted_iota(dtypes.int32, shapes.replaced([1] * 4, axis, shape[axis]), axis)


def _is_real(lengths: Array, shape: Shape, axis: int) -> Array:
    return _positions(shape, axis) < ops.expand_dims(ops.convert(lengths, dtypes.int32), [1, 2, 3])


def _conditions(
    inputs: _Inputs, shape: Shape, is_causal: bool, window: list[Array] | None
) -> list[Array]:
    """What must hold for a target to see a source."""
    conditions = [] if inputs.mask is None else [inputs.mask]
    if is_causal:
        conditions.append(_positions(shape, 3) <= _positions(shape, 2))
    if window is not None:
        ahead = _positions(shape, 3) - _positions(shape, 2)
        conditions += [ahead >= -window[0], ahead <= window[-1]]
    for lengths, axis in ((inputs.query_lengths, 2), (inputs.key_lengths, 3)):
        if lengths is not None:
            conditions.append(_is_real(lengths, shape, axis))
    return conditions


@composite
def _attend(
    inputs: _Inputs,
    scale: Array,
    window: list[Array] | None,
    *,
    is_causal: bool,
    with_residual: bool,
) -> tuple[Array, Array | None]:
    batch, targets, heads, features = inputs.query.shape
    _, sources, groups, _ = inputs.key.shape
    dtype, wide, shape = inputs.key.dtype, scale.dtype, (batch, heads, targets, sources)
    query, key, value = (ops.transpose(x, (0, 2, 1, 3)) for x in inputs[:3])

    # The heads of a group are so many more targets, which spares copies of its keys and values.
    rows = (batch, groups, heads // groups * targets)
    leading = ((0, 1), (0, 1))
    scores = ops.dot_general(
        ops.reshape(query, (*rows, features)),
        key,
        (((3,), (3,)), leading),
        preferred_element_type=wide,
    )
    scores = ops.reshape(scores, shape) * scale
    if inputs.bias is not None:
        scores += ops.convert(inputs.bias, wide)
    if conditions := _conditions(inputs, shape, is_causal, window):
        hidden = -0.7 * float(dtypes.finfo(wide).max)
        scores = ufuncs.where(functools.reduce(ops.bitwise_and, conditions), scores, hidden)

    weights = ops.reshape(ops.convert(softmax(scores), dtype), (*rows, sources))
    result = ops.dot_general(weights, value, (((3,), (2,)), leading))
    result = ops.transpose(ops.reshape(result, (batch, heads, targets, features)), (0, 2, 1, 3))
    if inputs.query_lengths is not None:
        result = ufuncs.where(_is_real(inputs.query_lengths, result.shape, 1), result, 0)
    if not with_residual:
        return result, None
    residual = logsumexp(ops.stop_gradient(scores), -1)
    return result, ops.convert(ops.transpose(residual, (0, 2, 1)), dtype)


# What a bias hides a source with. cuDNN scales it further, so it must be far from overflow.
_HIDING_BIAS = {dtypes.float16: -(2.0**14), dtypes.bfloat16: -(2.0**40)}


def _attend_fused(
    inputs: _Inputs, scale: Any, window_size: Any, *, is_causal: bool, with_residual: bool
) -> tuple[Array, Array | None]:
    """Brings the arguments into the forms that cuDNN takes."""
    (batch, targets, heads, features), dtype = inputs.query.shape, inputs.query.dtype
    sources = inputs.key.shape[1]
    if dtype not in _HIDING_BIAS:
        raise NotImplementedError(
            f"{_NAME} with implementation='cudnn' takes float16 or bfloat16, got {dtype}. Cast the "
            "query, key and value, or pass implementation=None."
        )
    query, key, value = inputs[:3]
    if isinstance(scale, Array):  # The kernel's own is a constant.
        query, scale = ops.convert(ops.convert(query, dtypes.float32) * scale, dtype), 1
    looks_back = _causal_window(window_size, is_causal)
    window = None if window_size is None or looks_back else _window(window_size)
    masks = inputs._replace(query_lengths=None, key_lengths=None)
    bias = None if inputs.bias is None else ops.convert(inputs.bias, dtype)
    for is_seen in _conditions(masks, (batch, heads, targets, sources), False, window):
        bias = ufuncs.where(
            is_seen, ops.constant(query, 0) if bias is None else bias, _HIDING_BIAS[dtype]
        )

    lengths: tuple[Array, ...] = ()
    if inputs.query_lengths is not None or inputs.key_lengths is not None:
        lengths = tuple(
            creation.full(batch, most, dtypes.int32)
            if given is None
            else ufuncs.minimum(ufuncs.maximum(by_value.saturated(given, dtypes.int32), 0), most)
            for given, most in ((inputs.query_lengths, targets), (inputs.key_lengths, sources))
        )
        # This also clears the gradients there, which the kernel need not write.
        query, key, value = (
            ufuncs.where(_is_real(length, x.shape, 1), x, 0)
            for x, length in zip((query, key, value), (*lengths, lengths[1]), strict=True)
        )

    # Features come in eights. With a bias, positions come in pairs.
    def rounded_up(x: Array) -> Array:
        more = 0, x.shape[1] % 2 * (bias is not None), 0, -features % 8
        return ops.pad(x, ops.constant(x, 0), [(0, count, 0) for count in more])

    if bias is not None:
        bias = ops.broadcast_to(bias, (*bias.shape[:2], targets, sources))
        more = [(0, count, 0) for count in (0, 0, targets % 2, sources % 2)]
        bias = ops.pad(bias, ops.constant(bias, 2 * _HIDING_BIAS[dtype]), more)
    span = looks_back if looks_back < targets else 0
    form = fused_attention.Form(float(scale), is_causal or looks_back > 0, span, bias is not None)
    operands = fused_attention.Operands(
        rounded_up(query), rounded_up(key), rounded_up(value), bias, lengths
    )
    result, *residual = fused_attention.attend(
        form, with_residual, inputs.bias is not None, operands
    )
    result = result[:, :targets, :, :features]
    if lengths:
        result = ufuncs.where(_is_real(lengths[0], result.shape, 1), result, 0)
    if not with_residual:
        return result, None
    by_targets = ops.transpose(ops.stop_gradient(residual[0][..., :targets]), (0, 2, 1))
    return result, ops.convert(by_targets, dtype)


def _causal_window(size: Any, is_causal: bool) -> int:
    """How many sources a target sees, if they end with its own position. Otherwise 0."""
    sides = size if isinstance(size, Sequence) else [size]
    if not all(isinstance(side, int | np.integer) and side >= 0 for side in sides):
        return 0
    return int(sides[0]) + 1 if is_causal or sides[-1] == 0 else 0
