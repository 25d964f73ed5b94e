"""`jax.jit`."""

from __future__ import annotations

import inspect
import sys
import types
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, Protocol, TypeVar, overload

from _javelin import native

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.placement import block_until_ready, shardings_for
from jax._src.api.stages import Lowered, Traced
from jax._src.base import caches, monitoring, source
from jax._src.base.masks import Mask
from jax._src.compiled.programs import Request
from jax._src.control.call import Inline, jit_p
from jax._src.core.evaluation import evaluate
from jax._src.core.functions import (
    CallShape,
    flatten_call,
    outlives_tracing,
    trace_function,
    traced_functions,
)
from jax._src.core.trace import is_eager
from jax._src.core.values import as_operand, type_described_by
from jax._src.devices import backends
from jax._src.devices.placements import placement_of, placements_of
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.types.meshes import Mesh
from jax._src.types.shardings import WHOLE_IN_MESH_BLOCK, Sharding
from jax._src.xla import compiler

P = ParamSpec("P")
R = TypeVar("R")


class Options(NamedTuple):
    in_shardings: Any = None
    out_shardings: Any = None
    flags: compiler.Flags = ()


_NO_OPTIONS = Options()


class _Decorator(Protocol):
    def __call__(self, fun: Callable[P, R], /) -> PjitFunction[P, R]: ...


