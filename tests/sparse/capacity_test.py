"""Entries that do not fit into `nse` are never lost in silence."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import export, lax
from jax.experimental import sparse
from jax.experimental.sparse import BCOO, BCSR, COO, CSC, CSR
from tests.support import assert_close, primitives_of

THREE = np.float32([[1, 0, 2], [0, 3, 0]])
TWO = np.float32([[1, 0, 0], [0, 3, 0]])


def summed(cls):
    return lambda x, nse: cls.fromdense(x, nse=6).sum_duplicates(nse)


MAKERS = [
    *(lambda x, nse, cls=cls: cls.fromdense(x, nse=nse) for cls in (BCOO, BCSR, COO, CSR, CSC)),
    summed(BCOO),
    summed(BCSR),
    lambda x, nse: sparse.bcoo_sum_duplicates(BCOO.fromdense(x, nse=6), nse),
]


@pytest.mark.parametrize("make", MAKERS)
def test_too_small_an_nse(make):
    with pytest.raises(ValueError, match="needs nse=3 for this array"):
        make(THREE, 2)
    compiled = jax.jit(lambda x: make(x, 2))
    assert np.isnan(compiled(THREE).data).all()
    assert_close(compiled(TWO).todense(), TWO)
    assert_close(compiled(TWO.astype("int32")).todense(), TWO.astype("int32"))
    with pytest.raises(Exception, match="needs nse=3 for this array"):
        compiled(THREE.astype("int32")).data.block_until_ready()
    with pytest.raises(ValueError, match="nse=0"):
        jax.jit(lambda x: make(x, 0))(THREE)


def round_trip(x):
    return BCOO.fromdense(x, nse=2).todense()


def test_only_the_matrix_that_overflows_is_marked():
    both = np.stack([TWO, THREE])
    for function in (jax.vmap(round_trip), lambda x: BCOO.fromdense(x, nse=2, n_batch=1).todense()):
        values = jax.jit(function)(both)
        slopes = jax.jit(jax.grad(lambda x, function=function: function(x).sum()))(both)
        assert_close((values[0], slopes[0]), (TWO, np.sign(TWO)))
        assert np.isnan(values[1]).any() and np.isnan(slopes[1]).any()
    assert "check_count" not in primitives_of(round_trip, TWO)


def test_a_branch_that_a_lane_does_not_take_does_not_raise():
    def function(x):
        return lax.cond(jnp.count_nonzero(x) <= 2, round_trip, lambda x: x, x)

    both = np.stack([TWO, THREE]).astype("int32")
    assert_close(jax.jit(jax.vmap(function))(both), both)


def test_stored_zeros_need_no_room():
    mat = BCOO((np.float32([1, 1, 0]), np.int32([[0], [0], [2]])), shape=(3,))
    assert mat.sum_duplicates(1, remove_zeros=False).todense().tolist() == [2, 0, 0]


@pytest.mark.parametrize(("dtype", "mark"), [("float32", np.nan), ("int8", 127)])
def test_an_export_marks_the_data(dtype, mark):
    exported = export.export(jax.jit(round_trip))(TWO.astype(dtype))
    assert "custom_call" not in exported.mlir_module()
    loaded = export.deserialize(exported.serialize())
    assert_close(loaded.call(TWO.astype(dtype)), TWO.astype(dtype))
    np.testing.assert_equal(np.asarray(loaded.call(THREE.astype(dtype)))[0, 0], mark)
