"""Taking a profile of another process, which runs the server of `profile_server.py`.

A connection is one profile, and each message is a line of JSON. The client sends its options, and
the server answers with the time at which it began to record, or with an error. When the client
closes its side, the server stops and sends the planes. So a client that dies leaves no profile
running.
"""

from __future__ import annotations

import json
import socket
from collections.abc import Mapping
from typing import Any

from jax._src.debugging.timelines import ProfileEvent, ProfileLine, ProfilePlane

HOST = "127.0.0.1"
SECONDS_TO_ANSWER = 60


def encoded(message: Mapping[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


class RemoteProfile:
    """A profile that the process at `port` records from now until `stop`.

    Both this and `stop` raise ConnectionError if that process cannot give one.
    """

    def __init__(self, port: int, options: Mapping[str, Any]) -> None:
        self._port = port
        try:
            self._socket = socket.create_connection((HOST, port), SECONDS_TO_ANSWER)
            self._socket.sendall(encoded(options))
        except OSError as error:
            raise ConnectionError(
                f"Nothing answers on port {port} ({error}). Call jax.profiler.start_server({port}) "
                "in the process that is to be profiled."
            ) from error
        self._answers = self._socket.makefile("rb")
        try:
            self.start: float = self._answer("start")
        except ConnectionError:
            self._close()
            raise

    def stop(self, origin: float) -> list[ProfilePlane]:
        """The planes, with times that count from `origin`, which is in seconds since the epoch."""
        try:
            planes = self._answer("planes", ends=True)
        finally:
            self._close()
        delay = 1e9 * (self.start - origin)

        def event(name: str, start_ns: float, duration_ns: float, stats: Any) -> ProfileEvent:
            return ProfileEvent(name, start_ns + delay, duration_ns, tuple(map(tuple, stats)))

        def line(name: str, events: Any) -> ProfileLine:
            return ProfileLine(name, [event(**x) for x in events])

        return [ProfilePlane(x["name"], [line(**y) for y in x["lines"]]) for x in planes]

    def _answer(self, key: str, ends: bool = False) -> Any:
        try:
            if ends:
                self._socket.shutdown(socket.SHUT_WR)
            answer = json.loads(self._answers.readline())
            if "error" not in answer:
                return answer[key]
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ConnectionError(
                f"The process on port {self._port} has ended, or runs no profiler server."
            ) from error
        raise ConnectionError(f"The process on port {self._port} refused: {answer['error']}")

    def _close(self) -> None:
        self._answers.close()
        self._socket.close()
