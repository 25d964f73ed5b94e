"""A private path of JAX that libraries import. It only re-exports."""

from jax import Array
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape
from jax.typing import ArrayLike, DTypeLike
