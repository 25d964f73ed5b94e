"""Factorizations and solves, on the matrices in the last two axes of an array."""

from jax._src.base.source import publish as _publish
from jax._src.compat.primitives import primitive_called as __getattr__
from jax._src.linalg.cholesky import cholesky, cholesky_p, cholesky_update, symmetric_product
from jax._src.linalg.eig import EigImplementation, eig, eig_p
from jax._src.linalg.eigh import EighImplementation, eigh, eigh_p
from jax._src.linalg.lu import lu, lu_p, lu_pivots_to_permutation, lu_pivots_to_permutation_p
from jax._src.linalg.polar import qdwh
from jax._src.linalg.qr import householder_product, householder_product_p, ormqr, ormqr_p, qr, qr_p
from jax._src.linalg.schur import (
    hessenberg,
    hessenberg_p,
    schur,
    schur_p,
    tridiagonal,
    tridiagonal_p,
)
from jax._src.linalg.svd import SvdAlgorithm, svd, svd_p
from jax._src.linalg.triangular import (
    triangular_solve,
    triangular_solve_p,
    tridiagonal_solve,
    tridiagonal_solve_p,
)

_publish(globals())
