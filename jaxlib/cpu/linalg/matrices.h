// Elements and layouts. Our arrays are row-major, and LAPACK's are column-major.

#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <type_traits>

#include "jaxlib/cpu/linalg/batch.h"

namespace javelin {

template <typename T>
using RealOf = decltype(std::abs(T{}));

template <typename T>
inline constexpr bool kIsComplex = !std::is_floating_point_v<T>;

// Calls `body.operator()<T>()` for the element type of the first operand.
template <typename Body>
void ForElementType(const Call& call, Body body) {
  switch (call.operands[0].type) {
    case XLA_FFI_DataType_F32:
      return body.template operator()<float>();
    case XLA_FFI_DataType_F64:
      return body.template operator()<double>();
    case XLA_FFI_DataType_C64:
      return body.template operator()<std::complex<float>>();
    case XLA_FFI_DataType_C128:
      return body.template operator()<std::complex<double>>();
    default:
      throw std::invalid_argument("It takes float32, float64, complex64 and complex128.");
  }
}

// Registers the function template `function<T>(call)` as a kernel.
#define JAVELIN_LINALG_KERNEL(name, function)                       \
  const Kernel k##function(name, [](const Call& call) {             \
    ForElementType(call, [&]<typename T>() { function<T>(call); }); \
  })

// Up to this order, plain loops beat the cost of calling LAPACK.
inline constexpr int64_t kLargestSmallOrder = 12;

// Calls `body(n)`, with a constant for the tiniest real matrices, so that their loops unroll.
template <typename T, typename Body>
void WithOrder(int64_t n, Body body) {
  if constexpr (!kIsComplex<T>) {
    if (n == 2) return body(std::integral_constant<int64_t, 2>{});
    if (n == 3) return body(std::integral_constant<int64_t, 3>{});
    if (n == 4) return body(std::integral_constant<int64_t, 4>{});
  }
  body(n);
}

template <typename T>
T Conjugate(T x) {
  if constexpr (kIsComplex<T>) x = std::conj(x);
  return x;
}

// The measure by which LAPACK chooses pivots.
template <typename T>
RealOf<T> PivotSize(T x) {
  if constexpr (kIsComplex<T>)
    return std::abs(x.real()) + std::abs(x.imag());
  else
    return std::abs(x);
}

template <typename T>
bool AllFinite(const T* x, int64_t size) {
  return std::all_of(
      x, x + size, [](T v) { return std::isfinite(std::real(v)) && std::isfinite(std::imag(v)); });
}

template <typename T>
T NotANumber() {
  constexpr auto nan = std::numeric_limits<RealOf<T>>::quiet_NaN();
  if constexpr (kIsComplex<T>)
    return {nan, nan};
  else
    return nan;
}

template <typename... Ts>
void FillWithNan(Item item, Item::Part<Ts>... results) {
  (std::fill_n(item[results], results.size, NotANumber<Ts>()), ...);
}

// Calls `body(i, j)` for each j < i < n, in an order that keeps a matrix's rows and columns cached.
template <typename Body>
void ForEachBelowDiagonal(int64_t n, Body body) {
  constexpr int64_t kTile = 16;
  for (int64_t top = 0; top < n; top += kTile)
    for (int64_t left = 0; left <= top; left += kTile)
      for (int64_t i = top; i < std::min(top + kTile, n); ++i)
        for (int64_t j = left; j < std::min(left + kTile, i); ++j) body(i, j);
}

// `from` has `rows` runs of `columns` elements. A square matrix may be transposed in place.
template <typename T>
[[gnu::noinline]] void Transpose(const T* from, int64_t rows, int64_t columns, T* to) {
  if (rows == 0 || columns == 0) return;  // Empty arrays may all have one address.
  if (from == to) {
    ForEachBelowDiagonal(
        rows, [=](int64_t i, int64_t j) { std::swap(to[i * rows + j], to[j * rows + i]); });
    return;
  }
  constexpr int64_t kTile = 8, kBand = 256;
  for (int64_t left = 0; left < columns; left += kBand)
    for (int64_t top = 0; top < rows; top += kTile)
      for (int64_t j = left; j < std::min(left + kBand, columns); ++j)
        for (int64_t i = top; i < std::min(top + kTile, rows); ++i)
          to[j * rows + i] = from[i * columns + j];
}

// A result that LAPACK computes: in its own memory if it is square, or else in the workspace.
template <typename T>
class ColumnMajor {
 public:
  ColumnMajor(Batch& batch, Item::Part<T> result, int64_t rows, int64_t columns)
      : result_(result),
        rows_(rows),
        columns_(columns),
        copy_(batch.Reserve<T>(rows == columns ? 0 : result.size)) {}

  T* Data(Item item) const { return rows_ == columns_ ? item[result_] : item[copy_]; }

  T* Load(Item item, const T* row_major) const {
    Transpose(row_major, rows_, columns_, Data(item));
    return Data(item);
  }

  void Store(Item item) const {
    if (result_.size) Transpose(Data(item), columns_, rows_, item[result_]);
  }

 private:
  const Item::Part<T> result_;
  const int64_t rows_, columns_;
  const Slot<T> copy_;
};

}  // namespace javelin
