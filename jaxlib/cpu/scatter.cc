// Adds many rows of updates to the rows of a table, as segment sums and embeddings' gradients do.

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "jaxlib/cpu/combiners.h"
#include "jaxlib/cpu/memory.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// The updates are cut into parts by their shape alone, so that threads do not change the rounding.
// Each part has a table of its own, and this many times as many updates as the table has elements.
constexpr int64_t kMostParts = 16, kUpdatesPerElement = 16;
constexpr int64_t kElementsPerTask = 1 << 17;
// So many updates may meet in single precision. More would drift, and then stall.
constexpr int64_t kLongestChain = 1 << 12;
// For narrower rows, counting the updates that meet takes longer than adding in double precision.
constexpr int64_t kNarrowestCounted = 8;

// With `counts`, which has a zero for each row, it gives up once too many updates have met. The
// width is a multiple of `kPiece`, which saves a short row the start and the end of a vector loop.
template <int kPiece, typename Total, typename T, typename Index>
[[gnu::target_clones("avx2", "default")]]
bool AddRows(Total* __restrict table, uint64_t rows, int64_t width, const Index* __restrict indices,
             const T* __restrict updates, int64_t count, uint16_t* __restrict counts) {
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t row = indices[i];
    if (row >= rows) continue;
    if (counts != nullptr && ++counts[row] > kLongestChain) return false;
    if (width == 1) {
      table[row] += updates[i];
    } else if constexpr (kPiece == 1) {
      for (int64_t j = 0; j < width; ++j) table[row * width + j] += updates[i * width + j];
    } else {
      using Piece [[gnu::vector_size(kPiece * sizeof(T)), gnu::aligned(1), gnu::may_alias]] = T;
      for (int64_t j = 0; j < width; j += kPiece) {
        *reinterpret_cast<Piece*>(table + row * width + j) +=
            *reinterpret_cast<const Piece*>(updates + i * width + j);
      }
    }
  }
  return true;
}

// Returns false if it `limits_chains`, and too many updates meet in one part.
template <typename T, typename Index, typename Total>
bool AddInParts(const Tensor& x, const Tensor& indices, const Tensor& updates, Total* out,
                bool limits_chains) {
  const int64_t size = x.count(), rows = x.extent(0), width = size / rows, count = indices.count();
  const int64_t part_size = std::max(kUpdatesPerElement * size, kElementsPerTask);
  const int64_t parts = std::clamp<int64_t>(updates.count() / part_size, 1, kMostParts);
  auto add_rows = AddRows<1, Total, T, Index>;
  if constexpr (std::is_same_v<T, Total> && std::is_floating_point_v<T>) {
    constexpr int kPiece = 32 / sizeof(T);
    if (width % kPiece == 0) add_rows = AddRows<kPiece, Total, T, Index>;
  }
  const auto others = AllocateScratch<Total>((parts - 1) * size);
  std::atomic<bool> is_complete = true;
  InParallel(parts, [&](int64_t part) {
    const int64_t begin = count * part / parts, end = count * (part + 1) / parts;
    Total* const table = part ? &others[(part - 1) * size] : out;
    part ? std::fill_n(table, size, Sum<Total>::kIdentity) : std::copy_n(x.As<T>(), size, table);
    std::vector<uint16_t> counts(limits_chains ? rows : 0);
    if (!add_rows(table, rows, width, indices.As<Index>() + begin, updates.As<T>() + begin * width,
                  end - begin, limits_chains ? counts.data() : nullptr)) {
      is_complete = false;
    }
  });
  if (!is_complete) return false;
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t i = 0; i < size; ++i) out[i] += others[(part - 1) * size + i];
  }
  return true;
}

template <typename T, typename Index>
void Add(const Tensor& x, const Tensor& indices, const Tensor& updates, T* out) {
  const bool may_drift = std::is_same_v<T, float> && indices.count() > kLongestChain;
  const bool is_worth_counting = x.count() / x.extent(0) >= kNarrowestCounted;
  if (!may_drift || is_worth_counting) {
    if (AddInParts<T, Index>(x, indices, updates, out, may_drift)) return;
  }
  if constexpr (std::is_same_v<T, float>) {
    const auto totals = std::make_unique_for_overwrite<double[]>(x.count());
    AddInParts<T, Index>(x, indices, updates, totals.get(), false);
    std::copy_n(totals.get(), x.count(), out);
  }
}

// The operands are the table, which is not empty, signed indices of its first axis, and a row for
// each index. A row that is out of bounds is dropped.
void AddToRows(const Call& call) {
  const Tensor &x = call.operands[0], &indices = call.operands[1], &updates = call.operands[2];
  WithCombiner(kSum, x.type, [&]<typename C, typename T = C::Element>() {
    const auto add = indices.type == XLA_FFI_DataType_S32 ? Add<T, int32_t> : Add<T, int64_t>;
    add(x, indices, updates, call.results[0].As<T>());
  });
}

const Kernel kAddToRows("add_to_rows", AddToRows);

}  // namespace
}  // namespace javelin
