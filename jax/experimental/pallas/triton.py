"""What kernels for Triton import."""

from jax._src.pallas.accelerators import Hints as CompilerParams, declare_absent as _declare_absent

_declare_absent(
    globals(),
    """CUSTOM_CALL_TARGET_NAME GpuInfo GpuVersion approx_tanh atomic_add atomic_and atomic_cas
    atomic_max atomic_min atomic_or atomic_xchg atomic_xor debug_barrier dot
    elementwise_inline_asm get_gpu_info get_gpu_info_from_version is_gpu_device load
    max_contiguous store""",
)
