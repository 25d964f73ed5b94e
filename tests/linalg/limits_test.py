"""Sizes past 32 bits, failures, bad input, and processes and threads."""

import concurrent.futures

import numpy as np
import pytest
from _javelin import kernels

import jax
import jax.numpy as jnp
import jax.scipy.fft
import jax.scipy.linalg as scipy_linalg
from jax._src.host import cpu_kernels
from jax._src.types.array_type import ArrayType
from jax.lax import linalg
from tests.linalg.support import assert_near, normal, positive_definite
from tests.support import run_python


def workspace_bytes(primitive, shape, dtype, **params):
    """What the kernel would allocate. None of these arrays has any memory."""
    results = primitive.infer(ArrayType(shape, np.dtype(dtype)), **params)
    arrays = [np.broadcast_to(np.zeros((), x.dtype), x.shape) for x in results]
    cpu_kernels.locate_blas()
    operand = np.broadcast_to(np.zeros((), dtype), shape)
    options = primitive.native_kernel(**params).options
    return kernels.workspace_bytes(primitive.name, [operand], arrays, options)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("n", [32_767, 46_341, 100_001])
def test_workspaces_past_32_bits(n, dtype):
    size, read = np.dtype(dtype).itemsize, {"lower": True, "symmetrize": True}
    needed = (2 * n * n + 6 * n + 1) * size
    assert needed // size >= 2**31
    with_vectors = workspace_bytes(linalg.eigh_p, (n, n), dtype, with_vectors=True, **read)
    assert needed <= with_vectors < 1.01 * needed
    # Without vectors, there is only the copy that LAPACK destroys.
    values_alone = workspace_bytes(linalg.eigh_p, (n, n), dtype, with_vectors=False, **read)
    assert n * n * size <= values_alone < 1.01 * n * n * size
    options = {"full_matrices": False, "compute_uv": True, "algorithm": None}
    assert 3.5 <= workspace_bytes(linalg.svd_p, (n, n), dtype, **options) / (n * n * size) < 4.1


def test_a_workspace_size_in_float32_is_rounded_up():
    """Float64 holds each of these sizes exactly. The smallest is 2^24 and a bit."""
    options = {"full_matrices": False, "compute_uv": True, "algorithm": None}
    for n in [*range(2400, 2420), *range(30_000, 30_020)]:
        narrow, wide = (workspace_bytes(linalg.svd_p, (n, n), d, **options) for d in "fd")
        integers = 8 * n * 8
        assert (narrow - integers) / 4 >= (wide - integers) / 8 - 16


def test_a_workspace_past_64_bits_is_refused():
    with pytest.raises(RuntimeError, match="does not fit in 64 bits"):
        workspace_bytes(
            linalg.eigh_p, (2**30,) * 2, "f", lower=True, symmetrize=True, with_vectors=True
        )


def test_a_problem_too_big_for_memory_raises_before_it_starts():
    # The operand and the result are mapped, and never touched. Only the workspace is too big.
    code = """
        import mmap
        import numpy as np
        from jax._src.host.cpu_kernels import KernelCall
        from _javelin import kernels
        n, no_reserve = 2**20, 0x4000
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve
        a = np.frombuffer(mmap.mmap(-1, 4 * n * n, flags), np.float32).reshape(n, n)
        try:
            KernelCall("eigh", (True, True)).run([a[0]], a)
        except RuntimeError as error:
            print(error)
    """
    assert run_python(code).startswith("RESOURCE_EXHAUSTED: eigh: It needs 8796.")


def test_results_too_big_for_memory_raise_on_both_engines():
    tall = jnp.ones((2**21, 1))
    for function in [linalg.svd, jax.jit(linalg.svd)]:
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"RESOURCE_EXHAUSTED|Out of memory"):
            jax.block_until_ready(function(tall))


