"""Small eager calls that go straight to one of NumPy's loops."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from _javelin import native

from jax._src.base import repetition, source

F = TypeVar("F", bound=Callable[..., Any])


def like_numpy(function: F) -> F:
    """For a function that gives what NumPy's of the same name does, on operands of one dtype.

    The shortcut declines wherever that dtype would change, other than to bool.
    """
    ufunc, try_ufunc = getattr(np, function.__name__), native.try_ufunc

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = None if kwargs else try_ufunc(ufunc, args)
        return repetition.call(function, args, kwargs) if result is None else result

    return cast(F, source.never_recalled(call))
