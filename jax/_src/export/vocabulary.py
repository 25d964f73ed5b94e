"""The names that a stored program may use. They are part of the format: add, but never change.

If a primitive, parameter or field is renamed in the source, translation.py keeps the old name.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
import re
from collections.abc import Iterator
from typing import Any

from jax._src.core.primitive import REGISTRY, Primitive
from jax._src.ops.special.formula import Formula

_BY_PARAMETERS = {
    "": """abs acospi add and angle_slope asinpi atan2 atan2pi atanpi bessel_i0e bessel_i1e ceil
        cholesky clamp clz complex cospi det digamma div dynamic_update_slice eq exp2m1 expm
        expm_frechet floor fma fmuladd ge geqp3 geqrf gt hessenberg householder_product igamma
        igamma_grad_a igammac imag is_finite le lgamma log10 log2p1 lt lu max min mul mulhi ne neg
        narrow nextafter not one_minus_square optimization_barrier or order_statistics polygamma
        population_count pow real regularized_incomplete_beta rem reorder_schur schur_sylvester
        sech_squared select_n shift_left shift_right_arithmetic shift_right_logical sign sinpi
        slogdet slogdet_by_qr stage stop_gradient sub tanpi to_physical xor zeta""",
    "accuracy": """acos acosh asin asinh atan atanh cbrt cos cosh erf erf_inv erfc exp exp2 expm1
        log log1p log2 logistic rsqrt sin sinh sqrt tan tanh""",
    "absorbing": "absorbing_div absorbing_mul",
    "algorithm dtype shape": "rng_bit_generator",
    "axes": """pvary reduce_and reduce_max reduce_min reduce_or reduce_prod reduce_sum
        reduce_xor""",
    "axes mesh to": "pcast",
    "axes index_dtype": "argmax argmin",
    "axis k": "top_k",
    "axis reverse": "cumlogsumexp cummax cummin cumprod cumsum",
    "axis sizes": "split",
    "base_dilation padding window_dilation window_dimensions window_strides": """reduce_window_max
        reduce_window_min reduce_window_sum""",
    """batch_group_count dimension_numbers feature_group_count lhs_dilation padding precision
        preferred_element_type rhs_dilation window_strides""": "conv_general_dilated",
    "body_jaxpr cond_jaxpr": "while",
    "branches platforms": "cond",
    "broadcast_dimensions shape": "broadcast_in_dim",
    "compute_uv full_matrices iterates": "svd",
    "concat_dimension split_dimension team": "all_to_all",
    "dim dtype weak_type": "dim_as_value",
    "dimension": "concatenate",
    "dimension dtype shape": "iota",
    "dimension invariant team": "all_gather",
    "dimension num_keys": "sort",
    "dimension team": "reduce_scatter",
    "dimension_numbers precision preferred_element_type": "dot_general",
    "dimension_numbers slice_sizes unique_indices": "gather",
    "dimension_numbers unique_indices": """scatter scatter-add scatter-max scatter-min scatter-mul
        scatter-sub""",
    "dimensions": "rev",
    "dimensions jaxpr": "reduce",
    "dtype": "from_physical",
    "exponent_bits mantissa_bits": "reduce_precision",
    "fft_lengths fft_type": "fft",
    "formula": "special_function",
    "full_matrices pivoting": "qr",
    "in_cuts jaxpr out_cuts region": "shard_map",
    "is_root": "triangular_function",
    "jaxpr length num_carry num_consts reverse unroll": "scan",
    "left right vector_derivatives": "eig",
    "left transpose": "ormqr",
    "left_side lower transpose_a unit_diagonal": "triangular_solve",
    "length": "threefry2x32 threefry_bits threefry_normal",
    "limit_indices start_indices strides": "slice",
    "log_space": "random_gamma",
    "lower": "tridiagonal",
    "lower symmetrize with_vectors": "eigh",
    "name": "name",
    "new_dtype": "bitcast_convert_type",
    "new_dtype weak_type": "convert_element_type",
    "new_sizes": "reshape",
    "padding_config": "pad",
    "perm team": "ppermute",
    "permutation": "transpose",
    "permutation_size": "lu_pivots_to_permutation",
    "perturb_singular": "tridiagonal_solve",
    "platforms": "platform_index",
    "prevent_mlir_dce": "dce_sink",
    "right": "searchsorted",
    "rounding_method": "round",
    "shape": "rng_uniform",
    "sharding": "sharding_constraint",
    "slice_sizes": "dynamic_slice",
    "team": "axis_index pmax pmin psum",
    "transposed": "factored_solve",
    "with_vectors": "eigh_tridiagonal schur",
    "y": "integer_pow",
}
PARAMETERS = {
    name: frozenset(parameters.split())
    for parameters, names in _BY_PARAMETERS.items()
    for name in names.split()
}
"""For each primitive, the parameters that it may have. Others are stored as what they expand to."""

STORED_NAMES = {"threefry_words": "threefry2x32"}
"""The primitives that the format knows by another name."""
_CURRENT_NAMES = {stored: name for name, stored in STORED_NAMES.items()}

_FLAGS = """compute_uv full_matrices invariant is_root iterates left left_side log_space lower
    perturb_singular pivoting prevent_mlir_dce reverse right symmetrize transpose
    transpose_a transposed unique_indices unit_diagonal vector_derivatives weak_type
    with_vectors"""
FLAGS = frozenset(_FLAGS.split())
"""The parameters that are true or false. Rules count results by them, and kernels trust that."""

_PRIMITIVE_HOMES = ("jax.lax.linalg", "jax.numpy.linalg", "jax.random", "jax.scipy.linalg")
_FORMULA_HOMES = ("ops.special", "scipy.special", "scipy.stats")

# Enumerations, which are stored by the name of a member, and records, by those of their fields.
CLASS_HOMES = {
    "AccuracyMode": "ops.transcendental",
    "AxisType": "types.meshes",
    "ConvDimensionNumbers": "ops.convolution",
    "DotAlgorithm": "ops.precision",
    "DotAlgorithmPreset": "ops.precision",
    "FftType": "fft.primitive",
    "GatherDimensionNumbers": "ops.indices",
    "Precision": "ops.precision",
    "RandomAlgorithm": "ops.rng",
    "Region": "parallel.manual",
    "RoundingMethod": "ops.rounding",
    "ScatterDimensionNumbers": "ops.indices",
    "Team": "ops.collectives",
    "Tolerance": "ops.transcendental",
    "Unconstrained": "types.partition_spec",
    "UnreducedKind": "types.partition_spec",
}


def _members(package: str) -> Iterator[Any]:
    root = importlib.import_module(f"jax._src.{package}")
    for module in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
        yield from list(vars(importlib.import_module(module.name)).values())


@functools.cache
def formulas_in(package: str) -> dict[str, Formula]:
    """Those of modules, and of the functions of distributions."""
    found = (vars(x).get("formula") if type(x) is type(_members) else x for x in _members(package))
    return {x.name: x for x in found if isinstance(x, Formula)}


def primitive_named(name: str) -> Primitive | None:
    """Loads only as much of the library as it takes to find it."""
    if name not in PARAMETERS:
        return None
    name = _CURRENT_NAMES.get(name, name)
    for home in _PRIMITIVE_HOMES:
        if name not in REGISTRY:
            importlib.import_module(home)
    return REGISTRY.get(name)


def stored_name(primitive: Primitive) -> str:
    return STORED_NAMES.get(primitive.name, primitive.name)


def formula_named(name: str) -> Formula | None:
    """A name that ends in `_d0` is that of a partial derivative, here by the first operand.

    One that ends in `_t3x01` is that of the third Taylor term, where the second operand varies.
    """
    if derivative := re.fullmatch(r"(.+)_d(\d+)", name):
        function = formula_named(derivative[1])
        return function and function.derivative(int(derivative[2]))
    if term := re.fullmatch(r"(.+)_t([1-9]\d*)x([01]+)", name):
        function, varying = formula_named(term[1]), tuple(digit == "1" for digit in term[3])
        return function and function.taylor_term(int(term[2]), varying)
    return next((home[name] for home in map(formulas_in, _FORMULA_HOMES) if name in home), None)


def class_named(name: str) -> Any:
    home = CLASS_HOMES.get(name)
    return home and getattr(importlib.import_module(f"jax._src.{home}"), name)
