"""From a graph to the compiler's values."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src.cpu import collectives, contractions, control_flow, elementwise, foreign, movement
from jax._src.cpu.contractions import Tensor, type_code
from jax._src.cpu.elementwise import Parts, is_pair, part_type
from jax._src.cpu.values import (
    Block,
    Function,
    Layout,
    Reduction,
    Shape,
    Value,
    Values,
    dense_strides,
)
from jax._src.graph.nodes import Node, Region, source
from jax._src.ops.indices import Windows
from jax._src.ops.rng import rng_uniform_p
from jax._src.ops.scattering import scatter_windows
from jax._src.ops.sorting import sort_p
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType

# From so many elements on, each device of an all-reduce combines only its share.
_FEWEST_DEALT = 1 << 13
# The kernel counts in 32 bits.
_LONGEST_SORT = 2**32 - 1


class HostCall(NamedTuple):
    """The `attr` of a `host`. `function` maps arrays to a sequence of arrays.

    Attributes:
      is_kernel: whether it works on NumPy's arrays, which it neither changes nor keeps.
    """

    function: Callable[..., Sequence[Any]]
    operands: tuple[ArrayType, ...]
    results: tuple[ArrayType, ...]
    is_kernel: bool = False


def translate(graph: Region, num_devices: int = 1) -> Block:
    """The block whose parameters and results are the memory of the graph's.

    With several devices, a last parameter is the number of the one that runs it.
    """
    translator = _Translator(num_devices)
    values, block = translator.values, translator.values.root
    for x in graph.arguments:
        block.params.append(values.pinned("param", (), *_memory_type(x.type)))
        translator.known[x] = translator.from_memory(block.params[-1], x.type)
    if num_devices > 1:
        block.params.append(values.pinned("param", (), (), "i64"))
    results = translator.run(graph)
    block.results = [values.in_memory(translator.as_memory(x)) for x in results]
    return block


@functools.lru_cache(4096)
def _stored_shape(aval: ArrayType) -> Shape:
    return aval.physical().shape


def _memory_type(aval: ArrayType) -> tuple[Shape, str]:
    return _stored_shape(aval) + (2,) * is_pair(aval.dtype), part_type(aval.dtype)


def _tensor(aval: ArrayType) -> Tensor:
    stored = aval.physical()
    return Tensor(type_code(stored.dtype), stored.shape, stored.size * stored.dtype.itemsize)


def _combiner(region: Region) -> str | Function | None:
    """An instruction, if that is all that it is, or None if it takes its second argument."""
    function = elementwise.function_of(region)
    *params, last = function.instructions
    count = len(function.results)
    if [function.instructions[i][::3] for i in function.results] == [
        ("param", count + i) for i in range(count)
    ]:
        return None
    if count == 1 and [x[::3] for x in params] == [("param", 0), ("param", 1)]:
        return last.op if last.args == (0, 1) and last.attr is None else function
    return function


class _Translator:
    """It has a method for each operation that is not elementwise, by its name."""

    def __init__(self, num_devices: int) -> None:
        self.values, self._num_devices = Values(), num_devices
        self.known: dict[Node, Any] = {}
        self._tags = itertools.count(1)

    def run(self, region: Region) -> list[Parts]:
        known = self.known
        for node in region.nodes:
            operands, self.values.label = [known[x] for x in node.operands], node.label
            if type(node.type) is not tuple and 0 in node.type.shape:
                known[node] = self._empty(node.type)
            elif rule := _RULES.get(node.operation):
                known[node] = rule(self, node, *operands, **node.attributes)
            elif rule := _RULES_FOR_PARTS.get(node.operation):
                shape, each = _stored_shape(node.type), zip(*operands, strict=True)
                known[node] = tuple(
                    [rule(self.values, shape, *xs, **node.attributes) for xs in each]
                )
            else:
                known[node] = elementwise.translate(self.values, node, operands)
        return [known[x] for x in region.results]

    def _empty(self, aval: ArrayType) -> Parts:
        empty = self.values.pinned("empty", (), _stored_shape(aval), part_type(aval.dtype))
        return (empty,) * (1 + is_pair(aval.dtype))

    def from_memory(self, memory: Value, aval: ArrayType) -> Parts:
        if memory.size == 0:
            return self._empty(aval)
        return (
            movement.separated(self.values, memory, aval.shape)
            if is_pair(aval.dtype)
            else (memory,)
        )

    def as_memory(self, parts: Parts) -> Value:
        return movement.interleaved(self.values, parts) if parts[0].size else parts[0]

    def on_constant(self, node: Node, value: np.ndarray) -> Parts:
        flat, shape = np.ascontiguousarray(value).reshape(-1), _stored_shape(node.type)
        if flat.size == 1 or flat.tobytes() == flat[:1].tobytes() * flat.size:
            return tuple(
                [self.values.broadcast(x, shape) for x in elementwise.scalar(self.values, flat)]
            )
        parts = (flat.real, flat.imag) if is_pair(node.dtype) else (flat,)
        return tuple(
            [self.values.make("data", (), shape, part_type(node.dtype), x.tobytes()) for x in parts]
        )

    def on_iota(self, node: Node, iota_dimension: int) -> Parts:
        extent = node.shape[iota_dimension]
        counter = dtypes.int32 if extent < 2**31 else dtypes.int64
        counts = self.values.make("iota", (), (extent,), part_type(counter))
        spread = self.values.broadcast(counts, node.shape, [iota_dimension])
        return elementwise.convert(self.values, (spread,), counter, node.dtype)

    def on_relabel(self, node: Node, x: Parts) -> Parts:
        return x

    def on_result(self, node: Node, results: Sequence[Parts], index: int) -> Parts:
        return results[index]

    def on_optimization_barrier(self, node: Node, *operands: Parts) -> Any:
        """A tag keeps what is computed from a value apart from what was computed before."""

        def tagged(x: Value) -> Value:
            layout = Layout(0, dense_strides(x.shape), next(self._tags))
            return self.values.pinned("view", (x,), x.shape, x.dtype, layout) if x.size else x

        results = [tuple(map(tagged, parts)) for parts in operands]
        return results if type(node.type) is tuple else results[0]

    def on_bitcast_convert(self, node: Node, x: Parts) -> Parts:
        if node.shape == node.operands[0].shape:
            return elementwise.translate(self.values, node, [x])
        op, const = self.values.elementwise, self.values.const
        (bits,), new = x, part_type(node.dtype)
        old_word, new_word = f"u{bits.dtype[1:]}", f"u{new[1:]}"
        bits = op("bitcast", bits, dtype=old_word)
        is_split = len(node.shape) > len(bits.shape)
        shape, word = (node.shape, old_word) if is_split else (bits.shape, new_word)
        places = self.values.convert(self.values.make("iota", (), shape[-1:], "i32"), word)
        places = op("multiply", places, const(int(word[1:]) // shape[-1], word))
        places = self.values.broadcast(places, shape, [len(shape) - 1])
        if is_split:
            bits = op("shift_right_logical", self.values.broadcast(bits, shape), places)
        else:
            terms, how = (
                op("shift_left", self.values.convert(bits, word), places),
                Reduction((len(shape) - 1,), "or"),
            )
            (bits,) = contractions.reduce(self.values, [terms], [const(0, word)], how)
        return (op("bitcast", self.values.convert(bits, new_word), dtype=new),)

    def on_dynamic_slice(self, node: Node, x: Parts, *starts: Parts, slice_sizes: Shape) -> Parts:
        indices = [start for (start,) in starts]
        return tuple([movement.dynamic_slice(self.values, part, indices, node.shape) for part in x])

    def on_dynamic_update_slice(self, node: Node, x: Parts, update: Parts, *starts: Parts) -> Parts:
        indices = [start for (start,) in starts]
        pairs = zip(x, update, strict=True)
        return tuple([movement.dynamic_update(self.values, *pair, indices) for pair in pairs])

    def on_gather(self, node: Node, x: Parts, indices: Parts, **params: Any) -> Parts:
        windows = Windows(x[0].shape, params["slice_sizes"], params["dimension_numbers"])
        return tuple([movement.gather(self.values, part, indices[0], windows) for part in x])

    def on_scatter(
        self, node: Node, x: Parts, indices: Parts, updates: Parts, **params: Any
    ) -> Parts:
        values, combiner = self.values, _combiner(node.regions[0])
        windows = scatter_windows(node.shape, updates[0].shape, params["dimension_numbers"])
        if len(x) == 2 and combiner is not None:
            operation = source(node.regions[0].results[0]).operation
            if operation not in ("add", "subtract"):
                memory = values.reshape(self.as_memory(x), (*node.shape, 2))
                memory = movement.scatter(values, memory, indices[0], updates, windows, combiner)
                return self.from_memory(memory, node.type)
            combiner = operation
        return tuple(
            movement.scatter(values, part, indices[0], [update], windows, combiner)
            for part, update in zip(x, updates, strict=True)
        )

    def _reduced(self, node: Node, operands: Sequence[Parts], how: Reduction) -> list[Parts]:
        half = len(operands) // 2
        arrays, initial = (list(itertools.chain(*xs)) for xs in (operands[:half], operands[half:]))
        return elementwise.regrouped(
            contractions.reduce(self.values, arrays, initial, how), operands[:half]
        )

    def _reducer(self, node: Node) -> str | Function:
        return _combiner(node.regions[0]) or elementwise.function_of(node.regions[0])

    def on_reduce(
        self, node: Node, *operands: Parts, dimensions: Shape, is_ordered: bool = False
    ) -> Any:
        if 0 in node.result_types[0].shape:
            return list(map(self._empty, node.type))
        how = Reduction(tuple(sorted(dimensions)), self._reducer(node), is_ordered=is_ordered)
        results = self._reduced(node, operands, how)
        return results if type(node.type) is tuple else results[0]

    def on_reduce_window(self, node: Node, x: Parts, initial: Parts, **window: Any) -> Parts:
        padding, rank = [(*pair, 0) for pair in window["padding"]], len(node.shape)
        form = (
            window[name] for name in ("window_dimensions", "window_strides", "window_dilations")
        )
        windows_of = functools.partial(_padded_windows, self.values, padding, node.shape, *form)
        how = Reduction(tuple(range(rank, 2 * rank)), self._reducer(node))
        return self._reduced(node, [tuple(map(windows_of, x, initial)), initial], how)[0]

    def on_cumulative(
        self, node: Node, x: Parts, initial: Parts, axis: int, reverse: bool
    ) -> Parts:
        return tuple(
            contractions.accumulate(self.values, x, initial, self._reducer(node), axis, reverse)
        )

    def _bilinear(self, node: Node, x: Parts, y: Parts, product: Callable[..., Value]) -> Parts:
        values, op, working = self.values, self.values.elementwise, dtypes.working(node.dtype)
        x, y = (elementwise.convert(values, z, node.operands[0].dtype, working) for z in (x, y))
        if len(x) == 1:
            return elementwise.convert(values, (product(x[0], y[0]),), working, node.dtype)
        (a, b), (c, d) = x, y
        return op("subtract", product(a, c), product(b, d)), op("add", product(a, d), product(b, c))

    def on_dot_general(self, node: Node, x: Parts, y: Parts, **params: Any) -> Parts:
        product = functools.partial(
            contractions.dot, self.values, numbers=params["dimension_numbers"]
        )
        return self._bilinear(node, x, y, product)

    def on_convolution(self, node: Node, x: Parts, y: Parts, **params: Any) -> Parts:
        product = functools.partial(
            contractions.convolve, self.values, shape=node.shape, params=params
        )
        return self._bilinear(node, x, y, product)

    def on_top_k(self, node: Node, x: Parts, k: int) -> list[Parts]:
        return [(each,) for each in contractions.top_k(self.values, x[0], k)]

    def _call_native(
        self,
        name: str,
        options: Shape,
        operands: Sequence[Parts],
        types: Sequence[ArrayType],
        results: Sequence[ArrayType],
        flops: int,
    ) -> list[Parts]:
        given = [
            (self.as_memory(x), _tensor(aval)) for x, aval in zip(operands, types, strict=True)
        ]
        wanted = [(*_memory_type(aval), _tensor(aval)) for aval in results]
        outputs = contractions.call_native(self.values, name, options, given, wanted, flops)
        return list(map(self.from_memory, outputs, results))

    def on_kernel(self, node: Node, *operands: Parts, name: str, options: Shape, flops: int) -> Any:
        types = [x.type for x in node.operands]
        return self._call_native(name, options, operands, types, node.type, flops)

    def on_custom_call(self, node: Node, *operands: Parts, **call: Any) -> list[Parts]:
        """A handler is told the shapes of its arrays, whatever the order of their axes."""
        values, given = self.values, []

        def transposed(parts: Parts, order: Any) -> Parts:
            return parts if order is None else tuple([values.transpose(x, order) for x in parts])

        for parts, x, order in zip(operands, node.operands, call["operand_layouts"], strict=True):
            given.append(
                (values.in_memory(self.as_memory(transposed(parts, order))), _tensor(x.type))
            )
        orders = call["result_layouts"]
        stored = [
            x.update(shapes.take(x.shape, order)) if order else x
            for x, order in zip(node.type, orders, strict=True)
        ]
        wanted = [
            (*_memory_type(x), _tensor(aval)) for x, aval in zip(stored, node.type, strict=True)
        ]
        options = foreign.options_for(call["target"], call["aliases"], call["config"])
        outputs = contractions.call_native(
            values,
            foreign.KERNEL,
            options,
            given,
            wanted,
            is_foreign=True,
            has_effect=call["has_side_effect"],
        )
        results = zip(map(self.from_memory, outputs, stored), orders, strict=True)
        return [
            transposed(parts, order and shapes.inverse_permutation(order))
            for parts, order in results
        ]

    def on_sort(self, node: Node, *operands: Parts, dimension: int, num_keys: int) -> list[Parts]:
        """Lowering leaves the sorts for which XLA would not call the kernel."""
        shape = node.type[0].shape
        if 0 in shape:
            return list(operands)
        if shape[dimension] > _LONGEST_SORT:
            return self._eagerly(sort_p, node, operands, dimension=dimension, num_keys=num_keys)
        swap = shapes.replaced(
            shapes.replaced(range(len(shape)), dimension, len(shape) - 1), len(shape) - 1, dimension
        )

        def swapped(arrays: Iterable[Parts]) -> list[Parts]:
            return [tuple([self.values.transpose(x, swap) for x in parts]) for parts in arrays]

        types = [aval.update(shapes.take(shape, swap)) for aval in node.type]
        return swapped(self._call_native("sort", (num_keys,), swapped(operands), types, types, 0))

    def on_axis_index(self, node: Node, positions: Shape) -> Parts:
        values = self.values
        table = values.make(
            "data", (), (len(positions),), "i32", np.array(positions, np.int32).tobytes()
        )
        return (values.view(table, (), Layout(0, ()), values.root.params[-1]),)

    def on_all_gather(
        self, node: Node, x: Parts, all_gather_dim: int, replica_groups: Any
    ) -> Parts:
        stacks = [collectives.gathered(self.values, part, replica_groups) for part in x]
        return tuple([collectives.joined(self.values, stack, all_gather_dim) for stack in stacks])

    def on_all_to_all(self, node: Node, x: Parts, replica_groups: Any, **axes: int) -> Parts:
        stacks = [
            collectives.dealt(self.values, part, replica_groups, axes["split_dimension"])
            for part in x
        ]
        return tuple(
            [collectives.joined(self.values, stack, axes["concat_dimension"]) for stack in stacks]
        )

    def on_collective_permute(self, node: Node, x: Parts, source_target_pairs: Any) -> Parts:
        return tuple(
            [
                collectives.permuted(self.values, part, source_target_pairs, self._num_devices)
                for part in x
            ]
        )

    def _combined(self, node: Node, stacks: Sequence[Value]) -> Parts:
        """Along their first axis."""
        values, how = self.values, Reduction((0,), self._reducer(node))
        is_sum = (
            source(node.regions[0].results[0]).operation == "add" and node.dtype != dtypes.bool_
        )
        if is_sum:
            how = how._replace(combiner="add")
            return tuple(
                [
                    contractions.reduce(values, [x], [values.const(0, x.dtype)], how)[0]
                    for x in stacks
                ]
            )
        return self._in_turn(node, stacks)

    def _in_turn(self, node: Node, stacks: Sequence[Value]) -> Parts:
        """Without an initial value."""

        def member(i: int) -> Parts:
            return tuple(
                [self.values.restrided(x, x.shape[1:], lambda s: s[1:], [i]) for x in stacks]
            )

        function, total = elementwise.function_of(node.regions[0]), member(0)
        for i in range(1, stacks[0].shape[0]):
            total = elementwise.applied(self.values, function, [*total, *member(i)])
        return total

    def on_reduce_scatter(
        self, node: Node, x: Parts, scatter_dimension: int, replica_groups: Any
    ) -> Parts:
        return self._combined(
            node,
            [collectives.dealt(self.values, part, replica_groups, scatter_dimension) for part in x],
        )

    def on_all_reduce(self, node: Node, x: Parts, replica_groups: Any) -> Parts:
        values, size, count = self.values, x[0].size, replica_groups.shape[1]
        if size * (count - 2) < _FEWEST_DEALT or size % count:
            return self._combined(
                node, [collectives.gathered(values, part, replica_groups) for part in x]
            )
        flat = tuple([values.reshape(part, (size,)) for part in x])
        shares = self.on_reduce_scatter(node, flat, 0, replica_groups)
        return tuple(
            [
                values.reshape(collectives.gathered(values, part, replica_groups), node.shape)
                for part in shares
            ]
        )

    def _call_host(
        self, attr: HostCall, operands: Sequence[Parts], has_effect: bool
    ) -> list[Parts]:
        args = [self.values.in_memory(self.as_memory(x)) for x in operands]
        call = self.values.pinned("host", args, (), "bool", attr)
        self.values.block.effects += [call] * has_effect
        memories = self.values.results(call, map(_memory_type, attr.results))
        return list(map(self.from_memory, memories, attr.results))

    def on_host_call(self, node: Node, *operands: Parts, function: Any, has_effect: bool) -> Any:
        attr = HostCall(function, tuple([x.type for x in node.operands]), node.type)
        return self._call_host(attr, operands, has_effect)

    def on_eager_call(self, node: Node, *operands: Parts, function: Any) -> list[Parts]:
        types = [x.type.physical() for x in node.operands[: len(operands)]]
        attr = HostCall(
            function, tuple(types), tuple([x.physical() for x in node.result_types]), True
        )
        return self._call_host(attr, operands, has_effect=False)

    def _eagerly(
        self, primitive: Any, node: Node, operands: Sequence[Parts], **params: Any
    ) -> list[Parts]:
        """A call of its eager rule, for what is too rare to have a kernel."""

        def run(*arrays: np.ndarray) -> Sequence[np.ndarray]:
            return primitive.results(primitive.eager(*arrays, **params))

        return self.on_eager_call(node, *operands, function=run)

    def on_rng(self, node: Node, low: Parts, high: Parts, _: Parts) -> Parts:
        return self._eagerly(rng_uniform_p, node, [low, high], shape=node.shape)[0]

    def on_case(self, node: Node, index: Parts) -> list[Parts]:
        return control_flow.branch(self.values, self._applied, node, index)

    def _applied(self, region: Region, inputs: Sequence[Parts]) -> list[Parts]:
        self.known.update(zip(region.arguments, inputs, strict=True))
        return self.run(region)

    def on_while(self, node: Node, *initial: Parts, **_hints: Any) -> list[Parts]:
        return control_flow.loop(self.values, self._applied, node, initial)


def _padded_windows(
    values: Values,
    padding: Any,
    counts: Shape,
    sizes: Shape,
    steps: Shape,
    gaps: Shape,
    x: Value,
    filler: Value,
) -> Value:
    padded = movement.pad(values, x, filler, padding)
    if padded.op == "concat" and math.prod(sizes) > math.prod(steps):  # The windows overlap.
        padded = values.make("copy", (padded,), padded.shape, padded.dtype)
    return movement.windows_of(values, padded, counts, sizes, steps, gaps)


def _pad(values: Values, shape: Shape, x: Value, filler: Value, padding_config: Any) -> Value:
    return (
        movement.pad(values, x, filler, padding_config)
        if x.size
        else values.broadcast(filler, shape)
    )


_RULES: dict[str, Callable[..., Any]] = {
    name.removeprefix("on_"): rule
    for name, rule in vars(_Translator).items()
    if name.startswith("on_")
}
_RULES_FOR_PARTS: dict[str, Callable[..., Value]] = {
    "broadcast_in_dim": lambda values, shape, x, broadcast_dimensions: values.broadcast(
        x, shape, broadcast_dimensions
    ),
    "reshape": lambda values, shape, x: values.reshape(x, shape),
    "transpose": lambda values, _, x, permutation: values.transpose(x, permutation),
    "reverse": lambda values, _, x, dimensions: movement.flipped(values, x, dimensions),
    "slice": lambda values, shape, x, start_indices, strides, **_: movement.sliced(
        values, x, shape, start_indices, strides
    ),
    "concatenate": lambda values, _, *parts, dimension: movement.concatenate(
        values, parts, dimension
    ),
    "pad": _pad,
}
"""Operations that only move elements, and so treat each part of a complex array by itself."""
