"""Metadata for XLA, in the form of a named scope, so that it goes wherever such a name does."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from jax._src.options import config

_PREFIX = "xla_metadata:"

current = config.State("xla_metadata", ())
"""The scope of the metadata that is set. A function that is traced meanwhile starts within it."""


def as_scope(metadata: Mapping[str, Any]) -> tuple[str, ...]:
    """A name for each entry. It is in hexadecimal, since a name cannot hold every character."""
    texts = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in metadata.items()}
    return tuple(f"{_PREFIX}{k.encode().hex()}={v.encode().hex()}" for k, v in texts.items())


def in_label(label: str) -> dict[str, str]:
    """The entries among the names that a node's label joins. An inner one wins."""
    pairs = re.findall(_PREFIX + "((?:[0-9a-f]{2})+)=((?:[0-9a-f]{2})*)", label)
    found = {_decoded(key): _decoded(value) for key, value in pairs}
    return dict(sorted(found.items()))


def _decoded(digits: str) -> str:
    return bytes.fromhex(digits).decode(errors="replace")
