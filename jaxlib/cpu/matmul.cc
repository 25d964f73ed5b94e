#include "jaxlib/cpu/matmul.h"

#include <algorithm>
#include <complex>
#include <cstdint>
#include <utility>
#include <vector>

#include "jaxlib/cpu/exit.h"
#include "jaxlib/cpu/gemm.h"
#include "jaxlib/cpu/panels.h"
#include "jaxlib/cpu/parallel.h"
#include "xla/ffi/api/ffi.h"

namespace javelin {
namespace {

namespace ffi = xla::ffi;

// Less work than this, in multiplications, is not worth waking another thread for.
constexpr int64_t kWorkPerTask = 1 << 20;
// Up to this much in one product, BLAS takes longer to copy the operands than its kernels save.
constexpr int64_t kMostWorkOfSmall = 1 << 19;
// Tiles start at multiples of the widest register block.
constexpr int64_t kTileAlignment = 16;

using Integers = std::vector<int64_t>;

// A batch of products, with `extents` and strides as in matmul.h.
template <typename T>
struct Products {
  Products(const T* x, const T* y, T* out, Integers extents, Integers x_strides, Integers y_strides)
      : x(x),
        y(y),
        out(out),
        rank(extents.size() - 3),
        m(extents[rank]),
        n(extents[rank + 1]),
        k(extents[rank + 2]),
        extents(extents),
        x_strides(x_strides),
        y_strides(y_strides) {}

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
    const Integers rows = EvenOffsets(m, x_strides[rank]);
    const Integers columns = EvenOffsets(k, x_strides[rank + 1]);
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
  int64_t m, n, k;
  Integers extents, x_strides, y_strides;
};

template <typename T>
ffi::Future Multiply(ffi::ThreadPool& pool, Products<T> products) {
  int64_t count = 1;
  for (size_t axis = 0; axis < products.rank; ++axis) count *= products.extents[axis];
  const double work = 1.0 * products.m * products.n * products.k;
  const int64_t threads = std::clamp<int64_t>(pool.num_threads(), 1, kMostBlasCalls);
  const int64_t tasks = std::clamp<double>(count * work / kWorkPerTask, 1, threads);
  if constexpr (kIsReal<T>) {
    if (work <= kMostWorkOfSmall) {
      return ParallelFor(pool, count, std::max<int64_t>(count / tasks, 1),
                         [=](size_t begin, size_t end) { products.MultiplySmall(begin, end); });
    }
  }
  const Gemm<T> gemm;
  const int64_t tiles = count >= 4 * tasks ? 1 : tasks;
  return ParallelFor(pool, count * tiles, count * tiles / tasks, [=](size_t begin, size_t end) {
    WorkInFlight in_flight;
    products.MultiplyTiles(gemm, tiles, begin, end);
  });
}

ffi::Future Run(ffi::ThreadPool pool, ffi::AnyBuffer x, ffi::AnyBuffer y,
                ffi::Result<ffi::AnyBuffer> out, ffi::Span<const int64_t> extents,
                ffi::Span<const int64_t> x_strides, ffi::Span<const int64_t> y_strides) {
  auto run = [&]<typename T>(T* result) {
    return Multiply<T>(pool, {static_cast<const T*>(x.untyped_data()),
                              static_cast<const T*>(y.untyped_data()),
                              result,
                              {extents.begin(), extents.end()},
                              {x_strides.begin(), x_strides.end()},
                              {y_strides.begin(), y_strides.end()}});
  };
  try {
    WorkInFlight in_flight;  // It may load OpenBLAS.
    void* result = out->untyped_data();
    if (x.element_type() == ffi::F32) return run(static_cast<float*>(result));
    if (x.element_type() == ffi::F64) return run(static_cast<double*>(result));
    if (x.element_type() == ffi::C64) return run(static_cast<std::complex<float>*>(result));
    return run(static_cast<std::complex<double>*>(result));
  } catch (const std::runtime_error& error) {
    ffi::Promise promise;
    ffi::Future failure(promise);
    promise.SetError(ffi::Error::Internal(error.what()));
    return failure;
  }
}

XLA_FFI_DEFINE_HANDLER(kHandler, Run,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::ThreadPool>()
                           .Arg<ffi::AnyBuffer>()
                           .Arg<ffi::AnyBuffer>()
                           .Ret<ffi::AnyBuffer>()
                           .Attr<ffi::Span<const int64_t>>("extents")
                           .Attr<ffi::Span<const int64_t>>("x_strides")
                           .Attr<ffi::Span<const int64_t>>("y_strides"));

}  // namespace

XLA_FFI_Handler* MatmulHandler() { return kHandler; }

}  // namespace javelin
