"""Starts the pinned Bazel. This is the program behind `./bazelw`."""

from __future__ import annotations

import os
import platform
import sys

import fetch


def command(arguments: list[str]) -> list[str]:
    """The command line that runs Bazel with `arguments`, installing it first if need be."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SystemExit("Javelin builds on Linux x86-64 only.")
    prefix = fetch.conda_environment(fetch.THIRD_PARTY / "conda" / "bazel.lock")
    # conda's `bin/bazel` is a wrapper that forces batch mode and breaks quoting.
    binary = str(prefix / "bin" / "bazel-real")
    if arguments == ["--version"]:
        return [binary, *arguments]
    (install_base,) = (path for path in (prefix / "share/bazel/install").iterdir() if path.is_dir())
    # Checkouts share compiled actions, so a fresh clone or a pip build does not start from nothing.
    shared_settings = fetch.cache_folder() / "shared.bazelrc"
    if not shared_settings.exists():
        shared_settings.write_text(
            f'build --disk_cache="{fetch.cache_folder() / "actions"}"\n'
            "build --experimental_disk_cache_gc_max_size=4G\n"
        )
    return [
        binary,
        f"--install_base={install_base}",
        f"--server_javabase={prefix / 'lib' / 'jvm'}",
        f"--output_user_root={fetch.cache_folder() / 'bazel'}",
        f"--bazelrc={shared_settings}",
        *arguments,
    ]


if __name__ == "__main__":
    line = command(sys.argv[1:])
    os.execv(line[0], line)
