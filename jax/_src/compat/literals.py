"""Python numbers that carry a dtype. Libraries name these classes; our literals are NumPy's."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from jax._src.core.values import Array, scalar


class _Typed:
    dtype: np.dtype

    def __new__(cls, value: Any, dtype: Any) -> Self:
        number = super().__new__(cls, value)  # type: ignore[call-arg]
        number.dtype = np.dtype(dtype)
        return number

    def __jax_array__(self: Any) -> Array:
        return scalar(+self, self.dtype, weak_type=True)


class TypedInt(_Typed, int):
    pass


class TypedFloat(_Typed, float):
    pass


class TypedComplex(_Typed, complex):
    pass
