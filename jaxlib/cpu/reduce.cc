// Reductions over neighbouring axes. The order of additions depends on the shape alone, and not on
// the number of threads or the width of vectors.

#include <algorithm>
#include <vector>

#include "jaxlib/cpu/combiners.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// So many elements are combined in their own precision, before they join a `Total`.
constexpr int64_t kRun = 32;
// A row is dealt out to this many vector lanes.
constexpr int64_t kLanes = 32;
// So many columns advance together.
constexpr int64_t kColumns = 1024;
constexpr int64_t kElementsPerTask = 1 << 16;

int64_t PartsOf(int64_t size, int64_t part) { return (size + part - 1) / part; }

template <typename C, typename T = C::Element>
[[gnu::always_inline]] inline C::Total FoldRow(const T* __restrict x, int64_t length) {
  typename C::Total total = C::kIdentity;
  int64_t i = 0;
  while (length - i >= kLanes) {
    const int64_t end = i + std::min((length - i) / kLanes, kRun) * kLanes;
    T lanes[kLanes];
    std::fill_n(lanes, kLanes, C::kIdentity);
    for (; i < end; i += kLanes) {
#pragma GCC unroll 4
      for (int j = 0; j < kLanes; ++j) lanes[j] = C::Combine(lanes[j], x[i + j]);
    }
    for (int j = 0; j < 16; ++j) lanes[j] = C::Combine(lanes[j], lanes[j + 16]);
    for (int j = 0; j < 8; ++j) lanes[j] = C::Combine(lanes[j], lanes[j + 8]);
    for (int j = 0; j < 4; ++j) lanes[j] = C::Combine(lanes[j], lanes[j + 4]);
    total = C::Combine(total,
                       C::Combine(C::Combine(lanes[0], lanes[1]), C::Combine(lanes[2], lanes[3])));
  }
  for (; i < length; ++i) total = C::Combine(total, x[i]);
  return total;
}

// Each of `count` rows has `length` elements.
template <typename C, typename Out, typename T = C::Element>
[[gnu::target_clones("avx2", "default")]]
void FoldRows(const T* __restrict x, Out* __restrict out, int64_t count, int64_t length) {
  for (int64_t row = 0; row < count; ++row) out[row] = FoldRow<C>(x + row * length, length);
}

template <typename C, typename Out, typename T = C::Element>
[[gnu::target_clones("avx2", "default")]]
void FoldColumns(const T* __restrict x, Out* __restrict out, int64_t length, int64_t step,
                 int64_t columns) {
  typename C::Total totals[kColumns];
  T run[kColumns];
  std::fill_n(totals, columns, C::kIdentity);
  for (int64_t start = 0; start < length; start += kRun) {
    std::fill_n(run, columns, C::kIdentity);
    for (int64_t i = start; i < std::min(start + kRun, length); ++i) {
      for (int64_t j = 0; j < columns; ++j) run[j] = C::Combine(run[j], x[i * step + j]);
    }
    for (int64_t j = 0; j < columns; ++j) totals[j] = C::Combine(totals[j], run[j]);
  }
  std::copy_n(totals, columns, out);
}

// Rows that would fill no vector are taken several at a time, as one wider row.
template <typename C, typename Out, typename T = C::Element>
void FoldNarrow(const T* x, Out* out, int64_t length, int64_t columns) {
  const int64_t group = 4 * kLanes / columns, width = group * columns, count = length / group;
  typename C::Total totals[4 * kLanes];
  FoldColumns<C>(x, totals, count, width, width);
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 1; i < group; ++i) totals[j] = C::Combine(totals[j], totals[i * columns + j]);
    for (int64_t i = count * group; i < length; ++i)
      totals[j] = C::Combine(totals[j], x[i * columns + j]);
    out[j] = totals[j];
  }
}

// Fills out[outer, pieces, inner] with the totals of pieces of the middle axis.
template <typename C, typename Out, typename T = C::Element>
void FoldPieces(const T* x, Out* out, Along shape, int64_t piece_length) {
  const auto [outer, length, inner] = shape;
  const int64_t pieces = PartsOf(length, piece_length), blocks = PartsOf(inner, kColumns);
  const int64_t grain = kElementsPerTask / piece_length / std::min(inner, kColumns);
  InParallelRanges(outer * pieces * blocks, grain, [&](int64_t begin, int64_t end) {
    if (inner == 1 && pieces == 1)
      return FoldRows<C>(x + begin * length, out + begin, end - begin, length);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % blocks * kColumns, piece = task / blocks;
      const int64_t start = piece % pieces * piece_length;
      const int64_t size = std::min(piece_length, length - start);
      const T* from = x + (piece / pieces * length + start) * inner + column;
      if (inner == 1) {
        FoldRows<C>(from, out + piece, 1, size);
      } else if (inner < kLanes && size * inner >= 16 * kLanes) {
        FoldNarrow<C>(from, out + piece * inner, size, inner);
      } else {
        FoldColumns<C>(from, out + piece * inner + column, size, inner,
                       std::min(kColumns, inner - column));
      }
    }
  });
}

