// Binary search for many values in one sorted vector.

#include <algorithm>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// So many searches advance in step, without branches, so that their cache misses overlap.
constexpr int64_t kLanes = 32;
constexpr int64_t kValuesPerTask = 1 << 9;

// The order of `sort`, in which NaN comes last.
template <typename T>
bool Precedes(T x, T y) {
  return (x < y) | ((x == x) & (y != y));
}

template <typename T, bool kRight>
void Search(const Call& call) {
  const T* entries = call.operands[0].As<T>();
  InParallelRanges(call.operands[1].count(), kValuesPerTask, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kLanes) {
      const T* values = call.operands[1].As<T>() + begin;
      int64_t lanes = std::min(kLanes, end - begin);
      int32_t low[kLanes] = {};
      // Each answer lies between `low` and `low + remaining`.
      for (int32_t remaining = call.operands[0].count(); remaining > 0; remaining /= 2) {
        int32_t stride = remaining - remaining / 2;
        for (int64_t i = 0; i < lanes; ++i) {
          T entry = entries[low[i] + stride - 1];
          low[i] += stride * (kRight ? !Precedes(values[i], entry) : Precedes(entry, values[i]));
        }
      }
      std::copy_n(low, lanes, call.results[0].As<int32_t>() + begin);
    }
  });
}

template <typename T>
void SearchOnSide(const Call& call) {
  call.options[0] ? Search<T, true>(call) : Search<T, false>(call);
}

// The operands are the entries and the values. The option says whether ties count.
void Searchsorted(const Call& call) {
  switch (call.operands[0].type) {
    case XLA_FFI_DataType_F32:
      return SearchOnSide<float>(call);
    case XLA_FFI_DataType_F64:
      return SearchOnSide<double>(call);
    case XLA_FFI_DataType_S32:
      return SearchOnSide<int32_t>(call);
    case XLA_FFI_DataType_S64:
      return SearchOnSide<int64_t>(call);
    default:
      throw std::invalid_argument("searchsorted has no kernel for this dtype.");
  }
}

const Kernel kSearchsorted("searchsorted", Searchsorted);

}  // namespace
}  // namespace javelin
