"""What kernels for Triton import. All works on any device, but for what names a GPU."""

from jax._src.base.source import publish as _publish
from jax._src.pallas.accelerators import Hints as CompilerParams, declare_absent as _declare_absent
from jax._src.pallas.accesses import (
    atomic_add,
    atomic_and,
    atomic_cas,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_xchg,
    atomic_xor,
    load,
    store,
)
from jax._src.pallas.triton import approx_tanh, debug_barrier, dot, max_contiguous

_declare_absent(
    globals(),
    """CUSTOM_CALL_TARGET_NAME GpuInfo GpuVersion elementwise_inline_asm get_gpu_info
    get_gpu_info_from_version is_gpu_device""",
)
_publish(globals())
