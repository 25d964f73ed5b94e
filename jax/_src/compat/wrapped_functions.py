"""`jax.extend.linear_util`: functions with a stack of transformations and their side results."""

from __future__ import annotations

import dataclasses
import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from jax._src.base import caches, source
from jax._src.options import config

Function = Callable[..., Any]

_EMPTY: Any = object()


class StoreException(Exception):  # noqa: N818
    """A side result was read before it was stored, or stored twice."""


class Store:
    """Room for the side result of one call."""

    def __init__(self, may_repeat: bool = False) -> None:
        self._value, self._may_repeat = _EMPTY, may_repeat

    def store(self, val: Any) -> None:
        if self and not (self._may_repeat and self._value == val):
            raise StoreException("Store occupied")
        self._value = val

    def reset(self) -> None:
        self._value = _EMPTY

    @property
    def val(self) -> Any:
        if not self:
            raise StoreException("Store empty")
        return self._value

    def __bool__(self) -> bool:
        return self._value is not _EMPTY


@dataclasses.dataclass(frozen=True)
class WrappedFun:
    """The function `f`, and `f_transformed`, which is what `transforms` have made of it."""

    f: Function
    f_transformed: Function = dataclasses.field(compare=False)
    transforms: tuple[Hashable, ...] = ()
    stores: tuple[Store, ...] = dataclasses.field(default=(), compare=False)
    params: tuple[tuple[str, Any], ...] = ()
    in_type: Any = None
    debug_info: Any = dataclasses.field(default=None, compare=False)

    @property
    def __name__(self) -> str:
        return source.function_name(self.f)

    def wrap(
        self, gen: Function, gen_static_args: tuple[Any, ...], out_store: Store | None
    ) -> WrappedFun:
        """Adds a transformation `gen(function, [store,] *gen_static_args, *args)`."""
        stores = () if out_store is None else (out_store,)
        return dataclasses.replace(
            self,
            f_transformed=functools.partial(gen, self.f_transformed, *stores, *gen_static_args),
            transforms=((gen, gen_static_args), *self.transforms),
            stores=stores + self.stores,
        )

    def call_wrapped(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.f_transformed(*args, **kwargs)


def wrap_init(
    f: Function, params: dict[str, Any] | None = None, *, debug_info: Any = None
) -> WrappedFun:
    """Wraps `f`, which gets `params` as keyword arguments."""
    params = params or {}
    bound = functools.partial(f, **params)
    return WrappedFun(f, bound, params=tuple(sorted(params.items())), debug_info=debug_info)


def _curried(function: Function) -> Function:
    """`function(gen, fun, ...)` as a decorator of `gen`, which then takes the other arguments."""

    @functools.wraps(function)
    def decorator(gen: Function, /, *args: Any, **kwargs: Any) -> Any:
        return functools.wraps(gen)(functools.partial(function, gen, *args, **kwargs))

    return decorator


@_curried
def transformation2(gen: Function, fun: WrappedFun, *gen_static_args: Any) -> WrappedFun:
    """Makes a transformation of wrapped functions from `gen(function, *static, *args)`."""
    return fun.wrap(gen, gen_static_args, None)


@_curried
def transformation_with_aux2(
    gen: Function,
    fun: WrappedFun,
    *gen_static_args: Any,
    use_eq_store: bool = False,
    unk_names: bool = False,
) -> tuple[WrappedFun, Callable[[], Any]]:
    """The same from `gen(function, store, ...)`. It also returns a thunk that reads the store."""
    store = Store(use_eq_store)
    return fun.wrap(gen, gen_static_args, store), lambda: store.val


def _drive(function: Function, gen: Function, /, *args: Any, **kwargs: Any) -> Any:
    generator = gen(*args, **kwargs)
    try:
        args, kwargs = next(generator)
        return generator.send(function(*args, **kwargs))
    finally:
        generator.close()


def _drive_with_aux(function: Function, store: Store, /, *args: Any, **kwargs: Any) -> Any:
    result, aux = _drive(function, *args, **kwargs)
    store.store(aux)
    return result


@_curried
def transformation(gen: Function, fun: WrappedFun, *gen_static_args: Any) -> WrappedFun:
    """From a generator, which yields `(args, kwargs)`, is sent the result, and yields its own."""
    return transformation2(_drive)(fun, gen, *gen_static_args)


@_curried
def transformation_with_aux(gen: Function, fun: WrappedFun, *gen_static_args: Any) -> Any:
    """Likewise, where the generator last yields a pair of its result and a side result."""
    return transformation_with_aux2(_drive_with_aux)(fun, gen, *gen_static_args)


def merge_linear_aux(aux1: Callable[[], Any], aux2: Callable[[], Any]) -> tuple[bool, Any]:
    """Of two side results exactly one is stored. Gives whether it is the first, and its value."""
    found = []
    for is_first, aux in [(True, aux1), (False, aux2)]:
        try:
            found.append((is_first, aux()))
        except StoreException:
            continue
    if len(found) != 1:
        raise StoreException("both stores occupied" if found else "neither store occupied")
    return found[0]


def cache(call: Function, *, explain: Any = None) -> Function:
    """Memoizes `call(wrapped_function, *args)`, with the side results that it causes."""
    tables: weakref.WeakKeyDictionary[Function, dict[Any, Any]] = weakref.WeakKeyDictionary()

    @functools.wraps(call)
    def memoized(fun: WrappedFun, *args: Hashable) -> Any:
        table = tables.setdefault(fun.f, {})
        key = (fun.transforms, fun.params, fun.in_type, args, config.current().cache_key)
        if key not in table:
            table[key] = call(fun, *args), fun.stores
        result, stores = table[key]
        for store, filled in zip(fun.stores, stores, strict=True):
            if filled and not store:
                store.store(filled.val)
        return result

    vars(memoized)["cache_clear"] = tables.clear
    caches.register(memoized)  # type: ignore[arg-type]
    return memoized
