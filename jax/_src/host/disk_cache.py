"""Serialized executables on disk. What goes wrong here costs a compilation, and nothing more."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import os
import stat
import threading
from collections.abc import Iterator

from jax._src.host import threads
from jax._src.options import config

_SUFFIX, _UNFINISHED = ".executable", ".unfinished"
_CHECKSUM_SIZE = 32
# XLA serializes into a protocol buffer, which cannot be larger.
_LARGEST_ENTRY = _CHECKSUM_SIZE + 2**31

# For each folder, how many bytes this process may add before it measures the folder again.
_allowances: dict[str, int] = {}


def folder() -> str | None:
    """Where the entries are. None if the cache is off."""
    options = config.current()
    if not options.enable_compilation_cache or options.compilation_cache_max_size == 0:
        return None
    if options.compilation_cache_dir:
        is_local = "://" not in options.compilation_cache_dir
        return os.path.expanduser(options.compilation_cache_dir) if is_local else None
    base = os.environ.get("XDG_CACHE_HOME", "")
    base = base if os.path.isabs(base) else os.path.expanduser("~/.cache")
    return os.path.join(base, "javelin", "executables") if os.path.isabs(base) else None


@functools.cache
def _processor() -> bytes:
    """XLA compiles for this very processor, and divides loops among its threads."""
    with contextlib.suppress(OSError), open("/proc/cpuinfo", "rb") as lines:
        first = itertools.takewhile(bytes.strip, lines)
        return b"".join(line for line in first if line.startswith((b"model", b"flags", b"vendor")))
    return os.urandom(16)


def key_of(*parts: str | bytes) -> str:
    """The name of the entry for a program that `parts` and this machine determine."""
    machine: list[str | bytes] = [
        _processor(),
        threads.xla_count(),
        os.environ.get("XLA_FLAGS", ""),
    ]
    digest = hashlib.sha256()
    for part in [*machine, *parts]:
        data = part.encode(errors="backslashreplace") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


@contextlib.contextmanager
def forgiving() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError, MemoryError):
        if config.current().raise_persistent_cache_errors:
            raise


def read(place: str, key: str) -> bytes | None:
    """The entry, or None if there is none. It raises if there is one that cannot be trusted."""
    path = os.path.join(place, key + _SUFFIX)
    try:
        # Without O_NONBLOCK, a pipe of that name would hang the process.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except FileNotFoundError:
        return None
    try:
        status = os.fstat(descriptor)
        is_ours = status.st_uid == os.geteuid() and not status.st_mode & 0o022
        if not stat.S_ISREG(status.st_mode) or not is_ours:
            raise PermissionError(f"The cache entry {path} is not a file that only you can write.")
        if status.st_size > _LARGEST_ENTRY:
            raise ValueError(f"The cache entry {path} is corrupt.")
        with open(descriptor, "rb", closefd=False) as file:
            checksum, payload = file.read(_CHECKSUM_SIZE), file.read()
    finally:
        os.close(descriptor)
    if checksum != _checksum(key, payload):
        raise ValueError(f"The cache entry {path} is corrupt.")
    with contextlib.suppress(OSError):
        os.utime(path)  # It is now the most recently used.
    return payload


def write(place: str, key: str, payload: bytes) -> None:
    options, size = config.current(), _CHECKSUM_SIZE + len(payload)
    limit = options.compilation_cache_max_size
    if size < options.persistent_cache_min_entry_size_bytes or 0 <= limit < size:
        return
    os.makedirs(place, 0o700, exist_ok=True)
    if limit > 0:
        if _allowances.get(place, 0) < size:
            _allowances[place] = _make_room(place, limit, size)
        _allowances[place] -= size
    path = os.path.join(place, key + _SUFFIX)
    temporary = f"{path}.{os.getpid()}.{threading.get_ident()}{_UNFINISHED}"
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.writelines([_checksum(key, payload), payload])
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)


def _make_room(place: str, limit: int, needed: int) -> int:
    """Removes the oldest entries until some bytes are free, and returns how many are.

    Other processes may fill the same room, so it is a small share of the limit.
    """
    room, entries = max(needed, limit // 32), []
    with os.scandir(place) as files:
        for file in files:
            with contextlib.suppress(FileNotFoundError):
                if file.name.endswith((_SUFFIX, _UNFINISHED)):
                    status = file.stat(follow_symlinks=False)
                    entries.append((status.st_mtime_ns, status.st_size, file.path))
    used = sum(size for _, size, _ in entries)
    for _, size, path in sorted(entries):
        if used + room <= limit:
            break
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        used -= size
    return room


def set_cache_dir(path: str | os.PathLike[str]) -> None:
    """Sets `jax_compilation_cache_dir`."""
    config.config.update("jax_compilation_cache_dir", path)


def reset_cache() -> None:
    """Forgets what this process has measured of the cache. The entries stay."""
    _allowances.clear()
