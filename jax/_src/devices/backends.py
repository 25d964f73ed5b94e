"""PJRT plugins and their devices. Nothing is loaded until a device is needed."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from _javelin import native

from jax._src.base import locks, source
from jax._src.base.platforms import GPUS
from jax._src.devices import cuda_installation, gpus, plugins, xla_flags
from jax._src.host import cpu_kernels, threads
from jax._src.host.environment import variables
from jax._src.host.installed import file_stamp, installed_file
from jax._src.options import config
from jax._src.types import memory


class Device:
    """A processor that can hold arrays and run compiled programs."""

    def __init__(self, client: Backend, handle: Any, number: int, process: int) -> None:
        """Another process's CPU has the handle of one of ours, which is never used."""
        self.client, self.handle, self.id = client, handle, number
        self.device_kind: str = handle.kind if handle else "cpu"
        self.process_index = self.host_id = self.task_id = process
        self.platform = client.platform
        if client.name != "cpu":  # Such as `compute_capability` and `core_count`.
            vars(self).update(handle.attributes() | vars(self))

    @property
    def is_addressable(self) -> bool:
        """Whether it belongs to this process."""
        return self.process_index == self.client.process_index()

    @property
    def local_hardware_id(self) -> int | None:
        """The number by which the vendor's driver knows it. None if it is another process's."""
        if not self.is_addressable:
            return None
        return self.handle.hardware_id() if self.handle else 0

    def default_memory(self) -> Memory:
        """Where its arrays are."""
        return Memory(self)

    def addressable_memories(self) -> list[Memory]:
        """Its own memory and the host's. For the CPU, they differ only in name."""
        return [Memory(self, kind) for kind in memory.KINDS]

    def memory(self, kind: str) -> Memory:
        """Its memory of this kind: "device", "pinned_host" or "unpinned_host"."""
        return Memory(self, memory.checked_kind(kind))

    def memory_stats(self) -> dict[str, int] | None:
        """How much of its memory is in use. None for the CPU, which shares the host's."""
        if not self.is_addressable:
            raise ValueError(f"{self} belongs to another process, so its memory is not known here.")
        statistics = None if self.platform == "cpu" else self.handle.memory_statistics()
        if statistics and statistics.get("bytes_limit") == 0:  # The driver's pool has none.
            statistics["bytes_limit"] = getattr(self, "device_memory_bytes_limit", 0)
        return statistics

    def __repr__(self) -> str:
        return f"{self.client.name.capitalize()}Device(id={self.id})"

    def __str__(self) -> str:
        return f"{self.client.name}:{self.id}"

    def __reduce__(self) -> tuple[Any, ...]:
        return find_device, (self.client.name, self.id)


@dataclasses.dataclass(frozen=True)
class Memory:
    """A memory that one device can reach."""

    device: Device
    kind: str = memory.DEVICE

    @property
    def platform(self) -> str:
        return self.device.platform

    @property
    def process_index(self) -> int:
        return self.device.process_index

    def addressable_by_devices(self) -> list[Device]:
        return [self.device]


def find_device(platform: str, number: int) -> Device:
    """Pickles refer to this function, so its place and its arguments must not change."""
    for device in devices(platform):
        if device.id == number:
            return device
    raise ValueError(f"There is no device {platform}:{number}, only {devices(platform)}.")


def handles_of(devices: Sequence[Device]) -> list[native.Device]:
    """This process's devices among `devices`."""
    return [device.handle for device in devices if device.is_addressable]


def _spare_cpu_client() -> native.Client:
    """For programs that must not queue behind others: see jaxlib/python/scheduling.h."""
    path, options = get_backend("cpu").path, {"cpu_device_count": local_device_count("cpu")}
    with variables(threads.start_xla()):
        return native.Client(path, options, True, None)


native.set_spare_client_maker(_spare_cpu_client)


executables: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
"""Each compiled program, with the name of its back end. The compilers enter them."""


