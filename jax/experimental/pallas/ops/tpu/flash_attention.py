"""Blocked attention for TPUs. Each name raises on use."""

from jax._src.pallas.accelerators import declare_absent as _declare_absent

_declare_absent(globals(), "BlockSizes SegmentIds flash_attention")
