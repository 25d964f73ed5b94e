// The positions of the largest integers of each row, from the largest on. Of equal ones, the first
// comes first. It maps int32 or int64 [..., n] to int32[..., k].

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

constexpr int64_t kElementsPerTask = 1 << 14;

template <typename T>
void TopK(const Call& call) {
  const Tensor &x = call.operands[0], &positions = call.results[0];
  const int64_t n = x.extent(-1), k = positions.extent(-1);
  InParallelRanges(x.count(1), kElementsPerTask / n, [&](int64_t begin, int64_t end) {
    // Candidates gather until there are twice k, and then the better half raises the threshold.
    std::vector<int32_t> best;
    for (int64_t i = begin; i < end; ++i) {
      const T* row = x.As<T>() + i * n;
      auto precedes = [row](int32_t a, int32_t b) {
        return row[a] != row[b] ? row[a] > row[b] : a < b;
      };
      best.resize(k);
      std::iota(best.begin(), best.end(), 0);
      T threshold = *std::min_element(row, row + k);
      for (int64_t j = k; j < n; ++j) {
        if (row[j] <= threshold) continue;
        best.push_back(j);
        if (std::ssize(best) < 2 * k) continue;
        std::ranges::nth_element(best, best.begin() + k - 1, precedes);
        best.resize(k);
        threshold = row[best.back()];
      }
      std::ranges::sort(best, precedes);
      std::copy_n(best.begin(), k, positions.As<int32_t>() + i * k);
    }
  });
}

const Kernel kTopK("top_k", [](const Call& call) {
  call.operands[0].type == XLA_FFI_DataType_S32 ? TopK<int32_t>(call) : TopK<int64_t>(call);
});

}  // namespace
}  // namespace javelin
