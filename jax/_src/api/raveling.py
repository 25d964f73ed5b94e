"""A pytree of arrays as one vector."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.base import source
from jax._src.core.values import Array, as_array
from jax._src.eager.composite import composite
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.types import dtypes, promotion
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape


def ravel_pytree(pytree: Any) -> tuple[Array, Callable[[Array], Any]]:
    """Joins all elements of a pytree into one vector, and gives the function that undoes this.

    It connects a model's parameters to code that wants a flat vector, such as SciPy's optimizers.

    Args:
      pytree: a pytree of arrays. Leaves of several dtypes are promoted to one.

    Returns:
      `(vector, unravel)`. `unravel` turns a vector of that length into a pytree, whose leaves get
      their own dtypes back. If all had the same, it takes a vector of any dtype, and keeps that.

    Examples:
      >>> from jax.flatten_util import ravel_pytree
      >>> vector, unravel = ravel_pytree({"a": jnp.ones((1, 2)), "b": jnp.int32(3)})
      >>> vector
      Array([1., 1., 3.], dtype=float32)
      >>> unravel(2 * vector)
      {'a': Array([[2., 2.]], dtype=float32), 'b': Array(6, dtype=int32)}
    """
    leaves, structure = tree.flatten(pytree)
    arrays = [as_array(leaf, "A leaf of the argument of ravel_pytree") for leaf in leaves]
    own = tuple(x.dtype for x in arrays)
    common = None
    if len(set(own)) > 1:
        with config.numpy_dtype_promotion("standard"):
            common = promotion.join([(dtype, False) for dtype in own])[0]
    vector = _ravel(arrays, dtype=common) if arrays else ops.full((0,), 0, dtypes.float32)
    return vector, _Unravel(structure, tuple(x.shape for x in arrays), own, common)


@composite
def _ravel(arrays: list[Array], *, dtype: DType | None) -> Array:
    arrays = arrays if dtype is None else [ops.convert(x, dtype) for x in arrays]
    return ops.concatenate([ops.reshape(x, [x.size]) for x in arrays], 0)


@dataclasses.dataclass(frozen=True)
class _Unravel:
    """Equal for trees of equal types, so that it can be a static argument."""

    structure: tree.PyTreeDef
    shapes: tuple[Shape, ...]
    dtypes: tuple[DType, ...]
    common: DType | None

    @source.api_boundary
    def __call__(self, flat: Any) -> Any:
        if not self.shapes:
            return self.structure.unflatten([])
        vector, size = as_array(flat, "The vector to unravel"), sum(map(math.prod, self.shapes))
        if vector.shape != (size,):
            raise ValueError(
                f"unravel needs a vector of {size} elements, got shape {vector.shape}."
            )
        if self.common is not None and vector.dtype != self.common:
            raise TypeError(
                f"unravel function given array of dtype {vector.dtype}, but expected dtype "
                f"{self.common}, since the leaves have several dtypes."
            )
        own = None if self.common is None else self.dtypes
        return self.structure.unflatten(_unravel(vector, shapes=self.shapes, own=own))


@composite
def _unravel(
    vector: Array, *, shapes: tuple[Shape, ...], own: tuple[DType, ...] | None
) -> list[Array]:
    parts = list(map(ops.reshape, ops.split(vector, list(map(math.prod, shapes))), shapes))
    return parts if own is None else list(map(_restored, parts, own))


def _restored(x: Array, dtype: DType) -> Array:
    was_real = dtypes.kind(x.dtype) == "c" and dtypes.kind(dtype) != "c"
    return ops.convert(ops.real(x) if was_real else x, dtype)
