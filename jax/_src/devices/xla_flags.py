"""XLA_FLAGS, as one plugin may see it.

XLA ends the process on a flag that it does not know, or a value that it cannot read. The plugins
are of different ages, and none can be asked which flags it has, so a process of its own tries them.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from jax._src.base import source
from jax._src.host.installed import file_stamp

_WORD = re.compile(r"""[^\s=]*=(?:'[^']*'|"(?:\\.|[^"\\])*")|\S+""")
_NEEDS_NO_TRIAL = r"--xla_force_host_platform_device_count=\d{1,9}"
_TRIAL = """
import json, sys
from _javelin import native
try:
    native.Client(sys.argv[1], json.loads(sys.argv[2]), False, None)
except RuntimeError:
    pass
print("survived")
"""


def given() -> list[str]:
    """The flags in the variable, or in the file that it names."""
    text = os.environ.get("XLA_FLAGS", "").strip()
    if text and not text.startswith("-"):
        try:
            with open(text, encoding="utf-8-sig", errors="surrogateescape") as file:
                text = file.read()
        except OSError as error:
            source.warn(f"XLA_FLAGS is ignored. It has neither flags nor a file's name: {error}")
            return []
    return [word for word in _WORD.findall(text) if word.startswith("-")]


def value_of(name: str) -> str | None:
    """The text that the user has given for a flag."""
    values = [flag.partition("=")[2] for flag in given() if flag.startswith(f"--{name}=")]
    return values[-1] if values else None


def environment(
    platform: str, path: str, options: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, str]:
    """The variable, with the user's flags that the plugin at `path` takes, and with `defaults`.

    Args:
      options: for a client that starts quickly.
    """
    flags = [x for x in given() if platform != "cpu" or not x.startswith("--xla_gpu_")]
    doubtful = [flag for flag in flags if not re.fullmatch(_NEEDS_NO_TRIAL, flag)]
    if refused := doubtful and _remembered_refusals(path, options, doubtful):
        source.warn(
            f"XLA's plugin for {platform} does not know these of XLA_FLAGS, or cannot read their "
            f"values, so it goes without them: {' '.join(refused)}"
        )
        flags = [flag for flag in flags if flag not in refused]
    names = {flag.partition("=")[0] for flag in flags}
    flags += [f"--{name}={value}" for name, value in defaults.items() if f"--{name}" not in names]
    return {"XLA_FLAGS": " ".join(flags)}


def _remembered_refusals(path: str, options: Mapping[str, Any], flags: list[str]) -> list[str]:
    from jax._src.host import disk_cache  # hashlib is slow to import.

    if (place := disk_cache.folder()) is None:
        return _refusals(path, options, flags)
    key = disk_cache.key_of("refused flags", file_stamp(path), *flags)
    with disk_cache.forgiving():
        if (stored := disk_cache.read(place, key)) is not None:
            return json.loads(stored)
    refused = _refusals(path, options, flags)
    with disk_cache.forgiving():
        disk_cache.write(place, key, json.dumps(refused).encode())
    return refused


def _refusals(path: str, options: Mapping[str, Any], flags: Sequence[str]) -> list[str]:
    if not _ends_process(path, options, flags):
        return []
    if len(flags) == 1:
        return list(flags)
    half = len(flags) // 2
    return _refusals(path, options, flags[:half]) + _refusals(path, options, flags[half:])


def _ends_process(path: str, options: Mapping[str, Any], flags: Sequence[str]) -> bool:
    import subprocess  # Slow to import.

    settings = {"XLA_FLAGS": " ".join(flags), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable or "python3", "-P", "-c", _TRIAL, path, json.dumps(options)]
    try:
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, input=b"")
    except OSError:
        return False
    # A trial that fails in Python says nothing of the flags.
    return b"survived" not in done.stdout and b"Traceback" not in done.stderr