class Backend:
    """A loaded plugin.

    Attributes:
      name: that under which it was registered, and for which programs are lowered.
      platform: the same, except that it is "gpu" for "cuda" and "rocm".
      handle: None for a CPU without its plugin, where only eager kernels run.
      program_across_processes: None if the plugin runs such programs itself.
    """

    runtime_type = "pjrt"

    def __init__(self, name: str, client: native.Client | None, path: str) -> None:
        self.name, self.path = name, path
        self.platform = "gpu" if name in GPUS else name
        self.handle: Any = client
        self._process = client.process_index if client else 0
        self._devices = (
            [Device(self, x, x.id, x.process_index) for x in client.devices()]
            if client
            else [Device(self, None, 0, 0)]
        )
        self.program_across_processes: Any = None

    @property
    def platform_version(self) -> str:
        """What the plugin was built for, such as "cuda 13000"."""
        return self.handle.platform_version() if self.handle else "cpu"

    @functools.cached_property
    def fingerprint(self) -> str:
        """It changes with whatever is installed that an executable depends on."""
        driver = gpus.loaded_driver(self.name) if self.name in GPUS else None
        versions = cuda_installation.versions(driver) if self.name == "cuda" else []
        if self.name == "rocm":
            versions = gpus.rocm_versions(driver)
        return "\n".join([file_stamp(self.path), *versions])

    def keep_cards(self, numbers: Any) -> None:
        """Hides the devices that the plugin has beyond those which were asked for."""
        self._devices = [x for x in self._devices if x.local_hardware_id in numbers]

    def span_processes(self, process: int, counts: Sequence[int], make_program: Any) -> None:
        """Lists the devices of all processes, for a plugin that knows only its own."""
        handles, numbers = [x.handle for x in self._devices], itertools.count()
        self._process, self.program_across_processes = process, make_program
        self._devices = [
            Device(self, handles[i if owner == process else 0], next(numbers), owner)
            for owner, count in enumerate(counts)
            for i in range(count)
        ]

    def devices(self) -> list[Device]:
        return list(self._devices)

    def local_devices(self) -> list[Device]:
        return [device for device in self._devices if device.is_addressable]

    def device_count(self) -> int:
        return len(self._devices)

    def local_device_count(self) -> int:
        return len(self.local_devices())

    def process_index(self) -> int:
        return self._process

    def live_executables(self) -> list[Any]:
        """The compiled programs for this platform that anything still holds, caches included."""
        return [x for x, platform in list(executables.items()) if platform == self.name]

    def live_arrays(self) -> list[Any]:
        """The arrays on this platform that have not been freed or deleted."""

        def platform(x: Any) -> str:
            return x._placement.sharding.local_devices[0].client.name if x._placement else "cpu"

        return [x for x in native.live_arrays() if platform(x) == self.name]


def _cpu_plugin_path() -> str | None:
    if plugin := plugins.installed().get("cpu"):
        return plugin.path
    built_from_source = installed_file("_javelin", "xla_cpu_pjrt.so")
    return built_from_source or installed_file("xla_plugins", "xla_cpu_pjrt/xla_cpu_pjrt.so")


def _cpu_device_count() -> int:
    count = xla_flags.value_of("xla_force_host_platform_device_count") or ""
    return config.current().num_cpu_devices or max(int(count) if count.isdecimal() else 1, 1)


def _check_cpu_device_count(count: Any) -> None:
    if "cpu" in _backends and count != _backends["cpu"].local_device_count():
        raise RuntimeError(
            "jax_num_cpu_devices must be set before the first jit or the first look at a device, "
            "which start XLA."
        )


# XLA takes these only from the environment.
_XLA_FLAGS = {
    # A loop whose body touches fewer bytes becomes one kernel. Products in a larger one are slow.
    "xla_backend_extra_options": "xla_cpu_small_while_loop_byte_threshold=65536",
    # By default, XLA aborts the process if a device is a minute late for a collective.
    "xla_cpu_collective_call_terminate_timeout_seconds": 2**31 - 1,
}


def _load_cpu() -> Backend:
    if (path := _cpu_plugin_path()) is None:
        return Backend("cpu", None, "")
    options = {"cpu_device_count": _cpu_device_count()}
    flags = xla_flags.environment("cpu", path, {"cpu_device_count": 1}, _XLA_FLAGS)
    with variables(flags | threads.start_xla()):
        client = native.Client(path, options, True, None)
    client.register_custom_call("javelin_callback", native.callback_handler, "Host")
    client.register_custom_call("javelin_loop_exit", native.loop_exit_handler, "Host")
    for name, handler in cpu_kernels.custom_calls().items():
        client.register_custom_call(name, handler, "Host")
    return Backend("cpu", client, path)


class Membership(NamedTuple):
    """This process's place in a run of several, which accelerators are told as they load."""

    process: int = 0
    num_processes: int = 1
    device_ids: Sequence[int] | None = None
    store_for: Callable[[str], Any] = lambda name: None


membership = Membership()


def _load_accelerator(name: str, plugin: plugins.Plugin) -> Backend:
    options = gpus.client_options(name, membership.device_ids) if name in GPUS else {}
    options |= (plugin.options() if callable(plugin.options) else plugin.options) or {}
    trial_options = gpus.with_least_memory(options) if name in GPUS else options
    flags = xla_flags.environment(name, plugin.path, trial_options, {})
    store, cards = None, options.get("visible_devices")
    if membership.num_processes > 1:
        options |= {"node_id": membership.process, "num_nodes": membership.num_processes}
        store = membership.store_for(name)
    elif name in GPUS:
        options = gpus.without_gaps(options)
    with variables(flags):
        client = native.Client(plugin.path, options, False, store)
    plugins.check_stablehlo(client.attributes())
    backend = Backend(name, client, plugin.path)
    if options.get("visible_devices") != cards:
        backend.keep_cards(cards)
    if not backend.local_devices():
        raise RuntimeError("It has no devices.")
    if membership.num_processes > 1 and len({x.process_index for x in backend.devices()}) == 1:
        raise RuntimeError("It does not see the devices of the other processes.")
    if options.get("allocator") == "cuda_async" and name == "cuda" and not options["preallocate"]:
        for device in handles_of(backend.devices()):
            gpus.keep_freed_memory(device.hardware_id(), options["memory_fraction"])
    return backend


