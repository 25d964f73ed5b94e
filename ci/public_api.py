"""Rewrites public_api.txt, the public names and signatures that callers may rely on.

    ./bazelw run //ci:update_public_api

//ci:public_api_test_cpu fails when a name in that file is gone, or no longer takes a call that it
took. New names and new optional parameters pass.
"""

from __future__ import annotations

import argparse
import ast
import enum
import importlib
import inspect
import os
import pkgutil
from collections.abc import Container, Iterator
from inspect import Parameter, Signature
from pathlib import Path
from types import ModuleType
from typing import Any

import jax

SNAPSHOT = Path(__file__).with_name("public_api.txt")
_HEADER = "# Written by `./bazelw run //ci:update_public_api`. A default of ... is not compared.\n"
_OUR_PACKAGES = ("jax", "_javelin")
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def _is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).split(".")[0] in _OUR_PACKAGES


def _default(value: Any) -> Any:
    """A literal stands for itself. Other objects cannot be compared as text."""
    if value is Parameter.empty:
        return value
    try:
        return ast.literal_eval(repr(value))
    except (SyntaxError, ValueError):
        return ...


def _signature(value: Any) -> Signature | None:
    """Without annotations. That of an enum, or of another library's object, is not ours to keep."""
    if not callable(value) or not _is_ours(value) or isinstance(value, enum.EnumType):
        return None
    if isinstance(value, enum.Enum):  # Python 3.12 would give a member its class's signature.
        value = value.__call__  # type: ignore[operator]
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    return Signature([Parameter(p.name, p.kind, default=_default(p.default)) for p in parameters])


def _line(name: str, value: Any) -> str:
    return name + str(_signature(value) or "").replace("=Ellipsis", "=...")


def _modules(package: ModuleType) -> Iterator[ModuleType]:
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not found.name.startswith("_"):
            try:
                module = importlib.import_module(f"{package.__name__}.{found.name}")
            except ImportError as error:
                if "Javelin does not support" not in str(error):
                    raise
            else:
                yield from _modules(module)


def _members(cls: type, public: Container[type]) -> set[str]:
    """The attributes that we define, except those that are listed under a public base class."""
    listed = {x for base in cls.__mro__[1:] if base in public for x in base.__mro__}
    bases = [base for base in cls.__mro__ if _is_ours(base) and base not in listed]
    return {x for base in bases for x in vars(base) if not x.startswith("_") and hasattr(cls, x)}


def describe() -> list[str]:
    """A line for each public module, name, attribute of a class, and option."""
    modules = list(_modules(jax))
    values = {
        f"{module.__name__}.{name}": value
        for module in modules
        for name, value in sorted(vars(module).items())
        if not name.startswith("_") and not inspect.ismodule(value)
    }
    # A class that has several names is described under the first.
    classes = {value: name for name, value in reversed(values.items()) if isinstance(value, type)}
    for cls, name in classes.items():
        values |= {f"{name}.{member}": getattr(cls, member) for member in _members(cls, classes)}
    lines = [module.__name__ for module in modules]
    lines += [_line(name, value) for name, value in values.items()]
    lines += [f"jax.config.{option}" for option in jax.config.values]
    # Primitives are found on demand. Those of the public functions are public.
    lines += [f"jax.lax.{name}_p" for name in list(vars(jax.lax)) if hasattr(jax.lax, f"{name}_p")]
    return sorted(set(lines))


def _parse(parameters: str) -> Signature:
    return inspect.signature(eval(f"lambda {parameters}: None", {"__builtins__": {}}))


def incompatibilities(old: Signature, new: Signature) -> Iterator[str]:
    """The reasons why a call that `old` takes may fail under `new`, or mean something else."""
    positional = [p for p in new.parameters.values() if p.kind in _POSITIONAL]
    kept = set()
    for position, before in enumerate(old.parameters.values()):
        after = new.parameters.get(before.name)
        if before.kind in _VARIADIC:
            if all(p.kind != before.kind for p in new.parameters.values()):
                yield f"{before} is gone"
            elif before.kind == Parameter.VAR_POSITIONAL and len(positional) > position:
                yield f"{positional[position].name} takes an argument of {before}"
            continue
        if before.kind == Parameter.POSITIONAL_ONLY and after is None:
            after = positional[position] if position < len(positional) else None
        if after is None or after.kind in _VARIADIC or after.name in kept:
            yield f"{before.name} is gone"
            continue
        kept.add(after.name)
        if before.kind in _POSITIONAL and positional[position : position + 1] != [after]:
            yield f"{before.name} is no longer argument {position + 1}"
        if before.kind != after.kind == Parameter.POSITIONAL_ONLY:
            yield f"{before.name} is no longer a keyword"
        if before.default is not Parameter.empty and after.default is Parameter.empty:
            yield f"{before.name} is now required"
        elif before.default not in (Parameter.empty, ..., after.default):
            yield f"the default of {before.name} was {before.default!r}"
    for added in new.parameters.values():
        is_required = added.default is Parameter.empty and added.kind not in _VARIADIC
        if is_required and added.name not in kept:
            yield f"{added.name} is new and required"


def breaks(lines: list[str]) -> Iterator[str]:
    """What the `jax` on the path no longer offers of a snapshot."""
    for line in lines:
        if line.startswith("#"):
            continue
        name, has_signature, parameters = line.removesuffix(")").partition("(")
        try:
            value = pkgutil.resolve_name(name)
        except (AttributeError, ImportError):
            yield f"{name} is gone"
            continue
        if not has_signature:
            continue
        if (signature := _signature(value)) is None:
            yield f"{name} has no signature any more"
        else:
            yield from (f"{name}: {x}" for x in incompatibilities(_parse(parameters), signature))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    checkout = os.environ.get("BUILD_WORKSPACE_DIRECTORY")
    path = Path(checkout, "ci", SNAPSHOT.name) if checkout else SNAPSHOT
    for problem in breaks(path.read_text().splitlines() if path.exists() else []):
        print(f"This breaks callers: {problem}")
    lines = describe()
    path.write_text(_HEADER + "".join(f"{line}\n" for line in lines))
    print(f"Wrote {len(lines)} names to {path}")


if __name__ == "__main__":
    main()
