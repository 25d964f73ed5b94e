"""Which types are pytree nodes, and the keys that name their children."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from _javelin import native

C = TypeVar("C", bound=type)
Flatten = Callable[[Any], tuple[Iterable[Any], Any]]
Unflatten = Callable[[Any, Any], Any]

_BUILT_IN = (tuple, list, dict, type(None))


@dataclasses.dataclass(frozen=True)
class SequenceKey:
    """The position of a child in a list or tuple."""

    idx: int

    def __str__(self) -> str:
        return f"[{self.idx}]"


@dataclasses.dataclass(frozen=True)
class DictKey:
    """The key of a child in a dict."""

    key: Hashable

    def __str__(self) -> str:
        return f"[{self.key!r}]"


@dataclasses.dataclass(frozen=True)
class GetAttrKey:
    """The attribute that holds a child."""

    name: str

    def __str__(self) -> str:
        return f".{self.name}"


@dataclasses.dataclass(frozen=True)
class FlattenedIndexKey:
    """The position of a child in a node that was registered without keys."""

    key: int

    def __str__(self) -> str:
        return f"[<flat index {self.key}>]"


class Registration(NamedTuple):
    """Native code reads the first two fields by position."""

    flatten: Flatten
    unflatten: Unflatten
    flatten_with_keys: Flatten | None


def register_pytree_node(
    nodetype: type,
    flatten_func: Flatten,
    unflatten_func: Unflatten,
    flatten_with_keys_func: Flatten | None = None,
) -> None:
    """Makes instances of a class containers that `jit`, `grad` and `jax.tree` look inside.

    Transformations rebuild an instance with other children, which may be tracers or any other
    object. So `unflatten_func` should not check or convert them. For a dataclass,
    `register_dataclass` is shorter.

    Args:
      nodetype: the class. Its subclasses are not affected.
      flatten_func: takes an instance, and returns a pair of its children and any other, static,
        data. That data should be hashable, and `jit` compiles again when it changes.
      unflatten_func: takes that data and the children, and returns an instance.
      flatten_with_keys_func: like `flatten_func`, but each child is a pair (key, child).

    Examples:
      >>> class Length:
      ...     def __init__(self, value, unit):
      ...         self.value, self.unit = value, unit
      >>> jax.tree_util.register_pytree_node(
      ...     Length, lambda x: ([x.value], x.unit), lambda unit, children: Length(*children, unit)
      ... )
      >>> gradient = jax.grad(lambda x: x.value**2)(Length(3.0, "m"))
      >>> print(gradient.value, gradient.unit)
      6.0 m
    """
    if nodetype in native.pytree_registry or nodetype in _BUILT_IN:
        raise ValueError(f"Duplicate custom PyTreeDef type registration for {nodetype}.")
    native.pytree_registry[nodetype] = Registration(
        flatten_func, unflatten_func, flatten_with_keys_func
    )


def register_pytree_node_class(cls: C) -> C:
    """Registers a class as a pytree node through two of its methods. Use it as a decorator.

    Args:
      cls: a class whose method `tree_flatten()` returns `(children, static_data)`, and whose class
        method `tree_unflatten(static_data, children)` returns an instance.

    Returns:
      `cls` itself.

    Examples:
      >>> @jax.tree_util.register_pytree_node_class
      ... class Interval:
      ...     def __init__(self, low, high):
      ...         self.low, self.high = low, high
      ...     def tree_flatten(self):
      ...         return (self.low, self.high), None
      ...     @classmethod
      ...     def tree_unflatten(cls, static_data, children):
      ...         return cls(*children)
      >>> jax.tree.map(lambda x: 10 * x, Interval(1, 2)).high
      20
    """
    methods: Any = cls
    register_pytree_node(cls, lambda node: node.tree_flatten(), methods.tree_unflatten)
    return cls


def register_pytree_with_keys(
    nodetype: type,
    flatten_with_keys: Flatten,
    unflatten_func: Unflatten,
    flatten_func: Flatten | None = None,
) -> None:
    """Registers a class like `register_pytree_node`, with a key for each child to appear in paths.

    Args:
      nodetype: the class.
      flatten_with_keys: takes an instance, and returns a list of pairs `(key, child)`, and its
        static data.
      unflatten_func: takes that data and the children, and returns an instance.
      flatten_func: a faster function that gives the same children without keys.

    Examples:
      >>> class Box:
      ...     def __init__(self, content):
      ...         self.content = content
      >>> key = jax.tree_util.GetAttrKey("content")
      >>> jax.tree_util.register_pytree_with_keys(
      ...     Box, lambda box: ([(key, box.content)], None), lambda _, children: Box(*children)
      ... )
      >>> [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path([Box(1)])]
      ['[0].content']
    """

    def flatten(node: Any) -> tuple[list[Any], Any]:
        pairs, data = flatten_with_keys(node)
        return [child for _, child in pairs], data

    register_pytree_node(nodetype, flatten_func or flatten, unflatten_func, flatten_with_keys)


def register_pytree_with_keys_class(cls: C) -> C:
    """Registers a class that has `tree_flatten_with_keys` and the class method `tree_unflatten`."""
    methods: Any = cls
    flatten = getattr(cls, "tree_flatten", None)
    register_pytree_with_keys(cls, methods.tree_flatten_with_keys, methods.tree_unflatten, flatten)
    return cls


def register_static(cls: C) -> C:
    """Makes instances of a class pytrees with no leaves, so that `jit` always takes them as static.

    Args:
      cls: a class whose instances can be hashed and compared. Each new value compiles again.

    Returns:
      `cls` itself.

    Examples:
      >>> @jax.tree_util.register_static
      ... class Mode(str):
      ...     pass
      >>> step = jax.jit(lambda x, mode: x + 1 if mode == "up" else x - 1)
      >>> print(step(10, Mode("up")), step(10, Mode("down")))
      11 9
    """
    register_pytree_node(cls, lambda node: ((), node), lambda node, _: node)
    return cls


def register_dataclass(
    nodetype: C,
    data_fields: Sequence[str] | None = None,
    meta_fields: Sequence[str] | None = None,
    drop_fields: Sequence[str] = (),
) -> C:
    """Registers a dataclass as a pytree node. It can be used as a decorator.

    Args:
      nodetype: the class.
      data_fields: the names of the fields that are children. Give both lists, or neither.
      meta_fields: the names of the static fields, whose values should be hashable. By default,
        those that are declared with `jax.tree.static()` or `metadata={"static": True}`. All others
        are then children.
      drop_fields: the names of fields that are neither, and are not passed on when an instance is
        rebuilt.

    Returns:
      `nodetype` itself.

    Examples:
      >>> import dataclasses
      >>> @jax.tree_util.register_dataclass
      ... @dataclasses.dataclass
      ... class Layer:
      ...     weight: jax.Array
      ...     name: str = jax.tree.static()
      >>> jax.jit(lambda layer: Layer(2 * layer.weight, layer.name))(Layer(jnp.ones(2), "first"))
      Layer(weight=Array([2., 2.], dtype=float32), name='first')
    """
    if (data_fields is None) != (meta_fields is None):
        raise TypeError("register_dataclass: give both data_fields and meta_fields, or neither.")
    if dataclasses.is_dataclass(nodetype):
        fields = [f for f in dataclasses.fields(nodetype) if f.init and f.name not in drop_fields]
        if data_fields is None or meta_fields is None:
            others = dataclasses.fields(nodetype)
            if lost := [f.name for f in others if not f.init and f.name not in drop_fields]:
                raise ValueError(
                    f"register_dataclass: {lost} of {nodetype.__name__} have init=False, so a "
                    "rebuilt instance would lose their values. List them in drop_fields."
                )
            meta_fields = [field.name for field in fields if field.metadata.get("static")]
            data_fields = [field.name for field in fields if field.name not in meta_fields]
        elif sorted([*data_fields, *meta_fields]) != sorted(field.name for field in fields):
            raise ValueError(
                f"register_dataclass: data_fields and meta_fields must list each field of "
                f"{nodetype.__name__} once: {[field.name for field in fields]}."
            )
    elif data_fields is None or meta_fields is None:
        raise TypeError(f"register_dataclass: {nodetype} is no dataclass, so name its fields.")
    dynamic, static = tuple(data_fields), tuple(meta_fields)

    def flatten(node: Any) -> tuple[list[Any], tuple[Any, ...]]:
        return [getattr(node, name) for name in dynamic], tuple(getattr(node, n) for n in static)

    def unflatten(data: tuple[Any, ...], children: Sequence[Any]) -> Any:
        return nodetype(**dict(zip(static + dynamic, (*data, *children), strict=True)))

    register_pytree_node(
        nodetype, flatten, unflatten, _keyed(flatten, _attribute_key, lambda _: dynamic)
    )
    return nodetype


def is_tree_node(typ: type) -> bool:
    """Whether instances of the type are pytree nodes."""
    is_named_tuple = isinstance(typ, type) and issubclass(typ, tuple) and hasattr(typ, "_fields")
    return typ in _BUILT_IN or typ in native.pytree_registry or is_named_tuple


def child_keys(node: Any) -> list[Any]:
    """The keys of a pytree node's children, in the order of flattening."""
    if registration := native.pytree_registry.get(type(node)):
        if registration.flatten_with_keys:
            return [key for key, _ in registration.flatten_with_keys(node)[0]]
        return [FlattenedIndexKey(i) for i, _ in enumerate(registration.flatten(node)[0])]
    if type(node) is dict:
        return list(map(dict_key, sorted(node)))
    if hasattr(node, "_fields"):
        return list(map(_attribute_key, node._fields))
    return list(map(position_key, range(len(node or ()))))


