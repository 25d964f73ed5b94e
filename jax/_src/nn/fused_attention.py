"""cuDNN's flash attention and its gradient, which XLA's plugin for CUDA offers as custom calls.

Other platforms compute the same in plain operations.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api.custom_derivatives import custom_vjp
from jax._src.core.primitive import Axis, Batched, Primitive, Rule, Site
from jax._src.core.values import Array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.nn.categorical import logsumexp
from jax._src.numpy import ufuncs
from jax._src.numpy.products.einsum import einsum
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

# XLA gives results with the heads before the positions, but stores them as the operands are.
_HEADS_FIRST = (0, 2, 1, 3)


class Form(NamedTuple):
    """What is fixed when the kernel is compiled.

    Attributes:
      window: how many sources a target of causal attention sees, with its own. 0 is all.
    """

    scale: float
    is_causal: bool
    window: int
    has_bias: bool


class Operands(NamedTuple):
    """The bias is [batch or 1, heads or 1, targets, sources], and has the dtype of the query.

    Attributes:
      lengths: none, or those of the targets and of the sources, as int32[batch].
    """

    query: Array
    key: Array
    value: Array
    bias: Array | None
    lengths: tuple[Array, ...]

    def extras(self) -> list[Array]:
        return [*([] if self.bias is None else [self.bias]), *self.lengths]


class _FusedAttention(Primitive):
    """Its operands are the query, key, value and `own_operands` more, then a bias and lengths."""

    multiple_results = True
    own_operands = 0

    def plain(self, operands: Operands, own: Sequence[Array], form: Form) -> list[Array]:
        """All the results that the kernel can give."""
        raise NotImplementedError

    def _parts(self, operands: Sequence[Any], has_bias: bool) -> tuple[Operands, Sequence[Any]]:
        end = 3 + self.own_operands
        bias, lengths = (operands[end], operands[end + 1 :]) if has_bias else (None, operands[end:])
        return Operands(*operands[:3], bias, tuple(lengths)), operands[3:end]  # type: ignore[call-arg]

    def core_ranks_for(self, **_: Any) -> tuple[int, ...]:
        return (3,)

    def decomposition(self, site: Site, *types: ArrayType, **params: Any) -> Rule | None:
        if site.platform != "cuda" or not all(x.size for x in types):
            return self._in_plain_operations
        # Each device of a mesh gets a share of the batch, of every operand.
        is_shared = any(x.shape[0] != types[0].shape[0] for x in types)
        return self._with_bias_for_each if site.is_partitioned and is_shared else None

    def _in_plain_operations(self, *arrays: Array, **params: Any) -> list[Array]:
        types = self.infer(*[x.aval for x in arrays], **params)
        form = Form(*(params[name] for name in Form._fields))
        results = self.plain(*self._parts(arrays, form.has_bias), form)
        return [ops.convert(x, aval.dtype) for x, aval in zip(results, types, strict=False)]

    def _with_bias_for_each(self, *arrays: Array, **params: Any) -> list[Array]:
        batch = arrays[0].shape[0]
        results = self.bind(*[ops.broadcast_to(x, (batch, *x.shape[1:])) for x in arrays], **params)
        types = self.infer(*[x.aval for x in arrays], **params)
        return [ops.unbroadcast(x, aval.shape) for x, aval in zip(results, types, strict=True)]

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        """The mapped axis becomes a part of the batch."""
        stacks = [ops.batched_at(x, 0, axis) for x in operands]
        both = stacks[0].shape[:2]
        folded = [
            ops.reshape(ops.broadcast_to(x, both + x.shape[2:]), (both[0] * both[1], *x.shape[2:]))
            for x in stacks
        ]
        types = self.infer(*[x.aval.update(x.shape[1:]) for x in stacks], **params)
        return [
            Batched(ops.unbroadcast(ops.reshape(x, both + x.shape[1:]), both[:1] + aval.shape), 0)
            for x, aval in zip(self.bind(*folded, **params), types, strict=True)
        ]


class FusedAttention(_FusedAttention):
    """Gives the result and, `with_residual`, the scores' logsumexp as [batch, heads, targets]."""

    def infer(self, query: ArrayType, *_: ArrayType, with_residual: bool, **__: Any) -> Any:
        batch, targets, heads, _features = query.shape
        residual = ArrayType((batch, heads, targets), dtypes.float32)
        return [ArrayType(query.shape, query.dtype), *[residual] * with_residual]

    def plain(self, operands: Operands, own: Sequence[Array], form: Form) -> list[Array]:
        scores = _scores(operands, form)
        residual = logsumexp(scores, -1)
        weights = ops.exp(scores - residual[..., None])
        return [einsum("bnts,bsnh->btnh", weights, _per_head(operands.value, scores)), residual]

    def lower(
        self, out: Builder, result: Any, *nodes: Node, with_residual: bool, **form: Any
    ) -> Any:
        products = {"bmm1": (3, 3, (0, 2)), "bmm2": (3, 1, (0, 1))}
        return _call(out, "", nodes, result, 1, Form(**form), products)


