"""Base classes that supply most rules of the first-order primitives."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import masks
from jax._src.core.primitive import Axis, Batched, Linear, Primitive, Tangent
from jax._src.core.values import Array
from jax._src.graph import casting, formulas
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType

# Sets of dtypes, by the letters of `dtypes.kind`.
INTEGER, FLOAT, INEXACT = "iu", "f", "fc"
BITS, REAL, NUMBER, ORDERED, ANY = "biu", "iuf", "iufc", "biuf", "biufc"

Partial = Callable[..., Tangent]
"""`partial(tangent, result, *operands)`: one operand's share of the result's tangent."""

VECTORIZED = frozenset(
    [np.absolute, np.add, np.subtract, np.multiply, np.divide, np.negative, np.square, np.isfinite]
    + [np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert]
    + [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]
)
"""NumPy's loops that are as quick on plain numbers as memory allows."""

_ROUNDED_ONCE = VECTORIZED | {np.sqrt, np.floor, np.ceil, np.maximum, np.minimum}

# From this many elements on, a native kernel repays its call from the eager engine.
FEWEST_FOR_KERNEL = 1 << 12


class Differentiable(Primitive):
    """A primitive whose tangent is a sum of one term for each operand."""

    def partial(self, *index_tangent_result_operands: Any, **params: Any) -> Tangent:
        """`partial(index, tangent, result, *operands)` is the term of the operand at `index`."""
        raise self._missing("Differentiation rule")

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Tangent], /, **params: Any
    ) -> tuple[Array, Tangent]:
        result = self.bind(*primals, **params)
        if not dtypes.has_tangents(result.dtype):
            return result, None
        terms = masks.drop_none(
            self.partial(index, tangent, result, *primals, **params)
            for index, tangent in enumerate(tangents)
            if tangent is not None
        )
        if not terms:
            return result, None
        return result, ops.broadcast_to(functools.reduce(ops.add, terms), result.shape)


class LinearPrimitive(Primitive):
    """A primitive that is linear in its floating operands together. Others are indices."""

    linear: Any = "jointly"

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        operands = [
            ops.materialize(tangent, primal.aval) if dtypes.has_tangents(primal.dtype) else primal
            for primal, tangent in zip(primals, tangents, strict=True)
        ]
        return self.bind(*primals, **params), self.bind(*operands, **params)


class Elementwise(Differentiable):
    """Operands have one dtype and one shape, except that scalars and axes of extent 1 stretch.

    Args:
      accepts: the kinds of dtype that it takes.
      kernel: computes on NumPy arrays, in which narrow dtypes have been widened.
      lowering: the operation of the graph, or a formula of them. None takes `kernel` for that.
      partials: one for each operand. None stands for a derivative of zero.
      result_dtype: maps the operands' dtype to that of the result.
      transposes: for a linear operation, `rule(cotangent, *operands)` for each operand in which
        it is linear.
      exact: the trait, where `kernel` is none of NumPy's basic operations.
      linear: the trait.
    """

    pointwise = True

    def __init__(
        self,
        name: str,
        accepts: str,
        kernel: Callable[..., Any],
        lowering: str | Callable[..., Any] | None,
        *partials: Partial | None,
        result_dtype: Callable[[DType], DType] | None = None,
        transposes: Sequence[Callable[..., Array] | None] = (),
        exact: bool = False,
        linear: Any = None,
    ) -> None:
        super().__init__(name)
        self.linear = linear
        self.exact = exact or self.exact or kernel in _ROUNDED_ONCE
        self.accepts, self.kernel, self.lowering = accepts, kernel, lowering or kernel
        self.partials, self.result_dtype, self.transposes = partials, result_dtype, transposes

    def infer(self, *types: ArrayType, **params: Any) -> ArrayType:
        result = types[0]
        if dtypes.kind(result.dtype) not in self.accepts:
            check_kind(self, result, self.accepts)
        if any(other is not result for other in types[1:]):
            check_same_dtype(self, types)
            weak_type = all(other.weak_type for other in types)
            result = result.update(broadcast_shape(self, types), weak_type=weak_type)
        if self.result_dtype is None:
            return result
        dtype = self.result_dtype(result.dtype)
        return result.update(dtype=dtype, weak_type=result.weak_type and dtype != dtypes.bool_)

    def eager(self, *operands: np.ndarray, **params: Any) -> np.ndarray:
        dtype = operands[0].dtype
        if dtypes.working(dtype) is not dtype:
            operands = tuple(map(widened, operands))
        result_dtype = self.result_dtype(dtype) if self.result_dtype else dtype
        return np.asarray(self.kernel(*operands, **params)).astype(result_dtype, copy=False)

    def eager_for(self, result: ArrayType, *types: ArrayType, **params: Any) -> np.ufunc | None:
        """The ufunc itself, if it has a loop for these very dtypes."""
        ufunc = self.ufunc_for(result.dtype)
        if params or not isinstance(ufunc, np.ufunc) or not dtypes.is_native(types[0].dtype):
            return None
        loop = f"{''.join(x.dtype.char for x in types)}->{result.dtype.char}"
        return ufunc if loop in _loops(ufunc) else None

    def ufunc_for(self, dtype: DType) -> Any:
        return self.kernel if type(self).eager is Elementwise.eager else None

    def is_worth_compiling(self, result: ArrayType, *types: ArrayType) -> bool:
        is_quick = self.ufunc_for(result.dtype) in VECTORIZED and is_plain(types[0].dtype)
        return not is_quick and super().is_worth_compiling(result, *types)

    def partial(
        self, index: int, tangent: Array, result: Array, *operands: Array, **params: Any
    ) -> Tangent:
        rule = self.partials[index] if self.partials else None
        return rule(tangent, result, *operands, **params) if rule else None

    def transpose(self, cotangent: Array, *operands: Any, **params: Any) -> list[Tangent]:
        cotangents: list[Tangent] = []
        for index, operand in enumerate(operands):
            rule = self.transposes[index] if self.transposes else None
            if not isinstance(operand, Linear):
                cotangents.append(None)
            elif rule is None:
                raise self._missing("Transpose rule (for reverse-mode differentiation)")
            else:
                cotangents.append(ops.unbroadcast(rule(cotangent, *operands), operand.aval.shape))
        return cotangents

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> Batched:
        values, dim = ops.align_for_broadcasting(operands)
        return Batched(self.bind(*values, **params), dim)

    def lower(self, out: Builder, result: ArrayType, *operands: Node, **params: Any) -> Node:
        dtype = self.compiled_in(operands[0].dtype, **params)
        nodes = [out.broadcast(casting.cast(out, x, dtype), result.shape) for x in operands]
        params.pop("accuracy", None)
        if isinstance(self.lowering, str):
            wide = result.update(dtype=self.result_dtype(dtype) if self.result_dtype else dtype)
            return casting.cast(out, out.op(self.lowering, *nodes, type=wide), result.dtype)
        return casting.cast(out, formulas.emit(out, self.lowering, *nodes, **params), result.dtype)

    def compiled_in(self, dtype: DType, **params: Any) -> DType:
        """A graph computes on half precision as it is, unless the result is of another kind."""
        is_half = dtype in (dtypes.float16, dtypes.bfloat16)
        is_joined = self.result_dtype and dtypes.kind(self.result_dtype(dtype)) == "c"
        return dtype if is_half and not is_joined else dtypes.working(dtype)


