"""From a jaxpr to plain data. docs/export.md describes the result, and reading.py undoes it."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from _javelin import native

from jax._src.base import source
from jax._src.core.effects import calls_host
from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.core.values import ArrayImpl
from jax._src.export import translation, vocabulary
from jax._src.ops.barriers import Identity
from jax._src.ops.sharding_constraint import sharding_constraint_p
from jax._src.ops.special.formula import Formula
from jax._src.transforms.decompose import Decomposer
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types import dtypes, memory
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import SymbolicDim
from jax._src.types.meshes import BaseMesh
from jax._src.types.shardings import NamedSharding

Operand = int | dict[str, int]
"""The number of a variable, or `{"constant": number}`."""


class Code(NamedTuple):
    """Programs as JSON's values, each after those that it holds, and the arrays that they name."""

    programs: list[Any]
    constants: list[ArrayImpl]


class Writer:
    """Collects programs and constants, and the dimensions, meshes and dtypes in them."""

    def __init__(self) -> None:
        self.code = Code([], [])
        self.dimensions: set[Any] = set()
        self.meshes: set[BaseMesh] = set()
        self.dtypes: set[Any] = set()
        self._programs: dict[Jaxpr, int] = {}
        self._constants: dict[Any, tuple[int, ArrayImpl]] = {}

    def program(self, jaxpr: Jaxpr) -> int:
        if jaxpr not in self._programs:
            body = _Body(self, len(jaxpr.invars))
            inputs = list(map(self.type, jaxpr.in_avals))
            outputs = body.walk(prune_jaxpr(jaxpr).jaxpr, range(len(inputs)))
            self._programs[jaxpr] = len(self.code.programs)
            self.code.programs.append({"inputs": inputs, "steps": body.steps, "outputs": outputs})
        return self._programs[jaxpr]

    def constant(self, array: Any) -> int:
        if not isinstance(array, ArrayImpl):
            raise ValueError(
                f"An exported function can close over concrete arrays only, got {array!r}. Make it "
                "an array argument."
            )
        is_scalar = not array.shape and array._placement is None
        key = (array.aval, native.view(array).tobytes()) if is_scalar else id(array)
        if key not in self._constants:
            self._constants[key] = len(self.code.constants), array
            self.dtypes.add(array.dtype)
            if array._placement is not None:
                array = native.copy_as(native.view(array), array.aval.annotated())
            self.code.constants.append(array)
        return self._constants[key][0]

    def type(self, aval: Any) -> dict[str, Any]:
        if not isinstance(aval, ArrayType):
            raise ValueError(f"An exported function takes arrays only, got one of type {aval}.")
        self.dimensions.update(x for x in aval.shape if isinstance(x, SymbolicDim))
        shape = [x if isinstance(x, int) else str(x) for x in aval.shape]
        extras = {"weak": aval.weak_type, "varying": aval.manual_axes}
        if (
            any(aval.spec_axes)
            or aval.unreduced
            or aval.spec.reduced
            or aval.memory_kind != memory.DEVICE
        ):
            extras["sharding"] = aval.explicit_sharding
        return {"dtype": self._dtype_name(aval.dtype), "shape": shape} | {
            name: self.value(extra) for name, extra in extras.items() if extra
        }

    def _dtype_name(self, dtype: Any) -> str:
        self.dtypes.add(dtype)
        return "float0" if dtype == dtypes.float0 else dtype.name

    def value(self, x: Any) -> Any:
        """A parameter. Whatever JSON lacks is an object with one key, which says what it is."""
        if x is None or type(x) in (bool, int, float, str):
            return x
        if type(x) is tuple:
            return list(map(self.value, x))
        if isinstance(x, np.bool_ | np.integer):
            return x.item()
        if isinstance(x, SymbolicDim):
            self.dimensions.add(x)
            return {"dimension": str(x)}
        if isinstance(x, Jaxpr):
            return {"program": self.program(x)}
        if isinstance(x, np.dtype | dtypes.ExtendedDType | type):
            return {"dtype": self._dtype_name(dtypes.as_dtype(x))}
        if isinstance(x, frozenset):
            return {"set": sorted(map(self.value, x), key=repr)}
        if isinstance(x, BaseMesh):
            self.meshes.update([] if x.empty else [x])
            return {"mesh": self.value((x.axis_sizes, x.axis_names, x.axis_types))}
        if isinstance(x, NamedSharding):
            spec = x.spec
            stored: tuple[Any, ...] = x.mesh, spec.partitions
            if spec.unreduced or spec.reduced or x.memory_kind != memory.DEVICE:
                stored += (spec.unreduced, spec.reduced, spec.unreduced_kind, x.memory_kind)
            return {"sharding": self.value(stored)}
        if isinstance(x, Formula) and vocabulary.formula_named(x.name) is x:
            return {"formula": x.name}
        if vocabulary.class_named(name := type(x).__name__) is not type(x):
            raise NotImplementedError(f"The parameter {x!r} has no stored form.")
        if isinstance(x, enum.Enum):
            return {name: x.name}
        fields = x._asdict() if hasattr(x, "_asdict") else vars(x)
        return {name: {field: self.value(item) for field, item in fields.items()}}


class _Body(Decomposer[Operand]):
    """Inlines calls, those with custom derivatives too, and whatever else the format lacks."""

    def __init__(self, writer: Writer, num_inputs: int) -> None:
        self._writer, self._numbers = writer, itertools.count(num_inputs)
        self.steps: list[Any] = []

    def supports(self, eqn: JaxprEqn, types: Sequence[Any] = ()) -> bool:
        return vocabulary.primitive_named(vocabulary.stored_name(eqn.primitive)) is eqn.primitive

    def decomposition(self, eqn: JaxprEqn, types: Sequence[Any]) -> Jaxpr | None:
        is_callback = eqn.primitive.name.endswith("_callback") or eqn.rule_params.get("progress")
        if is_callback or (calls_host(eqn.effects) and not any(eqn.subjaxprs())):
            _refuse(eqn, "it calls back into Python")
        return None if self.supports(eqn) else super().decomposition(eqn, types)

    def embed(self, array: ArrayImpl) -> Operand:
        return {"constant": self._writer.constant(array)}

    def apply(self, eqn: JaxprEqn, operands: list[Operand]) -> Sequence[Operand]:
        primitive, name = eqn.primitive, vocabulary.stored_name(eqn.primitive)
        if not self.supports(eqn):
            if isinstance(primitive, Identity):
                return operands
            _refuse(eqn, "it is no part of the format, and has no rule in terms of what is")
        params = translation.to_stored(name, eqn.rule_params)
        if unknown := params.keys() - vocabulary.PARAMETERS[name]:
            _refuse(eqn, f"the format lacks its parameters {sorted(unknown)}")
        is_constraint = primitive is sharding_constraint_p
        if is_constraint and not isinstance(params["sharding"], NamedSharding):
            return operands  # It names a device of this process.
        if is_constraint and params["sharding"].mesh.size == 1:
            return operands  # What was made for one device can be called on any number.
        results = [next(self._numbers) for _ in eqn.outvars]
        stored = {key: self._writer.value(params[key]) for key in sorted(params)}
        self.steps.append([results, name, operands, stored])
        return translation.stored_order(name, results)


def _refuse(eqn: JaxprEqn, reason: str) -> NoReturn:
    message = f"'{eqn.primitive}' cannot be exported, since {reason}."
    raise source.at_line(NotImplementedError, message, eqn.location)
