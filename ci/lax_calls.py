"""Calls of jax.lax and of the libraries on it, for compare_sharded_types.py, as source text."""

from __future__ import annotations

OPERANDS = {
    "x": ((6, 12), "float32"),
    "y": ((6, 12), "float32"),
    "z": ((6, 12), "complex64"),
    "i": ((6, 12), "int32"),
    "j": ((6, 12), "int32"),
    "m": ((6, 12), "bool"),
    "w": ((12, 18), "float32"),
    "a": ((6, 12, 12), "float32"),
    "b": ((6, 12, 18), "float32"),
    "kernel": ((18, 12, 3), "float32"),
    "rows": ((6,), "int32"),
    "start": ((), "int32"),
}

_BY_ARGUMENTS = {
    "x": """abs acos acosh acospi asin asinh asinpi atan atanh atanpi bessel_i0e bessel_i1e cbrt
        ceil cos cosh cospi digamma erf erf_inv erfc exp exp2 exp2m1 expm1 floor is_finite lgamma
        log log1p log2 log2p1 logistic neg one_minus_square optimization_barrier reciprocal round
        rsqrt sign sin sinh sinpi sort sqrt square stop_gradient tan tanh tanpi unstack""",
    "x, y": """add atan2 atan2pi broadcast_like complex div eq ge gt igamma igamma_grad_a igammac le
        lt max min mul ne nextafter polygamma pow random_gamma_grad rem sort_key_val sub zeta""",
    "x, y, x": "betainc clamp fma fmuladd",
    "z": "conj imag real",
    "i": "bitwise_not clz population_count",
    "i, j": """bitwise_and bitwise_or bitwise_xor mulhi shift_left shift_right_arithmetic
        shift_right_logical""",
    "x, 0": "cumlogsumexp cummax cummin cumprod cumsum full_like",
    "x, 2": "approx_max_k approx_min_k index_in_dim integer_pow top_k",
    "x, (0,)": "expand_dims reduce_max reduce_min reduce_prod reduce_sum rev",
    "m, (0,)": "reduce_and reduce_or reduce_xor",
    "x, 0, 'int32'": "argmax argmin",
    "m, x, y": "select select_n",
    "a": """linalg.cholesky linalg.eig linalg.eigh linalg.hessenberg linalg.lu linalg.qr
        linalg.schur linalg.svd linalg.tridiagonal""",
    "a, rows[:, None], x, lax.ScatterDimensionNumbers((1,), (0, 1), (0,))": """scatter scatter_add
        scatter_max scatter_min scatter_mul scatter_sub""",
}
_LAX = """
    associative_scan(lax.add, x); batch_matmul(a, b); bitcast_convert_type(x, 'int32')
    bitcast_convert_type(x, 'int8'); broadcast(x, (6,)); broadcast_in_dim(x, (6, 6, 12), (0, 2))
    broadcast_to_rank(x, 3); collapse(a, 0, 2); collapse(a, 1); concatenate([x, y], 0)
    cond(start > 0, lambda: x, lambda: y); switch(start, [lambda: x, lambda: y])
    conv(a, kernel, (1,), 'SAME'); conv(a, kernel, (2,), 'VALID')
    conv_general_dilated(a, kernel, (1,), [(1, 1)], rhs_dilation=(1,))
    conv_general_dilated_patches(a, (3,), (1,), 'SAME')
    conv_transpose(a, kernel, (2,), 'SAME', dimension_numbers=('NCH', 'OIH', 'NCH'))
    conv_with_general_padding(a, kernel, (1,), [(1, 1)], None, None)
    convert_element_type(x, 'bfloat16'); dot(x, w); dot_general(x, y, (((), ()), ((0,), (0,))))
    dot_general(a, b, (((1,), (1,)), ((0,), (0,)))); dot_general(x, y, (((1,), (1,)), ((), ())))
    dynamic_index_in_dim(x, start); dynamic_slice(x, (start, 0), (4, 12))
    dynamic_slice_in_dim(x, start, 6, 1); dynamic_update_index_in_dim(a, x, start, 1)
    dynamic_update_slice(x, y[:2], (start, 0)); dynamic_update_slice_in_dim(b, a, start, 2)
    fft(z, 'fft', (12,)); fft(x, 'rfft', (12,)); fori_loop(0, 3, lambda _, c: c + y, x)
    gather(x, rows[:, None], lax.GatherDimensionNumbers((1,), (0,), (0,)), (1, 12))
    gather(x, rows[:, None], lax.GatherDimensionNumbers((), (1,), (1,), (0,), (0,)), (1, 1))
    index_take(x, (rows,), (0,)); map(lax.sin, a); map(lax.sin, a, batch_size=2)
    pad(x, 0.0, [(1, 1, 0), (0, 0, 0)]); pad(x, 0.0, [(0, 0, 0), (2, 2, 1)])
    ragged_dot(x, b, rows); reduce(x, 0.0, lambda p, q: p + 2 * q, (0,)); reduce_precision(x, 5, 10)
    reduce_window(x, 0.0, lax.add, (1, 2), (1, 2), 'VALID')
    reduce_window(x, -np.inf, lax.max, (3, 1), (1, 1), 'SAME')
    reshape(x, (72,)); reshape(x, (6, 3, 4)); reshape(x, (2, 3, 12)); reshape(x, (12, 6), (1, 0))
    reshape(x, (1, 6, 1, 12)); reshape(a, (72, 12)); reshape(a, (6, 144))
    scan(lambda c, r: (c + r, c), y[0], x); slice(x, (0, 3), (4, 9)); slice_in_dim(x, 0, 12, 2, 1)
    sort((x, y), 0); split(x, (2, 4)); squeeze(x[:, None], (1,)); stack([x, y], 1); tile(x, (2, 2))
    transpose(a, (2, 0, 1)); while_loop(lambda c: c.sum() > 0, lambda c: c - y, x)
    linalg.triangular_solve(a, b, left_side=True); linalg.householder_product(a, x)
"""
_LIBRARIES = """
    nn.softmax(x); nn.log_softmax(x, 0); nn.logsumexp(x, 1); nn.gelu(x); nn.relu(x); nn.glu(x)
    nn.standardize(x); nn.one_hot(i, 6); nn.dot_product_attention(*[a[:, :, None]] * 3)
    random.categorical(random.key(0), x); random.bernoulli(random.key(0), x)
    random.permutation(random.key(0), x, 1); random.gamma(random.key(0), x)
    random.uniform(random.key(0), x.shape, minval=x); random.randint(random.key(0), (6, 12), i, j)
    random.normal(random.key(start), (6, 12)); random.split(random.fold_in(random.key(0), start))
    jnp.linalg.solve(a, b); jnp.linalg.inv(a); jnp.linalg.det(a); jnp.linalg.slogdet(a)
    jnp.linalg.cholesky(a); jnp.linalg.eigh(a); jnp.linalg.svd(b); jnp.linalg.qr(a)
    jnp.linalg.norm(x, axis=1); jnp.linalg.pinv(a); jnp.fft.fft(x); jnp.fft.irfft(z)
    image.resize(x, (6, 24), 'linear'); ops.segment_sum(x, rows, 6); scipy.special.expit(x)
    jnp.take_along_axis(x, i, 1); jnp.take(x, rows, 0); jnp.where(m, x, 0); jnp.tril(a)
    jnp.einsum('bij,bjk->bik', a, b); jnp.einsum('bi,ik->kb', x, w)
"""


def _each(prefix: str, lines: str) -> list[str]:
    return [prefix + call.strip() for call in lines.strip().replace("\n", ";").split(";")]


CALLS = [
    *(f"lax.{f}({arguments})" for arguments, names in _BY_ARGUMENTS.items() for f in names.split()),
    *_each("lax.", _LAX),
    *_each("", _LIBRARIES),
]
