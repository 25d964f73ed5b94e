#include "jaxlib/cpu/panels.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "jaxlib/cpu/memory.h"

namespace javelin {
namespace {

// Twelve accumulators, two pieces of a strip and a factor fill sixteen registers.
constexpr int kTileRows = 6;
// So much of a strip stays in the first cache, and so many rows of the left operand in the second.
constexpr int64_t kDepth = 256, kBlockRows = 32 * kTileRows;
constexpr int64_t kAlignment = 64, kWidestStrip = 128;
// Fewer rows of the left operand do not repay the copy of a strip.
constexpr int64_t kFewestRowsForCopy = 25;
// A copy of a block of the left operand is read from start to end, so it need not fit that cache.
constexpr int64_t kCopiedBlockRows = 128 * kTileRows;

// One strip of the right operand, and the rows of the left one that meet it.
template <typename T>
struct Work {
  Scattered<T> x;
  const T* strip;
  int64_t strip_step, width;
  T* out;
  int64_t step;
  bool adds;
};

template <typename T, int kBytes, int kRows, int kVectors>
[[gnu::always_inline]] inline void MultiplyTile(const Work<T>& work, int64_t first) {
  using Vector [[gnu::vector_size(kBytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  constexpr int kLanes = kBytes / sizeof(T);
  const int64_t height = work.x.rows.size() - first, strip_step = work.strip_step;
  const T *rows[kRows], *strip = work.strip;
  Vector sums[kRows][kVectors] = {};
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i)
    rows[i] = work.x.data + work.x.rows[first + std::min<int64_t>(i, height - 1)];
  if (work.adds) {
    for (int64_t i = 0; i < std::min<int64_t>(kRows, height); ++i) {
      const T* row = work.out + (first + i) * work.step;
      __builtin_prefetch(row, 1);
      __builtin_prefetch(row + work.width - 1, 1);
    }
  }
#pragma GCC unroll 4
  for (const int64_t column : work.x.columns) {
    const Vector left = *reinterpret_cast<const Vector*>(strip);
    const Vector right = *reinterpret_cast<const Vector*>(strip + (kVectors - 1) * kLanes);
    strip += strip_step;
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      sums[i][0] += rows[i][column] * left;
      if constexpr (kVectors == 2) sums[i][1] += rows[i][column] * right;
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    if (i >= height) break;
    T* row = work.out + (first + i) * work.step;
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v, row += kLanes) {
      const Vector sum = sums[i][v];
      if (const int64_t left = work.width - v * kLanes; left >= kLanes) {
        Vector& whole = *reinterpret_cast<Vector*>(row);
        whole = work.adds ? whole + sum : sum;
      } else {
        T lanes[kLanes];
        std::memcpy(lanes, &sum, sizeof sum);
        for (int j = 0; j < kLanes; ++j) {
          if (j < left) row[j] = work.adds ? row[j] + lanes[j] : lanes[j];
        }
      }
    }
  }
}

template <typename T, int kBytes, int kVectors>
[[gnu::always_inline]] inline void MultiplyRows(const Work<T>& work) {
  int64_t i = 0;
  const int64_t m = work.x.rows.size();
  for (; m - i > 4 && m - i != 7 && m - i != 8; i += kTileRows)
    MultiplyTile<T, kBytes, kTileRows, kVectors>(work, i);
  for (; i < m; i += 4) MultiplyTile<T, kBytes, 4, kVectors>(work, i);
}

template <typename T, int kBytes>
[[gnu::always_inline]] inline void MultiplyAll(const Work<T>& work) {
  if (work.width * sizeof(T) > kBytes) return MultiplyRows<T, kBytes, 2>(work);
  MultiplyRows<T, kBytes, 1>(work);
}

template <typename T>
[[gnu::target("avx512f")]] void MultiplyWithAvx512(const Work<T>& work) {
  MultiplyAll<T, 64>(work);
}

template <typename T>
[[gnu::target("avx2,fma")]] void MultiplyWithAvx2(const Work<T>& work) {
  MultiplyAll<T, 32>(work);
}

int VectorBytes() {
  if (__builtin_cpu_supports("avx512f")) return 64;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? 32 : 16;
}

template <typename T>
int64_t StripWidth() {
  return 2 * VectorBytes() / sizeof(T);
}

// Fills a strip with `columns` columns, and zeros.
template <typename T>
[[gnu::target_clones("avx2", "default")]]
void FillStrip(const T* __restrict data, int64_t rows, int64_t columns, int64_t row_step,
               int64_t column_step, int64_t width, T* __restrict strip) {
  constexpr int64_t kPiece = 32 / sizeof(T);
  if (columns == width && column_step == 1) {
    for (int64_t i = 0; i < rows; ++i) {
      __builtin_prefetch(data + i * row_step + 2 * width - 1, 0, 2);  // For the next strip.
      __builtin_prefetch(data + i * row_step + width, 0, 2);
      for (int64_t j = 0; j < width; j += kPiece)
        std::memcpy(strip + i * width + j, data + i * row_step + j, 32);
    }
    return;
  }
  if (columns < width) std::fill_n(strip, rows * width, T{0});
  int64_t j = 0;
  for (; row_step == 1 && j + 4 <= columns; j += 4) {
    const T* from = data + j * column_step;
    for (int64_t i = 0; i < rows; ++i) {
      for (int c = 0; c < 4; ++c) strip[i * width + j + c] = from[c * column_step + i];
    }
  }
  for (; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) strip[i * width + j] = data[i * row_step + j * column_step];
  }
}

// Room for a block of the left operand, in the order in which tiles read it.
template <typename T>
class CopiedBlock {
 public:
  CopiedBlock(int64_t height, int64_t depth)
      : memory_(AllocateScratch<T>(height * depth)),
        rows_(height),
        columns_(EvenOffsets(depth, kTileRows)) {
    for (int64_t i = 0; i < height; ++i) rows_[i] = (i - i % kTileRows) * depth + i % kTileRows;
  }

