// Batches of matrix products, on real or complex numbers of single or double precision.
//
// The kernel maps (x, y) to a dense result, [batch..., m, n]. Its options are the extents
// (batch..., m, n, k), and then for each operand its steps, in elements, along (batch..., its free
// axis, k). One of the last two steps must be 1.

#include <algorithm>
#include <complex>
#include <cstdint>
#include <utility>
#include <vector>

#include "jaxlib/cpu/gemm.h"
#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/panels.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// Less work than this, in multiplications, is not worth waking another thread for.
constexpr int64_t kWorkPerTask = 1 << 20;
// Up to this much in one product, BLAS takes longer to copy the operands than its kernels save.
constexpr int64_t kMostWorkOfSmall = 1 << 19;
// Tiles start at multiples of the widest register block.
constexpr int64_t kTileAlignment = 16;

using Integers = std::span<const int64_t>;

template <typename T>
struct Products {
  explicit Products(const Call& call)
      : x(call.operands[0].As<T>()),
        y(call.operands[1].As<T>()),
        out(call.results[0].As<T>()),
        rank((call.options.size() - 7) / 3),
        extents(call.options.first(rank + 3)),
        x_strides(call.options.subspan(rank + 3, rank + 2)),
        y_strides(call.options.last(rank + 2)),
        m(extents[rank]),
        n(extents[rank + 1]),
        k(extents[rank + 2]) {}

  std::pair<const T*, const T*> Operands(int64_t product) const {
    const T *left = x, *right = y;
    for (size_t axis = rank; axis-- > 0; product /= extents[axis]) {
      left += product % extents[axis] * x_strides[axis];
      right += product % extents[axis] * y_strides[axis];
    }
    return {left, right};
  }

  // Each product is cut into `tiles` along the longer side of its result.
  void MultiplyTiles(Gemm<T> gemm, int64_t tiles, int64_t begin, int64_t end) const {
    BlasUse use(BlasUse::kOneThread);
    const bool cuts_rows = m >= n;
    auto edge = [&](int64_t i) {
      int64_t side = cuts_rows ? m : n;
      return i == tiles ? side : side * i / tiles / kTileAlignment * kTileAlignment;
    };
    for (int64_t i = begin; i < end; ++i) {
      const int64_t product = i / tiles, start = edge(i % tiles),
                    size = edge(i % tiles + 1) - start;
      if (size == 0) continue;
      const auto [left, right] = Operands(product);
      gemm(x_strides[rank + 1] == 1 ? kAsItIs : kTransposed,
           y_strides[rank] == 1 ? kAsItIs : kTransposed, cuts_rows ? size : m, cuts_rows ? n : size,
           k, left + (cuts_rows ? start * x_strides[rank] : 0),
           std::max(x_strides[rank], x_strides[rank + 1]),
           right + (cuts_rows ? 0 : start * y_strides[rank]),
           std::max(y_strides[rank], y_strides[rank + 1]),
           out + product * m * n + (cuts_rows ? start * n : start), n);
    }
  }

  void MultiplySmall(int64_t begin, int64_t end) const {
    const std::vector<int64_t> rows = EvenOffsets(m, x_strides[rank]);
    const std::vector<int64_t> columns = EvenOffsets(k, x_strides[rank + 1]);
    Panels<T> panels(k, n);
    for (int64_t product = begin; product < end; ++product) {
      const auto [left, right] = Operands(product);
      panels.Fill(right, k, n, y_strides[rank + 1], y_strides[rank]);
      panels.Multiply({left, rows, columns}, out + product * m * n, n, false);
    }
  }

  const T *x, *y;
  T* out;
  size_t rank;
  Integers extents, x_strides, y_strides;
  int64_t m, n, k;
};

template <typename T>
void Multiply(const Call& call) {
  const Products<T> products(call);
  int64_t count = 1;
  for (size_t axis = 0; axis < products.rank; ++axis) count *= products.extents[axis];
  const double work = 1.0 * products.m * products.n * products.k;
  const int64_t threads = std::min<int64_t>(ThreadCount(), kMostBlasCalls);
  const int64_t tasks = std::clamp<double>(count * work / kWorkPerTask, 1, threads);
  if constexpr (kIsReal<T>) {
    if (work <= kMostWorkOfSmall) {
      return InParallelRanges(count, count / tasks, [&](int64_t begin, int64_t end) {
        products.MultiplySmall(begin, end);
      });
    }
  }
  const Gemm<T> gemm;
  const int64_t tiles = count >= 4 * tasks ? 1 : tasks;
  InParallelRanges(count * tiles, count * tiles / tasks, [&](int64_t begin, int64_t end) {
    products.MultiplyTiles(gemm, tiles, begin, end);
  });
}

void Matmul(const Call& call) {
  const XLA_FFI_DataType type = call.results[0].type;
  if (type == XLA_FFI_DataType_F32) return Multiply<float>(call);
  if (type == XLA_FFI_DataType_F64) return Multiply<double>(call);
  if (type == XLA_FFI_DataType_C64) return Multiply<std::complex<float>>(call);
  Multiply<std::complex<double>>(call);
}

const Kernel kMatmul("matmul", Matmul);

}  // namespace
}  // namespace javelin
