// The kernel "recursive_filter": (x, b, a, state) -> (y, final state).
//
// It is a cascade of sections in transposed direct form II. Each has a row of `b` and of `a`, whose
// first entry is taken for 1, and a row of `state`, which is shorter by one.

#include <array>

#include "jaxlib/cpu/linalg/matrices.h"

namespace javelin {
namespace {

template <typename T>
struct Sections {
  const T *b, *a;
  T* state;
};

// Passes one sample through one section.
template <typename T>
[[gnu::always_inline]] inline T Step(int64_t order, const T* __restrict b, const T* __restrict a,
                                     T* __restrict z, T x) {
  const T y = z[0] + b[0] * x;
#pragma GCC unroll 8
  for (int64_t k = 1; k < order; ++k) z[k - 1] = z[k] + b[k] * x - a[k] * y;
  z[order - 1] = b[order] * x - a[order] * y;
  return y;
}

// With the sizes fixed, the state stays in registers, and the sections' latencies overlap.
template <int64_t kOrder, int64_t kCount, typename T>
void FilterInRegisters(Sections<T> sections, int64_t n, const T* x, T* y) {
  T b[kCount * (kOrder + 1)], a[kCount * (kOrder + 1)], z[kCount * kOrder];
  std::copy_n(sections.b, std::size(b), b);
  std::copy_n(sections.a, std::size(a), a);
  std::copy_n(sections.state, std::size(z), z);
  for (int64_t i = 0; i < n; ++i) {
    T sample = x[i];
#pragma GCC unroll 4
    for (int64_t s = 0; s < kCount; ++s)
      sample = Step(kOrder, b + s * (kOrder + 1), a + s * (kOrder + 1), z + s * kOrder, sample);
    y[i] = sample;
  }
  std::copy_n(z, std::size(z), sections.state);
}

// Applies the first few of `count` sections, and returns how many. `x` may be `y`.
template <typename T>
int64_t FilterSome(Sections<T> sections, int64_t order, int64_t count, int64_t n, const T* x,
                   T* y) {
  if constexpr (!kIsComplex<T>) {
    static constexpr std::array kByCount{FilterInRegisters<2, 1, T>, FilterInRegisters<2, 2, T>,
                                         FilterInRegisters<2, 3, T>, FilterInRegisters<2, 4, T>};
    static constexpr std::array kByOrder{FilterInRegisters<1, 1, T>, FilterInRegisters<2, 1, T>,
                                         FilterInRegisters<3, 1, T>, FilterInRegisters<4, 1, T>,
                                         FilterInRegisters<5, 1, T>, FilterInRegisters<6, 1, T>,
                                         FilterInRegisters<7, 1, T>, FilterInRegisters<8, 1, T>};
    if (order == 2) {
      count = std::min(count, std::ssize(kByCount));
      kByCount[count - 1](sections, n, x, y);
      return count;
    }
    if (order <= std::ssize(kByOrder)) {
      kByOrder[order - 1](sections, n, x, y);
      return 1;
    }
  }
  for (int64_t i = 0; i < n; ++i) y[i] = Step(order, sections.b, sections.a, sections.state, x[i]);
  return 1;
}

template <typename T>
void RecursiveFilter(const Call& call) {
  const int64_t n = call.operands[0].extent(-1);
  const int64_t count = call.operands[3].extent(-2), order = call.operands[3].extent(-1);
  Batch batch(call, 1);
  const auto x = batch.Operand<T>(0), b = batch.Operand<T>(1), a = batch.Operand<T>(2);
  const auto initial = batch.Operand<T>(3);
  const auto y = batch.Result<T>(0), state = batch.Result<T>(1);
  auto filter_one = [&](Item item) {
    std::copy_n(item[initial], initial.size, item[state]);
    for (int64_t s = 0; s < count;) {
      const int64_t row = s * (order + 1);
      const Sections<T> rest{item[b] + row, item[a] + row, item[state] + s * order};
      s += FilterSome(rest, order, count - s, n, s ? item[y] : item[x], item[y]);
    }
  };
  batch.Run(10.0 * n * count * (order + 1), filter_one, false);
}

JAVELIN_LINALG_KERNEL("recursive_filter", RecursiveFilter);

}  // namespace
}  // namespace javelin
