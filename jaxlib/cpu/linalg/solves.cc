// Linear systems with structure.
//
//   "triangular_solve": (a, b) -> x. The options are left_side, lower, transpose_a, unit_diagonal.
//   "factored_solve": (factors, permutation, b) -> x, after "lu". The option is transposed.
//   "tridiagonal_solve": (below, diagonal, above, b) -> x. The option is perturb_singular.

#include "jaxlib/cpu/linalg/lapack.h"
#include "jaxlib/cpu/threads.h"

namespace javelin {
namespace {

struct Triangle {
  bool left_side, lower, transposed, unit_diagonal;
};

// `count` is the number of right-hand sides.
bool IsSmall(int64_t n, int64_t count) { return n <= kLargestSmallOrder && n * n * count <= 1024; }

template <typename T>
[[gnu::always_inline]] inline void SolveSmall(Triangle form, int64_t n, int64_t count,
                                              const T* __restrict a, T* __restrict x) {
  // x @ a = b is a.T @ x.T = b.T.
  const bool transposed = form.transposed == form.left_side, forward = form.lower != transposed;
  const int64_t row_step = transposed ? 1 : n, column_step = transposed ? n : 1;
  const int64_t step = form.left_side ? count : 1;
  for (int64_t side = 0; side < count; ++side, x += form.left_side ? 1 : n) {
#pragma GCC unroll 4
    for (int64_t done = 0; done < n; ++done) {
      const int64_t i = forward ? done : n - 1 - done;
      T rest = x[i * step];
#pragma GCC unroll 4
      for (int64_t k = 0; k < done; ++k) {
        const int64_t j = forward ? k : n - 1 - k;
        rest -= a[i * row_step + j * column_step] * x[j * step];
      }
      x[i * step] = form.unit_diagonal ? rest : rest / a[i * n + i];
    }
  }
}

// Our own threads share the right-hand sides, in tiles that the shape alone decides.
int64_t TilesOf(int64_t count) { return count < 192 ? 1 : std::min<int64_t>(count / 192 * 2, 16); }

// BLAS sees the transposes of all three matrices, so sides and triangles change places.
template <typename T>
void SolveLarge(Triangle form, int64_t n, int64_t count, const T* a, T* x) {
  static const Routine<T> trsv("trsv"), trsm("trsm");
  const char triangle = form.lower ? 'U' : 'L', diagonal = form.unit_diagonal ? 'U' : 'N';
  if (count == 1) {
    trsv(triangle, form.transposed == form.left_side ? 'N' : 'T', diagonal, n, a, n, x, 1);
  } else {
    auto solve = [&](int64_t begin, int64_t size) {
      const int64_t rows = form.left_side ? size : n, columns = form.left_side ? n : size;
      trsm(form.left_side ? 'R' : 'L', triangle, form.transposed ? 'T' : 'N', diagonal, rows,
           columns, T{1}, a, n, x + begin * (form.left_side ? 1 : n), form.left_side ? count : n);
    };
    const int64_t tiles = TilesOf(count);
    InParallel(tiles, [&](int64_t i) {
      solve(count * i / tiles, count * (i + 1) / tiles - count * i / tiles);
    });
  }
}

template <typename T>
void TriangularSolve(const Call& call) {
  const Triangle form{!!call.options[0], !!call.options[1], !!call.options[2], !!call.options[3]};
  const int64_t count = call.operands[1].extent(form.left_side ? -1 : -2);
  Batch batch(call, 2);
  const auto a = batch.Operand<T>(0), b = batch.Operand<T>(1);
  const auto x = batch.Result<T>(0);
  WithOrder<T>(call.operands[0].extent(-1), [&](auto n) {
    const bool is_small = IsSmall(n, count);
    auto solve_one = [&](Item item) {
      std::copy_n(item[b], b.size, item[x]);
      is_small ? SolveSmall(form, n, count, item[a], item[x])
               : SolveLarge(form, n, count, item[a], item[x]);
    };
    batch.Run(1.0 * n * n * count, solve_one, !is_small, TilesOf(count) > 1);
  });
}

template <typename T>
void FactoredSolve(const Call& call) {
  const bool transposed = call.options[0];
  const int64_t count = call.operands[2].extent(-1);
  Batch batch(call, 2);
  const auto factors = batch.Operand<T>(0), b = batch.Operand<T>(2);
  const auto permutation = batch.Operand<int32_t>(1);
  const auto x = batch.Result<T>(0);
  const auto unpermuted = batch.Reserve<T>(transposed ? x.size : 0);
  WithOrder<T>(call.operands[0].extent(-1), [&](auto n) {
    const bool is_small = IsSmall(n, count);
    auto solve_one = [&](Item item) {
      auto solve = [&](bool lower, bool is_transposed, T* y) __attribute__((always_inline)) {
        const Triangle form{true, lower, is_transposed, lower};
        is_small ? SolveSmall(form, n, count, item[factors], y)
                 : SolveLarge(form, n, count, item[factors], y);
      };
      auto copy_row = [&](const T* from, T* to) {
        count == 1 ? void(*to = *from) : void(std::copy_n(from, count, to));
      };
      auto row = [&](int64_t i) { return std::clamp<int64_t>(item[permutation][i], 0, n - 1); };
      if (transposed) {
        T* y = item[unpermuted];
        std::copy_n(item[b], b.size, y);
        solve(false, true, y);
        solve(true, true, y);
        for (int64_t i = 0; i < n; ++i) copy_row(y + i * count, item[x] + row(i) * count);
      } else {
        for (int64_t i = 0; i < n; ++i) copy_row(item[b] + row(i) * count, item[x] + i * count);
        solve(true, false, item[x]);
        solve(false, false, item[x]);
      }
    };
    batch.Run(2.0 * n * n * count, solve_one, !is_small, TilesOf(count) > 1);
  });
}

// LAPACK's gtsv would need `b` transposed, and cannot perturb a pivot.
template <typename T>
void TridiagonalSolve(const Call& call) {
  struct Row {
    T pivot, next, after_next;
  };
  const bool perturbs = call.options[0];
  const int64_t n = call.operands[3].extent(-2), count = call.operands[3].extent(-1);
  Batch batch(call, 1);
  const auto below = batch.Operand<T>(0), diagonal = batch.Operand<T>(1);
  const auto above = batch.Operand<T>(2), b = batch.Operand<T>(3);
  const auto result = batch.Result<T>(0);
  const auto upper_factor = batch.Reserve<Row>(n);
  auto solve_one = [&](Item item) {
    T* x = item[result];
    Row* u = item[upper_factor];
    std::copy_n(item[b], b.size, x);
    auto above_at = [&](int64_t i) { return i + 1 < n ? item[above][i] : T{}; };
    u[0] = {item[diagonal][0], above_at(0), {}};
    RealOf<T> largest = std::max(PivotSize(u[0].pivot), PivotSize(u[0].next));
    for (int64_t i = 1; i < n; ++i) {
      Row row{item[below][i], item[diagonal][i], above_at(i)};
      largest =
          std::max({largest, PivotSize(row.pivot), PivotSize(row.next), PivotSize(row.after_next)});
      T *previous = x + (i - 1) * count, *current = x + i * count;
      if (PivotSize(row.pivot) > PivotSize(u[i - 1].pivot)) {
        std::swap(row, u[i - 1]);
        std::swap_ranges(previous, current, current);
      }
      const T multiplier = row.pivot == T{} ? T{} : row.pivot / u[i - 1].pivot;
      u[i] = {row.next - multiplier * u[i - 1].next,
              row.after_next - multiplier * u[i - 1].after_next,
              {}};
      for (int64_t j = 0; j < count; ++j) current[j] -= multiplier * previous[j];
    }
    const RealOf<T> least = std::numeric_limits<RealOf<T>>::epsilon() * (largest > 0 ? largest : 1);
    for (int64_t i = n - 1; i >= 0; --i) {
      T pivot = u[i].pivot;
      if (perturbs && PivotSize(pivot) < least) pivot = std::real(pivot) < 0 ? -least : least;
      if (pivot == T{}) return FillWithNan(item, result);
      for (T* y = x + i * count; y < x + (i + 1) * count; ++y) {
        if (i + 1 < n) *y -= u[i].next * y[count];
        if (i + 2 < n) *y -= u[i].after_next * y[2 * count];
        *y /= pivot;
      }
    }
  };
  batch.Run(10.0 * n * (count + 1), solve_one, false);
}

JAVELIN_LINALG_KERNEL("triangular_solve", TriangularSolve);
JAVELIN_LINALG_KERNEL("factored_solve", FactoredSolve);
JAVELIN_LINALG_KERNEL("tridiagonal_solve", TridiagonalSolve);

}  // namespace
}  // namespace javelin