template <typename C, typename T = C::Element>
void Fold(const T* x, T* out, Along shape) {
  const auto [outer, length, inner] = shape;
  const int64_t piece_length = std::max(kElementsPerTask / inner, 8 * kRun);
  if (length <= piece_length) return FoldPieces<C>(x, out, shape, length);
  const int64_t pieces = PartsOf(length, piece_length);
  std::vector<typename C::Total> totals(outer * pieces * inner);
  FoldPieces<C>(x, totals.data(), shape, piece_length);
  for (int64_t i = 0; i < outer; ++i) {
    auto* first = &totals[i * pieces * inner];
    for (int64_t piece = 1; piece < pieces; ++piece) {
      for (int64_t j = 0; j < inner; ++j) first[j] = C::Combine(first[j], first[piece * inner + j]);
    }
    std::copy_n(first, inner, out + i * inner);
  }
}

// The options are the `Combination`, and the first and last axis. The operand is not empty.
void Reduce(const Call& call) {
  const Tensor& x = call.operands[0];
  WithCombiner(call.options[0], x.type, [&]<typename C, typename T = C::Element>() {
    Fold<C>(x.As<T>(), call.results[0].As<T>(), Along(x, call.options[1], call.options[2]));
  });
}

template <typename C, typename T = C::Element>
[[gnu::always_inline]] inline bool Displaces(T x, T best) {
  return C::IsBetter(x, best) | ((x != x) & (best == best));
}

// Finds the best stretch with vectors, and then the element in it.
template <typename C, typename T = C::Element>
[[gnu::target_clones("avx2", "default")]]
int32_t FindInRow(const T* x, int64_t length) {
  constexpr int64_t kStretch = 4 * kLanes;
  int64_t position = 0;
  T best = x[0];
  for (int64_t start = 0; start < length; start += kStretch) {
    const T extreme = FoldRow<C>(x + start, std::min(kStretch, length - start));
    if (Displaces<C>(extreme, best)) best = extreme, position = start;
  }
  while (position + 1 < length && Displaces<C>(best, x[position])) ++position;
  return position;
}

template <typename C, typename T = C::Element>
[[gnu::target_clones("avx2", "default")]]
void FindInColumns(const T* __restrict x, int32_t* __restrict positions, int32_t length,
                   int64_t step, int64_t columns) {
  T best[kColumns];
  std::copy_n(x, columns, best);
  std::fill_n(positions, columns, 0);
  for (int32_t i = 1; i < length; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const T candidate = x[i * step + j];
      const bool wins = Displaces<C>(candidate, best[j]);
      positions[j] = wins ? i : positions[j];
      best[j] = wins ? candidate : best[j];
    }
  }
}

template <typename C, typename T = C::Element>
void Find(const T* x, int32_t* positions, Along shape) {
  const auto [outer, length, inner] = shape;
  const int64_t width = kColumns / 4, blocks = PartsOf(inner, width);
  const int64_t grain = kElementsPerTask / length / std::min(inner, width);
  InParallelRanges(outer * blocks, grain, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / blocks, column = task % blocks * width;
      const T* from = x + row * length * inner + column;
      if (inner == 1) {
        positions[row] = FindInRow<C>(from, length);
      } else {
        FindInColumns<C>(from, positions + row * inner + column, length, inner,
                         std::min(width, inner - column));
      }
    }
  });
}

// The first position of a maximum or minimum, as int32. The options are as for `Reduce`.
void ArgExtreme(const Call& call) {
  const Tensor& x = call.operands[0];
  WithCombiner(call.options[0], x.type, [&]<typename C, typename T = C::Element>() {
    if constexpr (requires { C::kHighest; }) {
      Find<C>(x.As<T>(), call.results[0].As<int32_t>(), Along(x, call.options[1], call.options[2]));
    } else {
      throw std::invalid_argument("Only an extreme has a position.");
    }
  });
}

const Kernel kReduce("reduce", Reduce);
const Kernel kArgExtreme("arg_extreme", ArgExtreme);

}  // namespace
}  // namespace javelin
