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
# It is indented as the `Args` of a method are.
_UPDATE_OPTIONS = """indices_are_sorted: a hint, which has no effect.
            unique_indices: a promise that no element is selected twice.
            mode: what an index out of bounds does. By default and with "drop" or "fill", it is
                skipped. "clip" updates the nearest element.
            out_sharding: how the result is sharded over a mesh with explicit axes.
            wrap_negative_indices: whether negative indices count from the end. If false, they are
                out of bounds."""


class At:
    """Reads or updates the elements at an index, as in `x.at[index].set(values)`.

    Arrays are immutable, so each update returns a new array and leaves `x` as it is. Under `jit`,
    the compiler updates in place where the old array is not used again.

    | In NumPy | Here |
    |---|---|
    | `x[i] = y` | `x = x.at[i].set(y)` |
    | `x[i] += y` | `x = x.at[i].add(y)` |
    | `x[i] -= y` | `x = x.at[i].subtract(y)` |
    | `x[i] *= y` | `x = x.at[i].multiply(y)` |
    | `x[i] /= y` | `x = x.at[i].divide(y)` |
    | `x[i] **= y` | `x = x.at[i].power(y)` |
    | `np.minimum.at(x, i, y)` | `x = x.at[i].min(y)` |
    | `np.maximum.at(x, i, y)` | `x = x.at[i].max(y)` |
    | `np.negative.at(x, i)` | `x = x.at[i].apply(jnp.negative)` |
    | `x[i]` | `x.at[i].get()` |

    Unlike in NumPy, an element that is selected several times is updated each time, and an index
    out of bounds is no error: by default, reads are clipped and writes are dropped.

    Integers and arrays of them may be traced. The bounds of slices and boolean masks must be static
    under `jit`. For a traced mask, use `jnp.where`.

    Examples:
        >>> x = jnp.zeros((2, 3), int)
        >>> x.at[0, 1:].set(7)
        Array([[0, 7, 7],
               [0, 0, 0]], dtype=int32)
        >>> x.at[jnp.array([1, 1]), 0].add(1)
        Array([[0, 0, 0],
               [2, 0, 0]], dtype=int32)
    """

    __slots__ = ("array",)

    def __init__(self, array: Array) -> None:
        self.array = array

    def __getitem__(self, index: Any) -> Selected:
        return Selected(self.array, index)

    def __iter__(self) -> Any:
        raise TypeError("`x.at` cannot be iterated over. Index it, as in `x.at[0].set(1)`.")

    def __repr__(self) -> str:
        return f"{self.array!r}.at"


def _update_method(how: str, doc: str) -> Callable[..., Array]:
    """In `doc`, `{options}` stands for the arguments that all updates share."""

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

    method.__name__, method.__qualname__ = how, f"at[...].{how}"
    method.__doc__ = doc.format(options=_UPDATE_OPTIONS)
    return api_boundary(never_recalled(method))


