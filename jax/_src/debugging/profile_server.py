"""Lets other processes on this host take a profile of this one. See `remote_profile.py`."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import socketserver
import threading

from jax._src.base import locks
from jax._src.debugging.profiler import ProfileOptions, ProfileSession
from jax._src.debugging.remote_profile import HOST, SECONDS_TO_ANSWER, encoded

_LONGEST_REQUEST = 4096


class _ServedSession(ProfileSession):
    _ends_in_forked_child = True  # The child lacks the thread that would stop it.


class _OneProfile(socketserver.StreamRequestHandler):
    timeout = SECONDS_TO_ANSWER

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # The client is gone.
            try:
                options = ProfileOptions(**json.loads(self.rfile.readline(_LONGEST_REQUEST)))
                session = _ServedSession(options)
                session.start()
            except (ValueError, TypeError, RuntimeError) as error:
                self.wfile.write(encoded({"error": str(error)}))
                return
            try:
                self.wfile.write(encoded({"start": session.start_time}))
                self.connection.settimeout(None)
                self.rfile.read(1)
            finally:
                profile = session.stop()
            self.wfile.write(encoded(dataclasses.asdict(profile)))


class ProfilerServer(socketserver.ThreadingTCPServer):
    """What `start_server` gives."""

    allow_reuse_address = daemon_threads = True

    @property
    def port(self) -> int:
        return self.server_address[1]


_lock = locks.held_across_forks()
_running: list[ProfilerServer] = []


def start_server(port: int, requires_backend: bool = True) -> ProfilerServer:
    """Lets `python -m jax.collect_profile PORT MILLISECONDS` profile this process as it runs.

    The server costs nothing until a profile is taken. It listens only to this host, where any
    user can ask it for a profile.

    Args:
      port: where to listen. With 0, the system chooses, and the result's `port` tells.
      requires_backend: has no effect, since a profile takes in whichever devices are in use.

    Returns:
      The server, which runs until `stop_server` or the end of the process.
    """
    with _lock:
        if _running:
            raise ValueError(f"A profiler server is already running, on port {_running[0].port}.")
        server = ProfilerServer((HOST, port), _OneProfile)
        threading.Thread(target=server.serve_forever, name="profiler server", daemon=True).start()
        _running.append(server)
        return server


def stop_server() -> None:
    """Ends the server of `start_server`. A profile that is being taken goes on."""
    with _lock:
        if not _running:
            raise ValueError("No profiler server is running.")
        server = _running.pop()
    server.shutdown()
    server.server_close()


def _leave_to_parent() -> None:
    while _running:
        _running.pop().socket.close()


os.register_at_fork(after_in_child=_leave_to_parent)
