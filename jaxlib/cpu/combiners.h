// The ways to combine two elements, for reductions and their running forms.

#pragma once

#include <limits>
#include <stdexcept>
#include <type_traits>

#include "jaxlib/cpu/kernel.h"

namespace javelin {

// A combiner takes an `Element`, and holds a long run of them in a `Total`.
template <typename T>
struct Sum {
  using Element = T;
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  static constexpr T kIdentity = -T{0};
  static auto Combine(auto total, auto x) { return total + x; }
};

template <typename T>
struct Product {
  using Element = T;
  using Total = Sum<T>::Total;
  static constexpr T kIdentity = 1;
  static auto Combine(auto total, auto x) { return total * x; }
};

// NaN beats every number.
template <typename T, bool kIsMaximum>
struct Extreme {
  using Element = T;
  using Total = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T kLowest = Limits::has_infinity ? -kHighest : Limits::lowest();
  static constexpr T kIdentity = kIsMaximum ? kLowest : kHighest;
  static bool IsBetter(T x, T best) { return kIsMaximum ? x > best : x < best; }
  static T Combine(T best, T x) { return IsBetter(x, best) | (x != x) ? x : best; }
};

// As in jax/_src/ops/reduction.py.
enum Combination : int64_t { kSum, kProduct, kMaximum, kMinimum };

// Calls `body<Combiner>()`. Integers are added and multiplied without a sign, so that they wrap.
template <typename Body>
void WithCombiner(int64_t combination, XLA_FFI_DataType type, Body body) {
  auto choose = [&]<typename T, typename Wrapping>() {
    if (combination == kSum) return body.template operator()<Sum<Wrapping>>();
    if (combination == kProduct) return body.template operator()<Product<Wrapping>>();
    if (combination == kMaximum) return body.template operator()<Extreme<T, true>>();
    return body.template operator()<Extreme<T, false>>();
  };
  if (type == XLA_FFI_DataType_F32) return choose.template operator()<float, float>();
  if (type == XLA_FFI_DataType_F64) return choose.template operator()<double, double>();
  if (type == XLA_FFI_DataType_S32) return choose.template operator()<int32_t, uint32_t>();
  if (type == XLA_FFI_DataType_S64) return choose.template operator()<int64_t, uint64_t>();
  if (type == XLA_FFI_DataType_U32) return choose.template operator()<uint32_t, uint32_t>();
  if (type == XLA_FFI_DataType_U64) return choose.template operator()<uint64_t, uint64_t>();
  throw std::invalid_argument("It has no kernel for this dtype.");
}

// An array as [outer, length, inner], where `length` spans the axes from `first` to `last`.
struct Along {
  Along(const Tensor& x, int first, int last)
      : outer(x.count(x.shape.size() - first)),
        length(x.count(x.shape.size() - last - 1) / outer),
        inner(x.count() / outer / length) {}

  int64_t outer, length, inner;
};

}  // namespace javelin