_backends: dict[str, Backend] = {}
_failures: dict[str, str] = {}
_loading = locks.held_across_forks()
config.num_cpu_devices.before_update = _check_cpu_device_count


def _load(name: str) -> Backend:
    """An accelerator is tried only once."""
    with _loading:
        if name not in _backends and name not in _failures:
            os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")  # INFO lines are not for users.
            if name == "cpu":
                _backends[name] = _load_cpu()
            else:
                plugin = plugins.installed()[name]
                try:
                    _backends[name] = _load_accelerator(name, plugin)
                except (RuntimeError, ValueError, TypeError) as error:
                    _failures[name] = (
                        f"Unable to initialize backend {name!r} from {plugin.path}: {error}"
                    )
        if name in _failures:
            raise RuntimeError(_failures[name])
        return _backends[name]


def _known(platform: str) -> str:
    """The registered name for what a user calls a platform."""
    if platform == "cpu":
        return platform
    names = GPUS if platform == "gpu" else (platform,)
    with _loading:
        if not plugins.installed().keys() & names:
            plugins.run_entry_points()
        found = [name for name in names if name in plugins.installed()]
    if not found:
        raise RuntimeError(
            f"Unknown backend {platform!r}. The platforms that are available: "
            f"{', '.join({'cpu': None} | plugins.installed())}."
        )
    if platform == "gpu" and len(found) > 1:  # Both are installed, and one may have no card.
        with contextlib.suppress(RuntimeError):
            return _load(found[0]).name
    return found[-1]


def _allowed() -> list[str]:
    """The platforms that `jax_platforms` lists."""
    listed = (config.current().platforms or "").split(",")
    return [_known(name.strip().lower()) for name in listed if name.strip()]


def _default_name() -> str:
    """Loads no plugin where there is only the CPU's, so that eager operations start at once."""
    allowed, wanted = _allowed(), config.current().platform_name
    if wanted or allowed:
        return _known(wanted) if wanted else allowed[0]
    with _loading:
        ranked = sorted(plugins.installed().items(), key=lambda item: -item[1].priority)
        for name, plugin in ranked:
            if name != "cpu" and name not in _failures and plugin.priority > 0:
                try:
                    return _load(name).name
                except RuntimeError as error:
                    source.warn(f"{error}\nIt is not used. JAX_PLATFORMS=cpu silences this.")
    return "cpu"


def default_backend() -> str:
    """The name of the platform that computations run on."""
    name = _default_name()
    return name if name == "cpu" else _load(name).platform


def get_backend(platform: str | Backend | None = None) -> Backend:
    """The loaded plugin of a platform, by default of the default one."""
    if isinstance(platform, Backend):
        return platform
    if not platform:
        return _load(_default_name())
    if platform == "cpu":
        return _load(platform)
    allowed = _allowed()
    name = next((x for x in allowed or _backends if platform == "gpu" and x in GPUS), None)
    name = name or _known(platform)
    if allowed and name not in allowed:
        raise RuntimeError(
            f"Unknown backend {platform!r}: jax_platforms allows only {', '.join(allowed)}."
        )
    return _load(name)


def are_loaded() -> bool:
    return bool(_backends)


def forget() -> None:
    """Drops back ends that nothing has used yet."""
    _backends.clear()


def devices(backend: str | None = None) -> list[Device]:
    """Lists the devices of a platform, in all processes.

    The CPU is one device, which uses all cores. The option `jax_num_cpu_devices` makes it several,
    so that sharded programs can be tried on it.

    Args:
      backend: the platform's name, such as "cpu" or "gpu". By default, `jax.default_backend()`.

    Returns:
      A list of `jax.Device`s.

    Examples:
      >>> jax.devices("cpu")[0].platform
      'cpu'
    """
    return get_backend(backend).devices()


def local_devices(process_index: int | None = None, backend: str | None = None) -> list[Device]:
    """The devices that belong to a process, by default to this one."""
    client = get_backend(backend)
    wanted = client.process_index() if process_index is None else process_index
    if found := [device for device in client.devices() if device.process_index == wanted]:
        return found
    raise ValueError(f"Unknown process_index {wanted}. The processes: {process_indices(backend)}.")


def process_index(backend: str | None = None) -> int:
    """The number of this process, among those that run one program."""
    return get_backend(backend).process_index()


def process_indices(backend: str | None = None) -> list[int]:
    """The numbers of all the processes."""
    return sorted({device.process_index for device in devices(backend)})


def process_count(backend: str | None = None) -> int:
    """The number of processes that run one program."""
    return len(process_indices(backend))


def device_count(backend: str | None = None) -> int:
    """The number of devices of a platform."""
    return len(devices(backend))


def local_device_count(backend: str | None = None) -> int:
    """The number of devices that belong to this process."""
    return len(local_devices(backend=backend))
