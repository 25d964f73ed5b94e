"""Errors as values: which check of a program failed first, and on what."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, NoReturn

from jax._src import ops
from jax._src.base import locks, source
from jax._src.core.effects import Effect, Effects
from jax._src.core.primitive import Axis, Batched, Primitive
from jax._src.core.values import Array, scalar
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

Slot = tuple[ArrayType, int]
"""Room for the first, second, ... value of one type. Sites share slots, since only one reports."""

CODE = ArrayType((), dtypes.int32)


@dataclasses.dataclass(frozen=True)
class Wording:
    """A function that makes a message. It equals any other whose `key` says that it is the same."""

    key: Hashable
    function: Callable[..., str] = dataclasses.field(compare=False)

    @classmethod
    def fixed(cls, text: str) -> Wording:
        return cls(text, lambda: text)

    def __call__(self, *values: Array) -> str:
        return self.function(*values)


@dataclasses.dataclass(frozen=True, eq=False)
class Site:
    """One check in a program. `describe` makes its message from concrete values of `types`.

    With a `Wording`, it equals the site that another trace of the same line makes, whoever calls.
    """

    category: type[Exception]
    describe: Callable[..., str]
    types: tuple[ArrayType, ...]
    location: source.Location

    @locks.cached_property
    def slots(self) -> list[Slot]:
        seen: collections.Counter[ArrayType] = collections.Counter()
        slots = []
        for aval in self.types:
            slots.append((aval, seen[aval]))
            seen[aval] += 1
        return slots

    @property
    def _key(self) -> tuple[Any, ...]:
        return self.category, self.describe, self.types, type(self.location), self.location[:2]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Site) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return self.category.__name__


def slots_of(sites: Sequence[Site]) -> list[Slot]:
    return list(dict.fromkeys(slot for site in sites for slot in site.slots))


class Failure(NamedTuple):
    """`code` is 0 if all went well, or else counts to the site that failed from 1."""

    sites: tuple[Site, ...]
    code: Array
    values: dict[Slot, Array]

    @classmethod
    def at(
        cls, category: type[Exception], failed: Array, describe: Callable[..., str], *values: Array
    ) -> Failure:
        """That of one check, at the user's current line."""
        values = tuple(map(_plain, values))
        types = tuple(ArrayType(x.shape, x.dtype) for x in values)
        site = Site(category, describe, types, source.capture())
        return cls.unpack((site,), [ops.convert(failed, CODE.dtype), *values])

    @classmethod
    def none(cls, sites: tuple[Site, ...]) -> Failure:
        types = [CODE, *[aval for aval, _ in slots_of(sites)]]
        return cls.unpack(sites, [ops.filled(aval, 0) for aval in types])

    @classmethod
    def unpack(cls, sites: tuple[Site, ...], arrays: Sequence[Array]) -> Failure:
        return cls(sites, arrays[0], dict(zip(slots_of(sites), arrays[1:], strict=True)))

    @classmethod
    def first_of(cls, failures: Sequence[Failure]) -> Failure:
        if len(failures) == 1:
            return failures[0]
        merged = cls.none(tuple(site for failure in failures for site in failure.sites))
        offset = len(merged.sites)
        for failure in reversed(failures):
            offset -= len(failure.sites)
            merged = merged.replaced_by(failure, offset)
        return merged

    @property
    def arrays(self) -> list[Array]:
        return [self.code, *self.values.values()]

    @property
    def happened(self) -> Array:
        return ops.ne(self.code, scalar(0, CODE.dtype))

    def only_if(self, condition: Array) -> Failure:
        return self._replace(code=ops.zero_unless(condition, self.code))

    def replaced_by(self, other: Failure, offset: int) -> Failure:
        """`other` if that happened. Its sites are ours from `offset` on."""
        happened = other.happened
        code = ops.select(happened, ops.add(other.code, scalar(offset, CODE.dtype)), self.code)
        changed = {
            slot: ops.select(happened, value, self.values[slot])
            for slot, value in other.values.items()
        }
        return Failure(self.sites, code, self.values | changed)

    def explain(self) -> tuple[Site, str] | None:
        """The site that failed and its message. The arrays must be concrete."""
        if not (code := int(self.code)):
            return None
        site = self.sites[code - 1]
        return site, site.describe(*[self.values[slot] for slot in site.slots])

    def throw(self) -> None:
        """Raises the site's category, naming its line, if the failure happened."""
        if found := self.explain():
            site, message = found
            raise source.at_line(site.category, message, site.location)

    def report(self, handler: Handler) -> None:
        """Makes the failure an effect of the current program, or throws it if there is none."""
        check_p.bind(*self.arrays, sites=self.sites, handler=handler)


def _plain(value: Array) -> Array:
    if dtypes.is_inexact(value.dtype):
        value = ops.stop_gradient(value)
    return ops.convert(value, value.dtype)


def first_where(flags: Array, *arrays: Array) -> list[Array]:
    """Whether any flag is set, then the element of each array at the first that is."""
    if flags.ndim == 0:
        return [flags, *arrays]
    flat = [ops.reshape(ops.broadcast_to(x, flags.shape), [flags.size]) for x in (flags, *arrays)]
    return _first_rows(flat)


def _first_rows(arrays: Sequence[Array]) -> list[Array]:
    """The row of each array at which the first array is first nonzero."""
    if arrays[0].shape[0] == 0:
        return [ops.filled(x.aval.without_axis(0), 0) for x in arrays]
    row = ops.argmax(ops.convert(arrays[0], dtypes.bool_), 0, dtypes.int32)
    zero = scalar(0, dtypes.int32)
    # The public slicing functions would check these indices in turn.
    rows = [
        ops.dynamic_slice_p.bind(x, row, *[zero] * (x.ndim - 1), slice_sizes=(1, *x.shape[1:]))
        for x in arrays
    ]
    return [ops.squeeze(x, [0]) for x in rows]


def first_of_stacked(sites: tuple[Site, ...], arrays: Sequence[Array]) -> Failure:
    """The first that happened among failures that are stacked along leading axes."""
    while arrays[0].ndim:
        arrays = _first_rows(arrays)
    return Failure.unpack(sites, arrays)


@dataclasses.dataclass(frozen=True)
class Handler(Effect):
    """The effect of a check, which stands for whatever is to deal with its failure.

    Attributes:
      throw: what to do with a concrete failure outside all programs.
      refusal: why a program that still holds the check cannot be compiled. Without one, the check
        is left out of it.
    """

    name: str
    throw: Callable[[Failure], None] = dataclasses.field(repr=False)
    refusal: str | None = dataclasses.field(default=None, repr=False)


class Check(Primitive):
    """Takes the arrays of a `Failure`. `instrument` turns it into a result of the program."""

    multiple_results = True

    def infer(self, *types: ArrayType, **params: Any) -> list[ArrayType]:
        return []

    def effects(self, *types: ArrayType, sites: tuple[Site, ...], handler: Handler) -> Effects:
        return frozenset([handler])

    def impl(self, *arrays: Array, sites: tuple[Site, ...], handler: Handler) -> list[Array]:
        handler.throw(Failure.unpack(sites, arrays))
        return []

    def expand(self, *arrays: Array, sites: tuple[Site, ...], handler: Handler) -> list[NoReturn]:
        if handler.refusal is not None:
            raise ValueError(handler.refusal)
        return []

    def batch(
        self, axis: Axis, *arrays: Batched, sites: tuple[Site, ...], handler: Handler
    ) -> list[Batched]:
        first_of_stacked(sites, [ops.batched_at(x, 0, axis) for x in arrays]).report(handler)
        return []


check_p = Check("check")