FAIL_AS_A_WHOLE = [
    jnp.linalg.eigh,
    jnp.linalg.eigvalsh,
    jnp.linalg.eig,
    jnp.linalg.svd,
    jnp.linalg.pinv,
    scipy_linalg.schur,
    scipy_linalg.sqrtm,
    scipy_linalg.polar,
    lambda a: jnp.linalg.cholesky(a)[:, -1],
    lambda a: linalg.qr(a, pivoting=True)[1][:, 0],
    lambda a: scipy_linalg.eigh_tridiagonal(a[:, -1], a[:, 0, 1:]),
]


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("n", [3, 40])
def test_what_is_not_finite_spoils_only_its_own_matrix(n, dtype, capfd):
    stack = np.stack([positive_definite((n, n), dtype)] * 4)
    stack[1:3, -1, -1], stack[3] = [np.nan, np.inf], np.nan
    for function in FAIL_AS_A_WHOLE:
        for result in map(np.asarray, jax.tree.leaves(function(stack))):
            assert np.isfinite(result[0]).all() and np.isnan(result[1:]).all()
    for function in [
        linalg.qr,
        linalg.hessenberg,
        linalg.tridiagonal,
        jnp.linalg.slogdet,
        jnp.linalg.inv,
    ]:
        assert np.isnan(jax.tree.leaves(function(stack))[-1][3]).any()
    assert (np.sort(linalg.lu(stack)[2]) == np.arange(n)).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("n", [2, 5, 20])
def test_a_matrix_that_is_not_positive_definite(n):
    a = np.diag(np.arange(n - 1.0, -1, -1))
    for function in [jnp.linalg.cholesky, jax.jit(jnp.linalg.cholesky)]:
        np.testing.assert_array_equal(function(a), np.tril(np.full((n, n), np.nan)))


SQUARE, WIDE, VECTOR = np.eye(3, dtype="f"), np.ones((2, 3), "f"), np.ones(3, "f")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jnp.linalg.inv(WIDE), ValueError, r"\[..., n, n\], got shape \(2, 3\)"),
        (lambda: jnp.linalg.eigh(SQUARE.astype("float16")), TypeError, "Cast it to float32"),
        (lambda: jnp.linalg.eigh(SQUARE, "X"), ValueError, "`UPLO` must be one of"),
        (lambda: jnp.linalg.svd(VECTOR), TypeError, "rank at least 2"),
        (lambda: jnp.linalg.det([[1.0]]), TypeError, "jnp.array"),
        (lambda: jnp.linalg.solve(SQUARE, WIDE), ValueError, r"b\[..., None\]"),
        (lambda: jnp.linalg.solve(SQUARE, 1.0), ValueError, r"got \(3, 3\) and \(\)"),
        (lambda: jnp.linalg.lstsq(WIDE, VECTOR), ValueError, "as many rows"),
        (lambda: jnp.linalg.norm(WIDE, 3), ValueError, "Invalid order"),
        (lambda: jnp.linalg.norm(WIDE[None], 2), ValueError, "one axis for vectors"),
        (lambda: jnp.linalg.cond(WIDE, 1), ValueError, "cond with p=1"),
        (lambda: jnp.linalg.matrix_power(SQUARE, 0.5), TypeError, "integer exponent"),
        (lambda: jnp.linalg.multi_dot([WIDE, WIDE]), ValueError, "can be multiplied"),
        (lambda: jnp.linalg.multi_dot([]), ValueError, "two or more"),
        (lambda: jnp.linalg.tensorinv(WIDE, 1), ValueError, "as many elements"),
        (lambda: linalg.lu(SQUARE.astype(int)), TypeError, "does not accept dtype int32"),
        (lambda: linalg.eigh(SQUARE, subset_by_index=(1, 4)), ValueError, "has 3 values"),
        (lambda: linalg.svd(WIDE, subset_by_index=(0, 1)), ValueError, "full_matrices=False"),
        (lambda: linalg.triangular_solve(SQUARE, WIDE.T), ValueError, "x @ a = b"),
        (lambda: linalg.triangular_solve(SQUARE, WIDE[None]), TypeError, "same batch axes"),
        (lambda: linalg.triangular_solve(SQUARE, WIDE + 0j), TypeError, "same dtypes"),
        (lambda: linalg.householder_product(WIDE, VECTOR), ValueError, "m >= n >= k"),
        (lambda: linalg.ormqr(SQUARE, VECTOR, WIDE), ValueError, "from the left"),
        (lambda: linalg.tridiagonal_solve(*[VECTOR] * 3, WIDE), TypeError, "needs diagonals"),
        (lambda: linalg.lu_pivots_to_permutation(np.int32([0, 1]), 1), ValueError, "do not fit"),
        (
            lambda: jax.eval_shape(linalg.lu, jax.ShapeDtypeStruct((2**31, 1), "f")),
            ValueError,
            "int32",
        ),
        (lambda: scipy_linalg.lu_solve((SQUARE, np.int32([0])), VECTOR), ValueError, "pivot for"),
        (lambda: scipy_linalg.eigh_tridiagonal(VECTOR, VECTOR), ValueError, "one shorter"),
        (lambda: scipy_linalg.solve_sylvester(SQUARE, SQUARE, WIDE), ValueError, "needs shapes"),
        (lambda: scipy_linalg.hadamard(3), ValueError, "power of two"),
        (lambda: jnp.fft.fft(VECTOR, 0), ValueError, "positive lengths"),
        (lambda: jnp.fft.fft(VECTOR, norm="unit"), ValueError, "`norm` must be one of"),
        (lambda: jnp.fft.fft2(VECTOR), ValueError, "out of bounds"),
        (lambda: jnp.fft.fftn(WIDE, axes=(0, 0)), ValueError, "duplicate"),
        (lambda: jnp.fft.rfft(VECTOR + 0j), ValueError, "only real input"),
        (lambda: jnp.fft.rfft(VECTOR.astype("float16")), ValueError, "float32 or float64"),
        (lambda: jax.lax.fft(VECTOR, "IRFFT", (8,)), ValueError, r"ends in \(5,\)"),
        (lambda: jax.scipy.fft.dct(VECTOR, 5), ValueError, "`type` must be one of"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_threads_that_share_openblas_get_the_same_bits():
    """Some calls want all of its threads, and others one each."""
    large, many = positive_definite((240, 240), "f"), positive_definite((30, 20, 20), "f")
    products = jax.jit(lambda a: a.T @ a)
    calls = [
        (jnp.linalg.inv, large),
        (jnp.linalg.eigh, many),
        (products, large),
        (jnp.fft.fft2, large),
    ]
    want = [function(x) for function, x in calls]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda call: call[0](call[1]), calls * 5))
    assert_near(got, want * 5, 0)


