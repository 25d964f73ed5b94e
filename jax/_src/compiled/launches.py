"""Running a compiled program that calls Python.

Such a launch returns only when the program has finished. So effects keep their order from one
program to the next, and an exception in a callback reaches the caller.

On one device, a failed callback stops the program. On a mesh, a device that stopped would leave the
others waiting in their next collective. So all go on, with zeros from each later callback, and
leave their loops together.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from _javelin import native

from jax._src.base.errors import JaxRuntimeError
from jax._src.base.platforms import GPUS
from jax._src.devices import backends, gpus
from jax._src.options import config, settings
from jax._src.types import meshes
from jax._src.types.array_type import ArrayType
from jax._src.xla.passes.host_calls import TOKEN_TYPE, HostCall

_MOST_ABANDONED = 64

_numbers = itertools.count()
_running: dict[int, _Launch] = {}
_abandoned: collections.deque[int] = collections.deque()


class _Launch:
    def __init__(self, number: int, calls: Sequence[HostCall], is_partitioned: bool) -> None:
        self._number, self._calls, self._is_partitioned = number, calls, is_partitioned
        with meshes.scope(meshes.MeshScope()):
            self._overrides = settings.thread_overrides()
        self.error: BaseException | None = None
        # Devices that share a call each get the results of the one that came first.
        self._sharing = threading.Lock()
        self._pending: dict[tuple[int, int], collections.deque[Any]] = collections.defaultdict(
            collections.deque
        )

    def fail(self, error: BaseException) -> None:
        if self.error is None:
            self.error = error
        if self._is_partitioned:
            native.end_loops(self._number)

    def abandon(self) -> None:
        """Lets the program run to its end, without keeping the user's functions alive."""
        self.fail(RuntimeError("The launch was interrupted."))
        self._calls = [call._replace(function=list) for call in self._calls]

    def serve(
        self,
        index: int,
        inputs: list[memoryview],
        outputs: list[memoryview],
        is_on_gpu: bool = False,
    ) -> bool:
        call = self._calls[index]
        outer = native.swap_overrides(self._overrides)
        try:
            # The GPU waits for the callback, whose own work would queue behind that wait.
            with config.default_device("cpu") if is_on_gpu else contextlib.nullcontext():
                results = self._shared(index, inputs) if call.sharers else self._call(call, inputs)
            for output, result, aval in zip(outputs, results, call.results, strict=False):
                _over(output, aval)[...] = result
        finally:
            native.swap_overrides(outer)
        return self.error is None or self._is_partitioned

    def _call(self, call: HostCall, inputs: list[memoryview]) -> list[Any]:
        if self.error is None:
            try:
                pairs = zip(inputs, call.operands, strict=False)
                operands = [native.copy_as(_over(x, aval), aval.annotated()) for x, aval in pairs]
                return [native.view(result) for result in call.function(*operands)]
            except BaseException as error:
                self.fail(error)
        return [0] * len(call.results)

    def _shared(self, index: int, inputs: list[memoryview]) -> list[Any]:
        call, partition = self._calls[index], inputs[-1].cast("i")[0]
        with self._sharing:
            if not self._pending[index, partition]:
                results = self._call(call, inputs)
                for other, group in enumerate(call.sharers):
                    if group == call.sharers[partition]:
                        self._pending[index, other].append(results)
            return self._pending[index, partition].popleft()


def _over(memory: memoryview, aval: ArrayType) -> np.ndarray:
    stored = aval.physical()
    return np.frombuffer(memory, stored.dtype).reshape(stored.shape)


def _run_callback(
    number: int, index: int, inputs: list[memoryview], outputs: list[memoryview]
) -> bool:
    """Returns whether the program is to go on. An interrupted one on one device is not found."""
    launch = _running.get(number)
    return launch is not None and launch.serve(index, inputs, outputs)


def serve_gpu(
    platform: str, handle: int, index: int, inputs: list[gpus.Region], outputs: list[gpus.Region]
) -> bool:
    """Like `_run_callback`, on copies. The first input and the first output are the number."""
    stream = gpus.Stream(platform, handle)
    number, *operands = stream.read(inputs)
    results = [memoryview(bytearray(size)) for _, size in outputs[1:]]
    launch = _running.get(number.cast("I")[0])
    if launch is None or not launch.serve(index, operands, results, is_on_gpu=True):
        return False
    stream.write(outputs, [number, *results])
    return True


@functools.cache
def prepare(backend: backends.Backend) -> None:
    """Lets the programs of an accelerator call Python, before the first such is compiled."""
    if backend.name not in GPUS:
        raise NotImplementedError(
            f"A compiled program cannot call Python on the platform {backend.name}, as "
            "pure_callback, io_callback and jax.debug.print do. They work on cpu, cuda and rocm."
        )
    handler = native.gpu_callback_handler(functools.partial(serve_gpu, backend.name))
    backend.handle.register_custom_call("javelin_callback", handler, backend.name.upper())


def run(
    plan: native.Plan, operands: list[Any], calls: Sequence[HostCall], is_partitioned: bool
) -> list[Any]:
    """Runs `plan`, which takes the launch's number first, and gives a list that ends with it."""
    number = next(_numbers) % 2**32
    launch = _running[number] = _Launch(number, calls, is_partitioned)
    try:
        *results, _ = plan.launch([native.copy_as(np.uint32(number), TOKEN_TYPE), *operands])
    except BaseException as error:
        if is_partitioned and not isinstance(error, JaxRuntimeError):
            _abandon(number)
            raise
        _forget(number)
        if launch.error is None or not isinstance(error, JaxRuntimeError):
            raise
    else:
        _forget(number)
    if launch.error is not None:
        raise launch.error
    return results


def _abandon(number: int) -> None:
    """The devices of an interrupted launch go on calling for a moment, so it must stay known."""
    _running[number].abandon()
    _abandoned.append(number)
    if len(_abandoned) > _MOST_ABANDONED:
        _forget(_abandoned.popleft())


def _forget(number: int) -> None:
    del _running[number]
    native.forget_loops(number)


native.install_hooks(run_callback=_run_callback)
