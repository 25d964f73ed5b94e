"""XLA's compiler for CUDA, told to compile for an H100 that is not there.

Javelin's own client needs a device, so this calls the plugin's C interface directly.
"""

import ctypes
import os
import re
from pathlib import Path

from _javelin import native

from jax._src.base.protobuf import field
from jax._src.devices import gpu_libraries
from jax._src.host.installed import installed_file

_DESCRIPTION = b"""
gpu_device_info {
  threads_per_block_limit: 1024
  threads_per_warp: 32
  shared_memory_per_block: 49152
  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  threads_per_core_limit: 2048
  core_count: 132
  fpus_per_core: 128
  block_dim_limit_x: 2147483647
  block_dim_limit_y: 65535
  block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000
  l2_cache_size: 52428800
  clock_rate_ghz: 1.98
  device_memory_size: 85049802752
  cuda_compute_capability { major: 9 }
  registers_per_core_limit: 65536
  registers_per_block_limit: 65536
}
platform_name: "CUDA"
dnn_version_info { major: 9 minor: 12 }
runtime_version { major: 13 }
device_description_str: "H100"
"""

_WORD = 8
_FFI_EXTENSION = 5  # Of PJRT_Extension_Type.
_Function = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)


def _required(package, path):
    if (found := installed_file(package, path)) is None:
        raise FileNotFoundError(f"{package}/{path} is missing. Pass --config=cuda.")
    return found


def _record(*fields):
    """A C struct of words. A string or another record stands for its address."""
    held = [ctypes.create_string_buffer(x) if isinstance(x, bytes) else x for x in fields]
    record = (ctypes.c_uint64 * len(held))(
        *(x if isinstance(x, int) else ctypes.addressof(x) for x in held)
    )
    record.held = held
    return record


def _word(address, position):
    return ctypes.c_uint64.from_address(address + _WORD * position).value


def _sized(text):
    return text, len(text)


def _named_string(name, value):
    """The words of a PJRT_NamedValue."""
    return 7 * _WORD, 0, *_sized(name), 0, *_sized(value)


def _compile_options(flags):
    """A CompileOptionsProto for one device. Each flag is a string or an integer."""
    assignment = field(1, 1) + field(2, 1) + field(3, field(1, 0))
    options = field(3, field(1, -1) + field(4, 1) + field(5, 1) + field(9, assignment))
    for name, value in flags.items():
        typed = field(1, value.encode()) if isinstance(value, str) else field(3, value)
        options += field(7, field(1, name.encode()) + field(2, typed))
    return options


def _function_names():
    """Those of PJRT_Api, in order. A newer plugin only has more at the end."""
    header = Path(_required("xla_plugins", "xla_cpu_pjrt/include/pjrt_c_api.h")).read_text()
    return re.findall(r"^\s+_PJRT_API_STRUCT_FIELD\((\w+)\);", header, re.MULTILINE)


def _kernels_handler():
    """Our kernels need no library of NVIDIA's until they run."""
    open_kernels = ctypes.CDLL(_required("_javelin_cuda", "kernels.so")).JavelinOpenKernels
    open_kernels.restype = ctypes.c_void_p
    return open_kernels(gpu_libraries._INTERFACE_VERSION, None, 0)


def _callback_handler():
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_in = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    return pointer_in(native.gpu_callback_handler(None), None)


class Compiler:
    def __init__(self):
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        get_api = ctypes.CDLL(_required("jax_plugins", "xla_cuda13/xla_cuda_plugin.so")).GetPjrtApi
        get_api.restype = ctypes.c_void_p
        self._api = get_api()
        # A size, the extensions and three words of version come first.
        self._functions = {x: _word(self._api, i) for i, x in enumerate(_function_names(), 5)}
        self._call("PJRT_Plugin_Initialize")
        options = _record(
            *_named_string(b"target_config", _DESCRIPTION), *_named_string(b"topology", b"1x1x1")
        )
        self._topology = self._call(
            "PJRT_TopologyDescription_Create", *_sized(b"cuda"), options, 2, 0
        )
        self._register(gpu_libraries.TARGET.encode(), _kernels_handler())
        self._register(b"javelin_callback", _callback_handler())
        self._flags = {
            "xla_gpu_autotune_level": 0,  # Tuning would run kernels.
            "xla_gpu_cuda_data_dir": _required("nvidia", "cu13"),
        }

    def compile(self, text):
        """Makes machine code of a module, and drops it. Raises what the compiler objects to."""
        program = _record(6 * _WORD, 0, *_sized(text.encode()), *_sized(b"mlir"))
        options = _sized(_compile_options(self._flags))
        executable = self._call("PJRT_Compile", self._topology, program, *options, 0, 0)
        self._call("PJRT_Executable_Destroy", executable)

    def _call(self, name, *fields):
        """Returns the last field, which is where a function puts what it makes."""
        arguments = _record(_WORD * (len(fields) + 2), 0, *fields)
        self._check(_Function(self._functions[name])(arguments))
        return arguments[-1]

    def _check(self, error):
        if error:
            arguments = _record(5 * _WORD, 0, error, 0, 0)
            _Function(self._functions["PJRT_Error_Message"])(arguments)
            raise RuntimeError(ctypes.string_at(*arguments[3:]).decode())

    def _register(self, name, handler):
        extension = _word(self._api, 1)
        while ctypes.c_int.from_address(extension + _WORD).value != _FFI_EXTENSION:
            extension = _word(extension, 2)
        # The last field, the handler's traits, has half a word.
        arguments = _record(6 * _WORD + 4, *_sized(name), handler, *_sized(b"CUDA"), 0)
        self._check(_Function(_word(extension, 5))(arguments))
