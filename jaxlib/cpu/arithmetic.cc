#include "jaxlib/cpu/arithmetic.h"

#include <cstdint>
#include <functional>
#include <type_traits>

namespace javelin {
namespace {

template <typename T, typename Function>
void Loop(Operand left, Operand right, void* result, size_t size) {
  const T* x = static_cast<const T*>(left.data);
  const T* y = static_cast<const T*>(right.data);
  T* __restrict out = static_cast<T*>(result);
  Function function;
  if (left.is_scalar) {
    for (size_t i = 0; i < size; ++i) out[i] = function(*x, y[i]);
  } else if (right.is_scalar) {
    for (size_t i = 0; i < size; ++i) out[i] = function(x[i], *y);
  } else {
    for (size_t i = 0; i < size; ++i) out[i] = function(x[i], y[i]);
  }
}

template <typename T>
ArithmeticLoop Find(Operator op) {
  switch (op) {
    case Operator::kAdd:
      return Loop<T, std::plus<T>>;
    case Operator::kSubtract:
      return Loop<T, std::minus<T>>;
    case Operator::kMultiply:
      return Loop<T, std::multiplies<T>>;
    case Operator::kDivide:
      if constexpr (std::is_floating_point_v<T>) return Loop<T, std::divides<T>>;
  }
  return nullptr;
}

}  // namespace

ArithmeticLoop FindArithmeticLoop(Operator op, PJRT_Buffer_Type element) {
  switch (element) {
    case PJRT_Buffer_Type_F32:
      return Find<float>(op);
    case PJRT_Buffer_Type_F64:
      return Find<double>(op);
    // Unsigned arithmetic gives the same bits as signed, and is defined when it overflows.
    case PJRT_Buffer_Type_S32:
    case PJRT_Buffer_Type_U32:
      return Find<uint32_t>(op);
    case PJRT_Buffer_Type_S64:
    case PJRT_Buffer_Type_U64:
      return Find<uint64_t>(op);
    default:
      return nullptr;
  }
}

}  // namespace javelin
