"""Changing the dtype of an array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.base import source
from jax._src.base.platforms import GPUS
from jax._src.core.host_copies import copied_once
from jax._src.core.primitive import (
    LARGE,
    Axis,
    Batched,
    Linear,
    Primitive,
    Rule,
    Site,
    Tangent,
    usual,
)
from jax._src.core.values import Array, ArrayLike, as_array, scalar, watch_conversion
from jax._src.graph import casting, formulas
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import ANY, REAL, Differentiable, check_kind, is_plain, widened
from jax._src.options import config
from jax._src.types import dtypes, narrowing, promotion
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import SymbolicDim
from jax._src.types.dtypes import DType, DTypeLike, ExtendedDType
from jax._src.types.narrowing import WIDE_INTEGERS


def convert_element_type(operand: ArrayLike, new_dtype: DTypeLike) -> Array:
    """Casts each element. Floats saturate to integers, with NaN as 0, and integers wrap around."""
    return convert_as_requested(operand, dtypes.named(float if new_dtype is None else new_dtype))


def dtype_of(x: Any) -> DType:
    """The dtype that an array, a scalar or a dtype has as an operand."""
    return promotion.element_type(x).dtype


def convert(x: Any, dtype: DType, weak_type: bool = False) -> Array:
    """Casts to a canonical dtype. Host values are cast as they are, without narrowing first.

    Without x64, a 64-bit NumPy integer must fit either `dtype` or 32 bits, as a Python one must.
    """
    if not isinstance(x, Array):
        if config.current().is_watched:
            watch_conversion(x, dtype)
        if dtypes.kind(dtype) in _HOLDS.get(type(x), ""):
            return scalar(x, dtype, weak_type)
        is_numpy = isinstance(x, np.ndarray | np.generic)
        x = _from_numpy(x, dtype) if is_numpy and dtypes.kind(dtype) in ANY else as_array(x)
    if x.aval.dtype == dtype and x.aval.weak_type == weak_type:
        return x
    _warn_if_complex_is_lost(x.dtype, dtype)
    return convert_element_type_p.bind(x, new_dtype=dtype, weak_type=weak_type)


def convert_implicitly(x: Any, dtype: DType, weak_type: bool = False) -> Array:
    """`convert` for a promotion. Without x64, an array of 64-bit integers must fit in 32 bits."""
    if isinstance(x, Array):
        if x.aval.dtype is dtype and x.aval.weak_type == weak_type:
            return x
        if dtypes.is_integer(dtype):
            x = narrow_integers(x)
    return convert(x, dtype, weak_type)


def narrow_integers(x: Any) -> Any:
    """Without x64, an array of 64-bit integers in 32 bits, which must hold it. Otherwise `x`."""
    is_wide = isinstance(x, Array) and x.aval.dtype in WIDE_INTEGERS
    return narrow_p.bind(x) if is_wide and dtypes.kept(x.aval.dtype) is not x.aval.dtype else x


def convert_as_requested(x: Any, dtype: DType) -> Array:
    """`convert` to the dtype that the user has named, which may be one of 64 bits.

    A 64-bit integer wraps around in that dtype, but not in the one that it is narrowed to.
    """
    target = dtypes.kept(dtype)
    if narrowing.is_wide_integer(x) and dtypes.is_integer(dtype):
        return _copy_as(x, dtype)
    if dtype in WIDE_INTEGERS and isinstance(x, Array) and x.dtype in WIDE_INTEGERS:
        return convert_implicitly(convert(x, dtype), target)
    return convert(x, target)


def _from_numpy(x: Any, dtype: DType) -> Array:
    if x.dtype is dtype:
        return _copy_as(x, dtype)
    own = dtypes.as_dtype(x.dtype)
    narrowed = dtypes.narrowed(own)
    _warn_if_complex_is_lost(own, dtype)
    # Narrowing refuses the integers that do not fit.
    if narrowed == dtype or (own in WIDE_INTEGERS and narrowed != own and _overflows(x, dtype)):
        return as_array(x) if x.dtype == own else _copy_as(x, own)
    return _copy_as(x, dtype)


def _overflows(integers: Any, dtype: DType) -> bool:
    if not dtypes.is_integer(dtype) or integers.size == 0:
        return False
    return bool(integers.min() < dtypes.lowest(dtype) or integers.max() > dtypes.highest(dtype))


def _copy_as(x: Any, dtype: DType) -> Array:
    """A NumPy value that is cast to `dtype`, and then narrowed as any other."""
    if dtypes.is_kept_on_request(dtype):
        with config.enable_x64(True):
            return _copy_as(x, dtype)
    if x.dtype == dtype:
        return as_array(x)
    with np.errstate(all="ignore"):
        copy = copied_once(x, _cast_snapshot, dtype)
        return as_array(x) if copy is None else copy


def _cast_snapshot(x: Any, dtype: DType) -> Array | None:
    if x.dtype == dtypes.bool_:  # ml_dtypes would cast a true byte of 255 to that number.
        x = x.view(np.uint8) != 0
    return native.snapshot(_cast(x, dtype))


def convert_like(x: ArrayLike, like: Array | Linear) -> Array:
    return convert(x, like.aval.dtype, like.aval.weak_type)


# The kinds of dtype that a Python scalar converts to with no more than rounding or wrapping.
_HOLDS: dict[type, str] = {
    bool: "biufc",
    int: "iufc",
    float: "fc",
    complex: "c",
    SymbolicDim: "biufc",
}


def _loses_complex(old: DType, new: DType) -> bool:
    return dtypes.kind(old) == "c" and dtypes.kind(new) in REAL


def _warn_if_complex_is_lost(old: DType, new: DType) -> None:
    if _loses_complex(old, new):
        message = "Casting complex values to real discards the imaginary part"
        source.warn(message, np.exceptions.ComplexWarning)


def _cast(x: Any, dtype: DType) -> np.ndarray:
    if x.dtype == dtype:
        return x
    x = widened(x).real if _loses_complex(x.dtype, dtype) else widened(x)
    if not (x.dtype.kind == "f" and dtypes.is_integer(dtype)):
        return x.astype(dtype, copy=False)
    low, high = dtypes.lowest(dtype), dtypes.highest(dtype)
    # `high + 1` is a power of two, so a float holds it exactly.
    above = x >= float(high + 1)
    inside = np.where(above | np.isnan(x), 0, np.maximum(x, float(low))).astype(dtype)
    return np.where(above, np.asarray(high, dtype), inside)


def _is_stored_as(extended: DType, dtype: DType) -> bool:
    """Whether the first comes from `primal_tangent_dtype`, with the second as its primal dtype."""
    return (
        dtypes.kind(extended) == "X" and extended.tangent is not None and extended.storage == dtype
    )


def _relabelled(x: Array, *, new_dtype: DType, weak_type: bool) -> Array:
    if dtypes.kind(new_dtype) == "X":
        return from_physical(ops.expand_dims(x, [x.ndim]), new_dtype)
    return convert(ops.reshape(to_physical(x), x.shape), new_dtype, weak_type)


class ConvertElementType(Differentiable):
    exact = True
    defaults = usual(sharding=None)
    linear = "jointly"
    pointwise = True

    def with_options(self, x: Array, *, new_dtype: DType, weak_type: bool, sharding: Any) -> Array:
        return ops.placed(convert(x, dtypes.as_dtype(new_dtype), weak_type), sharding)

    def infer(self, x: ArrayType, *, new_dtype: DType, weak_type: bool) -> ArrayType:
        are_numbers = dtypes.kind(x.dtype) in ANY and dtypes.kind(new_dtype) in ANY
        if not (
            are_numbers or _is_stored_as(x.dtype, new_dtype) or _is_stored_as(new_dtype, x.dtype)
        ):
            raise ValueError(f"Cannot convert_element_type from {x.dtype} to {new_dtype}.")
        return x.update(dtype=new_dtype, weak_type=weak_type)

    def decomposition(self, site: Site, x: ArrayType, **params: Any) -> Rule | None:
        is_extended = "X" in (dtypes.kind(x.dtype), dtypes.kind(params["new_dtype"]))
        return _relabelled if is_extended else None

    def eager_for(self, result: ArrayType, x: ArrayType, **params: Any) -> Rule:
        dtype, is_simple = result.dtype, dtypes.kind(x.dtype) in "biu" + dtypes.kind(result.dtype)
        if is_simple and dtypes.is_native(x.dtype) and dtypes.is_native(dtype):
            return lambda x: x.astype(dtype, copy=False)
        return lambda x: _cast(x, dtype)

    def is_worth_compiling(self, result: ArrayType, *types: ArrayType) -> bool:
        old, new = types[0].dtype, result.dtype
        is_quick = is_plain(old) and is_plain(new) and not (old.kind == "f" and new.kind in "iu")
        return not is_quick and result.size >= LARGE

    def partial(self, index: int, tangent: Array, result: Array, x: Array, **params: Any) -> Array:
        if dtypes.kind(result.dtype) == "X":
            return convert(tangent, result.dtype.tangent)
        return self.bind(tangent, **params)

    def transpose(self, cotangent: Array, x: Linear, **params: Any) -> list[Tangent]:
        if _loses_complex(cotangent.dtype, x.aval.dtype):
            cotangent = ops.real(cotangent)
        return [convert_like(cotangent, x)]

    def batch(self, axis: Axis, x: Batched, **params: Any) -> Batched:
        return Batched(self.bind(x.value, **params), x.dim)

    def lower(
        self, out: Builder, result: ArrayType, x: Node, *, new_dtype: DType, weak_type: bool
    ) -> Node:
        if _loses_complex(x.dtype, new_dtype):
            x = formulas.emit(out, np.real, casting.widen(out, x))
        return casting.cast(out, x, new_dtype)


convert_element_type_p = ConvertElementType("convert_element_type")


class Narrow(Differentiable):
    """Halves the width of 64-bit integers, and raises OverflowError if one does not fit.

    Only an array that was made with x64 and is used without it comes here.
    """

    exact = True

    def infer(self, x: ArrayType) -> ArrayType:
        if x.dtype not in WIDE_INTEGERS:
            raise TypeError(f"narrow needs 64-bit integers, got {x.str_short()}.")
        return x.update(dtype=WIDE_INTEGERS[x.dtype])

    def eager(self, x: np.ndarray) -> np.ndarray:
        return native.view(narrowing.narrowed_integers(x))

    def batch(self, axis: Axis, x: Batched) -> Batched:
        return Batched(self.bind(x.value), x.dim)

    def lower(self, out: Builder, result: ArrayType, x: Node) -> Node:
        """A compiled program can raise only from a callback, which a portable one cannot have."""
        if out.platform not in ("cpu", *GPUS):
            return casting.cast(out, x, WIDE_INTEGERS[x.dtype])

        def narrowed(array: Any) -> list[Array]:
            return [narrowing.narrowed_integers(native.view(array))]

        return out.multi_op("host_call", x, types=[result], function=narrowed, has_effect=False)[0]


narrow_p = Narrow("narrow")


class _Reinterpretation(Primitive):
    """Reads the same bytes as another dtype, which may add or consume trailing axes."""

    exact = True
    quick_eagerly = True

    def jvp(self, primals: Sequence[Array], _: Any, /, **params: Any) -> tuple[Array, None]:
        return self.bind(*primals, **params), None

    def batch(self, axis: Axis, x: Batched, **params: Any) -> Batched:
        return Batched(self.bind(ops.batched_at(x, 0, axis), **params), 0)


def bitcast_convert_type(operand: ArrayLike, new_dtype: DTypeLike) -> Array:
    """Reads the bits of each element as `new_dtype`.

    A narrower dtype adds a last axis for the parts of an element, and a wider one consumes it.
    """
    return reinterpret(as_array(operand), dtypes.kept(dtypes.named(new_dtype)))


def reinterpret(x: Array, dtype: DType) -> Array:
    """`bitcast_convert_type` to a dtype that is not narrowed."""
    if x.dtype == dtype and dtypes.kind(dtype) in "bc":
        return x
    return bitcast_convert_type_p.bind(x, new_dtype=dtype)


class BitcastConvertType(_Reinterpretation):
    def infer(self, x: ArrayType, *, new_dtype: DType) -> ArrayType:
        check_kind(self, x, REAL)
        check_kind(self, x.update(dtype=new_dtype), REAL)
        old, new = dtypes.bits(x.dtype), dtypes.bits(new_dtype)
        if max(old, new) % min(old, new):
            raise TypeError(f"bitcast_convert_type cannot regroup {old} bits as {new}.")
        if new > old and x.shape[-1:] != (new // old,):
            raise ValueError(
                f"bitcast_convert_type from {x.str_short()} to {new_dtype} needs a last axis of "
                f"extent {new // old}."
            )
        shape = x.shape if new == old else x.shape[:-1] if new > old else (*x.shape, old // new)
        return x.update(shape, new_dtype, False)

    def eager(self, x: np.ndarray, *, new_dtype: DType) -> np.ndarray:
        shape = self.infer(ArrayType(x.shape, x.dtype), new_dtype=new_dtype).shape
        old, new = dtypes.bits(x.dtype), dtypes.bits(new_dtype)
        data = x.ravel().view(np.uint8)
        if min(old, new) < 8:
            bits = np.unpackbits(data[:, None], 1, min(old, 8), "little").reshape(-1, min(new, 8))
            data = np.packbits(bits, 1, "little").ravel()
        return data.view(new_dtype).reshape(shape)

    def decomposition(self, site: Site, x: ArrayType, *, new_dtype: DType) -> Rule | None:
        old, new = dtypes.bits(x.dtype), dtypes.bits(new_dtype)
        return self._by_shifts if site.is_compiled and old != new and min(old, new) < 8 else None

    def _by_shifts(self, x: Array, *, new_dtype: DType) -> Array:
        """Regroups the bits with shifts. The first part of an element has its lowest bits."""
        old, new = dtypes.bits(x.dtype), dtypes.bits(new_dtype)
        word = dtypes.of_kind("u", max(old, new, 8))
        x = convert(reinterpret(x, dtypes.of_kind("u", old)), word)
        if old > new:
            x = ops.broadcast_in_dim(x, (*x.shape, old // new), range(x.ndim))
        places = convert(ops.broadcasted_iota(dtypes.int32, x.shape, x.ndim - 1), word)
        places = ops.mul(places, ops.constant(places, min(old, new)))
        if old > new:
            x = ops.shift_right_logical(x, places)
        else:
            x = ops.reduce_or(ops.shift_left(x, places), [x.ndim - 1])
        return reinterpret(convert(x, dtypes.of_kind("u", new)), new_dtype)

    def lower(self, out: Builder, result: ArrayType, x: Node, *, new_dtype: DType) -> Node:
        return out.op(
            "relabel" if dtypes.bits(new_dtype) < 8 else "bitcast_convert", x, type=result
        )


bitcast_convert_type_p = BitcastConvertType("bitcast_convert_type")


class _Relabelling(_Reinterpretation):
    """Changes only the type, since both engines see an extended dtype as its storage."""

    def eager(self, x: np.ndarray, **params: Any) -> np.ndarray:
        return x

    def lower(self, out: Builder, result: ArrayType, x: Node, **params: Any) -> Node:
        return out.op("relabel", x, type=result)


def to_physical(x: Array) -> Array:
    """The ordinary array that an array of an extended dtype is stored as."""
    return to_physical_p.bind(x)


class ToPhysical(_Relabelling):
    def infer(self, x: ArrayType) -> ArrayType:
        return x.physical()


to_physical_p = ToPhysical("to_physical")


def from_physical(x: Array, dtype: ExtendedDType) -> Array:
    """The inverse of `to_physical`."""
    return from_physical_p.bind(x, dtype=dtype)


class FromPhysical(_Relabelling):
    def infer(self, x: ArrayType, *, dtype: ExtendedDType) -> ArrayType:
        rank = x.ndim - len(dtype.storage_shape)
        if x.dtype != dtype.storage or x.shape[rank:] != dtype.storage_shape:
            raise TypeError(
                f"{dtype} is stored as {dtype.storage} with the trailing shape "
                f"{dtype.storage_shape}, got {x.str_short()}."
            )
        return x.update(x.shape[:rank], dtype, False)


from_physical_p = FromPhysical("from_physical")
