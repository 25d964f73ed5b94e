"""A step as a loop nest: instructions on single elements, which load and store at affine addresses.

Besides those of instructions.py, a nest has:

  load   `attr` is (array, address), and `args` are a shift and a guard, each NONE if it has none
  index  `attr` is an affine function of the loops' counters

Equal nests are compiled once, so a nest names arrays only by their places among its arguments.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from jax._src.cpu.fusion import Step, domain, split_axes
from jax._src.cpu.values import (
    ITEM_SIZES,
    SHORT_AXIS,
    Function,
    Instruction,
    Shape,
    Value,
    dense_strides,
    runs,
    updates_may_meet,
)

Affine = tuple[int, ...]
"""A constant, and then the factor of each loop's counter."""

NONE = -1

# A loop over fewer elements fills its vectors badly.
_SHORTEST_OWN_LOOP = 64

KEPT, REDUCED, PARTS, APART = "kept", "reduced", "parts", "apart"
"""What a loop is for.

One over `PARTS` gives each of its steps a part of the first reduced loop. Among updates that may
meet, those of different steps of a loop that is `APART` never do.
"""


class Store(NamedTuple):
    """Attributes:
    shift: an instruction that is added to the address.
    may_drop: whether nothing is stored if that is negative.
    combiner: what to make of the old element and the value. None takes the value.
    """

    array: int
    address: Affine
    value: int
    shift: int = NONE
    may_drop: bool = False
    combiner: str | Function | None = None

    @property
    def is_pair(self) -> bool:
        """Whether it is one of two that follow each other, and combine a complex number."""
        return isinstance(self.combiner, Function) and len(self.combiner.results) == 2


class Accumulator(NamedTuple):
    """Attributes:
    terms: for each term that a step of the loops adds, the combiner's arguments.
    stores: where the results go. Their `value` says which result.
    """

    combiner: str | Function
    initial: tuple[int, ...]
    terms: tuple[tuple[int, ...], ...]
    stores: tuple[Store, ...]


class Nest(NamedTuple):
    """Attributes:
    sizes: the number of elements of each array.
    is_ordered: whether terms, or updates that may meet, must be taken in the order of the loops.
    is_running: whether accumulators are stored at each step.
    in_place: whether an array that it writes may be one that it reads.
    """

    extents: Shape
    roles: tuple[str, ...]
    instructions: tuple[Instruction, ...]
    stores: tuple[Store, ...]
    accumulators: tuple[Accumulator, ...]
    sizes: Shape
    is_ordered: bool = False
    is_running: bool = False
    in_place: bool = False


class MustStoreError(Exception):
    """The value that is its argument cannot be fused, or with `dense` cannot lie in planes."""

    def __init__(self, value: Value, dense: bool = False) -> None:
        self.value, self.dense = value, dense


class _SplitLoopError(Exception):
    """Its arguments are a loop, and the extent of the inner one of the two that it must become."""


class _NotAffineError(Exception):
    """The coordinates of an element are no affine functions of the counters."""


class _Index(NamedTuple):
    """An element of an array.

    Attributes:
      flat: its place in row-major order.
      coordinates: if known, those in an array of the shape `extents`, which has no extent 1.
      guard: the instruction that says whether the element exists, where it may not.
    """

    flat: Affine
    extents: Shape = ()
    coordinates: Sequence[Affine] = ()
    guard: int = NONE


