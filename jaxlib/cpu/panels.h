// Matrix products on the calling thread.
//
// BLAS copies both operands first, which costs as much as the arithmetic when the result is narrow.
// These copy the left operand only for a wide result, and then are as fast as OpenBLAS.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace javelin {

// A matrix whose element (i, j) is data[rows[i] + columns[j]], as are the patches of an image.
template <typename T>
struct Scattered {
  const T* data;
  std::span<const int64_t> rows, columns;
};

// The offsets 0, step, 2 step and so on.
std::vector<int64_t> EvenOffsets(int64_t count, int64_t step);

// The right operand of a product, copied into strips that are two vector registers wide.
template <typename T>
class Panels {
 public:
  // Makes room for a matrix of at most this size.
  Panels(int64_t rows, int64_t columns);

  // Takes the matrix whose element (i, j) is data[i * row_step + j * column_step].
  void Fill(const T* data, int64_t rows, int64_t columns, int64_t row_step, int64_t column_step);

  // Writes `x @ this` to `out`, or adds it. The rows of `out` are `step` apart.
  void Multiply(Scattered<T> x, T* out, int64_t step, bool adds) const;

 private:
  int64_t columns_ = 0;
  std::unique_ptr<T[]> memory_;
  T* strips_;
};

// Writes `x @ y` to `out`, whose rows are `step` apart. It copies only those strips of `y` that are
// not contiguous, or that many rows of `x` share.
template <typename T>
void MultiplyMatrices(Scattered<T> x, const T* y, int64_t columns, int64_t row_step,
                      int64_t column_step, T* out, int64_t step);

}  // namespace javelin