  Scattered<T> Fill(Scattered<T> x) {
    const int64_t m = x.rows.size(), k = x.columns.size();
    // Where a column lies together, a few columns are read side by side, each from start to end.
    const int64_t piece = m > 1 && x.rows[1] - x.rows[0] == 1 ? 8 : k;
    for (int64_t start = 0; start < k; start += piece) {
      for (int64_t first = 0; first < m; first += kTileRows) {
        const T* rows[kTileRows];
        for (int i = 0; i < kTileRows; ++i) rows[i] = x.data + x.rows[std::min(first + i, m - 1)];
        T* __restrict to = &memory_[rows_[first] + start * kTileRows];
        for (const int64_t column : x.columns.subspan(start, std::min(piece, k - start))) {
          for (int i = 0; i < kTileRows; ++i) *to++ = rows[i][column];
        }
      }
    }
    return {memory_.get(), std::span(rows_).first(m), std::span(columns_).first(k)};
  }

 private:
  Scratch<T> memory_;
  std::vector<int64_t> rows_, columns_;
};

// Whether a right operand of `n` columns repays that copy. It does so sooner if the terms of a sum
// lie so far apart that they compete for the same few lines of the caches.
template <typename T>
bool IsWorthCopying(Scattered<T> x, int64_t n) {
  const int64_t m = x.rows.size(), k = x.columns.size();
  if (m <= kBlockRows || k < 64) return false;
  const bool has_distant_terms = x.columns[1] - x.columns[0] >= int64_t{2048 / sizeof(T)};
  return has_distant_terms ? n >= 128 : n >= 384 && k > kDepth;
}

// Where the strip lies that starts at row `l` and column `j`, and the step between its rows.
template <typename T>
using Strip = std::pair<const T*, int64_t>;

template <typename T, typename FindStrip>
void MultiplyByStrips(Scattered<T> x, int64_t n, T* out, int64_t step, bool adds, FindStrip find) {
  const int bytes = VectorBytes();
  const int64_t m = x.rows.size(), k = x.columns.size(), width = StripWidth<T>();
  // Equal parts, so that the last is not too short to pay for its stores.
  const int64_t parts = (k + kDepth - 1) / kDepth, depth = (k + parts - 1) / parts;
  const bool copies = IsWorthCopying(x, n);
  const int64_t most_rows = copies ? kCopiedBlockRows : kBlockRows;
  const int64_t blocks = (m + most_rows - 1) / most_rows;
  const int64_t height = (m + blocks * kTileRows - 1) / (blocks * kTileRows) * kTileRows;
  std::optional<CopiedBlock<T>> copy;
  if (copies) copy.emplace(height, depth);
  for (int64_t i = 0; i < m; i += height) {
    for (int64_t l = 0; l < k; l += depth) {
      Scattered<T> part{x.data, x.rows.subspan(i, std::min(height, m - i)),
                        x.columns.subspan(l, std::min(depth, k - l))};
      if (copy) part = copy->Fill(part);
      for (int64_t j = 0; j < n; j += width) {
        const auto [strip, strip_step] = find(l, std::ssize(part.columns), j);
        const Work<T> work{
            part, strip,        strip_step, std::min(width, n - j), out + i * step + j,
            step, adds || l > 0};
        if (bytes == 64) {
          MultiplyWithAvx512(work);
        } else if (bytes == 32) {
          MultiplyWithAvx2(work);
        } else {
          MultiplyAll<T, 16>(work);
        }
      }
    }
  }
}

}  // namespace

std::vector<int64_t> EvenOffsets(int64_t count, int64_t step) {
  std::vector<int64_t> offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

template <typename T>
Panels<T>::Panels(int64_t rows, int64_t columns) {
  const int64_t width = StripWidth<T>(), size = rows * ((columns + width - 1) / width * width);
  memory_ = std::make_unique_for_overwrite<T[]>(size + kAlignment / sizeof(T));
  strips_ = memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % kAlignment / sizeof(T);
}

template <typename T>
void Panels<T>::Fill(const T* data, int64_t rows, int64_t columns, int64_t row_step,
                     int64_t column_step) {
  columns_ = columns;
  const int64_t width = StripWidth<T>();
  for (int64_t j = 0; j < columns; j += width) {
    FillStrip(data + j * column_step, rows, std::min(width, columns - j), row_step, column_step,
              width, strips_ + j * rows);
  }
}

template <typename T>
void Panels<T>::Multiply(Scattered<T> x, T* out, int64_t step, bool adds) const {
  if (x.rows.empty()) return;
  const int64_t k = x.columns.size(), width = StripWidth<T>();
  MultiplyByStrips(x, columns_, out, step, adds, [&](int64_t l, int64_t, int64_t j) {
    return Strip<T>{strips_ + j * k + l * width, width};
  });
}

template <typename T>
void MultiplyMatrices(Scattered<T> x, const T* y, int64_t columns, int64_t row_step,
                      int64_t column_step, T* out, int64_t step) {
  alignas(kAlignment) T copy[kDepth * kWidestStrip / sizeof(T)];
  const int64_t width = StripWidth<T>();
  const bool is_shared = std::ssize(x.rows) >= kFewestRowsForCopy && row_step > 2 * width;
  MultiplyByStrips(x, columns, out, step, false, [&](int64_t l, int64_t depth, int64_t j) {
    const T* strip = y + l * row_step + j * column_step;
    const int64_t used = std::min(width, columns - j);
    if (column_step == 1 && !is_shared && (used == width || 2 * used == width))
      return Strip<T>{strip, row_step};
    FillStrip(strip, depth, used, row_step, column_step, width, copy);
    return Strip<T>{copy, width};
  });
}

template void MultiplyMatrices(Scattered<float>, const float*, int64_t, int64_t, int64_t, float*,
                               int64_t);
template void MultiplyMatrices(Scattered<double>, const double*, int64_t, int64_t, int64_t, double*,
                               int64_t);
template class Panels<float>;
template class Panels<double>;

}  // namespace javelin
