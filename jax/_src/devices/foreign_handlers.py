"""Users' handlers of custom calls, and the types of their state.

XLA is told of them before it compiles.
"""

from __future__ import annotations

import contextlib
import ctypes
import re
import warnings
from collections.abc import Iterator
from typing import Any

from _javelin import native

from jax._src.base import locks
from jax._src.base.errors import JaxRuntimeError

_XLA_PLATFORMS = {"cpu": "Host", "cuda": "CUDA", "gpu": "CUDA", "rocm": "ROCM"}

# Each key is a name and a platform.
_handlers: dict[tuple[str, str], dict[str, Any]] = {}  # A capsule for each stage.
_known_to_xla: set[tuple[str, str]] = set()
_refusals: dict[str, str] = {}  # XLA's reason, by the handler's name.
_state_types: dict[tuple[str, str], tuple[Any, Any]] = {}
_state_types_known_to_xla: set[tuple[str, str]] = set()
_lock = locks.held_across_forks()


def _xla_platform(platform: str) -> str:
    return _XLA_PLATFORMS.get(platform.lower(), platform)


def pycapsule(funcptr: Any) -> Any:
    """Wraps a function of a library that `ctypes` has loaded, for `register_ffi_target`."""
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )
    return signature(("PyCapsule_New", ctypes.pythonapi))(funcptr, None, None)


def register(name: str, stages: dict[str, Any], platform: str) -> None:
    with _lock:
        key = (name, _xla_platform(platform))
        if key not in _known_to_xla:  # XLA keeps the first for good.
            _handlers[key] = stages


def register_state_type(name: str, type_id: Any, type_info: Any, platform: str) -> None:
    with _lock:
        native.declare_state_type(type_id, type_info)
        _state_types.setdefault((name, _xla_platform(platform)), (type_id, type_info))


def new_call_site(name: str) -> native.CallSite:
    """For Javelin's CPU runtime, which like XLA's runs only these two stages."""
    if (stages := _handlers.get((name, _xla_platform("cpu")))) is None:
        raise _not_found(name)
    return native.CallSite(stages.get("instantiate"), stages["execute"])


def _not_found(name: str) -> JaxRuntimeError:
    return JaxRuntimeError(
        f"NOT_FOUND: No FFI handler is registered for {name!r} on this platform. Register one "
        "with jax.ffi.register_ffi_target."
    )


def tell(backend: Any) -> None:
    client, own_platform = backend.handle, _xla_platform(backend.name)
    with _lock:
        for name, platform in _state_types.keys() - _state_types_known_to_xla:
            if platform == own_platform:
                _state_types_known_to_xla.add((name, platform))
                try:
                    client.register_state_type(name, *_state_types[name, platform], platform)
                except JaxRuntimeError as error:  # This program may have no need of it.
                    warnings.warn(f"XLA refused the type of state {name!r}: {error}", stacklevel=2)
        for name, platform in _handlers.keys() - _known_to_xla:
            if platform != own_platform:
                continue
            stages = _handlers[name, platform]
            try:
                if len(stages) == 1:
                    client.register_custom_call(name, stages["execute"], platform)
                else:
                    client.register_stages(name, stages, platform)
            except JaxRuntimeError as error:
                # Only a program that needs it fails. The type of its state may yet be registered.
                _refusals[name] = str(error)
            else:
                _known_to_xla.add((name, platform))
                _refusals.pop(name, None)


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
        if name in _refusals:
            raise JaxRuntimeError(
                f"FAILED_PRECONDITION: XLA refused the handler of {name!r}: {_refusals[name]}"
            ) from error
        if any(name == known for known, _ in _known_to_xla):
            raise JaxRuntimeError(
                f"UNIMPLEMENTED: XLA refused the handler of {name!r}, as it does one of an "
                "unsupported FFI version. It takes 0.1 and 0.2. Build the handler against "
                "jax.ffi.include_dir()."
            ) from error
        raise _not_found(name) from error
