"""What happens when a GPU's library fails, or cannot be loaded."""

import ctypes
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.devices import gpu_libraries
from jax.experimental import sparse
from jax.experimental.sparse.linalg import spsolve
from jax.lax import linalg
from tests.gpu.support import PLATFORM, faults, kernels_in, needs_kernels, needs_stand_in
from tests.linalg.support import positive_definite
from tests.support import run_python

pytestmark = [needs_kernels, needs_stand_in]


def every_kernel(stack):
    results = []
    for a in (stack, stack[0]):
        results += [linalg.lu(a), linalg.cholesky(a), linalg.qr(a), linalg.eigh(a), linalg.svd(a)]
    results += [linalg.svd(a, algorithm=linalg.SvdAlgorithm.QR), linalg.ormqr(a, a[0], a)]
    results += [linalg.eigh(jnp.tile(stack, (6, 6)))]
    places = jnp.stack([jnp.arange(2**16)] * 2, -1)
    diagonal = sparse.BCOO((jnp.full(2**16, a[0, 0]), places), shape=(2**16, 2**16))
    stacked = sparse.bcoo_concatenate([diagonal[None].update_layout(n_batch=1)] * 2, dimension=0)
    for x in (diagonal.data, jnp.stack([diagonal.data] * 2, -1)):
        results += [diagonal @ x, jax.vmap(lambda m, x: m @ x)(stacked, jnp.stack([x, x]))]
    return results, spsolve(a[0], jnp.arange(6), jnp.arange(7), a[1])


def test_the_status_of_every_call_is_checked():
    a = positive_definite((2, 6, 6), "float32")
    lowered = jax.jit(every_kernel).lower(a)
    assert len(kernels_in(lowered)) == 11
    run = lowered.compile()
    with faults() as called:
        jax.block_until_ready(run(a))
    # The routines for the other three dtypes are called from the same lines.
    library = Path(gpu_libraries._kernels_path(PLATFORM)).read_text("latin-1")
    named = re.findall(r"\0((?:cu|hip)(?:[A-Z]|blas|solver|sparse)\w+)(?=\0)", library)
    of_other_dtypes = re.compile(r"(blas|solverDn|solverSp)[DCZ](?!reate)")
    assert {name for name in named if not of_other_dtypes.search(name)} == called - {"allocate"}
    for name in sorted(called - {"allocate"}):
        with faults(name), pytest.raises(jax.errors.JaxRuntimeError, match=f": {name} failed .* 6"):
            jax.block_until_ready(run(a))
    with faults("allocate"), pytest.raises(RuntimeError, match=r"RESOURCE_EXHAUSTED.* \d+ bytes"):
        jax.block_until_ready(run(a))
    assert np.isfinite(run(a)[1]).all()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("gpu_libraries._INTERFACE_VERSION = 0", "is of another version of Javelin"),
        (
            "wheels[name] = wheels[name]._replace(libraries=['libabsent.so'])",
            "libabsent.so: cannot open",
        ),
        ("os.environ['STAND_IN_HIP_VERSION'] = '60342134'", "for HIP 7, and this is HIP 6.3."),
    ][: 2 + (PLATFORM == "rocm")],
)
def test_kernels_that_cannot_load_warn_once_and_give_way(fault, cause):
    code = f"""
        import os, warnings
        import numpy as np, jax
        from jax._src.devices import gpu_libraries
        wheels, name = gpu_libraries._WHEELS, {PLATFORM!r}
        {fault}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for n in (5, 6):
                assert np.array_equal(jax.lax.linalg.cholesky(4 * np.eye(n)), 2 * np.eye(n))
        warning, = caught
        print(warning.message)
    """
    assert cause in run_python(code)


def test_amd_libraries_are_sought_beside_the_loaded_rocblas(tmp_path):
    any_library = gpu_libraries._kernels_path(PLATFORM)
    for name in ("librocblas.so.5", "libhipsolver.so.1"):
        shutil.copyfile(any_library, tmp_path / name)
    ctypes.CDLL(str(tmp_path / "librocblas.so.5"))
    found = gpu_libraries._vendor_library("rocm", "libhipsolver.so.1")
    assert found._name == str(tmp_path.resolve() / "libhipsolver.so.1")
