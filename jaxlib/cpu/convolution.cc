// Convolutions in two dimensions, as matrix products with the patches of an image.
//
// Three arrays are related: an image [N, H, W, C], weights [A, B, C, O] and a grid [N, P, Q, O].
// The grid's position p and the weights' tap a meet the image at p * stride + a * dilation - pad.
// Each kernel computes one of the three from the others, which are not empty. Its options are the
// stride, the dilation and the pad, each for both axes.

#include <algorithm>
#include <vector>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/memory.h"
#include "jaxlib/cpu/panels.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

// So many positions of the grid are taken at a time.
constexpr int64_t kTile = 192;
constexpr int64_t kElementsPerTask = 1 << 15;
// The weights' gradient is summed in parts that depend on the shapes alone.
constexpr int64_t kMostParts = 16, kRowsPerPart = 1024;

struct Axis {
  Axis(const Call& call, const Tensor& image, const Tensor& weights, const Tensor& grid, int axis)
      : extent(image.extent(1 + axis)),
        taps(weights.extent(axis)),
        positions(grid.extent(1 + axis)),
        stride(call.options[axis]),
        dilation(call.options[2 + axis]),
        pad(call.options[4 + axis]) {}

  int64_t Place(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad;
  }
  bool Holds(int64_t place) const { return 0 <= place && place < extent; }

  int64_t extent, taps, positions, stride, dilation, pad;
};

// The matrix with a row for each position of the grid, which holds what its taps meet in the image.
// It is never stored. Only the image is, with its padding.
template <typename T>
class Patches {
 public:
  Patches(const Call& call, const Tensor& image, const Tensor& weights, const Tensor& grid)
      : down_(call, image, weights, grid, 0),
        across_(call, image, weights, grid, 1),
        depth_(image.extent(3)),
        data_(image.As<T>()) {
    auto is_inside = [](const Axis& axis) {
      return axis.Holds(axis.Place(0, 0)) &&
             axis.Holds(axis.Place(axis.positions - 1, axis.taps - 1));
    };
    if (!is_inside(down_) || !is_inside(across_)) Pad(call, image.extent(0));
    for (int64_t a = 0; a < down_.taps; ++a) {
      for (int64_t b = 0; b < across_.taps; ++b) {
        const int64_t pixel = a * down_.dilation * across_.extent + b * across_.dilation;
        for (int64_t c = 0; c < depth_; ++c) columns_.push_back(pixel * depth_ + c);
      }
    }
  }

  // The rows from `begin` to `end`, whose offsets go into `rows`.
  Scattered<T> Rows(int64_t begin, int64_t end, int64_t* rows) const {
    int64_t q = begin % across_.positions, p = begin / across_.positions % down_.positions;
    int64_t n = begin / across_.positions / down_.positions;
    for (int64_t i = 0; i < end - begin; ++i) {
      const int64_t line = n * down_.extent + down_.Place(p, 0);
      rows[i] = (line * across_.extent + across_.Place(q, 0)) * depth_;
      if (++q == across_.positions) q = 0, ++p;
      if (p == down_.positions) p = 0, ++n;
    }
    return {data_, std::span(rows, end - begin), columns_};
  }

 private:
  // Replaces the image by just that part of the padded one which the taps span.
  void Pad(const Call& call, int64_t batch) {
    auto span = [](const Axis& x) { return x.Place(x.positions - 1, x.taps - 1) + x.pad + 1; };
    const int64_t height = span(down_), length = span(across_);
    RequireMemory(call, 1.0 * batch * height * length * depth_ * sizeof(T));
    const int64_t size = length * depth_;
    padded_ = AllocateScratch<T>(batch * height * size);
    const int64_t left = std::clamp<int64_t>(across_.pad, 0, length);
    const int64_t right = std::clamp(across_.pad + across_.extent, left, length);
    InParallelRanges(batch * height, kElementsPerTask / size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t y = i % height - down_.pad, count = down_.Holds(y) ? right - left : 0;
        const int64_t pixel = (i / height * down_.extent + y) * across_.extent + left - across_.pad;
        T* to = std::fill_n(&padded_[i * size], left * depth_, T{0});
        if (count > 0) to = std::copy_n(data_ + pixel * depth_, count * depth_, to);
        std::fill_n(to, (length - left - count) * depth_, T{0});
      }
    });
    data_ = padded_.get();
    down_.extent = height, across_.extent = length, down_.pad = across_.pad = 0;
  }

  Axis down_, across_;
  const int64_t depth_;
  const T* data_;
  Scratch<T> padded_;
  std::vector<int64_t> columns_;
};

