"""Linear algebra and the FFT. Results that are free in sign or phase are made unique."""

import functools

import jax.numpy as jnp
from jax import lax
from jax._src.linalg import eigh, qr
from jax._src.scipy.linalg import exponential, functions, parlett
from jax.lax import linalg
from tests.samples import add, index

BOTH = ["float32", "complex64"]


def dominant(a):
    return a + 8 * jnp.eye(*a.shape[-2:], dtype=a.dtype)


def spread(a):
    """A matrix whose eigenvalues and singular values are real and far apart."""
    return 0.2 * a + jnp.eye(*a.shape[-2:], dtype=a.dtype) * jnp.arange(1.0, a.shape[-1] + 1)


def hermitian_spectrum(a, **options):
    vectors, values = linalg.eigh(spread(a), **options)
    return values, vectors * vectors[:1].conj()


def singular_triples(a):
    u, s, vh = linalg.svd(spread(a), full_matrices=False)
    return s, u * u[:1].conj(), vh * u[:1].T


def general_spectrum(a):
    return linalg.eig(spread(a), enable_eigvec_derivs=True)


def tridiagonal_spectrum(middle, beside):
    return eigh.eigh_tridiagonal_p.bind(middle + 5 * jnp.arange(4.0), beside, with_vectors=True)


# Orders up to 4 are unrolled when compiled, up to 12 run on loops, and the rest on LAPACK.
for n in (3, 13):
    add(
        "cholesky",
        lambda a: linalg.cholesky(dominant(a / 2), symmetrize_input=False),
        [(n, n)],
        BOTH,
    )
    add("factored_solve", lambda a, b: jnp.linalg.solve(dominant(a), b), [(n, n), (n, 2)], BOTH)
for n in (2, 3):
    add("det", jnp.linalg.det, [(n, n)], BOTH)
add("slogdet", jnp.linalg.slogdet, [(3, 3)], BOTH)
add("slogdet_by_qr", functools.partial(jnp.linalg.slogdet, method="qr"), [(3, 3)], ["complex64"])
for shape in [(3, 3), (5, 3), (2, 4)]:
    add("lu", linalg.lu, [shape], BOTH)
for a_shape, b_shape, options in [
    ((2, 3, 3), (2, 3, 2), {"left_side": True, "lower": True, "transpose_a": True}),
    ((13, 13), (2, 13), {"conjugate_a": True}),
    ((3, 3), (3,), {"unit_diagonal": True}),
]:
    add(
        "triangular_solve",
        lambda a, b, options=options: linalg.triangular_solve(dominant(a), b, **options),
        [a_shape, b_shape],
        BOTH,
    )
add(
    "lu_pivots_to_permutation",
    lambda pivots: linalg.lu_pivots_to_permutation(pivots, 5),
    [index(3, 2, 4)],
    ["int32"],
    differentiable=False,
)
add(
    "tridiagonal_solve",
    lambda below, middle, above, b: linalg.tridiagonal_solve(below, middle + 6, above, b),
    [(4,), (4,), (4,), (4, 2)],
    BOTH,
)
add("qr", linalg.qr, [(5, 3)], BOTH)
add("qr", functools.partial(linalg.qr, pivoting=True), [(3, 4)], BOTH)
add("geqrf", qr.geqrf_p.bind, [(4, 3)], ["complex64"])
add("geqp3", qr.geqp3_p.bind, [(3, 4)], ["float32"])
add("householder_product", linalg.householder_product, [(4, 3), (2,)], BOTH, low=-1, high=1)
add(
    "ormqr",
    functools.partial(linalg.ormqr, left=False),
    [(4, 3), (3,), (2, 4)],
    ["complex64"],
    low=-1,
    high=1,
)
add("hessenberg", linalg.hessenberg, [(4, 4)], ["float32"])
add("tridiagonal", functools.partial(linalg.tridiagonal, lower=False), [(3, 3)], ["complex64"])
add("eigh", hermitian_spectrum, [(3, 3)], BOTH)
add(
    "eigh",
    functools.partial(hermitian_spectrum, lower=False, symmetrize_input=False),
    [(3, 3)],
    BOTH,
)
add("eigh_tridiagonal", tridiagonal_spectrum, [(4,), (3,)], ["float32"])
for shape in [(4, 3), (2, 3)]:
    add("svd", singular_triples, [shape], BOTH)
add("eig", general_spectrum, [(3, 3)], BOTH)
add("schur", linalg.schur, [(3, 3)], BOTH, differentiable=False)
add(
    "reorder_schur",
    functools.partial(linalg.schur, sort_eig_vals=True, select_callable=lambda z: z.real < 0),
    [(4, 4)],
    BOTH,
    differentiable=False,
)
add("expm", exponential.expm, [(3, 3)], BOTH)
add(
    "expm_frechet",
    functools.partial(exponential.expm_frechet, compute_expm=False),
    [(2, 2), (2, 2)],
    ["float32"],
)
add(
    "schur_sylvester",
    lambda r, s, c: functions.schur_sylvester_p.bind(jnp.triu(dominant(r)), jnp.triu(s), c),
    [(3, 3), (2, 2), (3, 2)],
    ["complex64"],
    differentiable=False,
)
add(
    "triangular_function",
    lambda a: parlett.funm(spread(a), jnp.sin),
    [(3, 3)],
    BOTH,
    differentiable=False,
)
add(
    "check_funm_error",
    lambda errors: parlett.check_funm_error_p.bind(errors, limit=1e9),
    [(2,)],
    ["float32"],
    differentiable=False,
)

for kind, lengths, shape, dtype in [
    ("FFT", (5,), (2, 5), "complex64"),
    ("IFFT", (2, 3), (2, 3), "complex64"),
    ("RFFT", (3, 4), (3, 4), "float32"),
    ("RFFT", (5,), (5,), "float32"),
    ("IRFFT", (3, 4), (3, 3), "complex64"),
    ("IRFFT", (5,), (2, 3), "complex64"),
]:
    add("fft", functools.partial(lax.fft, fft_type=kind, fft_lengths=lengths), [shape], [dtype])
