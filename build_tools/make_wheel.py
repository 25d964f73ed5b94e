"""Packs files into wheels whose bytes depend on nothing but those files."""

from __future__ import annotations

import argparse
import base64
import hashlib
import tomllib
import zipfile
from pathlib import Path
from typing import Any

# The glibc of the pinned sysroot, which the extension is linked against.
_PLATFORM = "manylinux_2_28_x86_64"
_PLUGIN_DISTRIBUTION, _BUNDLED_PLUGIN = "xla-cpu-pjrt", "_javelin/xla_cpu_pjrt.so"
_CONSTRAINTS = """\
# With `--constraint` and this file, pip and uv keep Javelin, and take it from this folder.
--find-links .
"""


def _metadata(
    name: str,
    project: dict[str, Any],
    requirements: list[str],
    readme: str,
    extras: dict[str, list[str]],
) -> str:
    fields = [
        ("Metadata-Version", "2.1"),
        ("Name", name),
        ("Version", project["version"]),
        ("Summary", project["description"]),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", requirement) for requirement in requirements),
        *(("Provides-Extra", extra) for extra in extras),
        *(("Requires-Dist", f"{x}; extra == '{extra}'") for extra in extras for x in extras[extra]),
        ("Description-Content-Type", "text/markdown"),
    ]
    return "".join(f"{key}: {value}\n" for key, value in fields) + "\n" + readme


def _record_line(path: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(contents)}\n"


def _write_wheel(
    folder: Path,
    stem: str,
    abi: str,
    files: dict[str, Path],
    metadata: str,
    notices: list[Path],
) -> None:
    is_pure = not any(path.endswith(".so") for path in files)
    tag = "py3-none-any" if is_pure else f"{abi}-{_PLATFORM}"
    entries = {path: source.read_bytes() for path, source in sorted(files.items())}
    info = f"{stem}.dist-info"
    entries[f"{info}/METADATA"] = metadata.encode()
    entries[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: javelin\nRoot-Is-Purelib: {str(is_pure).lower()}\n"
        f"Tag: {tag}\n"
    ).encode()
    for notice in [] if is_pure else notices:
        entries[f"{info}/licenses/{notice.parent.name}/{notice.name}"] = notice.read_bytes()
    record = "".join(_record_line(*entry) for entry in entries.items())
    entries[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(folder / f"{stem}-{tag}.whl", "w") as wheel:
        for path, contents in entries.items():
            entry = zipfile.ZipInfo(path, date_time=(1980, 1, 1, 0, 0, 0))
            entry.external_attr = (0o100755 if path.endswith(".so") else 0o100644) << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--out", "--pyproject", "--readme"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--python-version", required=True)
    parser.add_argument("--notices", type=Path, nargs="+", help="of code in the native libraries")
    for name in ("--jax", "--jaxlib", "--cuda", "--rocm"):
        parser.add_argument(name, nargs="+", default=[], metavar="PATH_IN_WHEEL=FILE")
    args = parser.parse_args()

    settings = tomllib.loads(args.pyproject.read_text(encoding="utf-8"))
    project, gpus = settings["project"], settings["tool"]["javelin"]["gpus"]
    version, readme = project["version"], args.readme.read_text(encoding="utf-8")
    contents = {
        name: {path: Path(source) for path, source in (entry.split("=", 1) for entry in entries)}
        for name in ("jax", "jaxlib", *gpus)
        if (entries := getattr(args, name))
    }
    if "jaxlib" not in contents:
        # As a module, it shares no file with Google's package, which pip may install beside it.
        contents["jax"]["jaxlib.py"] = contents["jax"].pop("jaxlib/__init__.py")
    dependencies = project["dependencies"]
    if any(_BUNDLED_PLUGIN in files for files in contents.values()):
        dependencies = [line for line in dependencies if not line.startswith(_PLUGIN_DISTRIBUTION)]
    requirements = {
        "jax": dependencies + [f"jaxlib=={version}"] * ("jaxlib" in contents),
        "jaxlib": [line for line in dependencies if line.startswith("numpy")],
    }
    ours = {gpu["name"] for gpu in gpus.values()}
    extras = {
        extra: [f"{line}=={version}" if line in ours else line for line in lines]
        for extra, lines in project["optional-dependencies"].items()
    }
    python_tag = "cp" + args.python_version.replace(".", "")
    for name, files in contents.items():
        if gpu := gpus.get(name):  # Its library uses no Python, and of others' code only XLA's.
            stem, abi = gpu["name"].replace("-", "_"), "py3-none"
            notices = [notice for notice in args.notices if notice.parent.name == "xla"]
            metadata = _metadata(gpu["name"], project | gpu, gpu["dependencies"], readme, {})
        else:
            stem, abi, notices = name, f"{python_tag}-{python_tag}", args.notices
            offered = extras if name == "jax" else {}
            metadata = _metadata(name, project, requirements[name], readme, offered)
        _write_wheel(args.out, f"{stem}-{version}", abi, files, metadata, notices)
    pins = [f"{name}=={version}\n" for name in ("jax", "jaxlib") if name in contents]
    (args.out / "constraints.txt").write_text(_CONSTRAINTS + "".join(pins))


if __name__ == "__main__":
    main()
