"""Lists where Javelin differs from Google's JAX in signatures, result types and values.

    python ci/compare_with_jax.py --reference OTHER_VENV/bin/python [FUNCTION ...]

Run it with a Python that has Javelin. It covers the signatures of jax.numpy, jax.lax, jax.nn,
jax.random, jax.scipy, their smaller kin and the methods of arrays, and the calls in
tests/numpy/tables and library_calls.py. The reference runs in a process of its own, and its answers
are cached. The exit status is 1 if a difference is not in known_differences.toml. That Javelin
accepts a call which JAX refuses does not count as one.
"""

from __future__ import annotations

import argparse
import hashlib
import inspect
import pickle
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax_answers
import library_calls
import numpy as np

Parameter = inspect.Parameter
_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


def signature_differences(ours: list[Any], theirs: list[Any]) -> Iterator[str]:
    """How a call that the reference takes might fail here, or mean something else."""
    kinds = {kind for _, kind, _ in ours}
    by_name = {name: default for name, kind, default in ours if kind in _NAMED}
    positional = [entry for entry in ours if entry[1] < Parameter.VAR_POSITIONAL]
    if {kind for _, kind, _ in theirs} <= {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}:
        return
    for position, (name, kind, default) in enumerate(theirs):
        own_default = by_name.get(name, default)
        if kind in _NAMED and name not in by_name and Parameter.VAR_KEYWORD not in kinds:
            yield f"has no keyword {name}"
        elif kind < Parameter.VAR_POSITIONAL and position < len(positional):
            own_name, _, own_default = positional[position]
            if kind in _NAMED and own_name != name:
                yield f"has {own_name} in the position of {name}"
        elif kind <= Parameter.VAR_POSITIONAL and Parameter.VAR_POSITIONAL not in kinds:
            yield f"does not take {name} by position"
        if default not in (own_default, jax_answers.REQUIRED):
            yield f"has the default {own_default} for {name}, and JAX {default}"
    known = {name for name, _, _ in theirs}
    for name, kind, default in ours:
        if kind == Parameter.KEYWORD_ONLY and default == jax_answers.REQUIRED and name not in known:
            yield f"requires {name}"


def value_differences(ours: list[Any], theirs: list[Any]) -> Iterator[str]:
    if [x.shape for x, _ in ours] != [x.shape for x, _ in theirs]:
        yield f"has shapes {[x.shape for x, _ in ours]}, and JAX {[x.shape for x, _ in theirs]}"
        return
    for (got, _), (want, tolerance) in zip(ours, theirs, strict=True):
        if not np.allclose(got, want, tolerance, tolerance, equal_nan=True):
            wrong = ~np.isclose(got, want, tolerance, tolerance, equal_nan=True)
            got, want = np.real_if_close(got[wrong][:4]), np.real_if_close(want[wrong][:4])
            yield f"gives {got}, and JAX {want}"


def differences(topic: str, ours: Any, theirs: Any) -> Iterator[str]:
    """A string as an answer is the name of an exception."""
    if isinstance(theirs, str):
        if isinstance(ours, str) and ours != theirs and topic == "type":
            yield f"raises {ours}, and JAX {theirs}"
    elif isinstance(ours, str):
        yield f"raises {ours}"
    elif topic == "signature":
        yield from signature_differences(ours, theirs)
    elif topic == "value":
        yield from value_differences(ours, theirs)
    elif ours != theirs:
        yield f"gives {' '.join(ours)}, and JAX {' '.join(theirs)}"


def reference_answers(python: str, names: list[str], folder: Path) -> dict[Any, Any]:
    ask_version = [python, "-P", "-c", "import jax; print(jax.__version__, jax.__file__)"]
    identity = subprocess.check_output(ask_version, env=jax_answers.clean_environment())
    for module in (jax_answers, library_calls):
        identity += Path(str(module.__file__)).read_bytes()
    cache = folder / f"{hashlib.sha256(identity).hexdigest()[:16]}.pickle"
    folder.mkdir(parents=True, exist_ok=True)
    command = [python, jax_answers.__file__, str(cache), *names]
    subprocess.run(command, check=True, env=jax_answers.clean_environment())
    return pickle.loads(cache.read_bytes())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--reference", required=True)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/javelin-comparison")
    parser.add_argument("--all", action="store_true", help="list the known differences too")
    parser.add_argument(
        "names", nargs="*", help="functions of jax.numpy, or modules such as jax.nn"
    )
    args = parser.parse_args()

    known = tomllib.loads(Path(__file__).with_name("known_differences.toml").read_text())
    patterns = [
        re.compile(pattern) for entry in known["difference"] for pattern in entry["matches"]
    ]
    theirs = reference_answers(args.reference, args.names, args.cache)
    ours = jax_answers.answers(args.names, {})
    shared, counts = [question for question in ours if question in theirs], [0, 0]
    if not shared:
        parser.error(f"nothing is called {', '.join(args.names)}")
    for question in shared:
        topic, subject, _ = question
        for difference in differences(topic, ours[question], theirs[question]):
            line = f"{topic}: {subject} {difference}"
            is_known = any(pattern.search(line) for pattern in patterns)
            counts[is_known] += 1
            if args.all or not is_known:
                print(line)
    print(f"{len(shared)} comparisons: {counts[0]} new differences and {counts[1]} known ones")
    return int(counts[0] > 0)


if __name__ == "__main__":
    sys.exit(main())
