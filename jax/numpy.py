"""NumPy's functions, on arrays that can be differentiated, vectorized and compiled."""

from numpy import complexfloating, dtype, e, floating, generic, inexact, inf, integer, nan, newaxis, number, pi, signedinteger, unsignedinteger
from jax._src.core.values import Array as ndarray
from jax._src.numpy import methods as _methods
from jax._src.numpy.creation import array, asarray, astype, copy, full, zeros, ones, empty, full_like, zeros_like, ones_like, empty_like, arange, linspace, eye, identity, tri, tril, triu, diag
from jax._src.numpy.indexing import take, take_along_axis
from jax._src.numpy.manipulation import shape, ndim, size, reshape, ravel, transpose, swapaxes, matrix_transpose, moveaxis, expand_dims, squeeze, broadcast_to, broadcast_arrays, concatenate, stack, vstack, hstack, unstack, split, flip, roll, tile, repeat, pad, diagonal
from jax._src.numpy.products import dot, matmul, tensordot, vdot, outer, trace, einsum
from jax._src.numpy.reductions import sum, prod, max, min, all, any, mean, var, std, argmax, argmin, cumsum, cumprod, allclose, array_equal
from jax._src.numpy.scalar_types import bfloat16, bool_, complex128, complex64, float16, float32, float64, float8_e4m3fn, float8_e5m2, int16, int32, int4, int64, int8, uint16, uint32, uint4, uint64, uint8
from jax._src.numpy.sorting import argsort, sort
from jax._src.numpy.ufuncs import where, sqrt, cbrt, exp, expm1, log, log1p, sin, cos, tan, arcsin, arccos, arctan, sinh, cosh, tanh, arcsinh, arccosh, arctanh, reciprocal, log2, log10, exp2, negative, positive, absolute, sign, square, floor, ceil, round, real, imag, conjugate, isnan, isinf, isfinite, add, subtract, multiply, true_divide, divmod, floor_divide, remainder, power, maximum, minimum, clip, arctan2, logaddexp, equal, not_equal, less, less_equal, greater, greater_equal, bitwise_and, bitwise_or, bitwise_xor, invert, left_shift, right_shift, logical_and, logical_or, logical_xor, logical_not, isclose
from jax._src.types.dtypes import finfo, iinfo, issubdtype
from jax._src.types.promotion import promote_types, result_type
from jax._src.types.shapes import broadcast_shapes
from jax._src.base.source import publish as _publish

abs, amax, amin, around, bitwise_not, bool = absolute, max, min, round, invert, bool_
acos, acosh, asin, asinh = arccos, arccosh, arcsin, arcsinh
atan, atan2, atanh = arctan, arctan2, arctanh
concat, conj, divide, mod, pow = concatenate, conjugate, true_divide, remainder, power

_publish(globals())
