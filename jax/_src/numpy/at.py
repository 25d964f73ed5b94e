"""`x.at[index]`: reads and updates with a choice of what happens out of bounds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.base.source import api_boundary, never_recalled
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import indexing
from jax._src.numpy.indexing import Mode

_STRATEGIES = ("auto", "gather", "static_slice", "dynamic_slice")


class At:
    """What `x.at` is. Index it, and then say what to do with those elements."""

    __slots__ = ("array",)

    def __init__(self, array: Array) -> None:
        self.array = array

    def __getitem__(self, index: Any) -> Selected:
        return Selected(self.array, index)

    def __iter__(self) -> Any:
        raise TypeError("`x.at` cannot be iterated over. Index it, as in `x.at[0].set(1)`.")

    def __repr__(self) -> str:
        return f"{self.array!r}.at"


def _update_method(how: str, summary: str) -> Callable[..., Array]:
    def method(
        self: Selected,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
        out_sharding: Any = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        result = indexing.update(
            self.array, self.index, how, values, mode, unique_indices, wraps=wrap_negative_indices
        )
        return ops.placed(result, out_sharding)

    method.__name__, method.__qualname__, method.__doc__ = how, f"at[...].{how}", summary
    return api_boundary(never_recalled(method))


class Selected:
    """`x.at[index]`. Its methods return a new array, and leave `x` as it is.

    An element that is selected several times is updated each time. The options are:

    - `mode`: out of bounds, reads are clipped and writes are dropped by default. 'clip' clips
      both, and 'fill' or 'drop' reads `fill_value` and drops writes.
    - `wrap_negative_indices`: if false, a negative index is out of bounds.
    - `unique_indices`: a promise that no element is selected twice.
    - `indices_are_sorted` and `strategy`: hints, which have no effect.

    >>> jnp.zeros(3).at[jnp.array([0, 0, 2])].add(1.0)
    Array([2., 0., 1.], dtype=float32)
    """

    __slots__ = ("array", "index")

    def __init__(self, array: Array, index: Any) -> None:
        self.array, self.index = array, index

    def __repr__(self) -> str:
        return f"{self.array!r}.at[{self.index!r}]"

    @api_boundary
    def get(
        self,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
        fill_value: Any = None,
        out_sharding: Any = None,
        wrap_negative_indices: bool = True,
        strategy: str = "auto",
    ) -> Array:
        """`x[index]`, with a choice of what happens out of bounds."""
        if strategy not in _STRATEGIES:
            raise ValueError(f"Unknown indexing strategy {strategy!r}. Use one of {_STRATEGIES}.")
        result = indexing.read(
            self.array, self.index, mode, fill_value, unique_indices, wraps=wrap_negative_indices
        )
        return ops.placed(result, out_sharding)

    @api_boundary
    def apply(
        self,
        func: Callable[[Array], Array],
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
        wrap_negative_indices: bool = True,
    ) -> Array:
        """Replaces each element with what `func`, a function of scalars, makes of it."""
        return indexing.apply(
            self.array, self.index, func, mode, unique_indices, wraps=wrap_negative_indices
        )

    set = _update_method("set", "Replaces the elements with `values`.")
    add = _update_method("add", "Adds `values` to the elements.")
    subtract = _update_method("subtract", "Subtracts `values` from the elements.")
    multiply = mul = _update_method("multiply", "Multiplies the elements by `values`.")
    divide = _update_method("divide", "Divides the elements by `values`. Integers become floats.")
    power = _update_method("power", "Raises the elements to the power of `values`.")
    min = _update_method("min", "Lowers the elements to `values`.")
    max = _update_method("max", "Raises the elements to `values`.")
