"""Moving arrays between the host and a device, and waiting for them."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from _javelin import native

from jax._src.base import tree
from jax._src.core.values import Array, ArrayImpl, as_array
from jax._src.execute.backends import Device, SingleDeviceSharding
from jax._src.types import dtypes

T = TypeVar("T")


def device_put(x: Any, device: Device | SingleDeviceSharding | None = None) -> Any:
    """Makes an array of each leaf of `x`. Later writes to a NumPy leaf do not change it.

    If `device` is given, the arrays are committed to it.
    """
    sharding = SingleDeviceSharding(device) if isinstance(device, Device) else device
    if sharding is not None and not isinstance(sharding, SingleDeviceSharding):
        raise ValueError(
            f"device_put needs a Device, a SingleDeviceSharding or None, got {device!r}."
        )

    def put(leaf: Any) -> Array:
        array = as_array(leaf, "An argument of device_put")
        if not isinstance(array, ArrayImpl):
            return array
        return native.alias(array, array.aval, sharding or array._placement)

    return tree.map(put, x)


def device_get(x: Any) -> Any:
    """Makes a NumPy array of each array in the pytree `x`. Keys stay as they are."""

    def get(leaf: Any) -> Any:
        is_plain = isinstance(leaf, Array) and not isinstance(leaf.dtype, dtypes.ExtendedDType)
        return np.asarray(leaf) if is_plain else leaf

    return tree.map(get, x)


def block_until_ready(x: T) -> T:
    """Waits until every array in the pytree `x` is computed, and returns `x`."""
    for leaf in tree.leaves(x):
        if hasattr(leaf, "block_until_ready"):
            leaf.block_until_ready()
    return x
