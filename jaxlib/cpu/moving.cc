// Selecting and transposing. Both only move elements, so they go by size and not by dtype.

#include <algorithm>
#include <vector>

#include "jaxlib/cpu/kernel.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

constexpr int64_t kElementsPerTask = 1 << 17;
// A tile of both the source and the result stays in the first cache.
constexpr int64_t kTile = 32;

// Calls `body<Word>()` with an integer as large as the elements of `x`, which is not empty.
template <typename Body>
void WithWord(const Tensor& x, Body body) {
  const int64_t bytes = x.bytes / x.count();
  if (bytes == 1) return body.template operator()<uint8_t>();
  if (bytes == 2) return body.template operator()<uint16_t>();
  if (bytes == 4) return body.template operator()<uint32_t>();
  if (bytes == 8) return body.template operator()<uint64_t>();
  throw std::invalid_argument("It has no kernel for this dtype.");
}

template <typename Word>
[[gnu::target_clones("avx2", "default")]]
void Blend(const uint8_t* __restrict which, const Word* __restrict if_false,
           const Word* __restrict if_true, Word* __restrict out, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    const Word first = if_false[i], second = if_true[i];
    out[i] = which[i] ? second : first;
  }
}

// The operands are the predicate and the two cases, all of one shape.
void Select(const Call& call) {
  const auto& x = call.operands;
  WithWord(x[1], [&]<typename Word>() {
    InParallelRanges(x[1].count(), kElementsPerTask, [&](int64_t begin, int64_t end) {
      Blend(x[0].As<uint8_t>() + begin, x[1].As<Word>() + begin, x[2].As<Word>() + begin,
            call.results[0].As<Word>() + begin, end - begin);
    });
  });
}

// Goes through a buffer, since rows that are a power of two apart would evict each other.
template <typename Word>
[[gnu::target_clones("avx2", "default")]]
void TransposeTile(const Word* __restrict x, int64_t x_step, Word* __restrict out, int64_t out_step,
                   int64_t rows, int64_t columns) {
  if (x_step <= kTile) {  // The source's part of the tile lies together.
    for (int64_t i = 0; i < rows; ++i) {
#pragma GCC unroll 8
      for (int64_t j = 0; j < columns; ++j) out[i * out_step + j] = x[j * x_step + i];
    }
    return;
  }
  Word tile[kTile][kTile];
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) tile[i][j] = x[j * x_step + i];
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) out[i * out_step + j] = tile[i][j];
  }
}

// The options are the permutation, which moves the last axis.
void Transpose(const Call& call) {
  const Tensor &x = call.operands[0], &out = call.results[0];
  const int last = x.shape.size() - 1;
  // Along each axis of the result: the steps in both arrays, and the number of tiles.
  std::vector<int64_t> x_steps, out_steps, counts;
  const int row_axis = std::ranges::find(call.options, last) - call.options.begin();
  int64_t tiles = 1;
  for (int axis = 0; axis <= last; ++axis) {
    x_steps.push_back(x.count() / x.count(last - call.options[axis]));
    out_steps.push_back(out.count() / out.count(last - axis));
    const bool is_tiled = axis == row_axis || axis == last;
    counts.push_back(is_tiled ? (out.shape[axis] + kTile - 1) / kTile : out.shape[axis]);
    tiles *= counts.back();
  }
  WithWord(x, [&]<typename Word>() {
    InParallelRanges(tiles, kElementsPerTask * tiles / x.count(), [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        int64_t from = 0, to = 0, rows = 0, columns = 0;
        for (int64_t axis = last, rest = tile; axis >= 0; rest /= counts[axis--]) {
          int64_t start = rest % counts[axis];
          if (axis == row_axis || axis == last) {
            start *= kTile;
            (axis == last ? columns : rows) = std::min(kTile, out.shape[axis] - start);
          }
          from += start * x_steps[axis];
          to += start * out_steps[axis];
        }
        TransposeTile(x.As<Word>() + from, x_steps[last], out.As<Word>() + to, out_steps[row_axis],
                      rows, columns);
      }
    });
  });
}

const Kernel kSelect("select", Select);
const Kernel kTranspose("transpose", Transpose);

}  // namespace
}  // namespace javelin
