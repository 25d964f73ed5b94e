"""Passes that bring a graph into a form which XLA compiles rightly.

Most cure one of its faults, which docs/architecture.md lists. Others spell out in StableHLO what
the graph has a node of its own for.
"""

from __future__ import annotations

from jax._src.base.platforms import GPUS
from jax._src.graph.nodes import Region
from jax._src.transforms.lower import Lowering
from jax._src.xla.passes import (
    constants,
    functions,
    gpu_kernels,
    gpu_sums,
    indexing,
    partitioner,
    products,
    reductions,
)
from jax._src.xla.passes.rewriting import NodePass, Pass

_ALL, _CPU, _OTHERS, _GPUS = "all", "cpu", "others", "gpus"

# In their order, each with the platforms that it is for.
_PASSES: list[tuple[Pass, str]] = [
    (products.cut_long_products, _ALL),
    (products.multiply_without_scalars, _ALL),
    (gpu_kernels.multiply_narrow_factors, _GPUS),
    (gpu_kernels.sort_floats_by_radix, _GPUS),
    (products.crop_before_convolving, _CPU),
    (products.keep_features_apart, _CPU),
    (products.symmetrize_spectra, _ALL),
    (indexing.scatter_without_scalars, _ALL),
    (reductions.store_compared_extremes, _CPU),
    (reductions.all_reduce_as_integers, _ALL),
    (reductions.reduce_as_integers, _CPU),
    (gpu_sums.sum_in_one_pass, _GPUS),
    (reductions.sum_in_stages, _ALL),
    (partitioner.reduce_whole_axes, _ALL),
    (partitioner.accumulate_whole_axis, _ALL),
    (partitioner.pad_only_edges, _ALL),
    (partitioner.pad_by_itself, _CPU),
    (partitioner.pool_by_itself, _CPU),
    (partitioner.scatter_even_shares, _CPU),
    (partitioner.convolve_whole_images, _CPU),
    (reductions.accumulate_by_window, _ALL),
    (functions.keep_parts_of_waves, _ALL),
    (functions.use_accurate_formulas, _CPU),
    (functions.correct_log1p, _ALL),
    (functions.refine_cube_roots, _ALL),
    (functions.keep_nan_in_reduced_precision, _ALL),
    (functions.saturate_erf, _CPU),
    (functions.move_atan2_from_origin, _CPU),
    (constants.hide_from_simplifier, _OTHERS),
    (constants.hide_from_folder, _ALL),
    (functions.keep_known_nan, _CPU),
    (indexing.fill_empty_slices, _ALL),
    (indexing.clamp_starts, _ALL),
    (indexing.read_before_writing, _CPU),
]


def cure(out: Lowering, graph: Region) -> None:
    """Runs the passes for the platform of `out`, which built `graph`."""
    kinds = [_ALL, _CPU if out.platform == "cpu" else _OTHERS, *[_GPUS] * (out.platform in GPUS)]
    for run, kind in _PASSES:
        if kind in kinds and not (
            isinstance(run, NodePass) and run.operations.isdisjoint(out.used)
        ):
            run(out, graph)
