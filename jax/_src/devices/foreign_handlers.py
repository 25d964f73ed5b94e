"""Users' handlers of custom calls. XLA is told of them before it compiles."""

from __future__ import annotations

import contextlib
import ctypes
import re
from collections.abc import Iterator
from typing import Any

from jax._src.base import locks
from jax._src.base.errors import JaxRuntimeError

_XLA_PLATFORMS = {"cpu": "Host", "cuda": "CUDA", "gpu": "CUDA", "rocm": "ROCM"}

_handlers: dict[tuple[str, str], Any] = {}
_known_to_xla: set[tuple[str, str]] = set()
_lock = locks.held_across_forks()


def _xla_platform(platform: str) -> str:
    return _XLA_PLATFORMS.get(platform.lower(), platform)


def pycapsule(funcptr: Any) -> Any:
    """Wraps a function of a library that `ctypes` has loaded, for `register_ffi_target`."""
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )
    return signature(("PyCapsule_New", ctypes.pythonapi))(funcptr, None, None)


def register(name: str, handler: Any, platform: str) -> None:
    with _lock:
        key = (name, _xla_platform(platform))
        if key not in _known_to_xla:  # XLA keeps the first for good.
            _handlers[key] = handler


def address_on_cpu(name: str) -> int:
    if (capsule := _handlers.get((name, _xla_platform("cpu")))) is None:
        raise _not_found(name)
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    label = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    return get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, label)


def _not_found(name: str) -> JaxRuntimeError:
    return JaxRuntimeError(
        f"NOT_FOUND: No FFI handler is registered for {name!r} on this platform. Register one "
        "with jax.ffi.register_ffi_target."
    )


def tell(backend: Any) -> None:
    with _lock:
        for name, platform in _handlers.keys() - _known_to_xla:
            if platform == _xla_platform(backend.name):
                _known_to_xla.add((name, platform))
                with contextlib.suppress(JaxRuntimeError):  # Only a program that needs it fails.
                    backend.handle.register_custom_call(name, _handlers[name, platform], platform)


@contextlib.contextmanager
def explaining_errors() -> Iterator[None]:
    """The CPU plugin accepts a handler of any version, and then fails to find it."""
    try:
        yield
    except JaxRuntimeError as error:
        missing = re.search(
            r"custom call to (.+?) for (\w+)|handler registered for (.+?) on", str(error)
        )
        if missing is None:
            raise
        name = missing[1] or missing[3]
        if any(name == known for known, _ in _known_to_xla):
            raise JaxRuntimeError(
                f"UNIMPLEMENTED: XLA refused the handler of {name!r}, as it does one of an "
                "unsupported FFI version. It takes 0.1 and 0.2. Build the handler against "
                "jax.ffi.include_dir()."
            ) from error
        raise _not_found(name) from error
