"""How exactly a product is computed."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from jax._src import ops
from jax._src.core.values import Array
from jax._src.options import config
from jax._src.types import dtypes
from jax._src.types.dtypes import DType, DTypeLike


class Precision(enum.Enum):
    """How exactly an accelerator multiplies float32 matrices. The CPU is always exact."""

    DEFAULT = 0
    HIGH = 1
    HIGHEST = 2

    @classmethod
    def _missing_(cls, value: object) -> Precision | None:
        names = {
            "fastest": "default",
            "bfloat16": "default",
            "bfloat16_3x": "high",
            "None": "default",
            "tensorfloat32": "high",
            "float32": "highest",
        }
        return cls.__members__.get(names.get(str(value), str(value)).upper())


class DotAlgorithm(NamedTuple):
    """The dtypes that the operands of a product are rounded to, and that it is summed in.

    An operand of several components is not rounded, and sums are formed in at least float32. So a
    result is never less accurate than the algorithm allows.
    """

    lhs_precision_type: DTypeLike
    rhs_precision_type: DTypeLike
    accumulation_type: DTypeLike
    lhs_component_count: int = 1
    rhs_component_count: int = 1
    num_primitive_operations: int = 1
    allow_imprecise_accumulation: bool = False


_TYPES: dict[str, Any] = {"F16": np.float16, "BF16": ml_dtypes.bfloat16, "F32": np.float32}
_TYPES |= {"F64": np.float64, "TF32": np.float32, "F8E4M3FN": ml_dtypes.float8_e4m3fn}
_FP8_RESULTS = ("e4m3fn", "e5m2", "e5m2fnuz", "e4m3fnuz", "e4m3b11fnuz")


class DotAlgorithmPreset(enum.Enum):
    """Algorithms named by the types of the left operand, the right one and the sum.

    `_X3` and its kin emulate float32 with that many narrow products. See `DotAlgorithm`.
    """

    DEFAULT = enum.auto()
    ANY_F8_ANY_F8_F32 = enum.auto()
    ANY_F8_ANY_F8_F32_FAST_ACCUM = enum.auto()
    ANY_F8_ANY_F8_ANY = enum.auto()
    ANY_F8_ANY_F8_ANY_FAST_ACCUM = enum.auto()
    F16_F16_F16 = enum.auto()
    F16_F16_F32 = enum.auto()
    BF16_BF16_BF16 = enum.auto()
    BF16_BF16_F32 = enum.auto()
    BF16_BF16_F32_X3 = enum.auto()
    BF16_BF16_F32_X6 = enum.auto()
    BF16_BF16_F32_X9 = enum.auto()
    F8E4M3FN_F8E4M3FN_F32_X3 = enum.auto()
    F8E4M3FN_F8E4M3FN_F32_X4 = enum.auto()
    TF32_TF32_F32 = enum.auto()
    TF32_TF32_F32_X3 = enum.auto()
    F32_F32_F32 = enum.auto()
    F64_F64_F64 = enum.auto()

    def __repr__(self) -> str:
        return f"DotAlgorithmPreset.{self.name}"

    def __str__(self) -> str:
        return self.name

    @property
    def _operand_type(self) -> Any:
        """What operands are rounded to, if to anything."""
        return np.float32 if "_X" in self.name else _TYPES.get(self.name.split("_")[0])

    @property
    def supported_lhs_types(self) -> tuple[DTypeLike, ...] | None:
        """The dtypes that a left operand may be stored in. None is any."""
        if self.name.startswith("F8"):
            return np.float32, ml_dtypes.bfloat16
        if self._operand_type is ml_dtypes.bfloat16:
            return ml_dtypes.bfloat16, np.float32
        return self._operand_type and (self._operand_type,)

    @property
    def supported_rhs_types(self) -> tuple[DTypeLike, ...] | None:
        """The dtypes that a right operand may be stored in. None is any."""
        return self.supported_lhs_types

    @property
    def accumulation_type(self) -> DTypeLike | None:
        """The dtype of the sum, if the algorithm fixes one."""
        named = [_TYPES[word] for word in self.name.split("_") if word in _TYPES]
        return named[-1] if named else None

    def supported_output_types(
        self, lhs_dtype: DTypeLike, rhs_dtype: DTypeLike
    ) -> tuple[DTypeLike, ...] | None:
        """The dtypes that the result may be stored in. None is any."""
        if self.accumulation_type is None:
            return None
        if self.name.startswith("ANY"):
            narrow = [getattr(ml_dtypes, f"float8_{name}") for name in _FP8_RESULTS]
            return np.float32, np.float16, ml_dtypes.bfloat16, *narrow
        if self.name.startswith("F8"):
            return self.supported_lhs_types
        keeps_dtype = np.dtype(lhs_dtype) == np.dtype(rhs_dtype) == self._operand_type
        return tuple(dict.fromkeys([self.accumulation_type, *[self._operand_type] * keeps_dtype]))


Algorithm = DotAlgorithm | DotAlgorithmPreset
PrecisionLike = Precision | str | tuple[str, str] | tuple[Precision, Precision] | Algorithm | None


def as_precision(precision: Any) -> tuple[Precision, ...] | Algorithm | None:
    """What a user's `precision` stands for. None defers to `jax_default_matmul_precision`."""
    if precision is None and (precision := config.current().default_matmul_precision) is None:
        return None
    if isinstance(precision, str):
        precision = DotAlgorithmPreset.__members__.get(precision, precision)
    if isinstance(precision, Algorithm):
        return None if precision is DotAlgorithmPreset.DEFAULT else precision
    pair = precision if isinstance(precision, tuple | list) else (precision, precision)
    try:
        left, right = map(Precision, pair)
    except ValueError:
        raise ValueError(
            "Precision argument must be None, a lax.Precision or a name such as 'highest', a pair "
            f"of those, a DotAlgorithm, or a DotAlgorithmPreset or its name, got {precision!r}."
        ) from None
    return left, right


def is_in_passes(algorithm: Algorithm) -> bool:
    """Whether NVIDIA's cards emulate float32 for it, with several narrow products."""
    return str(algorithm).startswith(("BF16_BF16_F32_X", "TF32_TF32_F32_X"))


def precision_on_gpu(algorithm: Algorithm) -> Precision:
    """What a GPU needs to be told, for operands that are rounded already."""
    is_quick = algorithm is DotAlgorithmPreset.TF32_TF32_F32 or "FAST_ACCUM" in str(algorithm)
    return Precision.DEFAULT if is_quick else Precision.HIGHEST


def rounded_operands(algorithm: Algorithm, x: Array, y: Array) -> tuple[Array, Array, DType]:
    """The operands as an algorithm sees them, in a dtype for their product, and that of its sum."""
    if isinstance(algorithm, DotAlgorithm):
        counts = algorithm.lhs_component_count, algorithm.rhs_component_count
        types = [t if n == 1 else None for t, n in zip(algorithm[:2], counts, strict=True)]
    else:
        types = [algorithm._operand_type] * 2
    total = dtypes.as_dtype(algorithm.accumulation_type or np.float32)

    def rounded(z: Array, dtype: DTypeLike | None) -> Array:
        z = z if dtype is None else ops.convert(z, dtypes.as_dtype(dtype))
        if algorithm is DotAlgorithmPreset.TF32_TF32_F32:
            z = ops.reduce_precision(z, 8, 10)
        return ops.convert(z, dtypes.working(total))

    return rounded(x, types[0]), rounded(y, types[1]), total
