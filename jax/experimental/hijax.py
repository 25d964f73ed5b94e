"""Base classes that libraries subclass at import. Using such a subclass raises an error."""

from jax._src.compat.differentiation import Zero, instantiate_zeros, is_undefined_primal
from jax._src.compat.hijax import (
    AvalQDD,
    AvalQDD as AvalMutableQDD,
    HiPrim,
    HiPrim as VJPHiPrimitive,
    HiPrimitive,
    HiType,
    MutableHiType,
    aval_method,
    aval_property,
    control_flow_allowed_effects,
    register_hitype,
)
from jax._src.types.array_type import AbstractValue, ArrayType as ShapedArray
