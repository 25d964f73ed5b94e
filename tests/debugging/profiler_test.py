"""Profiles, and the events behind them."""

import gzip
import json
import os
import subprocess
import threading
import time
from pathlib import Path

import pytest

import jax
import jax.numpy as jnp
from jax import monitoring, profiler
from jax._src.base import protobuf
from tests.support import run_python


def spans(path):
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    return [event for event in events if event["ph"] == "X"]


def test_a_trace_has_each_stage_inside_its_annotation(tmp_path):
    def cube(x):
        return x**3 - 17

    f, label = jax.jit(cube), 'a "größe"\n'
    with profiler.trace(tmp_path, create_perfetto_trace=True):
        for step in range(2):
            with profiler.StepTraceAnnotation(label, step_num=step):
                f(2.0)
    f(2.0)
    first, second = sorted(tmp_path.glob("plugins/profile/*/*.json.gz"))
    events = spans(first)
    assert events == spans(second)
    kernel = "kernel nest0 []: 1 load, 2 multiply, 1 subtract, 1 store"
    stages = ["trace cube", "lower cube", "compile cube", kernel, "run cube"]
    assert [event["name"] for event in events] == [*stages, label, kernel, "run cube", label]
    outer = events[5]
    assert outer["args"] == {"step_num": "0"}
    assert all(
        outer["ts"] <= x["ts"] <= x["ts"] + x["dur"] <= outer["ts"] + outer["dur"] + 1
        for x in events[:5]
    )


def test_a_session_sees_all_threads():
    work = profiler.annotate_function(lambda: None, "work")
    with profiler.ProfileSession() as session:
        thread = threading.Thread(target=work, name="second")
        thread.start()
        thread.join()
        work()
    lines = session.profile_data.find_plane_with_name("/host:CPU").lines
    assert {line.name: [e.name for e in line.events] for line in lines} == {
        "second": ["work"],
        "MainThread": ["work"],
    }


def test_profiles_neither_nest_nor_overwrite_each_other(tmp_path):
    for _ in range(2):
        with profiler.trace(tmp_path), pytest.raises(RuntimeError, match="already"):
            profiler.start_trace(tmp_path)
    assert len(list(tmp_path.glob("plugins/profile/*/*.trace.json.gz"))) == 2
    with pytest.raises(RuntimeError, match="No profile"):
        profiler.stop_trace()


def test_the_memory_profile_counts_live_arrays(tmp_path):
    arrays = [jnp.full((7, 11, 13), i, "int16") for i in range(3)]
    profiler.save_device_memory_profile(tmp_path / "memory")
    profile = protobuf.parse(gzip.decompress((tmp_path / "memory").read_bytes()))
    number = profile[6].index(b"int16[7,11,13]")
    (sample,) = (x for x in map(protobuf.parse, profile[2]) if x[1] == [number])
    assert sample[2] == [3, sum(x.nbytes for x in arrays)]


@pytest.mark.parametrize(
    ("kind", "undo", "values"),
    [
        ("event", "event", ()),
        ("event_duration_secs", "event_duration", (0.5,)),
        ("event_time_span", "event_time_span", (1.0, 2.0)),
        ("scalar", "scalar", (3,)),
    ],
)
def test_listeners_hear_until_they_are_removed(kind, undo, values):
    heard = []

    def listener(*args, **kwargs):
        heard.append((args, kwargs))

    for remove in (
        lambda: getattr(monitoring, f"unregister_{undo}_listener")(listener),
        monitoring.clear_event_listeners,
    ):
        getattr(monitoring, f"register_{kind}_listener")(listener)
        getattr(monitoring, f"record_{kind}")("/mine", *values, detail="x")
        remove()
        getattr(monitoring, f"record_{kind}")("/unheard", *values)
    assert heard == [(("/mine", *values), {"detail": "x"})] * 2


def message(*fields):
    return b"".join(protobuf.field(number, value) for number, value in fields)


@pytest.fixture(scope="module")
def profile_with_plugin(tmp_path_factory):
    """Profiles a call on a plugin that claims one kernel, an hour after `now`. Gives the events."""
    folder, now = tmp_path_factory.mktemp("plugin"), time.time_ns()
    source, library = Path(__file__).with_name("profiling_plugin.cc"), folder / "plugin.so"
    flags = ["-std=c++17", "-shared", "-fPIC", "-static-libstdc++", "-ldl"]
    subprocess.run([os.environ.get("CXX", "c++"), source, *flags, "-o", library], check=True)

    def names(number, *texts):
        entries = [message((1, i), (2, message((2, text)))) for i, text in enumerate(texts, 1)]
        return [(number, entry) for entry in entries]

    stats = [(2, 0.5), (4, -3), (5, b"1,1,1"), (7, 1)]
    stats = [(4, message((1, i), value)) for i, value in enumerate(stats, 1)]
    event = message((1, 1), (2, 2_000_000), (3, 7_000_000), *stats)
    line = message((2, b"Stream #7"), (3, now + 3600 * 10**9), (4, event))
    tables = names(4, b"fusion") + names(5, b"share", b"delta", b"grid", b"kind")
    planes = message((2, b"/device:GPU:0"), (3, line), *tables), message((2, b"idle"))
    (folder / "space").write_bytes(message(*[(1, plane) for plane in planes]))
    code = """
        import json, warnings, jax
        with warnings.catch_warnings(record=True) as caught, jax.profiler.ProfileSession() as s:
            jax.jit(abs)(1.0)
        print(json.dumps([list(s.profile_data.trace_events()), [str(x.message) for x in caught]]))
    """
    given = {
        "JAX_PLATFORMS": "abacus",
        "PJRT_NAMES_AND_LIBRARY_PATHS": f"abacus:{library}",
        "INNER_PLUGIN": jax.devices("cpu")[0].client.path,
        "SPACE": str(folder / "space"),
    }
    return lambda **environment: json.loads(run_python(code, **given, **environment))


@pytest.mark.parametrize("environment", [{}, {"LENDS": "1"}])
def test_what_a_plugin_records_joins_the_profile(profile_with_plugin, environment):
    events, warnings = profile_with_plugin(**environment)
    labels = [event["args"]["name"] for event in events if event["ph"] == "M"]
    assert (labels, warnings) == (["/host:CPU", "MainThread", "/device:GPU:0", "Stream #7"], [])
    kernel = events[-1]
    assert (kernel["name"], kernel["dur"]) == ("fusion", 7)
    assert 3000e6 < kernel["ts"] < 3600e6
    assert kernel["args"] == {"share": "0.5", "delta": "-3", "grid": "1,1,1", "kind": "share"}


@pytest.mark.parametrize("function", ["start", "collect_data"])
def test_a_plugin_that_cannot_record_leaves_the_rest(profile_with_plugin, function):
    events, warnings = profile_with_plugin(FAILING=function)
    assert events[-1]["name"] == "run abs"
    assert warnings == [f"The profile lacks the activity of the platform 'abacus': no {function}"]