def test_a_forked_child_can_go_on():
    code = """
        import os, warnings
        import numpy as np
        import jax.numpy as jnp
        warnings.simplefilter("ignore")
        def work():
            stack, large = np.tile(np.eye(3), (5000, 1, 1)), np.eye(240)
            return [float(jnp.linalg.inv(x).sum()) for x in (stack, large)]
        before = work()
        if os.fork() == 0:
            os._exit(work() != before)
        print(before, os.wait()[1], work() == before)
    """
    assert run_python(code) == "[15000.0, 240.0] 0 True"


def test_a_sharded_batch_is_factored_where_it_lies():
    code = """
        import jax, jax.numpy as jnp, numpy as np
        jax.config.update("jax_num_cpu_devices", 2)
        sharding = jax.sharding.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
        a = np.float32(np.eye(6) * np.arange(1, 5)[:, None, None])
        run = jax.jit(lambda a: (jnp.fft.fft(jnp.linalg.inv(a)).real * a)[:, 0, 0])
        placed = jax.device_put(a, sharding)
        print(run(placed).tolist(), "all-gather" in run.lower(placed).compile().as_text())
    """
    assert run_python(code) == "[1.0, 1.0, 1.0, 1.0] False"


def test_strict_promotion_and_ranks():
    a, b = positive_definite((2, 4, 4), "complex64"), normal((2, 4, 2), "complex64")
    unary = [
        *[
            getattr(jnp.linalg, name)
            for name in ["cholesky", "cond", "det", "eigh", "eigvals", "inv"]
        ],
        *[
            getattr(jnp.linalg, name)
            for name in ["matrix_rank", "norm", "pinv", "qr", "slogdet", "svd"]
        ],
        *[
            getattr(scipy_linalg, name)
            for name in ["expm", "hessenberg", "lu", "polar", "sqrtm", "toeplitz"]
        ],
        *[jnp.fft.hfft, jnp.fft.irfft2, jax.scipy.fft.dct, linalg.tridiagonal],
    ]

    def run(a, b):
        solved = scipy_linalg.solve(a, b, assume_a="pos"), jnp.linalg.lstsq(a[0], b[0])
        results = jax.tree.leaves([solved, [function(a) for function in unary]])
        return sum(abs(x).sum().astype("float32") for x in results)

    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        for x, y in [(a, b), (a.real, b.real)]:
            assert jax.eval_shape(jax.grad(run), x, y).dtype == x.dtype
