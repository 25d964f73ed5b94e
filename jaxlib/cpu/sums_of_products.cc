// Euclidean norms, means, and long products with a vector. Totals are in double precision, in an
// order that depends on the shape alone.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "jaxlib/cpu/combiners.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// A row is dealt out to lanes. Each adds a run of terms in their own precision.
constexpr int64_t kLanes = 32, kRun = 32;
constexpr int64_t kColumns = 512;
constexpr int64_t kElementsPerTask = 1 << 16;

int64_t PartsOf(int64_t size, int64_t part) { return (size + part - 1) / part; }

// `term(i, k)` is the term of the element i, which is the k-th along the summed axes.
template <typename Term>
[[gnu::target_clones("avx2", "default")]]
double SumRow(Term term, int64_t first, int64_t begin, int64_t end) {
  double total = 0;
  int64_t k = begin;
  while (end - k >= kLanes) {
    const int64_t stop = k + std::min((end - k) / kLanes, kRun) * kLanes;
    decltype(term(0, 0)) lanes[kLanes] = {};
    for (; k < stop; k += kLanes) {
#pragma GCC unroll 4
      for (int j = 0; j < kLanes; ++j) lanes[j] += term(first + k + j, k + j);
    }
    for (int j = 0; j < 16; ++j) lanes[j] += lanes[j + 16];
    for (int j = 0; j < 8; ++j) lanes[j] += lanes[j + 8];
    for (int j = 0; j < 4; ++j) lanes[j] += lanes[j + 4];
    total += (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }
  for (; k < end; ++k) total += term(first + k, k);
  return total;
}

template <typename Term>
[[gnu::target_clones("avx2", "default")]]
void SumColumns(Term term, double* __restrict totals, int64_t first, int64_t begin, int64_t end,
                int64_t step, int64_t columns) {
  decltype(term(0, 0)) run[kColumns];
  for (int64_t start = begin; start < end; start += kRun) {
    std::fill_n(run, columns, 0);
    for (int64_t k = start; k < std::min(start + kRun, end); ++k) {
      for (int64_t j = 0; j < columns; ++j) run[j] += term(first + k * step + j, k);
    }
    for (int64_t j = 0; j < columns; ++j) totals[j] += run[j];
  }
}

// Calls `finish(i, j, total)` for each of the [outer, inner] sums.
template <typename Term, typename Finish>
void SumTerms(Along shape, Term term, Finish finish) {
  const auto [outer, length, inner] = shape;
  const int64_t width = std::min(inner, kColumns), blocks = PartsOf(inner, width);
  const int64_t span = std::min(length, std::max<int64_t>(kElementsPerTask / width, 1024));
  const int64_t pieces = PartsOf(length, span);
  std::vector<double> parts(pieces > 1 ? outer * inner * pieces : 0);
  auto work = [&](int64_t first_task, int64_t last_task) {
    if (inner == 1 && pieces == 1) {
      for (int64_t row = first_task; row < last_task; ++row)
        finish(row, 0, SumRow(term, row * length, 0, length));
      return;
    }
    double totals[kColumns];
    for (int64_t task = first_task; task < last_task; ++task) {
      const int64_t row = task / blocks / pieces, piece = task / blocks % pieces;
      const int64_t column = task % blocks * width, columns = std::min(width, inner - column);
      const int64_t begin = piece * span, end = std::min(begin + span, length);
      if (inner == 1) {
        totals[0] = SumRow(term, row * length, begin, end);
      } else {
        std::fill_n(totals, columns, 0.0);
        SumColumns(term, totals, row * length * inner + column, begin, end, inner, columns);
      }
      for (int64_t j = 0; j < columns; ++j) {
        if (pieces == 1) finish(row, column + j, totals[j]);
        if (pieces > 1) parts[(row * inner + column + j) * pieces + piece] = totals[j];
      }
    }
  };
  InParallelRanges(outer * pieces * blocks, kElementsPerTask / span / width, work);
  for (size_t i = 0; i * pieces < parts.size(); ++i) {
    double total = 0;
    for (int64_t piece = 0; piece < pieces; ++piece) total += parts[i * pieces + piece];
    finish(i / inner, i % inner, total);
  }
}

// A sum whose terms left the range is formed again, from elements that are multiplied by `scale`.
template <bool kSquares, typename T>
double SumScaled(const T* x, Along shape, int64_t row, int64_t column, double scale) {
  const T* first = x + row * shape.length * shape.inner + column;
  auto term = [=](int64_t, int64_t k) {
    const double scaled = first[k * shape.inner] * scale;
    return kSquares ? scaled * scaled : scaled;
  };
  return SumRow(term, 0, 0, shape.length);
}

template <typename T>
void Norms(const T* x, T* out, Along shape) {
  auto square = [x](int64_t i, int64_t) { return static_cast<double>(x[i]) * x[i]; };
  SumTerms(shape, square, [=](int64_t row, int64_t column, double total) {
    double scale = 1;
    // Only squares of doubles can leave the range. They are added again, scaled.
    if (std::is_same_v<T, double> && (total < 0x1p-900 || std::isinf(total))) {
      scale = total < 1 ? 0x1p700 : 0x1p-700;
      total = SumScaled<true>(x, shape, row, column, scale);
    }
    out[row * shape.inner + column] = std::sqrt(total) / scale;
  });
}

// The options are the first and the last axis. The operand is not empty.
void Norm(const Call& call) {
  const Tensor &x = call.operands[0], &out = call.results[0];
  const Along shape(x, call.options[0], call.options[1]);
  if (x.type == XLA_FFI_DataType_F32) return Norms(x.As<float>(), out.As<float>(), shape);
  Norms(x.As<double>(), out.As<double>(), shape);
}

enum class Mean { kOfElements, kOfSquares, kRootOfSquares };

template <Mean kMean, typename T>
void Means(const Tensor& operand, const Tensor& divisors, T* out, Along shape) {
  constexpr bool kSquares = kMean != Mean::kOfElements;
  const T *x = operand.As<T>(), *divisor = divisors.As<T>();
  const int64_t step = divisors.count() > 1;
  // Below this, squares that underflowed may matter.
  const double least = kSquares ? std::numeric_limits<T>::min() * 0x1p24 * shape.length : 0;
  auto term = [x](int64_t i, int64_t) { return kSquares ? x[i] * x[i] : x[i]; };
  SumTerms(shape, term, [=](int64_t row, int64_t column, double total) {
    const int64_t i = row * shape.inner + column;
    const T rounded = total;
    if (std::isfinite(rounded) && std::abs(total) >= least) {
      const T mean = rounded / divisor[i * step];
      out[i] = kMean == Mean::kRootOfSquares ? std::sqrt(mean) : mean;
      return;
    }
    const double scale = std::is_same_v<T, float> ? 1 : std::isfinite(total) ? 0x1p700 : 0x1p-700;
    const double mean = SumScaled<kSquares>(x, shape, row, column, scale) / divisor[i * step];
    if (kMean == Mean::kOfElements) out[i] = mean / scale;
    if (kMean == Mean::kOfSquares) out[i] = mean / scale / scale;
    if (kMean == Mean::kRootOfSquares) out[i] = std::sqrt(mean) / scale;
  });
}

// As for `Norm`. The second operand has one divisor for all results, or one for each.
template <Mean kMean>
void MeanOf(const Call& call) {
  const Tensor &x = call.operands[0], &divisors = call.operands[1], &out = call.results[0];
  const Along shape(x, call.options[0], call.options[1]);
  if (x.type == XLA_FFI_DataType_F32) return Means<kMean>(x, divisors, out.As<float>(), shape);
  Means<kMean>(x, divisors, out.As<double>(), shape);
}

// Contracts an axis of float32 numbers, which the option names, with the same axis of an array of
// the same shape, or else with a vector for each of a leading batch. The operands are not empty.
void LongDot(const Call& call) {
  const Tensor &first = call.operands[0], &second = call.operands[1];
  Along shape(first, call.options[0], call.options[0]);
  const bool are_alike = first.count() == second.count();
  const int64_t batch = are_alike ? 1 : second.count() / shape.length;
  shape.outer /= batch;
  for (int64_t b = 0; b < batch; ++b) {
    const float* x = first.As<float>() + b * (first.count() / batch);
    const float* y = second.As<float>() + b * shape.length;
    float* out = call.results[0].As<float>() + b * shape.outer * shape.inner;
    auto store = [=](int64_t row, int64_t column, double total) {
      out[row * shape.inner + column] = total;
    };
    if (are_alike) {
      SumTerms(shape, [=](int64_t i, int64_t) { return x[i] * y[i]; }, store);
    } else {
      SumTerms(shape, [=](int64_t i, int64_t k) { return x[i] * y[k]; }, store);
    }
  }
}

const Kernel kNorm("norm", Norm);
const Kernel kMean("reduce_mean", MeanOf<Mean::kOfElements>);
const Kernel kMeanSquare("reduce_mean_square", MeanOf<Mean::kOfSquares>);
const Kernel kRootMeanSquare("reduce_root_mean_square", MeanOf<Mean::kRootOfSquares>);
const Kernel kLongDot("long_dot", LongDot);

}  // namespace
}  // namespace javelin
