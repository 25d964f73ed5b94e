"""From plain data to a jaxpr, for given values of the dimension variables.

Only the inputs' types are stored. The others are inferred again, which checks every operation.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any

from jax._src.core.annotations import result_types
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal, Var
from jax._src.export import expressions, translation, vocabulary
from jax._src.export.writing import Code, Operand
from jax._src.ops.barriers import stage_p
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AbstractMesh
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shapes import Dim
from jax._src.types.shardings import NamedSharding

_PLAIN_DTYPES = {dtype.name: dtype for dtype in dtypes.ALL} | {
    "float0": dtypes.float0,
    "token": dtypes.token,
}


def dtype_named(name: str) -> Any:
    is_key = name.startswith("key<") and name.endswith(">")
    return dtypes.from_name(name) if is_key else _known(_PLAIN_DTYPES.get(name), "dtype", name)


def _known(found: Any, kind: str, name: str) -> Any:
    if found is None:
        raise ValueError(f"This release of Javelin knows no {kind} named {name!r}.")
    return found


def _no_variable(name: str) -> Dim:
    raise ValueError(f"The dimension variable {name!r} stands where a constant is needed.")


def item(items: Sequence[Any], number: Any) -> Any:
    if type(number) is not int or not 0 <= number < len(items):
        raise ValueError(f"{number!r} refers to nothing that comes before it.")
    return items[number]


class Reader:
    """Reads the programs of `code`.

    Args:
      value_of: gives the value of a dimension variable.
      platform: if given, code that is meant for it is taken in a "portable" module.
      drops_constraints: whether to leave out sharding constraints, so that any devices will do.
    """

    def __init__(
        self,
        code: Code,
        value_of: Callable[[str], Dim] = _no_variable,
        platform: str | None = None,
        drops_constraints: bool = False,
    ) -> None:
        self._drops_constraints = drops_constraints
        self._code, self._value_of, self._platform = code, value_of, platform
        self._jaxprs: list[Jaxpr] = []
        self._dimensions: dict[str, Dim] = {}

    def main(self) -> Jaxpr:
        for program in self._code.programs[len(self._jaxprs) :]:
            self._jaxprs.append(self._program(**program))
        return self._jaxprs[-1]

    def _program(self, inputs: Any, steps: Any, outputs: Any) -> Jaxpr:
        variables = [Var(self.type(**stored)) for stored in inputs]
        constvars: dict[int, Var] = {}

        def atom(operand: Operand) -> Atom:
            if not isinstance(operand, dict):
                return item(variables, operand)
            array = item(self._code.constants, operand["constant"])
            if not array.shape and dtypes.kind(array.dtype) in "biufc":
                return Literal(array)
            return constvars.setdefault(operand["constant"], Var(array.aval))

        eqns = []
        for results, name, operands, stored in steps:
            primitive = _known(vocabulary.primitive_named(name), "primitive", name)
            if unknown := stored.keys() - vocabulary.PARAMETERS[name]:
                _known(None, f"parameter of '{name}'", min(unknown))
            params = {key: self.value(value) for key, value in stored.items()}
            if self._platform and "platforms" in params:
                names = params["platforms"]
                params["platforms"] = tuple("portable" if x == self._platform else x for x in names)
            _check_bodies(name, params)
            invars, params = translation.from_stored(name, list(map(atom, operands)), params)
            if self._drops_constraints and name == "sharding_constraint":
                primitive, params = stage_p, {}
            types = primitive.results(result_types(primitive, [x.aval for x in invars], params))
            if results != list(range(len(variables), len(variables) + len(types))):
                raise ValueError(f"'{name}' does not have the results {results}.")
            outvars = list(map(Var, types))
            eqns.append(JaxprEqn(primitive, invars, outvars, params, ()))
            variables += translation.stored_order(name, outvars)
        outputs = list(map(atom, outputs))
        consts = [self._code.constants[number] for number in constvars]
        return Jaxpr(variables[: len(inputs)], outputs, eqns, list(constvars.values()), consts)

    def type(
        self, dtype: str, shape: Any, weak: bool = False, sharding: Any = None, varying: Any = None
    ) -> ArrayType:
        extents = [x if type(x) is int else self._dimension(x) for x in shape]
        aval = ArrayType(extents, dtype_named(dtype), weak)
        return aval.annotated(self.value(sharding), self.value(varying) or ())

    def _dimension(self, text: str) -> Dim:
        if text not in self._dimensions:
            self._dimensions[text] = expressions.evaluate(text, self._value_of)
        return self._dimensions[text]

    def value(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return tuple(map(self.value, stored))
        if not isinstance(stored, dict):
            return stored
        ((kind, content),) = stored.items()
        match kind:
            case "dimension":
                return self._dimension(content)
            case "program":
                return item(self._jaxprs, content)
            case "dtype":
                return dtype_named(content)
            case "set":
                return frozenset(self.value(content))
            case "mesh":
                return AbstractMesh(*self.value(content))
            case "sharding":
                return _sharding(*self.value(content))
            case "formula":
                return _known(vocabulary.formula_named(content), kind, content)
        cls = _known(vocabulary.class_named(kind), "type of parameter", kind)
        if issubclass(cls, enum.Enum):
            return _known(cls.__members__.get(content), kind, content)
        return cls(**{field: self.value(x) for field, x in content.items()})


def _sharding(
    mesh: Any,
    partitions: Any,
    unreduced: Any = frozenset(),
    reduced: Any = frozenset(),
    kind: Any = None,
    memory_kind: Any = None,
) -> NamedSharding:
    spec = PartitionSpec(*partitions, unreduced=unreduced, reduced=reduced, unreduced_kind=kind)
    return NamedSharding(mesh, spec, memory_kind=memory_kind)


def same_types(left: Sequence[Any], right: Sequence[Any]) -> bool:
    return len(left) == len(right) and all(map(ArrayType.matches, left, right))


def _check_bodies(name: str, params: dict[str, Any]) -> None:
    """What tracing ensures of the programs that a primitive holds, and so `infer` does not ask."""
    pairs = []
    if name == "cond":
        first, *others = params["branches"]
        pairs += [(x.in_avals + x.out_avals, first.in_avals + first.out_avals) for x in others]
    elif name == "while":
        cond, body = params["cond_jaxpr"], params["body_jaxpr"]
        carry = body.in_avals[len(body.invars) - len(body.outvars) :]
        pairs += [(cond.in_avals, body.in_avals), (body.out_avals, carry)]
    elif name == "scan":
        body, count = params["jaxpr"], params["num_carry"]
        pairs.append((body.in_avals[params["num_consts"] :][:count], body.out_avals[:count]))
    for left, right in pairs:
        if not same_types(left, right):
            raise TypeError(f"The programs of '{name}' disagree: {left} and {right}.")
