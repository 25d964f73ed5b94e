"""The command `python -m jax.collect_profile`."""

from __future__ import annotations

import argparse
import os
import tempfile
import time

from jax._src.debugging.profiler import export_profile_data
from jax._src.debugging.remote_profile import RemoteProfile
from jax._src.debugging.timelines import ProfileData


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m jax.collect_profile",
        description="Takes a profile of a process that has called jax.profiler.start_server.",
    )
    parser.add_argument("port", type=int)
    parser.add_argument("duration_in_ms", type=int)
    parser.add_argument("--log_dir", help="the default is a new temporary folder")
    parser.add_argument("--no_perfetto_link", action="store_true", help="writes only one file")
    parser.add_argument("--host_tracer_level", type=int, default=2)
    parser.add_argument("--device_tracer_level", type=int, default=1)
    args = parser.parse_args()
    if not 0 < args.port < 1 << 16 or args.duration_in_ms < 0:
        parser.error("The port must be from 1 to 65535, and the duration cannot be negative.")
    return args


def main() -> None:
    args = _parse_arguments()
    options = {name: x for name, x in vars(args).items() if name.endswith("_tracer_level")}
    try:
        if args.log_dir:
            os.makedirs(args.log_dir, exist_ok=True)  # A bad folder shows before the wait.
        profile = RemoteProfile(args.port, options)
        time.sleep(args.duration_in_ms / 1000)
        data = ProfileData(profile.stop(profile.start))
        folder = args.log_dir or tempfile.mkdtemp(prefix="profile-")
        export_profile_data(data, folder, create_perfetto_link=not args.no_perfetto_link)
    except OSError as error:
        raise SystemExit(str(error)) from None
    print(f"The profile is in {folder}.")
