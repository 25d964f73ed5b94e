"""`jax.pmap`, which is a jitted `shard_map` over a mesh of one axis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import MethodType
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.jit import PjitFunction
from jax._src.api.stages import Compiled
from jax._src.api.vmap import mapped_size
from jax._src.base import masks, source
from jax._src.core.functions import CallShape, flatten_result, trace_function
from jax._src.core.values import Array, ArrayImpl, as_array
from jax._src.devices import backends, shards
from jax._src.devices.placements import placement_of
from jax._src.parallel.manual import Region, shard_map_p
from jax._src.pytrees import tree
from jax._src.types import meshes, shapes
from jax._src.types.array_type import ShapeDtypeStruct
from jax._src.types.meshes import Mesh
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding


def pmap(
    fun: Callable[..., Any],
    axis_name: Hashable | None = None,
    *,
    in_axes: Any = 0,
    out_axes: Any = 0,
    static_broadcasted_argnums: int | Iterable[int] = (),
    devices: Sequence[Any] | None = None,
    backend: str | None = None,
    axis_size: int | None = None,
    donate_argnums: int | Iterable[int] = (),
) -> Callable[..., Any]:
    """Maps a function over an axis like `vmap`, but runs each example on a device of its own.

    The function is compiled, as by `jit`. The mapped axis can be no longer than the number of
    devices. With several processes, each passes and gets only the examples of its own devices.
    `jax.shard_map` does the same job on a mesh of any shape.

    Args:
      fun: the function of one example.
      axis_name: a name for the mapped axis, by which collectives refer to it.
      in_axes: the axis to map over, for all positional arguments or for each, as for `jax.vmap`.
      out_axes: where the mapped axis goes in the results.
      static_broadcasted_argnums: the positions of arguments that are hashable Python values.
      devices: those to run on. By default, the first few of `backend`.
      backend: the name of the platform to run on.
      axis_size: the number of examples in all processes together, which is checked.
      donate_argnums: the positions of arguments whose memory may be reused, as for `jax.jit`.

    Returns:
      A function whose mapped arguments and results have an axis for the devices.

    Examples:
      >>> batches = jnp.array([[1.0, 2.0, 6.0]])  # One row for each device.
      >>> print(jax.pmap(lambda x: jax.lax.pmean(x.mean(), "devices"), "devices")(batches))
      [3.]
    """
    arguments.check_callable(fun, "pmap")
    return PmapFunction(
        fun,
        "_internal_pmap_axis_name" if axis_name is None else axis_name,
        (in_axes, out_axes),
        arguments.as_positions(static_broadcasted_argnums),
        arguments.as_positions(donate_argnums),
        lambda count: _choose_devices(count, devices, backend, axis_size),
    )


class _Plan(NamedTuple):
    """All that a trace depends on, besides the function and the types."""

    mesh: Mesh
    call: CallShape
    in_dims: tuple[int | None, ...]
    is_donated: masks.Mask
    out_axes: Hashable


class PmapFunction:
    """A function mapped over devices. Libraries recognize it by this name."""

    def __init__(
        self,
        function: Callable[..., Any],
        axis_name: Hashable,
        axes: tuple[Any, Any],
        static: Sequence[int],
        donated: Sequence[int],
        choose_devices: Callable[[int], Sequence[Any]],
    ) -> None:
        arguments.wraps(function)(self)
        self._function, self._axis_name, self._static = function, axis_name, static
        (self._in_axes, self._out_axes), self._donated = axes, donated
        leaves, structure = tree.flatten(self._out_axes)
        self._out_axes_key = (structure, *leaves)
        self._mesh = functools.cache(lambda count: Mesh(choose_devices(count), (axis_name,)))

        def mapped(donated: list[Array], kept: list[Array], plan: _Plan) -> Any:
            return self._map(donated, kept, plan)

        mapped.__name__ = source.function_name(function)
        # Each `pmap` of one function finds the traces of the others that have the same plan.
        plan, first = arguments.Selection((2,), ()), arguments.Selection((0,), ())
        self._jitted = PjitFunction(mapped, plan, first, False, False, owner=function)

    @source.api_boundary
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if meshes.current_scope().abstract.manual_axes:
            raise NotImplementedError(
                "pmap cannot be used inside pmap or shard_map. Use shard_map on a mesh of two axes."
            )
        return self._call(self._jitted, args, kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    @source.api_boundary
    def lower(self, /, *args: Any, **kwargs: Any) -> Any:
        """The program as StableHLO. Once compiled, it takes the arguments that are not static."""
        prepared = self._prepare(args, kwargs, _array_or_struct)
        statics = sorted((i, args[i]) for i in self._static)

        expected = prepared[-1]

        def call(compiled: Compiled, dynamic: Any, kwargs: dict[str, Any]) -> Any:
            def run(donated: list[Array], kept: list[Array], plan: _Plan) -> Any:
                if plan.call.dynamic != expected.call.dynamic:
                    raise TypeError(
                        "The function was compiled for (args, kwargs) of structure "
                        f"{expected.call.dynamic}, but got {plan.call.dynamic}."
                    )
                return compiled(donated, kept)

            args = list(dynamic)
            for position, value in statics:
                args.insert(position, value)
            return self._call(run, args, kwargs)

        return _Stage(self._jitted.lower(*prepared), call)

    def _call(self, program: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        with meshes.scope(meshes.MeshScope()):
            donated, kept, plan = self._prepare(args, kwargs)
            results = program(donated, kept, plan)
            return tree.map(_local_view, results) if plan.mesh.is_multi_process else results

    def _prepare(
        self, args: Any, kwargs: dict[str, Any], convert: Callable[[Any, str], Any] = as_array
    ) -> tuple[list[Array], list[Array], _Plan]:
        if not all(0 <= i < len(args) for i in self._static):
            raise ValueError(
                f"pmap has the static_broadcasted_argnums {self._static}, but got {len(args)} "
                "arguments."
            )
        statics = tuple((i, type(args[i]), args[i]) for i in self._static)
        dynamic = tuple(None if i in self._static else x for i, x in enumerate(args))
        leaves, structure = tree.flatten((dynamic, kwargs))
        positional, keywords = structure.children()
        call = CallShape(structure, statics)
        leaves = [convert(x, "An argument of pmap") for x in leaves]
        dims = arguments.per_leaf("pmap in_axes", self._in_axes, positional)
        dims += [0] * keywords.num_leaves
        mesh = self._mesh(mapped_size("pmap", self._function, call, leaves, dims, None))
        is_donated = [
            i in self._donated
            for i, x in enumerate(positional.children())
            for _ in range(x.num_leaves)
        ]
        is_donated += [False] * keywords.num_leaves
        arrays = [_spread(x, mesh, dim) for x, dim in zip(leaves, dims, strict=True)]
        plan = _Plan(mesh, call, tuple(dims), tuple(is_donated), self._out_axes_key)
        return masks.where(is_donated, arrays), masks.where_not(is_donated, arrays), plan

    def _map(self, donated: list[Array], kept: list[Array], plan: _Plan) -> Any:
        mesh, call, dims, is_donated, _ = plan
        operands = masks.merge(is_donated, donated, kept)
        region = Region(mesh, mesh.axis_names, False)
        in_specs = [_spec_axes(mesh, dim) for dim in dims]
        out_dims: list[int | None] = []

        @arguments.wraps(self._function)
        def on_one_device(*parts: Array) -> Any:
            examples = [
                x if dim is None else ops.squeeze(x, [dim])
                for x, dim in zip(parts, dims, strict=True)
            ]
            args, kwargs = call.fill(examples)
            results, structure = flatten_result(self._function(*args, **kwargs), self._function)
            for x, dim in zip(
                results, arguments.per_leaf("pmap out_axes", self._out_axes, structure), strict=True
            ):
                out_dims.append(None if dim is None else shapes.as_axis(dim, x.ndim + 1))
            pairs = zip(results, out_dims, strict=True)
            return structure.unflatten(
                x if dim is None else ops.expand_dims(x, [dim]) for x, dim in pairs
            )

        types = [
            region.local_type(x.aval, spec_axes)
            for x, spec_axes in zip(operands, in_specs, strict=True)
        ]
        with region.entered():
            traced = trace_function(
                "pmap", on_one_device, CallShape(tree.structure((tuple(operands), {}))), types
            )
        whole: list[SpecAxes] = [()] * len(traced.captured)
        out_specs = [_spec_axes(mesh, dim) for dim in out_dims]
        results = shard_map_p.apply(
            [*traced.captured, *operands], traced.jaxpr, region, whole + in_specs, out_specs
        )
        return traced.result_structure.unflatten(results)


class _Stage:
    """A lowered or compiled program, which is called as the mapped function is."""

    def __init__(self, stage: Any, call: Callable[..., Any]) -> None:
        self._stage, self._call = stage, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stage, name)

    def compile(self, compiler_options: Any = None, **options: Any) -> _Stage:
        return _Stage(self._stage.compile(compiler_options, **options), self._call)

    @source.api_boundary
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(self._stage, args, kwargs)


def _choose_devices(
    count: int, devices: Sequence[Any] | None, backend: str | None, axis_size: int | None
) -> list[Any]:
    """`count` devices of each process."""
    available = list(backends.devices(backend) if devices is None else devices)
    local = [device for device in available if device.is_addressable]
    if count > len(local) or (devices is not None and count != len(local)) or count == 0:
        raise ValueError(
            f"pmap got {count} examples, which need a device each, but there are {len(local)} "
            "local devices. For more examples than devices, use vmap inside it."
        )
    processes = sorted({device.process_index for device in available})
    chosen = [d for p in processes for d in [x for x in available if x.process_index == p][:count]]
    if axis_size is not None and axis_size != len(chosen):
        raise ValueError(f"pmap got axis_size={axis_size}, but it maps over {len(chosen)} devices.")
    return chosen


def _spec_axes(mesh: Mesh, dim: int | None) -> SpecAxes:
    return () if dim is None else (*[()] * dim, mesh.axis_names)


def _array_or_struct(leaf: Any, context: str) -> Any:
    return leaf if isinstance(leaf, ShapeDtypeStruct) else as_array(leaf, context)


def _spread(x: Any, mesh: Mesh, dim: int | None) -> Any:
    """This process's examples, as its part of an array of all examples."""
    sharding = NamedSharding(mesh, PartitionSpec(*_spec_axes(mesh, dim)))
    if isinstance(x, ShapeDtypeStruct):
        shape = x.shape if dim is None else shapes.replaced(x.shape, dim, mesh.size)
        return x.update(shape=shape, sharding=sharding)
    if not isinstance(x, ArrayImpl):
        return ops.moved(x, sharding) if not mesh.is_multi_process else x
    if not mesh.is_multi_process:
        return x if x._placement is placement_of(sharding, True) else ops.moved(x, sharding)
    return shards.reinterpreted(ops.moved(x, sharding.update(mesh=mesh.local_mesh)), mesh)


def _local_view(x: Any) -> Array:
    return shards.reinterpreted(x, x.sharding.mesh.local_mesh)
