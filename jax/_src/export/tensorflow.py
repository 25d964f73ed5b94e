"""Functions as operations of TensorFlow, which runs their portable StableHLO."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jax._src.api.differentiation import vjp
from jax._src.api.jit import jit
from jax._src.base import masks
from jax._src.export.exported import DisabledSafetyCheck, Exported
from jax._src.export.exporting import export
from jax._src.export.expressions import evaluate
from jax._src.export.symbolic import SymbolicScope, symbolic_shape
from jax._src.pytrees import tree
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType, ShapeDtypeStruct
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.shapes import Shape

# The first version of XlaCallModule that refines only the modules that ask for it.
_CALL_VERSION = 8


def _tensorflow() -> Any:
    try:
        return importlib.import_module("tensorflow")
    except ImportError as error:
        raise ImportError("jax2tf needs TensorFlow: `pip install tensorflow`.") from error


def convert(
    fun_jax: Callable[..., Any],
    *,
    polymorphic_shapes: Any = None,
    polymorphic_constraints: Sequence[str] = (),
    with_gradient: bool = True,
    native_serialization_platforms: Sequence[str] | None = None,
    native_serialization_disabled_checks: Sequence[DisabledSafetyCheck] = (),
) -> Callable[..., Any]:
    """A function of TensorFlow's tensors and variables that computes `fun_jax`.

    It can be used in a `tf.function` and saved in a SavedModel, which then needs only TensorFlow.

    Args:
      fun_jax: a function that `jax.jit` can compile.
      polymorphic_shapes: a text such as "b, ..." that `jax.export.symbolic_shape` reads, for all
        positional arguments, or a sequence with a pytree prefix of such for each. None is a static
        shape. Each extent that a `tf.function` leaves open needs a variable.
      polymorphic_constraints: comparisons that the variables satisfy. Each call checks them.
      with_gradient: whether TensorFlow can differentiate it. If not, trying to is an error.
      native_serialization_platforms: decides which branch `lax.platform_dependent` takes.
      native_serialization_disabled_checks: have no effect. The result runs on any platform.
    """
    tf, jitted, scope = _tensorflow(), jit(fun_jax), SymbolicScope(polymorphic_constraints)
    if isinstance(polymorphic_shapes, list):
        polymorphic_shapes = tuple(polymorphic_shapes)

    @functools.lru_cache(64)
    def exported_for(structure: tree.PyTreeDef, specs: tuple[ShapeDtypeStruct, ...]) -> Exported:
        args, kwargs = structure.unflatten(specs)
        return _exporter(jitted, native_serialization_platforms)(*args, **kwargs)

    def converted(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = tree.flatten(tree.map(_unwrapped, (args, kwargs)))
        tensors = list(map(_as_tensor, leaves))
        positional = structure.children()[0]
        try:
            texts = tree.broadcast_prefix(polymorphic_shapes, positional)
        except ValueError as error:
            raise ValueError(
                f"polymorphic_shapes must have an entry for each positional argument. {error}"
            ) from None
        texts += [None] * (len(leaves) - len(texts))
        specs = tuple(
            ShapeDtypeStruct(
                _shape(x, text, scope), x.dtype.as_numpy_dtype, weak_type=type(leaf) in (int, float)
            )
            for x, leaf, text in zip(tensors, leaves, texts, strict=True)
        )
        exported = exported_for(structure, specs)
        if with_gradient:
            return exported.out_tree.unflatten(_call_with_gradient(exported, tensors))
        message = "The function was converted with `with_gradient=False`."
        return exported.out_tree.unflatten(
            tf.raw_ops.PreventGradient(input=x, message=message) for x in _call(exported, tensors)
        )

    return converted


def _exporter(jitted: Any, platforms: Sequence[str] | None) -> Callable[..., Exported]:
    return export(jitted, platforms=platforms, disabled_checks=[DisabledSafetyCheck.platform()])


def _shape(x: Any, text: str | None, scope: SymbolicScope) -> Shape:
    if x.shape.rank is None or (text is None and not x.shape.is_fully_defined()):
        raise ValueError(
            f"jax2tf.convert got a tensor of shape {x.shape}. Its rank must be known, and each "
            "unknown extent needs a variable in `polymorphic_shapes`, as in 'b, ...'."
        )
    return symbolic_shape(text, scope=scope, like=x.shape.as_list())


def _unwrapped(leaf: Any) -> Any:
    """A `tf.Module` holds its lists and dicts in wrappers, which are no pytree nodes."""
    if isinstance(leaf, Mapping | list | tuple):
        plain = getattr(leaf, "__wrapped__", None) or (
            dict(leaf) if isinstance(leaf, Mapping) else list(leaf)
        )
        return tree.map(_unwrapped, plain)
    return leaf


def _as_tensor(leaf: Any) -> Any:
    tf = _tensorflow()
    x = tf.convert_to_tensor(leaf if tf.is_tensor(leaf) else np.asarray(leaf))
    return tf.cast(x, dtypes.canonicalize_dtype(x.dtype.as_numpy_dtype))


def _call(exported: Exported, tensors: Sequence[Any]) -> list[Any]:
    if exported.takes_platform_index:
        raise NotImplementedError(
            f"{exported.fun_name} differs between the platforms {exported.platforms}. Convert it "
            "for each."
        )
    xla = importlib.import_module("tensorflow.compiler.tf2xla.python.xla")
    return list(
        xla.call_module(
            tensors,
            version=_CALL_VERSION,
            module=exported.mlir_module(),
            Tout=[_tensorflow().as_dtype(aval.physical().dtype) for aval in exported.out_avals],
            Sout=_result_shapes(exported, tensors),
            platforms=["CPU"],  # It must name one, and is the same on all.
            disabled_checks=[xla.call_module_disable_check_platform()],
        )
    )


def _result_shapes(exported: Exported, tensors: Sequence[Any]) -> list[list[int | None]]:
    """If TensorFlow knows the arguments' shapes, they are checked now, and decide the results'."""
    shapes = [aval.physical().shape for aval in exported.out_avals]
    if not all(x.shape.is_fully_defined() for x in tensors):
        return [[None if is_symbolic_dim(x) else x for x in shape] for shape in shapes]
    given = [a.update(x.shape.as_list()) for a, x in zip(exported.in_avals, tensors, strict=True)]
    sizes = exported.find_sizes(given)
    return [[evaluate(str(x), sizes.__getitem__) for x in shape] for shape in shapes]


def _call_with_gradient(exported: Exported, tensors: Sequence[Any]) -> list[Any]:
    inputs, outputs = _floats(exported.in_avals), _floats(exported.out_avals)

    @_tensorflow().custom_gradient
    def call(*operands: Any) -> Any:
        def gradient(*cotangents: Any) -> list[Any]:
            given = [*operands, *map(_as_tensor, masks.where(outputs, cotangents))]
            terms = _call_with_gradient(_gradient_of(exported), given)
            for term, x in zip(terms, masks.where(inputs, operands), strict=True):
                term.set_shape(x.shape)
            return masks.spread(inputs, terms)

        return _call(exported, operands), gradient

    return call(*tensors)


def _floats(types: Sequence[ArrayType]) -> list[bool]:
    return [dtypes.is_inexact(aval.dtype) for aval in types]


@functools.lru_cache(64)
def _gradient_of(exported: Exported) -> Exported:
    """Like `exported.vjp()`, with cotangents of floats alone, since TensorFlow has no float0."""
    inputs, outputs = _floats(exported.in_avals), _floats(exported.out_avals)

    def pull(operands: list[Any], cotangents: list[Any]) -> Any:
        def of_floats(*floats: Any) -> list[Any]:
            leaves = masks.merge(inputs, floats, masks.where_not(inputs, operands))
            args, kwargs = exported.in_tree.unflatten(leaves)
            return masks.where(outputs, tree.leaves(exported.call(*args, **kwargs)))

        return vjp(of_floats, *masks.where(inputs, operands))[1](cotangents)

    types = list(exported.in_avals), masks.where(outputs, exported.out_avals)
    return _exporter(jit(pull), exported.platforms)(*tree.map(ShapeDtypeStruct.like, types))
