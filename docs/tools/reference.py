"""Writes the API reference as MyST Markdown, a page for each public module.

Many public functions are wrapped or made at run time, so this inspects the live objects.
"""

from __future__ import annotations

import ast
import enum
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import jax
from jax.extend.core import Primitive

_SECTION = re.compile(r"^([A-Z]\w+(?: \w+)?):\n((?:\n* +.*\n)+)", re.MULTILINE)
_DOCTEST = re.compile(r"^>>>.*\n(?:.+\n|\n+(?=>>>))*", re.MULTILINE)
_LISTS = {"Args": "Arguments", "Attributes": "Attributes", "Raises": "Raises"}


class Module(NamedTuple):
    name: str
    summary: str
    docstring: str
    values: dict[str, Any]
    children: list[Module]

    def walk(self) -> Iterator[Module]:
        yield self
        for child in self.children:
            yield from child.walk()


class _Text(str):
    """Stands in a signature as it is, without quotes."""

    __repr__ = str.__str__


def markdown(docstring: str) -> str:
    """Turns the sections and doctests of a docstring in Google's style into Markdown."""

    def section(match: re.Match[str]) -> str:
        title, body = match[1], textwrap.dedent(match[2])
        if title in _LISTS:
            body = textwrap.indent(body, "  ")
            body = re.sub(r"^  `?([\w*][\w*., ]*)`?:(?=\s)", r"- `\1`:", body, flags=re.MULTILINE)
        return f"\n**{_LISTS.get(title, title)}**\n\n{body}\n"

    text = _SECTION.sub(section, docstring + "\n")
    return _DOCTEST.sub(lambda match: f"\n```pycon\n{match[0]}```\n", text)


def _is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).split(".")[0] in ("jax", "jaxlib", "_javelin")


def _submodules(module: ModuleType) -> dict[str, ModuleType]:
    for found in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not found.name.startswith("_"):
            importlib.import_module(f"{module.__name__}.{found.name}")
    return {
        name: value
        for name, value in sorted(vars(module).items())
        if inspect.ismodule(value)
        and not name.startswith("_")
        # The second kind is a private module under a public name, as `jax.checkpoint_policies` is.
        and value.__name__.startswith((f"{module.__name__}.", "jax._src."))
    }


def _read(name: str, module: ModuleType) -> Module:
    """A module, with those of its submodules that have something to show."""
    is_private = module.__name__ != name
    submodules = {} if is_private else _submodules(module)
    children = [_read(f"{name}.{key}", value) for key, value in submodules.items()]
    values = {
        key: value
        for key, value in sorted(vars(module).items(), key=lambda item: item[0].lower())
        if not key.startswith("_") and not inspect.ismodule(value)
        if not is_private or getattr(value, "__module__", None) == module.__name__
    }
    docstring = inspect.getdoc(module) or ""
    summary = " ".join(docstring.split("\n\n")[0].split())
    return Module(name, summary, docstring, values, [x for x in children if x.values or x.children])


def _identity(value: Any) -> int:
    return id(inspect.unwrap(value) if inspect.isfunction(value) else value)


def _main_names(modules: Iterable[Module]) -> dict[int, str]:
    """Where each function and class is described, if it has several names."""
    candidates = [
        (key != getattr(value, "__name__", key), module.name.count("."), module.name, key, value)
        for module in modules
        for key, value in module.values.items()
        if callable(value) and _is_ours(value)
    ]
    names: dict[int, str] = {}
    for *_, module_name, key, value in sorted(candidates, key=lambda candidate: candidate[:4]):
        names.setdefault(_identity(value), f"{module_name}.{key}")
    return names


def _default(value: Any) -> Any:
    if value is inspect.Parameter.empty:
        return value
    try:
        ast.literal_eval(repr(value))
    except (SyntaxError, ValueError):
        if isinstance(value, enum.Enum):
            return _Text(f"{type(value).__name__}.{value.name}")
        name = str(value) if isinstance(value, float) else getattr(value, "__name__", "")
        return _Text(name if name.isidentifier() else "...")
    return value


def _signature(value: Any, is_method: bool) -> str:
    """Without annotations, whose private aliases would tell a reader nothing."""
    try:
        parameters = list(inspect.signature(value).parameters.values())
    except (TypeError, ValueError):
        return "" if inspect.isclass(value) else "(...)"
    if is_method and parameters and parameters[0].kind != inspect.Parameter.VAR_POSITIONAL:
        del parameters[0]
    plain = [inspect.Parameter(p.name, p.kind, default=_default(p.default)) for p in parameters]
    return "" if isinstance(value, enum.EnumType) else str(inspect.Signature(plain))


