"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.hijax import (
    control_flow_allowed_effects,
    control_flow_allowed_effects as custom_derivatives_allowed_effects,
    control_flow_allowed_effects as lowerable_effects,
    control_flow_allowed_effects as remat_allowed_effects,
)
from jax.extend.core import Effect, Effects, no_effects
