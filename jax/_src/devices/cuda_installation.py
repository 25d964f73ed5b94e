"""Which of NVIDIA's tools and libraries XLA's plugin is going to use."""

from __future__ import annotations

import ctypes
import functools
import os

from jax._src.devices import xla_flags
from jax._src.host.installed import file_stamp, installed_file

TOOLKIT_FLAG = "xla_gpu_cuda_data_dir"

# For each library whose kernels XLA chooses among: its place in NVIDIA's wheel, and the function
# that gives its version.
_TUNED_LIBRARIES = {
    "cudnn/lib/libcudnn.so.9": "cudnnGetVersion",
    "cu13/lib/libcublasLt.so.13": "cublasLtGetVersion",
}


@functools.cache
def toolkit() -> str:
    """The folder with `bin/ptxas` and `nvvm/libdevice`. XLA would begin in the working folder."""
    if chosen := xla_flags.value_of(TOOLKIT_FLAG):
        return chosen.strip("'\"")
    if assembler := installed_file("nvidia", "cu13/bin/ptxas"):
        return os.path.dirname(os.path.dirname(assembler))
    return os.getenv("CUDA_HOME") or os.getenv("CUDA_PATH") or "/usr/local/cuda"


def versions(driver: ctypes.CDLL | None) -> list[str]:
    """Of all that an executable's machine code and tuned choices depend on, beside the plugin."""
    interface = ctypes.c_int()
    if driver is not None and hasattr(driver, "cuDriverGetVersion"):
        driver.cuDriverGetVersion(ctypes.byref(interface))
    found = [str(interface.value), _kernel_module(), file_stamp(f"{toolkit()}/bin/ptxas")]
    return found + [_library_version(*item) for item in _TUNED_LIBRARIES.items()]


def _kernel_module() -> str:
    try:
        with open("/sys/module/nvidia/version") as file:
            return file.read()
    except OSError:
        return ""


def _library_version(path: str, function: str) -> str:
    if in_wheel := installed_file("nvidia", path):
        return file_stamp(in_wheel)  # Loading it would take longer than most compilations.
    try:
        return str(getattr(ctypes.CDLL(os.path.basename(path)), function)())
    except (OSError, AttributeError):
        return ""
