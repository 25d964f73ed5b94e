// Hermitian eigenproblems and singular values. Without results for vectors, none are computed.
//
//   "eigh": a -> (vectors, values). The options are lower, symmetrize.
//   "eigh_tridiagonal": (diagonal, off-diagonal) -> (values, vectors), all real.
//   "svd": a -> (values, u, vh). The options are full_matrices, and whether to use QR iteration.

#include "jaxlib/cpu/linalg/lapack.h"

namespace javelin {
namespace {

// Writes the whole Hermitian matrix that `a` stands for, in column-major order. Averaging here
// spares the caller a copy, which for a large matrix is a fifth of the peak memory.
template <typename T>
void LoadHermitian(const T* a, int64_t n, bool lower, bool symmetrize, T* to) {
  constexpr RealOf<T> kHalf = 0.5;
  ForEachBelowDiagonal(n, [=](int64_t i, int64_t j) {
    const T below = a[i * n + j], above = Conjugate(a[j * n + i]);
    const T value = symmetrize && below != above ? kHalf * below + kHalf * above
                    : lower                      ? below
                                                 : above;
    to[j * n + i] = value;
    to[i * n + j] = Conjugate(value);
  });
  for (int64_t i = 0; i < n; ++i) to[i * n + i] = std::real(a[i * n + i]);
}

template <typename T>
void Eigh(const Call& call) {
  using Real = RealOf<T>;
  static const Routine<T> syevd("syevd", "heevd");
  const bool lower = call.options[0], symmetrize = call.options[1];
  const bool has_vectors = call.results.size() > 1;
  const int64_t n = call.operands[0].extent(-1);
  Batch batch(call, 2);
  const auto a = batch.Operand<T>(0);
  const auto values = batch.Result<Real>(has_vectors ? 1 : 0);
  const auto vectors = batch.Result<T>(has_vectors ? 0 : 1);
  const auto copy = batch.Reserve<T>(has_vectors ? 0 : a.size);
  // These are the documented sizes.
  const int64_t squares = has_vectors ? 2 * a.size : 0;
  const auto integers = batch.Reserve<int64_t>(3 + 5 * n);
  const auto reals = batch.Reserve<Real>(kIsComplex<T> ? 1 + 5 * n + squares : 0);
  auto solve = [&](T* x, Real* w, T* work, int64_t size, Real* real_work, int64_t* integer_work) {
    const char job = has_vectors ? 'V' : 'N', triangle = lower ? 'L' : 'U';
    if constexpr (kIsComplex<T>) {
      return syevd(job, triangle, n, x, Leading(n), w, work, size, real_work, reals.size,
                   integer_work, integers.size);
    } else {
      return syevd(job, triangle, n, x, Leading(n), w, work, size, integer_work, integers.size);
    }
  };
  auto query = [&](T* work, int64_t size) {
    Real real_size;
    int64_t integer_size;
    solve(nullptr, nullptr, work, size, &real_size, &integer_size);
  };
  // heevd asks for too little to multiply by its reflectors in blocks, of at most 64.
  const int64_t for_blocks = has_vectors && n > 64 ? 64 * (n + 65) : 0;
  const int64_t least = kIsComplex<T> ? 2 * n + squares / 2 + for_blocks : 1 + 6 * n + squares;
  const auto work = ReserveWork<T>(batch, query, least);
  batch.Run((has_vectors ? 6.0 : 2.0) * n * n * (n + 30), [&](Item item) {
    T* x = has_vectors ? item[vectors] : item[copy];
    LoadHermitian(item[a], n, lower, symmetrize, x);
    if (!AllFinite(x, a.size) ||
        !solve(x, item[values], item[work], work.size, item[reals], item[integers]))
      return FillWithNan(item, values, vectors);
    if (has_vectors) Transpose(x, n, n, x);
  });
}

template <typename T>
void EighTridiagonal(const Call& call) {
  using Real = RealOf<T>;
  static const Routine<Real> stevd("stevd");
  const bool has_vectors = call.results.size() > 1;
  const int64_t n = call.operands[0].extent(-1);
  Batch batch(call, 1);
  const auto diagonal = batch.Operand<Real>(0), beside = batch.Operand<Real>(1);
  const auto values = batch.Result<Real>(0), vectors = batch.Result<Real>(1);
  const auto copy = batch.Reserve<Real>(n);
  const auto work = batch.Reserve<Real>(1 + 4 * n + vectors.size);
  const auto integers = batch.Reserve<int64_t>(3 + 5 * n);
  batch.Run((has_vectors ? n + 30.0 : 30.0) * n * n, [&](Item item) {
    std::copy_n(item[diagonal], n, item[values]);
    std::copy_n(item[beside], beside.size, item[copy]);
    if (!AllFinite(item[values], n) || !AllFinite(item[copy], beside.size) ||
        !stevd(has_vectors ? 'V' : 'N', n, item[values], item[copy], item[vectors], n, item[work],
               work.size, item[integers], integers.size))
      return FillWithNan(item, values, vectors);
    if (has_vectors) Transpose(item[vectors], n, n, item[vectors]);
  });
}

template <typename T>
void Svd(const Call& call) {
  using Real = RealOf<T>;
  static const Routine<T> gesdd("gesdd"), gesvd("gesvd");
  const bool full = call.options[0], iterates = call.options[1];
  const bool has_vectors = call.results.size() > 1;
  const char job = !has_vectors ? 'N' : full ? 'A' : 'S';
  const int64_t m = call.operands[0].extent(-2), n = call.operands[0].extent(-1);
  const int64_t k = std::min(m, n), vh_rows = full ? n : k;
  Batch batch(call, 2);
  const auto a = batch.Operand<T>(0);
  const auto values = batch.Result<Real>(0);
  const auto left = batch.Result<T>(1), right = batch.Result<T>(2);
  const ColumnMajor<T> u(batch, left, m, full ? m : k), vh(batch, right, vh_rows, n);
  const auto copy = batch.Reserve<T>(a.size);
  const auto integers = batch.Reserve<int64_t>(8 * k);
  const int64_t real_size =
      iterates || !has_vectors ? 7 * k : k * std::max(5 * k + 5, 2 * (m + n) + 1);
  const auto reals = batch.Reserve<Real>(kIsComplex<T> ? real_size : 0);
  auto factor = [&](T* x, Real* s, T* l, T* r, T* work, int64_t size, Real* real_work,
                    int64_t* integer_work) {
    auto run = [&](auto... more) {
      return iterates ? gesvd(job, job, m, n, x, Leading(m), s, l, Leading(m), r, Leading(vh_rows),
                              work, size, more...)
                      : gesdd(job, m, n, x, Leading(m), s, l, Leading(m), r, Leading(vh_rows), work,
                              size, more..., integer_work);
    };
    if constexpr (kIsComplex<T>)
      return run(real_work);
    else
      return run();
  };
  const auto work = ReserveWork<T>(batch, [&](T* w, int64_t size) {
    factor(nullptr, nullptr, nullptr, nullptr, w, size, nullptr, nullptr);
  });
  batch.Run((has_vectors ? 12.0 : 4.0) * m * n * (k + 30), [&](Item item) {
    if (k == 0) {
      for (int64_t i = 0; i < left.size; ++i) item[left][i] = i % (m + 1) == 0;
      for (int64_t i = 0; i < right.size; ++i) item[right][i] = i % (n + 1) == 0;
      return;
    }
    Transpose(item[a], m, n, item[copy]);
    if (!AllFinite(item[a], a.size) ||
        !factor(item[copy], item[values], u.Data(item), vh.Data(item), item[work], work.size,
                item[reals], item[integers]))
      return FillWithNan(item, values, left, right);
    u.Store(item);
    vh.Store(item);
  });
}

JAVELIN_LINALG_KERNEL("eigh", Eigh);
JAVELIN_LINALG_KERNEL("eigh_tridiagonal", EighTridiagonal);
JAVELIN_LINALG_KERNEL("svd", Svd);

}  // namespace
}  // namespace javelin
