"""Places in the user's code, and errors that point to them."""

from __future__ import annotations

import contextlib
import functools
import itertools
import linecache
import os
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from _javelin import native

from jax._src.base import errors, repetition
from jax._src.options import config

F = TypeVar("F", bound=Callable[..., Any])

Location = tuple[Any, ...]
"""Code objects and instruction offsets in turn, innermost first, of the user's frames alone."""


class Backward(Location):
    """The location of an operation that is part of the reverse-mode derivative of that line."""


capture: Callable[[], Location] = native.capture_location

# Libraries add their own paths to the list, but their errors are not ours to reword.
_OUR_PATHS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, functools.__file__)
native.internal_paths.extend(_OUR_PATHS)

_MISTAKES = (TypeError, ValueError, IndexError, OverflowError, NotImplementedError)


@contextlib.contextmanager
def pretending(location: Location) -> Iterator[None]:
    """Makes `capture` give `location`."""
    outer = native.swap_location(location)
    try:
        yield
    finally:
        native.swap_location(outer)


def describe(location: Location) -> str:
    """The innermost frame as `file:line (function)`, followed by the text of that line."""
    if not location:
        return "an unknown line"
    return _describe_line(location[0], line_number(location))


def line_number(location: Location) -> int:
    """That of the innermost frame."""
    code, offset = location[:2]
    line = next(itertools.islice(code.co_positions(), max(offset, 0) // 2, None))[0]
    return line or code.co_firstlineno


def at_line(category: type[Exception], message: str, location: Location) -> Exception:
    """An error that names `location`, and not the line at which it is raised."""
    place = "in the backward pass of" if isinstance(location, Backward) else "at"
    error = category(f"{message}\n  {place} {describe(location)}")
    vars(error)["_names_its_line"] = True
    return error


def describe_function(function: Callable[..., Any]) -> str:
    """The name of a user's function, with where it is defined if that is known."""
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    name = function_name(function)
    if code is None or is_internal(code):
        return name
    return f"{name} at {code.co_filename}:{code.co_firstlineno}"


def function_name(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issues a warning that is attributed to the user's line."""
    repetition.refuse_recording()
    frame: types.FrameType | None = sys._getframe()
    level = 1
    while frame is not None and is_internal(frame.f_code):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def api_boundary(function: F, *, is_foreign: bool = False) -> F:
    """Makes errors from `function` name the user's line, and end their traceback there.

    It also keeps an operation that has nothing to do, such as `+x`, from returning its operand
    itself, which donating or deleting the operand would then delete too. The result is a second
    array on the same memory. The results of a foreign function are left as they are.
    """
    is_exempt = is_foreign or _keeps_identity(function)
    is_recalled = not is_exempt and may_be_recalled(function)
    unshared, repeat = native.unshared, repetition.call

    @functools.wraps(function)
    def boundary(*args: Any, **kwargs: Any) -> Any:
        try:
            if is_exempt:
                result = function(*args, **kwargs)
            elif is_recalled:  # This counts references, so no variable may hold the result yet.
                result = unshared(repeat(function, args, kwargs), kwargs)
            else:
                result = unshared(function(*args, **kwargs), kwargs)
            if on_return and (inspect := on_return.pop(sys._getframe(), None)):
                inspect(result)
            return result
        except Exception as error:
            on_return.pop(sys._getframe(), None)
            _present(error)
            raise

    return cast(F, boundary)


# What these return, such as the leaves of a pytree, is passed on and not computed.
_MODULES_THAT_KEEP_IDENTITY = tuple(
    f"jax._src.{name}"
    for name in ("base", "options", "pytrees", "types", "core", "compat", "arrays.methods")
)


def _keeps_identity(function: Callable[..., Any]) -> bool:
    module = getattr(function, "__module__", None) or ""
    return module.startswith(_MODULES_THAT_KEEP_IDENTITY) or hasattr(function, "_keeps_identity")


def keeps_identity(function: F) -> F:
    """Marks a public function that is meant to return the very arrays that it is given."""
    vars(function)["_keeps_identity"] = True
    return function


# Their functions do nothing but apply primitives to their arguments.
_REPEATABLE_MODULES = tuple(
    f"jax._src.{name}."
    for name in ("ops", "numpy", "linalg", "fft", "random", "nn", "image", "scipy")
)


def may_be_recalled(function: Callable[..., Any]) -> bool:
    module = getattr(function, "__module__", None) or ""
    return module.startswith(_REPEATABLE_MODULES) and not hasattr(function, "_is_never_recalled")


def never_recalled(function: F) -> F:
    """Marks a public function that has effects, or a quicker way than base/repetition.py."""
    vars(function)["_is_never_recalled"] = True
    return function


on_return: dict[types.FrameType, Callable[[Any], None]] = {}
"""For the frame of a `current_call`, what is to see its result before the user does."""

_BOUNDARY_CODE = api_boundary(print).__code__


def current_call() -> types.FrameType | None:
    """The frame of the public function that the innermost line of the user's code called."""
    frame: types.FrameType | None = sys._getframe()
    found = None
    while frame is not None and is_internal(frame.f_code):
        if frame.f_code is _BOUNDARY_CODE:
            found = frame
        frame = frame.f_back
    return found


def publish(namespace: dict[str, Any]) -> None:
    """Puts an `api_boundary` around the functions that a public module re-exports.

    Internal code calls the bare functions, so it pays nothing and cannot be monkey-patched.
    """
    for name, value in namespace.items():
        if name.startswith("_") or value is publish:
            continue
        if isinstance(value, types.FunctionType) and value.__module__.startswith("jax._src."):
            if value not in _published:
                _published[value] = wrapper = api_boundary(value)
                # Pickle finds a function by these two.
                wrapper.__module__, wrapper.__qualname__ = namespace["__name__"], name
            namespace[name] = _published[value]


_published: dict[Callable[..., Any], Callable[..., Any]] = {}


def _describe_line(code: types.CodeType, line: int) -> str:
    text = linecache.getline(code.co_filename, line).strip()
    return f"{code.co_filename}:{line} ({code.co_name})" + (f"\n    {text}" if text else "")


def is_internal(code: types.CodeType) -> bool:
    return code.co_filename.startswith(tuple(native.internal_paths))


def _present(error: Exception) -> None:
    entries = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    users = [entry for entry in entries if not is_internal(entry.tb_frame.f_code)]
    is_ours = entries[-1].tb_frame.f_code.co_filename.startswith(_OUR_PATHS)
    has_message = len(error.args) == 1 and isinstance(error.args[0], str)
    is_mistake = type(error) in _MISTAKES or type(error).__module__ == errors.__name__
    if is_ours and is_mistake and has_message and not hasattr(error, "_names_its_line"):
        if users:
            place = _describe_line(users[-1].tb_frame.f_code, users[-1].tb_lineno)
        else:
            place = describe(capture())
        error.args = (f"{error.args[0]}\n  at {place}",)
        vars(error)["_names_its_line"] = True
    if config.current().traceback_filtering != "off":
        trimmed = None
        for entry in reversed(users):
            trimmed = types.TracebackType(trimmed, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
        error.__traceback__ = trimmed
