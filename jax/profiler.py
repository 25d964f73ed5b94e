"""Timelines and memory profiles."""

from jax._src.base.source import publish as _publish
from jax._src.debugging.memory_profile import device_memory_profile, save_device_memory_profile
from jax._src.debugging.profile_server import start_server, stop_server
from jax._src.debugging.profiler import (
    ProfileOptions,
    ProfileSession,
    StepTraceAnnotation,
    TraceAnnotation,
    annotate_function,
    export_profile_data,
    register_subprocess,
    start_trace,
    stop_trace,
    trace,
)
from jax._src.debugging.timelines import ProfileData, ProfileEvent, ProfileLine, ProfilePlane

_publish(globals())