class FusedAttentionGradient(_FusedAttention):
    """Takes the residual, the cotangent and the result. Gives the cotangents of the operands."""

    own_operands = 3

    def infer(self, *types: ArrayType, of_bias: bool, **_: Any) -> Any:
        return [ArrayType(x.shape, x.dtype) for x in types[:3] + types[6 : 6 + of_bias]]

    def plain(self, operands: Operands, own: Sequence[Array], form: Form) -> list[Array]:
        scores = _scores(operands, form)
        residual, cotangent, result = (ops.convert(x, dtypes.float32) for x in own)
        query, key, value = (_per_head(x, scores) for x in operands[:3])
        weights = ops.exp(scores - residual[..., None])
        mean = einsum("btnh,btnh->bnt", cotangent, result)[..., None]
        of_scores = weights * (einsum("btnh,bsnh->bnts", cotangent, value) - mean)

        def per_group(x: Array) -> Array:
            batch, sources, groups, features = operands.key.shape
            shape = (batch, sources, groups, x.shape[2] // groups, features)
            return ops.reduce_sum(ops.reshape(x, shape), [3])

        return [
            form.scale * einsum("bnts,bsnh->btnh", of_scores, key),
            form.scale * per_group(einsum("bnts,btnh->bsnh", of_scores, query)),
            per_group(einsum("bnts,btnh->bsnh", weights, cotangent)),
            *[
                ops.unbroadcast(of_scores, bias.shape)
                for bias in operands.extras()[: form.has_bias]
            ],
        ]

    def lower(self, out: Builder, result: Any, *nodes: Node, of_bias: bool, **form: Any) -> Any:
        products = {
            "bmm1_grad_gemm1": (2, 1, (0, 1)),
            "bmm1_grad_gemm2": (3, 1, (0, 1)),
            "bmm2_grad_gemm1": (2, 1, (0, 1)),
            "bmm2_grad_gemm2": (3, 3, (0, 2)),
        }
        # XLA takes the bias between the cotangent and the result.
        ordered = (*nodes[:5], nodes[6], nodes[5], *nodes[7:]) if form["has_bias"] else nodes
        return _call(out, "Backward", ordered, result, 3, Form(**form), products)


fused_attention_p = FusedAttention("fused_attention")
fused_attention_gradient_p = FusedAttentionGradient("fused_attention_gradient")


def _per_head(x: Array, scores: Array) -> Array:
    """In float32, and with a copy of a group for each of its heads."""
    batch, positions, groups, features = x.shape
    heads = scores.shape[1]
    copies = (batch, positions, groups, heads // groups, features)
    repeated = ops.broadcast_in_dim(ops.convert(x, dtypes.float32), copies, (0, 1, 2, 4))
    return ops.reshape(repeated, (batch, positions, heads, features))


def _scores(operands: Operands, form: Form) -> Array:
    query = ops.transpose(ops.convert(operands.query, dtypes.float32), _HEADS_FIRST)
    scores = form.scale * einsum("bnth,bsnh->bnts", query, _per_head(operands.key, query))
    if operands.bias is not None:
        scores += ops.convert(operands.bias, dtypes.float32)
    target, source = (ops.broadcasted_iota(dtypes.int32, scores.shape, axis) for axis in (2, 3))
    conditions = [source <= target] * form.is_causal
    conditions += [source > target - form.window] * bool(form.window)
    conditions += [source < length[:, None, None, None] for length in operands.lengths[1:]]
    for is_seen in conditions:
        scores = ufuncs.where(is_seen, scores, -0.7 * float(dtypes.finfo(dtypes.float32).max))
    return scores


def _call(
    out: Builder,
    direction: str,
    operands: Sequence[Node],
    types: Sequence[ArrayType],
    num_by_heads: int,
    form: Form,
    products: dict[str, tuple[int, int, tuple[int, int]]],
) -> list[Node]:
    """The first `num_by_heads` results are like the query or the key.

    Args:
      products: for each, the summed axis of either factor, and the batch axes of the first.
    """
    (batch, targets, heads, _), sources = operands[0].shape, operands[1].shape[1]
    masks = ["PADDING"] * (len(operands[-1].shape) == 1) + ["CAUSAL"] * form.is_causal
    config: dict[str, Any] = {
        "algorithm": {"math_type": "TENSOR_OP_MATH", "workspace_size": 0},
        "fmha_scale": form.scale,
        "intermediate_tensor_shape": {
            "element_type": "F16" if operands[0].dtype == dtypes.float16 else "BF16",
            "dimensions": [batch, heads, targets, sources],
            "layout": {"minor_to_major": [3, 2, 1, 0]},
            "is_dynamic_dimension": [False] * 4,
        },
        "is_flash_attention": True,
        "mask_type": "_".join(masks) or "NO_MASK",
        "sliding_window_length": form.window,
        "max_seg_per_batch": 1,
        "dropout_rate": 0.0,
    }
    for name, (left, right, left_batch) in products.items():
        config[f"{name}_dot_dimension_numbers"] = {
            "lhs_contracting_dimensions": [left],
            "rhs_contracting_dimensions": [right],
            "lhs_batch_dimensions": left_batch,
            "rhs_batch_dimensions": (0, 2),
        }
    by_heads = [x.update([x.shape[i] for i in _HEADS_FIRST]) for x in types[:num_by_heads]]
    workspace = ArrayType((0,), dtypes.of_kind("u", 8))  # XLA gives it its size.
    *results, _ = out.multi_op(
        "custom_call",
        *operands,
        types=[*by_heads, *types[num_by_heads:], workspace],
        target=f"__cudnn$fmha{'ScaleBias' * form.has_bias}Softmax{direction}",
        backend_config=json.dumps({"cudnn_fmha_backend_config": config}),
        result_layouts=[_HEADS_FIRST] * num_by_heads,
    )
    for i in range(num_by_heads):
        results[i] = out.op("transpose", results[i], type=types[i], permutation=_HEADS_FIRST)
    return results


def _forward(form: Form, operands: Operands, with_residual: bool) -> list[Array]:
    arrays = [*operands[:3], *operands.extras()]
    return fused_attention_p.bind(*arrays, with_residual=with_residual, **form._asdict())


def _attend(form: Form, with_residual: bool, learns_bias: bool, operands: Operands) -> list[Array]:
    return _forward(form, operands, with_residual)


def _attend_and_save(form: Form, with_residual: bool, _: bool, operands: Operands) -> Any:
    results = _forward(form, operands, True)
    return results[: 1 + with_residual], (operands, *results)


def _pull_back(form: Form, _: bool, learns_bias: bool, saved: Any, cotangents: Any) -> Any:
    operands, result, residual = saved
    arrays = [*operands[:3], residual, cotangents[0], result, *operands.extras()]
    query, key, value, *bias = fused_attention_gradient_p.bind(
        *arrays, of_bias=learns_bias, **form._asdict()
    )
    lengths: Any = (None,) * len(operands.lengths)
    return (Operands(query, key, value, bias[0] if bias else None, lengths),)


attend = custom_vjp(_attend, nondiff_argnums=(0, 1, 2))
"""The residual has no derivative. Positions beyond the lengths hold anything, in both passes."""
attend.defvjp(_attend_and_save, _pull_back)
