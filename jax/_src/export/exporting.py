"""The two ways to an `Exported`: from a jitted function, and from bytes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.differentiation import vjp
from jax._src.api.jit import PjitFunction, jit
from jax._src.api.stages import Traced
from jax._src.base import source
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.staging import stage
from jax._src.core.values import Array, ArrayImpl
from jax._src.export import bounds, container
from jax._src.export.exported import (
    DisabledSafetyCheck,
    Exported,
    Shardings,
    default_export_platform,
    exporting_for,
)
from jax._src.export.reading import Reader, item, same_types
from jax._src.export.structures import read_structure
from jax._src.export.symbolic import Constraint, Equation, SymbolicScope, solve
from jax._src.export.writing import Code, Writer
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import variables_in
from jax._src.types.shardings import NamedSharding

# Loading proves this many bounds on dimensions, and one for each byte of the manifest. A few
# kilobytes of constraints could otherwise take hours.
_MOST_BOUNDS = 100_000

_WIDE = {dtypes.int64, dtypes.uint64, dtypes.float64, dtypes.complex128}


def export(
    fun_jit: Any,
    *,
    platforms: Sequence[str] | None = None,
    disabled_checks: Sequence[DisabledSafetyCheck] = (),
) -> Callable[..., Exported]:
    """Prepares a jitted function to be stored, and called later without its Python code.

    An export holds a jaxpr, so Javelin and JAX do not read each other's. A function with callbacks
    or `jax.ffi` calls cannot be stored.

    Args:
      fun_jit: what `jax.jit` returned.
      platforms: where it may be called, such as "cpu", "cuda" or "tpu". They need not be present.
        By default, the platform that computations run on.
      disabled_checks: the `DisabledSafetyCheck`s that calls are to go without.

    Returns:
      A function that takes the arguments of `fun_jit`, traces it for them, and returns an
      `Exported`. An argument may be a `ShapeDtypeStruct`, whose shape may come from
      `symbolic_shape`.

    Examples:
      This export takes any number of rows:

      >>> rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2"), "float32")
      >>> exported = jax.export.export(jax.jit(lambda x: x.sum(0)))(rows)
      >>> exported.call(jnp.ones((3, 2)))
      Array([3., 3.], dtype=float32)
    """
    if str(getattr(fun_jit, "__module__", "")).startswith("jax.numpy"):
        fun_jit = jit(fun_jit)  # In JAX, many of these are jitted functions.
    if not isinstance(getattr(fun_jit, "__func__", fun_jit), PjitFunction):
        raise ValueError(f"export takes a jitted function, got {fun_jit}. Wrap it in `jax.jit`.")
    names = (default_export_platform(),) if platforms is None else tuple(platforms)
    if isinstance(platforms, str) or not names or not all(isinstance(x, str) for x in names):
        raise ValueError(f"`platforms` must be a sequence of some names, got {platforms!r}.")
    names = tuple(dict.fromkeys("cuda" if name == "gpu" else name for name in names))
    options = {"platforms": names, "disabled_safety_checks": tuple(disabled_checks)}
    bound = [fun_jit.__self__] if hasattr(fun_jit, "__func__") else []

    @source.api_boundary
    def do_export(*args: Any, **kwargs: Any) -> Exported:
        with exporting_for(names):
            return _from_traced(fun_jit.trace(*bound, *args, **kwargs), options)

    return do_export


def _from_traced(traced: Traced, options: dict[str, Any]) -> Exported:
    def named(shardings: Sequence[Any], count: int) -> Shardings:
        return tuple(
            x.update(mesh=x.mesh.abstract_mesh) if isinstance(x, NamedSharding) else None
            for x in shardings or [None] * count
        )

    jaxpr, request = traced.jaxpr, traced.request
    declared = traced.in_shardings or [None] * len(jaxpr.invars)
    found = [x or (at and at.sharding) for x, at in zip(declared, request.inputs, strict=True)]
    return _from_jaxpr(
        jaxpr,
        named(found, 0),
        named(request.outputs, len(jaxpr.outvars)),
        fun_name=traced.fun_name,
        in_tree=traced.in_tree,
        out_tree=traced.out_tree,
        **options,
    )


def _of_cotangents(shardings: Shardings) -> Shardings:
    return tuple(x and x.update(spec=x.spec.to_ct_spec()) for x in shardings)


def _from_jaxpr(jaxpr: Jaxpr, inputs: Shardings, outputs: Shardings, **fields: Any) -> Exported:
    def placed(*operands: Array) -> list[Array]:
        results = evaluate(jaxpr, list(map(ops.moved, operands, inputs)))
        return list(map(ops.moved, results, outputs))

    writer, x64 = Writer(), config.current().enable_x64
    writer.program(stage(placed, jaxpr.in_avals) if any(inputs + outputs) else jaxpr)
    for aval in jaxpr.out_avals:
        writer.type(aval)
    mesh = max(writer.meshes, key=lambda x: (x.size, -len(x.manual_axes), repr(x)), default=None)

    @functools.cache
    def get_vjp() -> Exported:
        with config.enable_x64(x64), exporting_for(fields["platforms"]):
            pullback = _pullback(jaxpr)
            structures = {
                "fun_name": f"{fields['fun_name']}_vjp",
                "in_tree": tree.structure((tuple(pullback.invars), {})),
                "out_tree": tree.structure(tuple(jaxpr.invars)),
            }
            return _from_jaxpr(
                pullback,
                inputs + _of_cotangents(outputs),
                _of_cotangents(inputs),
                **fields | structures,
            )

    return Exported(
        in_avals=tuple(jaxpr.in_avals),
        out_avals=tuple(jaxpr.out_avals),
        _code=writer.code,
        _constraints=_constraints_for(writer, jaxpr.in_avals),
        _needs_x64=x64 and not _WIDE.isdisjoint(writer.dtypes),
        _mesh=mesh and mesh.abstract_mesh,
        _in_shardings=inputs,
        _out_shardings=outputs,
        _get_vjp=get_vjp,
        **fields,
    )


def _pullback(jaxpr: Jaxpr) -> Jaxpr:
    count = len(jaxpr.invars)

    def pull(*inputs: Array) -> Sequence[Array]:
        return vjp(lambda *xs: evaluate(jaxpr, xs), *inputs[:count])[1](list(inputs[count:]))

    return stage(pull, jaxpr.in_avals + [aval.to_ct_aval() for aval in jaxpr.out_avals])


def _constraints_for(writer: Writer, in_avals: Sequence[ArrayType]) -> tuple[Constraint, ...]:
    """Those that bear on the arguments' variables. A scope may serve other functions too."""
    scopes: Any = {dimension.scope for dimension in writer.dimensions}
    if len(scopes) > 1:
        raise ValueError(
            "Invalid mixing of symbolic scopes in an exported function. Make its shapes in one "
            "call of `symbolic_args_specs`, or pass the same `scope` to each `symbolic_shape`."
        )
    every = [constraint for scope in scopes for constraint in scope.constraints]
    known = variables_in(extent for aval in in_avals for extent in aval.shape)
    for _ in every:
        known = known.union(*(x.variables for x in every if x.variables & known))
    if unknown := sorted(variables_in(writer.dimensions) - known):
        raise ValueError(
            f"No argument's shape gives a value to the dimension variable '{unknown[0]}'. "
            "Pass an array, which may be empty, that has it in its shape."
        )
    constraints = tuple(constraint for constraint in every if constraint.variables & known)
    _require_solvable(in_avals, constraints)
    return constraints


