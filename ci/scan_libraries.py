"""Lists the names of `jax` and `jaxlib` that libraries' source uses, and that Javelin lacks.

It reads the source and runs none of it. It finds imports, chains of attributes, and the keywords
of calls. It cannot see a name that is built at run time, or an attribute of a call's result.
"""

from __future__ import annotations

import argparse
import ast
import collections
import importlib
import inspect
import json
import os
import shlex
import subprocess
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_ROOTS = ("jax", "jaxlib")
_TEST_FOLDERS = {"test", "tests"}


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] in _ROOTS


def _imports(module: ast.Module) -> Iterator[tuple[str, str, str, int]]:
    """For each import of ours: the variable, what it is bound to, what is imported, the line."""
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if _is_ours(alias.name):
                    bound = alias.name if alias.asname else alias.name.partition(".")[0]
                    yield alias.asname or bound, bound, alias.name, node.lineno
        elif isinstance(node, ast.ImportFrom) and not node.level and _is_ours(node.module or ""):
            for alias in node.names:
                name = f"{node.module}.{alias.name}".removesuffix(".*")
                yield alias.asname or alias.name, name, name, node.lineno


def _dotted(node: ast.AST, variables: dict[str, str]) -> str | None:
    if isinstance(node, ast.Name):
        return variables.get(node.id)
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value, variables)):
        return f"{owner}.{node.attr}"
    return None


def uses(source: str | bytes) -> Iterator[tuple[str, int]]:
    """Each use, as "jax.a.b" or for a keyword "jax.a.b(keyword=)", with its line."""
    module, variables = ast.parse(source), {}
    for variable, bound, name, line in _imports(module):
        variables[variable] = bound
        yield name, line
    for node in ast.walk(module) if variables else ():
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            if used := _dotted(node, variables):
                yield used, node.lineno
        elif isinstance(node, ast.Call) and (function := _dotted(node.func, variables)):
            yield from ((f"{function}({k.arg}=)", node.lineno) for k in node.keywords if k.arg)


def _is_test(path: Path) -> bool:
    is_named_so = path.stem.endswith("_test") or path.stem.startswith("test_")
    return is_named_so or not _TEST_FOLDERS.isdisjoint(path.parts)


def scan(folders: Iterable[Path], with_tests: bool = False) -> dict[str, dict[str, str]]:
    """For each use in these folders of installed packages, its first place in each package."""
    places: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for folder in folders:
        for path in sorted(folder.rglob("*.py")):
            relative = path.relative_to(folder)
            if relative.parts[0] in _ROOTS or (_is_test(relative) and not with_tests):
                continue
            if b"jax" in (source := path.read_bytes()):
                try:
                    for use, line in uses(source):
                        places[use].setdefault(relative.parts[0], f"{relative}:{line}")
                except SyntaxError as error:
                    print(f"{relative} is left out: {error}", file=sys.stderr)
    return places


def _resolve(name: str) -> Any:
    owner, _, last = name.rpartition(".")
    if not owner:
        importlib.import_module("jax")  # Until then, another `jaxlib` may be found.
        return importlib.import_module(name)
    parent = _resolve(owner)
    if hasattr(parent, "__path__") and not hasattr(parent, last):
        return importlib.import_module(name)
    return getattr(parent, last)


def _takes(function: Any, keyword: str) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # Native code has no signature to go by.
        return True
    return any(p.name == keyword or p.kind is p.VAR_KEYWORD for p in parameters)


def works(use: str) -> bool:
    """Whether this interpreter's `jax` has the name, and takes the keyword."""
    name, _, keyword = use.removesuffix("=)").partition("(")
    try:
        found = _resolve(name)
    except (AttributeError, ImportError):
        return False
    return not keyword or _takes(found, keyword)


def _working_on(python: str, candidates: list[str]) -> list[str]:
    command = [*shlex.split(python), os.path.abspath(__file__), "--filter"]
    return json.loads(subprocess.check_output(command, input=json.dumps(candidates), text=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="such as a site-packages")
    parser.add_argument("--reference", help="the command of a Python with JAX, to compare with")
    parser.add_argument("--with-tests", action="store_true", help="read the libraries' tests too")
    args = parser.parse_args()
    for folder in args.folders:
        if not folder.is_dir():
            parser.error(f"{folder} is no folder.")
    places = scan(args.folders, args.with_tests)
    missing = sorted(use for use in places if not works(use))
    if args.reference:  # Libraries keep branches for releases of JAX that had other names.
        missing = _working_on(args.reference, missing)
    for use in missing:
        print(use, *places[use].values())
    packages = {package for found in places.values() for package in found}
    print(f"{len(missing)} missing of {len(places)} names and keywords in {len(packages)} packages")
    return int(bool(missing))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["--filter"]:
        print(json.dumps(list(filter(works, json.load(sys.stdin)))))
    else:
        sys.exit(main())
