"""Comparing derivatives with central differences."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src.api.differentiation import jvp, vjp
from jax._src.core.values import typeof
from jax._src.pytrees import tree
from jax._src.types import dtypes

Tolerance = float | dict[Any, float] | None

_STEP = 1e-4

# By the number of bits in a real number. Comparisons multiply them by the number of elements.
_TOLERANCES = {16: 1e-2, 32: 2e-3, 64: 1e-5}
_COARSEST_TOLERANCE = 1e-1


def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int,
    modes: Sequence[str] = ("fwd", "rev"),
    atol: Tolerance = None,
    rtol: Tolerance = None,
    eps: float | None = None,
) -> None:
    """Raises AssertionError unless the derivatives of a function agree with finite differences.

    Each derivative is compared in one random direction, which is the same in every run. Use it to
    test a rule that you gave to `jax.custom_jvp` or `jax.custom_vjp`.

    Args:
      f: the function to check.
      args: a tuple with the arguments at which to check it.
      order: the highest order to check. Every way of nesting the modes is checked up to it.
      modes: 'fwd' for `jvp`, 'rev' for `vjp`, or both.
      atol: the absolute tolerance, or a dict of them by dtype. The default suits the dtype.
      rtol: the same for the relative tolerance.
      eps: the step of the differences, by default 1e-4.

    Examples:
      >>> from jax.test_util import check_grads
      >>> check_grads(jnp.sin, (0.5,), order=2)
    """
    if order < 1 or not ("fwd" in modes or "rev" in modes):
        raise ValueError(
            "check_grads needs an order of at least 1, and 'fwd' or 'rev' among the modes, got "
            f"order={order} and modes={modes!r}."
        )
    step = _STEP if eps is None else eps

    def check(f: Callable[..., Any], args: tuple[Any, ...], order: int, inner: str) -> None:
        if "fwd" in modes:
            forward = functools.partial(jvp, f)
            check_jvp(f, forward, args, atol, rtol, step, f"JVP{inner}")
            if order > 1:
                check(forward, (args, _copied_as_tangents(args)), order - 1, f" of JVP{inner}")
        if "rev" in modes:
            check_vjp(f, functools.partial(vjp, f), args, atol, rtol, step, f"VJP{inner}")

            def backward(*inputs: Any) -> Any:
                results, pull_back = vjp(f, *inputs)
                return pull_back(_copied_as_tangents(results))

            if order > 1:
                check(backward, args, order - 1, f" of VJP{inner}")

    check(f, tuple(args), order, "")


def check_jvp(
    f: Callable[..., Any],
    f_jvp: Callable[..., Any],
    args: Sequence[Any],
    atol: Tolerance = None,
    rtol: Tolerance = None,
    eps: float = _STEP,
    err_msg: str = "",
) -> None:
    """Checks that `f_jvp(args, tangents)` gives `f(*args)` and its derivative, as `jvp` does."""
    direction = _random_like(np.random.RandomState(0), args)
    results, tangents = f_jvp(args, direction)
    _compare(results, f(*args), atol, rtol, f"{err_msg} primal")
    _compare(tangents, _difference(f, args, direction, eps), atol, rtol, f"{err_msg} tangent")


def check_vjp(
    f: Callable[..., Any],
    f_vjp: Callable[..., Any],
    args: Sequence[Any],
    atol: Tolerance = None,
    rtol: Tolerance = None,
    eps: float = _STEP,
    err_msg: str = "",
) -> None:
    """Checks that `f_vjp(*args)` gives `f(*args)` and its pullback, as `vjp` does."""
    random = np.random.RandomState(0)
    results, pull_back = f_vjp(*args)
    _compare(results, f(*args), atol, rtol, f"{err_msg} primal")
    direction, weights = _random_like(random, tuple(args)), _random_like(random, results)
    got = _pairing(direction, tuple(pull_back(weights)))
    want = _pairing(weights, _difference(f, args, direction, eps))
    inexact = [x.dtype for x in tree.leaves((direction, weights)) if _is_inexact(x)]
    dtype = max(inexact, key=_default_tolerance, default=dtypes.float64)
    _compare_arrays(got, want, dtype, atol, rtol, f"{err_msg} cotangent projection")


def _is_inexact(x: Any) -> bool:
    return dtypes.is_inexact(typeof(x).dtype)


def _copied_as_tangents(values: Any) -> Any:
    return tree.map(lambda x: x if _is_inexact(x) else np.zeros(np.shape(x), dtypes.float0), values)


def _random_like(random: np.random.RandomState, values: Any) -> Any:
    def draw(x: Any) -> np.ndarray:
        shape, dtype = typeof(x).shape, typeof(x).dtype
        if not _is_inexact(x):
            return np.zeros(shape, dtypes.float0)
        sample: Any = random.standard_normal(shape)
        if dtypes.kind(dtype) == "c":
            sample = sample + 1j * random.standard_normal(shape)
        return np.asarray(sample, dtype)

    return tree.map(draw, values)


def _wide(x: Any) -> np.ndarray:
    return np.asarray(x, np.complex128 if np.iscomplexobj(x) else np.float64)


def _difference(f: Callable[..., Any], args: Sequence[Any], direction: Any, step: float) -> Any:
    def at(distance: float) -> Any:
        def moved(x: Any, towards: np.ndarray) -> Any:
            if not _is_inexact(x):
                return x
            return np.asarray(_wide(x) + distance * _wide(towards), towards.dtype)

        return f(*tree.map(moved, tuple(args), tuple(direction)))

    def slope(ahead: Any, behind: Any) -> np.ndarray:
        if not _is_inexact(ahead):
            return np.zeros(np.shape(ahead), dtypes.float0)
        return np.asarray((_wide(ahead) - _wide(behind)) / (2 * step), typeof(ahead).dtype)

    return tree.map(slope, at(step), at(-step))


def _pairing(first: Any, second: Any) -> np.ndarray:
    """The real bilinear form under which `vjp` is the transpose of `jvp`."""
    terms = tree.map(
        lambda x, y: np.sum(_wide(x) * _wide(y)).real if _is_inexact(x) else 0.0, first, second
    )
    return np.asarray(sum(tree.leaves(terms)))


def _default_tolerance(dtype: Any) -> float:
    if dtype == dtypes.bfloat16:
        return _COARSEST_TOLERANCE
    return _TOLERANCES.get(dtypes.bits(dtypes.to_real(dtype)), _COARSEST_TOLERANCE)


def _compare(got: Any, want: Any, atol: Tolerance, rtol: Tolerance, what: str) -> None:
    if tree.structure(got) != tree.structure(want):
        raise AssertionError(
            f"{what.strip()}: got {tree.structure(got)}, not {tree.structure(want)}."
        )
    for (path, x), y in zip(tree.leaves_with_path(got), tree.leaves(want), strict=True):
        name, dtype = what + tree.keystr(path), typeof(x).dtype
        if typeof(x).shape != typeof(y).shape or dtype != typeof(y).dtype:
            raise AssertionError(f"{name.strip()}: got {typeof(x)}, not {typeof(y)}.")
        if dtypes.is_inexact(dtype):
            _compare_arrays(_wide(x), _wide(y), dtype, atol, rtol, name)
        elif dtypes.kind(dtype) in "biu":
            np.testing.assert_array_equal(x, y, err_msg=name.strip())


def _compare_arrays(
    got: np.ndarray, want: np.ndarray, dtype: Any, atol: Tolerance, rtol: Tolerance, what: str
) -> None:
    def bound(given: Tolerance) -> float:
        if isinstance(given, dict):
            given = {np.dtype(key): value for key, value in given.items()}.get(dtype)
        return (_default_tolerance(dtype) if given is None else given) * got.size

    np.testing.assert_allclose(got, want, bound(rtol), bound(atol), err_msg=what.strip())
