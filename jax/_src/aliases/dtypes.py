"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.private_names import dtype_of as dtype, supports_inf, to_complex_dtype
from jax._src.types.dtypes import DType, ExtendedDType, to_inexact as to_inexact_dtype
from jax.dtypes import *