def dict_key(key: Hashable) -> DictKey:
    # Other keys can be equal without being the same, as 1 and True are.
    return _name_key(key) if type(key) is str else DictKey(key)


# Keys are immutable, and finding one again is much quicker than making it.
_name_key, _attribute_key, position_key = map(
    functools.lru_cache(4096), (DictKey, GetAttrKey, SequenceKey)
)


def _keyed(
    flatten: Flatten, key_type: Callable[[Any], Any], names: Callable[[Any], Iterable[Any]]
) -> Flatten:
    def flatten_with_keys(node: Any) -> tuple[list[Any], Any]:
        children, data = flatten(node)
        return list(zip(map(key_type, names(node)), children, strict=True)), data

    return flatten_with_keys


class Partial(functools.partial[Any]):
    """A `functools.partial` that is a pytree, so that it can be an argument or a result of `jit`.

    Call it as `Partial(func, *args, **keywords)`. The bound arguments are its children, and the
    function is static.

    Examples:
      >>> apply = jax.jit(lambda f, x: f(x))
      >>> print(apply(jax.tree_util.Partial(jnp.multiply, 3), 5))
      15
    """

    def __new__(cls, func: Callable[..., Any], /, *args: Any, **keywords: Any) -> Partial:
        # functools would merge nested partials, and turn the inner one's arguments into leaves.
        if isinstance(func, functools.partial):
            func = _Opaque(func)
        return super().__new__(cls, func, *args, **keywords)

    @property
    def func(self) -> Callable[..., Any]:
        """The function, as it was given."""
        held = super().func
        return held.function if isinstance(held, _Opaque) else held


@dataclasses.dataclass(frozen=True)
class _Opaque:
    function: functools.partial[Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def _flatten_ordered(node: Any) -> tuple[list[Any], tuple[Any, ...]]:
    return list(node.values()), tuple(node)


def _flatten_default(node: Any) -> tuple[list[Any], tuple[Any, ...]]:
    keys = tuple(sorted(node))
    return [node[key] for key in keys], (node.default_factory, keys)


register_pytree_node(
    Partial,
    lambda node: ((node.args, node.keywords), node.func),
    lambda func, children: Partial(func, *children[0], **children[1]),
)
register_pytree_node(
    collections.OrderedDict,
    _flatten_ordered,
    lambda keys, children: collections.OrderedDict(zip(keys, children, strict=True)),
    _keyed(_flatten_ordered, DictKey, list),
)
register_pytree_node(
    collections.defaultdict,
    _flatten_default,
    lambda data, children: collections.defaultdict(data[0], zip(data[1], children, strict=True)),
    _keyed(_flatten_default, DictKey, sorted),
)
