"""Sparse arrays, whose time and memory follow the entries that they store."""

from jax._src.base.source import publish as _publish
from jax._src.base.submodules import on_first_use as _on_first_use
from jax._src.sparse.bcoo import (
    bcoo_broadcast_in_dim,
    bcoo_concatenate,
    bcoo_conv_general_dilated,
    bcoo_dot_general,
    bcoo_dot_general_sampled,
    bcoo_dynamic_slice,
    bcoo_extract,
    bcoo_fromdense,
    bcoo_gather,
    bcoo_multiply_dense,
    bcoo_multiply_sparse,
    bcoo_reduce_sum,
    bcoo_reshape,
    bcoo_rev,
    bcoo_slice,
    bcoo_sort_indices,
    bcoo_squeeze,
    bcoo_sum_duplicates,
    bcoo_todense,
    bcoo_transpose,
    bcoo_update_layout,
)
from jax._src.sparse.creation import empty, eye, random_bcoo
from jax._src.sparse.differentiation import grad, jacfwd, jacrev, value_and_grad
from jax._src.sparse.formats import (
    BCOO,
    BCSR,
    COO,
    CSC,
    CSR,
    CuSparseEfficiencyWarning,
    JAXSparse,
    SparseEfficiencyError,
    SparseEfficiencyWarning,
)
from jax._src.sparse.jacobians.interface import (
    hessian_sparsity,
    jacobian_sparsity,
    sparse_hessian,
    sparse_jacobian,
    value_and_sparse_jacobian,
)
from jax._src.sparse.matrices import (
    bcsr_broadcast_in_dim,
    bcsr_concatenate,
    bcsr_dot_general,
    bcsr_extract,
    bcsr_fromdense,
    bcsr_sum_duplicates,
    bcsr_todense,
    coo_fromdense,
    coo_matmat,
    coo_matvec,
    coo_todense,
    csr_fromdense,
    csr_matmat,
    csr_matvec,
    csr_todense,
)
from jax._src.sparse.transform import SparseTracer, sparsify, todense

jacobian = jacrev
__getattr__ = _on_first_use(__name__)
_publish(globals())
