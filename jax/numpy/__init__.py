"""NumPy's functions, on arrays that can be differentiated, vectorized and compiled."""

from numpy import (
    array_repr,
    array_str,
    can_cast,
    character,
    complexfloating,
    dtype,
    e,
    euler_gamma,
    flexible,
    floating,
    generic,
    get_printoptions,
    index_exp,
    inexact,
    inf,
    integer,
    iterable,
    nan,
    newaxis,
    number,
    object_,
    pi,
    printoptions,
    s_,
    set_printoptions,
    signedinteger,
    unsignedinteger,
)
from numpy.exceptions import ComplexWarning

from jax._src.arrays.dlpack import from_dlpack_as_numpy as from_dlpack
from jax._src.base.source import publish as _publish
from jax._src.base.submodules import on_first_use as _on_first_use
from jax._src.core.values import Array as ndarray  # noqa: N813
from jax._src.linalg.polynomials import poly, polyfit, roots
from jax._src.numpy import methods as _methods
from jax._src.numpy.array_api import (
    VERSION as _VERSION,
    NamespaceInfo as _NamespaceInfo,
    isdtype,
    isscalar,
    issubdtype,
)
from jax._src.numpy.bits import packbits, unpackbits
from jax._src.numpy.builtin_ufuncs import (
    add,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    logaddexp,
    logaddexp2,
    logical_and,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    multiply,
    negative,
    subtract,
)
from jax._src.numpy.choosing import choose, compress, extract, piecewise, select
from jax._src.numpy.covariance import corrcoef, cov
from jax._src.numpy.creation import (
    array,
    asarray,
    astype,
    copy,
    diag,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    identity,
    ones,
    ones_like,
    tri,
    tril,
    triu,
    zeros,
    zeros_like,
)
from jax._src.numpy.differences import diff, ediff1d, gradient, trapezoid, unwrap
from jax._src.numpy.editing import (
    delete,
    fill_diagonal,
    insert,
    place,
    put,
    put_along_axis,
    resize,
    trim_zeros,
)
from jax._src.numpy.grids import c_, indices, ix_, meshgrid, mgrid, ogrid, r_, vander
from jax._src.numpy.histograms import (
    bincount,
    histogram,
    histogram2d,
    histogram_bin_edges,
    histogramdd,
)
from jax._src.numpy.indexing import take, take_along_axis
from jax._src.numpy.interpolation import interp
from jax._src.numpy.loading import frombuffer, fromfile, fromiter, fromstring
from jax._src.numpy.manipulation import (
    broadcast_arrays,
    broadcast_to,
    concatenate,
    diagonal,
    expand_dims,
    flip,
    hstack,
    matrix_transpose,
    moveaxis,
    ndim,
    permute_dims,
    ravel,
    reshape,
    roll,
    shape,
    size,
    split,
    squeeze,
    stack,
    swapaxes,
    transpose,
    unstack,
    vstack,
)
from jax._src.numpy.padding import pad
from jax._src.numpy.polynomials import polyadd, polyder, polydiv, polyint, polymul, polysub, polyval
from jax._src.numpy.positions import (
    diag_indices,
    diag_indices_from,
    diagflat,
    mask_indices,
    ravel_multi_index,
    tril_indices,
    tril_indices_from,
    triu_indices,
    triu_indices_from,
    unravel_index,
)
from jax._src.numpy.products import (
    convolve,
    correlate,
    cross,
    dot,
    einsum,
    einsum_path,
    inner,
    kron,
    matmul,
    matvec,
    outer,
    tensordot,
    trace,
    vdot,
    vecdot,
    vecmat,
)
from jax._src.numpy.ranges import arange, geomspace, linspace, logspace
from jax._src.numpy.reductions import (
    all,
    allclose,
    any,
    argmax,
    argmin,
    array_equal,
    array_equiv,
    average,
    count_nonzero,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    max,
    mean,
    median,
    min,
    minmax,
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmedian,
    nanmin,
    nanpercentile,
    nanprod,
    nanquantile,
    nanstd,
    nansum,
    nanvar,
    percentile,
    prod,
    ptp,
    quantile,
    std,
    sum,
    var,
)
from jax._src.numpy.repeating import repeat, tile
from jax._src.numpy.rotating import fliplr, flipud, rollaxis, rot90
from jax._src.numpy.saving import load, save, savez
from jax._src.numpy.scalar_types import (
    bcomplex32,
    bfloat16,
    bool_,
    complex32,
    complex64,
    complex128,
    float4_e2m1fn,
    float6_e2m3fn,
    float6_e3m2fn,
    float8_e3m4,
    float8_e4m3,
    float8_e4m3b11fnuz,
    float8_e4m3fn,
    float8_e4m3fnuz,
    float8_e5m2,
    float8_e5m2fnuz,
    float8_e5m3fnu,
    float8_e8m0fnu,
    float16,
    float32,
    float64,
    int1,
    int2,
    int4,
    int8,
    int16,
    int32,
    int64,
    uint1,
    uint2,
    uint4,
    uint8,
    uint16,
    uint32,
    uint64,
)
from jax._src.numpy.searching import argwhere, digitize, flatnonzero, nonzero, searchsorted
from jax._src.numpy.sets import (
    intersect1d,
    isin,
    setdiff1d,
    setxor1d,
    union1d,
    unique,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from jax._src.numpy.sorting import (
    argpartition,
    argsort,
    lexsort,
    partition,
    sort,
    sort_complex,
    top_k,
)
from jax._src.numpy.stacking import (
    append,
    array_split,
    atleast_1d,
    atleast_2d,
    atleast_3d,
    block,
    column_stack,
    concat,
    dsplit,
    dstack,
    hsplit,
    vsplit,
)
from jax._src.numpy.ufunc_objects import frompyfunc, ufunc
from jax._src.numpy.ufuncs import (
    absolute,
    angle,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    bitwise_count,
    cbrt,
    ceil,
    clip,
    conjugate,
    copysign,
    cos,
    cosh,
    deg2rad,
    divmod,
    equal,
    exp,
    exp2,
    expm1,
    fabs,
    float_power,
    floor,
    floor_divide,
    fmax,
    fmin,
    fmod,
    frexp,
    gcd,
    greater,
    greater_equal,
    heaviside,
    hypot,
    i0,
    imag,
    invert,
    isclose,
    iscomplex,
    iscomplexobj,
    isfinite,
    isinf,
    isnan,
    isneginf,
    isposinf,
    isreal,
    isrealobj,
    lcm,
    ldexp,
    left_shift,
    less,
    less_equal,
    log,
    log1p,
    log2,
    log10,
    logical_not,
    modf,
    nan_to_num,
    nextafter,
    not_equal,
    positive,
    power,
    rad2deg,
    real,
    reciprocal,
    remainder,
    right_shift,
    rint,
    round,
    sign,
    signbit,
    sin,
    sinc,
    sinh,
    spacing,
    sqrt,
    square,
    tan,
    tanh,
    true_divide,
    trunc,
    where,
)
from jax._src.numpy.vectorizing import apply_along_axis, apply_over_axes, fromfunction, vectorize
from jax._src.numpy.windows import bartlett, blackman, hamming, hanning, kaiser
from jax._src.types.dtypes import finfo, iinfo
from jax._src.types.promotion import promote_types, result_type
from jax._src.types.shapes import broadcast_shapes

bool = bool_
int_, uint, float_, complex_ = int64, uint64, float64, complex128
single, double, csingle, cdouble = float32, float64, complex64, complex128

__array_api_version__, __array_namespace_info__ = _VERSION, _NamespaceInfo

abs, amax, amin, around, conj = absolute, max, min, round, conjugate
acos, acosh, asin, asinh = arccos, arccosh, arcsin, arcsinh
atan, atan2, atanh = arctan, arctan2, arctanh
bitwise_invert = bitwise_not = invert
bitwise_left_shift, bitwise_right_shift = left_shift, right_shift
degrees, radians = rad2deg, deg2rad
divide, mod, pow = true_divide, remainder, power

__getattr__ = _on_first_use(__name__)
_publish(globals())
