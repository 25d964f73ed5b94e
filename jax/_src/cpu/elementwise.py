"""The graph's elementwise operations, on all dtypes, in terms of instructions on plain numbers.

A complex array is two values, its parts. A narrow float is its bits, and is computed on in float32.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from jax._src.cpu import complex_formulas, formulas, llvm
from jax._src.cpu.values import Function, Instruction, Value, Values, is_constant, known_float
from jax._src.graph.builder import Builder
from jax._src.graph.formulas import Emitted
from jax._src.graph.nodes import Node, Region
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType

Parts = tuple[Value, ...]

_INSTRUCTIONS = {
    *("abs", "add", "and", "ceil", "count_leading_zeros", "divide", "floor", "fma", "maximum"),
    *("minimum", "multiply", "negate", "not", "or", "popcnt", "remainder", "round_nearest_even"),
    *("shift_left", "shift_right_arithmetic", "shift_right_logical", "sqrt", "subtract", "xor"),
    *("library", "library_if", "truncate"),
}
_OTHERS = {"compare", "complex", "convert", "imag", "next_after", "real", "select"}
_ON_BOOLS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}


@functools.cache
def part_type(dtype: DType) -> str:
    """The type of the numbers that an array of `dtype` is held as."""
    part = dtypes.to_real(dtypes.carrier(dtypes.describe(dtype).storage))
    if part == dtypes.bool_:
        return "bool"
    kind = "u" if is_narrow_float(part) else dtypes.kind(part)
    return f"{kind}{8 * part.itemsize}"


def is_narrow_float(dtype: DType) -> bool:
    return dtypes.kind(dtype) == "f" and dtype.itemsize < 4


def is_pair(dtype: DType) -> bool:
    return dtype in (dtypes.complex64, dtypes.complex128)


def regrouped(parts: Iterable[Value], like: Sequence[Parts]) -> list[Parts]:
    rest = iter(parts)
    return [tuple(itertools.islice(rest, len(each))) for each in like]


def is_elementwise(node: Node) -> bool:
    if node.operation == "bitcast_convert":
        return len(node.shape) == len(node.operands[0].shape)
    return any(node.operation in names for names in (_INSTRUCTIONS, formulas.REAL, _OTHERS))


def _numpy_type(dtype: str) -> DType:
    return dtypes.bool_ if dtype == "bool" else dtypes.of_kind(dtype[0], int(dtype[1:]))


def scalar(values: Values, array: np.ndarray) -> Parts:
    """The constant that is the first element of `array`."""
    dtype = part_type(array.dtype)
    numbers = array.reshape(-1)[:1].view(_numpy_type(dtype.replace("f", "u"))).tolist()
    return tuple([values.make("const", (), (), dtype, int(number)) for number in numbers])


def translate(values: Values, node: Node, operands: Sequence[Parts]) -> Parts:
    operation, dtype = node.operation, node.operands[-1].type.dtype
    if operation == "select":
        (which,), first, second = operands
        return tuple(map(functools.partial(values.elementwise, "select", which), first, second))
    if operation == "convert":
        return convert(values, operands[0], dtype, node.dtype)
    if operation == "bitcast_convert":
        (x,), new = operands[0], part_type(node.dtype)
        return (x if x.dtype == new else values.elementwise("bitcast", x, dtype=new),)
    if is_pair(dtype):
        return _on_complex(values, operation, operands, node.attributes)
    args = [x for (x,) in operands]
    if operation == "complex":
        return tuple(args)
    if operation == "next_after":
        return _call(values, formulas.next_after, (dtype,), args)
    if not is_narrow_float(dtype):
        return (_on_reals(values, operation, args, part_type(node.dtype), node.attributes),)
    args = [_decoded(values, dtype, x) for x in args]
    result = _on_reals(values, operation, args, "f32", node.attributes)
    return (result if result.dtype == "bool" else _encoded(values, dtype, result),)


def _has_instructions(narrow: DType) -> bool:
    return narrow == dtypes.float16 and llvm.this_processor().has("f16c")


def _decoded(values: Values, narrow: DType, bits: Value) -> Value:
    if _has_instructions(narrow):
        return values.elementwise("from_half", bits, dtype="f32")
    return _call(values, formulas.decode, (narrow,), [bits])[0]


def _encoded(values: Values, narrow: DType, x: Value) -> Value:
    if _has_instructions(narrow) and x.dtype == "f32":
        return values.elementwise("to_half", x, dtype="u16")
    return _call(values, formulas.encode, (narrow,), [x])[0]


def _on_reals(
    values: Values, operation: str, args: list[Value], dtype: str, attributes: Any
) -> Value:
    if operation == "compare":
        return values.elementwise("compare", *args, dtype="bool", attr=attributes["direction"])
    kind = args[-1].dtype[0]
    if operation in ("divide", "remainder") and _is_divided_as_floats(args[1]):
        return _call(values, formulas.divide_integers, (operation,), args)[0]
    if operation in _INSTRUCTIONS and (operation != "remainder" or kind != "f"):
        name = _ON_BOOLS.get(operation, operation) if kind == "b" else operation
        return values.elementwise(name, *args, dtype=dtype, attr=attributes.get("attr"))
    if operation == "real":
        return args[0]
    if operation == "imag":
        return values.broadcast(values.const(0, dtype), args[0].shape)
    if operation in ("sine", "cosine") and args[0].size == 1 and not values.is_function:
        return _call(values, formulas.wave_of_one_number, (operation,), args)[0]
    if operation == "power" and (exponent := known_float(args[1])) in formulas.SMALL_EXPONENTS:
        return _call(values, formulas.small_power, (exponent,), args)[0]
    return _call(values, formulas.REAL[operation], (), args, tuple(attributes.items()))[0]


def _is_divided_as_floats(divisor: Value) -> bool:
    """No vector instruction divides integers. LLVM turns a constant divisor into a factor."""
    is_narrow = divisor.dtype[0] in "iu" and int(divisor.dtype[1:]) <= 32
    return is_narrow and divisor.size > 1 and not is_constant(divisor)


def _on_complex(
    values: Values, operation: str, operands: Sequence[Parts], attributes: Any
) -> Parts:
    op = values.elementwise
    match operation:
        case "real" | "imag":
            return (operands[0][operation == "imag"],)
        case "add" | "subtract" | "negate":
            return tuple(map(functools.partial(op, operation), *operands))
        case "multiply":
            (a, b), (c, d) = operands
            real = op("subtract", op("multiply", a, c), op("multiply", b, d))
            return real, op("add", op("multiply", a, d), op("multiply", b, c))
        case "compare":
            direction = attributes["direction"]
            pairs = zip(*operands, strict=True)
            each = [op("compare", x, y, dtype="bool", attr=direction) for x, y in pairs]
            return (op("and" if direction == "EQ" else "or", *each),)
    args = [part for x in operands for part in x]
    if operation in complex_formulas.COMPLEX:
        return _call(values, complex_formulas.COMPLEX[operation], (), args)
    return _call(values, complex_formulas.in_library, (operation,), args)


def convert(values: Values, parts: Parts, old: DType, new: DType) -> Parts:
    if old == new:
        return parts
    if is_pair(new):
        real = [convert(values, (x,), dtypes.to_real(old), dtypes.to_real(new))[0] for x in parts]
        return (*real, values.broadcast(values.const(0, part_type(new)), parts[0].shape))[:2]
    x = parts[0]
    if is_narrow_float(old):
        x = _decoded(values, old, x)
    if is_narrow_float(new):
        # As in NumPy and ml_dtypes, only float16 is rounded straight from float64.
        is_direct = x.dtype == "f64" and new != dtypes.bfloat16
        return (_encoded(values, new, x if is_direct else values.convert(x, "f32")),)
    if x.dtype[0] == "f" and dtypes.is_integer(new):
        return _call(values, formulas.saturating_cast, (new,), [x])
    return (values.convert(x, part_type(new)),)


def _call(
    values: Values,
    formula: Callable[..., Any],
    options: tuple[Any, ...],
    args: Sequence[Value],
    keywords: tuple[Any, ...] = (),
) -> Parts:
    function = _traced(formula, options, tuple([x.dtype for x in args]), keywords)
    return applied(values, function, args)


def applied(values: Values, function: Function, args: Sequence[Value]) -> Parts:
    types = [function.instructions[i].dtype for i in function.results]
    return tuple(
        [
            values.elementwise("apply", *args, dtype=dtype, attr=(function, output))
            for output, dtype in enumerate(types)
        ]
    )


@functools.lru_cache(1024)
def _traced(
    formula: Callable[..., Any], options: Any, types: tuple[str, ...], keywords: Any
) -> Function:
    out = Builder("cpu")

    def body(*nodes: Node) -> list[Node]:
        result = formula(*options, *[Emitted(out, x) for x in nodes], **dict(keywords))
        return [x.node for x in (result if isinstance(result, list | tuple) else [result])]

    return function_of(out.region([ArrayType((), _numpy_type(dtype)) for dtype in types], body))


def function_of(region: Region) -> Function:
    """A region on scalars. Its function takes the parts of its arguments."""
    values = Values(is_function=True)
    params: list[Value] = []
    known: dict[Node, Parts] = {}
    for x in region.arguments:
        count = 2 if is_pair(x.dtype) else 1
        known[x] = tuple([values.pinned("param", (), (), part_type(x.dtype)) for _ in range(count)])
        params += known[x]
    for node in region.nodes:
        if node.operation == "constant":
            known[node] = scalar(values, node.attributes["value"])
        elif node.operation == "relabel":
            known[node] = known[node.operands[0]]
        else:
            known[node] = translate(values, node, [known[x] for x in node.operands])
    results = [part for x in region.results for part in known[x]]
    used, pending = set(results), list(results)
    while pending:
        fresh = set(pending.pop().args) - used
        used |= fresh
        pending += fresh
    places = {x: i for i, x in enumerate(sorted(used, key=lambda x: x.number))}
    instructions = [
        Instruction(
            x.op,
            x.dtype,
            tuple([places[y] for y in x.args]),
            params.index(x) if x.op == "param" else x.attr,
        )
        for x in places
    ]
    return Function(tuple(instructions), tuple([places[x] for x in results]))
