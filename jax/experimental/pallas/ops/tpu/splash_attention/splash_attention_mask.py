"""Masks of sparse attention for TPUs. Each name raises on use."""

from jax._src.pallas.accelerators import declare_absent as _declare_absent

_declare_absent(
    globals(),
    """CausalMask ChunkedCausalMask FullMask LocalMask Mask MultiHeadMask NumpyMask
    make_causal_mask make_local_attention_mask make_random_mask""",
)
