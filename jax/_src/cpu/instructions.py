"""Elementwise instructions as LLVM's text, on scalars or on vectors.

Most have the name and the meaning of the graph's operation. These are the others:

  bitcast     the same bits as another type
  truncate    a float as an integer, which must be in range
  from_half   the bits of a float16 as a float32, and `to_half` the reverse; they need F16C
  fma         `x * y + z`, rounded once if the processor can
  apply       `attr` is a `Function`, and which of its results to give
  library     `attr` is a function of jaxlib/cpu/elementary.cc, and which of its results to give
  library_if  the second argument, but where the first is true, `library` of the others

No instruction has a flag that lets LLVM change its rounding.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from jax._src.cpu.values import ITEM_SIZES, Function, wrapped

_TYPES = {"bool": "i1", "f32": "float", "f64": "double"} | {
    f"{kind}{n}": f"i{n}" for kind in "iu" for n in (8, 16, 32, 64)
}

_ON_FLOATS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_ON_INTEGERS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "and": "and",
    "or": "or",
    "xor": "xor",
}
_INTRINSICS = {
    "abs": "fabs",
    "sqrt": "sqrt",
    "floor": "floor",
    "ceil": "ceil",
    "round_nearest_even": "rint",
}
# The C library's own functions, which spare a single number the way through memory.
_OF_ONE_NUMBER = {"sine_f32": "sinf", "cosine_f32": "cosf", "sine_f64": "sin", "cosine_f64": "cos"}
_SHIFTS = {"shift_left": "shl", "shift_right_logical": "lshr", "shift_right_arithmetic": "ashr"}


class Operand(NamedTuple):
    """Attributes:
    level: how many loops are around the place where it is computed.
    number: for a constant, its integer or its bits.
    """

    text: str
    dtype: str
    lanes: int = 1
    level: int = 0
    number: int | None = None

    @property
    def typed(self) -> str:
        return f"{type_of(self.dtype, self.lanes)} {self.text}"


@functools.cache
def type_of(dtype: str, lanes: int = 1) -> str:
    scalar = _TYPES.get(dtype, dtype)
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def suffix(dtype: str, lanes: int) -> str:
    """How the name of an intrinsic says which type it is for."""
    return (f"v{lanes}" if lanes > 1 else "") + (dtype if dtype[0] == "f" else _TYPES[dtype])


@functools.lru_cache(4096)
def constant(number: int, dtype: str) -> Operand:
    text = str(number if dtype != "bool" else bool(number)).lower()
    if dtype[0] == "f":
        size = ITEM_SIZES[dtype]
        (value,) = struct.unpack("<f" if size == 4 else "<d", number.to_bytes(size, "little"))
        text = f"0x{struct.pack('>d', value).hex()}"
        if math.isnan(value):
            text = f"bitcast (i{8 * size} {wrapped(number, f'i{8 * size}')} to {_TYPES[dtype]})"
    elif dtype[0] == "u":
        text = str(wrapped(number, f"i{dtype[1:]}"))
    return Operand(text, dtype, 1, 0, number)


def constants(numbers: Sequence[int], dtype: str) -> Operand:
    return Operand(f"<{', '.join([f'{_TYPES[dtype]} {n}' for n in numbers])}>", dtype, len(numbers))


class Writer:
    """Writes each instruction once, in the outermost loop where its operands exist.

    Attributes:
      lines: those of each level.
      declarations: the functions that are called.
    """

    def __init__(self, has_fma: bool) -> None:
        self.lines: dict[int, list[str]] = collections.defaultdict(list)
        self.declarations: set[str] = set()
        self._has_fma = has_fma
        self._written: dict[Any, Any] = {}
        self._loaded: set[str] = set()
        self._count = 0

    def name(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def put(self, text: str, dtype: str, lanes: int, level: int) -> Operand:
        """Writes an instruction, whether or not there is an equal one."""
        self._count += 1
        name = f"%v{self._count}"
        self.lines[level].append(f"{name} = {text}")
        if lanes == 1 and text.startswith("load"):
            self._loaded.add(name)
        return Operand(name, dtype, lanes, level)

    def pure(self, text: str, dtype: str, lanes: int, level: int) -> Operand:
        if (known := self._written.get(text)) is None:
            known = self._written[text] = self.put(text, dtype, lanes, level)
        # LLVM's text does not say whether an integer has a sign.
        return known if known.dtype == dtype else known._replace(dtype=dtype)

    def splat(self, x: Operand, lanes: int) -> Operand:
        if x.lanes == lanes:
            return x
        if x.number is not None:
            return Operand(f"splat ({x.typed})", x.dtype, lanes, 0, x.number)
        vector = type_of(x.dtype, lanes)
        first = self.pure(
            f"insertelement {vector} poison, {x.typed}, i64 0", x.dtype, lanes, x.level
        )
        text = f"shufflevector {first.typed}, {vector} poison, <{lanes} x i32> zeroinitializer"
        return self.pure(text, x.dtype, lanes, x.level)

    def shuffle(self, x: Operand, places: Sequence[int], y: Operand | None = None) -> Operand:
        """The lanes at `places` in `x` and `y` together."""
        if len(places) == 1:
            return self.pure(f"extractelement {x.typed}, i64 {places[0]}", x.dtype, 1, x.level)
        y = y or Operand("poison", x.dtype, x.lanes)
        text = f"shufflevector {x.typed}, {y.typed}, {constants(places, 'i32').typed}"
        return self.pure(text, x.dtype, len(places), max(x.level, y.level))

    def call(self, name: str, result: str, *args: str) -> str:
        """The text of a call. Each argument is a type and a value."""
        types = [arg[: arg.index(">") + 1] if arg[0] == "<" else arg.split(" ")[0] for arg in args]
        self.declarations.add(f"declare {result} @{name}({', '.join(types)})")
        return f"call {result} @{name}({', '.join(args)})"

    def apply(self, function: Function, args: Sequence[Operand]) -> list[Operand]:
        key = id(function), *args
        if key not in self._written:
            done: list[Operand] = []
            for op, dtype, places, attr in function.instructions:
                done.append(
                    args[attr]
                    if op == "param"
                    else self.op(op, dtype, [done[i] for i in places], attr)
                )
            self._written[key] = [done[i] for i in function.results]
        return self._written[key]

    def binary(self, op: str, x: Operand, y: Operand) -> Operand:
        return self.op(op, x.dtype, [x, y])

    def compare(self, direction: str, x: Operand, y: Operand) -> Operand:
        return self.op("compare", "bool", [x, y], direction)

    def select(self, which: Operand, x: Operand, y: Operand) -> Operand:
        return self.op("select", x.dtype, [which, x, y])

    def op(self, op: str, dtype: str, args: Sequence[Operand], attr: Any = None) -> Operand:
        if op == "const":
            return constant(attr, dtype)
        if op == "apply":
            return self.apply(attr[0], args)[attr[1]]
        lanes, level = 1, 0
        for x in args:
            lanes, level = max(lanes, x.lanes), max(level, x.level)
        if lanes > 1:
            args = [
                x if x.lanes == lanes or (op == "select" and i == 0) else self.splat(x, lanes)
                for i, x in enumerate(args)
            ]
        result = self._text(op, dtype, args, attr, lanes, level)
        return self.pure(result, dtype, lanes, level) if type(result) is str else result

    def _text(
        self, op: str, dtype: str, args: Sequence[Operand], attr: Any, lanes: int, level: int
    ) -> Any:
        """Or else the operand that several instructions give."""
        x, y = args[0], args[-1]
        kind, typed = x.dtype[0], x.typed
        if name := (_ON_FLOATS if kind == "f" else _ON_INTEGERS).get(op):
            return f"{name} {typed}, {y.text}"
        match op:
            case "select":
                return f"select {typed}, {self._chosen(args[1]).typed}, {self._chosen(y).typed}"
            case "compare" if kind == "f":
                return f"fcmp {'une' if attr == 'NE' else 'o' + attr.lower()} {typed}, {y.text}"
            case "compare":
                sign = "" if attr in ("EQ", "NE") else "s" if kind == "i" else "u"
                return f"icmp {sign}{attr.lower()} {typed}, {y.text}"
            case "fma" if kind == "f" and self._has_fma:
                return self._intrinsic("fma", args)
            case "fma":
                product, total = ("and", "or") if kind == "b" else ("multiply", "add")
                return self.binary(total, self.binary(product, x, args[1]), y)
            case "maximum" | "minimum" if kind == "f":
                return self._float_extreme("gt" if op == "maximum" else "lt", x, y, level)
            case "maximum" | "minimum":
                return self._intrinsic(("s" if kind == "i" else "u") + op[:3], args)
            case "convert" | "truncate" | "bitcast":
                return self._cast(op, x, dtype)
            case "from_half":
                half = self.pure(
                    f"bitcast {typed} to {type_of('half', lanes)}", "half", lanes, level
                )
                return f"fpext {half.typed} to {type_of(dtype, lanes)}"
            case "to_half":
                half = self.pure(
                    f"fptrunc {typed} to {type_of('half', lanes)}", "half", lanes, level
                )
                return f"bitcast {half.typed} to {type_of(dtype, lanes)}"
            case "negate":
                return (
                    f"fneg {typed}"
                    if kind == "f"
                    else self.binary("subtract", constant(0, dtype), x)
                )
            case "not":
                return self.binary("xor", x, constant(wrapped(-1, dtype), dtype))
            case "abs" | "count_leading_zeros" if kind != "f":
                return self._intrinsic("abs" if op == "abs" else "ctlz", args, "i1 false")
            case "popcnt":
                return self._intrinsic("ctpop", args)
            case "divide" | "remainder":
                return self._integer_division(op, x, y)
            case "library":
                return self._library(args, attr[0], attr[1], level)
            case "library_if":
                return self._library_if(x, args[1], args[2:], attr[0], attr[1], level)
        return self._shift(op, x, y) if op in _SHIFTS else self._intrinsic(_INTRINSICS[op], args)

    def _chosen(self, x: Operand) -> Operand:
        """LLVM's quick tier would fold a float's load into a blend, which reads a whole vector."""
        is_at_risk = x.lanes == 1 and x.dtype[0] == "f" and x.text in self._loaded
        return self.pure(f"freeze {x.typed}", x.dtype, 1, x.level) if is_at_risk else x

    def _intrinsic(self, name: str, args: Sequence[Operand], *more: str) -> str:
        dtype, lanes = args[0].dtype, args[0].lanes
        return self.call(
            f"llvm.{name}.{suffix(dtype, lanes)}",
            type_of(dtype, lanes),
            *[x.typed for x in args],
            *more,
        )

    def _float_extreme(self, direction: str, x: Operand, y: Operand, level: int) -> Operand:
        """NaN wins, and of two zeros the second, as in NumPy."""
        is_number = y.number is not None and "bitcast" not in y.text
        wins = self.pure(
            f"fcmp {'u' if is_number else 'o'}{direction} {x.typed}, {y.text}",
            "bool",
            x.lanes,
            level,
        )
        best = self.select(wins, x, y)
        return best if is_number else self.select(self.compare("NE", x, x), x, best)

    def _cast(self, op: str, x: Operand, dtype: str) -> Any:
        old, new = x.dtype, dtype
        if _TYPES[old] == _TYPES[new]:
            return x._replace(
                dtype=new, number=None if x.number is None else wrapped(x.number, new)
            )
        if op == "bitcast":
            name = op
        elif old[0] == "f":
            name = (
                f"fpto{'s' if new[0] == 'i' else 'u'}i"
                if new[0] != "f"
                else "fpext"
                if new == "f64"
                else "fptrunc"
            )
        elif new[0] == "f":
            name = "sitofp" if old[0] == "i" else "uitofp"
        elif old == "bool" or ITEM_SIZES[old] < ITEM_SIZES[new]:
            name = "sext" if old[0] == "i" else "zext"
        else:
            name = "trunc"
        return f"{name} {x.typed} to {type_of(new, x.lanes)}"

    def _shift(self, op: str, x: Operand, count: Operand) -> Any:
        """The count is unsigned, and one that reaches the width shifts all bits out."""
        width = 8 * ITEM_SIZES[x.dtype]
        if count.number is not None and 0 <= count.number < width:
            return f"{_SHIFTS[op]} {x.typed}, {count.text}"
        count, last = count._replace(dtype=f"u{width}"), constant(width - 1, f"u{width}")
        limited = self.binary("minimum", count, last)
        shifted = self.pure(
            f"{_SHIFTS[op]} {x.typed}, {limited.text}",
            x.dtype,
            x.lanes,
            max(x.level, limited.level),
        )
        if op == "shift_right_arithmetic":
            return shifted
        return self.select(self.compare("LE", count, last), shifted, constant(0, x.dtype))

    def _integer_division(self, op: str, x: Operand, y: Operand) -> Any:
        """The processor would trap on a zero, and on the lowest integer over -1."""
        name = ("s" if x.dtype[0] == "i" else "u") + op[:3]
        if y.number is not None and y.number > 0:
            return f"{name} {x.typed}, {y.text}"
        zero, one = constant(0, x.dtype), constant(1, x.dtype)
        traps = self.compare("EQ", y, zero)
        if x.dtype[0] == "i":
            traps = self.binary("or", traps, self.compare("EQ", y, constant(-1, x.dtype)))
        divisor = self.select(traps, one, y)
        result = self.pure(
            f"{name} {x.typed}, {divisor.text}", x.dtype, x.lanes, max(x.level, divisor.level)
        )
        return (
            self.select(traps, self.op("negate", x.dtype, [x]), result)
            if op == "divide"
            else result
        )

    def _call_library(self, args: Sequence[Operand], symbol: str, level: int) -> list[Operand]:
        dtype, lanes = args[0].dtype, args[0].lanes
        if lanes == 1 and symbol in _OF_ONE_NUMBER:
            text = self.call(_OF_ONE_NUMBER[symbol], _TYPES[dtype], args[0].typed)
            return [self.put(f"{text} nobuiltin", dtype, 1, level)]
        memory, lines = self.name(), self.lines[level]
        self.lines[-1].append(f"{memory} = alloca [{len(args) * lanes} x {_TYPES[dtype]}], align 8")
        places = [
            self.put(
                f"getelementptr {_TYPES[dtype]}, ptr {memory}, i64 {i * lanes}", "ptr", 1, level
            )
            for i in range(len(args))
        ]
        lines += [
            f"store {x.typed}, {place.typed}, align 4"
            for x, place in zip(args, places, strict=True)
        ]
        lines.append(self.call(f"javelin_{symbol}", "void", f"ptr {memory}", f"i64 {lanes}"))
        return [
            self.put(f"load {type_of(dtype, lanes)}, {place.typed}, align 4", dtype, lanes, level)
            for place in places[:2]
        ]

    def _library(self, args: Sequence[Operand], symbol: str, output: int, level: int) -> Operand:
        key = symbol, *args
        if key not in self._written:
            self._written[key] = self._call_library(args, symbol, level)
        return self._written[key][output]

    def _library_if(
        self,
        is_rare: Operand,
        usual: Operand,
        args: Sequence[Operand],
        symbol: str,
        output: int,
        level: int,
    ) -> Operand:
        with self.rarely(self.any(is_rare), level) as merged:
            exact = self._call_library(args, symbol, level)[output]
            text = f"select {is_rare.typed}, {exact.typed}, {usual.typed}"
            mixed = self.put(text, usual.dtype, usual.lanes, level)
        return merged(usual, mixed)

    def any(self, x: Operand) -> Operand:
        """Whether any lane is true."""
        if x.lanes == 1:
            return x
        bits = self.pure(f"bitcast {x.typed} to i{x.lanes}", f"i{x.lanes}", 1, x.level)
        return self.pure(f"icmp ne {bits.typed}, 0", "bool", 1, x.level)

    @contextlib.contextmanager
    def rarely(self, condition: Operand, level: int) -> Iterator[Callable[..., Operand]]:
        """What a `with` block writes with `put` runs only if `condition` holds.

        It yields a function to call right after the block. Of two operands, that gives the first if
        the block was skipped, and else the second.
        """
        label, lines = self.name()[1:], self.lines[level]

        def merged(usual: Operand, rare: Operand) -> Operand:
            sources = f"[{usual.text}, %test{label}], [{rare.text}, %rare{label}]"
            return self.put(
                f"phi {type_of(usual.dtype, usual.lanes)} {sources}",
                usual.dtype,
                usual.lanes,
                level,
            )

        branch = f"br {condition.typed}, label %rare{label}, label %after{label}, !prof !0"
        lines += [f"br label %test{label}", f"test{label}:", branch, f"rare{label}:"]
        yield merged
        lines += [f"br label %after{label}", f"after{label}:"]


METADATA = '!0 = !{!"branch_weights", i32 1, i32 10000}'
"""What the instructions refer to, once for each module."""
