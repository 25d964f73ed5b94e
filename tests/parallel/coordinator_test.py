"""Whom the coordinator serves. Each test starts its own, on the loopback interface."""

import contextlib
import socket
import threading

import pytest

from jax._src.processes import coordinator, messages
from tests.parallel.support import free_address

TOKEN = "JAX_COORDINATOR_TOKEN"


class Run:
    def __init__(self, stack, count):
        self.stack, self.count, self.address = stack, count, free_address()
        self.server = coordinator.Coordinator(self.address, count, 60)
        stack.callback(self.server.close, 60)

    def join(self, rank, count=None):
        client = coordinator.Client(self.address, rank, count or self.count, 60, 60)
        self.stack.callback(client.leave)
        return client

    def connect(self):
        place = coordinator.split_address(self.address)
        return self.stack.enter_context(socket.create_connection(place, 60))


@pytest.fixture
def start(monkeypatch):
    monkeypatch.delenv(TOKEN, raising=False)
    with contextlib.ExitStack() as stack:
        yield lambda count=1: Run(stack, count)


def assert_undisturbed(client):
    client.key_value_set("last", "größe")
    assert (client.blocking_key_value_get("last", 100), client.failure) == ("größe", None)


def test_junk_gets_no_answer_and_changes_nothing(start):
    run = start()
    assert run.server._listener.getsockname() == coordinator.split_address(run.address)
    client = run.join(0)
    client.key_value_set("path", "mine")
    for junk in [
        b"\x80\x04\n",
        b"5\n",
        b'["join"]\n',
        b'["join", 0.5, 1, ""]\n',
        b"[" * 100_000 + b"\n",
        b"1" * 100_000,
        b'["set", "path", "theirs", true]\n',
        b'["get", "path", 0]\n',
        b'["gather", "here #1", 0, 0]\n',
    ]:
        connection = run.connect()
        connection.sendall(junk)
        assert connection.recv(100) == b""
    assert (client.blocking_key_value_get("path", 100), client.gather("here", [1])) == (
        "mine",
        [[1]],
    )


@pytest.mark.parametrize("rank", [0, 1, -1])
def test_a_request_needs_the_key_of_a_process_that_joined(start, rank):
    run = start(2)
    client = run.join(0)
    with run.connect().makefile("rwb") as stream:
        messages.greet(stream, "request", rank, 2, b"")
        messages.send(stream, ["set", "last", "theirs", True])
        assert "only the processes that joined" in messages.receive(stream)["failure"]
        assert stream.read() == b""
    assert_undisturbed(client)


def test_each_process_number_joins_once(start):
    run = start(2)
    first = run.join(0)
    with pytest.raises(ValueError, match="Two processes have the process_id 0"):
        run.join(0)
    for rank, count in [(2, 2), (-1, 2), (1, 3)]:
        with pytest.raises(ValueError, match="cannot join a run of 2"):
            run.join(rank, count)
    with pytest.raises(OSError, match="Two processes have the process_id 0"):
        coordinator.Coordinator(run.address, 2, 60)
    run.join(1).leave()
    with pytest.raises(ValueError, match="Two processes have the process_id 1"):
        run.join(1)
    assert_undisturbed(first)


@pytest.mark.parametrize(("ours", "theirs"), [("sésame", "other"), ("sésame", ""), ("", "sésame")])
def test_joining_needs_the_token_which_is_never_sent(start, monkeypatch, ours, theirs):
    sent, send = [], messages.send
    for module in (messages, coordinator):
        monkeypatch.setattr(module, "send", lambda to, x: (sent.append(x), send(to, x)))
    monkeypatch.setenv(TOKEN, ours)
    run = start()
    monkeypatch.setenv(TOKEN, theirs)
    with pytest.raises(ValueError, match=TOKEN):
        run.join(0)
    monkeypatch.setenv(TOKEN, ours)
    assert_undisturbed(run.join(0))
    assert sent and "sésame" not in str(sent)


def test_a_proof_serves_for_one_handshake(start, monkeypatch):
    monkeypatch.setenv(TOKEN, "secret")
    run = start()
    with run.connect().makefile("rwb") as first, run.connect().makefile("rwb") as second:
        greeting = "join", 0, 1, "nonce"
        for stream in (first, second):
            messages.send(stream, greeting)
        proof = messages.Handshake(*greeting, messages.receive(first)).proof(b"secret", "client")
        messages.receive(second)
        messages.send(second, proof)
        assert TOKEN in messages.receive(second)["failure"]
    assert_undisturbed(run.join(0))


def test_a_process_refuses_a_coordinator_without_the_token(start, monkeypatch):
    run = start()
    monkeypatch.setattr(run.server, "_refusal", lambda *_: None)
    monkeypatch.setenv(TOKEN, "secret")
    with pytest.raises(ValueError, match="not that of this run"):
        run.join(0)


def test_silent_connections_neither_pile_up_nor_keep_processes_out(start, monkeypatch):
    monkeypatch.setattr(coordinator, "_SPARE_CONNECTIONS", 16)
    run = start()
    before = set(threading.enumerate())
    silent = []
    for _ in range(60):
        silent.append(run.connect())
        if len(silent) > 17:
            assert silent[-18].recv(1) == b""
    assert_undisturbed(run.join(0))
    run.stack.close()
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
