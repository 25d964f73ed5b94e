"""Odd names that libraries take from JAX, and that Javelin does not need itself."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from jax._src.api import arguments
from jax._src.api.jit import jit
from jax._src.base import caches
from jax._src.compat.differentiation import Zero
from jax._src.core.primitive import Primitive
from jax._src.core.trace import root_trace, using
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.types import dtypes, promotion

Out = TypeVar("Out")


def prefix_errors(
    prefix_tree: Any, full_tree: Any, is_leaf: Any = None
) -> list[Callable[[str], ValueError]]:
    """For each place where the first is no prefix of the second, a function from the first's name
    to an error.
    """

    def error(path: Any, expected: Any, found: Any, name: str) -> ValueError:
        return ValueError(
            f"pytree structure error: at {name}{tree.keystr(path)} the prefix has "
            f"{expected}, but the full pytree has {tree.structure(found)}."
        )

    places = tree.differences(tree.structure(prefix_tree, is_leaf), full_tree)
    return [functools.partial(error, *place) for place in places]


def supports_inf(dtype: Any) -> bool:
    """Whether a dtype can hold infinity."""
    with np.errstate(invalid="ignore"):
        return bool(np.isinf(np.array(np.inf).astype(dtype)))


def dtype_of(x: Any) -> dtypes.DType:
    """The dtype that an array, a scalar or a dtype has in a computation."""
    return promotion.element_type(x).dtype


def to_complex_dtype(dtype: Any) -> dtypes.DType:
    """The complex dtype in which functions such as `fft` compute on `dtype`."""
    real = dtypes.to_real(dtypes.to_inexact(dtypes.as_dtype(dtype)))
    return dtypes.complex128 if real == dtypes.float64 else dtypes.complex64


def infer_argnums_and_argnames(
    sig: inspect.Signature,
    argnums: int | Iterable[int] | None,
    argnames: str | Iterable[str] | None,
) -> arguments.Selection:
    """The positions and the names of some parameters. One that is None follows from the other."""

    def function() -> None: ...

    vars(function)["__signature__"] = sig
    return arguments.select(function, "the", argnums, argnames)


def apply_primitive(prim: Primitive, *args: Any, **params: Any) -> Any:
    """Runs a primitive on concrete arrays by its lowering, so it can serve as the `impl`."""
    with using(root_trace()):
        return _compiled(prim, tuple(sorted(params.items())))(*args)


@caches.memoize(1024)
def _compiled(primitive: Primitive, params: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    def apply(*args: Any) -> Any:
        return primitive.bind(*args, **dict(params))

    apply.__name__ = primitive.name
    return config.disable_jit(False)(jit(apply))


def p2tz(primal: Any) -> Zero:
    """The zero tangent of a value."""
    return Zero.from_primal_value(primal)


def full_lower(x: Any) -> Any:
    """`x` without the tracers that add nothing to it, as their own `full_lower` says."""
    return x.full_lower() if hasattr(x, "full_lower") else x


def safe_zip(*iterables: Iterable[Any]) -> list[tuple[Any, ...]]:
    """`zip` as a list. It is a ValueError if the lengths differ."""
    return list(zip(*iterables, strict=True))


def unzip2(pairs: Iterable[tuple[Any, Any]]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The first items, and the second ones."""
    firsts, seconds = [*zip(*pairs, strict=True)] or ((), ())
    return firsts, seconds


def split_list(items: Iterable[Any], lengths: Sequence[int]) -> list[list[Any]]:
    """Consecutive parts of these lengths, and then the rest."""
    remaining = iter(items)
    return [*(list(itertools.islice(remaining, length)) for length in lengths), list(remaining)]


class _IFRTPrograms:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Javelin has no IFRT, and so no ifrt_programs.{name}.")


ifrt_programs = _IFRTPrograms()