class Selected:
    """Holds `x.at[index]`. Its methods return a new array, and leave `x` as it is."""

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
        """Reads `x[index]`, with a choice of what happens out of bounds.

        Args:
            indices_are_sorted: a hint, which has no effect.
            unique_indices: a promise that no element is selected twice.
            mode: what an index out of bounds gives. By default and with "clip", it is the nearest
                element. With "fill" or "drop", it is `fill_value`.
            fill_value: the scalar for the mode "fill". By default it is NaN for floats, the lowest
                signed or highest unsigned integer, or True.
            out_sharding: how the result is sharded over a mesh with explicit axes.
            wrap_negative_indices: whether negative indices count from the end. If false, they are
                out of bounds.
            strategy: a hint, which has no effect.

        Returns:
            The selected elements.

        Examples:
            >>> x = jnp.array([10, 20, 30])
            >>> x.at[jnp.array([0, 5])].get()
            Array([10, 30], dtype=int32)
            >>> x.at[jnp.array([0, 5])].get(mode="fill", fill_value=-1)
            Array([10, -1], dtype=int32)
        """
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
        """Applies a function to the selected elements, once for each time that they are selected.

        Args:
            func: a function from a scalar to a scalar of the same dtype.
            indices_are_sorted: a hint, which has no effect.
            unique_indices: a promise that no element is selected twice.
            mode: what an index out of bounds does. By default and with "drop" or "fill", it is
                skipped. "clip" updates the nearest element.
            wrap_negative_indices: whether negative indices count from the end. If false, they are
                out of bounds.

        Returns:
            An updated copy of the array.

        Examples:
            >>> jnp.array([2, 3, 4]).at[jnp.array([0, 0, 2])].apply(jnp.square)
            Array([16,  3, 16], dtype=int32)
        """
        return indexing.apply(
            self.array, self.index, func, mode, unique_indices, wraps=wrap_negative_indices
        )

    set = _update_method(
        "set",
        """Replaces the selected elements with `values`.

        If an element is selected several times, do not rely on which of its values it keeps.

        Args:
            values: the new values, which broadcast to the selection and are cast to its dtype.
            {options}

        Returns:
            An updated copy of the array.

        Examples:
            >>> jnp.arange(4).at[1:3].set(-1)
            Array([ 0, -1, -1,  3], dtype=int32)
            >>> jnp.arange(4).at[9].set(-1)
            Array([0, 1, 2, 3], dtype=int32)
        """,
    )
    add = _update_method(
        "add",
        """Adds `values` to the selected elements.

        Unlike with NumPy's `x[index] += values`, every occurrence of a repeated index counts.

        Args:
            values: what to add, which broadcasts to the selection.
            {options}

        Returns:
            An updated copy of the array.

        Examples:
            >>> jnp.zeros(3).at[jnp.array([0, 0, 2])].add(1.0)
            Array([2., 0., 1.], dtype=float32)
        """,
    )
    subtract = _update_method(
        "subtract",
        """Subtracts `values` from the selected elements, once for each time they are selected.

        Args:
            values: what to subtract, which broadcasts to the selection.
            {options}

        Returns:
            An updated copy of the array.

        Examples:
            >>> jnp.array([5, 5, 5]).at[jnp.array([0, 0, 2])].subtract(1)
            Array([3, 5, 4], dtype=int32)
        """,
    )
    multiply = mul = _update_method(
        "multiply",
        """Multiplies the selected elements by `values`, once for each time they are selected.

        Args:
            values: the factors, which broadcast to the selection.
            {options}

        Returns:
            An updated copy of the array.

        Examples:
            >>> jnp.array([1, 2, 3, 4]).at[::2].multiply(-1)
            Array([-1,  2, -3,  4], dtype=int32)
        """,
    )
    divide = _update_method(
        "divide",
        """Divides the selected elements by `values`, once for each time they are selected.

        Args:
            values: the divisors, which broadcast to the selection.
            {options}

        Returns:
            An updated copy of the array. An array of integers becomes one of floats.

        Examples:
            >>> jnp.array([1, 2, 3]).at[-1].divide(2)
            Array([1. , 2. , 1.5], dtype=float32)
        """,
    )
    power = _update_method(
        "power",
        """Raises the selected elements to the power of `values`.

        Args:
            values: the exponents, which broadcast to the selection.
            {options}

        Returns:
            An updated copy of the array.

        Examples:
            >>> jnp.array([2, 3, 4]).at[1:].power(2)
            Array([ 2,  9, 16], dtype=int32)
        """,
    )
    min = _update_method(
        "min",
        """Replaces each selected element with the minimum of it and its `values`.

        Args:
            values: the upper limits, which broadcast to the selection.
            {options}

        Returns:
            An updated copy of the array.

        Examples:
            >>> jnp.array([5, 5]).at[jnp.array([0, 0, 1])].min(jnp.array([3, 4, 9]))
            Array([3, 5], dtype=int32)
        """,
    )
    max = _update_method(
        "max",
        """Replaces each selected element with the maximum of it and its `values`.

        Args:
            values: the lower limits, which broadcast to the selection.
            {options}

        Returns:
            An updated copy of the array.

        Examples:
            >>> jnp.array([5, 5]).at[jnp.array([0, 0, 1])].max(jnp.array([7, 6, 1]))
            Array([7, 5], dtype=int32)
        """,
    )