@overload
def jit(fun: Callable[P, R], /, **options: Any) -> PjitFunction[P, R]: ...
@overload
def jit(fun: None = None, /, **options: Any) -> _Decorator: ...
def jit(  # type: ignore[misc]
    fun: Callable[..., Any] | None = None,
    /,
    *,
    in_shardings: Any = None,
    out_shardings: Any = None,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Iterable[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    keep_unused: bool = False,
    device: Any = None,
    backend: str | None = None,
    inline: bool | Inline = False,
    compiler_options: dict[str, Any] | None = None,
) -> Any:
    """Compiles a function, so that later calls run as machine code and not as Python.

    The first call traces `fun`: it runs the Python code once, with placeholders that have only a
    shape and a dtype, and compiles the array operations that it sees. A later call with the same
    shapes, dtypes and static values runs that program again. Any other call traces and compiles
    anew. Three things follow:

    - `fun` should be pure. A `print` in it runs only while it is traced, and a global variable
      keeps the value that it had then. `jax.debug.print` prints in every call.
    - Python's `if` and `while` cannot test a traced value. Use `jnp.where`, `jax.lax.cond` or
      `jax.lax.while_loop`, or make the argument static.
    - A shape cannot depend on a traced value, so an argument that decides one must be static.

    On the CPU, a call returns when its results are ready. Where XLA runs the program, as on a GPU,
    it returns as soon as the work has started: see `jax.block_until_ready`.

    Args:
      fun: the function to compile. Its results, and its arguments that are not static, are arrays,
        scalars or pytrees of them. Without it, `jit` returns a decorator.
      in_shardings: where the positional arguments that are not static are put first, as a pytree
        prefix of shardings or `PartitionSpec`s. None leaves an argument where it is.
      out_shardings: where the results go, in the same forms. None leaves it to the compiler.
      static_argnums: the positions of arguments that are Python values, not arrays. They must be
        hashable, and each new value compiles again.
      static_argnames: the same, by name. If only one of the two is given, the other is inferred
        from the signature.
      donate_argnums: the positions of arguments whose memory may be reused for results. Those
        arrays are deleted by the call.
      donate_argnames: the same, by name.
      keep_unused: whether the compiled program takes arguments that it does not use.
      device: a device for all arguments and results. It excludes `backend` and the shardings.
      backend: the name of a platform, whose first device then serves as `device`.
      inline: whether an enclosing trace sees the body in place of a call.
      compiler_options: values for XLA's flags, by name. With any, XLA compiles on the CPU too.

    Returns:
      A function that is called like `fun`. Its methods `trace` and `lower` stop at the stages
      before compilation.

    Examples:
      The Python code runs once for each new shape, and not once for each call:

      >>> @jax.jit
      ... def total(x):
      ...     print("tracing for", x.shape)
      ...     return x.sum()
      >>> total(jnp.ones(3))
      tracing for (3,)
      Array(3., dtype=float32)
      >>> total(jnp.zeros(3))
      Array(0., dtype=float32)
      >>> total(jnp.ones(4))
      tracing for (4,)
      Array(4., dtype=float32)

      Here `count` decides the shape of the result, so it is static:

      >>> @jax.jit(static_argnames="count")
      ... def smallest(x, count):
      ...     return jnp.sort(x)[:count]
      >>> smallest(jnp.array([5, 1, 3]), count=2)
      Array([1, 3], dtype=int32)
    """
    if device is not None or backend is not None:
        has_shardings = in_shardings is not None or out_shardings is not None
        if has_shardings or (device is not None and backend is not None):
            raise ValueError("jit takes only one of `device`, `backend` and shardings.")
        in_shardings = out_shardings = device or backends.local_devices(backend=backend)[0]
    options = Options(in_shardings, out_shardings, compiler.as_flags(compiler_options))

    def decorate(function: Callable[..., Any]) -> PjitFunction:
        arguments.check_callable(function, "jit")
        static = arguments.select(function, "static", static_argnums, static_argnames)
        donated = arguments.select(function, "donate", donate_argnums, donate_argnames)
        if both := {*static.positions, *static.names} & {*donated.positions, *donated.names}:
            raise ValueError(
                f"An argument cannot be both static and donated, but these are: {both}."
            )
        return PjitFunction(
            function, static, donated, keep_unused, inline in (True, Inline.JAX_EARLY), options
        )

    return decorate if fun is None else decorate(fun)


class PjitFunction(native.PlannedFunction, Generic[P, R]):
    """A jitted function. Libraries recognize it by this name.

    The native base class runs a call that it has seen before, with no Python at all.
    """

    if TYPE_CHECKING:

        def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __init__(
        self,
        function: Callable[P, R],
        static: arguments.Selection,
        donated: arguments.Selection,
        keep_unused: bool,
        inline: bool,
        options: Options = _NO_OPTIONS,
        owner: object = None,
    ) -> None:
        """Traces are kept with `owner`, by default the function, for all that have the same."""
        super().__init__(static.positions, static.names, False)
        arguments.wraps(function)(self)
        self._function, self._static, self._donated = function, static, donated
        self._keep_unused, self._inline, self._options = keep_unused, inline, options
        # The cache of traces holds its owner weakly, and a few callables do not allow that.
        owner = function if owner is None else owner
        self._shared_owner = owner if type(owner).__weakrefoffset__ else None
        caches.register(self)

    @source.api_boundary
    def trace(self, /, *args: Any, **kwargs: Any) -> Traced:
        """Traces the function. Anything with a shape and a dtype may stand for an array."""
        leaves, call = self._flatten(args, kwargs, lambda leaf, _: (type_described_by(leaf), leaf))
        return self._trace(call, [aval for aval, _ in leaves], [leaf for _, leaf in leaves])

    @source.api_boundary
    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Traces the function and writes it as StableHLO, ready to be compiled."""
        return self.trace(*args, **kwargs).lower()

    @source.api_boundary
    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        """The shapes and dtypes of the results, without computing them."""
        return self.trace(*args, **kwargs).out_info

    def clear_cache(self) -> None:
        """Forgets what was traced for this function."""
        self.cache_clear()
        traced_functions.forget(self._owner)

    @property
    def __signature__(self) -> inspect.Signature:
        """For callers that do not follow `__wrapped__`, such as `inspect.getfullargspec`."""
        try:
            return inspect.signature(self._function)
        except (TypeError, ValueError) as error:
            raise AttributeError("The jitted function has no signature.") from error

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<PjitFunction of {self._function!r}>"

    def __reduce__(self) -> Any:
        """A decorated function is pickled by name, since it hides the one that it wraps."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return PjitFunction, (
            self._function,
            self._static,
            self._donated,
            self._keep_unused,
            self._inline,
            self._options,
        )

    @source.api_boundary
    def _plan(self, /, *args: Any, **kwargs: Any) -> native.Plan | None:
        if config.current().disable_jit:
            return None
        operands, call = self._flatten(args, kwargs, as_operand)
        return self._trace(call, [x.aval for x in operands], operands).plan()

    @source.api_boundary
    def _bind(self, /, *args: Any, **kwargs: Any) -> Any:
        if config.current().disable_jit:
            return self._function(*args, **kwargs)
        operands, call = self._flatten(args, kwargs, as_operand)
        traced = self._trace(call, [x.aval for x in operands], operands)
        if (
            is_eager()
            and not config.current().has_debug_checks
            and all(map(outlives_tracing, operands))
        ):
            plan = traced.plan()
            if not config.current().profiled:
                return traced.launch(plan, operands)
            with monitoring.timed(monitoring.RUNNING, traced.fun_name):
                return block_until_ready(traced.launch(plan, operands))
        function = traced.function
        if traced.in_shardings:
            operands = list(map(ops.moved, operands, traced.in_shardings))
        if self._inline:
            results = evaluate(function.closed, operands)
        else:
            results = jit_p.bind(
                *function.captured, *operands, jaxpr=function.jaxpr, name=traced.fun_name
            )
        if traced.request.outputs:
            results = list(map(ops.moved, results, traced.request.outputs))
        return function.result_structure.unflatten(results)

    @property
    def _owner(self) -> object:
        return self if self._shared_owner is None else self._shared_owner

    def _flatten(
        self, args: Any, kwargs: dict[str, Any], convert: Any
    ) -> tuple[list[Any], CallShape]:
        static: list[int | str] = [*self._static.positions, *self._static.names]
        return flatten_call(self._function, args, kwargs, static, convert)

    def _trace(self, call: CallShape, avals: list[Any], leaves: list[Any]) -> Traced:
        placements, inputs = list(placements_of(leaves)), self._input_shardings(call)
        for i, sharding in enumerate(inputs):
            if sharding is not None:
                sharding.shard_shape(avals[i].shape)
                avals[i] = avals[i].annotated(sharding, avals[i].manual_axes)
                if isinstance(getattr(sharding, "mesh", None), Mesh | None):
                    placements[i] = placement_of(sharding, True)
        function = trace_function("jit", self._function, call, avals, self._owner)
        outputs: list[Sharding | None] = []
        if self._options.out_shardings is not None:
            outputs = shardings_for(
                "out_shardings", self._options.out_shardings, function.result_structure
            )
        request = Request(
            tuple(placements),
            tuple(outputs),
            self._donated_leaves(call),
            self._keep_unused,
            self._options.flags,
        )
        return Traced(function, source.function_name(self._function), call, request, inputs)

    def _input_shardings(self, call: CallShape) -> tuple[Sharding | None, ...]:
        prefix = self._options.in_shardings
        if prefix is None:
            return ()
        args, kwargs = call.without_statics().children()
        if not isinstance(prefix, tuple | list) and len(args.children()) == 1:
            prefix = (prefix,)
        keywords = [None] * kwargs.num_leaves
        return (*shardings_for("in_shardings", prefix, args), *keywords)

    def _donated_leaves(self, call: CallShape) -> Mask:
        positions, names = self._donated
        if not positions and not names:
            return ()
        args, kwargs = call.dynamic.children()
        count, keywords = len(args.children()), kwargs.node_data()[1]
        flags = [i in positions or i - count in positions for i in range(count)]
        flags += [keyword in names for keyword in keywords]
        pairs = zip(flags, args.children() + kwargs.children(), strict=True)
        return tuple(flag for flag, argument in pairs for _ in range(argument.num_leaves))


def pjit(
    fun: Callable[..., Any], in_shardings: Any = None, out_shardings: Any = ..., **options: Any
) -> Any:
    """`jax.jit`, with shardings that may be positional.

    Inside `with mesh:`, each device gets the whole of a result whose sharding is given as None.
    """
    if out_shardings is not ... and not options.keys() & {"device", "backend"}:
        out_shardings = tree.map(
            lambda x: WHOLE_IN_MESH_BLOCK if x is None else x,
            out_shardings,
            is_leaf=lambda x: x is None,
        )
    out_shardings = None if out_shardings is ... else out_shardings
    return jit(fun, in_shardings=in_shardings, out_shardings=out_shardings, **options)
