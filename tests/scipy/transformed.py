"""The check that a function of jax.scipy passes outside and inside each transformation."""

import numpy as np

import jax
from tests.support import assert_close, check_derivatives, looped


def check_everywhere(function, expected, *args, tolerance=None):
    """Compares with `expected(*args)` in strict modes, and then checks `vmap` and derivatives."""
    wanted = expected(*args)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert_close(function(*args), wanted, tolerance)
        stacked, axes = [np.stack([x, x * 0.9]) for x in args], [0] * len(args)
        assert_close(
            jax.jit(jax.vmap(function))(*stacked), looped(function, axes)(*stacked), tolerance
        )
    with jax.enable_x64(True):
        check_derivatives(function, [x.astype(np.result_type(x, float)) for x in args])


def in_both_precisions(call, modules, args, roundings=100):
    """Compares `call(module, *args)` for our module, eager and compiled, and for SciPy's.

    The arguments are in double precision. Errors count against each result's largest entry.
    """
    ours, scipys = modules
    for is_double, run in [(False, jax.jit), (True, lambda function: function)]:
        with jax.enable_x64(is_double):
            given = [x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) for x in args]
            got = run(lambda *xs: call(ours, *xs))(*given)
            want = call(scipys, *[x.astype(y.dtype) for x, y in zip(given, args, strict=True)])
            for x, y in zip(*map(jax.tree.leaves, (got, want)), strict=True):
                assert (x.shape, x.dtype) == (y.shape, jax.dtypes.canonicalize_dtype(y.dtype))
                size = np.nanmax(abs(y), initial=0.1)
                np.testing.assert_allclose(x, y, 0, roundings * np.finfo(x.dtype).eps * size)
