"""`jax.interpreters.mlir`, without MLIR. A rule is traced, so its values are tracers."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jax._src.api.callbacks import io_callback, pure_callback
from jax._src.api.ffi import ffi_call
from jax._src.base.platforms import GPUS
from jax._src.compat.rules import Rule
from jax._src.control.platforms import platform_dependent
from jax._src.core.primitive import REGISTRY, Primitive, Site
from jax._src.core.values import Array, as_array
from jax._src.types.array_type import ShapeDtypeStruct


@dataclasses.dataclass(frozen=True)
class ModuleContext:
    platforms: Sequence[str] = ("cpu",)

    def add_keepalive(self, keepalive: Any) -> None:
        """Does nothing, since a program holds its callbacks by itself."""


@dataclasses.dataclass(frozen=True)
class LoweringRuleContext:
    """The first argument of a lowering rule."""

    primitive: Primitive
    avals_in: Sequence[Any]
    avals_out: Sequence[Any]
    module_context: ModuleContext = dataclasses.field(default_factory=ModuleContext)

    replace = dataclasses.replace


def lower_fun(fun: Rule, multiple_results: bool = True) -> Rule:
    """A lowering rule that traces `fun(*operands, **params)` in the primitive's place."""

    def rule(ctx: LoweringRuleContext, /, *operands: Any, **params: Any) -> Sequence[Any]:
        result = fun(*operands, **params)
        return result if multiple_results else [result]

    return rule


def emit_python_callback(
    ctx: LoweringRuleContext,
    callback: Rule,
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[Any],
    result_avals: Sequence[Any],
    *,
    has_side_effect: bool,
    **_placement: Any,
) -> tuple[Sequence[Array], Any, None]:
    """Calls `callback` on NumPy arrays when the program runs. Gives its results, and `token`."""
    types = tuple(ShapeDtypeStruct(aval.shape, aval.dtype) for aval in result_avals)
    call: Any = io_callback if has_side_effect else pure_callback
    return call(lambda *xs: tuple(callback(*map(np.asarray, xs))), types, *operands), token, None


def ffi_lowering(
    call_target_name: str,
    *,
    operand_layouts: Sequence[Any] | None = None,
    result_layouts: Sequence[Any] | None = None,
    backend_config: Mapping[str, Any] | str | None = None,
    skip_ffi_layout_processing: bool = False,
    has_side_effect: bool = False,
    operand_output_aliases: Mapping[int, int] | None = None,
    api_version: int = 4,
) -> Rule:
    """A lowering rule that calls a registered handler, with the primitive's parameters as
    attributes.

    Args:
      call_target_name: the name that `register_ffi_target` gave the handler.
      operand_layouts, result_layouts: for each array, None, a `Layout`, or its axes from the minor
        to the major. That is the reverse of what `ffi_call` takes.
      backend_config: more attributes.
      skip_ffi_layout_processing: whether to ignore the layouts.
      has_side_effect: whether the call stays when its results are not used.
      operand_output_aliases: maps an operand's position to that of the result in the same memory.
      api_version: must be 4, the typed interface.
    """
    if skip_ffi_layout_processing:
        operand_layouts = result_layouts = None
    is_legacy = isinstance(backend_config, str)
    attributes = {} if isinstance(backend_config, str) else dict(backend_config or {})

    def rule(ctx: LoweringRuleContext, /, *operands: Any, **params: Any) -> Sequence[Array]:
        call = ffi_call(
            call_target_name,
            list(ctx.avals_out),
            has_side_effect=has_side_effect,
            input_layouts=_major_first(operand_layouts),
            output_layouts=_major_first(result_layouts),
            input_output_aliases=operand_output_aliases,
            custom_call_api_version=api_version,
            legacy_backend_config=str(backend_config) if is_legacy else None,
        )
        return call(*operands, **attributes | params)

    return rule


def _major_first(layouts: Sequence[Any] | None) -> list[Any] | None:
    if layouts is None:
        return None
    return [x if x is None or hasattr(x, "major_to_minor") else tuple(x)[::-1] for x in layouts]


def register_lowering(
    prim: Primitive, rule: Rule, platform: str | None = None, **_hints: Any
) -> Rule:
    """Lets `prim` be compiled, for one platform or by default.

    `rule(ctx, *operands, **params)` must get its results from `lower_fun`, `ffi_lowering` or
    `emit_python_callback`. One that builds MLIR objects fails when it runs.
    """
    rules = vars(prim).setdefault("_lowerings", {})
    for name in GPUS if platform == "gpu" else [platform or "default"]:
        rules[name] = rule
    lowerings = _Lowerings(prim, dict(rules))
    prim.expand = lowerings.for_any_platform
    if REGISTRY.get(prim.name) is not prim:
        vars(prim)["decomposition"] = lowerings.for_site
    return rule


class _Lowerings:
    """A primitive's rules by platform. Where the platform is known, only its rule runs."""

    def __init__(self, primitive: Primitive, rules: dict[str, Rule]) -> None:
        self._primitive, self._rules = primitive, rules
        # Traces are remembered by the function, so it has to be the same one each time.
        self._on = functools.cache(lambda platform: functools.partial(self._run, platform))

    def for_site(self, site: Site, /, *_: Any, **params: Any) -> Rule | None:
        has_rule = site.platform in self._rules or "default" in self._rules
        return self._on(site.platform) if has_rule and site.platform != "portable" else None

    def for_any_platform(self, /, *operands: Any, **params: Any) -> Any:
        runs = {
            name: functools.partial(self._on(name), *operands, **params) for name in self._rules
        }
        return runs["default"]() if runs.keys() == {"default"} else platform_dependent(**runs)

    def _run(self, platform: str, /, *operands: Any, **params: Any) -> Any:
        primitive, types = self._primitive, [x.aval for x in operands]
        expected = list(primitive.results(primitive.infer(*types, **params)))
        module = ModuleContext() if platform == "default" else ModuleContext((platform,))
        context = LoweringRuleContext(primitive, types, expected, module)
        rule = self._rules.get(platform) or self._rules["default"]
        results = [as_array(x, "A result of lowering") for x in rule(context, *operands, **params)]
        given = [x.aval for x in results]
        if len(given) != len(expected) or not all(map(lambda a, b: a.matches(b), given, expected)):
            raise TypeError(
                f"The lowering of {primitive} gives {given}, but its abstract evaluation "
                f"{expected}."
            )
        return results if primitive.multiple_results else results[0]
