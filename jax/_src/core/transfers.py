"""What `jax.transfer_guard` does about data that moves between the host and devices.

Only the user's data counts. The constants inside a library function are part of its code.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import numpy as np
from _javelin import native

from jax._src.base import source
from jax._src.base.errors import JaxRuntimeError
from jax._src.options import config
from jax._src.pytrees import tree

F = TypeVar("F", bound=Callable[..., Any])

Direction = Literal["host_to_device", "device_to_device", "device_to_host"]

# The annotations of parameters that decide what is computed, such as `axis`, and hold no data.
_STATIC_ANNOTATION = re.compile(r"\b(int|bool|Axis|Axes|Dim|Shape)\b")


def explicit(function: F) -> F:
    """Marks a public function whose very purpose is a transfer."""
    vars(function)["_transfers_explicitly"] = True
    return function


def is_guarded(direction: Direction) -> bool:
    return _level(direction) != "allow"


def _level(direction: Direction) -> str:
    context = config.current()
    return (context.has_guards and getattr(context, f"transfer_guard_{direction}")) or "allow"


def report(direction: Direction, what: str) -> None:
    """Logs or refuses the transfer of `what`, as the options say."""
    action, _, covers_explicit = _level(direction).partition("_")
    call = source.current_call()
    is_explicit = call is not None and hasattr(call.f_locals["function"], "_transfers_explicitly")
    if action == "allow" or (is_explicit and not covers_explicit):
        return
    transfer = f"{direction.replace('_', '-')} transfer: {what}"
    if action == "log":
        import logging  # Slow to import.

        logging.getLogger("jax").warning("%s, at %s", transfer, source.describe(source.capture()))
        return
    function = "device_get" if direction == "device_to_host" else "device_put"
    cure = "" if covers_explicit else f" Make it explicit with `jax.{function}`."
    raise JaxRuntimeError(f"INVALID_ARGUMENT: Disallowed {transfer}.{cure}")


def _counts_from_host() -> bool:
    """While a program is traced, a host value becomes one of its constants."""
    return is_guarded("host_to_device") and native.current_trace().computes_on_arrays


def from_host(value: Any) -> None:
    """Reports a value of Python or NumPy that becomes an array, if it is the user's."""
    if _counts_from_host() and is_argument(value):
        is_numpy = hasattr(value, "dtype")
        what = f"{value.dtype}{list(value.shape)}" if is_numpy else type(value).__name__
        report("host_to_device", f"a {'NumPy' if is_numpy else 'Python'} {what}")


def of_new_array(x: native.Array) -> None:
    """Reports what `jnp.ones` or `jnp.array` has made, if the user called it with no array."""
    if _counts_from_host() and (call := source.current_call()):
        given = _arguments()
        function = call.f_locals["function"]
        is_direct = (
            function.__module__ == "jax._src.numpy.creation" and function.__name__ != "empty"
        )
        if is_direct and not any(isinstance(y, native.Array | np.ndarray) for y in given):
            report("host_to_device", f"the contents of a new {x.aval}")


def is_argument(value: Any) -> bool:
    """Whether it is among the data that the user has passed to the function that is running."""
    return any(x is value for x in _arguments())


def _arguments() -> list[Any]:
    if (call := source.current_call()) is None:
        return []
    function, args, kwargs = (call.f_locals[name] for name in ("function", "args", "kwargs"))
    try:
        bound = inspect.signature(function).bind(*args, **kwargs)
    except (TypeError, ValueError):
        return tree.leaves((args, kwargs))
    parameters = bound.signature.parameters
    return tree.leaves(
        [
            value
            for name, value in bound.arguments.items()
            if not _STATIC_ANNOTATION.search(str(parameters[name].annotation))
        ]
    )
