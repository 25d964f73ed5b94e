"""Making sparse arrays, and converting them."""

import pickle

import numpy as np
import pytest
import scipy.sparse

import jax
import jax.numpy as jnp
from jax.experimental import sparse
from jax.experimental.sparse import BCOO, BCSR, COO, CSC, CSR
from tests.sparse.support import assert_same, layouts, untidy
from tests.support import assert_close, run_python

DENSE = np.array([[1, 0, 2, 0], [0, 0, 3, 0], [4, 5, 0, 0]], "float32")
FORMATS = [BCOO, BCSR, COO, CSR, CSC]


def stored(mat):
    return [x.tolist() for x in jax.tree.leaves(mat)]


@pytest.mark.parametrize(
    ("cls", "expected"),
    [
        (BCOO, [[1, 2, 3, 4, 5, 0], [[0, 0], [0, 2], [1, 2], [2, 0], [2, 1], [3, 4]]]),
        (BCSR, [[1, 2, 3, 4, 5, 0], [0, 2, 2, 0, 1, 4], [0, 2, 3, 5]]),
        (COO, [[1, 2, 3, 4, 5, 0], [0, 0, 1, 2, 2, 0], [0, 2, 2, 0, 1, 0]]),
        (CSR, [[1, 2, 3, 4, 5, 0], [0, 2, 2, 0, 1, 0], [0, 2, 3, 5]]),
        (CSC, [[1, 4, 5, 2, 3, 0], [0, 2, 2, 0, 1, 0], [0, 2, 3, 5, 5]]),
    ],
)
def test_what_is_stored_is_what_jax_stores(cls, expected):
    assert stored(cls.fromdense(DENSE, nse=6)) == expected


@pytest.mark.parametrize("cls", FORMATS)
def test_every_format_is_a_matrix(cls):
    mat = cls.fromdense(DENSE).block_until_ready()
    assert repr(mat) == f"{cls.__name__}(float32[3, 4], nse=5)"
    assert (mat.ndim, mat.size, len(mat)) == (2, 12, 3)
    assert_same(mat.T, DENSE.T)
    assert_same(mat @ DENSE.T, DENSE @ DENSE.T)
    assert_same(DENSE[:, 0] @ mat, DENSE[:, 0] @ DENSE)
    assert_same(sparse.todense(mat), DENSE)
    assert_same(pickle.loads(pickle.dumps(mat)), DENSE)
    assert_same(cls.tree_unflatten(*mat.tree_flatten()[::-1]), DENSE)
    assert_same(cls.fromdense(np.zeros((2, 0))), np.zeros((2, 0)))
    assert "<invalid>" in repr(jax.tree.map(lambda _: None, mat))
    assert_same(jax.jit(lambda x: cls.fromdense(x, nse=6))(DENSE), DENSE)
    with pytest.raises(jax.errors.ConcretizationTypeError, match="without `nse`"):
        jax.jit(cls.fromdense)(DENSE)


@pytest.mark.parametrize("layout", layouts(3))
@pytest.mark.parametrize("dtype", ["float32", "int8", "bool"])
def test_to_dense_and_back(layout, dtype):
    mat, dense = untidy((3, 4, 2), *layout, dtype=dtype)
    assert_same(mat, dense)
    tidy = sparse.bcoo_fromdense(dense, n_batch=layout[0], n_dense=layout[1])
    assert (tidy.n_batch, tidy.n_dense, tidy.dtype) == (*layout, dtype)
    assert_same(tidy, dense)
    assert_same(sparse.bcoo_todense(tidy), dense)


@pytest.mark.parametrize("layout", layouts(3))
def test_tidying(layout):
    mat, dense = untidy((3, 4, 2), *layout)
    assert_same(mat.sort_indices(), dense)
    merged = mat.sum_duplicates()
    assert merged.indices_sorted and merged.unique_indices
    assert_same(merged, dense)
    assert_same(sparse.bcoo_sum_duplicates(mat, nse=9), dense)
    assert_same(sparse.bcoo_extract(mat, dense), dense)
    for n_batch, n_dense in layouts(3)[sum(layout) % 2 :: 2]:
        changed = mat.update_layout(n_batch=n_batch, n_dense=n_dense, on_inefficient=None)
        assert (changed.n_batch, changed.n_dense) == (n_batch, n_dense)
        assert_same(changed, dense)


