"""Products, contractions and convolutions."""

# ruff: noqa: F401

from jax._src.numpy.products.convolution import convolve, correlate
from jax._src.numpy.products.einsum import einsum, einsum_path
from jax._src.numpy.products.matrices import (
    cross,
    dot,
    inner,
    kron,
    matmul,
    matvec,
    outer,
    tensordot,
    trace,
    vdot,
    vecdot,
    vecmat,
)
