"""What kernels for a TPU's SparseCores import. Each name raises on use."""

from jax._src.pallas.accelerators import declare_absent as _declare_absent

_declare_absent(
    globals(),
    """Indices PackFormat ScalarSubcoreMesh SparseCorePushStreamWarning VectorSubcoreMesh
    addupdate addupdate_compressed addupdate_scatter all_reduce_ffs
    all_reduce_population_count bitcast cummax cumsum fetch_and_add get_sparse_core_info
    load_expanded load_gather pack parallel_loop scan_count slice_subcore_vmem_from_shared
    sort_key_val store_compressed store_scatter subcore_barrier unpack""",
)