def build(
    step: Step,
    outputs: Sequence[Value],
    stored: Container[Value],
    planar: Container[Value],
    unrolls_last_axis: bool = False,
) -> tuple[Nest, list[Value]]:
    """The nest that stores `outputs`, and its arrays.

    Args:
      planar: the values whose memory has the first element of every row, then the second of every
        row, and so on.
      unrolls_last_axis: for a step that `may_have_tail`, whether that is its whole last axis.
    """
    space = domain(step.roots[0])
    outer, inner = split_axes(space)
    loops = [[space.shape[axis]] for axis in outer + inner * (not step.unrolls)]
    tail = loops[-1].pop() if unrolls_last_axis else 1
    while True:
        try:
            return _Builder(step, loops, tail, stored, planar).finish(outputs)
        except _SplitLoopError as error:
            loop, extent = error.args
            axis, i = [(axis, i) for axis in loops for i in range(len(axis))][loop]
            is_innermost = axis is loops[-1] and i == len(axis) - 1
            if is_innermost and tail * extent <= SHORT_AXIS and may_have_tail(step):
                axis[i], tail = axis[i] // extent, tail * extent
            else:
                axis[i : i + 1] = [axis[i] // extent, extent]


def may_have_tail(step: Step) -> bool:
    """Whether neighbours along its last axis can be written out, though they make no row."""
    size = math.prod(step.space or ())
    return all(x.op not in ("reduce", "scatter") and x.size == size for x in step.roots)


def _combination(
    constant: int, factors: Sequence[int], terms: Sequence[Affine], zero: Affine
) -> Affine:
    total = list(zero)
    total[0] = constant
    for factor, term in zip(factors, terms, strict=True):
        if factor:
            total = [a + factor * b for a, b in zip(total, term, strict=True)]
    return tuple(total)


def _squeezed(shape: Shape, items: Sequence[int]) -> Shape:
    return tuple([item for extent, item in zip(shape, items, strict=True) if extent > 1])


class _Builder:
    """Args:
    loops: for each axis that has any, the extents of its loops.
    tail: how many neighbours along the last of those axes are written out in each step.
    """

    def __init__(
        self,
        step: Step,
        loops: list[list[int]],
        tail: int,
        stored: Container[Value],
        planar: Container[Value],
    ) -> None:
        self._step, self._stored, self._planar = step, stored, planar
        self._roots = {x for x in step.roots if x.op not in ("reduce", "scatter")}
        self._reduce = next((x for x in step.roots if x.op == "reduce"), None)
        space = domain(self._reduce or step.roots[0])
        axes = [a for a, extent in enumerate(space.shape) if extent > 1]
        reduced = self._reduce.attr.axes if self._reduce else ()
        self.extents = [extent for axis in loops for extent in axis]
        first = step.roots[0]
        apart = first.attr.apart if first.op == "scatter" and updates_may_meet(first) else 0
        self.roles = [
            REDUCED if a in reduced else APART if a < apart else KEPT
            for a, axis in zip(axes, loops, strict=False)
            for _ in axis
        ]
        if self._reduce and self._reduce.attr.parts > 1:
            self.extents.append(self._reduce.attr.parts)
            self.roles.append(PARTS)
        self._zero: Affine = (0,) * (len(self.extents) + 1)
        self._origin = _Index(self._zero)
        self._looped: list[Affine] = []
        before = 1
        for axis in loops:
            self._looped.append(
                (
                    *self._zero[:before],
                    *dense_strides(tuple(axis)),
                    *self._zero[before + len(axis) :],
                )
            )
            before += len(axis)
        self._tail = tail
        self._instructions: dict[Instruction, int] = {}
        self._elements: dict[tuple[Value, Affine, int], int] = {}
        self._arrays: dict[Value, int] = {}

    def _add(self, op: str, dtype: str, args: tuple[int, ...] = (), attr: object = None) -> int:
        instructions = self._instructions
        return instructions.setdefault(Instruction(op, dtype, args, attr), len(instructions))

    def _array(self, x: Value) -> int:
        return self._arrays.setdefault(x, len(self._arrays))

    def _constant(self, number: int) -> Affine:
        return (number, *self._zero[1:])

    def _at(self, extents: Shape, coordinates: Sequence[Affine], guard: int = NONE) -> _Index:
        flat = _combination(0, dense_strides(extents), coordinates, self._zero)
        return _Index(flat, extents, coordinates, guard)

    def _row(self, x: Value) -> Iterator[_Index]:
        """The elements of `x` that one step of the loops computes."""
        extents = _squeezed(x.shape, x.shape)
        if self._tail > 1:
            *leading, last = self._looped
            for i in range(self._tail):
                yield self._at(
                    extents, [*leading, _combination(i, [self._tail], [last], self._zero)]
                )
            return
        for inner in itertools.product(*map(range, extents[len(self._looped) :])):
            yield self._at(extents, [*self._looped, *map(self._constant, inner)])

    def _range(self, affine: Affine) -> tuple[int, int]:
        low = high = affine[0]
        for factor, extent in zip(affine[1:], self.extents, strict=True):
            if factor > 0:
                high += factor * (extent - 1)
            else:
                low += factor * (extent - 1)
        return low, high

    def _coordinates(self, at: _Index, extents: Shape) -> Sequence[Affine]:
        """Those in an array whose `extents` are all over 1."""
        if at.extents == extents:
            return at.coordinates
        if len(extents) == 1:
            return [at.flat]
        if at.guard != NONE:
            raise _NotAffineError
        strides, size = dense_strides(extents), math.prod(extents)
        digits = [
            [abs(number) // stride % extent * (1 if number > 0 else -1) for number in at.flat]
            for extent, stride in zip(extents, strides, strict=True)
        ]
        ranges = map(self._range, map(tuple, digits))
        if all(low >= 0 and high < n for (low, high), n in zip(ranges, extents, strict=True)):
            return list(map(tuple, digits))
        for loop, (factor, count) in enumerate(
            zip(map(abs, at.flat[1:]), self.extents, strict=True)
        ):
            for stride in (*reversed(strides), size):
                if (
                    0 < factor < stride < factor * count
                    and stride % factor == count % (stride // factor) == 0
                ):
                    raise _SplitLoopError(loop, stride // factor)
        raise _NotAffineError

    def _placed(self, x: Value, at: _Index) -> Affine:
        """Where an element of a view, or of a gather without its shift, lies in the source."""
        offset, strides, _ = x.attr
        extents = _squeezed(x.shape, x.shape)
        extents, strides = (
            (extents, _squeezed(x.shape, strides))
            if at.extents == extents
            else runs(x.shape, strides)
        )
        return _combination(
            offset, strides, self._coordinates(at, extents) if extents else (), self._zero
        )

    def _address(self, x: Value, at: _Index) -> Affine:
        if x not in self._planar:
            return at.flat
        outer, inner = (tuple([x.shape[a] for a in axes]) for axes in split_axes(x))
        if at.extents != outer + inner:
            outer, inner = (x.rows,), (x.size // x.rows,)
        try:
            coordinates = self._coordinates(at, outer + inner)
        except _NotAffineError:
            raise MustStoreError(x, dense=True) from None
        strides = (*dense_strides(outer), *[x.rows * stride for stride in dense_strides(inner)])
        return _combination(0, strides, coordinates, self._zero)

    def _load(self, x: Value, at: _Index, shift: int = NONE) -> int:
        address, guard = self._address(x, at), at.guard
        if shift == NONE:
            low, high = self._range(address)
            if low >= 0 and high < x.size:
                guard = NONE
            elif guard == NONE:
                raise AssertionError(
                    f"A nest would read from {low} to {high} in {x.size} elements."
                )
            if x.op == "data" and low == high and guard == NONE:
                size = ITEM_SIZES[x.dtype]
                number = int.from_bytes(
                    x.attr[low * size :][:size], "little", signed=x.dtype[0] == "i"
                )
                return self._add("const", x.dtype, (), number)
        return self._add("load", x.dtype, (shift, guard), (self._array(x), address))

    def _index(self, affine: Affine, dtype: str) -> int:
        return (
            self._add("index", dtype, (), affine)
            if any(affine[1:])
            else self._add("const", dtype, (), affine[0])
        )

    def element(self, x: Value, at: _Index) -> int:
        """The instruction that gives an element of `x`."""
        if x.size == 1:
            at = self._origin
        key = x, at.flat, at.guard
        if (known := self._elements.get(key)) is None:
            op = x.op
            if op == "const" and not (self._step.loads_floats and x.dtype[0] == "f"):
                known = self._add("const", x.dtype, (), x.attr)
            elif op == "const" or (x in self._stored and x not in self._roots):
                known = self._load(x, at)
            elif op in _RULES:
                known = _RULES[op](self, x, at)
            else:
                known = self._add(op, x.dtype, tuple([self.element(y, at) for y in x.args]), x.attr)
            self._elements[key] = known
        return known

    def _copy(self, x: Value, at: _Index) -> int:
        return self.element(x.args[0], at)

    def _iota(self, x: Value, at: _Index) -> int:
        return self._index(at.flat, x.dtype)

    def _view(self, x: Value, at: _Index) -> int:
        source, flat = x.args[0], self._placed(x, at)
        if len(x.args) > 1:
            return self._load(source, _Index(flat, guard=at.guard), self.element(x.args[1], at))
        is_same = flat == at.flat and source.size == x.size
        try:
            return self.element(source, at if is_same else _Index(flat, guard=at.guard))
        except _NotAffineError:
            raise MustStoreError(source) from None

    def _concat(self, x: Value, at: _Index) -> int:
        coordinates = list(self._coordinates(at, _squeezed(x.shape, x.shape)))
        axis = sum(extent > 1 for extent in x.shape[: x.attr])
        along = coordinates[axis]
        (low, high), dtype = self._range(along), "i32" if x.size < 2**30 else "i64"

        # With the place among all later axes in the tests, short loops over those can be merged.
        later, place, scale = _squeezed(x.shape, x.shape)[axis:], along, 1
        if not self._step.unrolls and math.prod(later[1:]) < _SHORTEST_OWN_LOOP:
            place, scale = self._at(later, coordinates[axis:]).flat, math.prod(later[1:])

        def test(direction: str, bound: int) -> int:
            sides = (
                self._index((0, *place[1:]), dtype),
                self._add("const", dtype, (), bound * scale - place[0]),
            )
            return self._add("compare", "bool", sides, direction)

        result, end = NONE, x.shape[x.attr]
        for part in reversed(x.args):
            start = end - part.shape[x.attr]
            if start <= high and end > low:
                tests = [test("GE", start)] if 0 < start > low else []
                tests += [test("LT", end)] if x.shape[x.attr] > end <= high else []
                guard = at.guard
                for each in tests:
                    guard = each if guard == NONE else self._add("and", "bool", (guard, each))
                moved = [(along[0] - start, *along[1:])] * (end - start > 1)
                inside = [*coordinates[:axis], *moved, *coordinates[axis + 1 :]]
                if not moved and scale > 1 and len(later) == 2:  # The same, where `guard` holds.
                    inside[-1] = (place[0] - start * scale, *place[1:])
                try:
                    element = self.element(
                        part, self._at(_squeezed(part.shape, part.shape), inside, guard)
                    )
                except _NotAffineError:
                    raise MustStoreError(part) from None
                result = (
                    element
                    if result == NONE
                    else self._add("select", x.dtype, (tests[-1], element, result))
                )
            end = start
        return self._add("const", x.dtype, (), 0) if result == NONE else result

    def _fold(self, x: Value, at: _Index) -> int:
        how, shape = x.attr, x.args[0].shape
        arrays, starts = x.args[: -how.num_results], x.args[-how.num_results :]
        totals = tuple([self.element(start, at) for start in starts])
        kept = self._coordinates(at, _squeezed(x.shape, x.shape)) if x.size > 1 else ()
        for term in itertools.product(*[range(shape[axis]) for axis in how.axes]):
            fixed, free = dict(zip(how.axes, term, strict=True)), iter(kept)
            coordinates = [
                self._constant(fixed[a]) if a in fixed else next(free)
                for a, n in enumerate(shape)
                if n > 1
            ]
            place = self._at(_squeezed(shape, shape), coordinates, at.guard)
            terms = tuple([self.element(y, place) for y in arrays])
            if how.combiner == "dot":
                totals = (self._add("fma", x.dtype, (*terms, *totals)),)
            elif isinstance(how.combiner, str):
                totals = (self._add(how.combiner, x.dtype, (*totals, *terms)),)
            else:
                totals = tuple(
                    [
                        self._add("apply", y.dtype, (*totals, *terms), (how.combiner, i))
                        for i, y in enumerate(starts)
                    ]
                )
        return totals[how.output]

    def _scatter(self, x: Value) -> Iterator[Store]:
        _, shift, *parts = x.args
        layout, combiner, may_drop, _ = x.attr
        strides = _squeezed(parts[0].shape, layout.strides)
        is_fixed = shift.op == "const" and not may_drop
        for at, (i, updates) in itertools.product(self._row(parts[0]), enumerate(parts)):
            first = layout.offset + i + (shift.attr if is_fixed else 0)
            address = _combination(first, strides, at.coordinates, self._zero)
            value, moved = self.element(updates, at), NONE if is_fixed else self.element(shift, at)
            yield Store(self._array(x), address, value, moved, may_drop, combiner)

    def _accumulate(self, x: Value, accumulators: dict[Accumulator, list[Store]]) -> None:
        how, shape = x.attr, x.args[0].shape
        arrays, starts = x.args[: -how.num_results], x.args[-how.num_results :]
        is_kept = _squeezed(shape, [how.is_running or a not in how.axes for a in range(len(shape))])
        part = [(*self._zero[1:], 1)] * (how.parts > 1)
        terms: dict[Affine, list[tuple[int, ...]]] = {}
        for at in self._row(x.args[0]):
            place = self._at(
                _squeezed(x.shape, x.shape), [*part, *itertools.compress(at.coordinates, is_kept)]
            )
            terms.setdefault(place.flat, []).append(tuple([self.element(y, at) for y in arrays]))
        initial = tuple([self.element(start, self._origin) for start in starts])
        for address, each in terms.items():
            key = Accumulator(how.combiner, initial, tuple(each), ())
            accumulators.setdefault(key, []).append(Store(self._array(x), address, how.output))

    def finish(self, outputs: Sequence[Value]) -> tuple[Nest, list[Value]]:
        stores: list[Store] = []
        accumulators: dict[Accumulator, list[Store]] = {}
        for x in self._step.roots:
            if x.op == "reduce":
                self._accumulate(x, accumulators)
            elif x.op == "scatter":
                stores += self._scatter(x)
            else:
                # Also one that is not stored is computed now, which keeps the recursion shallow.
                elements = [(at, self.element(x, at)) for at in self._row(x)]
                if x in outputs:
                    stores += [
                        Store(self._array(x), self._address(x, at), value) for at, value in elements
                    ]
        meets = any(x.op == "scatter" and updates_may_meet(x) for x in self._step.roots)
        nest = Nest(
            tuple(self.extents),
            tuple(self.roles),
            tuple(self._instructions),
            tuple(stores),
            tuple([x._replace(stores=tuple(each)) for x, each in accumulators.items()]),
            tuple([x.size for x in self._arrays]),
            is_ordered=meets or bool(self._reduce and self._reduce.attr.is_ordered),
            is_running=bool(self._reduce and self._reduce.attr.is_running),
        )
        return _with_loops_merged(nest), list(self._arrays)


_RULES = {
    "copy": _Builder._copy,
    "iota": _Builder._iota,
    "view": _Builder._view,
    "gather": _Builder._view,
    "concat": _Builder._concat,
    "fold": _Builder._fold,
}


def all_stores(nest: Nest) -> list[Store]:
    return [*nest.stores, *(store for each in nest.accumulators for store in each.stores)]


def _with_loops_merged(nest: Nest) -> Nest:
    """Makes one loop of two that all addresses go through as if they were one."""
    if len(nest.extents) < 2:
        return nest
    affines = {store.address for store in all_stores(nest)}
    affines.update(
        x.attr[1] if x.op == "load" else x.attr
        for x in nest.instructions
        if x.op in ("load", "index")
    )
    extents, kept = list(nest.extents), [True] * (len(nest.extents) + 1)
    for outer in range(len(extents) - 1):
        count, is_alike = nest.extents[outer + 1], nest.roles[outer] == nest.roles[outer + 1]
        if is_alike and all(affine[outer + 1] == count * affine[outer + 2] for affine in affines):
            extents[outer + 1] *= extents[outer]
            kept[outer + 1] = False
    if all(kept):
        return nest
    merged = {affine: tuple(itertools.compress(affine, kept)) for affine in affines}

    def moved(stores: Sequence[Store]) -> tuple[Store, ...]:
        return tuple([Store(x.array, merged[x.address], *x[2:]) for x in stores])

    def changed(x: Instruction) -> Instruction:
        attr = (x.attr[0], merged[x.attr[1]]) if x.op == "load" else merged[x.attr]
        return Instruction(x.op, x.dtype, x.args, attr)

    return nest._replace(
        extents=tuple(itertools.compress(extents, kept[1:])),
        roles=tuple(itertools.compress(nest.roles, kept[1:])),
        instructions=tuple(
            [changed(x) if x.op in ("load", "index") else x for x in nest.instructions]
        ),
        stores=moved(nest.stores),
        accumulators=tuple([x._replace(stores=moved(x.stores)) for x in nest.accumulators]),
    )


def may_overwrite(nest: Nest, read: int, written: int) -> bool:
    """Whether one array can be both, as each element is read only in the step that writes it."""
    places = {(x.address, x.shift) for x in nest.stores if x.array == written}
    loads = [x for x in nest.instructions if x.op == "load" and x.attr[0] == read]
    is_looped = not nest.is_ordered and bool(places)
    if not nest.extents and is_looped:  # All loads come before all stores.
        return True
    return not loads or (is_looped and all((x.attr[1], x.args[0]) in places for x in loads))
