"""Names that exist only so that libraries can import them. Each raises when used."""

from __future__ import annotations

from typing import Any, NoReturn


def _refuse(name: str, advice: str) -> NoReturn:
    raise NotImplementedError(f"Javelin has no {name}, but for its name. {advice}")


_SAVE = "Save and restore arrays with orbax.checkpoint."
_CALL = "Each process runs its own Python, so call the function or the class directly."


class GlobalAsyncCheckpointManagerBase:
    """Not supported. Making one raises an error."""

    def __init__(self, *_: Any, **__: Any) -> None:
        _refuse(f"array_serialization.{type(self).__name__}", _SAVE)


class GlobalAsyncCheckpointManager(GlobalAsyncCheckpointManagerBase):
    """Not supported. Making one raises an error."""


def get_tensorstore_spec(ckpt_path: Any, *_: Any, **__: Any) -> NoReturn:
    """Not supported. It raises an error."""
    _refuse("array_serialization.get_tensorstore_spec", _SAVE)


def colocated_cpu_devices(devices_or_mesh: Any) -> NoReturn:
    """Not supported. It raises an error."""
    _refuse("colocated_cpu_devices", "Use jax.local_devices(backend='cpu').")


def colocated_python(fun: Any) -> NoReturn:
    """Not supported. It raises an error."""
    _refuse("colocated_python", _CALL)


def colocated_python_class(cls: type) -> type:
    """Not supported. Libraries apply it at import, so the error comes on making an instance."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        _refuse("colocated_python_class", _CALL)

    return type(cls.__name__, (), {"__init__": refuse, "__module__": cls.__module__})


class DeviceList:
    """Not supported. Making one raises an error."""

    def __init__(self, *_: Any) -> None:
        _refuse("DeviceList", "Use a tuple of devices.")


def fused_attention(*_: Any, **__: Any) -> NoReturn:
    """Not supported. Libraries that ask whether it applies take the error for a no."""
    _refuse("private interface to cuDNN", "Use dot_product_attention(implementation='cudnn').")
