"""Events and measurements that Javelin and libraries report, and that anyone may listen to."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from jax._src.options import config

Listener = Callable[..., None]

TRACING = "/jax/core/compile/jaxpr_trace_duration"
LOWERING = "/jax/core/compile/jaxpr_to_mlir_module_duration"
COMPILING = "/jax/core/compile/backend_compile_duration"
RUNNING = "/jax/core/execute/run_duration"
RUNNING_KERNEL = "/jax/core/execute/kernel_duration"

_listeners: dict[str, list[Listener]] = {
    kind: [] for kind in ("event", "duration", "span", "scalar")
}


def _report(kind: str, *values: Any, **details: Any) -> None:
    for listener in list(_listeners[kind]):
        listener(*values, **details)


def _remove(kind: str, callback: Listener) -> None:
    if callback not in _listeners[kind]:
        raise ValueError(f"{callback!r} is not registered as a listener for each {kind}.")
    _listeners[kind].remove(callback)


def record_event(event: str, **kwargs: Any) -> None:
    """Reports that something has happened."""
    _report("event", event, **kwargs)


def record_event_duration_secs(event: str, duration: float, **kwargs: Any) -> None:
    """Reports how long something took."""
    _report("duration", event, duration, **kwargs)


def record_event_time_span(event: str, start_time: float, end_time: float, **kwargs: Any) -> None:
    """Reports when something began and ended, in seconds as `time.time` counts them."""
    _report("span", event, start_time, end_time, **kwargs)


def record_scalar(event: str, value: float, **kwargs: Any) -> None:
    """Reports a number."""
    _report("scalar", event, value, **kwargs)


@contextlib.contextmanager
def timed(event: str, fun_name: str) -> Iterator[None]:
    """Reports a block of work on a function, as a duration and as a span."""
    start = time.time()
    yield
    end = time.time()
    record_event_duration_secs(event, end - start, fun_name=fun_name)
    record_event_time_span(event, start, end, fun_name=fun_name)


@contextlib.contextmanager
def compiling(fun_name: str) -> Iterator[None]:
    """Reports a block that compiles a function, also to the log under `jax_log_compiles`."""
    start = time.perf_counter()
    with timed(COMPILING, fun_name):
        yield
    if config.current().log_compiles:
        import logging  # Slow to import.

        seconds = time.perf_counter() - start
        logging.getLogger("jax").warning(
            "Finished compilation of %s in %.3f sec", fun_name, seconds
        )


def register_event_listener(callback: Listener) -> None:
    """Has `callback` called with the arguments of each `record_event`."""
    _listeners["event"].append(callback)


def unregister_event_listener(callback: Listener) -> None:
    """Undoes `register_event_listener`."""
    _remove("event", callback)


def register_event_duration_secs_listener(callback: Listener) -> None:
    """Has `callback` called with the arguments of each `record_event_duration_secs`."""
    _listeners["duration"].append(callback)


def unregister_event_duration_listener(callback: Listener) -> None:
    """Undoes `register_event_duration_secs_listener`."""
    _remove("duration", callback)


def register_event_time_span_listener(callback: Listener) -> None:
    """Has `callback` called with the arguments of each `record_event_time_span`."""
    _listeners["span"].append(callback)


def unregister_event_time_span_listener(callback: Listener) -> None:
    """Undoes `register_event_time_span_listener`."""
    _remove("span", callback)


def register_scalar_listener(callback: Listener) -> None:
    """Has `callback` called with the arguments of each `record_scalar`."""
    _listeners["scalar"].append(callback)


def unregister_scalar_listener(callback: Listener) -> None:
    """Undoes `register_scalar_listener`."""
    _remove("scalar", callback)


def clear_event_listeners() -> None:
    """Unregisters all listeners."""
    for listeners in _listeners.values():
        listeners.clear()
