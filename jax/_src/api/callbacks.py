"""Calling Python from a transformed or compiled function."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.api import arguments
from jax._src.base import masks, source
from jax._src.base.errors import JaxRuntimeError
from jax._src.callbacks.callback import (
    VMAP_METHODS,
    debug_callback_p,
    io_callback_p,
    pure_callback_p,
)
from jax._src.core.primitive import Primitive
from jax._src.core.refs import Ref
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def pure_callback(
    callback: Callable[..., Any],
    result_shape_dtypes: Any,
    *args: Any,
    sharding: Any = None,
    vmap_method: str | None = None,
    **kwargs: Any,
) -> Any:
    """Calls a pure Python function on concrete arrays, also from compiled code.

    This is how to use NumPy, SciPy or another library under `jit`. The call is dropped if its
    result is not used, and may be repeated, so for side effects use `jax.debug.callback` or
    `jax.experimental.io_callback`. It has no derivative, unless you give it one with
    `jax.custom_jvp`.

    Args:
      callback: the function, which is called as `callback(*args, **kwargs)`.
      result_shape_dtypes: a pytree of objects with a `shape` and a `dtype`, which the results must
        have.
      *args: arrays, or pytrees of them.
      sharding: is ignored. On a mesh, the function is called once, with whole arrays.
      vmap_method: what `vmap` does. "sequential" and "sequential_unrolled" call it for each
        example. "expand_dims" and "broadcast_all" call it once, with a leading axis on every
        argument, which for a shared one has the extent 1 or that of the batch.
      **kwargs: more arrays, passed by name.

    Returns:
      What `callback` returns, as arrays.

    Examples:
      >>> import numpy as np
      >>> @jax.jit
      ... def median(x):
      ...     return jax.pure_callback(np.median, jax.ShapeDtypeStruct((), x.dtype), x)
      >>> median(jnp.array([1.0, 7.0, 3.0]))
      Array(3., dtype=float32)
    """
    check_vmap_method(vmap_method)
    return _call(
        pure_callback_p, callback, result_shape_dtypes, (args, kwargs), vmap_method=vmap_method
    )


def check_vmap_method(vmap_method: str | None) -> None:
    if vmap_method is not None and vmap_method not in VMAP_METHODS:
        raise ValueError(
            f"vmap_method must be one of {', '.join(VMAP_METHODS)}, got {vmap_method!r}."
        )


def io_callback(
    callback: Callable[..., Any],
    result_shape_dtypes: Any,
    *args: Any,
    sharding: Any = None,
    ordered: bool = False,
    **kwargs: Any,
) -> Any:
    """Like `jax.pure_callback`, for a function with side effects: no call is dropped or repeated.

    Args:
      callback: a Python function, which gets the values of the arguments.
      result_shape_dtypes: None if there is no result.
      *args, **kwargs: pytrees of arrays for it.
      sharding: has no effect.
      ordered: forbids `vmap`. Calls are made in the program's order either way.
    """
    return _call(
        io_callback_p, callback, result_shape_dtypes, (args, kwargs), ordered=bool(ordered)
    )


def debug_callback(
    callback: Callable[..., Any] | None = None,
    *args: Any,
    ordered: bool = False,
    partitioned: bool = False,
    **kwargs: Any,
) -> Any:
    """Calls a Python function with the values of arrays, under any transformation.

    It is called when the program runs: once for each step of a loop, and each example of a `vmap`.
    Its result is ignored, so it suits logging, plotting and checks.

    Args:
      callback: the function. Without it, this returns a function that takes it and the arguments.
      *args: pytrees to pass to it. A ref is read. Other leaves that are not arrays or numbers are
        passed as they are.
      ordered: has no effect, since calls are always made in the program's order.
      partitioned: has no effect. On a mesh, the function gets whole arrays, except in `shard_map`.
      **kwargs: more pytrees, passed by name.

    Examples:
      >>> seen = []
      >>> def step(i, x):
      ...     jax.debug.callback(lambda value: seen.append(int(value)), x)
      ...     return 2 * x
      >>> result = jax.lax.fori_loop(0, 4, step, 1)
      >>> seen
      [1, 2, 4, 8]
    """
    if callback is None:
        if args or kwargs:
            raise TypeError("debug.callback got arguments, but no function to pass them to.")
        return functools.partial(debug_callback, ordered=ordered, partitioned=partitioned)
    arguments.check_callable(callback, "debug.callback")
    leaves, structure = tree.flatten((args, kwargs))
    leaves = [ops.read_ref(x) if isinstance(x, Ref) else x for x in leaves]
    is_array = [
        isinstance(x, Array | np.ndarray | np.number | np.bool_ | int | float | complex)
        for x in leaves
    ]
    others = masks.where_not(is_array, leaves)

    def observe(*arrays: Array) -> None:
        args, kwargs = structure.unflatten(masks.merge(is_array, arrays, others))
        callback(*args, **kwargs)

    return _call(
        debug_callback_p, observe, None, (masks.where(is_array, leaves), {}), ordered=bool(ordered)
    )


def effects_barrier() -> None:
    """Returns once all callbacks have run. That is at once, since a call waits for its own."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class _FlatCallback:
    function: Callable[..., Any]
    arguments: tree.PyTreeDef
    results: tree.PyTreeDef

    def __call__(self, operands: Sequence[Array], types: Sequence[ArrayType]) -> list[Array]:
        args, kwargs = self.arguments.unflatten(operands)
        try:
            returned = self.function(*args, **kwargs)
            return self._checked(returned, types) if types else []
        except Exception as error:
            raise JaxRuntimeError(
                f"INTERNAL: The callback {source.describe_function(self.function)} failed.\n"
                f"{type(error).__module__}.{type(error).__qualname__}: {error}".replace(
                    "\nbuiltins.", "\n", 1
                )
            ) from error

    def _checked(self, returned: Any, types: Sequence[ArrayType]) -> list[Array]:
        leaves = tree.leaves(returned)
        if len(leaves) != len(types):
            raise ValueError(
                f"Mismatched number of outputs from callback: it returned {len(leaves)}, not "
                f"{len(types)}."
            )
        return [
            _as_result(x, aval, self.results, i)
            for i, (x, aval) in enumerate(zip(leaves, types, strict=True))
        ]

    def __repr__(self) -> str:
        return source.function_name(self.function)


