// Running sums, products and extremes. Floats accumulate in double precision.

#include <algorithm>

#include "jaxlib/cpu/combiners.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// So many neighbouring totals advance together.
constexpr int64_t kLanes = 256, kRows = 8;
constexpr int64_t kElementsPerTask = 1 << 16;

// Four at a time, so that only one addition in four waits for the last. Like a plain loop, it never
// falls where no term is negative.
[[gnu::target_clones("avx2", "default")]]
void RunningSum(const float* __restrict x, float* __restrict out, int64_t length) {
  using Floats [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
  using Doubles [[gnu::vector_size(32)]] = double;
  constexpr Doubles kZeros = {-0.0, -0.0, -0.0, -0.0};
  Doubles total = kZeros;
  int64_t i = 0;
  for (; i + 4 <= length; i += 4) {
    Doubles sums = {x[i], x[i + 1], x[i + 2], x[i + 3]};
    sums += __builtin_shufflevector(kZeros, sums, 0, 4, 2, 6);
    sums += __builtin_shufflevector(kZeros, sums, 0, 1, 5, 5);
    *reinterpret_cast<Floats*>(out + i) = __builtin_convertvector(total + sums, Floats);
    total += __builtin_shufflevector(sums, sums, 3, 3, 3, 3);
  }
  for (double last = total[0]; i < length; ++i) out[i] = last += x[i];
}

// It goes by the shape alone, since the order of the additions must not depend on the threads.
template <typename C>
bool HasRunningSum(int64_t length, int64_t step) {
  return std::is_same_v<C, Sum<float>> && step == 1 && length >= 16;
}

template <typename C, typename T = C::Element>
[[gnu::target_clones("avx2", "default")]]
void RunLanes(const T* __restrict x, T* __restrict out, int64_t length, int64_t step,
              int64_t lanes) {
  if constexpr (std::is_same_v<C, Sum<float>>) {
    if (HasRunningSum<C>(length, step)) return RunningSum(x, out, length);
  }
  if (lanes == 1) {
    typename C::Total total = C::kIdentity;
    for (int64_t i = 0; i < length; ++i) out[i * step] = total = C::Combine(total, x[i * step]);
    return;
  }
  typename C::Total totals[kLanes];
  std::fill_n(totals, lanes, C::kIdentity);
  for (int64_t i = 0; i < length; ++i) {
    for (int64_t j = 0; j < lanes; ++j)
      out[i * step + j] = totals[j] = C::Combine(totals[j], x[i * step + j]);
  }
}

// Along the last axis, a step would wait for the one before, so several rows advance together.
template <typename C, typename T = C::Element>
[[gnu::target_clones("avx2", "default")]]
void RunRows(const T* __restrict x, T* __restrict out, int64_t length, int64_t step) {
  typename C::Total totals[kRows];
  std::fill_n(totals, kRows, C::kIdentity);
  for (int64_t i = 0; i != length * step; i += step) {
    T terms[kRows];
    for (int j = 0; j < kRows; ++j) terms[j] = x[j * length + i];
#pragma GCC unroll 1
    for (int j = 0; j < kRows; ++j) terms[j] = totals[j] = C::Combine(totals[j], terms[j]);
    for (int j = 0; j < kRows; ++j) out[j * length + i] = terms[j];
  }
}

// The options are the `Combination`, the axis, and whether to start from its end.
void Cumulative(const Call& call) {
  const Tensor& x = call.operands[0];
  if (x.bytes == 0) return;
  const auto [outer, length, inner] = Along(x, call.options[1], call.options[1]);
  const int64_t blocks = (inner + kLanes - 1) / kLanes;
  const int64_t start = call.options[2] ? (length - 1) * inner : 0;
  const int64_t step = call.options[2] ? -inner : inner;
  const int64_t grain = kElementsPerTask / length / std::min(inner, kLanes);
  WithCombiner(call.options[0], x.type, [&]<typename C, typename T = C::Element>() {
    InParallelRanges(outer * blocks, grain, [&](int64_t begin, int64_t end) {
      const bool takes_rows = inner == 1 && !HasRunningSum<C>(length, step);
      for (; takes_rows && begin + kRows <= end; begin += kRows) {
        const int64_t offset = begin * length + start;
        RunRows<C>(x.As<T>() + offset, call.results[0].As<T>() + offset, length, step);
      }
      for (int64_t task = begin; task < end; ++task) {
        const int64_t lane = task % blocks * kLanes;
        const int64_t offset = task / blocks * length * inner + lane + start;
        RunLanes<C>(x.As<T>() + offset, call.results[0].As<T>() + offset, length, step,
                    std::min(kLanes, inner - lane));
      }
    });
  });
}

const Kernel kCumulative("cumulative", Cumulative);

}  // namespace
}  // namespace javelin
