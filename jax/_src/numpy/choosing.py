"""Choosing each element from one of several arrays or functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api.vmap import vmap
from jax._src.control.bodies import trace_body
from jax._src.core.evaluation import evaluate
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation, searching
from jax._src.numpy.index_values import index_array, is_host_integer, wrapped
from jax._src.numpy.operands import contents, operand, promote, refuse_out, strong
from jax._src.options import config
from jax._src.types import dtypes, shapes


@composite
def _first_that_holds(conditions: list[Array], choices: list[Array], default: Array) -> Array:
    shape = shapes.broadcast_shapes(*[x.shape for x in (*conditions, *choices, default)])
    result = ops.broadcast_to(default, shape)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        mask = ops.broadcast_to(ops.convert(condition, dtypes.bool_), shape)
        result = ops.select(mask, ops.broadcast_to(choice, shape), result)
    return result


def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Array:
    """Takes each element from the first choice whose condition holds, or else from `default`.

    >>> x = jnp.arange(4)
    >>> jnp.select([x < 1, x < 3], [x - 10, x + 10], default=99)
    Array([-10,  11,  12,  99], dtype=int32)
    """
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError(
            f"select needs as many conditions as choices, and at least one, got {len(condlist)} "
            f"and {len(choicelist)}."
        )
    *choices, otherwise = promote("select", *choicelist, default)
    return _first_that_holds([operand("select", x) for x in condlist], choices, otherwise)


def choose(
    a: ArrayLike, choices: Sequence[ArrayLike] | Array, out: None = None, mode: str = "raise"
) -> Array:
    """Takes each element from the array among `choices` that the same element of `a` names.

    A number that names none is an error, which cannot be traced, or with `mode` 'clip' or 'wrap'
    is brought into range.
    """
    refuse_out("choose", out)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"choose takes the mode 'raise', 'wrap' or 'clip', got {mode!r}.")
    options = manipulation.parts_to_join("choose", choices, None)
    if not is_host_integer(a) and not dtypes.is_integer(dtype := operand("choose", a).dtype):
        raise ValueError(f"choose needs an array of integers, got {dtype}.")
    if mode == "raise":
        numbers = contents(a, "With mode='raise', `jnp.choose`")
        if ((numbers < 0) | (numbers >= len(options))).any():
            raise ValueError(f"choose got an invalid entry for {len(options)} choices.")
    index = wrapped("choose", a, len(options)) if mode == "wrap" else index_array("choose", a)
    return strong(_choose(index, options))


@composite
def _choose(index: Array, options: list[Array]) -> Array:
    index, *options = manipulation.broadcast_arrays(index, *options)
    if index.size == 0:
        return options[0]
    picked = ops.gather_along(
        manipulation.stack(options), ops.expand_dims(index, [0]), 0, mode="clip"
    )
    return ops.squeeze(picked, [0])


def piecewise(
    x: ArrayLike,
    condlist: Array | Sequence[ArrayLike],
    funclist: Sequence[ArrayLike | Callable[..., Any]],
    *args: Any,
    **kw: Any,
) -> Array:
    """Applies to each element the last function, or constant, whose condition holds there.

    One function more than conditions is for the other elements, which are otherwise zero. The
    functions get a scalar, `args` and `kw`. One that is not chosen adds no NaN to the gradient.

    >>> x = jnp.array([-2.0, 4.0])
    >>> jnp.piecewise(x, [x < 0], [0.0, jnp.sqrt])
    Array([0., 2.], dtype=float32)
    """
    points = operand("piecewise", x)
    masks = creation.asarray(condlist, bool)
    conditions = list(manipulation.unstack(masks)) if masks.ndim > points.ndim else [masks]
    if len(funclist) - len(conditions) not in (0, 1):
        raise ValueError(
            f"With {len(conditions)} conditions, piecewise needs as many functions or one more, "
            f"got {len(funclist)}."
        )
    flat = manipulation.ravel(strong(points))
    result, is_open = ops.filled(flat.aval, 0), ops.full(flat.shape, True)
    pieces: list[tuple[Any, Any]] = list(zip([*conditions, True], funclist, strict=False))
    for condition, piece in pieces[: len(conditions)][::-1] + pieces[len(conditions) :]:
        holds = manipulation.ravel(manipulation.broadcast_to(condition, points.shape))
        is_chosen = ops.bitwise_and(holds, is_open)
        is_open = ops.bitwise_and(ops.bitwise_not(holds), is_open)
        if callable(piece):
            guarded = ops.select(is_chosen, flat, ops.stop_gradient(flat))
            piece = vmap(_of_one_point(piece, flat, args, kw))(guarded)
        values = ops.convert_like(operand("piecewise", piece), flat)
        result = ops.select(is_chosen, manipulation.broadcast_to(values, flat.shape), result)
    return ops.reshape(result, points.shape)


def compress(
    condition: ArrayLike,
    a: ArrayLike,
    axis: int | None = None,
    *,
    size: int | None = None,
    fill_value: ArrayLike = 0,
    out: None = None,
) -> Array:
    """The parts of `a` along `axis` for which a vector of conditions holds.

    Under `jit` or `vmap` it needs `size`, to which the result is cut or padded with `fill_value`.
    """
    refuse_out("compress", out)
    mask = operand("compress", condition)
    x, axis = manipulation.along_axis("compress", a, axis)
    if mask.ndim != 1:
        raise ValueError(f"compress needs a vector of conditions, got shape {mask.shape}.")
    if size is None:
        positions = np.flatnonzero(searching.contents("compress", mask))
        if positions.size and positions[-1] >= x.shape[axis]:
            raise ValueError(f"compress got a condition out of bounds for shape {x.shape}.")
        return manipulation.pick(x, positions, axis)
    mask = ops.slice_in_dim(ops.convert(mask, dtypes.bool_), 0, min(mask.size, x.shape[axis]))
    slots, is_found = searching.true_positions(mask, size=searching.static_size("compress", size))
    return padded(manipulation.pick(x, slots, axis), is_found, fill_value, axis)


def padded(x: Array, is_found: Array, fill_value: Any, axis: int = 0) -> Array:
    """`x` with `fill_value` in the parts along `axis` that were not found."""
    part = shapes.without(x.shape, [axis])
    fill = creation.asarray(fill_value) if isinstance(fill_value, list | tuple) else fill_value
    fill = manipulation.broadcast_to(ops.convert_like(fill, x), part)
    return ops.select(
        ops.broadcast_in_dim(is_found, x.shape, [axis]),
        x,
        ops.broadcast_in_dim(fill, x.shape, shapes.other_axes(x.ndim, [axis])),
    )


def extract(
    condition: ArrayLike, arr: ArrayLike, *, size: int | None = None, fill_value: ArrayLike = 0
) -> Array:
    """`compress` for the flattened condition and array."""
    mask = operand("extract", condition)
    flat = searching.contents("extract", mask).ravel() if size is None else manipulation.ravel(mask)
    return compress(flat, operand("extract", arr), size=size, fill_value=fill_value)


def _of_one_point(
    piece: Callable[..., Any], points: Array, args: Sequence[Any], kw: dict[str, Any]
) -> Callable[[Array], Any]:
    """A function that takes nothing else is traced once, as a branch of `lax.switch` is."""
    if args or kw or config.current().disable_jit:
        return lambda point: piece(point, *args, **kw)
    traced = trace_body("piecewise", piece, [points], [points.aval.without_axis(0)])
    return lambda point: traced.result_structure.unflatten(evaluate(traced.closed, [point]))
