// The kernel "banded_solve": (bands, b) -> x. The option is the number of subdiagonals.
//
// Row `upper + i - j` of `bands` holds a[i, j] in column j. A singular matrix gives NaN.

#include "jaxlib/cpu/linalg/lapack.h"

namespace javelin {
namespace {

template <typename T>
void BandedSolve(const Call& call) {
  static const Routine<T> gbsv("gbsv");
  const int64_t width = call.operands[0].extent(-2), n = call.operands[0].extent(-1);
  const int64_t lower = call.options[0], upper = width - lower - 1;
  const int64_t count = call.operands[1].extent(-1);
  const int64_t height = lower + width;  // Row exchanges fill in `lower` more superdiagonals.
  Batch batch(call, 2);
  const auto bands = batch.Operand<T>(0), b = batch.Operand<T>(1);
  const auto result = batch.Result<T>(0);
  const auto factors = batch.Reserve<T>(height * n);
  const auto pivots = batch.Reserve<int64_t>(n);
  const ColumnMajor<T> x(batch, result, n, count);
  batch.Run(2.0 * n * height * (lower + count + 10), [&](Item item) {
    constexpr int64_t kTile = 64;
    for (int64_t left = 0; left < n; left += kTile)
      for (int64_t row = 0; row < width; ++row)
        for (int64_t j = left; j < std::min(left + kTile, n); ++j)
          item[factors][j * height + lower + row] = item[bands][row * n + j];
    if (!gbsv(n, lower, upper, count, item[factors], height, item[pivots], x.Load(item, item[b]),
              Leading(n)))
      return FillWithNan(item, result);
    x.Store(item);
  });
}

JAVELIN_LINALG_KERNEL("banded_solve", BandedSolve);

}  // namespace
}  // namespace javelin
