"""The machine code of a program's nests: made quickly at first, and optimized once it is hot."""

from __future__ import annotations

import base64
import contextlib
import json
import threading
import time
import weakref
from collections.abc import Sequence

from _javelin import native

from jax._src.base import monitoring
from jax._src.cpu import llvm
from jax._src.cpu.emitter import Code
from jax._src.host import disk_cache
from jax._src.options import config

# What optimizing a function takes, and the share of its running time that this then saves.
_SECONDS_PER_FUNCTION, _SECONDS_PER_LINE, _GAIN = 1e-3, 1.2e-5, 0.5
# A function with less than this share of a program's time is never optimized.
_LEAST_SHARE = 1e-4
# Other compilations must wait for as long as LLVM works on one batch.
_SECONDS_PER_BATCH = 0.02
# A program is optimized once it has run for this share of the time that optimizing takes.
_HOT_SHARE = 0.02


def _seconds_to_optimize(code: Code) -> float:
    return _SECONDS_PER_FUNCTION + _SECONDS_PER_LINE * code.text.count("\n")


class MachineCode:
    """Args:
    seconds: for each function, a guess at the time that one launch spends in it.
    """

    def __init__(
        self, functions: Sequence[Code], seconds: Sequence[float], processor: llvm.Processor
    ) -> None:
        self._functions, self._processor = functions, processor
        self._libraries: list[llvm.Library] = []
        self._files: list[tuple[bytes, list[int], bool]] = []
        self._place = disk_cache.folder() if functions else None
        self._least_seconds = config.current().persistent_cache_min_compile_time_secs
        self._spent = 0.0
        self._schedules: list[weakref.ref[native.Schedule]] = []
        self._has_optimizer = threading.Lock()
        self.addresses = [0] * len(functions)

        if not self._read():
            costs = map(_seconds_to_optimize, functions)
            pays = [_GAIN * time > cost for time, cost in zip(seconds, costs, strict=True)]
            for optimizes in (False, True):
                self._compile([i for i, each in enumerate(pays) if each == optimizes], optimizes)
            self._write()
        done = {i for _, numbers, is_optimized in self._files if is_optimized for i in numbers}
        least = _LEAST_SHARE * sum(seconds)
        self._waiting = [i for i in range(len(functions)) if i not in done and seconds[i] >= least]
        self._waiting.sort(key=seconds.__getitem__)

    def _compile(self, numbers: list[int], optimizes: bool) -> None:
        if numbers:
            start = time.perf_counter()
            functions = {i: self._functions[i] for i in numbers}
            self._load(
                llvm.compile_functions(functions, self._processor, optimizes), numbers, optimizes
            )
            self._spent += time.perf_counter() - start

    def _load(self, file: bytes, numbers: list[int], is_optimized: bool) -> None:
        self._files.append((file if self._place else b"", numbers, is_optimized))
        self._libraries.append(llvm.Library(file, numbers))
        for number, address in self._libraries[-1].addresses.items():
            self.addresses[number] = address

    def _key(self) -> str:
        return disk_cache.key_of(
            llvm.version(), *self._processor, *[x.text for x in self._functions]
        )

    def _read(self) -> bool:
        if self._place is None:
            return False
        with disk_cache.forgiving():
            if (entry := disk_cache.read(self._place, self._key())) is not None:
                for text, numbers, is_optimized in json.loads(entry):
                    self._load(base64.b64decode(text), numbers, is_optimized)
                monitoring.record_event("/jax/compilation_cache/cache_hits")
                return True
        self._files.clear()
        monitoring.record_event("/jax/compilation_cache/cache_misses")
        return False

    def _write(self) -> None:
        if self._place is not None and self._spent >= self._least_seconds:
            with disk_cache.forgiving():
                files = [(base64.b64encode(file).decode(), *rest) for file, *rest in self._files]
                disk_cache.write(self._place, self._key(), json.dumps(files).encode())

    def serve(self, schedule: native.Schedule) -> None:
        """Keeps the schedule's functions up to date, and has them optimized once it is hot."""
        self._schedules.append(weakref.ref(schedule))
        self._schedules[:] = [x for x in self._schedules if x() is not None]
        schedule.set_functions(self.addresses)
        if seconds := sum(_seconds_to_optimize(self._functions[i]) for i in list(self._waiting)):
            schedule.when_hot(_HOT_SHARE * seconds, self._start_optimizer)

    def _start_optimizer(self) -> None:
        if self._has_optimizer.acquire(blocking=False):
            with contextlib.suppress(RuntimeError):  # At exit, or at the limit on threads.
                threading.Thread(
                    target=self._optimize, name="javelin-optimizer", daemon=False
                ).start()

    def _optimize(self) -> None:
        """The hottest come first. It stops once the main thread has, which then waits for it."""
        while self._waiting and threading.main_thread().is_alive():
            batch, seconds = [], 0.0
            while self._waiting and seconds < _SECONDS_PER_BATCH:
                batch.append(self._waiting.pop())
                seconds += _seconds_to_optimize(self._functions[batch[-1]])
            self._compile(batch, optimizes=True)
            for schedule in filter(None, [reference() for reference in self._schedules]):
                schedule.set_functions(self.addresses)
        self._write()