class Composed(Elementwise):
    """Computed by `formula(*arrays)` from other primitives, with a derivative of its own.

    The formula gets operands of one shape, in which narrow dtypes have been widened. It serves the
    eager engine too, unless there is a `kernel`.
    """

    lower: Any = None

    def __init__(
        self,
        name: str,
        accepts: str,
        formula: Callable[..., Array],
        *partials: Partial | None,
        kernel: Any = None,
    ) -> None:
        super().__init__(name, accepts, kernel, None, *partials)
        self.formula = formula
        if kernel is None:
            vars(self).update(eager=None, eager_for=None)

    def expand(self, *operands: Array, **params: Any) -> Array:
        result = self.infer(*[x.aval for x in operands], **params)
        wide = [
            ops.broadcast_to(ops.convert(x, dtypes.working(x.dtype)), result.shape)
            for x in operands
        ]
        return ops.convert(self.formula(*wide, **params), result.dtype, result.weak_type)


def widened(x: np.ndarray) -> np.ndarray:
    """`x` in a dtype that holds it exactly, and for which NumPy has all its loops."""
    return x.astype(dtypes.working(x.dtype), copy=False)


def is_plain(dtype: DType) -> bool:
    """Whether the processor computes on it directly."""
    return dtypes.is_native(dtype) and dtype.kind != "c"


@functools.cache
def _loops(ufunc: np.ufunc) -> frozenset[str]:
    return frozenset(ufunc.types)


def broadcast_shape(primitive: Primitive, types: Sequence[ArrayType]) -> shapes.Shape:
    given = [operand.shape for operand in types if operand.shape]
    shape = shapes.try_broadcast(given)
    if shape is None or any(len(other) != len(shape) for other in given):
        raise TypeError(
            f"{primitive} got incompatible shapes for broadcasting: "
            f"{', '.join(str(operand.shape) for operand in types)}."
        )
    return shape


def check_kind(primitive: Primitive, operand: ArrayType, accepts: str) -> None:
    if dtypes.kind(operand.dtype) not in accepts:
        names = {"b": "bool", "i": "signed", "u": "unsigned", "f": "floating", "c": "complex"}
        raise TypeError(
            f"{primitive} does not accept dtype {operand.dtype}. "
            f"It takes {', '.join(names[kind] for kind in accepts if kind in names)} dtypes."
        )


def check_same_dtype(primitive: Primitive, types: Sequence[ArrayType]) -> None:
    if any(other.dtype is not types[0].dtype for other in types):
        raise TypeError(
            f"lax.{primitive} requires arguments to have the same dtypes, got "
            f"{', '.join(str(other.dtype) for other in types)}. Cast them, or use jax.numpy, "
            "which promotes."
        )


def check_axes(
    primitive: Primitive, axes: Sequence[int], ndim: int, error: type[Exception] = TypeError
) -> None:
    if len(set(axes)) != len(axes) or not all(0 <= axis < ndim for axis in axes):
        raise error(
            f"{primitive} needs distinct, nonnegative axes of an array of rank {ndim}, got {axes}."
        )


def check_one_per_axis(primitive: Primitive, x: ArrayType, **sequences: Sequence[Any]) -> None:
    for name, sequence in sequences.items():
        if len(sequence) != x.ndim:
            raise TypeError(
                f"{primitive} needs one of its {name} for each axis of {x.str_short()}, got "
                f"{len(sequence)}."
            )
