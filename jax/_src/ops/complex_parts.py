"""Taking complex numbers apart, and putting them together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Tangent, usual
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.ops.families import Composed, Elementwise
from jax._src.types import dtypes
from jax._src.types.dtypes import DType


def real(x: ArrayLike) -> Array:
    """The real part of each complex element."""
    return real_p.bind(x)


real_p = Elementwise(
    "real",
    "c",
    np.real,
    "real",
    lambda t, *_: real(t),
    result_dtype=dtypes.to_real,
    transposes=[lambda t, _: make_complex(t, ops.constant(t, 0))],
)


def real_part(x: Array) -> Array:
    return real(x) if dtypes.kind(x.dtype) == "c" else x


def imag(x: ArrayLike) -> Array:
    """The imaginary part of each complex element."""
    return imag_p.bind(x)


imag_p = Elementwise(
    "imag",
    "c",
    np.imag,
    "imag",
    lambda t, *_: imag(t),
    result_dtype=dtypes.to_real,
    transposes=[lambda t, _: make_complex(ops.constant(t, 0), ops.neg(t))],
)


def make_complex(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x + 1j * y`, for floats of 16 bits or more."""
    return complex_p.bind(x, y)


def _complex_dtype(dtype: DType) -> DType:
    for whole, part in dtypes.PARTS.items():
        if part == dtype:
            return whole
    raise TypeError(f"complex takes parts of 16 bits or more, got {dtype}.")


def _join_parts(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    result = np.empty(np.broadcast_shapes(x.shape, y.shape), _complex_dtype(x.dtype))
    result.real, result.imag = x, y
    return result


complex_p = Elementwise(
    "complex",
    "f",
    _join_parts,
    "complex",
    lambda t, *_: make_complex(t, ops.constant(t, 0)),
    lambda t, *_: make_complex(ops.constant(t, 0), t),
    result_dtype=_complex_dtype,
    transposes=[lambda t, *_: real(t), lambda t, *_: ops.neg(imag(t))],
)


def conj(x: ArrayLike) -> Array:
    """The complex conjugate of each element. The result is complex even if `x` is not."""
    x = as_array(x)
    if dtypes.kind(x.dtype) != "c":
        return make_complex(x, ops.constant(x, 0))
    return conj_p.bind(x)


class Conjugate(Composed):
    hints = usual(input_dtype=None)

    def all_params(self, types: Sequence[Any], params: dict[str, Any]) -> dict[str, Any]:
        return {"input_dtype": types[0].dtype}

    def with_options(self, x: Array, *, input_dtype: Any) -> Array:
        return conj(x)

    def transpose(self, cotangent: Array, *operands: Any, **params: Any) -> list[Tangent]:
        return [conj(cotangent)]


conj_p = Conjugate(
    "conj",
    "c",
    lambda x: make_complex(real(x), ops.neg(imag(x))),
    lambda t, *_: conj(t),
    kernel=np.conjugate,
)
