"""First-order primitives, by family.

Rules are written in terms of each other, so a file calls its siblings as `ops.add`, when it runs.
"""

from jax._src.ops.alignment import align, align_for_broadcasting, batched_at, laid_out
from jax._src.ops.arithmetic import (
    abs,
    add,
    clamp,
    div,
    integer_pow,
    max,
    min,
    mul,
    neg,
    one_minus_square,
    reciprocal,
    rem,
    sign,
    square,
    sub,
)
from jax._src.ops.barriers import optimization_barrier, stop_gradient
from jax._src.ops.bits import (
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    clz,
    population_count,
    shift_left,
    shift_right_arithmetic,
    shift_right_logical,
)
from jax._src.ops.block_products import (
    RaggedDotDimensionNumbers,
    ragged_dot,
    ragged_dot_general,
    scaled_dot,
)
from jax._src.ops.complex_parts import conj, imag, make_complex, real, real_part
from jax._src.ops.concatenate_pad import concatenate, dilated, pad
from jax._src.ops.conversion import (
    bitcast_convert_type,
    convert,
    convert_element_type,
    convert_like,
    dtype_of,
    from_physical,
    reinterpret,
    to_physical,
)
from jax._src.ops.convolution import (
    ConvDimensionNumbers,
    ConvGeneralDilatedDimensionNumbers,
    conv_dimension_numbers,
    conv_general_dilated,
    conv_general_dilated_p,
    conv_general_permutations,
)
from jax._src.ops.convolution_forms import (
    conv,
    conv_general_dilated_local,
    conv_general_dilated_patches,
    conv_general_shape_tuple,
    conv_shape_tuple,
    conv_transpose,
    conv_transpose_shape_tuple,
    conv_with_general_padding,
)
from jax._src.ops.creation import (
    broadcasted_iota,
    constant,
    empty,
    filled,
    full,
    full_like,
    iota,
    materialize,
    shape_as_value,
)
from jax._src.ops.cumulative import cumlogsumexp, cummax, cummin, cumprod, cumsum, shifted
from jax._src.ops.dimension_values import dim_as_value_p
from jax._src.ops.dynamic_slicing import (
    dynamic_index_in_dim,
    dynamic_slice,
    dynamic_slice_in_dim,
    dynamic_slice_p,
    dynamic_update_index_in_dim,
    dynamic_update_slice,
    dynamic_update_slice_in_dim,
)
from jax._src.ops.fused import fma, fmuladd, mulhi, polynomial
from jax._src.ops.gathering import fill_for, gather, gather_along, gather_p, index_take
from jax._src.ops.indices import (
    GatherDimensionNumbers,
    GatherScatterMode,
    ScatterDimensionNumbers,
    as_index,
    reaching,
    wrap_negative,
)
from jax._src.ops.layout import (
    broadcast,
    broadcast_in_dim,
    broadcast_like,
    broadcast_to,
    broadcast_to_rank,
    collapse,
    expand_dims,
    move_axis,
    reshape,
    rev,
    transpose,
    transpose_p,
    unbroadcast,
)
from jax._src.ops.logic import (
    eq,
    ge,
    gt,
    is_finite,
    le,
    lt,
    ne,
    select,
    select_n,
    zero_unless,
)
from jax._src.ops.manual_types import conform_along_manual_axes, relabelled, vary
from jax._src.ops.precision import DotAlgorithm, DotAlgorithmPreset, Precision, PrecisionLike
from jax._src.ops.products import (
    DotDimensionNumbers,
    batch_matmul,
    dot,
    dot_general,
    dot_general_p,
    roles,
)
from jax._src.ops.reduction import (
    argmax,
    argmin,
    reduce_and,
    reduce_max,
    reduce_min,
    reduce_or,
    reduce_prod,
    reduce_sum,
    reduce_xor,
    total,
)
from jax._src.ops.ref_access import detached, read_ref, write_ref
from jax._src.ops.rounding import RoundingMethod, ceil, floor, nextafter, reduce_precision, round
from jax._src.ops.scattering import (
    scatter,
    scatter_add,
    scatter_max,
    scatter_min,
    scatter_mul,
    scatter_sub,
)
from jax._src.ops.sharding_constraint import (
    conform,
    constrained,
    cut_alike,
    cut_as,
    empty_like,
    in_memory,
    moved,
    placed,
    placed_like,
    placed_sum,
)
from jax._src.ops.sinpi_cospi import acospi, asinpi, atan2pi, atanpi, cospi, sinpi, tanpi
from jax._src.ops.slicing import index_in_dim, slice, slice_in_dim, split
from jax._src.ops.sliding import padtype_to_pads, reduce_window_shape_tuple
from jax._src.ops.sorting import approx_max_k, approx_min_k, sort, sort_key_val, top_k
from jax._src.ops.stacking import squeeze, stack, tile, unstack
from jax._src.ops.threefry import threefry2x32, threefry_p
from jax._src.ops.transcendental import (
    AccuracyMode,
    Tolerance,
    cbrt,
    erf,
    erf_inv,
    erfc,
    exp,
    exp2,
    exp2m1,
    expm1,
    log,
    log1p,
    log2,
    log2p1,
    logistic,
    pow,
    rsqrt,
    sqrt,
)
from jax._src.ops.trigonometric import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    sech_squared,
    sin,
    sinh,
    tan,
    tanh,
)
