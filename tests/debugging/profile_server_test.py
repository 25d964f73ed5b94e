"""Profiles that one process takes of another."""

import contextlib
import gzip
import json
import os
import socket
import subprocess
import sys
import time

import pytest

from jax import profiler
from tests.support import run_python

WORKER = """
import sys, threading, time, jax
print(jax.profiler.start_server(0).port, flush=True)
step = jax.jit(lambda x: x + 1)
step(1.0)

def work():
    while True:
        with jax.profiler.TraceAnnotation("größe", batch=3):
            step(1.0)
        time.sleep(0.005)

threading.Thread(target=work, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def worker():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", "-c", WORKER], text=True, **pipes) as process:
        process.port = int(process.stdout.readline())
        assert process.stdout.readline() == "ready\n"
        yield process


@pytest.fixture
def port():
    yield profiler.start_server(0).port
    profiler.stop_server()


def collect(*arguments):
    command = [sys.executable, "-P", "-m", "jax.collect_profile", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_the_command_profiles_a_running_process_again_and_again(worker, tmp_path):
    for _ in range(2):
        done = collect(worker.port, 1000, "--log_dir", tmp_path, "--no_perfetto_link")
        assert (done.returncode, done.stderr) == (0, "")
    files = list(tmp_path.glob("plugins/profile/*/*.trace.json.gz"))
    assert len(files) == 2
    for file in files:
        events = json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
        assert {"größe", "run <lambda>"} <= {event["name"] for event in events}


def test_a_subprocess_shares_the_timeline_until_it_is_unregistered(worker):
    unregister = profiler.register_subprocess(worker.pid, worker.port)
    before = time.time()
    with profiler.ProfileSession() as session:
        time.sleep(1)
    span = 1e9 * (time.time() - before)
    unregister()
    plane = session.profile_data.find_plane_with_name(f"/host:CPU [{worker.pid}]")
    events = [x for line in plane.lines for x in line.events if x.name == "größe"]
    assert events
    assert all(x.stats == (("batch", "3"),) and 0 < x.start_ns <= x.end_ns < span for x in events)

    with profiler.ProfileSession() as session:
        pass
    assert [plane.name for plane in session.profile_data.planes] == ["/host:CPU"]


def test_a_subprocess_that_dies_costs_only_its_own_part(worker):
    unregister = profiler.register_subprocess(worker.pid, worker.port)
    session = profiler.ProfileSession()
    session.start()
    with profiler.TraceAnnotation("mine"):
        worker.kill()
        worker.wait()
    with pytest.warns(UserWarning, match=f"lacks the process {worker.pid}"):
        (plane,) = session.stop().planes
    unregister()
    assert [x.name for line in plane.lines for x in line.events] == ["mine"]


def test_a_client_that_leaves_ends_its_profile(port):
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"{}\n")
        assert b"start" in client.recv(100)
        assert profiler.TraceAnnotation.is_enabled()
    deadline = time.monotonic() + 60
    while profiler.TraceAnnotation.is_enabled() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not profiler.TraceAnnotation.is_enabled()


@pytest.mark.parametrize("request_", [b"PRI * HTTP/2.0\r\n", b"[1]\n", b'{"x": 1}\n', b"\xff\n"])
def test_another_protocol_gets_an_error_and_starts_nothing(port, request_):
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(request_)
        assert b"error" in client.recv(100)
        assert not profiler.TraceAnnotation.is_enabled()


def test_the_command_names_the_cause_of_a_failure(port, tmp_path):
    with profiler.ProfileSession():
        assert "Only one can run at a time" in collect(port, 1, "--log_dir", tmp_path).stderr
    with contextlib.closing(socket.socket()) as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = collect(deaf.getsockname()[1], 1, "--log_dir", tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("Nothing answers on port")
    assert "cannot be negative" in collect(port, -1).stderr


def test_there_is_one_server_at_a_time(port):
    with pytest.raises(ValueError, match=f"already running, on port {port}"):
        profiler.start_server(0)
    profiler.stop_server()
    with pytest.raises(ValueError, match="No profiler server"):
        profiler.stop_server()
    assert profiler.start_server(port).port == port
    with pytest.raises(ValueError, match="its own subprocess"):
        profiler.register_subprocess(os.getpid(), port)


def test_a_forked_child_has_neither_the_server_nor_its_profile():
    code = """
        import os, socket, warnings, jax
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's, for a fork with threads.
        first = jax.profiler.start_server(0).port
        client = socket.create_connection(("127.0.0.1", first))
        client.sendall(b"{}\\n")
        client.recv(100)
        is_profiled = jax.profiler.TraceAnnotation.is_enabled
        if os.fork() == 0:
            print(jax.profiler.start_server(0).port != first, is_profiled(), flush=True)
            os._exit(0)
        os.wait()
        print(is_profiled())
        client.close()
    """
    assert run_python(code).split() == ["True", "False", "True"]
