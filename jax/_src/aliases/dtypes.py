"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.base.errors import TypePromotionError  # noqa: F401
from jax._src.compat.private_names import supports_inf  # noqa: F401
from jax._src.types.dtypes import DType, ExtendedDType, extended, finfo  # noqa: F401
