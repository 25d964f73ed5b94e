"""Resolves third_party/pins.toml and rewrites the lock files. Needs Python 3.11 or later."""

from __future__ import annotations

import argparse
import asyncio
import fnmatch
import hashlib
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import fetch

_HEADER = "# Written by build_tools/update_pins.py from third_party/pins.toml.\n"


def _write_lock(name: str, lines: Iterable[str]) -> None:
    path = fetch.THIRD_PARTY / f"{name}.lock"
    path.write_text(_HEADER + "".join(f"{line}\n" for line in sorted(lines)))
    print(f"wrote {path}")


def _lock_wheels(name: str, arguments: list[str], python_version: str) -> None:
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for wheel in fetch.download_wheels(arguments, python_version, folder):
            project, version = wheel.name.split("-")[:2]
            digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
            lines.append(f"{project}=={version} --hash=sha256:{digest}")
    _write_lock(name, lines)


def _lock_source(name: str, requirement: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        digest = hashlib.sha256(fetch.download_source(requirement, folder).read_bytes()).hexdigest()
    _write_lock(name, [f"{requirement} --hash=sha256:{digest}"])


def _lock_conda(name: str, specs: list[str]) -> None:
    fetch.make_rattler_importable()
    import rattler

    # The oldest system that can build Javelin, whatever machine updates the pins.
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(package), rattler.Version(version), rattler.BuildString("0")
        )
        for package, version in [("__glibc", "2.28"), ("__linux", "4.18"), ("__unix", "0")]
    ]
    records = asyncio.run(
        rattler.solve(
            [fetch.CONDA_CHANNEL], specs, platforms=["linux-64", "noarch"], virtual_packages=system
        )
    )
    _write_lock(name, (f"{r.subdir}/{r.file_name} {r.sha256.hex()}" for r in records))


def _locks(pins: dict[str, Any]) -> Iterator[tuple[str, Callable[[str], None]]]:
    """The name of each lock, and a function that writes it when given that name."""

    def wheels(arguments: list[str], python_version: str) -> Callable[[str], None]:
        return partial(_lock_wheels, arguments=arguments, python_version=python_version)

    for name, given in pins["wheels"].items():
        requirements = [given] if isinstance(given, str) else given
        yield name, wheels(["--no-deps", *requirements], pins["python_versions"][0])
    for name, requirement in pins["sources"].items():
        yield name, partial(_lock_source, requirement=requirement)
    for table, options in [("python", []), ("python_without_dependencies", ["--no-deps"])]:
        for name, usual in pins[table].items():
            for version in pins["python_only"].get(name, pins["python_versions"]):
                requirements = pins["python_instead"].get(f"{name}_{version}", usual)
                yield f"python/{name}_{version}", wheels(options + requirements, version)
    for name, specs in pins["conda"].items():
        yield f"conda/{name}", partial(_lock_conda, specs=specs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of locks, as 'python/*_3.14'")
    patterns = parser.parse_args().patterns
    pins = tomllib.loads((fetch.THIRD_PARTY / "pins.toml").read_text())
    locks = dict(_locks(pins))
    for pattern in patterns:
        if not (names := fnmatch.filter(locks, pattern)):
            parser.error(f"No lock matches {pattern!r}. There are {', '.join(locks)}.")
        for name in names:
            locks[name](name)


if __name__ == "__main__":
    main()
