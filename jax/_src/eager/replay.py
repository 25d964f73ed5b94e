"""Running a small jaxpr on the eager kernels, without a compiler and without `bind`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.compiled.boundaries import settled_sharding
from jax._src.compiled.programs import Request, program_of, target_of
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, derived
from jax._src.core.primitive import Site
from jax._src.core.values import ArrayImpl
from jax._src.devices import shards
from jax._src.devices.placements import Placements, Target, committed_shardings, placement_of
from jax._src.eager import dispatch
from jax._src.ops.rng import rng_uniform_p
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms.decompose import Decomposer
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types import memory, meshes

# Beyond this many elements in one intermediate, fusion is worth the wait for the compiler.
_LARGEST_REPLAYED_ARRAY = 1 << 18
# What follows from constants alone is computed once and kept, up to this many elements.
_LARGEST_KEPT_ARRAY = 256


class _Step(NamedTuple):
    kernel: Callable[..., Any]
    operands: Callable[[list[Any]], Sequence[np.ndarray]]
    results: int | slice


def _reader(indices: Sequence[int]) -> Callable[[list[Any]], Sequence[np.ndarray]]:
    if len(indices) > 1:
        return operator.itemgetter(*indices)
    return operator.itemgetter(slice(indices[0], indices[0] + 1) if indices else slice(0))


def _run(steps: Sequence[_Step], slots: list[Any]) -> None:
    as_array = np.asarray  # NumPy gives scalars in place of arrays of rank 0.
    for kernel, operands, results in steps:
        if type(results) is int:
            slots[results] = as_array(kernel(*operands(slots)))
        else:
            slots[results] = map(as_array, kernel(*operands(slots)))


def kernel_of(eqn: JaxprEqn) -> Callable[..., Any] | None:
    """None if the operation is better compiled."""
    primitive: Any = eqn.primitive
    types, results = ([atom.aval for atom in atoms] for atoms in (eqn.invars, eqn.outvars))
    kernel = dispatch.EAGER_RULE
    if primitive is not ops.transpose_p:  # The next step can read a strided view.
        result = results if primitive.multiple_results else results[0]
        kernel = dispatch.kernel_for(primitive, types, result, eqn.rule_params)
    is_own = kernel is dispatch.EAGER_RULE
    return functools.partial(primitive.eager, **eqn.rule_params) if is_own else kernel


def _on_dense_operands(kernel: Callable[..., Any], *operands: np.ndarray) -> Any:
    """How NumPy rounds may depend on strides, and outside a replay every array is dense."""
    return kernel(*[np.asarray(x, order="C") for x in operands])


class _Replay(Decomposer[int]):
    """A list of kernel calls on numbered slots. The first slots are the inputs."""

    def __init__(self, jaxpr: Jaxpr, folds: bool = True) -> None:
        """Without `folds` it reads no constant, and can only say whether it `is_suitable`."""
        self.largest, self._folds = 0, folds
        self.is_suitable, self._has_views = True, False
        self._slots: list[Any] = [None] * len(jaxpr.invars)
        self._steps: list[_Step] = []
        self._num_inputs, self._output_types = len(jaxpr.invars), jaxpr.out_avals
        self._varying = set(range(len(jaxpr.invars)))
        self._outputs = list(map(self._unshared, self.walk(jaxpr, range(len(jaxpr.invars)))))

    def _unshared(self, slot: int) -> int:
        """A result that lay on a constant could change it, once it is lent to another library."""
        if slot in self._varying:
            return slot
        self._steps.append(_Step(np.copy, _reader([slot]), len(self._slots)))
        self._slots.append(None)
        return len(self._slots) - 1

    @property
    def site(self) -> Site:
        return dispatch.SITE

    def supports(self, eqn: JaxprEqn, types: Sequence[Any] = ()) -> bool:
        return eqn.primitive.has_eager_rule

    def embed(self, array: ArrayImpl) -> int:
        self._slots.append(native.view(array) if self._folds else None)
        return len(self._slots) - 1

    def apply(self, eqn: JaxprEqn, operands: list[int]) -> Sequence[int]:
        first = len(self._slots)
        self._slots += [None] * len(eqn.outvars)
        results = range(first, len(self._slots))
        if not self._varying.isdisjoint(operands):
            self._varying.update(results)
        primitive = eqn.primitive
        atoms = (*eqn.invars, *eqn.outvars)
        largest = max([a.aval.size for a in atoms], default=0)
        self.largest = max(self.largest, largest)
        self.is_suitable &= self.supports(eqn) and largest <= _LARGEST_REPLAYED_ARRAY
        if not self.is_suitable:
            return results
        kernel = kernel_of(eqn)
        if kernel is None:
            self.is_suitable = False
            return results
        if self._has_views and not primitive.rounds_alike(*[a.aval for a in atoms]):
            kernel = functools.partial(_on_dense_operands, kernel)
        self._has_views |= primitive.structural
        step = _Step(
            kernel,
            _reader(operands),
            slice(first, results.stop) if primitive.multiple_results else first,
        )
        is_pure = not eqn.effects and primitive is not rng_uniform_p
        is_constant = self._folds and is_pure and all(self._slots[i] is not None for i in operands)
        if is_constant and largest <= _LARGEST_KEPT_ARRAY:
            with np.errstate(all="ignore"):
                _run([step], self._slots)
        else:
            self._steps.append(step)
        return results

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        slots = self._slots.copy()
        slots[: len(inputs)] = inputs
        _run(self._steps, slots)
        return [slots[i] for i in self._outputs]

    def plan(self, result_structure: tree.PyTreeDef) -> native.Plan:
        return native.Plan(
            program=self,
            constants=[],
            inputs=[(i, False, None) for i in range(self._num_inputs)],
            outputs=[(aval.annotated(), aval.annotated(), None) for aval in self._output_types],
            written_refs=[],
            result_structure=result_structure,
        )


def can_replay(jaxpr: Jaxpr, lanes: int = 1) -> bool:
    """Whether it is small enough, also if each of its arrays holds `lanes` of them."""
    return _largest_replayed(jaxpr) * lanes <= _LARGEST_REPLAYED_ARRAY


@derived
def _largest_replayed(jaxpr: Jaxpr) -> float:
    replay = _Replay(prune_jaxpr(jaxpr).jaxpr, folds=False)
    return replay.largest if replay.is_suitable else math.inf


def replay_plan(jaxpr: Jaxpr, result_structure: tree.PyTreeDef) -> native.Plan | None:
    """For arrays on the first CPU device. None if the jaxpr is better compiled."""
    replay = _Replay(jaxpr)
    return replay.plan(result_structure) if replay.is_suitable else None


def quickest_plan(
    jaxpr: Jaxpr, name: str, result_structure: tree.PyTreeDef, placements: Placements = ()
) -> native.Plan:
    """Replays `jaxpr` if eager kernels can, on small arrays on the CPU, else compiles it."""
    request = Request(placements)
    target = target_of(jaxpr, name, request)
    is_whole = all(x is None or x.sharding.is_fully_replicated for x in placements)
    is_whole &= all(x is None or x.sharding.memory_kind == memory.DEVICE for x in placements)
    if target.platform == "cpu" and is_whole:
        replay = _Replay(prune_jaxpr(jaxpr).jaxpr)
        if replay.is_suitable and target.meshes:
            return native.Plan.of_launcher(
                functools.partial(
                    _replicate,
                    replay,
                    jaxpr,
                    _results_on(target, jaxpr, placements),
                    result_structure,
                )
            )
        if replay.is_suitable:
            return replay.plan(result_structure)
    return program_of(jaxpr, name, request).plan(result_structure)


def _results_on(target: Target, jaxpr: Jaxpr, operands: Placements) -> Placements:
    settle = functools.partial(settled_sharding, target, committed_shardings(operands), None)
    return tuple(placement_of(x, True) if x else target.whole for x in map(settle, jaxpr.out_avals))


def _replicate(
    kernel: _Replay,
    jaxpr: Jaxpr,
    placements: Placements,
    structure: tree.PyTreeDef,
    operands: list[Any],
) -> Any:
    """Computes once what all of a mesh's devices would, and lets them share the result."""
    with meshes.scope(meshes.MeshScope()), config.default_device("cpu"):
        types = [aval.annotated() for aval in jaxpr.out_avals]
        results = native.run_kernel(kernel, list(map(shards.gather, operands)), {}, types)
    return structure.unflatten(map(shards.move, results, placements))
