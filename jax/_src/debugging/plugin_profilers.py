"""PJRT's profiler extension, through which a plugin records what its devices do."""

from __future__ import annotations

import ctypes
from ctypes import c_int, c_size_t, c_void_p
from typing import Any

from jax._src.base import protobuf
from jax._src.base.errors import JaxRuntimeError
from jax._src.devices import backends

_PROFILER_EXTENSION = 1


def _record(**fields: Any) -> Any:
    """A C structure. Each of this interface begins with its own size."""
    layout = [("struct_size", c_size_t), *fields.items()]
    return type("Record", (ctypes.Structure,), {"_fields_": layout})


# The leading fields of the records in pjrt_c_api.h and profiler_c_api.h.
_Function = ctypes.CFUNCTYPE(c_void_p, c_void_p)
_PluginApi = _record(extension_start=c_void_p)
_Extension = _record(type=c_int, next=c_void_p, profiler_api=c_void_p)
_FUNCTIONS = "error_destroy error_message error_get_code create destroy start stop collect_data"
_ProfilerApi = _record(priv=c_void_p, **dict.fromkeys(_FUNCTIONS.split(), _Function))
_Error = _record(priv=c_void_p, error=c_void_p)
_Message = _record(priv=c_void_p, error=c_void_p, message=c_void_p, message_size=c_size_t)
_Creation = _record(options=ctypes.c_char_p, options_size=c_size_t, profiler=c_void_p)
_Subject = _record(profiler=c_void_p)
_Collection = _record(profiler=c_void_p, buffer=c_void_p, size=c_size_t)


def _filled(record: Any, **values: Any) -> Any:
    return record(struct_size=ctypes.sizeof(record), **values)


class PluginProfiler:
    """One recording by one plugin."""

    def __init__(self, name: str, api_address: int) -> None:
        self.name, self._api = name, _ProfilerApi.from_address(api_address)

    def start(self, host_level: int, device_level: int) -> None:
        # A ProfileOptions message. Without its version, the levels would be ignored.
        fields = {2: host_level, 3: device_level, 5: 1}
        options = b"".join(map(protobuf.field, fields, fields.values()))
        creation = _filled(_Creation, options=options, options_size=len(options))
        self._call(self._api.create, creation)
        self._subject = _filled(_Subject, profiler=creation.profiler)
        try:
            self._call(self._api.start, self._subject)
        except JaxRuntimeError:
            self._call(self._api.destroy, self._subject)
            raise

    def stop(self) -> bytes:
        """What was recorded, as an XSpace message."""
        try:
            self._call(self._api.stop, self._subject)
            return self._collect()
        finally:
            self._call(self._api.destroy, self._subject)

    def _collect(self) -> bytes:
        """The interface asks for two calls, but XLA answers the first with a buffer of its own."""
        collection = _filled(_Collection, profiler=self._subject.profiler)
        self._call(self._api.collect_data, collection)
        if collection.buffer is None:
            room = ctypes.create_string_buffer(collection.size)
            collection.buffer = ctypes.addressof(room)
            self._call(self._api.collect_data, collection)
        space = ctypes.string_at(collection.buffer, collection.size)
        try:
            protobuf.parse(space)
        except ValueError:  # Some releases count one byte too many.
            return space.removesuffix(b"\0")
        return space

    def _call(self, function: Any, arguments: Any) -> None:
        if error := function(ctypes.byref(arguments)):
            found = _filled(_Message, error=error)
            self._api.error_message(ctypes.byref(found))
            text = ctypes.string_at(found.message, found.message_size).decode(errors="replace")
            self._api.error_destroy(ctypes.byref(_filled(_Error, error=error)))
            raise JaxRuntimeError(text)


def profiler_in(name: str, path: str) -> PluginProfiler | None:
    """That of the plugin at `path`, if it has one."""
    get_api = ctypes.CDLL(path).GetPjrtApi
    get_api.restype = c_void_p
    address = _PluginApi.from_address(get_api()).extension_start
    while address:
        extension = _Extension.from_address(address)
        if extension.type == _PROFILER_EXTENSION and extension.profiler_api:
            return PluginProfiler(name, extension.profiler_api)
        address = extension.next
    return None


def plugin_profilers() -> list[PluginProfiler]:
    """Those of the default back end and of others that are in use."""
    backends.default_backend()
    names = {x.path: x.name for x in list(backends._backends.values()) if x.handle is not None}
    return [found for path, name in names.items() if (found := profiler_in(name, path))]
