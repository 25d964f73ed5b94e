// The elements that sorting would put at some places of each row, found without sorting it all.
//
// Operands: rows [..., n] of float32 or float64, and ranks [..., k] of int32. Result: [..., k].

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/memory.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

constexpr int64_t kLongestSorted = 8;
constexpr int64_t kElementsPerTask = 1 << 15;

// Has no branch on the elements, which would be mispredicted half of the time.
template <typename T, typename Predicate>
int64_t Partition(T* row, int64_t begin, int64_t end, Predicate goes_first) {
  int64_t boundary = begin;
  for (int64_t i = begin; i < end; ++i) {
    T value = row[i];
    row[i] = row[boundary];
    row[boundary] = value;
    boundary += goes_first(value);
  }
  return boundary;
}

// Puts the right element at each of the ascending `ranks`, which lie in [begin, end). After
// `patience` partitions it sorts, so that no input takes quadratic time.
template <typename T>
void Select(T* row, int64_t begin, int64_t end, std::span<const int64_t> ranks, int patience) {
  while (!ranks.empty()) {
    int64_t size = end - begin;
    if (size <= kLongestSorted || patience-- == 0) return std::sort(row + begin, row + end);
    T a = row[begin + size / 4], b = row[begin + size / 2], c = row[end - 1 - size / 4];
    T pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    int64_t boundary = Partition(row, begin, end, [pivot](T x) { return x < pivot; });
    // If nothing is below the pivot, its copies are split off, and are then in their places.
    bool is_least = boundary == begin;
    if (is_least) boundary = Partition(row, begin, end, [pivot](T x) { return x <= pivot; });
    size_t lower = std::ranges::lower_bound(ranks, boundary) - ranks.begin();
    if (!is_least) Select(row, begin, boundary, ranks.first(lower), patience);
    begin = boundary;
    ranks = ranks.subspan(lower);
  }
}

template <typename T>
void SelectInRows(const Call& call) {
  const Tensor &rows = call.operands[0], &ranks = call.operands[1];
  int64_t length = rows.extent(-1), wanted = ranks.extent(-1);
  int64_t grain = 1 + kElementsPerTask / (length + wanted);
  InParallelRanges(rows.count(1), grain, [&](int64_t first_row, int64_t end_row) {
    auto numbers = AllocateScratch<T>(length);
    std::vector<int64_t> ascending;
    for (int64_t r = first_row; r < end_row; ++r) {
      int64_t count = 0;
      for (T value : std::span(rows.As<T>() + r * length, length)) {
        numbers[count] = value;
        count += value == value;
      }
      auto rank = [&](int64_t i) {
        return std::clamp<int64_t>(ranks.As<int32_t>()[r * wanted + i], 0, length - 1);
      };
      ascending.clear();
      for (int64_t i = 0; i < wanted; ++i) {
        if (rank(i) < count) ascending.push_back(rank(i));
      }
      std::ranges::sort(ascending);
      Select(numbers.get(), 0, count, ascending, 3 * std::bit_width<uint64_t>(count));
      T* results = call.results[0].As<T>() + r * wanted;
      for (int64_t i = 0; i < wanted; ++i) {
        results[i] = rank(i) < count ? numbers[rank(i)] : std::numeric_limits<T>::quiet_NaN();
      }
    }
  });
}

void OrderStatistics(const Call& call) {
  if (call.results[0].count() == 0) return;
  bool is_single = call.operands[0].type == XLA_FFI_DataType_F32;
  is_single ? SelectInRows<float>(call) : SelectInRows<double>(call);
}

const Kernel kOrderStatistics("order_statistics", OrderStatistics);

}  // namespace
}  // namespace javelin
