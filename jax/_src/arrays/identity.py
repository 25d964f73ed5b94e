"""What libraries ask of an array's class, without an array at hand."""

from __future__ import annotations

from typing import Any

from jax._src.arrays import methods  # noqa: F401
from jax._src.core.values import Array, ArrayImpl

# opt_einsum, autoray and PennyLane choose their back end by the package of an array's class.
ArrayImpl.__module__ = "jaxlib._jax"


class _OnlyConcrete:
    """Puts a member of concrete arrays on `jax.Array`, and leaves tracers without it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return vars(ArrayImpl)[self._name]
        raise AttributeError(f"A traced array has no attribute '{self._name}'.")


_MEMBERS = """__copy__ __deepcopy__ addressable_data addressable_shards committed copy_to_host_async
    device global_shards is_fully_addressable is_fully_replicated item sharding"""
for _name in _MEMBERS.split():
    if _name not in vars(Array):
        setattr(Array, _name, _OnlyConcrete(_name))
