"""The primitive operations, which are stricter than NumPy's, and control flow that can be compiled."""

from jax._src.control.cond import cond, switch
from jax._src.control.derived_loops import fori_loop, map
from jax._src.control.scan import scan
from jax._src.control.while_loop import while_loop
from jax._src.ops import add, sub, neg, mul, div, rem, max, min, clamp, abs, sign, floor, ceil, round, integer_pow, square, reciprocal, sqrt, rsqrt, cbrt, exp, expm1, log, log1p, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, erf, erfc, erf_inv, logistic, atan2, pow, bitwise_not, bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right_logical, shift_right_arithmetic, is_finite, eq, ne, lt, le, gt, ge, select, select_n, stop_gradient, optimization_barrier, slice, slice_in_dim, index_in_dim, split, dynamic_slice, dynamic_update_slice, dynamic_slice_in_dim, dynamic_index_in_dim, dynamic_update_slice_in_dim, dynamic_update_index_in_dim, sort, sort_key_val, reduce_sum, reduce_prod, reduce_max, reduce_min, reduce_and, reduce_or, argmax, argmin, GatherDimensionNumbers, GatherScatterMode, Precision, RoundingMethod, ScatterDimensionNumbers, bitcast_convert_type, convert_element_type, conj, real, imag, make_complex as complex, full, full_like, iota, broadcasted_iota, cumsum, cumprod, gather, scatter, scatter_add, scatter_mul, scatter_min, scatter_max, concatenate, pad, broadcast, broadcast_in_dim, reshape, expand_dims, squeeze, transpose, rev, dot, dot_general
from jax._src.types.shapes import broadcast_shapes
from jax._src.base.source import publish as _publish


_publish(globals())
