"""Kernels: functions of refs that run once for each point of a grid."""

from jax._src.base.source import publish as _publish
from jax._src.numpy.dynamic_slices import Slice, ds, ds as dslice
from jax._src.ops.creation import empty
from jax._src.options.config import (
    pallas_enable_debug_checks as enable_debug_checks,
    pallas_poison_buffers as enable_poison_buffers,
)
from jax._src.pallas.accelerators import declare_absent as _declare_absent
from jax._src.pallas.call import pallas_call
from jax._src.pallas.costs import CostEstimate, estimate_cost
from jax._src.pallas.language import (
    align_to,
    broadcast_to,
    cdiv,
    debug_check,
    debug_print,
    delay,
    empty_like,
    empty_ref_like,
    loop,
    multiple_of,
    next_power_of_2,
    num_programs,
    pad_ref,
    program_id,
    run_scoped,
    run_state,
    strides_from_shape,
    when,
    with_scoped,
)
from jax._src.pallas.primitive import pallas_call_p
from jax._src.pallas.specs import (
    ANY,
    BlockDim,
    Blocked,
    BlockSpec,
    BoundedSlice,
    Buffered,
    CompilerParams,
    Element,
    GridSpec,
    Indirect,
    MemoryRef,
    MemorySpace,
    RevisitMode,
    Squeezed,
    no_block_spec,
    squeezed,
)
from jax._src.types.memory import Space as _Space

HOST = _Space.Host

_declare_absent(
    globals(),
    """core_map DeviceIdType get_global kernel lower_as_mlir pallas_export_experimental select_ref
    semaphore semaphore_read semaphore_signal semaphore_wait""",
)
_publish(globals())
