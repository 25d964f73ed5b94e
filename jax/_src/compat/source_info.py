"""`jax.extend.source_info_util`: which frames are the user's, and the named scopes."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable, Iterator
from typing import Any

from _javelin import native

from jax._src.base import source
from jax._src.core.scopes import NameStack, SourceInfo, current_scope, in_scope


def register_exclusion(path: str) -> None:
    """Makes the files under `path` count as a library's, so that messages point past them."""
    if path not in native.internal_paths:
        native.internal_paths.append(path)


def include_frame(frame: types.FrameType) -> bool:
    """Whether a frame is the user's."""
    return not source.is_internal(frame.f_code)


def api_boundary(fun: Callable[..., Any], **_names: Any) -> Callable[..., Any]:
    """Hides the frames of libraries from the tracebacks of errors that leave `fun`."""
    return source.api_boundary(fun, is_foreign=True)


def current() -> SourceInfo:
    """The user's frames, and the open scopes."""
    return SourceInfo(source.capture(), current_name_stack())


def new_source_info() -> SourceInfo:
    """That of no place."""
    return SourceInfo((), NameStack())


def summarize(source_info: SourceInfo, num_frames: int = 1) -> str:
    """The innermost of the user's frames, as `file:line (function)`, one on each line."""
    location = source_info.traceback or ()
    starts = range(0, len(location), 2)[:num_frames]
    return "\n".join(source.describe(location[i:]).splitlines()[0] for i in reversed(starts))


def current_name_stack() -> NameStack:
    """The names of the open scopes."""
    return NameStack(current_scope())


def new_name_stack(name: str = "") -> NameStack:
    """An empty stack, or one with this name."""
    return NameStack([name] if name else [])


@contextlib.contextmanager
def set_name_stack(name_stack: NameStack) -> Iterator[NameStack]:
    """Replaces the open scopes in this block."""
    with in_scope(tuple(name_stack)):
        yield name_stack


def extend_name_stack(name: str) -> contextlib.AbstractContextManager[NameStack]:
    """Opens one more scope in this block."""
    return set_name_stack(current_name_stack().extend(name))


def reset_name_stack() -> contextlib.AbstractContextManager[NameStack]:
    """Closes all scopes in this block."""
    return set_name_stack(NameStack())


@contextlib.contextmanager
def user_context(traceback: Any, *, name_stack: NameStack | None = None) -> Iterator[None]:
    """Makes the operations in this block seem to come from another place."""
    outer = native.swap_location(traceback or None)
    try:
        with in_scope(current_scope() if name_stack is None else tuple(name_stack)):
            yield
    finally:
        native.swap_location(outer)
