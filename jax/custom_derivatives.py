"""Functions with derivatives of their own."""

from jax._src.api.closures import closure_convert
from jax._src.api.custom_derivatives import (
    CustomVJPPrimal,
    custom_gradient,
    custom_jvp,
    custom_vjp,
    custom_vjp_primal_tree_values,
)
from jax._src.api.signature import SymbolicZero, zero_from_primal
from jax._src.api.transposition import linear_call
from jax._src.base.source import publish as _publish
from jax._src.control.decomposed import remat_opt_p
from jax._src.custom_rules.custom_jvp import custom_jvp_call_p
from jax._src.custom_rules.custom_vjp import custom_vjp_call_p

_publish(globals())
