"""Jaxprs as text."""

from __future__ import annotations

import string
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from jax._src.base import source
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal, Var


class Printer:
    def __init__(self, locations: bool, types: bool, scopes: bool) -> None:
        self._locations, self._types, self._scopes = locations, types, scopes
        self._names: dict[Var, str] = {}

    def atom(self, atom: Atom) -> str:
        if isinstance(atom, Literal):
            return repr(atom)
        if atom not in self._names:
            number, name = len(self._names), ""
            while number or not name:
                number, letter = divmod(number, 26)
                name = string.ascii_lowercase[letter] + name
            self._names[atom] = name
        return self._names[atom]

    def binders(self, variables: Iterable[Var]) -> str:
        if not self._types:
            return " ".join(map(self.atom, variables))
        return " ".join(f"{self.atom(var)}:{var.aval.str_short(True)}" for var in variables)

    def param(self, value: Any) -> str:
        if isinstance(value, Jaxpr):
            return self.jaxpr(value)
        if isinstance(value, tuple) and any(isinstance(item, Jaxpr) for item in value):
            return f"(\n{_indented(map(self.param, value))}\n)"
        if isinstance(value, np.dtype):
            return value.name
        return str(getattr(value, "__name__", value))

    def equation(self, eqn: JaxprEqn) -> str:
        results = self.binders(eqn.outvars)
        params = [f"{key}={self.param(value)}" for key, value in sorted(eqn.rule_params.items())]
        head = eqn.primitive.name
        if any(eqn.subjaxprs()):
            head += f"[\n{_indented(params)}\n]"
        elif params:
            head += f"[{' '.join(params)}]"
        words = [*([results, "="] if results else []), head, *map(self.atom, eqn.invars)]
        if self._scopes and eqn.scope:
            words.append(f"[{'/'.join(eqn.scope)}]")
        if self._locations:
            words.append(f"# {source.describe(eqn.location).splitlines()[0]}")
        return " ".join(words)

    def jaxpr(self, jaxpr: Jaxpr) -> str:
        head = f"{{ lambda {self.binders(jaxpr.constvars)}; {self.binders(jaxpr.invars)}. let"
        equations = [self.equation(eqn) for eqn in jaxpr.eqns]
        results = ", ".join(map(self.atom, jaxpr.outvars)) + "," * (len(jaxpr.outvars) == 1)
        body = "".join(equations)
        if len(equations) <= 1 and "\n" not in body and len(head + body) < 70:
            return f"{head} {body} in ({results}) }}"
        return head + "\n" + _indented([_indented(equations), f"in ({results}) }}"])


def _indented(parts: Iterable[str]) -> str:
    return textwrap.indent("\n".join(parts), "  ")
