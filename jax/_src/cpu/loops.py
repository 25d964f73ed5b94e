"""How a nest's loops run: their order, which one is a vector, and which one threads share."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import NamedTuple

from jax._src.cpu.nests import APART, KEPT, NONE, PARTS, REDUCED, Affine, Nest, all_stores
from jax._src.cpu.values import ITEM_SIZES, LONGEST_ROW, Instruction

LONGEST_INTERLEAVING = 4
"""Up to this stride, a vector is picked out of contiguous memory by a shuffle."""

_COSTS = {"const": 0, "bitcast": 0, "divide": 5, "remainder": 8, "sqrt": 6, "library": 60}
_FREE = ("const", "param", "bitcast")
_SECONDS_PER_COST, _SECONDS_PER_BYTE = 1.5e-10, 3e-11
# A thread's share must take longer than it takes to hand it over.
_SECONDS_PER_TASK = 4e-6
# In seconds. Ctrl-C waits for a step of the shared loop.
_LONGEST_STEP = 0.02
# A processor is busy with this many independent operations. Code for more takes longer to compile.
_OPERATIONS_IN_FLIGHT, _SECONDS_WORTH_MORE_CODE = 10, 1e-3
# The elements in a line of the cache, about.
_LINE = 16
# An array of so few elements stays in the first cache.
_CACHED_ELEMENTS = 1 << 12


class Loops(NamedTuple):
    """Attributes:
    order: the loops from the outermost on. Threads share the first, if there are several `tasks`.
    tasks: how many shares, each worth a thread, its time is enough for.
    vector: the loop whose steps are taken `lanes` at a time, or NONE.
    seconds: a guess at the time on one thread.
    """

    order: tuple[int, ...]
    vector: int
    lanes: int
    tasks: int
    seconds: float

    def steps(self, nest: Nest, loop: int) -> int:
        """Not counting one more for the elements that fill no vector."""
        return nest.extents[loop] // (self.lanes if loop == self.vector else 1)


def _mask(affine: Affine) -> int:
    return sum(1 << loop for loop, factor in enumerate(affine[1:]) if factor)


def _cost(x: Instruction) -> int:
    if x.op == "apply":
        return sum(_cost(y) for y in x.attr[0].instructions if y.op != "param") // len(
            x.attr[0].results
        )
    return _COSTS.get(x.op, 1)


def _depth(instructions: Sequence[Instruction]) -> int:
    """The length of the longest chain of instructions that wait for each other."""
    depths: list[int] = []
    for x in instructions:
        own = _depth(x.attr[0].instructions) if x.op == "apply" else x.op not in _FREE
        depths.append(own + max([depths[i] for i in x.args if i != NONE], default=0))
    return max(depths, default=0)


class _Access(NamedTuple):
    address: Affine
    shift: int
    """The loops that its shift depends on, as bits."""
    is_guarded: bool
    stores: int
    """For a store, how many go to its array, and else 0."""

    def cost(self, loop: int, lanes: int) -> float:
        stride = abs(self.address[loop + 1])
        if self.shift >> loop & 1 or (self.is_guarded and stride > 1):
            return 3 * lanes
        if stride <= 1:
            return stride * (1 + bool(self.stores) + self.is_guarded)
        if LONGEST_INTERLEAVING < stride == self.stores <= LONGEST_ROW:  # They fill whole rows.
            return 3 * LONGEST_INTERLEAVING
        return (2 + bool(self.stores)) * (stride if stride <= LONGEST_INTERLEAVING else lanes)


def choose(nest: Nest, vector_bytes: int, threads: int) -> Loops:
    extents, roles = nest.extents, nest.roles
    masks: list[int] = []  # For each instruction, the loops that it depends on.
    accesses, work, widest = [], len(nest.accumulators), 1
    for x in nest.instructions:
        mask = 0
        for arg in x.args:
            mask |= masks[arg] if arg != NONE else 0
        if x.op == "load":
            shift = masks[x.args[0]] if x.args[0] != NONE else 0
            accesses.append(_Access(x.attr[1], shift, x.args[1] != NONE, 0))
            mask |= _mask(x.attr[1])
        elif x.op == "index":
            mask = _mask(x.attr)
        elif mask or not extents:
            work += _cost(x)
        masks.append(mask)
        widest = max(widest, ITEM_SIZES[x.dtype] if mask else 1)
    shifted, counts = 0, collections.Counter(store.array for store in nest.stores)
    for store in nest.stores:
        shift = masks[store.shift] if store.shift != NONE else 0
        access = _Access(store.address, shift, False, counts[store.array])
        accesses += [access] * (2 if store.combiner else 1)
        shifted |= shift
    native = vector_bytes // widest

    is_serial = nest.is_ordered and not nest.accumulators

    def lanes_for(loop: int) -> int:
        if is_serial:  # A load would wait long for a store that it overlaps.
            return math.gcd(native, extents[loop])
        is_dense = all(x.cost(loop, native) <= 3 for x in accesses)
        if is_dense and not nest.accumulators and extents[loop] < native:
            return extents[loop]  # LLVM cuts it into registers, which spares a loop of two steps.
        return min(native, 1 << extents[loop].bit_length() - 1)

    def cost_per_element(loop: int) -> float:
        if loop == NONE:
            return work + len(accesses) + 2
        lanes, extent = lanes_for(loop), extents[loop]
        cost = (work + 1 + sum(x.cost(loop, lanes) for x in accesses)) * -(-extent // lanes)
        return (cost + 2 + 6 * len(nest.accumulators) * (roles[loop] == REDUCED)) / extent

    candidates = [
        loop
        for loop, role in list(enumerate(roles))[::-1][: 1 if is_serial else None]
        if (role == KEPT or (role == REDUCED and not nest.is_ordered)) and lanes_for(loop) > 1
    ]
    if is_serial:
        candidates = [
            i
            for i in candidates
            if not shifted >> i & 1 and all(x.address[i + 1] for x in nest.stores)
        ]
    for store in nest.stores:
        if store.may_drop or store.is_pair:
            candidates = [i for i in candidates if store.address[i + 1] == 1]
    vector = min([*candidates, NONE], key=cost_per_element)
    size = math.prod(n for n, role in zip(extents, roles, strict=True) if role != PARTS)
    seconds = _SECONDS_PER_COST * (size * cost_per_element(vector) + 20)
    touched = widest * sum(min(each, size) for each in nest.sizes)
    seconds = max(seconds, _SECONDS_PER_BYTE * touched)

    lanes = 1
    if vector != NONE:
        lanes, is_dense = lanes_for(vector), all(x.cost(vector, native) <= 3 for x in accesses)
        # Several registers at a time hide the latency of a chain, and the cost of the loop.
        load = work + 8 * len(nest.accumulators)
        most = 4 if load <= 100 else 2 if load <= 300 else 1
        if most < 4 and seconds > _SECONDS_WORTH_MORE_CODE:
            chains = _OPERATIONS_IN_FLIGHT * _depth(nest.instructions) / load
            most = max(most, 4 if chains > 3 else 2 if chains > 1.5 else 1)
        while (
            is_dense
            and not is_serial
            and lanes < most * native
            and _fills(extents[vector], 2 * lanes)
        ):
            lanes *= 2

    order = list(range(len(extents)))
    if not is_serial:
        order = _order(nest, accesses, vector)
    loops = Loops(tuple(order), vector, lanes, 1, seconds)
    shared = [i for i in order if (roles[i] == APART if is_serial else roles[i] != REDUCED)]
    if not shared or seconds < 2 * _SECONDS_PER_TASK:
        return loops

    def merit(loop: int) -> tuple[float, float]:
        """Short steps, and even shares. Of equals, the outermost keeps the caches warm."""
        steps = loops.steps(nest, loop)
        return min(steps * _LONGEST_STEP / seconds, 1), min(
            steps / (steps + -steps % threads), 0.85
        )

    first = max(shared, key=merit)
    tasks = int(seconds / _SECONDS_PER_TASK) if loops.steps(nest, first) > 1 else 1
    return loops._replace(order=(first, *(loop for loop in order if loop != first)), tasks=tasks)


def _fills(extent: int, lanes: int) -> bool:
    """Whether little is wasted by the last vector, which overlaps the one before."""
    return extent >= lanes and -extent % lanes <= extent // 8


def _order(nest: Nest, accesses: list[_Access], vector: int) -> list[int]:
    """Loops with long strides go outside, and the reduced ones inside all others."""
    addresses = [x.address for x in accesses] + [x.address for x in all_stores(nest)]
    loads = [x.attr for x in nest.instructions if x.op == "load"]
    cached = [address for array, address in loads if nest.sizes[array] <= _CACHED_ELEMENTS]
    if max(nest.sizes, default=0) > _CACHED_ELEMENTS:  # Their order of reading does not matter.
        addresses = [address for address in addresses if address not in cached]

    def reach(loop: int) -> tuple[int, int]:
        strides = [abs(address[loop + 1]) for address in addresses]
        strides += [_LINE for x in accesses if x.shift >> loop & 1]
        return sum(min(stride, _LINE) for stride in strides), sum(strides)

    parts, kept, reduced = (
        [i for i, role in enumerate(nest.roles) if role == each] for each in (PARTS, KEPT, REDUCED)
    )
    kept.sort(key=reach, reverse=True)
    reduced.sort(key=lambda loop: loop == vector)
    if vector in kept and not reduced:
        # Where the lanes lie in different cache lines, the loop that goes along those comes inside.
        strided = [x.address for x in accesses if abs(x.address[vector + 1]) >= _LINE]
        along = [i for i in kept if any(abs(address[i + 1]) == 1 for address in strided)][-1:]
        kept.sort(key=lambda loop: (loop in along, loop == vector))
    return parts + kept + reduced
