"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.absent import (
    fused_attention as _normalize_layout,
    fused_attention as check_compute_capability,
    fused_attention as check_cudnn_version,
    fused_attention as check_is_flash_attention,
    fused_attention as check_layout,
)