def _as_result(value: Any, aval: ArrayType, structure: tree.PyTreeDef, position: int) -> Array:
    """NumPy's 64-bit results are narrowed as everywhere, but an integer must survive that."""
    given = value if isinstance(value, Array) else np.asarray(value)
    if given.shape != aval.shape:
        raise ValueError(
            f"Incorrect output shape for the result{tree.leaf_paths(structure)[position]}: "
            f"expected {aval.shape}, got {given.shape}."
        )
    if given.dtype == aval.dtype and isinstance(given, Array):
        return given
    is_wider = given.dtype.itemsize > aval.dtype.itemsize and given.dtype in dtypes.ALL
    if given.dtype != aval.dtype and not (is_wider and dtypes.narrowed(given.dtype) == aval.dtype):
        raise TypeError(
            f"Incorrect output dtype for the result{tree.leaf_paths(structure)[position]}: "
            f"expected {aval.dtype}, got {given.dtype}."
        )
    return native.copy_as(given, aval)


def declared_type(result: Any) -> ArrayType:
    if not hasattr(result, "shape") or not hasattr(result, "dtype"):
        raise TypeError(
            f"result_shape_dtypes holds objects with a shape and a dtype, got {result!r}."
        )
    dtype = dtypes.as_dtype(result.dtype)
    if dtypes.narrowed(dtype) != dtype:
        raise ValueError(f"A callback's result cannot be {dtype} while jax_enable_x64 is off.")
    return ArrayType(result.shape, dtype)


def _call(
    primitive: Primitive, function: Callable[..., Any], results: Any, call: Any, **params: Any
) -> Any:
    arguments.check_callable(function, primitive.name)
    operands, call_structure = tree.flatten(call)
    declared, structure = tree.flatten(results)
    outputs = primitive.bind(
        *[as_array(x, f"An argument of {primitive}") for x in operands],
        callback=_FlatCallback(function, call_structure, structure),
        result_avals=tuple(map(declared_type, declared)),
        **params,
    )
    return structure.unflatten(outputs)
