"""How the root trace computes under `jax.checked`, `jax.debug_nans` and `jax.debug_infs`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from jax._src.base import source
from jax._src.core.effects import DebugEffect
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Primitive
from jax._src.core.trace import Tracer, current_trace, using
from jax._src.core.values import ArrayImpl, as_array, identity
from jax._src.ops.checked import CHECKED
from jax._src.ops.failures import Failure
from jax._src.ops.families import widened
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms.decompose import inline_calls, trace_rule
from jax._src.transforms.instrument import Inspector, instrument
from jax._src.transforms.invalid_values import InvalidValues, is_inexact
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.strip_effects import strip_effects

Search = Callable[[], Failure | None]
"""Finds which operation made an invalid value. It runs only when there is an error to raise."""

_CHECKS = Inspector(frozenset([CHECKED]))


def process(primitive: Primitive, operands: Sequence[ArrayImpl], params: dict[str, Any]) -> Any:
    """Applies a primitive to concrete arrays, and raises for what the options ask to be told of."""
    holds_programs = primitive.close is not None or _has_jaxprs(params)
    if holds_programs and primitive.has_impl and not primitive.transparent:
        return primitive.impl(*operands, **params)  # It binds, so each operation comes here.
    context = config.current()
    invalid = InvalidValues(frozenset(), context.debug_nans, context.debug_infs)
    with _without_debug_checks():
        if holds_programs:
            types = [x.aval for x in operands]
            results, search = _run(
                trace_rule(primitive.bind, primitive, types, params), operands, invalid
            )
        else:
            results, search = list(primitive.results(primitive.bind(*operands, **params))), None
    if spoilt := [x for x in results if _holds(x, invalid)]:
        origin = _Origin(invalid, primitive, operands, results, search)
        if (call := source.current_call()) is None:
            origin.throw()
        suspects: Any = source.on_return.setdefault(call, _Suspects(invalid))
        suspects.add(spoilt, operands, origin)
    return results if primitive.multiple_results else results[0]


def _has_jaxprs(params: dict[str, Any]) -> bool:
    groups = (param if isinstance(param, tuple) else [param] for param in params.values())
    return any(isinstance(item, Jaxpr) for group in groups for item in group)


@contextlib.contextmanager
def _without_debug_checks() -> Iterator[None]:
    with config.checked(False), config.debug_nans(False), config.debug_infs(False):
        yield


def _run(jaxpr: Jaxpr, operands: Sequence[Any], invalid: InvalidValues) -> tuple[list[Any], Search]:
    """If it can be, the program is run again to find the culprit, so success costs little."""
    checked = instrument(jaxpr, _CHECKS)
    pruned = prune_jaxpr(checked.jaxpr).jaxpr
    quiet = strip_effects(
        pruned, frozenset(x for x in pruned.effects if isinstance(x, DebugEffect))
    )
    search: Search
    if quiet.effects and (invalid.nans or invalid.infs):
        outputs, culprit = instrument(pruned, invalid).run(operands)
        results, failure = checked.separate(outputs)
        search = lambda: culprit  # noqa: E731
    else:
        results, failure = checked.run(operands)
        search = functools.partial(_search_again, quiet, operands, invalid)
    if failure is not None:
        failure.throw()
    return results, search


def _search_again(jaxpr: Jaxpr, operands: Sequence[Any], invalid: InvalidValues) -> Failure | None:
    """Only loops are compiled. With a check on each operation, compiling all would take long."""
    return instrument(inline_calls(jaxpr), invalid).run(operands)[1]


def _holds(x: ArrayImpl, invalid: InvalidValues) -> bool:
    if not (invalid.nans or invalid.infs) or not is_inexact(x):
        return False
    values = widened(np.asarray(x))
    return bool(
        (invalid.nans and np.isnan(values).any()) or (invalid.infs and np.isinf(values).any())
    )


class _Origin:
    """An operation or program whose results are invalid."""

    def __init__(
        self,
        invalid: InvalidValues,
        primitive: Primitive,
        operands: Sequence[Any],
        results: Sequence[Any],
        search: Search | None,
    ) -> None:
        self._search, self._location = search, source.capture()
        self._blame = functools.partial(invalid.blame, primitive, operands, results)
        self._root = current_trace()

    def throw(self) -> NoReturn:
        with source.pretending(self._location), _without_debug_checks(), using(self._root):
            if self._search is not None and (culprit := self._search()) is not None:
                culprit.throw()
            self._blame(as_array(True)).throw()
        raise AssertionError("An invalid value was seen, and then not found.")


class _Suspects:
    """The invalid values within one call of the library, which may well discard them again."""

    def __init__(self, invalid: InvalidValues) -> None:
        self._invalid = invalid
        # Holds each array too, so that its key is not reused.
        self._origins: dict[Hashable, tuple[ArrayImpl, _Origin]] = {}

    def add(self, arrays: Sequence[ArrayImpl], operands: Sequence[Any], origin: _Origin) -> None:
        origin = self._origin_among(operands) or origin
        self._origins.update({identity(x): (x, origin) for x in arrays})

    def __call__(self, result: Any) -> None:
        arrays = [x for leaf in tree.leaves(result) for x in _within(leaf)]
        if any(_holds(x, self._invalid) for x in arrays):
            # The result may be a copy of an array that was seen.
            (self._origin_among(arrays) or next(iter(self._origins.values()))[1]).throw()

    def _origin_among(self, values: Sequence[Any]) -> _Origin | None:
        keys = map(identity, values)
        return next((self._origins[key][1] for key in keys if key in self._origins), None)


def _within(value: Any) -> list[Any]:
    """The concrete arrays that `value` is, or wraps as a tracer of `jvp` or `vmap`."""
    if not isinstance(value, Tracer):
        return [value] if isinstance(value, ArrayImpl) else []
    parts = (getattr(value, name, None) for name in ("primal", "tangent", "val"))
    return [x for part in parts for x in _within(part)]
