"""What kernels are written with, besides refs and `jax.numpy`."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jax._src import ops
from jax._src.api.callbacks import debug_callback
from jax._src.control.cond import cond
from jax._src.control.derived_loops import fori_loop
from jax._src.core.refs import Ref
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.debugging import printing
from jax._src.numpy import manipulation
from jax._src.numpy.operands import static_integer
from jax._src.ops.barriers import stage
from jax._src.options import config
from jax._src.pallas.kernels import unwritten
from jax._src.pallas.specs import MemoryRef, described_type
from jax._src.pytrees import tree
from jax._src.refs.interface import freeze, new_ref
from jax._src.refs.views import Padded, View
from jax._src.types import shapes

T = TypeVar("T")


class _Point(NamedTuple):
    ids: Sequence[Array]
    extents: Sequence[int | Array]
    manual_axes: frozenset[Any]


_point: contextvars.ContextVar[_Point | None] = contextvars.ContextVar("point", default=None)


@contextlib.contextmanager
def at_point(
    ids: Sequence[Array], extents: Sequence[int | Array], manual_axes: frozenset[Any]
) -> Iterator[None]:
    """While a kernel is traced, whose refs may vary along `manual_axes`."""
    token = _point.set(_Point(ids, extents, manual_axes))
    try:
        yield
    finally:
        _point.reset(token)


def _current(function: str, axis: int) -> _Point:
    if (point := _point.get()) is None:
        raise ValueError(f"{function} can be called only in the kernel of a pallas_call.")
    if static_integer(axis, f"The axis of {function}") not in range(len(point.ids)):
        raise ValueError(f"{function}: a grid of rank {len(point.ids)} has no axis {axis}.")
    return point


def program_id(axis: int) -> Array:
    """The coordinate along `axis` of the point of the grid that the kernel runs for."""
    return _current("program_id", axis).ids[axis]


def num_programs(axis: int) -> int | Array:
    """The extent of the grid along `axis`. It is a Python integer unless that is traced."""
    point = _current("num_programs", axis)
    # A function that closes over a tracer is traced anew, so no other grid gets this extent.
    stage(point.ids[axis])
    return point.extents[axis]


def when(condition: ArrayLike) -> Callable[[Callable[[], Any]], None]:
    """A decorator that calls a function at once, if `condition` holds when the kernel runs."""

    def run(function: Callable[[], Any]) -> None:
        if not isinstance(condition, bool | np.bool_):
            cond(condition, function, lambda: None)
        elif condition:
            function()

    return run


def loop(
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    init_carry: Any = None,
    step: ArrayLike = 1,
    unroll: int | bool | None = None,
) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that calls `body(i)` at once for each `i` of `range(lower, upper, step)`.

    With `init_carry` it is `carry = body(i, carry)`, and the decorated name is the last carry.
    """
    first, last, stride = (int(x) if isinstance(x, np.integer) else x for x in (lower, upper, step))
    if isinstance(stride, int) and stride == 0:
        raise ValueError("loop needs a step that is not zero.")
    count = -((first - last) // stride)  # type: ignore[operator]

    def run(body: Callable[..., Any]) -> Any:
        def counted(i: Array, carry: Any) -> Any:
            index = first + i * stride
            return body(index) if init_carry is None else body(index, carry)

        return fori_loop(0, count, counted, init_carry, unroll=unroll)

    return run


def run_scoped(f: Callable[..., T], *types: Any, collective_axes: Any = (), **kw_types: Any) -> T:
    """Calls `f` with new refs, which `types` describe as `scratch_shapes` does."""
    args, kwargs = tree.map(empty_ref_like, (types, kw_types))
    return f(*args, **kwargs)


def with_scoped(
    *types: Any, collective_axes: Any = (), **kw_types: Any
) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """A decorator that adds the refs of `run_scoped` to a function's arguments."""

    def decorate(f: Callable[..., T]) -> Callable[..., T]:
        @functools.wraps(f)
        def scoped(*args: Any, **kwargs: Any) -> T:
            return run_scoped(functools.partial(f, *args, **kwargs), *types, **kw_types)

        return scoped

    return decorate


def run_state(f: Callable[[Any], None]) -> Callable[[T], T]:
    """A function of a pytree of arrays, which lets `f` change refs to them, and returns those."""

    def run(values: T) -> T:
        f(refs := tree.map(new_ref, values))
        return tree.map(freeze, refs)

    return run


def empty_ref_like(x: MemoryRef | Any) -> Ref:
    """A ref of the shape and dtype of `x`, which has not been written yet."""
    aval = described_type(x, "The description of a ref")
    if (point := _point.get()) is not None:
        aval = aval.annotated(None, point.manual_axes)
    return new_ref(unwritten(aval))


def pad_ref(ref: Ref | View, shape: Sequence[int]) -> View:
    """A view of a larger shape. Beyond the ends of `ref` it reads zeros, and writes are dropped."""
    wanted = shapes.as_shape(shape)
    if len(wanted) != ref.ndim or any(map(operator.lt, wanted, ref.shape)):
        raise ValueError(f"pad_ref cannot pad the shape {ref.shape} to {wanted}.")
    return Padded(ref, wanted)


def empty_like(x: Any) -> Any:
    """Arrays whose contents are not meant to be read, for a pytree of shapes and dtypes."""
    return tree.map(lambda leaf: ops.empty(leaf.shape, leaf.dtype), x)


def broadcast_to(a: ArrayLike, shape: Sequence[int]) -> Array:
    """`jax.numpy.broadcast_to`."""
    return manipulation.broadcast_to(a, shape)


def multiple_of(x: T, values: int | Sequence[int]) -> T:
    """`x`, with a promise of its alignment that only accelerators use."""
    return x


def delay(nanos: ArrayLike) -> None:
    """Asks an accelerator to idle. It has no effect."""


def debug_print(fmt: str, *args: ArrayLike) -> None:
    """Prints when the kernel runs. If `fmt` has no `{}`, the values follow it."""
    printing.debug_print(fmt if "{" in fmt else fmt + " {}" * len(args), *map(as_array, args))


def debug_check(condition: ArrayLike, message: str) -> None:
    """Under `enable_debug_checks(True)`, raises when the kernel runs unless `condition` holds."""

    def fail() -> None:
        raise AssertionError(f"A check in a kernel failed: {message}")

    if config.current().pallas_enable_debug_checks:
        cond(condition, lambda: None, lambda: debug_callback(fail))


def cdiv(a: Any, b: Any) -> Any:
    """`a / b` rounded up, for Python integers or arrays. `b` is positive."""
    return (a + b - 1) // b


def align_to(a: Any, alignment: Any) -> Any:
    """The least multiple of `alignment` that is at least `a`."""
    return cdiv(a, alignment) * alignment


def next_power_of_2(x: int) -> int:
    """The least power of two that is at least `x`."""
    if x < 0:
        raise ValueError(f"next_power_of_2 needs a nonnegative integer, got {x}.")
    return 1 << max(static_integer(x, "The argument of next_power_of_2") - 1, 0).bit_length()


def strides_from_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """How many elements lie between neighbours along each axis, in row-major order."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
