"""Recordings of the library calls that come again. See base/repetition.py.

A call is recorded when it comes for the third time. Its jaxpr is then replayed on the eager
kernels, and compiled once it has taken long enough.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Hashable, Sequence
from typing import Any

from _javelin import native

from jax._src.base import caches, repetition, source
from jax._src.base.repetition import FlatFunction, Recalled, UnrepeatableError
from jax._src.compiled.programs import list_structure
from jax._src.core.evaluation import evaluate
from jax._src.core.primitive import Primitive
from jax._src.core.staging import StagingTrace
from jax._src.core.trace import root_trace, using
from jax._src.core.values import ArrayImpl
from jax._src.eager import fused
from jax._src.eager.replay import replay_plan
from jax._src.options import config
from jax._src.transforms.prune import prune_jaxpr

# Recording takes as long as several calls do.
_CALLS_BEFORE_RECORDING = 2
# Compiling takes a few milliseconds, and loading the compiler about fifty more.
_SECONDS_BEFORE_COMPILING, _SECONDS_BEFORE_LOADING = 1e-3, 1e-2
_MOST_ENTRIES = 4096
# Up to this many elements, calling a kernel may take longer than running it.
_LARGEST_CALL = 1 << 14
# A recording keeps the arrays that the function made of its options, such as a window's weights.
_MOST_CONSTANT_ELEMENTS = 1 << 13


class _Recorder(StagingTrace):
    """Records only what the eager engine runs one operation at a time."""

    computes_on_arrays, eager_lanes = True, 1

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        if primitive.close and primitive.has_impl:  # It calls a function with a custom derivative.
            with using(self):
                return primitive.impl(*operands, **params)
        if primitive.has_impl or not (primitive.has_eager_rule or primitive.expand):
            raise UnrepeatableError
        return self.record(primitive, operands, params)


class _Recording:
    """Attributes:
    seconds: the time that `plan` has run for, or None once no better one will come.
    """

    __slots__ = ("_jaxpr", "facts", "plan", "seconds")

    def __init__(self, function: FlatFunction, operands: Sequence[ArrayImpl]) -> None:
        with using(root_trace()), source.pretending(()), _Recorder() as trace:
            token = repetition.recording.set(True)
            try:
                results, self.facts = function(*[trace.new_input(x.aval) for x in operands])
            finally:
                repetition.recording.reset(token)
            self._jaxpr = jaxpr = prune_jaxpr(trace.finish(results)).jaxpr
        if jaxpr.effects or sum(x.size for x in jaxpr.consts) > _MOST_CONSTANT_ELEMENTS:
            raise UnrepeatableError
        replay = replay_plan(jaxpr, list_structure(len(results)))
        # Without a replay, the intermediates are large, and each would be kept to the end.
        plan = replay or self._compiled()
        self.plan = plan or native.Plan.of_launcher(self._evaluate)
        # Compiling gains nothing if all its time goes to one kernel.
        is_one_kernel = len(jaxpr.eqns) == 1 and bool(
            (only := jaxpr.eqns[0].primitive).pointwise or only.native_kernel
        )
        is_one_kernel &= any(x.size > _LARGEST_CALL for x in operands)
        self.seconds = 0.0 if replay and not is_one_kernel else None

    def _evaluate(self, operands: list[Any]) -> list[Any]:
        with using(root_trace()):
            return evaluate(self._jaxpr, operands)

    def _compiled(self) -> native.Plan | None:
        with using(root_trace()):
            return fused.fused_plan(self._jaxpr)

    def timed_launch(self, operands: list[Any]) -> list[Any]:
        start = time.perf_counter()
        results = native.launch(self.plan, operands)
        if (seconds := self.seconds) is not None:  # Another thread may be compiling it.
            self.seconds = seconds = seconds + time.perf_counter() - start
            is_loaded = "jax._src.cpu.executable" in sys.modules
            if seconds > (_SECONDS_BEFORE_COMPILING if is_loaded else _SECONDS_BEFORE_LOADING):
                self.seconds = None
                self.plan = self._compiled() or self.plan
        return results


class _Calls:
    """For each call its recording, or how often it has come, or None if it cannot be recorded."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Recording | int | None] = {}
        caches.register(self)

    def cache_clear(self) -> None:
        self._entries = {}

    def recall(self, key: Hashable, function: FlatFunction, operands: list[Any]) -> Recalled | None:
        """`Trace.recall` for concrete arrays on the first CPU device."""
        if (key := native.local_key(key, operands)) is None:
            return None
        entry = self._entries.get(key, 0)
        if type(entry) is int:
            entry = self._count(key, entry, function, operands)
        if type(entry) is not _Recording:
            return None
        if entry.seconds is None:
            return native.launch(entry.plan, operands), entry.facts
        return entry.timed_launch(operands), entry.facts

    def _count(
        self, key: Hashable, calls: int, function: FlatFunction, operands: list[Any]
    ) -> _Recording | None:
        if len(self._entries) >= _MOST_ENTRIES:
            kept = {k: x for k, x in self._entries.copy().items() if type(x) is not int}
            self._entries = kept if len(kept) < _MOST_ENTRIES * 3 // 4 else {}
        if calls < _CALLS_BEFORE_RECORDING:
            self._entries[key] = calls + 1
            return None
        try:
            entry = None if config.current().disable_jit else _Recording(function, operands)
        except Exception:  # If the fault is the call's, the function will now report it.
            entry = None
        self._entries[key] = entry
        return entry


recall = _Calls().recall
