"""`jax.shard_map`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api import arguments
from jax._src.base import source
from jax._src.core.compile_time import eval_context
from jax._src.core.functions import NO_OWNER, CallShape, flatten_call, trace_function
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.refs import Ref
from jax._src.core.trace import current_trace, is_eager
from jax._src.core.values import Array, ArrayImpl
from jax._src.parallel.manual import Region, shard_map_p
from jax._src.pytrees import tree
from jax._src.types import meshes
from jax._src.types.meshes import AxisName, BaseMesh, current_scope
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding

INFER: Any = object()
"""In place of `in_specs`: cut the arguments as their types say."""


def shard_map(
    f: Callable[..., Any] | None = None,
    /,
    *,
    out_specs: Any,
    in_specs: Any = INFER,
    mesh: BaseMesh | None = None,
    axis_names: Iterable[AxisName] = frozenset(),
    check_vma: bool = True,
) -> Any:
    """Runs a function on each device of a mesh, on that device's part of the arguments.

    With `jit` alone, you write code for whole arrays and the compiler decides what devices send
    each other. Here you write the code of one device, and communicate with collectives such as
    `jax.lax.psum`. Unlike under `vmap`, a part keeps all axes of its array, and only gets shorter.
    Each call traces `f` again, so use `jit` around it for speed.

    Args:
      f: the function of one device's parts. Without it, this returns a decorator.
      out_specs: a pytree prefix of `PartitionSpec`s, which say how results are joined. Along an
        axis that a spec leaves out, all devices must give the same.
      in_specs: likewise, how the arguments are split. None passes an argument as it is. On explicit
        axes it must be what their types say, which is the default. Of a ref, each device reads and
        writes its own part.
      mesh: the devices to run on. By default, the mesh from `jax.set_mesh`.
      axis_names: the axes to map over, by default all. The compiler keeps the others.
      check_vma: whether types record along which axes a value varies. Then `out_specs` is checked,
        and the gradient by a value that does not vary is summed over the devices.

    Returns:
      A function of whole arrays.

    Examples:
      Each device sums its own part, and `psum` adds those sums. With more devices, only the mesh
      changes:

      >>> mesh = jax.make_mesh((1,), ("data",))
      >>> @jax.shard_map(mesh=mesh, in_specs=jax.P("data"), out_specs=jax.P())
      ... def total(part):
      ...     return jax.lax.psum(part.sum(), "data")
      >>> print(total(jax.device_put(jnp.arange(8), jax.NamedSharding(mesh, jax.P("data")))))
      28
    """
    if f is None:
        return functools.partial(
            shard_map,
            out_specs=out_specs,
            in_specs=in_specs,
            mesh=mesh,
            axis_names=axis_names,
            check_vma=check_vma,
        )
    arguments.check_callable(f, "shard_map")
    for name, specs in [
        ("in_specs", () if in_specs is INFER else in_specs),
        ("out_specs", out_specs),
    ]:
        if not all(isinstance(spec, PartitionSpec) for spec in tree.leaves(specs)):
            raise TypeError(f"shard_map {name} must be a pytree of PartitionSpecs, got {specs!r}.")

    @arguments.wraps(f)
    @source.api_boundary
    def mapped(*args: Any) -> Any:
        region = _region(
            mesh, frozenset([axis_names] if isinstance(axis_names, str) else axis_names), check_vma
        )
        leaves, structure = tree.flatten(args)
        specs = arguments.per_leaf("shard_map in_specs", in_specs, structure)
        function = f
        if any(spec is None for spec in specs):
            function, args = _closing_over(f, leaves, structure, specs)
            specs = [spec for spec in specs if spec is not None]
        operands, call = flatten_call(function, args)
        in_axes = [
            _input_specs(region, x, spec, lambda i=i: call.leaf_name(function, i))
            for i, (x, spec) in enumerate(zip(operands, specs, strict=True))
        ]
        return _run(function, call, operands, region, in_axes, out_specs)

    return mapped


def _run(
    function: Callable[..., Any],
    call: CallShape,
    operands: Sequence[Array],
    region: Region,
    in_axes: list[SpecAxes],
    out_specs: Any,
) -> Any:
    types = [
        region.local_type(x.aval, spec_axes) for x, spec_axes in zip(operands, in_axes, strict=True)
    ]
    if not region.checked:
        function = _without_marks(function, region, out_specs)
    elif is_eager() and all(type(x) is ArrayImpl for x in operands):
        function = _with_values_at_hand(function, region, operands, in_axes)
    with region.entered():
        traced = trace_function("shard_map", function, call, types, NO_OWNER)
    structure = traced.result_structure
    specs = _result_specs(out_specs, structure)
    out_axes = []
    paths = tree.leaf_paths(structure)
    for aval, spec, path in zip(traced.jaxpr.out_avals, specs, paths, strict=True):
        name = f"result{path}"
        spec_axes = _checked_spec_axes(region, spec, aval, f"out_specs for the {name}")
        if _marks(spec, region) != _marks(aval.spec, region):
            raise ValueError(
                f"shard_map of {source.describe_function(function)}: out_specs says {spec} for the "
                f"{name}, but its type, {aval.str_short()}, has other unreduced or reduced axes. "
                "Change those with lax.pcast or lax.psum."
            )
        if region.checked and (
            varying := aval.manual_axes.intersection(region.left_out(spec_axes, aval))
        ):
            raise ValueError(
                f"shard_map of {source.describe_function(function)}: out_specs says {spec} for the "
                f"{name}, which implies that it is replicated along {set(varying)}, but it may "
                "vary there. Name the axis in the spec, reduce with lax.psum or lax.pmean, or pass "
                "check_vma=False if you know that all devices agree."
            )
        out_axes.append(spec_axes)
    whole: list[SpecAxes] = [()] * len(traced.captured)
    return structure.unflatten(
        shard_map_p.apply(
            [*traced.captured, *operands], traced.jaxpr, region, whole + in_axes, out_axes
        )
    )


def _result_specs(out_specs: Any, structure: tree.PyTreeDef) -> list[PartitionSpec]:
    specs = arguments.per_leaf("shard_map out_specs", out_specs, structure)
    return [PartitionSpec() if spec is None else spec for spec in specs]


def _marks(spec: PartitionSpec, region: Region) -> tuple[frozenset[AxisName], ...]:
    return spec.unreduced.intersection(region.axes), spec.reduced.intersection(region.axes)


def _without_marks(f: Callable[..., Any], region: Region, out_specs: Any) -> Callable[..., Any]:
    """Without checks, `f` sees nothing unreduced or reduced, and `out_specs` is believed."""

    def plain(x: Any) -> Any:
        marks = _marks(x.aval.spec, region) if isinstance(x, Array) else ()
        return ops.relabelled(x, frozenset().union(*marks), "varying")

    def marked(x: Any, spec: PartitionSpec) -> Any:
        unreduced, reduced = _marks(spec, region)
        return ops.relabelled(ops.relabelled(x, unreduced, "unreduced"), reduced, "reduced")

    @arguments.wraps(f)
    def unmarked(*args: Any) -> Any:
        results, structure = tree.flatten(f(*tree.map(plain, args)))
        return structure.unflatten(map(marked, results, _result_specs(out_specs, structure)))

    return unmarked


def _with_values_at_hand(
    f: Callable[..., Any], region: Region, operands: Sequence[Array], in_axes: list[SpecAxes]
) -> Callable[..., Any]:
    """Outside `jit`, Python may branch on what all devices agree on."""
    outside = current_scope()

    def run(jaxpr: Jaxpr) -> Any:
        if jaxpr.out_avals[0].manual_axes or jaxpr.out_avals[0].unreduced:
            return None
        with eval_context(), meshes.scope(outside):
            return shard_map_p.apply(operands, jaxpr, region, in_axes, [()])[0]

    @arguments.wraps(f)
    def with_runner(*args: Any) -> Any:
        trace: Any = current_trace()
        trace.runner = run
        try:
            return f(*args)
        finally:
            trace.runner = None

    return with_runner


def _region(mesh: BaseMesh | None, names: frozenset[AxisName], checked: bool) -> Region:
    scope = current_scope()
    if not isinstance(mesh, BaseMesh | None):
        raise TypeError(f"shard_map needs a Mesh or an AbstractMesh, got {mesh!r}.")
    if (
        mesh is not None
        and not scope.abstract.empty
        and mesh.shape_tuple != scope.abstract.shape_tuple
    ):
        raise ValueError(
            f"The mesh of shard_map, {mesh}, does not match the current one, {scope.abstract}."
        )
    if mesh is None or scope.abstract.manual_axes:
        mesh = scope.implied
    if mesh is None or mesh.empty:
        raise ValueError("shard_map needs a mesh. Pass one, or set one with jax.set_mesh.")
    mesh.check_names(names, "axis_names")
    if taken := names.intersection(mesh.manual_axes):
        raise ValueError(f"An enclosing shard_map has already made {set(taken)} manual.")
    free = [name for name in mesh.axis_names if name not in mesh.manual_axes]
    return Region(mesh, tuple(name for name in free if not names or name in names), bool(checked))


def _closing_over(
    f: Callable[..., Any], leaves: list[Any], structure: tree.PyTreeDef, specs: list[Any]
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """`f` as a function of only the leaves that have a spec, and those."""

    @arguments.wraps(f)
    def of_cut_leaves(*parts: Any) -> Any:
        remaining = iter(parts)
        pairs = zip(leaves, specs, strict=True)
        return f(*structure.unflatten(x if spec is None else next(remaining) for x, spec in pairs))

    return of_cut_leaves, tuple(
        x for x, spec in zip(leaves, specs, strict=True) if spec is not None
    )


def _input_specs(region: Region, x: Any, spec: Any, name: Callable[..., str]) -> SpecAxes:
    aval = x.aval.inner_aval if isinstance(x, Ref) else x.aval
    if spec is INFER:
        if not set(region.axes) <= set(region.mesh.explicit_axes):
            raise TypeError("shard_map needs in_specs, unless all of its axes are explicit.")
        return tuple(tuple(n for n in names if n in region.axes) for names in aval.spec_axes)
    try:
        spec_axes = _checked_spec_axes(region, spec, aval, "in_specs")
        region.local_type(aval, spec_axes)
    except ValueError as error:
        raise ValueError(f"shard_map cannot cut the argument {name()}. {error}") from None
    explicit = set(region.axes).intersection(region.mesh.explicit_axes)
    given, wanted = (
        [[n for n in names if n in explicit] for names in cuts]
        for cuts in (aval.spec_axes, spec_axes)
    )
    is_cut_otherwise = given != wanted and bool(aval.mesh.explicit_axes)
    if is_cut_otherwise or _marks(aval.spec, region) != _marks(spec, region):
        raise ValueError(
            f"The in_specs of shard_map say {spec} for the argument {name()}, which does not match "
            f"its type, {aval.str_short()}. Use jax.reshard on it first."
        )
    return spec_axes


def _checked_spec_axes(region: Region, spec: PartitionSpec, aval: Any, holder: str) -> SpecAxes:
    spec_axes = NamedSharding(region.mesh, spec).spec.spec_axes(aval.ndim)
    if len(spec_axes) > aval.ndim:
        raise ValueError(f"{holder} says {spec}, which is too long for {aval.str_short()}.")
    if others := {name for names in spec_axes for name in names} - set(region.axes):
        raise ValueError(f"{holder} names {others}, which this shard_map does not map over.")
    return spec_axes


def old_shard_map(
    f: Callable[..., Any], mesh: BaseMesh, in_specs: Any, out_specs: Any, check_rep: bool = True
) -> Callable[..., Any]:
    """`jax.shard_map`, with the arguments that it had in `jax.experimental`."""
    return shard_map(f, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=check_rep)


class _TrailingSpec(PartitionSpec):
    """A spec for the last axes of an array."""

    __slots__ = ()

    def spec_axes(self, ndim: int = 0) -> SpecAxes:
        return (*[()] * (ndim - len(self)), *super().spec_axes())


def smap(
    f: Callable[..., Any] | None = None,
    /,
    *,
    in_axes: Any = INFER,
    out_axes: Any,
    axis_name: AxisName,
) -> Any:
    """`shard_map` over one axis of the current mesh, with array axes or None in place of specs."""

    def specs(axes: Any) -> Any:
        def spec(axis: int | None) -> PartitionSpec:
            if axis is None:
                return PartitionSpec()
            if axis < 0:
                return _TrailingSpec(axis_name, *[None] * (-1 - axis))
            return PartitionSpec(*[None] * axis, axis_name)

        return axes if axes is INFER else tree.map(spec, axes, is_leaf=lambda x: x is None)

    return shard_map(f, in_specs=specs(in_axes), out_specs=specs(out_axes), axis_names={axis_name})
