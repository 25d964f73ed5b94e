"""Lists where Javelin's explicitly sharded result types differ from those of Google's JAX.

    python ci/compare_sharded_types.py --reference OTHER_VENV/bin/python [FUNCTION ...]

Run it with a Python that has Javelin. It covers the functions of jax.numpy and jax.lax on a mesh of
two explicit axes: called, under `vmap` and under `grad`. The reference runs in a process of its
own, and its answers are cached. The exit status is 1 if a difference is not in
known_sharding_differences.toml.

Javelin must refuse what JAX refuses as inconsistent. That it accepts what JAX finds ambiguous, or
has no rule for, does not count as a difference.
"""

from __future__ import annotations

import argparse
import hashlib
import pickle
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

import jax_answers
import sharded_answers

_INCONSISTENT = re.compile(r"incompatible shardings|illegally sharded|must have equal (\w+ )?types")


def difference(ours: Any, theirs: Any) -> str | None:
    """A string as an answer is an exception."""
    if isinstance(theirs, str):
        is_missed = not isinstance(ours, str) and _INCONSISTENT.search(theirs)
        return f"gives {' '.join(ours)}, and JAX raises {theirs}" if is_missed else None
    if isinstance(ours, str):
        return f"raises {ours}"
    return None if ours == theirs else f"gives {' '.join(ours)}, and JAX {' '.join(theirs)}"


def reference_answers(python: str, names: list[str], folder: Path) -> dict[str, Any]:
    environment = jax_answers.clean_environment()
    ask_version = [python, "-P", "-c", "import jax; print(jax.__version__, jax.__file__)"]
    identity = subprocess.check_output(ask_version, env=environment)
    cache = folder / f"sharded-{hashlib.sha256(identity).hexdigest()[:16]}.pickle"
    folder.mkdir(parents=True, exist_ok=True)
    command = [python, sharded_answers.__file__, str(cache), *names]
    subprocess.run(command, check=True, env=environment)
    return pickle.loads(cache.read_bytes())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--reference", required=True)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/javelin-comparison")
    parser.add_argument("--all", action="store_true", help="list the known differences too")
    parser.add_argument("names", nargs="*", help="functions, such as sum or lax.pad, or else lax")
    args = parser.parse_args()

    known = tomllib.loads(Path(__file__).with_name("known_sharding_differences.toml").read_text())
    patterns = [
        re.compile(pattern) for entry in known["difference"] for pattern in entry["matches"]
    ]
    theirs = reference_answers(args.reference, args.names, args.cache)
    ours, counts = sharded_answers.answers(args.names, {}), [0, 0]
    if not ours:
        parser.error(f"nothing is called {', '.join(args.names)}")
    for question, answer in ours.items():
        if found := difference(answer, theirs[question]):
            line = f"{question} {found}"
            is_known = any(pattern.search(line) for pattern in patterns)
            counts[is_known] += 1
            if args.all or not is_known:
                print(line)
    print(f"{len(ours)} comparisons: {counts[0]} new differences and {counts[1]} known ones")
    return int(counts[0] > 0)


if __name__ == "__main__":
    sys.exit(main())