def _docstring(value: Any) -> str:
    text = inspect.cleandoc(value.__doc__) if isinstance(value.__doc__, str) else ""
    # Python makes these up for dataclasses and named tuples.
    is_made_up = text.startswith((f"{getattr(value, '__name__', '')}(", "Alias for field"))
    return "" if is_made_up else markdown(text)


def _directive(kind: str, heading: str, body: str) -> str:
    fence = ":" * (6 if kind in ("class", "exception") else 5)
    return f"{fence}{{py:{kind}}} {heading}\n\n{body}\n{fence}\n\n"


def _members(cls: type, main_names: dict[int, str]) -> Iterator[str]:
    """The attributes that we define, but for those of a base class with an entry of its own."""
    described = {x for base in cls.__mro__[1:] if id(base) in main_names for x in base.__mro__}
    bases = [base for base in reversed(cls.__mro__) if _is_ours(base) and base not in described]
    members = {name: value for base in bases for name, value in vars(base).items()}
    for name, member in sorted(members.items(), key=lambda item: item[0].lower()):
        if name.startswith("_"):
            continue
        if inspect.isroutine(member) and callable(value := getattr(cls, name)):
            is_method = not isinstance(member, staticmethod | classmethod)
            function = main_names.get(_identity(value)) if is_method else None
            body = f"Calls `{function}` on this object." if function else _docstring(value)
            yield _directive("method", name + _signature(value, is_method), body)
        else:
            is_descriptor = hasattr(type(member), "__get__") and not isinstance(member, enum.Enum)
            yield _directive("attribute", name, _docstring(member) if is_descriptor else "")


def _entry(module: str, name: str, value: Any, main_names: dict[int, str]) -> str:
    if not _is_ours(value):
        is_numpys = str(getattr(value, "__module__", "")).startswith("numpy")
        return _directive("data", name, "The same object as in NumPy." if is_numpys else "")
    if not callable(value):
        methods = _members(type(value), main_names) if value is jax.config else []
        body = _docstring(value) if type(value).__doc__ else ""
        return _directive("class" if methods else "data", name, body + "\n" + "".join(methods))
    kind = "function"
    if inspect.isclass(value):
        kind = "exception" if issubclass(value, BaseException) else "class"
    if (main_name := main_names[_identity(value)]) != f"{module}.{name}":
        return _directive(kind, name, f"Another name for `{main_name}`.")
    members = "".join(_members(value, main_names)) if inspect.isclass(value) else ""
    return _directive(kind, name + _signature(value, False), f"{_docstring(value)}\n{members}")


def _contents(modules: list[Module]) -> str:
    rows = "".join(f"| [`{x.name}`]({x.name}.md) | {x.summary} |\n" for x in modules)
    entries = "".join(f"{x.name} <{x.name}.md>\n" for x in modules)
    return (
        f"| module | what it holds |\n|---|---|\n{rows}\n```{{toctree}}\n:hidden:\n{entries}```\n\n"
    )


def _page(module: Module, main_names: dict[int, str]) -> str:
    parts = [f"# {module.name}\n\n```{{py:module}} {module.name}\n```\n\n"]
    parts.append(markdown(module.docstring) + "\n")
    if module.children and module.name != "jax":  # Those of `jax` are on the first page.
        parts.append(_contents(module.children))
    primitives = [name for name, value in module.values.items() if isinstance(value, Primitive)]
    for name, value in module.values.items():
        if name not in primitives:
            parts.append(_entry(module.name, name, value, main_names))
    if primitives:
        names = ", ".join(f"`{name}`" for name in primitives)
        parts.append(f"## Primitives\n\nFor [extensions](../docs/extending.md): {names}.\n")
    return "".join(parts)


def write(folder: Path) -> None:
    """Writes `index.md`, and a page for each module, into a new folder."""
    folder.mkdir()
    root = _read("jax", jax)
    main_names = _main_names(root.walk())
    for module in root.walk():
        (folder / f"{module.name}.md").write_text(_page(module, main_names))
    (folder / "index.md").write_text(
        "# API reference\n\nThe examples assume `import jax` and `import jax.numpy as jnp`. "
        "[Compatibility](../docs/compatibility.md) lists what is absent.\n\n"
        + _contents([root, *root.children])
    )
