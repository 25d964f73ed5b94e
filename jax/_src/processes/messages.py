"""What the coordinator and its clients say to each other. A message is one line of JSON.

Each connection begins with a handshake, in which both sides show that they know a secret without
sending it:

    client:      [purpose, rank, count, nonce]
    coordinator: nonce
    client:      its proof
    coordinator: {"proof": its proof}, or {"failure": the reason}

The secret of a "join" is JAX_COORDINATOR_TOKEN. That handshake gives both sides a key, which is
the secret of each later "request" of that process. Without a token, the key still depends on two
nonces that only the joining connection has carried.
"""

from __future__ import annotations

import hmac
import json
import os
import secrets
from typing import Any, BinaryIO, NamedTuple

LONGEST_MESSAGE = 1 << 26
LONGEST_GREETING = 512
"""The most bytes in a line of a handshake, when nothing is known of the other side."""


def send(stream: BinaryIO, message: Any) -> None:
    stream.write(json.dumps(message).encode() + b"\n")
    stream.flush()


def receive(stream: BinaryIO, limit: int = LONGEST_MESSAGE) -> Any:
    return json.loads(stream.readline(limit))


def read_token() -> bytes:
    return os.fsencode(os.environ.get("JAX_COORDINATOR_TOKEN", ""))


class Handshake(NamedTuple):
    """What has been said before the proofs, which each proof covers."""

    purpose: str
    rank: int
    count_of_processes: int
    client_nonce: str
    coordinator_nonce: str

    def _sign(self, secret: bytes, use: str) -> bytes:
        return hmac.digest(secret, json.dumps([use, *self]).encode(), "sha256")

    def proof(self, secret: bytes, side: str) -> str:
        return self._sign(secret, side).hex()

    def is_proven(self, secret: bytes, side: str, proof: Any) -> bool:
        is_text = isinstance(proof, str) and proof.isascii()
        return is_text and hmac.compare_digest(proof, self.proof(secret, side))

    def key(self, secret: bytes) -> bytes:
        return self._sign(secret, "key")


def greet(stream: BinaryIO, purpose: str, rank: int, count: int, secret: bytes) -> Handshake:
    """The client's side, up to the coordinator's verdict."""
    greeting = purpose, rank, count, secrets.token_hex(16)
    send(stream, greeting)
    handshake = Handshake(*greeting, receive(stream, LONGEST_GREETING))
    send(stream, handshake.proof(secret, "client"))
    return handshake


def challenge(stream: BinaryIO) -> tuple[Handshake, Any]:
    """The coordinator's side, up to the client's proof. Anything else is a ValueError."""
    match receive(stream, LONGEST_GREETING):
        case ["join" | "request" as purpose, int(rank), int(count), str(nonce)]:
            handshake = Handshake(purpose, int(rank), int(count), nonce, secrets.token_hex(16))
            send(stream, handshake.coordinator_nonce)
            return handshake, receive(stream, LONGEST_GREETING)
    raise ValueError("The connection did not begin with a greeting.")
