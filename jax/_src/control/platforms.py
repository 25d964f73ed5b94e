"""Code that differs between platforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src.control.cond import Platforms, branch_for, run_branch
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array, scalar
from jax._src.devices.placements import find_target
from jax._src.graph.nodes import Node
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def platform_dependent(
    *args: Any, default: Callable[..., Any] | None = None, **per_platform: Callable[..., Any]
) -> Any:
    """Calls the function that is named after the platform which the program is compiled for.

    All functions are traced, and must return the same types. Only one is compiled.

    >>> jax.lax.platform_dependent(1, tpu=lambda x: x + 1, default=lambda x: x - 1)
    Array(0, dtype=int32, weak_type=True)
    """
    if "gpu" in per_platform:
        raise ValueError("platform_dependent takes 'cuda' or 'rocm' as a platform, not 'gpu'.")
    functions = per_platform | ({} if default is None else {"default": default})
    if not functions:
        raise ValueError("platform_dependent needs a function for a platform, or a default.")
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"platform_dependent: the '{name}' branch must be a callable.")
    platforms = tuple(None if name == "default" else (name,) for name in functions)
    index = platform_index_p.bind(platforms=platforms)
    return run_branch("platform_dependent", index, functions, args, branches_platforms=platforms)


class PlatformIndex(Primitive):
    def infer(self, *, platforms: Platforms) -> ArrayType:
        return ArrayType((), dtypes.int32)

    def impl(self, *, platforms: Platforms) -> Array:
        platform = find_target(self.name, ()).platform
        return scalar(branch_for(platform, platforms), dtypes.int32)

    def lower(self, out: Lowering, result: ArrayType, *, platforms: Platforms) -> Node:
        index = np.array(branch_for(out.platform, platforms), np.int32)
        return out.constant(index, result)


platform_index_p = PlatformIndex("platform_index")