def test_stored_zeros_and_too_little_room():
    mat = BCOO(([0.0, 1, 2, 3], [[0], [3], [1], [3]]), shape=(4,))
    assert stored(mat.sum_duplicates()) == [[2, 4], [[1], [3]]]
    assert stored(mat.sum_duplicates(remove_zeros=False)) == [[0, 2, 4], [[0], [1], [3]]]
    assert sparse.bcoo_extract(mat, np.arange(4), assume_unique=True).data.tolist() == [0, 3, 1, 3]


def test_a_wasteful_layout_needs_consent():
    mat = BCOO.fromdense(DENSE)
    with pytest.raises(sparse.SparseEfficiencyError, match="increasing n_batch from 0 to 1"):
        mat.update_layout(n_batch=1)
    with pytest.warns(sparse.SparseEfficiencyWarning, match="increasing n_dense"):
        sparse.bcoo_update_layout(mat, n_dense=1, on_inefficient="warn")
    assert mat[:, :1].update_layout(n_dense=1).n_dense == 1


@pytest.mark.parametrize(("shape", "layout"), [((3, 4), (0, 0)), ((2, 3, 4, 2), (1, 1))])
def test_compressed_rows(shape, layout):
    coordinates, dense = untidy(shape, *layout)
    mat = BCSR.from_bcoo(coordinates)
    assert_same(sparse.bcsr_todense(mat), dense)
    assert_same(mat.to_bcoo(), dense)
    assert_same(mat.sum_duplicates(), dense)
    assert_same(sparse.bcsr_sum_duplicates(mat, 8), dense)
    tidy = sparse.bcsr_fromdense(dense, n_batch=layout[0], n_dense=layout[1])
    assert_close(sparse.bcsr_extract(tidy.indices, tidy.indptr, dense), tidy.data)
    for axis in (0, 1):
        joined = sparse.bcsr_concatenate([mat, tidy], dimension=axis)
        assert_same(joined, np.concatenate([dense, dense], axis))
    axes = range(1, len(shape) + 1)
    repeated = sparse.bcsr_broadcast_in_dim(mat, shape=(2, *shape), broadcast_dimensions=axes)
    assert_same(repeated, np.stack([dense, dense]))


@pytest.mark.parametrize("kind", ["coo_array", "csr_matrix", "csc_array", "dia_array"])
@pytest.mark.parametrize("cls", [BCOO, BCSR])
def test_from_scipy(cls, kind):
    original = getattr(scipy.sparse, kind)(DENSE)
    mat = cls.from_scipy_sparse(original)
    original.data *= 0
    assert mat.indices.dtype == "int32"
    assert_same(mat, DENSE)


@pytest.mark.parametrize("index_dtype", ["int8", "uint8", "uint32"])
def test_narrow_indices_widen_where_they_must(index_dtype):
    dense = np.eye(100, 3, -98, "float32")
    mat = BCOO.fromdense(dense, index_dtype=index_dtype, nse=3)
    assert mat.indices.dtype == mat.T.indices.dtype == index_dtype
    assert_same(mat.reshape(-1), dense.ravel())
    assert_same(sparse.bcoo_concatenate([mat] * 3, dimension=0), np.tile(dense, (3, 1)))
    assert_same(BCSR.fromdense(np.ones((20, 20)), index_dtype=index_dtype), np.ones((20, 20)))


@pytest.mark.parametrize("cls", FORMATS)
def test_empty_and_eye(cls):
    name = cls.__name__.lower()
    zeros = sparse.empty((3, 4), "int8", sparse_format=name)
    assert (type(zeros), zeros.nse, zeros.dtype) == (cls, 0, "int8")
    assert_same(zeros, np.zeros((3, 4)))
    for k in (-5, -1, 0, 2, 4):
        ones = sparse.eye(3, 4, k, sparse_format=name)
        assert (type(ones), ones.nse) == (cls, np.eye(3, 4, k).sum())
        assert_same(ones, np.eye(3, 4, k))


