"""For tests of the GPU's kernels. They run on a GPU, or on the stand-in of stand_in/device.h."""

import contextlib
import ctypes
import re

import numpy as np
import pytest

import jax
from jax._src.devices import gpu_libraries, gpus

PLATFORM = jax.devices()[0].client.name
DRIVER = gpus.loaded_driver(PLATFORM) if PLATFORM in ("cuda", "rocm") else None

needs_kernels = pytest.mark.skipif(
    DRIVER is None or not gpu_libraries.any_installed(), reason="needs a GPU and its kernels"
)
needs_stand_in = pytest.mark.skipif(
    not hasattr(DRIVER, "StandInReset"), reason="needs the stand-in for a GPU"
)
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])


def kernels_in(lowered):
    return set(re.findall(r'kernel = "(\w+)"', lowered.as_text()))


def compiled(kernels, function, *arguments):
    """The results in NumPy, from a program that calls exactly these kernels."""
    lowered = jax.jit(function).lower(*arguments)
    assert kernels_in(lowered) == set(kernels.split())
    return jax.tree.map(np.asarray, lowered.compile()(*arguments))


@contextlib.contextmanager
def faults(failing="", diverging=""):
    """Yields a set that gains the names of the routines that the stand-in was asked for."""
    called = set()
    DRIVER.StandInReset(failing.encode(), diverging.encode())
    try:
        yield called
    finally:
        DRIVER.StandInCalls.restype = ctypes.c_char_p
        called.update(DRIVER.StandInCalls().decode().split())
        DRIVER.StandInReset(b"", b"")
