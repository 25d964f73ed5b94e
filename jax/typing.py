"""Types for annotations."""

from jax._src.core.values import ArrayLike
from jax._src.types.dtypes import DTypeLike
