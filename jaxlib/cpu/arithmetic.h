// Loops for the arithmetic operators on small arrays, where NumPy's dispatch would cost the most.

#pragma once

#include <cstddef>

#include "xla/pjrt/c/pjrt_c_api.h"

namespace javelin {

enum class Operator { kAdd, kSubtract, kMultiply, kDivide };

struct Operand {
  const void* data;
  bool is_scalar;
};

using ArithmeticLoop = void (*)(Operand x, Operand y, void* out, size_t size);

// The loop whose operands and result all have the type `element`, or null if there is none.
ArithmeticLoop FindArithmeticLoop(Operator op, PJRT_Buffer_Type element);

}  // namespace javelin