@pytest.mark.parametrize(("n_batch", "n_dense"), layouts(2))
def test_empty_and_eye_in_layouts(n_batch, n_dense):
    ones = sparse.eye(3, 4, -1, n_batch=n_batch, n_dense=n_dense)
    assert (ones.n_batch, ones.n_dense) == (n_batch, n_dense)
    assert ones.nse == (2 if ones.n_sparse and not n_batch else 1)
    assert_same(ones, np.eye(3, 4, -1))
    assert_same(sparse.empty((3, 4), n_batch=n_batch, n_dense=n_dense, nse=2), np.zeros((3, 4)))


def test_random_arrays():
    key = jax.random.key(0)
    mat = sparse.random_bcoo(key, (4, 5))  # The values are those of JAX.
    assert mat.indices.tolist() == [[0, 0], [0, 3], [1, 4], [1, 0]]
    assert_close(mat.data, np.float32([0.8423141, 0.18237865, 0.2271781, 0.12072563]))
    mat = sparse.random_bcoo(jax.random.key(1), (2, 3, 4, 2), n_batch=1, n_dense=1, nse=2)
    assert mat.indices.tolist() == [[[2, 3], [0, 3]], [[1, 3], [2, 3]]]
    options = {"generator": jax.random.randint, "dtype": "int32", "minval": 1, "maxval": 3}
    mat = sparse.random_bcoo(key, (2, 3, 2), nse=3, n_batch=1, sorted_indices=True, **options)
    assert mat.indices_sorted and set(mat.data.ravel().tolist()) <= {1, 2}
    assert (mat.todense() != 0).sum((1, 2)).tolist() == [3, 3]


def test_vmap_over_batch_axes():
    mat, dense = untidy((2, 3, 4), 2)
    shared = BCOO((mat.data, mat.indices[:1, :1]), shape=mat.shape)
    assert_same(jax.vmap(lambda x: x.todense(), 1, 1)(shared), shared.todense())
    assert_same(jax.vmap(lambda x: 2 * x, -2)(mat), 2 * dense.swapaxes(0, 1))
    assert_same(jax.vmap(jax.vmap(lambda x: x @ jnp.ones(4)))(mat), dense.sum(2))
    assert_same(jax.vmap(lambda x: BCOO.fromdense(x, nse=2))(DENSE), DENSE)
    scaled = jax.vmap(lambda x, s: {"y": x * s}, (None, 0))(BCSR.fromdense(DENSE), jnp.arange(2.0))
    assert_same(jax.vmap(lambda x: x["y"].T)(scaled), np.stack([0 * DENSE.T, DENSE.T]))
    with pytest.raises(ValueError, match="Cannot map in_axis=2"):
        jax.vmap(lambda x: x, 2)(mat)
    with pytest.raises(ValueError, match="Cannot add out_axis=-1"):
        jax.vmap(lambda x: x, out_axes=-1)(mat)


def test_a_pickle_opens_in_a_new_process():
    code = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1])).sum())"
    assert run_python(code, pickle.dumps(BCOO.fromdense(DENSE)).hex()) == "15.0"


@pytest.mark.parametrize("cls", FORMATS)
def test_leaves_may_be_numpy_arrays(cls):
    mat = jax.device_get(cls.fromdense(DENSE))
    assert_same(2 * mat, 2 * DENSE)
    assert jax.eval_shape(lambda: mat.todense() + (mat @ DENSE.T).sum()).shape == (3, 4)


def test_indexing_methods():
    mat = BCOO.fromdense(DENSE)
    assert_same(mat[2:2], DENSE[2:2])
    assert_same(mat[jnp.array([True, False, True]), 1:], DENSE[::2, 1:])
    assert [row.todense().tolist() for row in mat] == DENSE.tolist()


