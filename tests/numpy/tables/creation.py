"""Making arrays, and asking about them."""

import fractions
import http

import numpy as np

from tests.numpy.tables import EVERY, FLOAT, REAL, array, case, given, tested_elsewhere

for shape in [(2, 3), (), (0, 2)]:
    case("copy zeros_like ones_like array asarray", EVERY, array(*shape))
    case("shape ndim size", FLOAT, array(*shape), jit=False)
case("size", FLOAT, array(2, 3), 1, jit=False)
case("astype", REAL, array(9), np.int8)
case("asarray", REAL, array(2), "complex64", copy=True, grad=False)
case("zeros_like ones_like", FLOAT, array(2), "int8", shape=(1, 3))
case("full_like", REAL, array(2), 3, shape=(1, 2))
case("full_like", FLOAT, array(2, 3), array(3))
case("zeros", FLOAT, (2, 0))
case("ones", FLOAT, 3, dtype="int8")
case("full", FLOAT, (2, 3), np.arange(3))
case("full", FLOAT, 2, 1.5, dtype=int)
case("full", EVERY, (2, 1), array())
case("empty", FLOAT, (2, 3), using=lambda empty, shape: empty(shape).shape, jit=False)
case("empty_like", FLOAT, array(2, 3), using=lambda empty, x: empty(x).shape, jit=False)

case("array", FLOAT, [[1, 2.5], [True, 3]], strict=False)
case("array", FLOAT, [np.ones(2), (1, 2)], ndmin=3, strict=False)
case("array", FLOAT, [[array(), 1], [array(), array()]])
case("array", FLOAT, [])
case("array", FLOAT, [[], []], "int8")
case("array", FLOAT, range(3))
case("array", FLOAT, [range(2), range(1, 3)])
case("array", FLOAT, bytearray(b"ab"))
case("array", FLOAT, np.array([1, 2.5], object), float)
case("array", FLOAT, [fractions.Fraction(1, 2), np.longdouble(2)], float)
case("array", FLOAT, [http.HTTPStatus.OK, 1])
case("array", FLOAT, 2**31, dtype="uint32")
case("frombuffer", FLOAT, bytes(range(12)), "int16", 3, 2)
case("frombuffer", FLOAT, np.arange(3.0).tobytes())
case("fromstring", FLOAT, "1, 2.5, 3", sep=",")
case("fromiter", FLOAT, range(5), "int8", 3, jit=False)

for offset in [-4, -1, 0, 2]:
    case("eye tri", FLOAT, 2, 3, offset)
    case("diagonal tril triu diag", FLOAT, array(3, 4), offset)
    case("diag diagflat", FLOAT, array(3), offset)
    case("tril_indices triu_indices", FLOAT, 3, offset, 4)
    case("tril_indices_from triu_indices_from", FLOAT, array(4, 2), offset)
    case("mask_indices", FLOAT, 3, np.triu, offset, jit=False)
case("eye tri", FLOAT, 3, k=given(1, "int32"), dtype="int8")
case("eye tri identity diag_indices tril_indices triu_indices", FLOAT, 0)
case("identity", FLOAT, 2, dtype=bool)
case("diagonal tril triu", EVERY, array(2, 3, 4))
case("diagonal", FLOAT, array(2, 3, 4), -1, -1, 0)
case("diag diagflat diagonal tril", FLOAT, array(0, 2))
case("diagflat", EVERY, array(2, 2))
case("diag_indices", FLOAT, 2, 3)
case("diag_indices_from", FLOAT, array(2, 2, 2))

case("broadcast_shapes", FLOAT, (2, 1), (3,), (), jit=False)
for value in [1, 2.5, np.int8(3), "text", np.ones(1), range(2)]:
    case("isscalar", FLOAT, value, jit=False)
for kind in ["bool", "integral", ("unsigned integer", "real floating"), "numeric", np.int32]:
    for dtype in [np.bool_, np.uint8, np.int32, np.float32, np.complex64]:
        case("isdtype", FLOAT, dtype, kind, jit=False)
tested_elsewhere("finfo from_dlpack issubdtype promote_types result_type fromfile load save savez")
