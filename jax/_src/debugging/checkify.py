"""Run-time checks that compiled code returns as values."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api import arguments
from jax._src.base import source
from jax._src.core.functions import CallShape, trace_function
from jax._src.core.jaxpr import JaxprEqn
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayImpl, as_array, typeof
from jax._src.debugging.messages import Message
from jax._src.ops.checked import out_of_bounds, windows_out_of_bounds
from jax._src.ops.failures import Failure, Handler, Site, Wording, first_of_stacked, first_where
from jax._src.ops.indices import Windows
from jax._src.ops.scattering import Scatter, scatter_windows
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import register_pytree_node_class
from jax._src.transforms.instrument import Inspector, instrument
from jax._src.transforms.invalid_values import InvalidValues, is_inexact
from jax._src.types import dtypes


class JaxRuntimeError(ValueError):
    """What `Error.throw` raises."""


class JaxException(Exception):  # noqa: N818
    """A check that failed. Its note names the line."""


class FailedCheckError(JaxException):
    """The predicate of a `check` was false."""


class NaNError(JaxException):
    """An arithmetic operation gave NaN."""


class OOBError(JaxException):
    """An index was out of bounds."""


class DivisionByZeroError(JaxException):
    """A divisor was zero."""


class BatchedError(JaxException):
    """The failures under `vmap`. `error_mapping` has one for each mapped index that failed."""

    def __init__(self, error_mapping: dict[tuple[int, ...], JaxException]) -> None:
        super().__init__(error_mapping)
        self.error_mapping = error_mapping

    def __str__(self) -> str:
        return "\n".join(
            f"at mapped index {', '.join(map(str, index))}: {error}"
            for index, error in self.error_mapping.items()
        )


ErrorCategory = type[JaxException]

user_checks: frozenset[ErrorCategory] = frozenset([FailedCheckError])
nan_checks: frozenset[ErrorCategory] = frozenset([NaNError])
index_checks: frozenset[ErrorCategory] = frozenset([OOBError])
div_checks: frozenset[ErrorCategory] = frozenset([DivisionByZeroError])
float_checks = nan_checks | div_checks
automatic_checks = float_checks | index_checks
all_checks = automatic_checks | user_checks


@register_pytree_node_class
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Error:
    """The first check that failed, if any did. It is a pytree, so transformations can return it."""

    _sites: tuple[Site, ...] = ()
    _arrays: Sequence[Any] = ()

    def get(self) -> str | None:
        """The message, or None if no check failed."""
        exception = self.get_exception()
        return None if exception is None else str(exception)

    @source.api_boundary
    def get_exception(self) -> JaxException | None:
        """The failure as an exception, or None."""
        if not self._sites:
            return None
        arrays = list(map(as_array, self._arrays))
        failed = [tuple(index) for index in np.argwhere(np.asarray(arrays[0])).tolist()]
        found = {index: self._exception([x[index] for x in arrays]) for index in failed}
        return BatchedError(found) if found and arrays[0].ndim else found.get(())

    @source.api_boundary
    def throw(self) -> None:
        """Raises `JaxRuntimeError` if a check failed. Under a transformation it is a `check`."""
        check_error(self)

    def tree_flatten(self) -> tuple[Sequence[Any], tuple[Site, ...]]:
        return self._arrays, self._sites

    @classmethod
    def tree_unflatten(cls, sites: tuple[Site, ...], arrays: Sequence[Any]) -> Error:
        return cls(sites, arrays)

    def __repr__(self) -> str:
        return f"Error(checks={len(self._sites)})"

    def __str__(self) -> str:
        is_concrete = all(isinstance(x, ArrayImpl | np.ndarray) for x in self._arrays)
        return f"Error({self.get()})" if is_concrete else repr(self)

    def _exception(self, arrays: Sequence[Array]) -> Any:
        explained = Failure.unpack(self._sites, arrays).explain()
        assert explained is not None
        site, message = explained
        # JAX ends this message with a space.
        exception = site.category(message + " " * (site.category is OOBError))
        exception.add_note(f"  at {source.describe(site.location)}")
        return exception


init_error = Error()


def _throw(error: Error) -> None:
    if (exception := error.get_exception()) is not None:
        raise JaxRuntimeError(str(exception)) from exception


_CHECK = Handler(
    "check",
    lambda failure: _throw(Error(failure.sites, failure.arrays)),
    "Cannot abstractly evaluate a checkify.check which was not functionalized. Compiled code "
    "cannot raise, so wrap the function in `checkify.checkify`, and throw the error it returns.",
)
_DEBUG_CHECK = Handler("debug_check", lambda _: None)


def checkify(
    f: Callable[..., Any], errors: Iterable[ErrorCategory] = user_checks
) -> Callable[..., tuple[Error, Any]]:
    """A function that returns the pair (`Error`, what `f` returns), and so can be compiled.

    A failed check does not stop the computation. The error is that of the first one.

    Args:
      f: a function that can be traced, and may call `check`.
      errors: which checks count, as a union of `user_checks`, `nan_checks`, `div_checks` and
        `index_checks`. All but the first are added to each operation that could fail them.

    >>> from jax.experimental import checkify
    >>> error, _ = jax.jit(checkify.checkify(jnp.log, checkify.nan_checks))(-1.0)
    >>> error.get()
    'nan generated by primitive: log.'
    """
    arguments.check_callable(f, "checkify")
    categories = frozenset(errors)
    if not categories <= all_checks:
        raise ValueError(f"checkify needs a union of its sets of checks, got {errors!r}.")
    inspector = _Checks(frozenset([_CHECK, _DEBUG_CHECK]), categories)

    @arguments.wraps(f)
    @source.api_boundary
    def checked(*args: Any, **kwargs: Any) -> tuple[Error, Any]:
        # The arguments are closed over, so that they may be anything, and stay concrete.
        def call() -> Any:
            return f(*args, **kwargs)

        call.__name__ = source.function_name(f)
        traced = trace_function("checkify", call, CallShape(tree.structure(((), {}))), [])
        results, failure = instrument(traced.jaxpr, inspector).run(traced.captured)
        error = init_error if failure is None else Error(failure.sites, failure.arrays)
        return error, traced.result_structure.unflatten(results)

    return checked


def check(pred: Any, msg: str, *fmt_args: Any, debug: bool = False, **fmt_kwargs: Any) -> None:
    """Asserts that the boolean scalar `pred` holds. In compiled code it needs `checkify`.

    `msg` is formatted with the other arguments, which may be traced. With `debug`, it is
    `debug_check`.
    """
    is_array = isinstance(pred, bool | np.generic | np.ndarray | Array)
    if not is_array or typeof(pred).shape or typeof(pred).dtype != dtypes.bool_:
        raise TypeError(f"check takes a scalar pred as argument, of dtype bool, got {pred!r}.")
    message, values = Message.of(msg, fmt_args, fmt_kwargs)
    wording = Wording(message.key, lambda *values: f"{message.format(values)} (`check` failed)")
    failure = Failure.at(FailedCheckError, ops.bitwise_not(pred), wording, *values)
    failure.report(_DEBUG_CHECK if debug else _CHECK)


def debug_check(pred: Any, msg: str, *fmt_args: Any, **fmt_kwargs: Any) -> None:
    """Like `check` under `checkify`. Anywhere else it does nothing, and costs nothing."""
    check(pred, msg, *fmt_args, debug=True, **fmt_kwargs)


def check_error(error: Error) -> None:
    """Makes an `Error` a `check` again: it raises now, or goes to the enclosing `checkify`."""
    if not isinstance(error, Error):
        raise TypeError(f"check_error takes an Error as argument, got type {type(error)} instead.")
    if is_eager():
        _throw(error)
    elif error._sites:
        first_of_stacked(error._sites, list(map(as_array, error._arrays))).report(_CHECK)


# These give NaN only by passing on one that they are given, as moving elements around does.
_PASS_NAN_ON = {
    *("abs", "ceil", "clamp", "floor", "max", "min", "neg", "round", "sign", "stop_gradient"),
    *("bitcast_convert_type", "complex", "conj", "convert_element_type", "imag", "real"),
    *("device_put", "get", "optimization_barrier", "reduce_max", "reduce_min", "sort", "top_k"),
    "swap",
}
_NANS = InvalidValues(frozenset(), nans=True, infs=False)


@dataclasses.dataclass(frozen=True)
class _Checks(Inspector):
    categories: frozenset[ErrorCategory]

    def wants(self, site: Site) -> bool:
        return site.category in self.categories

    def inspect(self, eqn: JaxprEqn, operands: list[Any], results: list[Any]) -> list[Failure]:
        name, failures = eqn.primitive.name, []
        if OOBError in self.categories:
            failures += _index_failures(eqn, operands)
        if DivisionByZeroError in self.categories and name in ("div", "floor_divide"):
            (failed,) = first_where(ops.eq(operands[1], ops.constant(operands[1], 0)))
            wording = Wording.fixed("division by zero")
            failures.append(Failure.at(DivisionByZeroError, failed, wording))
        if NaNError in self.categories and not (eqn.primitive.structural or name in _PASS_NAN_ON):
            wording = Wording.fixed(f"nan generated by primitive: {name}.")
            failures += [
                Failure.at(NaNError, _NANS.is_in(x), wording) for x in filter(is_inexact, results)
            ]
        return failures


def _index_failures(eqn: JaxprEqn, operands: list[Any]) -> list[Failure]:
    name, params = eqn.primitive.name, eqn.rule_params
    if name == "clamp_index":
        place = params["shape"], params["axis"], params["size"]
        return [out_of_bounds(OOBError, operands[0], *place, wraps=False)]
    if name == "gather":
        windows = Windows(operands[0].shape, params["slice_sizes"], params["dimension_numbers"])
        return windows_out_of_bounds(OOBError, windows, operands[1])
    if isinstance(eqn.primitive, Scatter):
        x, indices, updates = operands[:3]
        windows = scatter_windows(x.shape, updates.shape, params["dimension_numbers"])
        return windows_out_of_bounds(OOBError, windows, indices)
    if name not in ("dynamic_slice", "dynamic_update_slice"):
        return []
    shape = operands[0].shape
    sizes = params["slice_sizes"] if name == "dynamic_slice" else operands[1].shape
    starts = operands[len(operands) - len(shape) :]
    return [
        out_of_bounds(OOBError, start, shape, axis, size, wraps=False)
        for axis, (start, size) in enumerate(zip(starts, sizes, strict=True))
    ]
