"""What kernels for TPUs import. Memory spaces and hints work, and the rest raises on use."""

from jax._src.pallas.accelerators import (
    GridDimensionSemantics,
    Hints as CompilerParams,
    Hints as InterpretParams,
    TpuMemorySpace as MemorySpace,
    declare_absent as _declare_absent,
)
from jax._src.pallas.specs import PrefetchScalarGridSpec

VMEM, VMEM_SHARED, SMEM, CMEM, SEMAPHORE, HBM = MemorySpace
PARALLEL, CORE_PARALLEL, SUBCORE_PARALLEL, ARBITRARY = GridDimensionSemantics

_declare_absent(
    globals(),
    """ACC BufferType BufferedRef ChipVersion CoreType LoweringException PipelineStep
    SemaphoreType SideEffectType TensorCoreMesh Tiling TpuInfo annotate async_copy
    async_remote_copy bitcast conv core_barrier dma_semaphore einshape emit_pipeline
    emit_pipeline_with_allocations emit_pipeline_with_async_prefetch force_tpu_interpret_mode
    get_barrier_semaphore get_tpu_info get_tpu_info_for_chip has_memory_space is_tpu_device
    join_bits load make_async_copy make_async_remote_copy matmul_acc_lhs matmul_lhs_fifo
    matmul_pop matmul_pop_fifo matmul_push_rhs pack_elementwise pack_fp6 prng_random_bits
    prng_seed reciprocal request_p_state reset_tpu_interpret_mode_state roll run_on_first_core
    sample_block set_tpu_interpret_mode split_bits stateful_bernoulli stateful_bits
    stateful_normal stateful_uniform stochastic_round store sync_copy to_pallas_key touch
    trace_value unpack_elementwise unpack_fp6 with_memory_space_constraint""",
)
