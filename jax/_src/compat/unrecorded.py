"""Primitives of JAX's that stand in none of our jaxprs. Binding one binds others in its place."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api.differentiation import jvp, vjp
from jax._src.api.placement import device_put
from jax._src.api.vmap import vmap
from jax._src.control import combining
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Primitive
from jax._src.core.staging import stage
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, as_array, snapshot_of
from jax._src.linalg import cholesky
from jax._src.ops import block_products, fused, sorting, threefry_philox, tokens
from jax._src.parallel import ragged
from jax._src.random import keys
from jax._src.types import dtypes

Function = Callable[..., Any]

PRIMITIVES: dict[str, Primitive] = {}


def _defines(name: str, multiple_results: bool = False) -> Callable[[Function], Function]:
    def define(function: Function) -> Function:
        primitive = PRIMITIVES[name] = Primitive(name)

        def bind(*operands: Any, **params: Any) -> Any:
            return function(*map(as_array, operands), **params)

        def infer(*types: Any, **params: Any) -> Any:
            found = stage(lambda *xs: primitive.results(function(*xs, **params)), types).out_avals
            return found if multiple_results else found[0]

        vars(primitive).update(
            multiple_results=multiple_results, bind=bind, impl=bind, expand=function, infer=infer
        )
        return function

    return define


_defines("add_any")(ops.add)
_defines("after_all")(tokens.after_all)
_defines("cholesky_update")(cholesky.cholesky_update)
_defines("create_token")(tokens.create_token)
_defines("empty")(ops.empty)
_defines("ragged_all_to_all")(ragged.ragged_all_to_all)
_defines("ragged_dot_general")(block_products.ragged_dot_general)
_defines("random_clone")(keys.clone)
_defines("random_unwrap")(keys.key_data)
_defines("random_wrap")(keys.wrap_key_data)
_defines("symmetric_product")(cholesky.symmetric_product)


@_defines("copy")
def _copy(x: Any) -> Array:
    return x if isinstance(x, Tracer) else snapshot_of(x)


@_defines("device_put", multiple_results=True)
def _device_put(*operands: Array, devices: Any, **_hints: Any) -> list[Array]:
    return [device_put(x, device) for x, device in zip(operands, devices, strict=True)]


@_defines("polynomial")
def _polynomial(x: Array, *coefficients: Array, **_hints: Any) -> Array:
    return fused.polynomial(x, coefficients)


def _rank(x: Array) -> Array:
    """Integers in the total order of floats, which has -NaN first and -0 before 0."""
    if dtypes.kind(x.dtype) != "f":
        return x
    wide = ops.convert(x, dtypes.working(x.dtype))
    integer = np.dtype(f"i{wide.dtype.itemsize}")
    bits = ops.bitcast_convert_type(wide, integer)
    return ops.select(bits < 0, bits ^ dtypes.highest(integer), bits)


def _in_total_order(compare: Function, x: Array, y: Array) -> Array:
    return compare(_rank(x), _rank(y))


for _name in ("eq", "le", "lt"):
    _defines(f"{_name}_to")(functools.partial(_in_total_order, getattr(operator, _name)))


@_defines("approx_top_k", multiple_results=True)
def _approx_top_k(x: Array, *, is_max_k: bool, **params: Any) -> list[Array]:
    return (sorting.approx_max_k if is_max_k else sorting.approx_min_k)(x, **params)


@_defines("reduce_window", multiple_results=True)
def _reduce_window(*operands: Array, jaxpr: Jaxpr, consts: Any = (), **window: Any) -> list[Array]:
    closed, count = jaxpr.replace(consts=consts) if consts else jaxpr, len(operands) // 2
    arrays, starts = list(operands[:count]), list(operands[count:])
    return combining.reduce_window(arrays, starts, lambda a, b: evaluate(closed, a + b), **window)


def _pooling(select_prim: Primitive, **window: Any) -> Function:
    if select_prim.name not in ("ge", "le"):
        raise ValueError(f"select_prim must be lax.ge_p or lax.le_p, got {select_prim}.")
    start, combine = (-np.inf, ops.max) if select_prim.name == "ge" else (np.inf, ops.min)
    return lambda x: combining.reduce_window(x, ops.constant(x, start), combine, **window)


@_defines("select_and_gather_add")
def _select_and_gather_add(tangent: Array, x: Array, **params: Any) -> Array:
    return jvp(_pooling(**params), (x,), (tangent,))[1]


@_defines("select_and_scatter_add")
def _select_and_scatter_add(source: Array, x: Array, **params: Any) -> Array:
    return vjp(_pooling(**params), x)[1](source)[0]


def _mapped(function: Function, rank: int) -> Function:
    return vmap(_mapped(function, rank - 1)) if rank else function


@_defines("random_seed")
def _random_seed(seeds: Array, *, impl: Any) -> Array:
    return _mapped(functools.partial(keys.key, impl=impl), seeds.ndim)(seeds)


@_defines("random_split")
def _random_split(key: Array, *, shape: Any, out_sharding: Any = None) -> Array:
    return ops.placed(_mapped(lambda one: keys.split(one, shape), key.ndim)(key), out_sharding)


@_defines("random_fold_in")
def _random_fold_in(key: Array, data: Array) -> Array:
    shape = np.broadcast_shapes(key.shape, data.shape)
    return _mapped(keys.fold_in, len(shape))(*(ops.broadcast_to(x, shape) for x in (key, data)))


@_defines("random_bits", multiple_results=True)
def _random_bits(
    key: Array, *, bit_width: int, shape: Any, num_streams: int = 1, out_sharding: Any = None
) -> list[Array]:
    def draw(one: Array) -> list[Array]:
        return keys.random_streams(one, tuple(shape), np.dtype(f"uint{bit_width}"), num_streams)

    return [ops.placed(x, out_sharding) for x in _mapped(draw, key.ndim)(key)]


@_defines("threefry2x32", multiple_results=True)
def _threefry2x32(*words: Array) -> list[Array]:
    shape = np.broadcast_shapes(*(x.shape for x in words))
    whole = [ops.broadcast_to(x, shape) for x in words]
    return threefry_philox.threefry(whole[:2], whole[2:])
