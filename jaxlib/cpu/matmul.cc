// Batches of matrix products, on real numbers of single or double precision.
//
// The kernel maps (x, y) to a dense result, [batch..., m, n]. Its options are the extents
// (batch..., m, n, k), and then for each operand its steps, in elements, along (batch..., its free
// axis, k). None of the extents is zero.

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/panels.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// Less work than this, in multiplications, is not worth another thread.
constexpr int64_t kWorkPerTask = 1 << 16;
// Tiles start at multiples of every register block.
constexpr int64_t kRowAlignment = 12, kColumnAlignment = 32;

using Integers = std::span<const int64_t>;

// Calls `body` with the offsets 0, step, 2 step and so on. Few of them need no allocation.
template <typename Body>
void WithOffsets(int64_t count, int64_t step, Body body) {
  constexpr int64_t kFew = 256;
  if (count > kFew) return body(EvenOffsets(count, step));
  int64_t offsets[kFew];
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  body(Integers(offsets, count));
}

template <typename T>
class Products {
 public:
  explicit Products(const Call& call)
      : x_(call.operands[0].As<T>()),
        y_(call.operands[1].As<T>()),
        out_(call.results[0].As<T>()),
        rank_((call.options.size() - 7) / 3),
        extents_(call.options.first(rank_ + 3)),
        x_steps_(call.options.subspan(rank_ + 3, rank_ + 2)),
        y_steps_(call.options.last(rank_ + 2)),
        m_(extents_[rank_]),
        n_(extents_[rank_ + 1]),
        k_(extents_[rank_ + 2]) {}

  void Multiply() const {
    int64_t count = 1;
    for (size_t axis = 0; axis < rank_; ++axis) count *= extents_[axis];
    const int64_t tasks =
        std::clamp<double>(1.0 * count * m_ * n_ * k_ / kWorkPerTask, 1, ThreadCount());
    const int64_t tiles = count >= 4 * tasks || count % tasks == 0 ? 1 : tasks;
    auto multiply = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) MultiplyTile(i / tiles, i % tiles, tiles);
    };
    if (tasks == 1) return multiply(0, count * tiles);
    InParallelRanges(count * tiles, count * tiles / tasks, multiply);
  }

 private:
  // A product is cut into `tiles` along the longer side of its result.
  void MultiplyTile(int64_t product, int64_t tile, int64_t tiles) const {
    const T *x = x_, *y = y_;
    T* out = out_ + product * m_ * n_;
    for (size_t axis = rank_; axis-- > 0; product /= extents_[axis]) {
      x += product % extents_[axis] * x_steps_[axis];
      y += product % extents_[axis] * y_steps_[axis];
    }
    const bool cuts_rows = m_ >= n_;
    const int64_t side = cuts_rows ? m_ : n_, unit = cuts_rows ? kRowAlignment : kColumnAlignment;
    auto edge = [&](int64_t i) {
      return std::min(side, (side * i / tiles + unit / 2) / unit * unit);
    };
    const int64_t start = edge(tile), size = (tile + 1 == tiles ? side : edge(tile + 1)) - start;
    if (size == 0) return;
    const int64_t m = cuts_rows ? size : m_, n = cuts_rows ? n_ : size;
    const int64_t x_m = x_steps_[rank_], x_k = x_steps_[rank_ + 1];
    const int64_t y_n = y_steps_[rank_], y_k = y_steps_[rank_ + 1];
    (cuts_rows ? x : y) += start * (cuts_rows ? x_m : y_n);
    out += cuts_rows ? start * n_ : start;
    WithOffsets(m, x_m, [&](Integers rows) {
      WithOffsets(k_, x_k, [&](Integers columns) {
        MultiplyMatrices<T>({x, rows, columns}, y, n, y_k, y_n, out, n_);
      });
    });
  }

  const T *const x_, *const y_;
  T* const out_;
  const size_t rank_;
  const Integers extents_, x_steps_, y_steps_;
  const int64_t m_, n_, k_;
};

const Kernel kMatmul("matmul", [](const Call& call) {
  if (call.results[0].type == XLA_FFI_DataType_F32) return Products<float>(call).Multiply();
  Products<double>(call).Multiply();
});

}  // namespace
}  // namespace javelin
