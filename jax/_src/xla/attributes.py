"""The attributes of each operation, as StableHLO names and spells them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jax._src.graph.nodes import Node
from jax._src.ops.precision import DotAlgorithmPreset
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.xla import syntax
from jax._src.xla.syntax import Attribute

_COMPARISON_TYPES = {"i": "SIGNED", "u": "UNSIGNED", "b": "UNSIGNED"}


def spelled(node: Node) -> dict[str, Any]:
    """Numbers, strings and sequences of integers are left for `syntax.attribute`."""
    given = {} if node.operation == "while" else dict(node.attributes)  # Hints for our compiler.
    if not given:
        return (
            {"rng_distribution": syntax.enum("rng_distribution", "UNIFORM")}
            if node.operation == "rng"
            else {}
        )
    if isinstance(precision := given.pop("precision", None), DotAlgorithmPreset):
        given["algorithm"] = _algorithm_in_passes(precision)
    elif precision:
        cases = [syntax.enum("precision", case.name) for case in precision]
        given["precision_config"] = syntax.attribute_list(cases)
    if "padding" in given:
        given["padding"] = _matrix(np.reshape(given["padding"], (-1, 2)))
    match node.operation:
        case "constant":
            return {"value": syntax.dense(given["value"], node.type)}
        case "compare":
            # The comparison type is optional, but without it constants are folded as if unsigned.
            kind = _COMPARISON_TYPES.get(dtypes.kind(node.operands[0].dtype), "FLOAT")
            kind = "TOTALORDER" if given.get("is_total_order") else kind
            return {
                "comparison_direction": syntax.enum("comparison_direction", given["direction"]),
                "compare_type": syntax.enum("comparison_type", kind),
            }
        case "pad":
            names = "edge_padding_low", "edge_padding_high", "interior_padding"
            return {name: [x[i] for x in given["padding_config"]] for i, name in enumerate(names)}
        case "dot_general":
            summed, batch = given.pop("dimension_numbers")
            given["dot_dimension_numbers"] = syntax.record(
                "dot",
                lhs_batching_dimensions=batch[0],
                rhs_batching_dimensions=batch[1],
                lhs_contracting_dimensions=summed[0],
                rhs_contracting_dimensions=summed[1],
            )
        case "convolution" | "dynamic_conv":
            given["dimension_numbers"] = syntax.convolution_layouts(*given["dimension_numbers"])
        case "gather" | "dynamic_gather":
            given["dimension_numbers"] = _index_numbers("gather", node, given["dimension_numbers"])
            del given["unique_indices"]
        case "scatter":
            numbers = _index_numbers("scatter", node, given.pop("dimension_numbers"))
            given["scatter_dimension_numbers"] = numbers
        case "sort":
            return {"dimension": given["dimension"], "is_stable": True}
        case "reduce":
            return {"dimensions": given["dimensions"]}
        case "reduce_precision":
            return {name: syntax.int32(count) for name, count in given.items()}
        case "fft":
            given["fft_type"] = syntax.enum("fft_type", given["fft_type"])
        case "triangular_solve":
            case = "TRANSPOSE" if given["transpose_a"] else "NO_TRANSPOSE"
            given["transpose_a"] = syntax.enum("transpose", case)
        case "all_reduce" | "all_gather" | "reduce_scatter":
            given["replica_groups"] = _matrix(given["replica_groups"])
            given["use_global_device_ids"] = Attribute("unit")
        case "all_to_all":
            given["replica_groups"] = _matrix(given["replica_groups"])
        case "collective_permute":
            given["source_target_pairs"] = _matrix(given["source_target_pairs"])
        case "kernel":
            config = {"kernel": given["name"], "options": given["options"]}
            return _custom_call(node, f"javelin_{given['name']}", config)
        case "place":
            frontend = {"_xla_buffer_placement": given["kind"]}
            attributes = _custom_call(node, "annotate_device_placement", has_side_effect=True)
            return attributes | {"mhlo.frontend_attributes": frontend}
        case "call":
            return {"mhlo.frontend_attributes": given["frontend"]}
        case "custom_call":
            return _custom_call(node, **given)
    return given


def _algorithm_in_passes(preset: DotAlgorithmPreset) -> Attribute:
    factor, *_, passes = preset.name.lower().split("_")
    return Attribute(
        f"#stablehlo.dot_algorithm<lhs_precision_type = {factor}, rhs_precision_type = {factor}, "
        "accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, "
        f"num_primitive_operations = {passes[1:]}, allow_imprecise_accumulation = false>"
    )


def _matrix(rows: np.ndarray) -> Attribute:
    return syntax.dense(rows.astype(np.int64), ArrayType(rows.shape, dtypes.int64))


def _index_numbers(name: str, node: Node, numbers: Any) -> Attribute:
    fields = numbers._asdict()
    if name == "scatter":
        fields["input_batching_dims"] = fields.pop("operand_batching_dims")
    return syntax.record(name, **fields, index_vector_dim=len(node.operands[1].shape) - 1)


def _custom_call(
    node: Node,
    target: str,
    config: Mapping[str, Any] | None = None,
    operand_layouts: Sequence[Sequence[int] | None] = (),
    result_layouts: Sequence[Sequence[int] | None] = (),
    aliases: Sequence[tuple[int, int]] = (),
    **others: Any,
) -> dict[str, Any]:
    """With `config`, it calls a handler of XLA's FFI. Without, it is one of StableHLO's own.

    A layout lists axes from the major to the minor, and None is the usual one. An alias pairs an
    operand with the result that overwrites it.
    """
    attributes = {
        "call_target_name": target,
        "api_version": syntax.int32(2 if config is None else 4),
    }
    if config is not None:
        attributes["backend_config"] = syntax.dictionary(config)
    if config is not None or result_layouts:  # Unless told, XLA orders the axes as it likes.
        attributes["operand_layouts"] = syntax.layouts(
            [x.type for x in node.operands], operand_layouts
        )
        attributes["result_layouts"] = syntax.layouts(node.type, result_layouts)
    if aliases:
        attributes["output_operand_aliases"] = syntax.output_aliases(aliases, len(node.type))
    return attributes | others
