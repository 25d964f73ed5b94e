"""SciPy's linear algebra."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.linalg.banded import solve_banded
from jax._src.scipy.linalg.exponential import expm, expm_frechet
from jax._src.scipy.linalg.factorizations import (
    cho_factor,
    cholesky,
    det,
    hessenberg,
    lu,
    lu_factor,
    polar,
    qr,
    qr_multiply,
    rsf2csf,
    schur,
    svd,
)
from jax._src.scipy.linalg.functions import solve_sylvester, sqrtm
from jax._src.scipy.linalg.logarithm import fractional_matrix_power, logm
from jax._src.scipy.linalg.lyapunov import solve_continuous_lyapunov, solve_discrete_lyapunov
from jax._src.scipy.linalg.parlett import funm
from jax._src.scipy.linalg.riccati import solve_continuous_are, solve_discrete_are
from jax._src.scipy.linalg.solves import cho_solve, inv, lu_solve, solve, solve_triangular
from jax._src.scipy.linalg.spectra import eigh, eigh_tridiagonal
from jax._src.scipy.linalg.structured import (
    block_diag,
    circulant,
    companion,
    convolution_matrix,
    dft,
    fiedler,
    fiedler_companion,
    hadamard,
    hankel,
    helmert,
    hilbert,
    invhilbert,
    invpascal,
    leslie,
    pascal,
    toeplitz,
)

_publish(globals())
