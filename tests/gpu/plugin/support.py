"""For tests of XLA's plugin for CUDA. They run on a GPU, or on that of mock_driver/mock.h."""

import collections
import contextlib
import ctypes
import re

import pytest

import jax
from tests.gpu.support import DRIVER

IS_MOCK = hasattr(DRIVER, "MockStartRecord")

needs_plugin = pytest.mark.skipif(
    not jax.devices()[0].client.platform_version.startswith("cuda"), reason="needs XLA for CUDA"
)
needs_mock = pytest.mark.skipif(not IS_MOCK, reason="needs the mock driver")
needs_hardware = pytest.mark.skipif(IS_MOCK, reason="needs kernels that run")


@contextlib.contextmanager
def recorded():
    """Yields a dict that gains, for each call of the driver, the list of its sizes in bytes.

    Its keys are the functions' names, or "allocate", "upload", "download" and "copy".
    """
    calls = collections.defaultdict(list)
    DRIVER.MockStartRecord()
    try:
        yield calls
    finally:
        DRIVER.MockEndRecord.restype = ctypes.c_char_p
        for name, size in map(str.split, DRIVER.MockEndRecord().decode().splitlines()):
            calls[name].append(int(size))


@contextlib.contextmanager
def copies_held():
    """No copy ends before the block does."""
    DRIVER.MockHoldCopies(True)
    try:
        yield
    finally:
        DRIVER.MockHoldCopies(False)


def optimized(function, *arguments, **compiler_options):
    """The text of the program as it would run."""
    return jax.jit(function).lower(*arguments).compile(compiler_options).as_text()


def library_calls(text):
    return re.findall(r'custom_call_target="([^"]+)"', text)
