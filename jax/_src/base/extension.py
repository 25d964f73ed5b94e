"""Adding methods, written in Python, to the native classes."""

from __future__ import annotations

import types
from collections.abc import Callable

from jax._src.base.source import api_boundary

_CLASS_BOOKKEEPING = {"__module__", "__doc__", "__dict__", "__weakref__", "__annotations__"}


def extends(*targets: type) -> Callable[[type], type]:
    """A class decorator that copies the members of the class it decorates into `targets`."""

    def copy_members(methods: type) -> type:
        for name, member in vars(methods).items():
            if name not in _CLASS_BOOKKEEPING:
                public = api_boundary(member) if isinstance(member, types.FunctionType) else member
                for target in targets:
                    setattr(target, name, public)
        return methods

    return copy_members