template <typename T>
void ToGrid(const Call& call) {
  const Tensor &image = call.operands[0], &weights = call.operands[1], &grid = call.results[0];
  const Patches<T> patches(call, image, weights, grid);
  const int64_t rows = grid.count(1), k = weights.count(1), n = grid.extent(3);
  Panels<T> panels(k, n);
  panels.Fill(weights.As<T>(), k, n, n, 1);
  // A few positions with many weights are worth sharing out too.
  const int64_t tile = std::min(kTile, (rows + ThreadCount() - 1) / ThreadCount());
  InParallel((rows + tile - 1) / tile, [&](int64_t task) {
    int64_t offsets[kTile];
    const int64_t begin = task * tile, end = std::min(begin + tile, rows);
    panels.Multiply(patches.Rows(begin, end, offsets), grid.As<T>() + begin * n, n, false);
  });
}

template <typename T>
void ToWeights(const Call& call) {
  const Tensor &image = call.operands[0], &grid = call.operands[1], &weights = call.results[0];
  const Patches<T> patches(call, image, weights, grid);
  const int64_t rows = grid.count(1), size = weights.count(), n = grid.extent(3);
  const int64_t parts =
      std::min(rows, 2 * std::clamp<int64_t>(rows / kRowsPerPart / 2, 1, kMostParts / 2));
  const auto others = AllocateScratch<T>((parts - 1) * size);
  InParallel(parts, [&](int64_t part) {
    const int64_t begin = rows * part / parts, end = rows * (part + 1) / parts;
    T* sums = part ? &others[(part - 1) * size] : weights.As<T>();
    Panels<T> panels(kTile, n);
    int64_t offsets[kTile];
    for (int64_t row = begin; row < end; row += kTile) {
      const int64_t count = std::min(kTile, end - row);
      const Scattered<T> tile = patches.Rows(row, row + count, offsets);
      panels.Fill(grid.As<T>() + row * n, count, n, n, 1);
      panels.Multiply({tile.data, tile.columns, tile.rows}, sums, n, row != begin);
    }
  });
  for (int64_t part = 1; part < parts; ++part) {
    const T* sums = &others[(part - 1) * size];
    std::transform(sums, sums + size, weights.As<T>(), weights.As<T>(), std::plus());
  }
}

// Adds the patch of the position (p, q) to one image.
template <typename T>
[[gnu::target_clones("avx2", "default")]]
void AddPatch(const T* __restrict patch, T* __restrict image, const Axis& down, const Axis& across,
              int64_t depth, int64_t p, int64_t q) {
  for (int64_t a = 0; a < down.taps; ++a) {
    for (int64_t b = 0; b < across.taps; ++b, patch += depth) {
      const int64_t y = down.Place(p, a), x = across.Place(q, b);
      if (!down.Holds(y) || !across.Holds(x)) continue;
      T* pixel = image + (y * across.extent + x) * depth;
      for (int64_t c = 0; c < depth; ++c) pixel[c] += patch[c];
    }
  }
}

template <typename T>
void ToImage(const Call& call) {
  const Tensor &grid = call.operands[0], &weights = call.operands[1], &image = call.results[0];
  const Axis down(call, image, weights, grid, 0), across(call, image, weights, grid, 1);
  const int64_t n = weights.count(1), k = grid.extent(3), batch = image.extent(0);
  const int64_t rows = grid.count(1) / batch, size = image.count() / batch;
  const int64_t tile = std::clamp<int64_t>(kElementsPerTask / n / 6 * 6, 24, kTile);
  Panels<T> panels(k, n);
  panels.Fill(weights.As<T>(), k, n, 1, k);
  const std::vector<int64_t> positions = EvenOffsets(tile, k), features = EvenOffsets(k, 1);
  InParallelRanges(batch, 1, [&](int64_t first, int64_t last) {
    std::fill(image.As<T>() + first * size, image.As<T>() + last * size, T{0});
    const auto patches = AllocateScratch<T>(tile * n);
    for (int64_t begin = first * rows; begin < last * rows; begin += tile) {
      const int64_t count = std::min(tile, last * rows - begin);
      const Scattered<T> part{grid.As<T>() + begin * k, std::span(positions).first(count),
                              features};
      panels.Multiply(part, patches.get(), n, false);
      for (int64_t row = begin; row < begin + count; ++row) {
        AddPatch(&patches[(row - begin) * n], image.As<T>() + row / rows * size, down, across,
                 image.extent(3), row % rows / across.positions, row % across.positions);
      }
    }
  });
}

template <void (*kSingle)(const Call&), void (*kDouble)(const Call&)>
void ByType(const Call& call) {
  (call.results[0].type == XLA_FFI_DataType_F32 ? kSingle : kDouble)(call);
}

const Kernel kToGrid("convolution_grid", ByType<ToGrid<float>, ToGrid<double>>);
const Kernel kToWeights("convolution_weights", ByType<ToWeights<float>, ToWeights<double>>);
const Kernel kToImage("convolution_image", ByType<ToImage<float>, ToImage<double>>);

}  // namespace
}  // namespace javelin