def _require_solvable(in_avals: Sequence[ArrayType], constraints: Sequence[Constraint]) -> None:
    """Whether the variables can be found does not depend on the sizes, so any will do."""
    extents = {extent for aval in in_avals for extent in aval.shape}
    solve([Equation((0, 0), str(extent), 1) for extent in extents], constraints)


def deserialize(blob: bytearray | bytes | memoryview) -> Exported:
    """Loads a function that `Exported.serialize` stored. Reading it runs none of its contents.

    Args:
      blob: the bytes that `serialize` returned.

    Returns:
      An `Exported`, whose method `call` runs the function.

    Examples:
      >>> blob = jax.export.export(jax.jit(jnp.square))(jnp.zeros(2)).serialize()
      >>> jax.export.deserialize(blob).call(jnp.array([3.0, 4.0]))
      Array([ 9., 16.], dtype=float32)
    """
    if not isinstance(blob, bytearray | bytes | memoryview):
        raise TypeError(f"deserialize takes the bytes of an export, got a {type(blob).__name__}.")
    try:
        manifest, data = container.unpack(blob)
        arrays = container.read_arrays(manifest["arrays"], data)
        *lower, highest = manifest["functions"]
        with bounds.at_most(_MOST_BOUNDS + len(blob) - len(data)):
            scope = SymbolicScope(highest["constraints"])
            exported = _from_stored(highest, arrays, scope, None)
            for stored in reversed(lower):
                exported = _from_stored(stored, arrays, scope, exported)
    except MemoryError:
        raise
    except Exception as error:  # Each rule of inference has its own way to object.
        reason = str(error) if type(error) is ValueError else f"It is malformed: {error!r}."
        raise ValueError(f"Cannot deserialize the export. {reason}") from error
    return exported


def _from_stored(
    stored: Any, arrays: Sequence[ArrayImpl], scope: SymbolicScope, derivative: Exported | None
) -> Exported:
    code = Code(stored["programs"], [item(arrays, number) for number in stored["constants"]])
    reader = Reader(code, scope.variable)
    with config.enable_x64(bool(stored["x64"])):
        jaxpr = reader.main()
    exported = Exported(
        fun_name=str(stored["name"]),
        in_tree=read_structure(stored["in_tree"]),
        in_avals=tuple(jaxpr.in_avals),
        out_tree=read_structure(stored["out_tree"]),
        out_avals=tuple(reader.type(**aval) for aval in stored["results"]),
        platforms=tuple(map(str, stored["platforms"])),
        disabled_safety_checks=tuple(
            DisabledSafetyCheck(str(x)) for x in stored["disabled_checks"]
        ),
        _code=code,
        _constraints=scope.constraints,
        _needs_x64=bool(stored["x64"]),
        _mesh=reader.value(stored["mesh"]),
        _in_shardings=reader.value(stored["in_shardings"]),
        _out_shardings=reader.value(stored["out_shardings"]),
        _get_vjp=None if derivative is None else lambda: derivative,
    )
    counts = len(jaxpr.invars), len(jaxpr.outvars)
    if (
        not same_types(jaxpr.out_avals, exported.out_avals)
        or counts != (exported.in_tree.num_leaves, exported.out_tree.num_leaves)
        or counts != (len(exported._in_shardings), len(exported._out_shardings))
    ):
        raise ValueError(f"The program of {exported.fun_name} does not have its declared types.")
    parts = (exported.in_tree, *exported.in_tree.children())
    if [node and node[0] for node in (x.node_data() for x in parts)] != [tuple, tuple, dict]:
        raise ValueError(f"The arguments of {exported.fun_name} are no pair of args and kwargs.")
    _require_solvable(exported.in_avals, scope.constraints)
    return exported
