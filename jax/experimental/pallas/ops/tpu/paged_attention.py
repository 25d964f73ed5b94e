"""Attention over a paged cache for TPUs. Each name raises on use."""

from jax._src.pallas.accelerators import declare_absent as _declare_absent

_declare_absent(globals(), "paged_attention")
