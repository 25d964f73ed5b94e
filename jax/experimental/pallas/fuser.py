"""Fusion into the kernels of accelerators. Each name raises on use."""

from jax._src.pallas.accelerators import declare_absent as _declare_absent

_declare_absent(
    globals(),
    """BlockIndexTransform Fusion block_spec_with_prefetch custom_fusion evaluate
    filter_no_block_specs fuse fusible get_fusion_values get_stateful_input_fusion_values
    get_stateful_output_fusion_values make_scalar_prefetch_handler pull_block_spec
    push_block_spec push_pull_block_spec""",
)
