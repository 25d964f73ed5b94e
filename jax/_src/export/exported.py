"""An exported function, and calling it."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any

from jax._src.api.custom_derivatives import custom_vjp
from jax._src.api.jit import jit
from jax._src.base import locks, source
from jax._src.control.cond import switch
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.staging import stage
from jax._src.core.values import Array, as_array
from jax._src.devices.placements import find_target
from jax._src.export import container, symbolic
from jax._src.export.reading import Reader
from jax._src.export.structures import write_structure
from jax._src.export.symbolic import Constraint, Equation, SymbolicScope
from jax._src.export.symbolic_module import lower_symbolic
from jax._src.export.writing import Code, Writer
from jax._src.options import config
from jax._src.options.blocks import Block
from jax._src.pytrees import tree
from jax._src.pytrees.tree import PyTreeDef
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import variables_in
from jax._src.types.meshes import BaseMesh
from jax._src.types.shapes import Dim
from jax._src.types.shardings import NamedSharding, replicated
from jax._src.xla.module import Boundary, lower_jaxpr

Shardings = tuple[NamedSharding | None, ...]

_PLATFORM_INDEX = 'jax.global_constant = "_platform_index"'


def default_export_platform() -> str:
    """The platform that computations run on, which is that of an export that names none."""
    return find_target("export", ()).platform


_other_platforms = config.State("export_platforms")


def exporting_for(platforms: tuple[str, ...]) -> Block:
    """Within it, an exported function that is called must be one for all of `platforms`."""
    return _other_platforms(None if platforms == (default_export_platform(),) else platforms)


@dataclasses.dataclass(frozen=True)
class DisabledSafetyCheck:
    """A check that an exported function is to go without."""

    _impl: str

    @classmethod
    def platform(cls) -> DisabledSafetyCheck:
        """Allows calls on platforms that the function was not exported for."""
        return cls("platform")

    @classmethod
    def custom_call(cls, target_name: str) -> DisabledSafetyCheck:
        """Has no effect, since an export holds no custom calls."""
        return cls(f"custom_call:{target_name}")

    def is_custom_call(self) -> str | None:
        """The name of the custom call, if it is about one."""
        kind, _, name = self._impl.partition(":")
        return name if kind == "custom_call" else None

    def __repr__(self) -> str:
        return self._impl


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Exported:
    """A traced function that no longer needs its Python code.

    Attributes:
      in_tree: the structure of (args, kwargs).
      in_avals: the types of its leaves. Their shapes may be symbolic.
      platforms: where it may be called.
    """

    fun_name: str
    in_tree: PyTreeDef
    in_avals: tuple[ArrayType, ...]
    out_tree: PyTreeDef
    out_avals: tuple[ArrayType, ...]
    platforms: tuple[str, ...]
    disabled_safety_checks: tuple[DisabledSafetyCheck, ...]
    calling_convention_version: int = container.VERSION
    _code: Code = dataclasses.field(repr=False)
    _constraints: tuple[Constraint, ...] = dataclasses.field(repr=False)
    _needs_x64: bool = dataclasses.field(repr=False)
    _mesh: BaseMesh | None = dataclasses.field(repr=False)
    _in_shardings: Shardings = dataclasses.field(repr=False)
    _out_shardings: Shardings = dataclasses.field(repr=False)
    _get_vjp: Callable[[], Exported] | None = dataclasses.field(repr=False)

    ordered_effects = unordered_effects = ()

    @property
    def nr_devices(self) -> int:
        """The size of the mesh that it was traced for."""
        return self._mesh.size if self._mesh else 1

    @property
    def uses_global_constants(self) -> bool:
        """Whether a call decides something that is left open: a dimension, or the platform."""
        return bool(self._variables) or len(self.platforms) > 1

    @property
    def module_kept_var_idx(self) -> tuple[int, ...]:
        """The arguments that `mlir_module` takes, which are all."""
        return tuple(range(len(self.in_avals)))

    @property
    def mlir_module_serialized(self) -> bytes:
        """`mlir_module`, in UTF-8."""
        return self.mlir_module().encode()

    def in_shardings_jax(self, mesh: BaseMesh | None = None) -> Shardings:
        """For each argument, the sharding that it was exported with, on `mesh`, or None."""
        return _on_mesh(self._in_shardings, mesh)

    def out_shardings_jax(self, mesh: BaseMesh | None = None) -> Shardings:
        """The same for each result."""
        return _on_mesh(self._out_shardings, mesh)

    def has_vjp(self) -> bool:
        """Whether it can be differentiated. That ends at the `vjp_order` it was stored with."""
        return self._get_vjp is not None

    @source.api_boundary
    def vjp(self) -> Exported:
        """The function from flat arguments and cotangents of results to those of the arguments."""
        if self._get_vjp is None:
            raise ValueError(
                f"No VJP is available for {self.fun_name}. Serialize it with a higher `vjp_order`."
            )
        return self._get_vjp()

    @source.api_boundary
    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the function. It may be jitted, vectorized, and differentiated in reverse mode."""
        return self._jitted(*args, **kwargs)

    @source.api_boundary
    def mlir_module(self, serialized: bool = True) -> str:
        """The text of a StableHLO module that calls no kernel and holds its own constants.

        With symbolic shapes it has dynamic operations, and is to be refined before it is compiled.
        If it differs between its `platforms`, its first argument is the position of one among them.
        Javelin has no Python objects for MLIR, so it is text whatever `serialized` says.
        """
        if self._variables and self.nr_devices > 1:
            raise NotImplementedError(
                f"{self.fun_name} is sharded, and so has StableHLO only for static shapes. Export "
                "`jax.jit(exported.call)` again, with the shapes that you need."
            )
        return self._module

    @property
    def takes_platform_index(self) -> bool:
        """Whether `mlir_module` has an argument that chooses between platforms."""
        return _PLATFORM_INDEX in self._module

    @locks.cached_property
    def _module(self) -> str:
        scope = SymbolicScope(list(map(str, self._constraints)))
        with config.enable_x64(self._needs_x64):
            jaxprs = [Reader(self._code, scope.variable, x).main() for x in self.platforms]
            if len(texts := set(map(self._text_of, jaxprs))) == 1:
                return texts.pop()
            branches = [lambda *xs, jaxpr=jaxpr: evaluate(jaxpr, xs) for jaxpr in jaxprs]
            types = [ArrayType((), dtypes.int32), *jaxprs[0].in_avals]
            text = self._text_of(stage(lambda i, *xs: switch(i, branches, *xs), types))
        # On a mesh, the argument has a sharding already.
        first = r"(@main\(%\w+: tensor<i32>)( \{)?"
        return re.sub(first, lambda x: f"{x[1]} {{{_PLATFORM_INDEX}{', ' if x[2] else '}'}", text)

    def _text_of(self, jaxpr: Jaxpr) -> str:
        """It may take a platform's index before the arguments."""
        boundary, extra = None, len(jaxpr.invars) - len(self.in_avals)
        if self._variables:
            return lower_symbolic(
                jaxpr, self.fun_name, self._constraints, lambda i: self._place(i - extra)
            )
        if self._mesh and self.nr_devices > 1:
            whole = replicated(self._mesh)
            inputs = [whole] * extra + [sharding or whole for sharding in self._in_shardings]
            boundary = Boundary(self._mesh, inputs, self._out_shardings, lambda _: whole)
        return lower_jaxpr(jaxpr, self.fun_name, "portable", {}, boundary).text

    @source.api_boundary
    def serialize(self, vjp_order: int = 0) -> bytearray:
        """Bytes that `deserialize` reads, in this release and all later ones.

        Args:
          vjp_order: how many times the loaded function can be differentiated.
        """
        if vjp_order < 0:
            raise ValueError(f"vjp_order must not be negative, got {vjp_order}.")
        functions, arrays = [self], container.ArrayTable()
        for _ in range(vjp_order):
            functions.append(functions[-1].vjp())
        stored = [function._stored(arrays) for function in functions]
        return container.pack({"functions": stored, "arrays": arrays.types}, arrays.data)

    def _stored(self, arrays: container.ArrayTable) -> dict[str, Any]:
        writer = Writer()
        return {
            "name": self.fun_name,
            "in_tree": write_structure(self.in_tree),
            "out_tree": write_structure(self.out_tree),
            "results": list(map(writer.type, self.out_avals)),
            "constraints": list(map(str, self._constraints)),
            "platforms": self.platforms,
            "disabled_checks": list(map(str, self.disabled_safety_checks)),
            "x64": self._needs_x64,
            "mesh": writer.value(self._mesh),
            "in_shardings": writer.value(self._in_shardings),
            "out_shardings": writer.value(self._out_shardings),
            "constants": list(map(arrays.add, self._code.constants)),
            "programs": self._code.programs,
        }

    @property
    def _variables(self) -> set[str]:
        return variables_in(extent for aval in self.in_avals for extent in aval.shape)

    @locks.cached_property
    def _jitted(self) -> Callable[..., Any]:
        """Under `jit`, the checks run and the program is read once for each set of types."""

        def call(*args: Any, **kwargs: Any) -> Any:
            operands, structure = tree.flatten((args, kwargs))
            if structure != self.in_tree:
                raise ValueError(
                    f"{self.fun_name} was exported for (args, kwargs) of structure {self.in_tree}, "
                    f"but got {structure}."
                )
            self._check_context()
            operands = list(map(as_array, operands))
            sizes = self.find_sizes([x.aval for x in operands])
            is_whole = (
                self._mesh is not None and self._mesh.size == 1 and not self._mesh.explicit_axes
            )
            jaxpr = Reader(self._code, sizes.__getitem__, drops_constraints=is_whole).main()
            return self.out_tree.unflatten(self._differentiable(jaxpr)(*operands))

        call.__name__ = f"call_exported_{self.fun_name}"
        return jit(call)

    def _differentiable(self, jaxpr: Jaxpr) -> Callable[..., Sequence[Array]]:
        """The program has lost its custom rules, so only the stored VJP is its derivative."""

        @custom_vjp
        def exported(*operands: Array) -> Sequence[Array]:
            return evaluate(jaxpr, operands)

        exported.defvjp(
            lambda *operands: (exported(*operands), operands),
            lambda operands, cotangents: self.vjp().call(*operands, *cotangents),
        )
        return exported

    def _check_context(self) -> None:
        used_on = _other_platforms.value or (default_export_platform(),)
        is_checked = DisabledSafetyCheck.platform() not in self.disabled_safety_checks
        if is_checked and not set(used_on) <= set(self.platforms):
            raise ValueError(
                f"Function '{self.fun_name}' was exported for platforms '{self.platforms}' but it "
                f"is used on '{used_on}'. Export it with that among its `platforms`."
            )
        if self._needs_x64 and not config.current().enable_x64:
            raise ValueError(
                f"{self.fun_name} was exported with 64-bit types. Call it with jax_enable_x64 on."
            )

    def _place(self, position: int) -> str:
        group, *inside = tree.key_paths(self.in_tree)[position]
        return ("args", "kwargs")[group.idx] + tree.keystr(tuple(inside))

    def find_sizes(self, given: Sequence[ArrayType]) -> dict[str, Dim]:
        """The values of the dimension variables for arguments of these types, which it checks."""
        equations = []
        for i, (expected, aval) in enumerate(zip(self.in_avals, given, strict=True)):
            pairs = list(zip(expected.shape, aval.shape, strict=False))
            if expected.dtype != aval.dtype:
                kind, wanted, got = "Dtype", expected.dtype, aval.dtype
            elif expected.ndim != aval.ndim:
                kind, wanted, got = "Rank", expected.shape, aval.shape
            elif any(type(x) is int and x != y for x, y in pairs):
                kind, wanted, got = "Shape", expected.shape, aval.shape
            else:
                equations += [
                    Equation((i, axis), str(x), y)
                    for axis, (x, y) in enumerate(pairs)
                    if type(x) is not int
                ]
                continue
            raise ValueError(
                f"{kind} mismatch for {self._place(i)}: expected {wanted} and called with {got}."
            )
        values = symbolic.solve(equations, self._constraints)
        if problem := symbolic.find_mismatch(equations, self._constraints, values, self._place):
            raise ValueError(
                f"Input shapes do not match the polymorphic shapes specification. {problem}. The "
                f"shapes {[x.shape for x in given]} give {values}."
            )
        return values


def _on_mesh(shardings: Shardings, mesh: BaseMesh | None) -> Shardings:
    return tuple(x and x.update(mesh=mesh or x.mesh) for x in shardings)