def test_functions_named_after_those_of_lax():
    mat, dense = untidy((3, 1, 4), 1)
    numbers = jax.lax.GatherDimensionNumbers((0, 1), (2,), (2,))
    for result, expected in [
        (sparse.bcoo_transpose(mat, permutation=(0, 2, 1)), dense.swapaxes(1, 2)),
        (sparse.bcoo_reshape(mat, new_sizes=(12,), dimensions=(2, 1, 0)), dense.T.ravel()),
        (sparse.bcoo_squeeze(mat, dimensions=(-2,)), dense[:, 0]),
        (sparse.bcoo_squeeze(mat[:1], dimensions=(0, 1)), dense[0, 0]),
        (sparse.bcoo_rev(mat, (2,)), dense[..., ::-1]),
        (
            sparse.bcoo_slice(mat, start_indices=(1, 0, 1), limit_indices=(3, 1, 4)),
            dense[1:, :, 1:],
        ),
        (sparse.bcoo_dynamic_slice(mat, (1, 0, 9), (1, 1, 2)), dense[1:2, :, 2:]),
        (sparse.bcoo_gather(mat, np.array([[3], [0]]), numbers, (3, 1, 1)), dense[..., [3, 0]]),
        (sparse.bcoo_reduce_sum(mat, axes=(0, 1, 2)), dense.sum()),
        (sparse.bcoo_multiply_sparse(mat, mat), dense**2),
        (BCOO((sparse.bcoo_multiply_dense(mat, dense), mat.indices), shape=mat.shape), dense**2),
    ]:
        assert isinstance(result, BCOO)
        assert_same(result, expected)


MAT = BCOO((np.ones(1, "float32"), np.zeros((1, 2), "int32")), shape=(3, 4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: BCOO(DENSE, shape=(3, 4)), ValueError, "use `fromdense`"),
        (lambda: BCOO(([1.0], [[0.0]]), shape=(3,)), TypeError, "must be integers"),
        (lambda: BCOO(([1.0], [0]), shape=(3,)), ValueError, "Invalid BCOO"),
        (lambda: BCOO(([1.0, 2], [[0]]), shape=(3,)), ValueError, r"data.shape=\(2,\)"),
        (lambda: BCOO(([[1.0]] * 2, [[[0]]] * 2), shape=(1, 3)), ValueError, "Invalid BCOO"),
        (lambda: BCOO(([1.0], [[0, 0]]), shape=(3,)), ValueError, "Invalid BCOO"),
        (lambda: BCSR(([1.0], [0], [0, 1]), shape=(3, 3)), ValueError, r"rows \+ 1"),
        (lambda: CSC(([1.0], [0], [0, 1]), shape=(1, 3)), ValueError, r"columns \+ 1"),
        (lambda: COO(([1.0], [0], [0, 1]), shape=(3, 3)), ValueError, "one length"),
        (lambda: BCOO.fromdense(DENSE, nse=-1), ValueError, "nonnegative nse"),
        (lambda: BCOO.fromdense(DENSE, n_batch=2, n_dense=1), ValueError, "at most the rank"),
        (lambda: BCOO.fromdense(DENSE, index_dtype=float), TypeError, "integer type"),
        (lambda: BCSR.fromdense(DENSE, n_batch=1), ValueError, "2 sparse dimensions"),
        (lambda: BCOO.from_scipy_sparse(DENSE), TypeError, "SciPy's sparse arrays"),
        (lambda: sparse.eye(2, sparse_format="dok"), ValueError, "is not one of"),
        (lambda: sparse.eye(2, sparse_format="coo", n_batch=1), TypeError, "takes no n_batch"),
        (lambda: sparse.random_bcoo(jax.random.key(0), (2,), nse=3), ValueError, "between 0 and 2"),
        (lambda: sparse.bcoo_todense(DENSE), TypeError, "needs a BCOO, got ndarray"),
        (lambda: sparse.bcoo_extract(MAT, DENSE.T), ValueError, "one shape"),
        (lambda: sparse.bcoo_squeeze(MAT, dimensions=(0,)), ValueError, "squeeze"),
        (lambda: sparse.csr_matvec(CSR.fromdense(DENSE), DENSE), ValueError, "by a vector"),
        (lambda: MAT @ DENSE, TypeError, r"\(4,\)|\(3, 4\)|\[3,4\]"),
        (lambda: MAT.reshape(5), TypeError, "reshape"),
        (lambda: MAT + "text", TypeError, "unsupported operand"),
        (lambda: bool(MAT > 0), ValueError, "truth value"),
        (lambda: np.asarray(MAT), TypeError, "todense"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
