"""What comes before an operation or a program runs, while a guard is on.

The guards are `jax.no_execution`, `jax.transfer_guard`, `jax.thread_guard` and
`jax.debug_key_reuse`.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from _javelin import native

from jax._src.base import source
from jax._src.core import transfers
from jax._src.core.jaxpr import Jaxpr, jaxprs_among
from jax._src.core.primitive import Primitive
from jax._src.core.values import ArrayImpl, identity
from jax._src.devices import shards
from jax._src.devices.placements import (
    committed_shardings,
    find_target,
    placements_of,
    sharding_of,
)
from jax._src.ops.sharding_constraint import sharding_constraint_p
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms import key_reuse
from jax._src.transforms.key_reuse import Audit, Known, holds_keys
from jax._src.types.shardings import Sharding


def process(primitive: Primitive, operands: Sequence[ArrayImpl], params: dict[str, Any]) -> Any:
    """Applies a primitive to concrete arrays, if the guards allow it."""
    if primitive.close is not None and primitive.has_impl and not any(jaxprs_among(params)):
        return primitive.impl(*operands, **params)  # It calls Python, which binds again.
    if primitive is sharding_constraint_p:
        _check_moves(operands, [params["sharding"]])
    else:
        _check_execution(primitive.name, operands)
        _check_moves(operands, [None] * len(operands))

    def run() -> Any:
        with config.unguarded():
            return primitive.bind(*operands, **params)

    if not config.current().debug_key_reuse:
        return run()

    def follow(audit: Audit, known: list[Known]) -> list[Known]:
        types = primitive.results(primitive.infer(*[x.aval for x in operands], **params))
        return audit.apply(primitive, known, params, types, source.capture())

    has_keys = any(holds_keys(x.aval) for x in operands) or any(jaxprs_among(params))
    if not has_keys:  # New keys are registered when they are first used.
        return tree.map(_unlike_any_other, run())
    return _with_key_uses(follow, operands, run)


def launch(
    name: str,
    jaxpr: Jaxpr,
    operands: Sequence[Any],
    shardings: Sequence[Sharding | None],
    run: Callable[[], Any],
) -> Any:
    """`run()`, which launches the program of `jaxpr`, if the guards allow it.

    Args:
      shardings: where the program takes each operand, if it is not free to follow them.
    """
    _check_execution(name, operands)
    _check_moves(operands, shardings or [None] * len(operands))
    if not config.current().debug_key_reuse:
        return run()
    return _with_key_uses(lambda audit, known: audit.program(jaxpr, known), operands, run)


def _check_execution(name: str, operands: Sequence[Any]) -> None:
    if config.current().guarded_thread not in (None, threading.get_ident()):
        target = find_target(name, committed_shardings(placements_of(operands)))
        if not sharding_of(target.whole).is_fully_addressable:
            raise RuntimeError(
                f"{name} spans several processes, and was started from another thread than the one "
                "that set jax.thread_guard. Processes that start programs in different orders hang."
            )
    if config.current().no_execution:
        raise RuntimeError(
            f"{name} cannot run while jax.no_execution is on, which allows only tracing, lowering "
            "and compiling."
        )


def _check_moves(operands: Sequence[Any], shardings: Sequence[Sharding | None]) -> None:
    """Reports the user's arrays that are not yet where the computation needs them."""
    if not transfers.is_guarded("device_to_device"):
        return
    named = [x for x in shardings if x is not None]
    required = named or committed_shardings(placements_of(operands))
    target = find_target("an operation", required)
    for x, wanted in zip(operands, shardings, strict=True):
        if not isinstance(x, ArrayImpl):
            continue
        own = sharding_of(x._placement)
        stays = own._device_assignment == target.devices and (
            wanted is None or own.shard_shape(x.shape) == wanted.shard_shape(x.shape)
        )
        if not stays and transfers.is_argument(x):
            destination = wanted or sharding_of(target.whole)
            transfers.report("device_to_device", f"{x.aval} from {own} to {destination}")


class _Entry(NamedTuple):
    find: Callable[[], ArrayImpl | None]
    uses: Known


# The concrete arrays of keys that have been seen, by their `identity`.
_ledger: dict[Hashable, _Entry] = {}
_FEWEST_SWEPT = 256
_swept_size = 0


def _entry(keys: ArrayImpl) -> _Entry | None:
    """An identity is given out again once its memory is freed."""
    entry = _ledger.get(identity(keys))
    return entry if entry and entry.find() is not None else None


def _register(keys: ArrayImpl, uses: Known) -> None:
    global _swept_size
    if len(_ledger) > 2 * max(_swept_size, _FEWEST_SWEPT):
        for key, entry in list(_ledger.items()):
            if entry.find() is None:
                _ledger.pop(key, None)
        _swept_size = len(_ledger)
    is_whole = keys._placement is None or keys._placement.sharding.num_devices == 1
    find = native.WeakStorage(keys).array if is_whole else weakref.ref(keys)
    _ledger[identity(keys)] = _Entry(find, uses)


def _known_of(x: Any) -> Known:
    if not isinstance(x, ArrayImpl):
        return key_reuse.fresh(x.aval)
    if not holds_keys(x.aval):
        return x
    if (entry := _entry(x)) is None:
        _register(x, uses := key_reuse.fresh(x.aval))
        return uses
    return entry.uses


def _unlike_any_other(x: Any) -> Any:
    """A result may lie on the memory of its operand. As new keys, it needs an identity too."""
    is_known = isinstance(x, ArrayImpl) and holds_keys(x.aval) and _entry(x)
    return shards.duplicate(x) if is_known else x


def _with_key_uses(
    follow: Callable[[Audit, list[Known]], list[Known]],
    operands: Sequence[Any],
    run: Callable[[], Any],
) -> Any:
    """A call that fails consumes nothing."""
    audit = Audit(_known_of)
    try:
        known = follow(audit, list(map(_known_of, operands)))
        results, structure = tree.flatten(run())
    except BaseException:
        audit.undo()
        raise
    for i, (x, uses) in enumerate(zip(results, known, strict=True)):
        if holds_keys(x.aval):
            results[i] = _unlike_any_other(x)
            _register(results[i], uses)
    return structure.unflatten(results)
