"""Sparse attention for TPUs. Each name raises on use."""

from jax._src.pallas.accelerators import declare_absent as _declare_absent

_declare_absent(
    globals(),
    """BlockSizes CausalMask ChunkedCausalMask FullMask LocalMask Mask MultiHeadMask NumpyMask
    QKVLayout SegmentIds SplashAttentionKernel make_causal_mask make_local_attention_mask
    make_random_mask make_splash_mha make_splash_mha_single_device make_splash_mqa
    make_splash_mqa_single_device""",
)
